//! Opening and closing the runtime, and what it says about itself.

use super::{
    code_object, convert::*, copy, executable, finalizer, image, loader, memory, queue, signal,
    virtual_memory,
};
use crate::agent::Machine;
use parking_lot::Mutex;
use std::{
    ffi::{c_char, c_void},
    sync::{
        Arc,
        atomic::{AtomicI32, AtomicU64, Ordering::*},
    },
};
use wavesmith_isa::Setting;
use wavesmith_runtime::{
    Agent,
    abi::{
        FINALIZER_EXTENSION, IMAGES_EXTENSION, LARGE_MACHINE_MODEL, LOADER_EXTENSION,
        system_info::*,
    },
    host::Order,
    timestamp,
};

pub const VERSION: [u16; 2] = [1, 1];
pub const TICKS_PER_SECOND: u64 = 1_000_000_000;
/// The extensions that there are, each with its major and its highest minor version.
const SUPPORTED: [(u16, [u16; 2]); 3] = [
    (FINALIZER_EXTENSION, [1, 0]),
    (IMAGES_EXTENSION, [1, 0]),
    (LOADER_EXTENSION, [1, 3]),
];

/// How often `hsa_init` has been called without `hsa_shut_down`.
static OPENINGS: AtomicI32 = AtomicI32::new(0);
static OPENING_OR_CLOSING: Mutex<()> = Mutex::new(());

#[inline]
pub fn machine() -> Result<&'static Machine> {
    let machine = (OPENINGS.load(Acquire) > 0).then(crate::agent::machine);
    machine.flatten().ok_or(Status::NOT_INITIALIZED)
}

#[inline]
pub fn runtime() -> Result<&'static Agent> {
    machine().map(|machine| &machine.agent)
}

/// The checker's record of what comes before what.
#[inline]
pub fn order() -> Option<&'static Arc<Order>> {
    runtime().ok()?.order()
}

/// Where debuggers look for the list of loaded code objects. Version zero says that there is none.
#[unsafe(export_name = "_amdgpu_r_debug")]
static DEBUGGER_LIST: [AtomicU64; 5] = [const { AtomicU64::new(0) }; 5];

/// [`WAVESMITH_MARK`](wavesmith_runtime::abi::WAVESMITH_MARK)
#[unsafe(export_name = "wavesmith_hsa_library")]
static MARK: u8 = 1;

export!(hsa_init, () -> Status {
    guard(|| {
        let _alone = OPENING_OR_CLOSING.lock();
        crate::agent::machine().ok_or(Status::OUT_OF_RESOURCES)?;
        let opened = OPENINGS.try_update(AcqRel, Acquire, |count| count.checked_add(1));
        require(opened.is_ok(), Status::REFCOUNT_OVERFLOW)
    })
});

export!(hsa_status_string, (status: Status, text: Out<*const c_char>) -> Status {
    guard(|| {
        // Programs ask why `hsa_init` failed, so they get the text even then.
        let written = given(status.text()).and_then(|own| put(text, own.as_ptr()));
        runtime().and(written)
    })
});

/// The host's agent has all but the image extension.
fn supported(with_images: bool) -> impl Iterator<Item = (u16, [u16; 2])> {
    (SUPPORTED.into_iter()).filter(move |own| with_images || own.0 != IMAGES_EXTENSION)
}

/// One bit for each extension that there is.
pub fn extensions(with_images: bool) -> Info {
    let mut bits = [0u8; 128];
    for (extension, _) in supported(with_images) {
        bits[usize::from(extension / 8)] |= 1 << (extension % 8);
    }
    Info::list(&bits)
}

fn extension_name(extension: u16) -> Result<&'static std::ffi::CStr> {
    Ok(match extension {
        FINALIZER_EXTENSION => c"HSA_EXTENSION_FINALIZER",
        IMAGES_EXTENSION => c"HSA_EXTENSION_IMAGES",
        2 => c"HSA_EXTENSION_PERFORMANCE_COUNTERS",
        3 => c"HSA_EXTENSION_PROFILING_EVENTS",
        0x200 => c"HSA_EXTENSION_AMD_PROFILER",
        LOADER_EXTENSION => c"HSA_EXTENSION_AMD_LOADER",
        0x202 => c"HSA_EXTENSION_AMD_AQLPROFILE",
        0x203 => c"HSA_EXTENSION_AMD_PC_SAMPLING",
        _ => return Err(Status::INVALID_ARGUMENT),
    })
}

/// The highest minor version that is supported, if any is.
fn minor_version(with_images: bool, extension: u16, major: u16) -> Result<Option<u16>> {
    extension_name(extension)?;
    let found = supported(with_images).find(|own| (own.0, own.1[0]) == (extension, major));
    Ok(found.map(|own| own.1[1]))
}

