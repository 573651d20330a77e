//! Memory for a chip with 32-bit pointers. All of it lies in one aligned window of 4 GiB, so a
//! kernel's pointer is the low half of the host's.

use super::{PADDING, ProcessHeap};
use crate::{DeviceMemory, Error, Heap, Placement};
use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};
use parking_lot::Mutex;
use std::{collections::BTreeMap, ptr::NonNull, sync::Arc};

const BYTES: usize = 1 << 32;
/// Nothing lies this near either end, so a null pointer and its neighbours fault.
const MARGIN: usize = 1 << 20;
/// A multiple of every system's page size.
const PAGE: usize = 64 << 10;

/// The window is reserved when it is first needed.
#[derive(Default)]
pub(super) struct WindowHeap(Mutex<Option<Arc<Window>>>);

struct Window {
    map: MmapRaw,
    /// From the start of the map to that of the window.
    skip: usize,
    /// The offset and length of each free run, which holds zeros.
    free: Mutex<BTreeMap<usize, usize>>,
}

struct Allocation {
    window: Arc<Window>,
    offset: usize,
    len: usize,
}

impl Window {
    fn reserve() -> Option<Self> {
        let mut options = MmapOptions::new();
        let map = MmapRaw::from(options.len(2 * BYTES).no_reserve_swap().map_anon().ok()?);
        Some(Self {
            skip: map.as_ptr().addr().next_multiple_of(BYTES) - map.as_ptr().addr(),
            map,
            free: Mutex::new([(MARGIN, BYTES - 2 * MARGIN)].into()),
        })
    }

    fn pointer(&self, offset: usize) -> *mut u8 {
        self.map.as_mut_ptr().wrapping_add(self.skip + offset)
    }

    fn take(&self, len: usize) -> Option<usize> {
        let mut free = self.free.lock();
        let (&offset, &room) = free.iter().find(|(_, room)| **room >= len)?;
        free.remove(&offset);
        free.extend((room > len).then_some((offset + len, room - len)));
        Some(offset)
    }

    fn give_back(&self, mut offset: usize, mut len: usize) {
        let mut free = self.free.lock();
        len += free.remove(&(offset + len)).unwrap_or(0);
        let before = free.range(..offset).next_back();
        if let Some((&start, &room)) = before.filter(|(start, room)| *start + *room == offset) {
            (offset, len) = (start, len + room);
        }
        free.insert(offset, len);
    }
}

fn room_for(len: usize) -> usize {
    len.clamp(1, BYTES).next_multiple_of(PADDING)
}

impl Heap for WindowHeap {
    fn allocate(&self, len: usize, _: Placement) -> Result<Box<dyn DeviceMemory>, Error> {
        let mut reserved = self.0.lock();
        *reserved = reserved.take().or_else(|| Window::reserve().map(Arc::new));
        let window = reserved.clone().ok_or(Error::OutOfMemory(len))?;
        let offset = window.take(room_for(len)).ok_or(Error::OutOfMemory(len))?;
        Ok(Box::new(Allocation {
            window,
            offset,
            len,
        }))
    }

    /// The host can copy to and from such memory, but no kernel can be given it.
    unsafe fn register(&self, bytes: NonNull<[u8]>) -> Result<Box<dyn DeviceMemory>, Error> {
        // SAFETY: the caller makes the same promise.
        unsafe { ProcessHeap.register(bytes) }
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), Error> {
        // SAFETY: as above.
        unsafe { ProcessHeap.copy(to, from, bytes) }
    }
}

// SAFETY: it keeps its window mapped, and no other allocation has those bytes until it is dropped.
unsafe impl DeviceMemory for Allocation {
    fn bytes(&self) -> NonNull<[u8]> {
        let start = NonNull::new(self.window.pointer(self.offset)).expect("a map is not null");
        NonNull::slice_from_raw_parts(start, self.len)
    }

    fn is_shared(&self) -> bool {
        true
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (window, start, end) = (&self.window, self.offset, self.offset + room_for(self.len));
        let pages = start.next_multiple_of(PAGE)..end / PAGE * PAGE;
        // SAFETY: these bytes are its own, and nothing uses them any more. Linux gives zeros for
        // pages that it has been told to forget.
        unsafe {
            let (advice, first) = (UncheckedAdvice::DontNeed, window.skip + pages.start);
            let is_forgotten = cfg!(target_os = "linux")
                && !pages.is_empty()
                && (window
                    .map
                    .unchecked_advise_range(advice, first, pages.len()))
                .is_ok();
            let kept = if is_forgotten { pages } else { end..end };
            for rest in [start..kept.start, kept.end..end] {
                window.pointer(rest.start).write_bytes(0, rest.len());
            }
        }
        window.give_back(start, end - start);
    }
}
