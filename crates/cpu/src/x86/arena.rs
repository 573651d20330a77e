//! Executable memory, with the data that its code addresses relative to RIP.

use super::Error;
use std::ptr::with_exposed_provenance_mut as pointer;

/// An arena takes address space only: its pages cost nothing until they are written. But a process
/// may have thousands of images and a limit on its addresses, so an image starts with a small one.
const FIRST_CODE_BYTES: std::ops::RangeInclusive<usize> = 1 << 20..=32 << 20;
pub(super) const MAX_CODE_BYTES: usize = 512 << 20;
/// Few code objects grow by more than this in translation.
const USUAL_GROWTH: usize = 64;
/// More data than any one block adds.
const DATA_PER_BLOCK: usize = 1 << 20;

/// Blocks start on a fresh cache line, so no thread has fetched a block's bytes before it exists.
const BLOCK_ALIGNMENT: u64 = 64;

pub(super) struct Arena {
    start: u64,
    /// The data follows that much room for code.
    code_bytes: usize,
    next_code: u64,
    next_data: u64,
}

impl Arena {
    /// The first one for a code object of this size.
    pub fn for_file(bytes: usize) -> Result<Self, Error> {
        let (least, most) = FIRST_CODE_BYTES.into_inner();
        Self::new(
            (bytes * USUAL_GROWTH)
                .clamp(least, most)
                .next_power_of_two(),
        )
    }

    /// An empty one with more room.
    pub fn larger(&self) -> Result<Self, Error> {
        match self.code_bytes {
            MAX_CODE_BYTES => Err(Error::Full),
            bytes => Self::new(MAX_CODE_BYTES.min(4 * bytes)),
        }
    }

    fn size(code_bytes: usize) -> usize {
        code_bytes + code_bytes / 4 + DATA_PER_BLOCK
    }

    fn new(code_bytes: usize) -> Result<Self, Error> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let writable = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let memory = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                Self::size(code_bytes),
                writable,
                flags,
                -1,
                0,
            )
        };
        if memory == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error().into());
        }
        let start = memory.expose_provenance() as u64;
        let arena = Self {
            start,
            code_bytes,
            next_code: start,
            next_data: start + code_bytes as u64,
        };
        // Code stays writable, since blocks are added while other threads run earlier ones.
        // SAFETY: the range is part of that mapping.
        match unsafe { libc::mprotect(memory, code_bytes, writable | libc::PROT_EXEC) } {
            0 => Ok(arena),
            _ => Err(std::io::Error::last_os_error().into()),
        }
    }

    /// Where [`add_code`](Self::add_code) will put its bytes.
    pub fn next_code(&self) -> u64 {
        self.next_code
    }

    pub fn add_code(&mut self, code: &[u8]) -> Result<u64, Error> {
        let address = self.next_code;
        let end = address + code.len() as u64;
        if end > self.start + self.code_bytes as u64 {
            return Err(Error::Full);
        }
        // SAFETY: those bytes are in the mapping, and nothing uses them yet.
        unsafe {
            pointer::<u8>(address as usize).copy_from_nonoverlapping(code.as_ptr(), code.len())
        };
        self.next_code = end.next_multiple_of(BLOCK_ALIGNMENT);
        Ok(address)
    }

    pub fn has_room_for_data(&self) -> bool {
        self.next_data + DATA_PER_BLOCK as u64 <= self.end()
    }

    /// The value is never dropped.
    pub fn add_data<T>(&mut self, value: T) -> u64 {
        let address = self.next_data.next_multiple_of(align_of::<T>() as u64);
        self.next_data = address + size_of::<T>() as u64;
        assert!(self.next_data <= self.end(), "a block's data has a bound");
        // SAFETY: the place is in the mapping, aligned and unused.
        unsafe { pointer::<T>(address as usize).write(value) };
        address
    }

    fn end(&self) -> u64 {
        self.start + Self::size(self.code_bytes) as u64
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: the arena goes with its image, which every launch that runs its code holds.
        unsafe { libc::munmap(pointer(self.start as usize), Self::size(self.code_bytes)) };
    }
}
