//! Buffers, shared virtual memory, and the commands that move their bytes.

use super::convert::*;
use opencl_sys::*;
use std::ffi::c_void;
use wavesmith_opencl::{
    Command, Context, Error, HostPointer, Memory, Result, Side, Storage, handle, require,
};

type DestructorCallback = Option<unsafe extern "C" fn(cl_mem, *mut c_void)>;
type FreeCallback =
    Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

pub fn buffer(handle: cl_mem) -> Result<Storage> {
    find::<Memory>(handle)?.as_buffer().map(Storage::Buffer)
}

pub unsafe fn host(pointer: *const c_void) -> Result<Storage> {
    HostPointer::new(pointer)
        .map(Storage::Host)
        .ok_or(Error(CL_INVALID_VALUE))
}

pub unsafe fn triple(sizes: *const usize) -> Result<[usize; 3]> {
    sizes
        .cast::<[usize; 3]>()
        .as_ref()
        .copied()
        .ok_or(Error(CL_INVALID_VALUE))
}

pub unsafe fn rectangle(
    place: Storage,
    origin: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
) -> Result<Side> {
    Ok(Side {
        place,
        origin: triple(origin)?,
        pitches: [row_pitch, slice_pitch],
    })
}

pub fn blocking(command: &mut Command, blocking: cl_bool) -> &mut Command {
    command.blocking = blocking != CL_FALSE;
    command
}

reference_counts!(Memory, clRetainMemObject, clReleaseMemObject);

