//! Memory accesses.

use crate::Denormals;

/// What an [`Op::Memory`](crate::Op::Memory) does. Its arguments are `(mask, base, low, high,
/// data...)`, with the data as dwords. A uniform access happens once, not once per lane.
///
/// Lanes act in ascending order, and all of them finish before the wave's next access starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub kind: AccessKind,
    /// Bytes per lane: 1, 2, or a whole number of dwords. Narrow loads are zero-extended.
    pub bytes: u8,
    pub offset: i32,
}

impl Access {
    /// Where the data starts among the arguments.
    pub const FIRST_DATA: usize = 4;

    pub fn dwords(self) -> usize {
        usize::from(self.bytes).div_ceil(4)
    }

    pub fn writes(self) -> bool {
        self.kind != AccessKind::Load
    }

    /// Whether it is a plain store that another group or the host could see.
    pub fn publishes(self) -> bool {
        self.kind == AccessKind::Store && self.space != Space::Lds
    }

    /// How many dwords of data the access takes.
    pub fn data_dwords(self) -> usize {
        match self.kind {
            AccessKind::Load => 0,
            AccessKind::Store => self.dwords(),
            AccessKind::Atomic(op) => self.dwords() * op.operands(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// The address is `base + high:low + offset`.
    Global,
    /// As `Global`, but may lie in scratch memory, where a lane's next dword is a whole wave's
    /// dwords further on. That matters to an access that straddles two.
    Buffer,
    /// As `Global`, but the shared and private apertures lead to LDS and scratch. The address must
    /// lie in the aperture both with `offset` and without it.
    Flat,
    /// The address is `low + offset` modulo 2^32, and the access must end at or below `base`.
    Lds,
    /// Addressed as `Lds`, but shared by the whole device. See also [`sync`](crate::sync).
    Gds,
}

impl Space {
    pub const GDS_BYTES: u32 = 64 << 10;

    pub fn may_alias(self, other: Self) -> bool {
        let both_in_memory = !self.is_data_share() && !other.is_data_share();
        both_in_memory || self == other || self == Self::Flat || other == Self::Flat
    }

    pub fn is_data_share(self) -> bool {
        matches!(self, Self::Lds | Self::Gds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Load,
    Store,
    /// Yields the old value.
    Atomic(AtomicOp),
}

/// See [`eval::atomic`](crate::eval::atomic) for the definitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Swap,
    Add,
    Sub,
    ReverseSub,
    SaturatingSub,
    Increment,
    Decrement,
    MinS,
    MinU,
    MaxS,
    MaxU,
    And,
    Or,
    Xor,
    FloatAdd(Denormals),
    /// Of two f16 in a dword.
    HalvesAdd,
    /// Of two bf16 in a dword.
    BrainHalvesAdd,
    FloatMin(Denormals),
    FloatMax(Denormals),
    /// `(new, expected)`
    CompareSwap,
    /// `(new, expected)`
    FloatCompareSwap(Denormals),
    /// `(clear, set)`
    MaskOr,
    /// `(subtrahend, addend)`
    Wrap,
}

impl AtomicOp {
    pub fn operands(self) -> usize {
        match self {
            Self::CompareSwap | Self::FloatCompareSwap(_) | Self::MaskOr | Self::Wrap => 2,
            _ => 1,
        }
    }
}
