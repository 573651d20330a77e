//! Buffers and sub-buffers. Mapping one copies only if it lies in the device's own memory.

use crate::{
    Command, Context, Error, HostPointer, Info, Result,
    device::BASE_ALIGNMENT,
    handle::{self, Handle, Object, object},
    require,
};
use opencl_sys::*;
use parking_lot::Mutex;
use std::sync::Arc;
use wavesmith_runtime::{Buffer, Placement};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
const STORAGE: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

type Destructor = Box<dyn FnOnce(usize) + Send>;

pub struct Memory {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    flags: cl_mem_flags,
    /// A sub-buffer has its parent's.
    buffer: Buffer,
    offset: usize,
    pub(crate) size: usize,
    parent: Option<Arc<Memory>>,
    mappings: Mutex<Vec<Mapping>>,
    destructors: Mutex<Vec<Destructor>>,
}
object!(Memory, CL_INVALID_MEM_OBJECT);

/// A mapping that is open.
struct Mapping {
    address: usize,
    /// The host's copy of memory that it cannot reach.
    copy: Option<Buffer>,
    /// Where the copy goes in the end, if it was mapped for writing.
    write_back: Option<usize>,
}

fn check_flags(flags: cl_mem_flags) -> Result {
    let valid = flags & !(KERNEL_ACCESS | HOST_ACCESS | STORAGE) == 0
        && (flags & KERNEL_ACCESS).count_ones() <= 1
        && (flags & HOST_ACCESS).count_ones() <= 1
        && (flags & CL_MEM_USE_HOST_PTR == 0 || flags & STORAGE == CL_MEM_USE_HOST_PTR);
    require(valid, CL_INVALID_VALUE)
}

impl Memory {
    pub fn new(
        context: Arc<Context>,
        flags: cl_mem_flags,
        size: usize,
        host: Option<HostPointer>,
    ) -> Result<Arc<Self>> {
        check_flags(flags)?;
        require(
            (1..=context.device.max_allocation()).contains(&size),
            CL_INVALID_BUFFER_SIZE,
        )?;
        require(
            host.is_some() == (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0),
            CL_INVALID_HOST_PTR,
        )?;
        let placement = match flags & CL_MEM_ALLOC_HOST_PTR {
            0 => Placement::Device,
            _ => Placement::Shared,
        };
        let buffer = match host {
            Some(host) if flags & CL_MEM_USE_HOST_PTR != 0 => host.register(context.agent(), size),
            // Every driver rounds up, and programs that run a few bytes over have come to rely on it.
            _ => context
                .agent()
                .allocate_in(
                    placement,
                    size.next_multiple_of(context.agent().info().allocation_granule()),
                )
                .and_then(|buffer| {
                    host.map_or(Ok(()), |host| host.copy_into(&buffer, size))
                        .map(|()| buffer)
                }),
        };
        let buffer = buffer.map_err(|_| Error(CL_MEM_OBJECT_ALLOCATION_FAILURE))?;
        Ok(Self::create(context, flags, buffer, 0, size, None))
    }

    pub fn sub_buffer(
        self: Arc<Self>,
        mut flags: cl_mem_flags,
        offset: usize,
        size: usize,
    ) -> Result<Arc<Self>> {
        require(self.parent.is_none(), CL_INVALID_MEM_OBJECT)?;
        check_flags(flags)?;
        require(flags & STORAGE == 0, CL_INVALID_VALUE)?;
        for group in [KERNEL_ACCESS, HOST_ACCESS, STORAGE] {
            let (own, inherited) = (flags & group, self.flags & group);
            let narrows = own == inherited
                || own == CL_MEM_HOST_NO_ACCESS
                || matches!(inherited, 0 | CL_MEM_READ_WRITE);
            require(own == 0 || narrows, CL_INVALID_VALUE)?;
            flags |= if own == 0 { inherited } else { 0 };
        }
        self.check_range(offset, size)?;
        require(size != 0, CL_INVALID_BUFFER_SIZE)?;
        require(
            offset.is_multiple_of(BASE_ALIGNMENT),
            CL_MISALIGNED_SUB_BUFFER_OFFSET,
        )?;
        Ok(Self::create(
            self.context.clone(),
            flags,
            self.buffer.clone(),
            offset,
            size,
            Some(self),
        ))
    }

    fn create(
        context: Arc<Context>,
        flags: cl_mem_flags,
        buffer: Buffer,
        offset: usize,
        size: usize,
        parent: Option<Arc<Self>>,
    ) -> Arc<Self> {
        let (mappings, destructors) = Default::default();
        handle::create(|handle| Self {
            handle,
            context,
            flags,
            buffer,
            offset,
            size,
            parent,
            mappings,
            destructors,
        })
    }

    /// The address of its first byte.
    pub(crate) fn start(&self) -> usize {
        self.buffer.address() as usize + self.offset
    }

    pub(crate) fn check_range(&self, offset: usize, size: usize) -> Result {
        require(
            offset.checked_add(size).is_some_and(|end| end <= self.size),
            CL_INVALID_VALUE,
        )
    }

