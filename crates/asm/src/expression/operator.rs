//! Binary operators, with the precedence and the results that LLVM's assembler gives them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    LogicalOr,
    LogicalAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Or,
    OrNot,
    Xor,
    And,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Max,
    Min,
    AlignTo,
}

impl Operator {
    /// The operator that starts with these bytes, its length and its precedence.
    #[inline]
    pub fn read(first: u8, second: u8) -> Option<(Self, usize, u8)> {
        Some(match (first, second) {
            (b'|', b'|') => (Self::LogicalOr, 2, 1),
            (b'&', b'&') => (Self::LogicalAnd, 2, 2),
            (b'=', b'=') => (Self::Equal, 2, 3),
            (b'!', b'=') | (b'<', b'>') => (Self::NotEqual, 2, 3),
            (b'<', b'=') => (Self::LessOrEqual, 2, 3),
            (b'>', b'=') => (Self::GreaterOrEqual, 2, 3),
            (b'<', b'<') => (Self::ShiftLeft, 2, 6),
            (b'>', b'>') => (Self::ShiftRight, 2, 6),
            (b'<', _) => (Self::Less, 1, 3),
            (b'>', _) => (Self::Greater, 1, 3),
            (b'+', _) => (Self::Add, 1, 4),
            (b'-', _) => (Self::Subtract, 1, 4),
            (b'|', _) => (Self::Or, 1, 5),
            (b'!', _) => (Self::OrNot, 1, 5),
            (b'^', _) => (Self::Xor, 1, 5),
            (b'&', _) => (Self::And, 1, 5),
            (b'*', _) => (Self::Multiply, 1, 6),
            (b'/', _) => (Self::Divide, 1, 6),
            (b'%', _) => (Self::Remainder, 1, 6),
            _ => return None,
        })
    }

    /// `None` is a division by zero. A comparison that holds gives -1.
    #[inline]
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        Some(match self {
            Self::Divide | Self::Remainder | Self::AlignTo if b == 0 => return None,
            Self::LogicalOr => i64::from(a != 0 || b != 0),
            Self::LogicalAnd => i64::from(a != 0 && b != 0),
            Self::Equal => -i64::from(a == b),
            Self::NotEqual => -i64::from(a != b),
            Self::Less => -i64::from(a < b),
            Self::LessOrEqual => -i64::from(a <= b),
            Self::Greater => -i64::from(a > b),
            Self::GreaterOrEqual => -i64::from(a >= b),
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Or => a | b,
            Self::OrNot => a | !b,
            Self::Xor => a ^ b,
            Self::And => a & b,
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide => a.wrapping_div(b),
            Self::Remainder => a.wrapping_rem(b),
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight => (a as u64).wrapping_shr(b as u32) as i64,
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            Self::AlignTo => (a as u64).div_ceil(b as u64).wrapping_mul(b as u64) as i64,
        })
    }
}
