//! The functions of ROCr that this device calls, as `hsa.h` and `hsa_ext_amd.h` declare them.
//! Handles are structures of one 64-bit field, which are passed as that field is.

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use std::{
    ffi::{c_char, c_void},
    path::Path,
};
use wavesmith_runtime::{
    AmdQueue, Error,
    abi::{Status, WAVESMITH_MARK},
};

pub type Visitor = unsafe extern "C" fn(u64, *mut c_void) -> Status;
pub type QueueCallback = unsafe extern "C" fn(Status, *const AmdQueue, *const c_void);
pub type EventHandler =
    unsafe extern "C" fn(&wavesmith_runtime::abi::FaultEvent, *const c_void) -> Status;

macro_rules! functions {
    ($($name:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Rocr {
            pub is_wavesmith: bool,
            $(pub $name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        /// # Safety
        /// `library` is an HSA runtime, and stays loaded.
        unsafe fn bind(library: &Library) -> Result<Rocr, libloading::Error> {
            // SAFETY: an HSA runtime's functions have these types.
            unsafe {
                Ok(Rocr {
                    is_wavesmith: library.get::<*const u8>(WAVESMITH_MARK).is_ok(),
                    $($name: *library.get(stringify!($name))?,)*
                })
            }
        }
    };
}

functions! {
    hsa_init() -> Status;
    hsa_system_get_info(u32, *mut c_void) -> Status;
    hsa_system_get_major_extension_table(u16, u16, usize, *mut c_void) -> Status;
    hsa_iterate_agents(Visitor, *mut c_void) -> Status;
    hsa_agent_get_info(u64, u32, *mut c_void) -> Status;
    hsa_agent_iterate_isas(u64, Visitor, *mut c_void) -> Status;
    hsa_isa_get_info_alt(u64, u32, *mut c_void) -> Status;

    hsa_amd_agent_iterate_memory_pools(u64, Visitor, *mut c_void) -> Status;
    hsa_amd_memory_pool_get_info(u64, u32, *mut c_void) -> Status;
    hsa_amd_agent_memory_pool_get_info(u64, u64, u32, *mut c_void) -> Status;
    hsa_amd_memory_pool_allocate(u64, usize, u32, &mut *mut u8) -> Status;
    hsa_amd_memory_pool_free(*mut u8) -> Status;
    hsa_amd_agents_allow_access(u32, *const u64, *const u32, *const u8) -> Status;
    hsa_amd_memory_lock(*mut u8, usize, *const u64, i32, &mut *mut u8) -> Status;
    hsa_amd_memory_unlock(*mut u8) -> Status;
    hsa_amd_memory_fill(*mut u8, u32, usize) -> Status;
    hsa_memory_copy(*mut u8, *const u8, usize) -> Status;

    hsa_signal_create(i64, u32, *const u64, &mut u64) -> Status;
    hsa_signal_destroy(u64) -> Status;
    hsa_signal_load_scacquire(u64) -> i64;
    hsa_signal_store_screlease(u64, i64);
    hsa_signal_cas_scacq_screl(u64, i64, i64) -> i64;
    hsa_signal_wait_scacquire(u64, u32, i64, u64, u32) -> i64;
    hsa_amd_profiling_get_dispatch_time(u64, u64, &mut [u64; 2]) -> Status;

    hsa_queue_create(u64, u32, u32, QueueCallback, *const c_void, u32, u32, &mut *const AmdQueue) -> Status;
    hsa_queue_inactivate(*const AmdQueue) -> Status;
    hsa_queue_destroy(*const AmdQueue) -> Status;
    hsa_amd_profiling_set_profiler_enabled(*const AmdQueue, i32) -> Status;
    hsa_amd_register_system_event_handler(EventHandler, *const c_void) -> Status;

    hsa_code_object_reader_create_from_memory(*const u8, usize, &mut u64) -> Status;
    hsa_code_object_reader_destroy(u64) -> Status;
    hsa_executable_create_alt(u32, u32, *const c_char, &mut u64) -> Status;
    hsa_executable_agent_global_variable_define(u64, u64, *const c_char, u64) -> Status;
    hsa_executable_load_agent_code_object(u64, u64, u64, *const c_char, &mut u64) -> Status;
    hsa_executable_freeze(u64, *const c_char) -> Status;
    hsa_executable_destroy(u64) -> Status;
}

impl Rocr {
    /// It is never unloaded or shut down: it has threads, and a fault handler cannot be taken back.
    pub fn load(path: &Path) -> Result<&'static Self, Error> {
        // Its calls to its own functions must not reach those of a preloaded library.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        const OWN_SYMBOLS_FIRST: i32 = libc::RTLD_DEEPBIND;
        #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
        const OWN_SYMBOLS_FIRST: i32 = 0;
        let failed = |error: libloading::Error| {
            let cause =
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::Device(format!("cannot load AMD's HSA runtime: {cause}"))
        };
        // SAFETY: the file is the system's HSA runtime, or one that the user vouches for.
        let library =
            unsafe { Library::open(Some(path), RTLD_NOW | RTLD_LOCAL | OWN_SYMBOLS_FIRST) };
        let library = std::mem::ManuallyDrop::new(library.map_err(failed)?);
        // SAFETY: as above, and the library is not dropped.
        Ok(Box::leak(Box::new(
            unsafe { bind(&library) }.map_err(failed)?,
        )))
    }
}

pub fn describe(status: Status) -> String {
    let text = status
        .text()
        .map(|text| text.to_string_lossy().into_owned());
    text.unwrap_or_else(|| format!("status {:#x}", status.0))
}

pub fn check(call: &str, status: Status) -> Result<(), Error> {
    match status {
        Status::SUCCESS => Ok(()),
        _ => Err(Error::Device(format!(
            "{call} failed: {}",
            describe(status)
        ))),
    }
}

/// Calls a function that returns a status, and names it in the error. It needs an `unsafe` block.
macro_rules! call {
    ($rocr:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::rocr::check(stringify!($name), ($rocr.$name)($($argument),*))
    };
}
pub(crate) use call;

/// The handles that an iteration visits. `iterate` must pass both of its arguments on.
pub fn collect(
    iterate: impl FnOnce(Visitor, *mut c_void) -> Result<(), Error>,
) -> Result<Vec<u64>, Error> {
    unsafe extern "C" fn push(handle: u64, handles: *mut c_void) -> Status {
        // SAFETY: it is the vector below, which nothing else uses meanwhile.
        unsafe { &mut *handles.cast::<Vec<u64>>() }.push(handle);
        Status::SUCCESS
    }
    let mut handles = Vec::new();
    iterate(push, (&raw mut handles).cast()).map(|()| handles)
}

/// An attribute of at most 256 bytes, whose type starts with a `T`.
pub fn attribute<T: wavesmith_runtime::Pod>(
    get: impl FnOnce(*mut c_void) -> Result<(), Error>,
) -> Result<T, Error> {
    let mut room = [0u64; 32];
    get(room.as_mut_ptr().cast())?;
    Ok(bytemuck::pod_read_unaligned(
        &bytemuck::bytes_of(&room)[..size_of::<T>()],
    ))
}
