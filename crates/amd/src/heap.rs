//! Memory, from ROCr's pools.

use crate::{
    gpu::Gpu,
    rocr::{Rocr, call, check},
};
use parking_lot::Mutex;
use std::{
    ops::Range,
    ptr::{self, NonNull},
    sync::Arc,
};
use wavesmith_runtime::{
    DeviceMemory, Error, Heap, Placement,
    abi::{Status, global_flag, segment},
    host::PADDING,
};

pub struct RocrHeap {
    gpu: Gpu,
    shared_pool: u64,
    local_pool: Option<u64>,
    locks: Locks,
}

/// The GPU's addresses for each piece of locked memory, and where the host has it.
type Locks = Arc<Mutex<Vec<(Range<u64>, u64)>>>;

struct Memory {
    rocr: &'static Rocr,
    bytes: NonNull<[u8]>,
    origin: Origin,
}

enum Origin {
    Pool { is_shared: bool },
    Locked { host: u64, locks: Locks },
}

// SAFETY: it is plain memory that belongs to no thread, and lends no references.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

// SAFETY: ROCr keeps the memory until `drop`.
unsafe impl DeviceMemory for Memory {
    fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }

    fn is_shared(&self) -> bool {
        match self.origin {
            Origin::Pool { is_shared } => is_shared,
            Origin::Locked { host, .. } => host == self.addresses().start,
        }
    }
}

impl Memory {
    fn new(rocr: &'static Rocr, start: *mut u8, len: usize, origin: Origin) -> Result<Self, Error> {
        let bytes =
            NonNull::slice_from_raw_parts(NonNull::new(start).ok_or(Error::OutOfMemory(len))?, len);
        Ok(Self {
            rocr,
            bytes,
            origin,
        })
    }

    fn addresses(&self) -> Range<u64> {
        let start = self.bytes.addr().get() as u64;
        start..start + self.bytes.len() as u64
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        match &self.origin {
            Origin::Pool { .. } => {
                // SAFETY: it came from a pool, and is freed once.
                unsafe { (self.rocr.hsa_amd_memory_pool_free)(self.bytes.as_ptr().cast()) };
            }
            Origin::Locked { host, locks } => {
                let own = (self.addresses(), *host);
                locks.lock().extract_if(.., |lock| *lock == own).next();
                // SAFETY: it was locked under this address.
                unsafe { (self.rocr.hsa_amd_memory_unlock)(*host as *mut u8) };
            }
        }
    }
}

impl RocrHeap {
    pub fn new(gpu: Gpu) -> Result<Self, Error> {
        // This pool is fine-grained, and GPUs do not cache it.
        let shared = gpu.pool(gpu.host, segment::GLOBAL, global_flag::KERNARG)?;
        let missing =
            || Error::Device("AMD's HSA runtime has no memory for kernel arguments".into());
        Ok(Self {
            gpu,
            shared_pool: shared.ok_or_else(missing)?.0,
            local_pool: gpu.local_pool()?.map(|(pool, _)| pool),
            locks: Locks::default(),
        })
    }

    /// ROCr copies between two pieces of system memory with `memcpy`, which knows no GPU address.
    fn for_copying(&self, address: u64) -> *mut u8 {
        let locks = self.locks.lock();
        let lock = locks
            .iter()
            .find(|(addresses, _)| addresses.contains(&address));
        lock.map_or(address, |(addresses, host)| {
            host + (address - addresses.start)
        }) as *mut u8
    }
}

impl Heap for RocrHeap {
    fn allocate(&self, bytes: usize, placement: Placement) -> Result<Box<dyn DeviceMemory>, Error> {
        let Gpu { rocr, agent, .. } = self.gpu;
        let local = self.local_pool.filter(|_| placement == Placement::Device);
        // Compilers widen scalar loads past a buffer's end.
        let padded = bytes
            .checked_add(PADDING + 3)
            .ok_or(Error::OutOfMemory(bytes))?
            & !3;
        let mut start = ptr::null_mut();
        // SAFETY: ROCr gave out the pool.
        match unsafe {
            (rocr.hsa_amd_memory_pool_allocate)(
                local.unwrap_or(self.shared_pool),
                padded,
                0,
                &mut start,
            )
        } {
            Status::OUT_OF_RESOURCES | Status::INVALID_ALLOCATION => {
                return Err(Error::OutOfMemory(bytes));
            }
            status => check("hsa_amd_memory_pool_allocate", status)?,
        }
        let is_shared = local.is_none();
        let memory = Memory::new(rocr, start, bytes, Origin::Pool { is_shared })?;
        // SAFETY: the allocation is new, and has `padded` bytes.
        unsafe {
            if is_shared {
                start.write_bytes(0, padded);
                call!(
                    rocr,
                    hsa_amd_agents_allow_access(1, &agent, ptr::null(), start)
                )?;
            } else {
                call!(rocr, hsa_amd_memory_fill(start, 0, padded / 4))?;
            }
        }
        Ok(Box::new(memory))
    }

    unsafe fn register(&self, memory: NonNull<[u8]>) -> Result<Box<dyn DeviceMemory>, Error> {
        let Gpu { rocr, agent, .. } = self.gpu;
        let (host, mut start) = (memory.as_ptr().cast::<u8>(), ptr::null_mut());
        // SAFETY: the caller keeps the memory valid.
        unsafe {
            call!(
                rocr,
                hsa_amd_memory_lock(host, memory.len(), &agent, 1, &mut start)
            )
        }?;
        let (host, locks) = (host as u64, self.locks.clone());
        let locked = Memory::new(rocr, start, memory.len(), Origin::Locked { host, locks })?;
        self.locks.lock().push((locked.addresses(), host));
        Ok(Box::new(locked))
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), Error> {
        let (to, from) = (self.for_copying(to), self.for_copying(from));
        // SAFETY: the caller answers for both ranges, which overlap only where the host reaches.
        unsafe {
            if to.addr().abs_diff(from.addr()) < bytes {
                ptr::copy(from, to, bytes);
                return Ok(());
            }
            call!(self.gpu.rocr, hsa_memory_copy(to, from, bytes))
        }
    }
}
