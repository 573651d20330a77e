//! Memory that kernels write through raw addresses.

use super::Range;
use parking_lot::RwLock;
use std::sync::{Arc, atomic::AtomicU64};
use wavesmith_runtime::host::PADDING;

/// Zeroed bytes on a cache-line boundary, with [`PADDING`] after them. All zero bits are empty.
/// Clones share them.
#[derive(Clone, Default)]
pub(crate) struct SharedBytes(Option<Arc<[AtomicU64]>>);

const LINE: usize = 64;

impl SharedBytes {
    pub fn new(bytes: usize) -> Self {
        let words = Arc::new_zeroed_slice((bytes + LINE + PADDING).div_ceil(8));
        // SAFETY: zero is a valid `AtomicU64`. Asking for zeroed memory leaves its pages untouched.
        Self(Some(unsafe { words.assume_init() }))
    }

    pub fn range(&self) -> Range {
        let Some(words) = &self.0 else {
            return Range::default();
        };
        Range {
            start: words.as_ptr().expose_provenance().next_multiple_of(LINE) as u64,
            len: (size_of_val(&**words) - LINE - PADDING) as u64,
        }
    }

    /// Those of [`Self::range`].
    pub fn words(&self) -> &[AtomicU64] {
        let (Range { start, len }, words) = (self.range(), self.0.as_deref().unwrap_or_default());
        let skip = (start as usize).saturating_sub(words.as_ptr().addr());
        &words[skip / 8..][..len as usize / 8]
    }

    /// Exactly `len` bytes, with whatever they held.
    pub fn take(&mut self, len: u64) -> Range {
        if self.range().len < len {
            *self = Self::new(len as usize);
        }
        Range {
            len,
            ..self.range()
        }
    }
}

/// The scratch memory of a dispatch's waves, kept until it ends. On the chip that is ordinary
/// memory, and GCC's waves pass each other pointers into theirs.
#[derive(Default)]
pub(crate) struct Stacks(RwLock<Vec<(Range, SharedBytes)>>);

impl Stacks {
    pub fn add(&self, range: Range, storage: &SharedBytes) {
        if range.len > 0 {
            self.0.write().push((range, storage.clone()));
        }
    }

    #[cold]
    pub fn find(&self, address: u64) -> Option<Range> {
        let stacks = self.0.read();
        let mut ranges = stacks.iter().map(|&(range, _)| range);
        ranges.find(|range| range.holds(address, 1))
    }
}
