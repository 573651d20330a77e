//! How code reaches a place that is too far for a label: `s_getpc_b64`, and then two additions that
//! add a 64-bit distance to its result.

use wavesmith_isa::{Instruction, Op, Operand, Target, Type, decode};

/// RDNA's compilers put waits between the instructions, and RDNA4's extend the address's sign first.
const BETWEEN: [Op; 4] = [
    Op::s_nop,
    Op::s_waitcnt_depctr,
    Op::s_delay_alu,
    Op::s_sext_i32_i16,
];
const MOST_BETWEEN: usize = 4;

/// An address that is counted from the program counter. Offsets are from the start of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relative {
    /// What `s_getpc_b64` gives.
    pub pc: usize,
    pub target: i64,
    /// Where the literals with the distance's halves are. A small half is an inline constant instead.
    pub low: Option<usize>,
    pub high: Option<usize>,
    /// Older compilers subtract to jump backwards.
    pub subtracts: bool,
    /// Where the `s_setpc_b64` is that goes there, if one comes next. That makes a long branch.
    pub jump: Option<usize>,
}

impl Relative {
    /// Matches the instructions from the one at `offset` on.
    pub fn at(target: Target, code: &[u8], offset: usize) -> Option<Self> {
        let (get, length) = decode(target, code.get(offset..)?).ok()?;
        let (Op::s_getpc_b64, Operand::Scalar { first, .. }) = (get.op, get.dst[0]) else {
            return None;
        };
        let (pc, half) = (offset + length, |first| Operand::Scalar { first, count: 1 });
        let low = Reader::next(target, code, pc, half(first))?;
        let high = Reader::next(target, code, low.end, half(first.checked_add(1)?))?;
        let subtracts = match (low.instruction.op, high.instruction.op) {
            (Op::s_add_u32, Op::s_addc_u32) => false,
            (Op::s_sub_u32, Op::s_subb_u32)
                if high.constant()? == 0 && high.literal().is_none() =>
            {
                true
            }
            _ => return None,
        };
        let distance = (u64::from(high.constant()?) << 32 | u64::from(low.constant()?)) as i64;
        let is_in_place = |sum: &Reader| sum.instruction.dst[0] == sum.instruction.src[0];
        let jump = Reader::next(target, code, high.end, get.dst[0]).filter(|next| {
            next.instruction.op == Op::s_setpc_b64 && is_in_place(&low) && is_in_place(&high)
        });
        Some(Self {
            pc,
            target: (pc as i64).checked_add(if subtracts { -distance } else { distance })?,
            low: low.literal(),
            high: high.literal(),
            subtracts,
            jump: jump.map(|jump| jump.start),
        })
    }
}

/// An instruction whose first source is a part of the address.
struct Reader {
    instruction: Instruction,
    start: usize,
    end: usize,
}

impl Reader {
    fn next(target: Target, code: &[u8], from: usize, source: Operand) -> Option<Self> {
        let decoded = |start| {
            let (instruction, length) = decode(target, code.get(start..)?).ok()?;
            let end = start + length;
            Some(Self {
                instruction,
                start,
                end,
            })
        };
        let mut following = (from..).step_by(4).take(MOST_BETWEEN).map_while(decoded);
        let next = following.find(|next| !BETWEEN.contains(&next.instruction.op))?;
        (next.instruction.src[0] == source).then_some(next)
    }

    fn constant(&self) -> Option<u32> {
        Some(self.instruction.src[1].constant_bits(Type::B32)? as u32)
    }

    fn literal(&self) -> Option<usize> {
        matches!(self.instruction.src[1], Operand::Literal(_)).then_some(self.start + 4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_isa::{NumbersOnly, parse};

    fn relative(lines: &str) -> Option<(i64, Option<usize>, Option<usize>)> {
        let target = "gfx900".parse().unwrap();
        let assembled = |line: &str| {
            let parsed = parse(target, line.as_bytes(), &mut NumbersOnly);
            parsed.ok().unwrap().code.to_vec()
        };
        let lines = format!("s_getpc_b64 s[4:5]; {lines}");
        let code: Vec<_> = lines.split("; ").flat_map(assembled).collect();
        Relative::at(target, &code, 0).map(|found| (found.target, found.low, found.jump))
    }

    /// The manuals say that `s_getpc_b64` gives the address of the next instruction, which is 4 here.
    #[test]
    fn distances_count_from_the_next_instruction() {
        let forwards = "s_add_u32 s4, s4, 0x100; s_addc_u32 s5, s5, 0";
        assert_eq!(relative(forwards), Some((0x104, Some(8), None)));
        let jump = format!("{forwards}; s_nop 0; s_setpc_b64 s[4:5]");
        assert_eq!(relative(&jump), Some((0x104, Some(8), Some(20))));
        let elsewhere = format!("{forwards}; s_setpc_b64 s[6:7]");
        assert_eq!(relative(&elsewhere), Some((0x104, Some(8), None)));
        let backwards = "s_add_u32 s4, s4, -8; s_addc_u32 s5, s5, -1; s_setpc_b64 s[4:5]";
        assert_eq!(relative(backwards), Some((-4, None, Some(12))));
        let subtracted = "s_sub_u32 s4, s4, 0x100; s_subb_u32 s5, s5, 0";
        assert_eq!(relative(subtracted), Some((-0xfc, Some(8), None)));
        assert_eq!(relative("s_add_u32 s4, s4, s0; s_addc_u32 s5, s5, 0"), None);
    }
}
