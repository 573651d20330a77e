//! Whole pages of the process's address space, and the files through which processes share them.

use crate::Error;
use std::{
    fs::File,
    io,
    ops::Range,
    os::fd::{AsRawFd, FromRawFd},
    ptr::NonNull,
};

/// A multiple of it is what [`Pages`] take as an offset or a length.
pub fn page_bytes() -> usize {
    // SAFETY: `sysconf` touches no memory.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn system_error(action: &str) -> Error {
    Error::Device(format!("cannot {action}: {}", io::Error::last_os_error()))
}

/// Memory in the form of a file, which several mappings and processes can have at once.
pub struct MemoryFile {
    file: File,
    len: usize,
}

impl MemoryFile {
    /// It holds zeros, and takes no memory until they are touched.
    pub fn new(len: usize) -> Result<Self, Error> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the name is a C string, and the new descriptor is ours alone.
        let file = match unsafe { libc::memfd_create(c"wavesmith".as_ptr(), flags) } {
            -1 => return Err(system_error("make a file of memory")),
            // SAFETY: as above.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.set_len(len as u64).or(Err(Error::OutOfMemory(len)))?;
        // SAFETY: the call touches no memory.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) };
        Self::of(file).ok_or_else(|| system_error("seal a file of memory"))
    }

    /// `None` for a file that could shrink. Touching the pages that it lost would kill the process.
    pub fn of(file: File) -> Option<Self> {
        // SAFETY: the call touches no memory.
        let seals = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS) };
        let len = file.metadata().ok()?.len() as usize;
        (seals > 0 && seals & libc::F_SEAL_SHRINK != 0).then_some(Self { file, len })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn size(&self) -> usize {
        self.len
    }
}

/// A run of pages. For as long as it lives, all of them can be read and written.
pub struct Pages(NonNull<[u8]>);

// SAFETY: it is plain memory that belongs to no thread, and lends no references.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

const OPEN: i32 = libc::PROT_READ | libc::PROT_WRITE;
const ZEROS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

/// Addresses that cannot be used, and that the system gives to no one else.
pub(super) struct Closed(Range<usize>);

impl Drop for Closed {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // SAFETY: the addresses are its own.
            unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
        }
    }
}

impl Pages {
    /// Zeros, with `gap` closed bytes on each side. That is a whole number of pages.
    pub(super) fn between_gaps(len: usize, gap: usize) -> Option<(Closed, Self, Closed)> {
        let len = len.checked_next_multiple_of(page_bytes())?;
        let whole = len.checked_add(2 * gap)?;
        // SAFETY: without MAP_FIXED the system picks free addresses.
        let first =
            unsafe { libc::mmap(std::ptr::null_mut(), whole, libc::PROT_NONE, ZEROS, -1, 0) };
        if first == libc::MAP_FAILED {
            return None;
        }
        let start = NonNull::new(first.wrapping_byte_add(gap).cast())?;
        let closed = |offset| Closed(first.addr() + offset..first.addr() + offset + gap);
        let pages = Self(NonNull::slice_from_raw_parts(start, len));
        let parts = (closed(0), pages, closed(gap + len));
        parts.1.replace(0..len, ZEROS, -1, 0).ok().map(|()| parts)
    }

    /// Gives the memory back, and keeps the addresses.
    pub(super) fn close(self) -> Closed {
        let (start, len) = (self.0.as_ptr().cast::<libc::c_void>(), self.0.len());
        std::mem::forget(self);
        // SAFETY: the pages were its own, and nothing uses them any more. If the call fails they
        // stay open, which does no harm.
        unsafe { libc::mmap(start, len, libc::PROT_NONE, ZEROS | libc::MAP_FIXED, -1, 0) };
        Closed(start.addr()..start.addr() + len)
    }

    /// Zeros that are about to be used. `alignment` is a power of two.
    pub(super) fn allocate(len: usize, alignment: usize) -> Option<Self> {
        Self::map(0, len, alignment, ZEROS)
    }

    /// Addresses for files to be mapped at, at `wish` if that is free. It may be far larger than the machine's memory.
    pub fn reserve(wish: usize, len: usize, alignment: usize) -> Option<Self> {
        Self::map(wish, len, alignment, ZEROS | libc::MAP_NORESERVE)
    }

    fn map(wish: usize, len: usize, alignment: usize, flags: i32) -> Option<Self> {
        let len = len.checked_next_multiple_of(page_bytes())?;
        let spare = alignment.saturating_sub(page_bytes());
        // SAFETY: without MAP_FIXED the system picks free addresses, and what is unmapped again is
        // the part of those that alignment leaves over.
        unsafe {
            let first = libc::mmap(wish as *mut _, len.checked_add(spare)?, OPEN, flags, -1, 0);
            if first == libc::MAP_FAILED {
                return None;
            }
            let skip = first.addr().next_multiple_of(alignment) - first.addr();
            for (offset, unused) in [(0, skip), (skip + len, spare - skip)] {
                if unused > 0 {
                    libc::munmap(first.byte_add(offset), unused);
                }
            }
            let start = NonNull::new(first.byte_add(skip).cast())?;
            Some(Self(NonNull::slice_from_raw_parts(start, len)))
        }
    }

    pub fn bytes(&self) -> NonNull<[u8]> {
        self.0
    }

    /// Only a hint: without huge pages the memory is slower, and no less right.
    pub fn prefer_huge_pages(&self) {
        // SAFETY: the advice changes no byte.
        unsafe { libc::madvise(self.0.as_ptr().cast(), self.0.len(), libc::MADV_HUGEPAGE) };
    }

    /// Makes these bytes of it show the file, from `offset` on.
    pub fn show(&self, part: Range<usize>, file: &MemoryFile, offset: usize) -> Result<(), Error> {
        let (bytes, len) = (part.len(), file.len);
        if offset.checked_add(bytes).is_none_or(|end| end > len) {
            return Err(Error::OutOfRange { offset, bytes, len });
        }
        self.replace(part, libc::MAP_SHARED, file.file.as_raw_fd(), offset)
    }

    /// Makes these bytes a copy of the file's first, which takes memory only where it is written.
    pub(super) fn show_copy(&self, part: Range<usize>, file: &MemoryFile) -> Result<(), Error> {
        assert!(part.len() <= file.len);
        self.replace(part, libc::MAP_PRIVATE, file.file.as_raw_fd(), 0)
    }

    /// Makes these bytes zeros again. They stay open, since a kernel that is running may touch them.
    pub fn hide(&self, part: Range<usize>) -> Result<(), Error> {
        self.replace(part, ZEROS | libc::MAP_NORESERVE, -1, 0)
    }

    fn replace(
        &self,
        part: Range<usize>,
        flags: i32,
        file: i32,
        offset: usize,
    ) -> Result<(), Error> {
        assert!(part.start < part.end && part.end <= self.0.len());
        let first = self
            .0
            .as_ptr()
            .cast::<libc::c_void>()
            .wrapping_byte_add(part.start);
        let flags = flags | libc::MAP_FIXED;
        // SAFETY: the pages are its own, no reference points into them, and they stay open.
        match unsafe { libc::mmap(first, part.len(), OPEN, flags, file, offset as i64) } {
            libc::MAP_FAILED => Err(system_error("map memory")),
            _ => Ok(()),
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the pages are its own, and nothing uses them any more.
        unsafe { libc::munmap(self.0.as_ptr().cast(), self.0.len()) };
    }
}