    pub(crate) fn check_host_access(&self, reads: bool, writes: bool) -> Result {
        let allowed = match self.flags & HOST_ACCESS {
            CL_MEM_HOST_NO_ACCESS => !reads && !writes,
            CL_MEM_HOST_READ_ONLY => !writes,
            CL_MEM_HOST_WRITE_ONLY => !reads,
            _ => true,
        };
        require(allowed, CL_INVALID_OPERATION)
    }

    /// Returns the address of the mapping.
    pub fn map(
        &self,
        command: &mut Command,
        flags: cl_map_flags,
        offset: usize,
        size: usize,
    ) -> Result<usize> {
        command.context().require_same(&self.context)?;
        self.check_range(offset, size)?;
        require(
            size != 0
                && (flags <= (CL_MAP_READ | CL_MAP_WRITE)
                    || flags == CL_MAP_WRITE_INVALIDATE_REGION),
            CL_INVALID_VALUE,
        )?;
        self.check_host_access(flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;
        let offset = self.offset + offset;
        let copy = (!self.buffer.is_shared())
            .then(|| self.context.agent().allocate_shared(size))
            .transpose()
            .map_err(|_| Error(CL_MAP_FAILURE))?;
        match (copy.clone(), self.buffer.clone()) {
            (Some(copy), buffer) if flags != CL_MAP_WRITE_INVALIDATE_REGION => {
                command.transfer(CL_COMMAND_MAP_BUFFER, move |agent| {
                    let from = buffer.address() + offset as u64;
                    // SAFETY: the range was checked, and both buffers are held here.
                    unsafe { agent.heap().copy(copy.address(), from, size) }
                })
            }
            _ => command.mark(CL_COMMAND_MAP_BUFFER),
        }?;
        let in_place = self.buffer.address() + offset as u64;
        let address = copy.as_ref().map_or(in_place, Buffer::address) as usize;
        self.mappings.lock().push(Mapping {
            address,
            copy,
            write_back: (flags != CL_MAP_READ).then_some(offset),
        });
        Ok(address)
    }

    pub fn unmap(&self, command: &mut Command, address: usize) -> Result {
        command.context().require_same(&self.context)?;
        let mut mappings = self.mappings.lock();
        let index = mappings
            .iter()
            .rposition(|mapping| mapping.address == address)
            .ok_or(Error(CL_INVALID_VALUE))?;
        let Mapping {
            copy, write_back, ..
        } = mappings.swap_remove(index);
        drop(mappings);
        let buffer = self.buffer.clone();
        command.transfer(CL_COMMAND_UNMAP_MEM_OBJECT, move |agent| {
            copy.zip(write_back).map_or(Ok(()), |(copy, offset)| {
                let to = buffer.address() + offset as u64;
                // SAFETY: `map` checked the range, and both buffers are held here.
                unsafe { agent.heap().copy(to, copy.address(), copy.len()) }
            })
        })
    }

    /// Memory stays where it was allocated, so this only takes its place in the queue.
    pub fn migrate(
        command: &mut Command,
        objects: &[Arc<Self>],
        flags: cl_mem_migration_flags,
    ) -> Result {
        objects
            .iter()
            .try_for_each(|object| command.context().require_same(&object.context))?;
        let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
        require(!objects.is_empty() && flags & !known == 0, CL_INVALID_VALUE)?;
        command.mark(CL_COMMAND_MIGRATE_MEM_OBJECTS)
    }

    /// The callback gets the handle that the object had.
    pub fn on_destruction(&self, callback: impl FnOnce(usize) + Send + 'static) {
        self.destructors.lock().push(Box::new(callback));
    }

    /// Whether the application waits to hear of its end.
    pub(crate) fn has_destructor(&self) -> bool {
        !self.destructors.lock().is_empty()
            || self
                .parent
                .as_ref()
                .is_some_and(|parent| parent.has_destructor())
    }

    pub fn info(&self, name: cl_mem_info) -> Result<Info> {
        let uses_host = self.flags & CL_MEM_USE_HOST_PTR != 0;
        Ok(match name {
            CL_MEM_TYPE => Info::of(CL_MEM_OBJECT_BUFFER),
            CL_MEM_FLAGS => Info::of(self.flags),
            CL_MEM_SIZE => Info::of(self.size),
            CL_MEM_HOST_PTR => Info::of(if uses_host { self.start() } else { 0 }),
            CL_MEM_MAP_COUNT => Info::of(self.mappings.lock().len() as cl_uint),
            CL_MEM_REFERENCE_COUNT => Info::of(self.handle.references()),
            CL_MEM_CONTEXT => Info::of(self.context.address()),
            CL_MEM_ASSOCIATED_MEMOBJECT => {
                Info::of(self.parent.as_ref().map_or(0, |parent| parent.address()))
            }
            CL_MEM_OFFSET => Info::of(self.offset),
            CL_MEM_USES_SVM_POINTER => {
                Info::flag(uses_host && self.context.shared_at(self.start()).is_some())
            }
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        for destructor in self.destructors.get_mut().drain(..).rev() {
            destructor(self.handle.address());
        }
    }
}
