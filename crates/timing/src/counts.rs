//! What instructions did in a run.

use std::ops::AddAssign;

/// Coalescing is counted in lines of this size on every chip.
pub(crate) const LINE_BYTES: u64 = 64;

/// Of one instruction, or of several together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// How often a wave ran it.
    pub executed: u64,
    /// Summed over those times.
    pub active_lanes: u64,
    /// The passes that LDS makes for it, and how many of them bank conflicts add.
    pub lds_passes: u64,
    pub bank_conflicts: u64,
    /// The distinct bytes of global memory that its lanes use, and the lines that hold them.
    pub bytes: u64,
    pub lines: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.executed += more.executed;
        self.active_lanes += more.active_lanes;
        self.lds_passes += more.lds_passes;
        self.bank_conflicts += more.bank_conflicts;
        self.bytes += more.bytes;
        self.lines += more.lines;
    }
}

impl Counts {
    pub fn mean_lanes(&self) -> Option<f64> {
        (self.executed > 0).then(|| self.active_lanes as f64 / self.executed as f64)
    }

    /// The share of the lines' bytes that is used.
    pub fn coalescing(&self) -> Option<f64> {
        (self.lines > 0).then(|| self.bytes as f64 / (self.lines * LINE_BYTES) as f64)
    }

    pub(crate) fn scaled(self, factor: f64) -> Self {
        let scaled = |count: u64| (count as f64 * factor).round() as u64;
        Self {
            executed: scaled(self.executed),
            active_lanes: scaled(self.active_lanes),
            lds_passes: scaled(self.lds_passes),
            bank_conflicts: scaled(self.bank_conflicts),
            bytes: scaled(self.bytes),
            lines: scaled(self.lines),
        }
    }
}
