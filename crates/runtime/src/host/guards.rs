//! The checker's memory, in which a kernel's mistakes show.
//!
//! Each buffer lies between two wide gaps, so an index that is far out of range finds nothing, where
//! it would otherwise find another buffer. The addresses of a freed buffer stay empty for a while.

use super::{
    CHIP_PAGE, PADDING, UNSET,
    heap::export,
    pages::{Closed, MemoryFile, Pages, page_bytes},
};
use crate::{DeviceMemory, Error};
use parking_lot::Mutex;
use std::{
    backtrace::Backtrace,
    collections::VecDeque,
    io::Write,
    mem::ManuallyDrop,
    ptr::NonNull,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// As far as a 32-bit index of 8-byte elements reaches.
const WIDEST_GAP: usize = 16 << 30;
/// With more buffers than this, freed ones included, new gaps narrow so that addresses last.
const MOST_WIDE_GAPS: usize = 64;
/// A gap is a mapping, and Linux gives a process only 65,530 of those.
const MOST_GAPS: usize = 8192;
const MOST_FREED: usize = 1024;
/// A program may barely touch a large buffer. So runs of this size show one shared file of
/// [`UNSET`], and take memory only where they are written.
const RUN_BYTES: usize = 16 << 20;
const FRAMES_SHOWN: usize = 3;

#[derive(Default)]
pub(super) struct Guards {
    /// How many buffers hold addresses.
    count: AtomicUsize,
    /// Both have the oldest first. A kernel that was running keeps a freed buffer open to its end.
    closed: Mutex<VecDeque<[Closed; 3]>>,
    freed: Mutex<VecDeque<Arc<Freed>>>,
    unset_run: Mutex<Option<MemoryFile>>,
}

/// A buffer that the program has freed.
pub struct Freed {
    pub start: u64,
    pub len: u64,
    trace: Backtrace,
}

struct Guarded {
    guards: Arc<Guards>,
    parts: ManuallyDrop<(Closed, Pages, Closed)>,
    exported: Mutex<Option<Arc<MemoryFile>>>,
}

impl Guards {
    /// `len` bytes of zeros, or if `is_unset` of [`UNSET`], and then room for [rounding](super::Memory::round_buffers_up).
    pub fn allocate(
        self: &Arc<Self>,
        len: usize,
        is_unset: bool,
    ) -> Result<Box<dyn DeviceMemory>, Error> {
        let gap = match self.count.load(Relaxed) {
            MOST_GAPS.. => 0,
            count => widest_gap() / count.max(MOST_WIDE_GAPS) * MOST_WIDE_GAPS,
        };
        let map = || {
            let room = len
                .checked_next_multiple_of(CHIP_PAGE)?
                .checked_add(PADDING)?;
            Pages::between_gaps(room, gap.next_multiple_of(page_bytes()))
        };
        let parts = map().or_else(|| {
            // Freed buffers may be holding the addresses that it needs.
            let closed = std::mem::take(&mut *self.closed.lock());
            self.count.fetch_sub(closed.len(), Relaxed);
            drop(closed);
            map()
        });
        let parts = parts.ok_or(Error::OutOfMemory(len))?;
        if is_unset {
            self.make_unset(&parts.1, len)?;
        }
        self.count.fetch_add(1, Relaxed);
        Ok(Box::new(Guarded {
            guards: self.clone(),
            parts: ManuallyDrop::new(parts),
            exported: Mutex::default(),
        }))
    }

    fn make_unset(&self, pages: &Pages, len: usize) -> Result<(), Error> {
        let in_runs = len - len % RUN_BYTES;
        let mut file = self.unset_run.lock();
        for start in (0..in_runs).step_by(RUN_BYTES) {
            let file = match &mut *file {
                Some(file) => file,
                None => file.insert(unset_run()?),
            };
            pages.show_copy(start..start + RUN_BYTES, file)?;
        }
        // SAFETY: the bytes lie in the pages, which no one else has yet.
        unsafe { fill_unset(pages.bytes().cast::<u8>().add(in_runs), len - in_runs) };
        Ok(())
    }

    /// To be called on the thread that frees the buffer.
    pub fn note_freed(&self, start: u64, len: u64) {
        let trace = Backtrace::force_capture();
        let mut freed = self.freed.lock();
        freed.push_back(Arc::new(Freed { start, len, trace }));
        if freed.len() > MOST_FREED {
            freed.pop_front();
        }
    }

    pub fn freed_at(&self, address: u64) -> Option<Arc<Freed>> {
        let holds = |freed: &&Arc<Freed>| address.wrapping_sub(freed.start) < freed.len;
        self.freed.lock().iter().rfind(holds).cloned()
    }
}

/// All gaps together come to some 750 of the widest. Under `ulimit -v`, they get an eighth of the limit.
fn widest_gap() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: libc::RLIM_INFINITY,
        rlim_max: 0,
    };
    // SAFETY: the call writes only that struct.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    WIDEST_GAP.min(limit.rlim_cur as usize / (8 * 750))
}