pub fn put_support(
    with_images: bool,
    extension: u16,
    major: u16,
    minor: u16,
    result: Out<bool>,
) -> Result {
    put(
        result,
        minor_version(with_images, extension, major)?.is_some_and(|own| minor <= own),
    )
}

pub fn put_major_support(
    with_images: bool,
    extension: u16,
    major: u16,
    minor: Out<u16>,
    result: Out<bool>,
) -> Result {
    let own = minor_version(with_images, extension, major)?;
    put(minor, own.unwrap_or(0))?;
    put(result, own.is_some())
}

unsafe fn put_table(extension: u16, major: u16, bytes: usize, table: *mut c_void) -> Result {
    given(minor_version(true, extension, major)?)?;
    let functions: &[usize] = match extension {
        FINALIZER_EXTENSION => &finalizer::functions(),
        IMAGES_EXTENSION => &image::functions(),
        _ => &loader::functions(),
    };
    put_info(
        table,
        Some(Info::list(
            &functions[..functions.len().min(bytes / size_of::<usize>())],
        )),
    )
}

entry_points! {
    fn hsa_shut_down() {
        let _alone = OPENING_OR_CLOSING.lock();
        let closed = OPENINGS.try_update(AcqRel, Acquire, |count| (count > 0).then(|| count - 1));
        if closed.map_err(|_| Status::NOT_INITIALIZED)? == 1 {
            // What runs goes first, and the memory that it uses last.
            queue::clear();
            copy::clear();
            signal::clear();
            executable::clear();
            finalizer::clear();
            code_object::clear();
            image::clear();
            virtual_memory::clear();
            memory::clear();
        }
        Ok(())
    }

    fn hsa_system_get_info(attribute: u32, value: *mut c_void) {
        put_info(value, Some(match attribute {
            VERSION_MAJOR => Info::of(VERSION[0]),
            VERSION_MINOR => Info::of(VERSION[1]),
            TIMESTAMP => Info::of(timestamp()),
            TIMESTAMP_FREQUENCY => Info::of(TICKS_PER_SECOND),
            SIGNAL_MAX_WAIT => Info::of(u64::MAX),
            ENDIANNESS => number(0),
            MACHINE_MODEL => number(LARGE_MACHINE_MODEL),
            EXTENSIONS => extensions(true),
            BUILD_VERSION => Info::of(concat!("Wavesmith ", env!("CARGO_PKG_VERSION"), "\0").as_ptr() as usize),
            XNACK_ENABLED => boolean(runtime()?.info().target.xnack == Setting::On),
            EXT_VERSION_MAJOR => Info::of(1u16),
            // That of ROCm 7.2's header, whose functions are all here.
            EXT_VERSION_MINOR => Info::of(15u16),
            VIRTUAL_MEM_API_SUPPORTED => boolean(runtime()?.info().memory_bytes.is_none()),
            SVM_SUPPORTED | SVM_ACCESSIBLE_BY_DEFAULT | MWAITX_ENABLED | DMABUF_SUPPORTED => boolean(false),
            _ => return Err(Status::INVALID_ARGUMENT),
        }))
    }

    fn hsa_amd_enable_logging(_flags: *const u8, _file: *mut c_void) {
        // The flags choose among logs of the hardware's queues, and there is no such hardware.
        Ok(())
    }

    fn hsa_extension_get_name(extension: u16, name: Out<*const c_char>) {
        put(name, extension_name(extension)?.as_ptr())
    }

    fn hsa_system_extension_supported(extension: u16, major: u16, minor: u16, result: Out<bool>) {
        put_support(true, extension, major, minor, result)
    }

    fn hsa_system_major_extension_supported(extension: u16, major: u16, minor: Out<u16>, result: Out<bool>) {
        put_major_support(true, extension, major, minor, result)
    }

    fn hsa_system_get_extension_table(extension: u16, major: u16, minor: u16, table: *mut c_void) {
        let by_minor_version: &[usize] = match extension {
            FINALIZER_EXTENSION => &[finalizer::functions().len()],
            IMAGES_EXTENSION => &image::FUNCTIONS_BY_MINOR_VERSION,
            _ => &loader::FUNCTIONS_BY_MINOR_VERSION,
        };
        let functions = given(by_minor_version.get(usize::from(minor)))?;
        put_table(extension, major, functions * size_of::<usize>(), table)
    }

    fn hsa_system_get_major_extension_table(extension: u16, major: u16, bytes: usize, table: *mut c_void) {
        put_table(extension, major, bytes, table)
    }
}
