//! The OpenCL installable client driver.
//!
//! Every entry point trusts its pointers as far as the specification lets it: each is null, or
//! valid for the length that the call states. Handles are never trusted.

#![allow(non_snake_case, reason = "the names are the specification's")]
#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the whole module relies on the one contract above"
)]

mod convert;
mod image;
mod memory;
mod platform;
mod program;
mod queue;
mod table;

use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};

/// How the ICD loader finds the driver. Nothing else is exported: that would shadow the loader's
/// own functions wherever this library is preloaded.
#[unsafe(no_mangle)]
unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    room: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    platform::clGetPlatformIDs(room, platforms, count)
}

#[unsafe(export_name = "clGetExtensionFunctionAddress")]
unsafe extern "C" fn exported_function_address(name: *const c_char) -> *mut c_void {
    clGetExtensionFunctionAddress(name)
}

unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    match (!name.is_null()).then(|| CStr::from_ptr(name).to_bytes()) {
        Some(b"clIcdGetPlatformIDsKHR") => platform::clGetPlatformIDs as _,
        Some(b"clGetPlatformInfo") => platform::clGetPlatformInfo as _,
        _ => std::ptr::null_mut(),
    }
}

unsafe extern "C" fn clGetExtensionFunctionAddressForPlatform(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    match convert::find::<wavesmith_opencl::Platform>(platform) {
        Ok(_) => clGetExtensionFunctionAddress(name),
        Err(_) => std::ptr::null_mut(),
    }
}
