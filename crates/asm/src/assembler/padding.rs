//! RDNA1 mishandles a branch of 0x3f dwords. As in LLVM, an `s_nop` after it makes it one longer.
//!
//! That moves all that follows, so the source is assembled again, until no such branch is left.

use std::collections::BTreeSet;

/// `s_nop 0`
pub const NO_OP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

/// Branches to labels are numbered in the order of the source.
#[derive(Default)]
pub struct Padding {
    pub padded: BTreeSet<usize>,
    emitted: usize,
}

impl Padding {
    pub fn new(padded: BTreeSet<usize>) -> Self {
        Self { padded, emitted: 0 }
    }

    /// Counts a branch, and says whether it gets a no-op.
    pub fn pads_next(&mut self) -> bool {
        self.emitted += 1;
        self.padded.contains(&(self.emitted - 1))
    }
}
