//! Opens arrays to a device's kernels: in place if it works in the host's memory, and else as copies.

use crate::{array::Array, device::Queues};
use smallvec::SmallVec;
use std::ops::Range;
use wavesmith::runtime::{DeviceMemory, Error};
use wavesmith::{Agent, Buffer};

/// A copy keeps its array's alignment up to this, which is all that compilers count on.
const ALIGNMENT: usize = 16;

pub type Arrays = SmallVec<[Array; 6]>;

/// How a device's kernels get arrays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lending {
    InPlace,
    /// In place, and what they write is undone. The profiler runs only some groups, so its outputs
    /// are of no use.
    Restoring,
    Copies,
}

/// Arrays that kernels may use until it is dropped.
pub struct Loan {
    agent: Agent,
    /// Where the device finds each array's pointer.
    pub pointers: SmallVec<[u64; 6]>,
    _buffers: SmallVec<[Buffer; 6]>,
    /// The writable arrays that were copied, each with the address of its copy.
    copies: Vec<(Array, u64)>,
    /// What to put back in the end, and at which address.
    originals: Vec<(usize, Vec<u8>)>,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Loan {
    pub fn new(device: &Queues, arrays: Arrays) -> Result<Self, Error> {
        match device.lending {
            Lending::InPlace => Self::in_place(&device.agent, arrays),
            Lending::Restoring => {
                let writable = arrays.iter().filter(|array| array.is_writable);
                let originals = writable
                    .map(|array| (array.addresses.start, array.to_vec()))
                    .collect();
                let mut loan = Self::in_place(&device.agent, arrays)?;
                loan.originals = originals;
                Ok(loan)
            }
            Lending::Copies => Self::as_copies(&device.agent, arrays),
        }
    }

    fn in_place(agent: &Agent, arrays: Arrays) -> Result<Self, Error> {
        // Where two arrays share memory, the device goes by one of them. A read-only view must not
        // then forbid what its writable twin allows.
        let may_write = |own: &Array| {
            own.is_writable
                || (arrays.iter())
                    .any(|other| other.is_writable && overlap(&own.addresses, &other.addresses))
        };
        let writable: SmallVec<[bool; 6]> = arrays.iter().map(may_write).collect();
        let pointers = arrays.iter().map(|array| array.pointer as u64).collect();
        let buffers = (arrays.into_iter().zip(writable))
            .map(|(array, may_write)| agent.adopt(array, may_write));
        Ok(Self {
            agent: agent.clone(),
            pointers,
            _buffers: buffers.collect::<Result<_, _>>()?,
            copies: Vec::new(),
            originals: Vec::new(),
        })
    }

    /// Arrays that overlap share one copy, so that they still do.
    fn as_copies(agent: &Agent, arrays: Arrays) -> Result<Self, Error> {
        let mut runs = Vec::from_iter(arrays.iter().map(|array| array.addresses.clone()));
        runs.sort_by_key(|run| (run.start, usize::MAX - run.end));
        runs.dedup_by(|next, run| {
            let is_part = next.start < run.end;
            if is_part {
                run.end = run.end.max(next.end);
            }
            is_part
        });
        let (mut buffers, mut starts) = (SmallVec::new(), Vec::new());
        for run in &runs {
            let buffer = agent.allocate(run.start % ALIGNMENT + run.len())?;
            let start = buffer.address() + (run.start % ALIGNMENT) as u64;
            if !run.is_empty() {
                // SAFETY: the arrays cover the run and are alive, and the buffer has room for it.
                unsafe { agent.heap().copy(start, run.start as u64, run.len()) }?;
            }
            buffers.push(buffer);
            starts.push(start);
        }
        let (mut pointers, mut copies) = (SmallVec::new(), Vec::new());
        for array in arrays {
            let index = runs.partition_point(|run| run.start <= array.addresses.start) - 1;
            let moved = |address: usize| {
                starts[index].wrapping_add(address.wrapping_sub(runs[index].start) as u64)
            };
            pointers.push(moved(array.pointer));
            if array.is_writable {
                let start = moved(array.addresses.start);
                copies.push((array, start));
            }
        }
        Ok(Self {
            agent: agent.clone(),
            pointers,
            _buffers: buffers,
            copies,
            originals: Vec::new(),
        })
    }

    /// Gives the arrays what kernels have written to their copies.
    pub fn bring_back(&self) -> Result<(), Error> {
        self.copies.iter().try_for_each(|(array, copy)| {
            let to = array.bytes();
            // SAFETY: the array is writable, and both it and its copy live as long as `self`.
            unsafe {
                self.agent
                    .heap()
                    .copy(to.addr().get() as u64, *copy, to.len())
            }
        })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        for (start, original) in self.originals.iter().filter(|(_, bytes)| !bytes.is_empty()) {
            // SAFETY: the buffers keep the writable array alive, and its kernel has left.
            let now = unsafe { std::slice::from_raw_parts_mut(*start as *mut u8, original.len()) };
            // PyTorch calls a tensor writable even where its pages are not.
            if now != original {
                now.copy_from_slice(original);
            }
        }
    }
}
