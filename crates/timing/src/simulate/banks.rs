//! The banks of an RDNA SIMD's vector registers.
//!
//! A register's number modulo four is its bank, and a bank gives one register in a cycle. The operands
//! of the instruction before are still at hand, and need no bank.

const BANKS: usize = 4;
/// How many cycles before an instruction starts its operands can be read.
const LEAD_CYCLES: u64 = 1;

#[derive(Default)]
pub(super) struct RegisterBanks<'a> {
    free: [u64; BANKS],
    at_hand: &'a [u8],
}

impl<'a> RegisterBanks<'a> {
    /// For when the ALU turns to another wave.
    pub fn forget(&mut self) {
        self.at_hand = &[];
    }

    /// When an instruction that could start at `start` has all these registers.
    #[inline]
    pub fn read(&mut self, registers: &'a [u8], start: u64) -> u64 {
        let (at_hand, mut last) = (std::mem::replace(&mut self.at_hand, registers), start);
        for &register in registers.iter().filter(|it| !at_hand.contains(it)) {
            let free = &mut self.free[usize::from(register) % BANKS];
            let read = start.saturating_sub(LEAD_CYCLES).max(*free);
            (*free, last) = (read + 1, last.max(read));
        }
        last
    }
}
