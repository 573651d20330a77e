//! Memory that processes share. The owner moves it into a file, and the others open that through `/proc`.

use super::{
    agent::{Role, check_agents},
    convert::*,
    memory::{self, Origin},
    pool::Pool,
    system::runtime,
};
use std::{
    fs::File,
    ops::Range,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    ptr::NonNull,
    sync::Arc,
};
use wavesmith_runtime::{
    Buffer, DeviceMemory,
    host::{MemoryFile, Pages, page_bytes},
};

/// Some bytes of a run of pages, which they keep mapped.
struct Part(Arc<Pages>, Range<usize>);

// SAFETY: pages can be read and written for as long as they live.
unsafe impl DeviceMemory for Part {
    fn bytes(&self) -> NonNull<[u8]> {
        let start = self.0.bytes().cast::<u8>();
        let start = start.map_addr(|start| start.saturating_add(self.1.start));
        NonNull::slice_from_raw_parts(start, self.1.len())
    }

    fn is_shared(&self) -> bool {
        true
    }
}

pub fn open_to_kernels(pages: Arc<Pages>, part: Range<usize>, is_writable: bool) -> Result<Buffer> {
    valid(part.start <= part.end && part.end <= pages.bytes().len())?;
    runtime()?
        .adopt(Part(pages, part), is_writable)
        .map_err(reported)
}

/// What we put into the 32 bytes of `hsa_amd_ipc_memory_t`, which are aligned to four.
#[repr(C, packed(4))]
#[derive(Clone, Copy)]
pub struct Handle {
    process: u32,
    descriptor: i32,
    /// Tells the file from a later one that has got its descriptor.
    inode: u64,
    bytes: usize,
    pool: u64,
}

impl Handle {
    fn open(self) -> Option<MemoryFile> {
        let Self {
            process,
            descriptor,
            inode,
            ..
        } = self;
        let path = format!("/proc/{process}/fd/{descriptor}");
        // Opening anything else could block, or have effects.
        if !std::fs::read_link(&path)
            .ok()?
            .to_str()?
            .starts_with("/memfd:wavesmith")
        {
            return None;
        }
        let file = File::options().read(true).write(true).open(path).ok()?;
        MemoryFile::of(file).filter(|own| own.file().metadata().is_ok_and(|it| it.ino() == inode))
    }
}

entry_points! {
    fn hsa_amd_ipc_memory_create(address: u64, bytes: usize, handle: Out<Handle>) {
        let (buffer, pool) = given(memory::allocation_at(address))?;
        valid((1..=buffer.len()).contains(&bytes))?;
        let exported = buffer.export().map_err(reported)?;
        put(handle, Handle {
            process: std::process::id(),
            descriptor: exported.file().as_raw_fd(),
            inode: exported.file().metadata().or(Err(Status::ERROR))?.ino(),
            bytes: buffer.len(),
            pool: pool.handle(),
        })
    }

    fn hsa_amd_ipc_memory_attach(handle: Option<&Handle>, bytes: usize, count: u32, agents: *const u64, address: Out<u64>) {
        let (handle, address) = (*given(handle)?, given(address)?);
        check_agents(agents, count)?;
        let Some(file) = handle.open() else {
            warn("that shared memory is gone: its owner has freed it or ended, or is a process that this one may not see");
            return Err(Status::INVALID_ARGUMENT);
        };
        valid((1..=handle.bytes).contains(&bytes))?;
        let pages = Pages::reserve(0, file.size(), page_bytes()).ok_or(Status::OUT_OF_RESOURCES)?;
        pages.show(0..file.size(), &file, 0).map_err(reported)?;
        let buffer = open_to_kernels(Arc::new(pages), 0..handle.bytes, true)?;
        // The owner's GPU may be hidden from this process.
        let first_gpu = || given(Role::all().nth(1)).map(Pool::first_of);
        let pool = Pool::of(handle.pool).or_else(|_| first_gpu())?;
        address.write(memory::publish(buffer, pool, Origin::OtherProcess, None));
        Ok(())
    }

    fn hsa_amd_ipc_memory_detach(address: u64) {
        memory::free(address, Origin::OtherProcess).or(Err(Status::INVALID_ARGUMENT))
    }
}
