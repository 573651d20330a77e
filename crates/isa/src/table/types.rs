//! Operand types.

use crate::{Features, Target};

/// What an operand holds. `B` is bits or an integer whose sign does not affect its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Absent,
    B16,
    F16,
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
    /// An f32, or either half as an f16, as `op_sel_hi` and `op_sel` choose.
    Mixed,
    /// One bit for each lane, in scalar registers.
    Mask,
    B96,
    B128,
    B256,
    B512,
    /// 16-bit memory elements: two to a register with [`Features::PACKED_D16`], else one.
    Halves2,
    Halves3,
    Halves4,
    /// Registers whose number the modifiers decide.
    Varies,
    /// A 16-bit literal that the instruction always carries.
    K16,
    /// A 32-bit literal that the instruction always carries.
    K32,

    // The rest are fields of the instruction, given as `Operand::Immediate`.
    Signed16,
    Unsigned16,
    /// A count or an identifier.
    Number16,
    /// The same, left out of the text when zero.
    Optional16,
    /// Signed dwords from the next instruction.
    Label,
    /// `s_waitcnt`'s limits.
    Counters,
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
            B16 | F16 | B32 | F32 | PackedB16 | PackedF16 | Mixed => 1,
            B64 | I64 | F64 => 2,
            Mask => (target.wave_lanes / 32) as u8,
            B96 => 3,
            B128 => 4,
            B256 => 8,
            B512 => 16,
            Halves2 => halves(2),
            Halves3 => halves(3),
            Halves4 => halves(4),
            _ => 0,
        }
    }

    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self, F16 | F32 | F64 | PackedF16 | Mixed)
    }
}
