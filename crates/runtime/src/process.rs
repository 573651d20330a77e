//! Being a guest in someone else's process: its environment, its standard error, and `fork`.

use std::{
    env,
    ffi::OsString,
    fmt::Display,
    io::{self, Write},
    sync::{
        Once,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// A variable of the environment. An empty one counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn warn(message: impl Display) {
    let _ = io::stderr().write_all(format!("wavesmith: {message}\n").as_bytes());
}

/// Ends the program from inside a call of its runtime library, whose exit handlers must then not run.
pub fn end_program(status: i32) -> ! {
    // SAFETY: the calls touch no memory of ours.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

/// Why nothing runs in a process for which [`is_forked`] holds.
pub const FORKED: &str = "this process was forked from one that had already used the GPU, so it \
    cannot run kernels; fork before the first queue is made, or start the child with exec";

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// Whether `fork` made this process from one in which the runtime had threads. A child has none of
/// its parent's threads, and the locks that they held stay locked. AMD's runtime has the same limit.
#[inline]
pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// To be called before the runtime starts a thread.
pub fn watch_for_forks() {
    extern "C" fn in_child() {
        IS_FORKED.store(true, Relaxed);
    }
    static ONCE: Once = Once::new();
    // SAFETY: the handler only stores to an atomic, which a forked child may do.
    ONCE.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}
