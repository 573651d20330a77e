//! Platforms, devices and contexts.

use super::{convert::*, table};
use opencl_sys::*;
use std::{
    ffi::{CString, c_char, c_void},
    ptr,
    sync::{Arc, LazyLock},
};
use wavesmith_opencl::{
    Context, Device, Error, Notify, Platform, Result,
    handle::{self, Object},
    require,
};

type ContextCallback =
    Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

fn the_platform() -> Result<&'static Arc<Platform>> {
    static PLATFORM: LazyLock<Option<Arc<Platform>>> = LazyLock::new(|| {
        handle::set_dispatch_table(table::address());
        let machine = crate::agent::machine()?;
        Some(Platform::new(
            machine.agent.clone(),
            machine.memory_bytes,
            crate::tuning::with_replacements,
        ))
    });
    PLATFORM.as_ref().ok_or(Error(CL_PLATFORM_NOT_FOUND_KHR))
}

/// Null means the only one.
fn platform_or_default(platform: cl_platform_id) -> Result<Arc<Platform>> {
    if platform.is_null() {
        the_platform().cloned()
    } else {
        find(platform)
    }
}

/// Answers a call that lists objects, with the one that there is.
unsafe fn list_one(
    object: Result<usize>,
    room: cl_uint,
    objects: *mut *mut c_void,
    count: *mut cl_uint,
) -> Result {
    require(
        if objects.is_null() {
            !count.is_null()
        } else {
            room > 0
        },
        CL_INVALID_VALUE,
    )?;
    put(count, object.is_ok().into());
    put(objects, object? as _);
    Ok(())
}

unsafe fn create_context(
    properties: *const cl_context_properties,
    callback: ContextCallback,
    data: *mut c_void,
    device: impl FnOnce() -> Result<Arc<Device>>,
) -> Result<usize> {
    let properties = property_list(properties);
    the_platform()?.check_context_properties(properties)?;
    let data = UserData::for_optional(&callback, data)?;
    let notify = callback.map(|callback| -> Notify {
        Box::new(move |message| {
            callback(
                CString::new(message).unwrap_or_default().as_ptr(),
                ptr::null(),
                0,
                data.get(),
            )
        })
    });
    Ok(handle::retain(Context::new(
        device()?,
        properties.to_vec(),
        notify,
    )))
}

reference_counts!(Context, clRetainContext, clReleaseContext);

entry_points! {
    fn clGetPlatformIDs(room: cl_uint, platforms: *mut cl_platform_id, count: *mut cl_uint) -> status {
        list_one(the_platform().map(|platform| platform.address()), room, platforms, count)
    }

    fn clGetPlatformInfo(platform: cl_platform_id, name: cl_platform_info) -> info {
        platform_or_default(platform)?.info(name)
    }

    fn clUnloadPlatformCompiler(platform: cl_platform_id) -> status {
        find::<Platform>(platform).map(drop)
    }

    fn clUnloadCompiler() -> status {
        Ok(())
    }

    fn clGetDeviceIDs(platform: cl_platform_id, types: cl_device_type, room: cl_uint, devices: *mut cl_device_id, count: *mut cl_uint) -> status {
        let platform = platform_or_default(platform)?;
        list_one(platform.device(types).map(|device| device.address()), room, devices, count)
    }

    fn clGetDeviceInfo(device: cl_device_id, name: cl_device_info) -> info {
        find::<Device>(device)?.info(name)
    }

    fn clRetainDevice(device: cl_device_id) -> status {
        find::<Device>(device).map(drop)
    }

    fn clReleaseDevice(device: cl_device_id) -> status {
        find::<Device>(device).map(drop)
    }

    fn clCreateSubDevices(device: cl_device_id, _properties: *const cl_device_partition_property, _room: cl_uint, _devices: *mut cl_device_id, _count: *mut cl_uint) -> status {
        find::<Device>(device).and(Err(Error(CL_INVALID_VALUE)))
    }

    fn clCreateContext(properties: *const cl_context_properties, count: cl_uint, devices: *const cl_device_id, callback: ContextCallback, data: *mut c_void) -> pointer {
        create_context(properties, callback, data, || Ok(find_all(filled_list(devices, count)?)?.remove(0)))
    }

    fn clCreateContextFromType(properties: *const cl_context_properties, types: cl_device_type, callback: ContextCallback, data: *mut c_void) -> pointer {
        create_context(properties, callback, data, || the_platform()?.device(types).cloned())
    }

    fn clGetContextInfo(context: cl_context, name: cl_context_info) -> info {
        find::<Context>(context)?.info(name)
    }
}
