//! Shows programs the files of a kernel driver that is not there.
//!
//! Tools find GPUs by reading `/sys` and opening `/dev/kfd`. `exec` writes such files into a folder,
//! and preloads this library. Here it stands in for the C library's functions that take a path,
//! and puts that folder in front of the driver's paths. Every other path passes as it is.
//!
//! These functions can be called at any time, even from inside `malloc`, so they allocate nothing.

use std::{
    ffi::{CStr, c_char},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use wavesmith_devices::{DRIVER_FILES_VARIABLE, machine::DRIVER_PATHS};

const LONGEST_PATH: usize = libc::PATH_MAX as usize;

/// Each of these functions takes at most six integers or pointers, and returns one. On Linux's 64-bit
/// processors those all travel in registers, so one signature fits them all, the variadic ones too.
/// They are cancellation points, which unwind.
type Function = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize, usize) -> usize;

fn is_drivers(path: &[u8]) -> bool {
    DRIVER_PATHS.iter().any(|own| {
        path.strip_prefix(own.as_bytes())
            .is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    })
}

/// The C string of `path` inside the folder, if it is one of the driver's.
///
/// # Safety
/// `path` is null or a C string.
unsafe fn moved(path: *const c_char) -> Option<[u8; LONGEST_PATH]> {
    // SAFETY: the caller answers for `path`, and `getenv` gives null or a C string.
    let (path, folder) = unsafe {
        let path = (!path.is_null()).then(|| CStr::from_ptr(path).to_bytes());
        let path = path.filter(|path| is_drivers(path))?;
        let folder = libc::getenv(DRIVER_FILES_VARIABLE.as_ptr());
        (path, (!folder.is_null()).then(|| CStr::from_ptr(folder))?)
    };
    let mut whole = [0; LONGEST_PATH];
    let (first, rest) = whole[..LONGEST_PATH - 1].split_at_mut_checked(folder.count_bytes())?;
    first.copy_from_slice(folder.to_bytes());
    rest.get_mut(..path.len())?.copy_from_slice(path);
    Some(whole)
}

/// # Safety
/// The arguments suit the function `name`, and the one at `path_index` is a path.
unsafe fn forward(
    name: &CStr,
    next: &AtomicUsize,
    path_index: usize,
    mut arguments: [usize; 6],
) -> usize {
    // SAFETY: the caller answers for the arguments. A program can only have called a function that
    // the C library has, so the search finds one.
    unsafe {
        if next.load(Relaxed) == 0 {
            next.store(
                libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) as usize,
                Relaxed,
            );
        }
        let Some(function) = std::mem::transmute::<usize, Option<Function>>(next.load(Relaxed))
        else {
            *libc::__errno_location() = libc::ENOSYS;
            return usize::MAX;
        };
        let path = moved(arguments[path_index] as *const c_char);
        if let Some(path) = &path {
            arguments[path_index] = path.as_ptr() as usize;
        }
        let [a, b, c, d, e, f] = arguments;
        function(a, b, c, d, e, f)
    }
}

macro_rules! with_path_at {
    ($index:literal: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            const NAME: &CStr = match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            };
            static NEXT: AtomicUsize = AtomicUsize::new(0);
            // SAFETY: the caller keeps to the contract of the C function.
            unsafe { forward(NAME, &NEXT, $index, [a, b, c, d, e, f]) }
        }
    )*};
}

with_path_at!(0: open open64 __open_2 __open64_2 fopen fopen64 opendir scandir scandir64
    stat stat64 lstat lstat64 access readlink realpath getxattr lgetxattr);
with_path_at!(1: openat openat64 fstatat fstatat64 statx faccessat);