fn unset_run() -> Result<MemoryFile, Error> {
    let file = MemoryFile::new(RUN_BYTES)?;
    let written = (file.file()).write_all(&UNSET.to_le_bytes().repeat(RUN_BYTES / 4));
    written.or(Err(Error::OutOfMemory(RUN_BYTES)))?;
    Ok(file)
}

/// Gives each byte the value that it has in an aligned dword of [`UNSET`].
///
/// # Safety
/// The bytes can be written, and no one else is using them.
pub(super) unsafe fn fill_unset(start: NonNull<u8>, len: usize) {
    let pattern = UNSET.rotate_right(8 * (start.addr().get() % 4) as u32);
    // SAFETY: the caller answers for the bytes.
    let bytes = unsafe { NonNull::slice_from_raw_parts(start, len).as_mut() };
    let (dwords, rest) = bytes.as_chunks_mut();
    dwords.fill(pattern.to_le_bytes());
    rest.copy_from_slice(&pattern.to_le_bytes()[..rest.len()]);
}

impl Freed {
    /// The program's innermost calls at the time, such as `main (a.hip:7)`. Only those with debug
    /// information are known.
    pub fn calls(&self) -> Vec<String> {
        // A trace offers its frames only as text: a function's name, and under it `at FILE:LINE`.
        let text = self.trace.to_string();
        let lines = Vec::from_iter(text.lines().map(str::trim));
        let frames = lines.windows(2).filter_map(|pair| {
            let function = pair[0].split_once(": ").map_or(pair[0], |(_, name)| name);
            Some((function, pair[1].strip_prefix("at ")?))
        });
        let mut calls = Vec::new();
        for (function, place) in frames.skip_while(|(_, place)| place.contains(".rs:")) {
            // The C library's frames follow the program's, which may have had no lines.
            if function.starts_with("__libc_") || function == "start_thread" {
                break;
            }
            calls.push(format!("{function} ({place})"));
            if calls.len() == FRAMES_SHOWN {
                break;
            }
        }
        calls
    }
}

// SAFETY: the pages are its own, and stay open until it is dropped.
unsafe impl DeviceMemory for Guarded {
    fn bytes(&self) -> NonNull<[u8]> {
        self.parts.1.bytes()
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn export(&self) -> Result<Arc<MemoryFile>, Error> {
        export(&self.parts.1, &self.exported)
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: nothing uses the field after this.
        let (below, pages, above) = unsafe { ManuallyDrop::take(&mut self.parts) };
        let mut closed = self.guards.closed.lock();
        closed.push_back([below, pages.close(), above]);
        if closed.len() > MOST_FREED {
            closed.pop_front();
            self.guards.count.fetch_sub(1, Relaxed);
        }
    }
}
