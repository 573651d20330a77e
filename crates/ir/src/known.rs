//! What is known of a value's bits before the code runs.

use crate::{Inst, IntOp, Op, PackedOp, Value, Width};

/// Holds in every lane. As numbers, the two fields are also the least and the greatest value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KnownBits {
    pub ones: u64,
    pub possible: u64,
}

impl KnownBits {
    pub const fn exactly(bits: u64) -> Self {
        Self {
            ones: bits,
            possible: bits,
        }
    }

    pub const fn within(possible: u64) -> Self {
        Self { ones: 0, possible }
    }

    pub const fn nothing(width: Width) -> Self {
        Self::within(width.ones())
    }

    pub fn constant(self) -> Option<u64> {
        (self.ones == self.possible).then_some(self.ones)
    }

    /// What holds of both values.
    pub fn shared_with(self, other: Self) -> Self {
        Self {
            ones: self.ones & other.ones,
            possible: self.possible | other.possible,
        }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self {
            ones: change(self.ones),
            possible: change(self.possible),
        }
    }

    fn zip(self, other: Self, join: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            ones: join(self.ones, other.ones),
            possible: join(self.possible, other.possible),
        }
    }

    /// A multiple of `2^zeros`, and no greater than `bound` if there is one.
    fn up_to(bound: Option<u64>, zeros: u32) -> Self {
        let below = u64::MAX.unbounded_shr(bound.map_or(0, u64::leading_zeros));
        Self::within(below & u64::MAX.unbounded_shl(zeros))
    }

    fn condition(is_certain: bool, is_impossible: bool) -> Self {
        Self {
            ones: is_certain.into(),
            possible: (!is_impossible).into(),
        }
    }

    pub(crate) fn of(op: Op, width: Width, args: &[Value], insts: &[Inst], lanes: u32) -> Self {
        let arg = |index: usize| &insts[args[index.min(args.len() - 1)].index()];
        let known = match op {
            Op::Const(bits) => Self::exactly(bits),
            Op::LaneId => Self::within(u64::from(lanes - 1)),
            Op::Pattern(pattern) => Self::within(pattern.possible_bits().into()),
            Op::Float(crate::FloatOp::ToHalf, _) => Self::within(0xffff),
            Op::Packed(PackedOp::Bytes(picks)) => arg(0).known.map(|bits| {
                let bytes = picks.map(|pick| pick.map_or(0, |byte| (bits >> (8 * byte)) as u8));
                u32::from_le_bytes(bytes).into()
            }),
            Op::Loaded(_) => match arg(0).op {
                Op::Memory(access) if access.bytes < 4 => {
                    Self::within((1 << (8 * access.bytes)) - 1)
                }
                _ => Self::nothing(width),
            },
            Op::Int(IntOp::Select) => arg(1).known.shared_with(arg(2).known),
            Op::Int(op) => Self::of_integer(op, arg(0).known, arg(1).known, width),
            _ => Self::nothing(width),
        };
        known.map(|bits| bits & width.ones())
    }

    fn of_integer(op: IntOp, a: Self, b: Self, width: Width) -> Self {
        use IntOp::*;
        let count = b.constant().map(|count| count % u64::from(width.bits()));
        let [a_zeros, b_zeros] = [a, b].map(|known| known.possible.trailing_zeros());
        let differ = a.ones & !b.possible != 0 || b.ones & !a.possible != 0;
        match (op, count) {
            (And, _) => a.zip(b, |a, b| a & b),
            (Or, _) => a.zip(b, |a, b| a | b),
            (Add | Xor, _) if a.possible & b.possible == 0 => a.zip(b, |a, b| a | b),
            (Xor, _) => Self::within(a.possible | b.possible),
            (Add, _) => Self::up_to(a.possible.checked_add(b.possible), a_zeros.min(b_zeros)),
            (Mul, _) => Self::up_to(a.possible.checked_mul(b.possible), a_zeros + b_zeros),
            (MulHighU, _) => Self::up_to(Some((a.possible * b.possible) >> 32), 0),
            (MinU, _) => Self::up_to(Some(a.possible.min(b.possible)), 0),
            (Shl, Some(count)) => a.map(|bits| bits << count),
            (Shr, Some(count)) => a.map(|bits| bits >> count),
            (Shr, None) => Self::up_to(Some(a.possible), 0),
            (Pack, _) => a.zip(b, |low, high| low | high << 32),
            (Low, _) => a,
            (High, _) => a.map(|bits| bits >> 32),
            (Eq, _) => Self::condition(false, differ),
            (Ne, _) => Self::condition(differ, false),
            (LtU, _) => Self::condition(a.possible < b.ones, a.ones >= b.possible),
            (LeU, _) => Self::condition(a.possible <= b.ones, a.ones > b.possible),
            _ => Self::nothing(width),
        }
    }
}
