//! Zeroed, aligned and padded memory of the host.

use crate::Error;
use memmap2::MmapMut;
use std::{
    alloc::{self, Layout},
    ptr::NonNull,
};

/// The least alignment of an allocation, and the readable bytes that follow its end.
pub const PADDING: usize = 256;

const MAP_FROM: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Memory that kernels may write at any time, so it is reached by raw pointer only.
pub(super) struct Block {
    bytes: NonNull<[u8]>,
    backing: Backing,
}

enum Backing {
    Heap(Layout),
    Mapped {
        _map: MmapMut,
    },
    /// Someone else's memory.
    Borrowed,
}

// SAFETY: a block is plain memory that belongs to no thread, and lends no references.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    pub fn new(len: usize) -> Result<Self, Error> {
        let (start, backing) = if len < MAP_FROM {
            from_heap(len)
        } else {
            mapped(len)
        }
        .ok_or(Error::OutOfMemory(len))?;
        Ok(Self {
            bytes: NonNull::slice_from_raw_parts(start, len),
            backing,
        })
    }

    /// # Safety
    /// `bytes` must be valid for reads and writes while the block lives.
    pub unsafe fn borrowed(bytes: NonNull<[u8]>) -> Self {
        Self {
            bytes,
            backing: Backing::Borrowed,
        }
    }

    pub fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }

    pub fn address(&self) -> u64 {
        self.bytes.as_ptr().cast::<u8>() as u64
    }

    pub fn is_padded(&self) -> bool {
        !matches!(self.backing, Backing::Borrowed)
    }

    /// The contents, for filling in before anyone else knows their address.
    pub fn contents_mut(&mut self) -> &mut [u8] {
        // SAFETY: the memory is initialised, and only shared blocks are opened to kernels.
        unsafe { self.bytes.as_mut() }
    }

    /// The contents from the byte `offset` on, as whole values of `T`.
    pub fn view<T: Atomics>(&self, offset: usize) -> &[T] {
        let count = (self.bytes.len() - offset.min(self.bytes.len())) / size_of::<T>();
        let first = self
            .bytes
            .as_ptr()
            .cast::<u8>()
            .wrapping_add(offset)
            .cast::<T>();
        assert!(first.is_aligned());
        // SAFETY: the values lie within the block and are aligned; `Atomics` covers the rest.
        unsafe { std::slice::from_raw_parts(first, count) }
    }
}

/// # Safety
/// The type consists of atomic integers only: any bytes are valid, and they may change at any time.
pub(super) unsafe trait Atomics {}

// SAFETY: every field is an atomic integer or an array of them.
unsafe impl Atomics for crate::AmdQueue {}
// SAFETY: as above.
unsafe impl Atomics for crate::Slot {}
// SAFETY: as above.
unsafe impl Atomics for super::signal::AmdSignal {}
// SAFETY: it is one.
unsafe impl Atomics for std::sync::atomic::AtomicU8 {}

fn from_heap(len: usize) -> Option<(NonNull<u8>, Backing)> {
    let layout = Layout::from_size_align(len + PADDING, PADDING).ok()?;
    // SAFETY: the padding keeps the size above zero.
    let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
    Some((start, Backing::Heap(layout)))
}

fn mapped(len: usize) -> Option<(NonNull<u8>, Backing)> {
    let align = if len >= HUGE_PAGE { HUGE_PAGE } else { 1 };
    let mut map = MmapMut::map_anon(len.checked_add(PADDING + align)?).ok()?;
    let skip = map.as_ptr().align_offset(align);
    #[cfg(target_os = "linux")]
    if align == HUGE_PAGE {
        // Only a hint: without huge pages the memory is slower, and no less right.
        let _ = map.advise_range(memmap2::Advice::HugePage, skip, len);
    }
    let start = NonNull::new(map.as_mut_ptr().wrapping_add(skip))?;
    Some((start, Backing::Mapped { _map: map }))
}

impl Drop for Block {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: `from_heap` allocated it with this layout.
            unsafe { alloc::dealloc(self.bytes.as_ptr().cast(), layout) };
        }
    }
}
