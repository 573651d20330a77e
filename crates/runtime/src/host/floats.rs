//! A thread's rounding mode and its flushing of denormals.

use std::ffi::{c_int, c_void};

unsafe extern "C" {
    fn fesetenv(environment: *const c_void) -> c_int;
}

/// Each thread that runs or translates kernels starts with this. It inherits the settings of its
/// parent, which may be in the middle of a kernel, or in a program built with `-ffast-math`.
pub fn use_default_floats() {
    const FE_DFL_ENV: *const c_void = std::ptr::without_provenance(usize::MAX);
    // SAFETY: that is Linux's name for the environment that Rust code expects.
    unsafe { fesetenv(FE_DFL_ENV) };
}
