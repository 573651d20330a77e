//! Which bits of a wave's registers are unset, and which bits of an operation's result then are.

use crate::wave::Row;
use rustc_hash::FxHashMap;
use wavesmith_flow::{File, Register};
use wavesmith_ir::{FloatOp, IntOp, Width, scalar_slot};
use wavesmith_isa::vreg;

/// Where unset bits come from. If they have several origins, this is one of them.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub source: Source,
    /// Otherwise they have only been moved, as the padding of a structure is.
    pub is_computed: bool,
    /// A move between lanes had no value for their lane, and left the register as it was.
    pub is_left_by_shuffle: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// Nothing had written it since the wave started.
    Register(Register),
    /// The instruction at this address.
    Load(u64),
}

impl From<Source> for Origin {
    fn from(source: Source) -> Self {
        Self {
            source,
            is_computed: false,
            is_left_by_shuffle: false,
        }
    }
}

/// Has only the registers with some unset bit.
#[derive(Default)]
pub(crate) struct UnsetRegisters {
    pub scalars: FxHashMap<usize, (u32, Origin)>,
    pub vectors: FxHashMap<usize, (Box<Row>, Origin)>,
}

impl UnsetRegisters {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.scalars.is_empty() && self.vectors.is_empty()
    }

    pub fn insert(&mut self, register: Register, lanes: usize) {
        let (number, origin) = (
            register.number() as usize,
            Source::Register(register).into(),
        );
        let first = match register.file() {
            _ if register == Register::SCC => {
                return self.set_scalar(scalar_slot::SCC.into(), Some((1, origin)));
            }
            File::Scalar => return self.set_scalar(number, Some((!0, origin))),
            File::Vector => 0,
            File::Accumulator => usize::from(vreg::ACCUMULATORS),
        };
        self.set_vector(
            first + number,
            u64::MAX >> (64 - lanes),
            Some(origin),
            |_| !0,
        );
    }

    /// Takes the registers that nothing has written for set, and what was made from them.
    pub fn forgive_registers(&mut self) {
        let is_loaded = |origin: &Origin| matches!(origin.source, Source::Load(_));
        self.scalars.retain(|_, (_, origin)| is_loaded(origin));
        self.vectors.retain(|_, (_, origin)| is_loaded(origin));
    }

    pub fn note_shuffle(&mut self, register: usize) {
        if let Some((_, origin)) = self.vectors.get_mut(&register) {
            origin.is_left_by_shuffle = matches!(origin.source, Source::Register(_));
        }
    }

    pub fn set_scalar(&mut self, slot: usize, unset: Option<(u32, Origin)>) {
        match unset.filter(|&(bits, _)| bits != 0) {
            Some(unset) => self.scalars.insert(slot, unset),
            None => self.scalars.remove(&slot),
        };
    }

    /// Without an origin, the lanes become set.
    pub fn set_vector(
        &mut self,
        register: usize,
        lanes: u64,
        origin: Option<Origin>,
        bits: impl Fn(usize) -> u32,
    ) {
        let old = self.vectors.remove(&register);
        let Some((mut row, mut kept)) = old.or_else(|| Some((Box::new(Row::ZERO), origin?))) else {
            return;
        };
        for lane in crate::wave::lanes_of(lanes) {
            row.0[lane] = origin.map_or(0, |_| bits(lane));
            kept = origin.filter(|_| row.0[lane] != 0).unwrap_or(kept);
        }
        if row.0 != Row::ZERO.0 {
            self.vectors.insert(register, (row, kept));
        }
    }
}

/// The unset bits of a result, from the arguments and their unset bits. `width` is the first
/// argument's. A bit is set only if it is the same whatever the unset ones are.
pub(super) fn of_int(op: IntOp, width: Width, [a, b, c]: [u64; 3], [x, y, z]: [u64; 3]) -> u64 {
    use IntOp::*;
    let (any, bits) = (x | y | z, width.bits());
    let all = if any == 0 { 0 } else { u64::MAX };
    let upwards = any | any.wrapping_neg();
    let count = b as u32 % bits;
    match op {
        And => x & y | x & b | y & a,
        Or => x & y | x & !b | y & !a,
        Xor => any,
        Add | Sub => upwards,
        Mul | MulHighU | MulHighS if a | x == 0 || b | y == 0 => 0,
        Mul => upwards,
        Shl | Shr | Sar | RotateRight if y as u32 & (bits - 1) != 0 => all,
        Shl => x << count,
        Shr => x >> count,
        Sar => ((x << (64 - bits)) as i64 >> (64 - bits + count)) as u64,
        RotateRight => (x as u32).rotate_right(count).into(),
        Eq | Ne if (a ^ b) & !any != 0 => 0,
        LtU | LeU if a | x < b & !y || b | y < a & !x => 0,
        Select if x != 0 => y | z | b ^ c,
        Select if a != 0 => y,
        Select => z,
        Pack => x | y << 32,
        Low => x,
        High => x >> 32,
        MulHighU | MulHighS | MinU | MinS | MaxU | MaxS | CountOnes | LeadingZeros => all,
        Eq | Ne | LtU | LeU | LtS | LeS => all,
    }
}

pub(super) fn of_float(op: FloatOp, [x, y, z]: [u64; 3]) -> u64 {
    match op {
        FloatOp::FromHalf if x as u16 == 0 => 0,
        _ if x | y | z == 0 => 0,
        FloatOp::ToHalf => u16::MAX.into(),
        _ => u64::MAX,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use wavesmith_ir::eval::{self, Apply};

    struct Once([u64; 3]);

    impl Apply for Once {
        type Output = u64;

        fn apply(self, function: impl Fn(u64, u64, u64) -> u64) -> u64 {
            function(self.0[0], self.0[1], self.0[2])
        }
    }

    #[test]
    fn a_set_bit_does_not_depend_on_an_unset_one() {
        use IntOp::*;
        let mut state = 1u64;
        let mut random = || {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            let cut = [0, 0xff, 0xff00, 0xffff_0000, 0x8000_0001, 0xffff_ffff];
            state >> 32 & cut[(state >> 20) as usize % cut.len()]
        };
        let ops = [
            And,
            Or,
            Xor,
            Add,
            Sub,
            Mul,
            MulHighU,
            Shl,
            Shr,
            Sar,
            RotateRight,
            Eq,
            LtU,
            LeU,
            Pack,
            Select,
        ];
        for op in ops.into_iter().cycle().take(100_000) {
            let mut three = || {
                [
                    random() & if op == Select { 1 } else { !0 },
                    random(),
                    random(),
                ]
            };
            let (values, mut unset, flips) = (three(), three(), three());
            unset[op.arity()..].fill(0);
            let others = [0, 1, 2].map(|arg| values[arg] ^ flips[arg] & unset[arg]);
            let [one, other] = [values, others].map(|args| eval::int(op, Width::B32, Once(args)));
            let spoilt = of_int(op, Width::B32, values, unset);
            assert_eq!((one ^ other) & !spoilt, 0, "{op:?} {values:x?} {unset:x?}");
        }
    }
}
