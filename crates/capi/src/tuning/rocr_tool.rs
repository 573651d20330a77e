//! Replaces kernels under AMD's own HSA runtime, which serves HSA and HIP programs on the `amd` device.
//!
//! That runtime loads the libraries in `HSA_TOOLS_LIB`, and lets each change its table of functions.
//! We take the place of the three through which a program hands it a code object.

use super::tuning;
use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{fs::File, mem::transmute, slice};
use wavesmith_runtime::abi::Status;

/// The start of `HsaApiTable`, in `hsa_api_trace.h`.
#[repr(C)]
pub struct ApiTable {
    version: [u32; 4],
    core: *mut CoreTable,
}

/// The start of `CoreApiTable`, to which functions are only ever added at the end.
#[repr(C)]
struct CoreTable {
    version: [u32; 4],
    functions: [*mut c_void; 117],
}

const DESERIALIZE: usize = 77;
const READER_FROM_FILE: usize = 115;
const READER_FROM_MEMORY: usize = 116;

type Deserialize = unsafe extern "C" fn(*const u8, usize, *const c_char, *mut u64) -> Status;
type ReaderFromFile = unsafe extern "C" fn(i32, *mut u64) -> Status;
type ReaderFromMemory = unsafe extern "C" fn(*const u8, usize, *mut u64) -> Status;

/// What the table had before.
static ORIGINALS: [AtomicPtr<c_void>; 117] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

/// AMD's runtime calls it when it has loaded a tool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn OnLoad(
    table: &ApiTable,
    _version: u64,
    _failures: u64,
    _failed: *const c_void,
) -> bool {
    let own = [
        (DESERIALIZE, deserialize as Deserialize as *mut c_void),
        (READER_FROM_FILE, reader_from_file as ReaderFromFile as _),
        (
            READER_FROM_MEMORY,
            reader_from_memory as ReaderFromMemory as _,
        ),
    ];
    for (index, function) in own {
        // SAFETY: the runtime gives its table for this, and calls nothing in it meanwhile.
        let original = unsafe { std::mem::replace(&mut (*table.core).functions[index], function) };
        ORIGINALS[index].store(original, Relaxed);
    }
    true
}

/// `None` if it has no kernel to replace. The runtime keeps pointers into the result for debuggers,
/// so that is never freed.
fn replaced(code_object: &[u8]) -> Option<&'static [u8]> {
    match tuning()?.replace_in(code_object, false) {
        Cow::Owned(bytes) => Some(bytes.leak()),
        Cow::Borrowed(_) => None,
    }
}

/// # Safety
/// `start` is null, or valid for `len` bytes.
unsafe fn replaced_or_same(start: *const u8, len: usize) -> (*const u8, usize) {
    // SAFETY: the caller's promise.
    let given = (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, len) });
    (given.and_then(replaced)).map_or((start, len), |new| (new.as_ptr(), new.len()))
}

unsafe extern "C" fn deserialize(
    start: *const u8,
    len: usize,
    options: *const c_char,
    out: *mut u64,
) -> Status {
    // SAFETY: the table had a function of this type there, and the program has made its promises.
    unsafe {
        let (start, len) = replaced_or_same(start, len);
        transmute::<*mut c_void, Deserialize>(ORIGINALS[DESERIALIZE].load(Relaxed))(
            start, len, options, out,
        )
    }
}

unsafe fn original_from_memory((start, len): (*const u8, usize), out: *mut u64) -> Status {
    let original = ORIGINALS[READER_FROM_MEMORY].load(Relaxed);
    // SAFETY: as in `deserialize`.
    unsafe { transmute::<*mut c_void, ReaderFromMemory>(original)(start, len, out) }
}

unsafe extern "C" fn reader_from_memory(start: *const u8, len: usize, out: *mut u64) -> Status {
    // SAFETY: as in `deserialize`.
    unsafe { original_from_memory(replaced_or_same(start, len), out) }
}

unsafe extern "C" fn reader_from_file(descriptor: i32, out: *mut u64) -> Status {
    // SAFETY: as in `deserialize`. The program keeps the file open and unchanged during the call.
    unsafe {
        let own =
            (descriptor >= 0).then(|| BorrowedFd::borrow_raw(descriptor).try_clone_to_owned());
        let contents = own.and_then(|own| memmap2::Mmap::map(&File::from(own.ok()?)).ok());
        match contents.and_then(|contents| replaced(&contents)) {
            Some(new) => original_from_memory((new.as_ptr(), new.len()), out),
            None => transmute::<*mut c_void, ReaderFromFile>(
                ORIGINALS[READER_FROM_FILE].load(Relaxed),
            )(descriptor, out),
        }
    }
}
