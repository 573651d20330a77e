//! Reads, writes, copies and fills. All of them move rows of bytes.

use crate::{Command, Error, Memory, Result, require};
use opencl_sys::*;
use std::{
    ptr::{self, NonNull},
    sync::Arc,
};
use wavesmith_runtime::{Agent, Buffer, Rows};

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

    pub(crate) fn address(self) -> u64 {
        self.0 as u64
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
struct Checked {
    place: Storage,
    rows: Rows,
    end: u64,
}

impl Side {
    pub fn at(place: Storage, offset: usize) -> Self {
        Self {
            place,
            origin: [offset, 0, 0],
            pitches: [0; 2],
        }
    }

    fn rows(self, command: &Command, region: [usize; 3]) -> Result<Checked> {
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
            (region[0] != 0).then_some((first, size, [row, slice]))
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
        let first = (end - size) as u64;
        Ok(Checked {
            place: self.place,
            rows: Rows { first, pitches },
            end: end as u64,
        })
    }
}

impl Checked {
    fn overlaps(&self, other: &Self, region: [usize; 3]) -> bool {
        let width = region[0] as u64;
        let mut others = other.rows.starts(region).peekable();
        let mut meets = |start: u64| {
            while others.next_if(|other| other + width <= start).is_some() {}
            others.peek().is_some_and(|&other| other < start + width)
        };
        self.rows.first < other.end
            && other.rows.first < self.end
            && self.rows.starts(region).any(&mut meets)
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
        if let CL_COMMAND_READ_BUFFER_RECT
        | CL_COMMAND_WRITE_BUFFER_RECT
        | CL_COMMAND_COPY_BUFFER_RECT = kind
        {
            let has_whole_rows = |[row, slice]: [usize; 2]| slice.is_multiple_of(row);
            let pitches = [from.rows.pitches, to.rows.pitches];
            require(pitches.into_iter().all(has_whole_rows), CL_INVALID_VALUE)?;
        }
        match (&from.place, &to.place) {
            (Storage::Buffer(memory), Storage::Host(_)) => memory.check_host_access(true, false)?,
            (Storage::Host(_), Storage::Buffer(memory)) => memory.check_host_access(false, true)?,
            _ => require(!from.overlaps(&to, region), CL_MEM_COPY_OVERLAP)?,
        }
        self.transfer(kind, move |heap| {
            // Takes the whole of each side, which keeps its buffer alive.
            let (from, to) = (from, to);
            // SAFETY: a buffer's rows were checked against that memory, and the application answers for its own.
            unsafe { from.rows.copy_to(to.rows, region, heap) }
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
        self.fill_rows(kind, Side::at(place, offset), [size, 1, 1], pattern)
    }

    /// A row of `region` has a whole number of patterns.
    pub(crate) fn fill_rows(
        &mut self,
        kind: cl_command_type,
        to: Side,
        region: [usize; 3],
        pattern: &[u8],
    ) -> Result {
        let (to, pattern) = (to.rows(self, region)?, pattern.to_vec());
        self.transfer(kind, move |heap| {
            let to = to;
            // SAFETY: as in `copy`.
            unsafe { to.rows.fill(&pattern, region, heap) }
        })
    }
}
