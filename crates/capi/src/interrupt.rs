//! Ctrl-C during a kernel says which kernel ran, and where it was.
//!
//! A signal handler may do very little, so it wakes a thread, which reports. If the signal would
//! have ended the program, the thread stops the kernels to learn their places, and then lets it.

use libc::{SIG_DFL, SIG_IGN, SIGINT, c_int, c_void, sigaction, siginfo_t};
use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    mem, ptr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};
use wavesmith_runtime::{Agent, process::warn};

struct Watch {
    /// What the program had set up.
    before: sigaction,
    /// A forked child has the handler too, but not the thread.
    process: u32,
    wake: PipeWriter,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

/// What Ctrl-C sets, and all that it does, while the debugger has a launch.
static DEBUGGER: OnceLock<Arc<AtomicBool>> = OnceLock::new();
static IS_DEBUGGING: AtomicBool = AtomicBool::new(false);

/// Runs `debug` with a flag that Ctrl-C sets meanwhile.
pub fn redirected<T>(debug: impl FnOnce(Arc<AtomicBool>) -> T) -> T {
    IS_DEBUGGING.store(true, Relaxed);
    let result = debug(DEBUGGER.get_or_init(Arc::default).clone());
    IS_DEBUGGING.store(false, Relaxed);
    result
}

fn current_action() -> sigaction {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads the old one.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(SIGINT, ptr::null(), &mut action);
        action
    }
}

pub fn watch(agent: Agent) -> io::Result<()> {
    let before = current_action();
    if before.sa_sigaction == SIG_IGN {
        return Ok(());
    }
    let (wakes, wake) = io::pipe()?;
    let builder = thread::Builder::new().name("wavesmith-interrupt".into());
    builder.spawn(move || report(&agent, wakes))?;
    let process = std::process::id();
    WATCH.get_or_init(|| Watch {
        before,
        process,
        wake,
    });
    let restart = if before.sa_sigaction == SIG_DFL {
        libc::SA_RESTART
    } else {
        0
    };
    let own = sigaction {
        sa_sigaction: on_interrupt as *const () as usize,
        sa_flags: before.sa_flags | libc::SA_SIGINFO | restart,
        ..before
    };
    // SAFETY: the handler calls only what a handler may, and the program's own.
    unsafe { libc::sigaction(SIGINT, &own, ptr::null_mut()) };
    Ok(())
}

extern "C" fn on_interrupt(signal: c_int, details: *mut siginfo_t, context: *mut c_void) {
    let Some(watch) = WATCH.get() else { return };
    if let Some(interrupt) = DEBUGGER.get().filter(|_| IS_DEBUGGING.load(Relaxed)) {
        return interrupt.store(true, Relaxed);
    }
    // A handler that the program has set up since may call this one, and does not mean to end.
    let is_fatal = watch.before.sa_sigaction == SIG_DFL
        && current_action().sa_sigaction == on_interrupt as *const () as usize;
    if is_fatal {
        // SAFETY: the call touches no memory. From here on, a second Ctrl-C ends the program at once.
        unsafe { libc::signal(SIGINT, SIG_DFL) };
    }
    let is_reported =
        watch.process == std::process::id() && (&watch.wake).write(&[is_fatal.into()]).is_ok();
    // SAFETY: anything but these two values is a handler, and one that wants only the number
    // ignores the other arguments.
    unsafe {
        match watch.before.sa_sigaction {
            SIG_DFL if is_fatal && !is_reported => _ = libc::raise(SIGINT),
            SIG_DFL => {}
            handler => mem::transmute::<usize, extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(
                handler,
            )(signal, details, context),
        }
    }
}

fn report(agent: &Agent, mut wakes: PipeReader) {
    let mut is_fatal = [0];
    while wakes.read_exact(&mut is_fatal).is_ok() {
        let is_fatal = is_fatal == [1];
        for kernel in agent.running_kernels(is_fatal) {
            warn(format!("interrupted in {kernel}"));
        }
        if is_fatal {
            // SAFETY: the calls touch no memory.
            unsafe { libc::kill(libc::getpid(), SIGINT) };
        }
    }
}