entry_points! {
    fn clCreateBuffer(context: cl_context, flags: cl_mem_flags, size: usize, pointer: *mut c_void) -> pointer {
        Memory::new(find(context)?, flags, size, HostPointer::new(pointer)).map(handle::retain)
    }

    fn clCreateSubBuffer(parent: cl_mem, flags: cl_mem_flags, kind: cl_buffer_create_type, region: *const c_void) -> pointer {
        let parent = find::<Memory>(parent)?;
        let region = region.cast::<cl_buffer_region>().as_ref().filter(|_| kind == CL_BUFFER_CREATE_TYPE_REGION);
        let region = region.ok_or(Error(CL_INVALID_VALUE))?;
        parent.sub_buffer(flags, region.origin, region.size).map(handle::retain)
    }

    fn clGetMemObjectInfo(memory: cl_mem, name: cl_mem_info) -> info {
        find::<Memory>(memory)?.info(name)
    }

    fn clSetMemObjectDestructorCallback(memory: cl_mem, callback: DestructorCallback, data: *mut c_void) -> status {
        let memory = find::<Memory>(memory)?;
        let (callback, data) = (callback.ok_or(Error(CL_INVALID_VALUE))?, UserData::new(data));
        memory.on_destruction(move |memory| callback(memory as _, data.get()));
        Ok(())
    }

    fn clEnqueueReadBuffer(from: cl_mem, block: cl_bool, offset: usize, size: usize, to: *mut c_void) -> command(command) {
        let (from, to) = (Side::at(buffer(from)?, offset), Side::at(host(to)?, 0));
        blocking(command, block).copy(CL_COMMAND_READ_BUFFER, from, to, [size, 1, 1])
    }

    fn clEnqueueWriteBuffer(to: cl_mem, block: cl_bool, offset: usize, size: usize, from: *const c_void) -> command(command) {
        let (to, from) = (Side::at(buffer(to)?, offset), Side::at(host(from)?, 0));
        blocking(command, block).copy(CL_COMMAND_WRITE_BUFFER, from, to, [size, 1, 1])
    }

    fn clEnqueueCopyBuffer(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize) -> command(command) {
        let (from, to) = (Side::at(buffer(from)?, from_offset), Side::at(buffer(to)?, to_offset));
        command.copy(CL_COMMAND_COPY_BUFFER, from, to, [size, 1, 1])
    }

    fn clEnqueueReadBufferRect(
        from: cl_mem, block: cl_bool, from_origin: *const usize, to_origin: *const usize, region: *const usize,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: *mut c_void
    ) -> command(command) {
        let from = rectangle(buffer(from)?, from_origin, from_row, from_slice)?;
        let to = rectangle(host(to)?, to_origin, to_row, to_slice)?;
        blocking(command, block).copy(CL_COMMAND_READ_BUFFER_RECT, from, to, triple(region)?)
    }

    fn clEnqueueWriteBufferRect(
        to: cl_mem, block: cl_bool, to_origin: *const usize, from_origin: *const usize, region: *const usize,
        to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: *const c_void
    ) -> command(command) {
        let to = rectangle(buffer(to)?, to_origin, to_row, to_slice)?;
        let from = rectangle(host(from)?, from_origin, from_row, from_slice)?;
        blocking(command, block).copy(CL_COMMAND_WRITE_BUFFER_RECT, from, to, triple(region)?)
    }

    fn clEnqueueCopyBufferRect(
        from: cl_mem, to: cl_mem, from_origin: *const usize, to_origin: *const usize, region: *const usize,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
    ) -> command(command) {
        let source = rectangle(buffer(from)?, from_origin, from_row, from_slice)?;
        let destination = rectangle(buffer(to)?, to_origin, to_row, to_slice)?;
        require(from != to || from_row == to_row || from_slice == to_slice, CL_INVALID_VALUE)?;
        command.copy(CL_COMMAND_COPY_BUFFER_RECT, source, destination, triple(region)?)
    }

    fn clEnqueueFillBuffer(to: cl_mem, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize) -> command(command) {
        command.fill(CL_COMMAND_FILL_BUFFER, buffer(to)?, offset, size, read_pattern(pattern, pattern_size)?)
    }

    fn clEnqueueMapBuffer(
        queue: cl_command_queue, memory: cl_mem, block: cl_bool, flags: cl_map_flags, offset: usize, size: usize,
        waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> pointer {
        enqueue(queue, waits, wait_list, event, |command| {
            find::<Memory>(memory)?.as_buffer()?.map(blocking(command, block), flags, offset, size)
        })
    }

    fn clEnqueueUnmapMemObject(memory: cl_mem, mapped: *mut c_void) -> command(command) {
        find::<Memory>(memory)?.unmap(command, mapped as usize)
    }

    fn clEnqueueMigrateMemObjects(count: cl_uint, objects: *const cl_mem, flags: cl_mem_migration_flags) -> command(command) {
        Memory::migrate(command, &find_all(list(objects, count)?)?, flags)
    }

    fn clEnqueueSVMMemcpy(block: cl_bool, to: *mut c_void, from: *const c_void, size: usize) -> command(command) {
        let (from, to) = (Side::at(host(from)?, 0), Side::at(host(to)?, 0));
        match size {
            0 => blocking(command, block).mark(CL_COMMAND_SVM_MEMCPY),
            _ => blocking(command, block).copy(CL_COMMAND_SVM_MEMCPY, from, to, [size, 1, 1]),
        }
    }

    fn clEnqueueSVMMemFill(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize) -> command(command) {
        command.fill(CL_COMMAND_SVM_MEMFILL, host(to)?, 0, size, read_pattern(pattern, pattern_size)?)
    }

    fn clEnqueueSVMMap(block: cl_bool, _flags: cl_map_flags, pointer: *mut c_void, size: usize) -> command(command) {
        require(!pointer.is_null() && size != 0, CL_INVALID_VALUE)?;
        blocking(command, block).mark(CL_COMMAND_SVM_MAP)
    }

    fn clEnqueueSVMUnmap(pointer: *mut c_void) -> command(command) {
        require(!pointer.is_null(), CL_INVALID_VALUE)?;
        command.mark(CL_COMMAND_SVM_UNMAP)
    }

    fn clEnqueueSVMFree(
        queue: cl_command_queue, count: cl_uint, pointers: *mut *mut c_void, callback: FreeCallback, data: *mut c_void,
        waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> status {
        enqueue(queue, waits, wait_list, event, |command| {
            let mut addresses = list(pointers.cast::<usize>(), count)?.to_vec();
            let (context, queue, data) = (command.context().clone(), queue as usize, UserData::new(data));
            command.run_on_host(CL_COMMAND_SVM_FREE, move || match callback {
                Some(callback) => callback(queue as _, count, addresses.as_mut_ptr().cast(), data.get()),
                None => addresses.into_iter().for_each(|address| context.free_shared(address)),
            })
        })
    }
}

/// The size is checked first, so that a wrong one makes no slice.
unsafe fn read_pattern<'a>(pattern: *const c_void, size: usize) -> Result<&'a [u8]> {
    require(size <= 128, CL_INVALID_VALUE)?;
    filled_list(pattern.cast(), size)
}

pub unsafe extern "C" fn clSVMAlloc(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    let context = find::<Context>(context).ok();
    context
        .and_then(|context| context.allocate_shared(flags, size, alignment as usize))
        .unwrap_or(0) as _
}

pub unsafe extern "C" fn clSVMFree(context: cl_context, pointer: *mut c_void) {
    if let Ok(context) = find::<Context>(context) {
        context.free_shared(pointer as usize);
    }
}
