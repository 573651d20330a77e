//! Memory of the host, for a device that has none of its own.

use super::PADDING;
use crate::{DeviceMemory, Error, Heap, Placement};
use memmap2::MmapMut;
use std::{
    alloc::{self, Layout},
    ptr::{self, NonNull},
};

const MAP_FROM: usize = 128 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// The process's own heap, in which both placements are the same.
pub struct ProcessHeap;

struct Allocation {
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

// SAFETY: it is plain memory that belongs to no thread, and lends no references.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

// SAFETY: the backing keeps the bytes valid, or the caller of `register` does.
unsafe impl DeviceMemory for Allocation {
    fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }

    fn is_shared(&self) -> bool {
        true
    }
}

impl Heap for ProcessHeap {
    fn allocate(&self, len: usize, _: Placement) -> Result<Box<dyn DeviceMemory>, Error> {
        let (start, backing) = if len < MAP_FROM {
            from_heap(len)
        } else {
            mapped(len)
        }
        .ok_or(Error::OutOfMemory(len))?;
        let bytes = NonNull::slice_from_raw_parts(start, len);
        Ok(Box::new(Allocation { bytes, backing }))
    }

    unsafe fn register(&self, bytes: NonNull<[u8]>) -> Result<Box<dyn DeviceMemory>, Error> {
        let backing = Backing::Borrowed;
        Ok(Box::new(Allocation { bytes, backing }))
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller answers for both ranges.
        unsafe { ptr::copy(from as *const u8, to as *mut u8, bytes) };
        Ok(())
    }
}

fn from_heap(len: usize) -> Option<(NonNull<u8>, Backing)> {
    let layout = Layout::from_size_align(len.max(1), PADDING).ok()?;
    // SAFETY: the size is above zero.
    let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
    Some((start, Backing::Heap(layout)))
}

fn mapped(len: usize) -> Option<(NonNull<u8>, Backing)> {
    let align = if len >= HUGE_PAGE { HUGE_PAGE } else { 1 };
    let mut map = MmapMut::map_anon(len.checked_add(align)?).ok()?;
    let skip = map.as_ptr().align_offset(align);
    #[cfg(target_os = "linux")]
    if align == HUGE_PAGE {
        // Only a hint: without huge pages the memory is slower, and no less right.
        let _ = map.advise_range(memmap2::Advice::HugePage, skip, len);
    }
    let start = NonNull::new(map.as_mut_ptr().wrapping_add(skip))?;
    Some((start, Backing::Mapped { _map: map }))
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Backing::Heap(layout) = self.backing {
            // SAFETY: `from_heap` allocated it with this layout.
            unsafe { alloc::dealloc(self.bytes.as_ptr().cast(), layout) };
        }
    }
}
