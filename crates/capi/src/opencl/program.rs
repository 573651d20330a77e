//! Programs and kernels.

use super::convert::*;
use opencl_sys::*;
use std::{
    ffi::{CStr, c_char, c_void},
    slice,
};
use wavesmith_opencl::{
    Context, Device, Error, Info, Kernel, Program, Range, Result, handle, require,
};

type BuildCallback = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

/// Builds before it returns, then calls back, unless the call itself was wrong.
unsafe fn build(
    program: cl_program,
    callback: BuildCallback,
    data: *mut c_void,
    build: impl FnOnce() -> Result,
) -> Result {
    let data = UserData::for_optional(&callback, data)?;
    let result = build();
    if let (
        Some(callback),
        CL_SUCCESS
        | CL_BUILD_PROGRAM_FAILURE
        | CL_COMPILE_PROGRAM_FAILURE
        | CL_LINK_PROGRAM_FAILURE,
    ) = (callback, code(&result))
    {
        callback(program, data.get());
    }
    result
}

reference_counts!(Program, clRetainProgram, clReleaseProgram);
reference_counts!(Kernel, clRetainKernel, clReleaseKernel);

entry_points! {
    fn clCreateProgramWithSource(context: cl_context, count: cl_uint, strings: *mut *const c_char, lengths: *const usize) -> pointer {
        let context = find(context)?;
        let mut source = Vec::new();
        for (index, &string) in filled_list(strings, count)?.iter().enumerate() {
            require(!string.is_null(), CL_INVALID_VALUE)?;
            let bytes = match if lengths.is_null() { 0 } else { *lengths.add(index) } {
                0 => CStr::from_ptr(string).to_bytes(),
                length => slice::from_raw_parts(string.cast(), length),
            };
            // Lengths often count the zero at the end.
            source.extend(bytes.strip_suffix(&[0]).unwrap_or(bytes));
        }
        Ok(handle::retain(Program::from_source(context, source)))
    }

    fn clCreateProgramWithBinary(
        context: cl_context, count: cl_uint, devices: *const cl_device_id,
        lengths: *const usize, binaries: *mut *const u8, statuses: *mut cl_int
    ) -> pointer {
        let context = find(context)?;
        find_all::<Device>(filled_list(devices, count)?)?;
        let (binary, length) = (filled_list(binaries, count)?[0], filled_list(lengths, count)?[0]);
        let program = filled_list(binary, length).and_then(|binary| Program::from_binary(context, binary));
        if !statuses.is_null() {
            slice::from_raw_parts_mut(statuses, count as usize).fill(code(&program));
        }
        program.map(handle::retain)
    }

    fn clCreateProgramWithBuiltInKernels(context: cl_context, count: cl_uint, devices: *const cl_device_id, _names: *const c_char) -> pointer {
        find::<Context>(context)?;
        check_devices(count, devices).and(Err(Error(CL_INVALID_VALUE)))
    }

    fn clBuildProgram(
        program: cl_program, count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        callback: BuildCallback, data: *mut c_void
    ) -> status {
        let found = find::<Program>(program)?;
        check_devices(count, devices)?;
        build(program, callback, data, || found.build(&text(options).unwrap_or_default()))
    }

    fn clCompileProgram(
        program: cl_program, count: cl_uint, devices: *const cl_device_id, options: *const c_char,
        header_count: cl_uint, headers: *const cl_program, names: *mut *const c_char,
        callback: BuildCallback, data: *mut c_void
    ) -> status {
        let found = find::<Program>(program)?;
        check_devices(count, devices)?;
        let headers = list(names, header_count)?.iter().zip(list(headers, header_count)?);
        let headers = headers.map(|(&name, &header)| Ok((text(name)?, find(header)?))).collect::<Result<Vec<_>>>()?;
        build(program, callback, data, || found.compile(&text(options).unwrap_or_default(), &headers))
    }

    fn clGetProgramBuildInfo(program: cl_program, device: cl_device_id, name: cl_program_build_info) -> info {
        let program = find::<Program>(program)?;
        find::<Device>(device)?;
        program.build_info(name)
    }

    fn clGetProgramInfo(program: cl_program, name: cl_program_info, room: usize, value: *mut c_void, size: *mut usize) -> status {
        let program = find::<Program>(program)?;
        if name != CL_PROGRAM_BINARIES {
            return put_info(&program.info(name)?, room, value, size);
        }
        // Here the value is the caller's list of places to write to.
        let is_given = !value.is_null() && room >= size_of::<usize>();
        let place = if is_given { value.cast::<*mut u8>().read_unaligned() } else { std::ptr::null_mut() };
        if !place.is_null() {
            let binary = program.binary();
            place.copy_from(binary.as_ptr(), binary.len());
        }
        put_info(&Info::of(place as usize), room, value, size)
    }

    fn clCreateKernel(program: cl_program, name: *const c_char) -> pointer {
        Kernel::new(find(program)?, &text(name)?).map(handle::retain)
    }

    fn clCreateKernelsInProgram(program: cl_program, room: cl_uint, kernels: *mut cl_kernel, count: *mut cl_uint) -> status {
        let all = Kernel::all_of(&find(program)?)?;
        require(kernels.is_null() || room as usize >= all.len(), CL_INVALID_VALUE)?;
        put(count, all.len() as cl_uint);
        for (index, kernel) in all.into_iter().enumerate().filter(|_| !kernels.is_null()) {
            put(kernels.add(index), handle::retain(kernel) as _);
        }
        Ok(())
    }

    fn clSetKernelArg(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> status {
        let read = (!value.is_null()).then_some(|| slice::from_raw_parts(value.cast(), size));
        find::<Kernel>(kernel)?.set_argument(index as usize, size, read)
    }

    fn clSetKernelArgSVMPointer(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> status {
        find::<Kernel>(kernel)?.set_pointer(index as usize, pointer as usize)
    }

    // Every kernel can reach all shared virtual memory, so there is nothing to record.
    fn clSetKernelExecInfo(kernel: cl_kernel, name: cl_kernel_exec_info, size: usize, value: *const c_void) -> status {
        find::<Kernel>(kernel)?.check_execution_info(name, filled_list(value.cast(), size)?)
    }

    fn clGetKernelInfo(kernel: cl_kernel, name: cl_kernel_info) -> info {
        find::<Kernel>(kernel)?.info(name)
    }

    fn clGetKernelArgInfo(kernel: cl_kernel, index: cl_uint, name: cl_kernel_arg_info) -> info {
        find::<Kernel>(kernel)?.argument_info(index as usize, name)
    }

    fn clGetKernelWorkGroupInfo(kernel: cl_kernel, device: cl_device_id, name: cl_kernel_work_group_info) -> info {
        let kernel = find::<Kernel>(kernel)?;
        if !device.is_null() {
            find::<Device>(device)?;
        }
        kernel.work_group_info(name)
    }

    fn clEnqueueNDRangeKernel(kernel: cl_kernel, dimensions: cl_uint, offset: *const usize, global: *const usize, local: *const usize) -> command(command) {
        let kernel = find::<Kernel>(kernel)?;
        require((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
        let [offset, global, local] = [offset, global, local].map(|sizes| list(sizes, dimensions).ok());
        let range = Range { offset, global: global.ok_or(Error(CL_INVALID_GLOBAL_WORK_SIZE))?, local };
        kernel.enqueue(command, CL_COMMAND_NDRANGE_KERNEL, &range)
    }

    fn clEnqueueTask(kernel: cl_kernel) -> command(command) {
        let range = Range { offset: None, global: &[1], local: Some(&[1]) };
        find::<Kernel>(kernel)?.enqueue(command, CL_COMMAND_TASK, &range)
    }
}

/// Alone among the entry points, it can return both an object and an error.
pub unsafe extern "C" fn clLinkProgram(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    input_count: cl_uint,
    inputs: *const cl_program,
    callback: BuildCallback,
    data: *mut c_void,
    error: *mut cl_int,
) -> cl_program {
    let mut program = std::ptr::null_mut();
    let result = guard(|| {
        let context = find(context)?;
        check_devices(count, devices)?;
        UserData::for_optional(&callback, data)?;
        let inputs = find_all(filled_list(inputs, input_count)?)?;
        let (linked, result) = Program::link(context, &text(options).unwrap_or_default(), &inputs)?;
        program = handle::retain(linked) as _;
        build(program, callback, data, || result)
    });
    put(error, code(&result));
    program
}
