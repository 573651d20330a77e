//! Operands, numbered alike on every generation.

use crate::Type;

/// Numbers of the named scalar registers in [`Operand::Scalar`]. `s0` and up are 0 and up.
pub mod sreg {
    pub const VCC: u8 = 106;
    /// `ttmp0`, the first of 16.
    pub const TTMP: u8 = 108;
    pub const M0: u8 = 124;
    pub const EXEC: u8 = 126;
    pub const FLAT_SCRATCH: u8 = 128;
    pub const XNACK_MASK: u8 = 130;
    pub const TBA: u8 = 132;
    pub const TMA: u8 = 134;
    /// One more than the highest number.
    pub const COUNT: usize = 136;
}

/// Numbers in [`Operand::Vector`]. `v0` and up are 0 and up.
pub mod vreg {
    /// `a0`, the first of 256.
    pub const ACCUMULATORS: u16 = 256;
    /// One more than the highest number.
    pub const COUNT: usize = 512;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The instruction has no such operand, or it is `off`.
    #[default]
    None,
    /// SGPRs, or the named registers of [`sreg`].
    Scalar {
        first: u8,
        count: u8,
    },
    /// VGPRs, or from [`vreg::ACCUMULATORS`] on, accumulation registers.
    Vector {
        first: u16,
        count: u8,
    },
    /// An inline integer, -16 to 64.
    Integer(i8),
    /// An inline float.
    Float(InlineFloat),
    /// The dword that follows the instruction.
    Literal(u32),
    Special(Special),
    /// A field of the instruction, sign-extended for `Signed16` and `Label`.
    Immediate(i32),
}

/// The floats that need no literal, in the order of their codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InlineFloat {
    Half,
    MinusHalf,
    One,
    MinusOne,
    Two,
    MinusTwo,
    Four,
    MinusFour,
    InverseTwoPi,
}

impl InlineFloat {
    pub const ALL: [Self; 9] = [
        Self::Half,
        Self::MinusHalf,
        Self::One,
        Self::MinusOne,
        Self::Two,
        Self::MinusTwo,
        Self::Four,
        Self::MinusFour,
        Self::InverseTwoPi,
    ];

    fn bits(self, ty: Type) -> u64 {
        let (half, single, double): (u64, u64, u64) = match self {
            Self::Half | Self::MinusHalf => (0x3800, 0x3f00_0000, 0x3fe0 << 48),
            Self::One | Self::MinusOne => (0x3c00, 0x3f80_0000, 0x3ff0 << 48),
            Self::Two | Self::MinusTwo => (0x4000, 0x4000_0000, 0x4000 << 48),
            Self::Four | Self::MinusFour => (0x4400, 0x4080_0000, 0x4010 << 48),
            Self::InverseTwoPi => (0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
        };
        let sign = self as u64 & 1;
        match ty {
            Type::F16 | Type::LooseF16 | Type::PackedF16 | Type::Mixed => half | sign << 15,
            Type::Bf16 | Type::PackedBf16 => single >> 16 | sign << 15,
            Type::B64 | Type::I64 | Type::F64 | Type::Mask => double | sign << 63,
            _ => single | sign << 31,
        }
    }
}

/// Sources that are neither registers nor constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    PopsExitingWaveId,
    Vccz,
    Execz,
    Scc,
    LdsDirect,
    /// Reads as zero, and drops what is written to it.
    Null,
}

impl Operand {
    /// What a constant delivers to an operand of type `ty`: 64 bits for the 64-bit types and
    /// `Mask`, else 32, of which a 16-bit operation takes one half.
    ///
    /// An inline float is an f16 in the low half for `F16`, `PackedF16` and `Mixed`, and an f32 for
    /// the 16-bit integer types. Pass `F32` for a `Mixed` source that `op_sel_hi` makes an f32.
    pub fn constant_bits(self, ty: Type) -> Option<u64> {
        let wide = matches!(ty, Type::B64 | Type::I64 | Type::F64 | Type::Mask);
        Some(match self {
            Self::Integer(value) if wide => value as u64,
            Self::Integer(value) => (value as u32).into(),
            Self::Immediate(value) => (value as u32).into(),
            Self::Float(value) => value.bits(ty),
            Self::Literal(value) => match ty {
                Type::F64 => u64::from(value) << 32,
                Type::I64 => value as i32 as u64,
                _ => value.into(),
            },
            _ => return None,
        })
    }
}
