//! Between C's conventions and Rust's.

use std::{
    ffi::{CStr, c_char, c_void},
    mem::MaybeUninit,
    panic::{AssertUnwindSafe, catch_unwind},
    time::Duration,
};
pub use wavesmith_opencl::Info;
pub use wavesmith_runtime::abi::Status;
pub use wavesmith_runtime::process::warn;
use wavesmith_runtime::{Condition, Error};

pub type Result<T = ()> = std::result::Result<T, Status>;

/// Where a call leaves a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// What the caller wants passed back to its callback.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct UserData(pub usize);

pub type Visitor = Option<unsafe extern "C" fn(u64, UserData) -> Status>;

/// Exports a function as it is, under each of its names.
macro_rules! export {
    ($($name:ident)|+, $parameters:tt -> $result:ty $body:block) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name $parameters -> $result $body

        // The directive must be in the object file that defines the symbol, hence in its module.
        #[cfg(symbol_versions)]
        std::arch::global_asm!(concat!(".symver ", stringify!($name), ",", stringify!($name), "@@@ROCR_1"));
    )+};
}
pub(super) use export;

/// Exports functions that need an open runtime, and whose bodies give a [`Result`].
macro_rules! entry_points {
    ($(fn $($name:ident)|+ ($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        export!($($name)|+, ($($parameter: $type),*) -> Status {
            guard(|| {
                $crate::hsa::system::runtime()?;
                $body
            })
        });
    )*};
}
pub(super) use entry_points;

/// A panic must not unwind into C.
pub fn guard(body: impl FnOnce() -> Result) -> Status {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Status::ERROR));
    result.err().unwrap_or(Status::SUCCESS)
}

pub fn require(holds: bool, otherwise: Status) -> Result {
    if holds { Ok(()) } else { Err(otherwise) }
}

pub fn valid(holds: bool) -> Result {
    require(holds, Status::INVALID_ARGUMENT)
}

pub fn given<T>(pointer: Option<T>) -> Result<T> {
    pointer.ok_or(Status::INVALID_ARGUMENT)
}

pub fn put<T>(place: Out<T>, value: T) -> Result {
    given(place)?.write(value);
    Ok(())
}

/// Stores a result that the caller may not want.
pub fn offer<T>(place: Out<T>, value: T) {
    if let Some(place) = place {
        place.write(value);
    }
}

/// `None` stands for an attribute that there is not.
pub unsafe fn put_info(place: *mut c_void, info: Option<Info>) -> Result {
    let info = given(info.filter(|_| !place.is_null()))?;
    let bytes = info.bytes();
    place.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
    Ok(())
}

pub fn number(value: u32) -> Info {
    Info::of(value)
}

pub fn boolean(value: bool) -> Info {
    Info::of(u8::from(value))
}

pub unsafe fn list<'a, T>(first: *const T, count: u32) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    valid(!first.is_null()).map(|()| std::slice::from_raw_parts(first, count as usize))
}

pub unsafe fn text<'a>(text: *const c_char) -> Result<std::borrow::Cow<'a, str>> {
    valid(!text.is_null()).map(|()| CStr::from_ptr(text).to_string_lossy())
}

/// Stops at the first call that does not succeed, and gives its status.
pub fn visit<T>(items: impl IntoIterator<Item = T>, mut call: impl FnMut(T) -> Status) -> Result {
    let mut statuses = items.into_iter().map(&mut call);
    statuses
        .find(|&status| status != Status::SUCCESS)
        .map_or(Ok(()), Err)
}

pub unsafe fn visit_handles(
    handles: impl IntoIterator<Item = u64>,
    visitor: Visitor,
    data: UserData,
) -> Result {
    let visitor = given(visitor)?;
    visit(handles, |handle| visitor(handle, data))
}

/// A status says little, so the cause goes to standard error.
pub fn reported(error: impl Into<Error>) -> Status {
    let error = error.into();
    warn(&error);
    Status::from(&error)
}

pub fn condition(code: u32, value: i64) -> Result<Condition> {
    given(Condition::from_abi(code, value))
}

/// Timestamps count nanoseconds.
pub fn timeout(ticks: u64) -> Option<Duration> {
    (ticks != u64::MAX).then(|| Duration::from_nanos(ticks))
}
