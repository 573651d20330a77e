//! Between C's conventions and Rust's.

use opencl_sys::*;
use smallvec::SmallVec;
use std::{
    ffi::{CStr, c_char, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};
use wavesmith_opencl::{
    Command, Device, Error, Info, Result,
    handle::{self, Object},
    require,
};

/// Defines entry points whose bodies give a [`Result`].
///
/// - `-> status` returns the error code.
/// - `-> pointer` returns the body's address, and gets `errcode_ret` as a last parameter.
/// - `-> info` gets the three parameters that receive the body's [`Info`].
/// - `-> command(name)` gets the queue first and the events last, and the body gets a [`Command`].
macro_rules! entry_points {
    ($(fn $name:ident($($parameters:tt)*) -> $kind:ident $(($command:ident))? $body:block)*) => {
        $(entry_points!(@$kind $($command)?; $name($($parameters)*) $body);)*
    };
    (@status; $name:ident($($parameter:ident: $type:ty),*) $body:block) => {
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> cl_int {
            code(&guard::<()>(|| $body))
        }
    };
    (@pointer; $name:ident($($parameter:ident: $type:ty),*) $body:block) => {
        pub unsafe extern "C" fn $name($($parameter: $type,)* error: *mut cl_int) -> *mut c_void {
            let result = guard::<usize>(|| $body);
            put(error, code(&result));
            result.unwrap_or(0) as _
        }
    };
    (@info; $name:ident($($parameter:ident: $type:ty),*) $body:block) => {
        entry_points!(@status; $name($($parameter: $type,)* room: usize, value: *mut c_void, size: *mut usize) {
            put_info(&guard(|| $body)?, room, value, size)
        });
    };
    (@command $command:ident; $name:ident($($parameter:ident: $type:ty),*) $body:block) => {
        entry_points!(@status; $name(
            queue: cl_command_queue, $($parameter: $type,)*
            waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
        ) {
            enqueue(queue, waits, wait_list, event, |$command| $body)
        });
    };
}
pub(super) use entry_points;

/// Defines `clRetain*` and `clRelease*`.
macro_rules! reference_counts {
    ($type:ty, $retain:ident, $release:ident) => {
        entry_points! {
            fn $retain(object: *mut c_void) -> status {
                find::<$type>(object).map(handle::retain).map(drop)
            }

            fn $release(object: *mut c_void) -> status {
                handle::release(find::<$type>(object)?)
            }
        }
    };
}
pub(super) use reference_counts;

/// A panic must not unwind into C.
pub fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error(CL_OUT_OF_HOST_MEMORY)))
}

pub fn code<T>(result: &Result<T>) -> cl_int {
    result.as_ref().map_or_else(|error| error.0, |_| CL_SUCCESS)
}

pub fn find<T: Object>(handle: *mut c_void) -> Result<Arc<T>> {
    handle::find(handle as usize)
}

pub fn find_all<T: Object>(handles: &[*mut c_void]) -> Result<SmallVec<[Arc<T>; 4]>> {
    handles.iter().map(|&handle| find(handle)).collect()
}

/// Stores a result that the caller may not want.
pub unsafe fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        place.write_unaligned(value);
    }
}

pub unsafe fn put_info(info: &Info, room: usize, value: *mut c_void, size: *mut usize) -> Result {
    let bytes = info.bytes();
    if !value.is_null() {
        require(room >= bytes.len(), CL_INVALID_VALUE)?;
        value.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
    }
    put(size, bytes.len());
    Ok(())
}

/// A list that is null exactly when it is empty.
pub unsafe fn list<'a, T>(first: *const T, count: impl TryInto<usize>) -> Result<&'a [T]> {
    match (first.is_null(), count.try_into()) {
        (true, Ok(0)) => Ok(&[]),
        (false, Ok(count @ 1..)) => Ok(std::slice::from_raw_parts(first, count)),
        _ => Err(Error(CL_INVALID_VALUE)),
    }
}

pub unsafe fn filled_list<'a, T>(first: *const T, count: impl TryInto<usize>) -> Result<&'a [T]> {
    require(!first.is_null(), CL_INVALID_VALUE)?;
    list(first, count)
}

/// Pairs of a name and a value, with the zero that ends them. Null is the empty list.
pub unsafe fn property_list<'a, T: Default + PartialEq>(first: *const T) -> &'a [T] {
    if first.is_null() {
        return &[];
    }
    let pairs = (0..)
        .take_while(|pair| *first.add(pair * 2) != T::default())
        .count();
    std::slice::from_raw_parts(first, pairs * 2 + 1)
}

pub unsafe fn text(text: *const c_char) -> Result<String> {
    require(!text.is_null(), CL_INVALID_VALUE)?;
    Ok(CStr::from_ptr(text).to_string_lossy().into_owned())
}

/// Checks a list of devices. There is only one device, so any valid list names it.
pub unsafe fn check_devices(count: cl_uint, devices: *const cl_device_id) -> Result {
    find_all::<Device>(list(devices, count)?).map(drop)
}

pub unsafe fn enqueue<T>(
    queue: cl_command_queue,
    waits: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
    body: impl FnOnce(&mut Command) -> Result<T>,
) -> Result<T> {
    let queue = find(queue)?;
    let wait_list = list(wait_list, waits)
        .and_then(find_all)
        .map_err(|_| Error(CL_INVALID_EVENT_WAIT_LIST))?;
    let mut command = Command::new(queue, &wait_list)?;
    let result = body(&mut command)?;
    if !event.is_null() {
        put(event, command.into_event().map_or(0, handle::retain) as _);
    }
    Ok(result)
}

/// What the application wants passed to its callback, on any thread.
#[derive(Clone, Copy)]
pub struct UserData(usize);

impl UserData {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer as usize)
    }

    /// For a callback that is optional, and whose data must be null without it.
    pub fn for_optional<F>(callback: &Option<F>, pointer: *mut c_void) -> Result<Self> {
        require(callback.is_some() || pointer.is_null(), CL_INVALID_VALUE)
            .map(|()| Self::new(pointer))
    }

    pub fn get(self) -> *mut c_void {
        self.0 as _
    }
}
