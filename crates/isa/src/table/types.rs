//! Operand types.

use crate::{Features, Target};

/// What an operand holds. `B` is bits or an integer whose sign does not affect its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Absent,
    B16,
    F16,
    /// An f16 for which the text may give all 32 bits of a literal.
    LooseF16,
    /// The high half of an f32.
    Bf16,
    B32,
    F32,
    /// A literal is zero-extended.
    B64,
    /// A literal is sign-extended.
    I64,
    /// A literal is the high half.
    F64,
    PackedB16,
    PackedF16,
    PackedBf16,
    /// Two registers. A constant has 32 bits.
    PackedF32,
    /// An f32, or either half as an f16, as `op_sel_hi` and `op_sel` choose.
    Mixed,
    /// One bit for each lane, in scalar registers.
    Mask,
    B96,
    B128,
    B192,
    B256,
    B320,
    B512,
    B1024,
    /// So many bits in a wave of 32 lanes, and half as many in one of 64.
    Transposed64,
    Transposed128,
    /// 16-bit memory elements: two to a register with [`Features::PACKED_D16`], else one.
    Halves2,
    Halves3,
    Halves4,
    /// Registers whose number the modifiers decide.
    Varies,
    /// A barrier's number: an inline constant, or M0.
    Barrier,
    /// A 16-bit literal that the instruction always carries.
    K16,
    /// A 32-bit literal that the instruction always carries.
    K32,

    // The rest are fields of the instruction, given as `Operand::Immediate`.
    Signed16,
    Unsigned16,
    /// A count or an identifier.
    Number16,
    /// The same, shown in hexadecimal.
    Hex16,
    /// A count or an identifier, left out of the text when zero.
    Optional16,
    /// Signed dwords from the next instruction.
    Label,
    /// `s_waitcnt`'s limits.
    Counters,
    /// `s_waitcnt_depctr`'s limits.
    Dependencies,
    /// What `s_delay_alu` waits for.
    Delay,
    Version,
    HardwareRegister,
    Message,
    /// Which operands `s_set_gpr_idx_on` indexes.
    IndexMode,
    /// An attribute's number times four, plus its channel.
    Attribute,
    /// `p10`, `p20` or `p0`.
    Parameter,
    ExportTarget,
}

impl Type {
    /// How many registers it takes: none where it is no register, or `Varies`.
    pub fn dwords(self, target: Target) -> u8 {
        use Type::*;
        let halves = |count: u8| match target.has(Features::PACKED_D16) {
            true => count.div_ceil(2),
            false => count,
        };
        match self {
            B16 | F16 | LooseF16 | B32 | F32 | PackedB16 | PackedF16 | Bf16 | PackedBf16
            | Mixed | Barrier => 1,
            B64 | I64 | F64 | PackedF32 => 2,
            Mask => (target.wave_lanes / 32) as u8,
            B96 => 3,
            B128 => 4,
            B192 => 6,
            B256 => 8,
            B320 => 10,
            B512 => 16,
            B1024 => 32,
            Transposed64 => (64 / target.wave_lanes) as u8,
            Transposed128 => (128 / target.wave_lanes) as u8,
            Halves2 => halves(2),
            Halves3 => halves(3),
            Halves4 => halves(4),
            _ => 0,
        }
    }

    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(
            self,
            F16 | F32 | F64 | PackedF16 | Bf16 | PackedBf16 | PackedF32 | Mixed
        )
    }

    /// Whether it is half a register.
    pub fn is_narrow(self) -> bool {
        matches!(self, Self::B16 | Self::F16 | Self::Bf16 | Self::K16)
    }
}
