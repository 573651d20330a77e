//! Reads, writes, copies and fills. All of them move rows of bytes.

use crate::{Command, Error, Memory, Result, require};
use opencl_sys::*;
use std::{
    ptr::{self, NonNull},
    sync::Arc,
};
use wavesmith_runtime::{Agent, Buffer};

/// Memory of the application.
#[derive(Clone, Copy)]
pub struct HostPointer(usize);

impl HostPointer {
    /// # Safety
    /// Unless null, it must be valid for the bytes that the call which gets it describes, for as
    /// long as the OpenCL specification says.
    pub unsafe fn new(pointer: *const std::ffi::c_void) -> Option<Self> {
        (!pointer.is_null()).then_some(Self(pointer as usize))
    }

    pub(crate) fn register(
        self,
        agent: &Agent,
        size: usize,
    ) -> std::result::Result<Buffer, wavesmith_runtime::Error> {
        let bytes = NonNull::new(ptr::slice_from_raw_parts_mut(self.0 as *mut u8, size))
            .expect("it is not null");
        // SAFETY: the application keeps it valid until the memory object is destroyed.
        unsafe { agent.register(bytes) }
    }

    pub(crate) fn copy_into(
        self,
        buffer: &Buffer,
        size: usize,
    ) -> std::result::Result<(), wavesmith_runtime::Error> {
        // SAFETY: the application keeps it valid during the call.
        buffer.write(0, unsafe {
            std::slice::from_raw_parts(self.0 as *const u8, size)
        })
    }
}

pub enum Storage {
    Buffer(Arc<Memory>),
    Host(HostPointer),
}

/// The source or the destination of a transfer.
pub struct Side {
    pub place: Storage,
    /// In bytes, rows and slices.
    pub origin: [usize; 3],
    /// Of rows and of slices. Zero means packed.
    pub pitches: [usize; 2],
}

/// A side whose rows are known to lie in its memory.
struct Rows {
    place: Storage,
    start: usize,
    end: usize,
    pitches: [usize; 2],
    region: [usize; 3],
}

impl Side {
    pub fn at(place: Storage, offset: usize) -> Self {
        Self {
            place,
            origin: [offset, 0, 0],
            pitches: [0; 2],
        }
    }

    fn rows(self, command: &Command, region: [usize; 3]) -> Result<Rows> {
        let layout = || {
            let pitch = |given: usize, least: usize| {
                if given == 0 {
                    Some(least)
                } else {
                    (given >= least).then_some(given)
                }
            };
            let row = pitch(self.pitches[0], region[0])?;
            let slice = pitch(self.pitches[1], row.checked_mul(region[1])?)?;
            let offset = |[x, y, z]: [usize; 3]| {
                z.checked_mul(slice)?
                    .checked_add(y.checked_mul(row)?)?
                    .checked_add(x)
            };
            let size = offset([
                region[0],
                region[1].checked_sub(1)?,
                region[2].checked_sub(1)?,
            ])?;
            let first = offset(self.origin)?;
            (region[0] != 0 && slice.is_multiple_of(row)).then_some((first, size, [row, slice]))
        };
        if let Storage::Buffer(memory) = &self.place {
            command.context().require_same(&memory.context)?;
        }
        let (offset, size, pitches) = layout().ok_or(Error(CL_INVALID_VALUE))?;
        let base = match &self.place {
            Storage::Buffer(memory) => memory.check_range(offset, size).map(|()| memory.start())?,
            Storage::Host(pointer) => pointer.0,
        };
        let end = base
            .checked_add(offset)
            .and_then(|start| start.checked_add(size))
            .ok_or(Error(CL_INVALID_VALUE))?;
        Ok(Rows {
            place: self.place,
            start: end - size,
            end,
            pitches,
            region,
        })
    }
}

impl Rows {
    /// The address of each row, in rising order.
    fn starts(&self) -> impl Iterator<Item = usize> {
        let [row, slice] = self.pitches;
        (0..self.region[2])
            .flat_map(move |z| (0..self.region[1]).map(move |y| self.start + z * slice + y * row))
    }

    fn overlaps(&self, other: &Self) -> bool {
        let width = self.region[0];
        let mut others = other.starts().peekable();
        let mut meets = |start: usize| {
            while others.next_if(|other| other + width <= start).is_some() {}
            others.peek().is_some_and(|&other| other < start + width)
        };
        self.start < other.end && other.start < self.end && self.starts().any(&mut meets)
    }
}

impl Command {
    /// Copies `region`: bytes, rows and slices.
    pub fn copy(
        &mut self,
        kind: cl_command_type,
        from: Side,
        to: Side,
        region: [usize; 3],
    ) -> Result {
        let (from, to) = (from.rows(self, region)?, to.rows(self, region)?);
        match (&from.place, &to.place) {
            (Storage::Buffer(memory), Storage::Host(_)) => memory.check_host_access(true, false)?,
            (Storage::Host(_), Storage::Buffer(memory)) => memory.check_host_access(false, true)?,
            _ => require(!from.overlaps(&to), CL_MEM_COPY_OVERLAP)?,
        }
        self.transfer(kind, move |agent| {
            from.starts().zip(to.starts()).try_for_each(|(from, to)| {
                // SAFETY: a buffer's rows were checked against memory that `Rows` keeps alive,
                // and the application answers for its own.
                unsafe { agent.heap().copy(to as u64, from as u64, region[0]) }
            })
        })
    }

    pub fn fill(
        &mut self,
        kind: cl_command_type,
        place: Storage,
        offset: usize,
        size: usize,
        pattern: &[u8],
    ) -> Result {
        let first = match &place {
            Storage::Buffer(memory) => memory.check_range(offset, size).map(|()| offset)?,
            Storage::Host(pointer) => pointer.0,
        };
        let valid = pattern.len().is_power_of_two()
            && pattern.len() <= 128
            && (first | size).is_multiple_of(pattern.len());
        require(valid, CL_INVALID_VALUE)?;
        if size == 0 {
            return self.mark(kind);
        }
        let to = Side::at(place, offset).rows(self, [size, 1, 1])?;
        let pattern = pattern.to_vec();
        self.transfer(kind, move |agent| {
            // Takes the whole of `to`, which keeps its buffer alive.
            let to = to;
            // SAFETY: as in `copy`.
            unsafe { agent.heap().fill(to.start as u64, &pattern, size) }
        })
    }
}
