//! The MODE register.

use wavesmith_ir::{Denormals, FloatEnv, Rounding};
use wavesmith_isa::{Features, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mode(pub u32);

/// The settings for one precision. f16 shares those of f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FloatMode {
    pub rounding: Rounding,
    pub flushes_sources: bool,
    pub flushes_results: bool,
}

impl Mode {
    pub const GPR_INDEXING: u32 = 1 << 27;
    pub const VSKIP: u32 = 1 << 28;
    pub const STACK_SHIFT: u32 = 29;

    pub const DX10_CLAMP: u32 = 1 << 8;
    const IEEE: u32 = 1 << 9;

    /// With the bits that `target` lacks set to say how it behaves.
    pub fn new(mut bits: u32, target: Target) -> Self {
        if target.has(Features::RDNA) {
            bits &= !(Self::GPR_INDEXING | Self::VSKIP);
        }
        if target.has(Features::FIXED_IEEE_MODE) {
            bits = bits & !Self::IEEE | Self::DX10_CLAMP;
        }
        Self(bits)
    }

    pub fn single(self) -> FloatMode {
        FloatMode::new(self.0, self.0 >> 4)
    }

    pub fn double(self) -> FloatMode {
        FloatMode::new(self.0 >> 2, self.0 >> 6)
    }

    pub fn clamps_nan_to_zero(self) -> bool {
        self.0 & Self::DX10_CLAMP != 0
    }

    pub fn ieee(self) -> bool {
        self.0 & Self::IEEE != 0
    }

    pub fn saturates_halves(self) -> bool {
        self.0 & 1 << 23 != 0
    }

    pub fn indexes_gprs(self) -> bool {
        self.0 & Self::GPR_INDEXING != 0
    }

    /// How many paths wait for a join.
    pub fn stack_depth(self) -> u8 {
        (self.0 >> Self::STACK_SHIFT) as u8
    }

    pub fn skips_vectors(self) -> bool {
        self.0 & Self::VSKIP != 0
    }
}

impl FloatMode {
    fn new(rounding: u32, denormals: u32) -> Self {
        use Rounding::*;
        Self {
            rounding: [NearestEven, Up, Down, TowardZero][rounding as usize & 3],
            flushes_sources: denormals & 1 == 0,
            flushes_results: denormals & 2 == 0,
        }
    }

    /// A mode that flushes only one side keeps denormals here, and leaves the flush to its caller.
    pub fn env(self) -> FloatEnv {
        let denormals = match self.flushes_sources && self.flushes_results {
            true => Denormals::Flush,
            false => Denormals::Keep,
        };
        FloatEnv {
            rounding: self.rounding,
            denormals,
        }
    }
}
