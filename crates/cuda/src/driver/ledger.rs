//! A list, in the device's memory, of all memory that is open to kernels at this moment.
//!
//! An entry is a start and an end. The first holds the number of the others, which are in no
//! order. Kernels that check their addresses look here for what is newer than their launch.

use super::{DriverError, Gpu, check, get};
use cudarc::driver::sys;
use parking_lot::Mutex;
use std::{ops::Range, sync::Arc};
use wavesmith_runtime::Error;

/// Memory past this many pieces is not listed, so only later launches can use it.
const CAPACITY: u64 = 1 << 16;
type Entry = [u64; 2];

pub(crate) struct Ledger {
    address: u64,
    /// How many entries have been used, and those that are free again.
    entries: Mutex<(u64, Vec<u64>)>,
}

impl Ledger {
    /// # Safety
    /// A context must be current. The ledger's memory goes with it.
    pub(super) unsafe fn new() -> Result<Self, DriverError> {
        let bytes = (CAPACITY as usize + 1) * size_of::<Entry>();
        // SAFETY: it clears the memory that it has just allocated.
        unsafe {
            let address = get(0, |to| sys::cuMemAlloc_v2(to, bytes))?;
            check(sys::cuMemsetD8_v2(address, 0, bytes))?;
            check(sys::cuCtxSynchronize())?;
            let entries = Mutex::default();
            Ok(Self { address, entries })
        }
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

/// Keeps a range in the ledger.
pub(super) struct Listing {
    gpu: Arc<Gpu>,
    index: u64,
}

impl Listing {
    pub fn new(gpu: &Arc<Gpu>, range: Range<u64>) -> Result<Option<Self>, Error> {
        let (used, free) = &mut *gpu.ledger.entries.lock();
        let index = free.pop().unwrap_or(*used + 1);
        if index > CAPACITY {
            return Ok(None);
        }
        write(gpu, index, [range.start, range.end])?;
        if index > *used {
            write(gpu, 0, [index, 0])?;
            *used = index;
        }
        let gpu = gpu.clone();
        Ok(Some(Self { gpu, index }))
    }
}

fn write(gpu: &Gpu, index: u64, entry: Entry) -> Result<(), Error> {
    let to = gpu.ledger.address + index * size_of::<Entry>() as u64;
    // SAFETY: the index is within the ledger, and `transfer` waits for the copy.
    gpu.transfer(|stream| unsafe {
        sys::cuMemcpyAsync(to, entry.as_ptr() as u64, size_of::<Entry>(), stream)
    })
}

impl Drop for Listing {
    fn drop(&mut self) {
        // It fails only if the context is lost, and no kernel runs after that.
        let _ = write(&self.gpu, self.index, [0, 0]);
        self.gpu.ledger.entries.lock().1.push(self.index);
    }
}
