//! Runs outside programs, from a host process whose signal handling is not ours to choose.

use std::{
    env,
    ffi::OsString,
    io::{self, Read},
    os::unix::process::CommandExt,
    process::{Command, ExitStatus},
};

/// A variable of the environment. An empty one counts as unset.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub struct Finished {
    /// Its standard output and standard error together.
    pub log: String,
    /// `None` also if the status is lost. The system discards it when the host ignores `SIGCHLD`,
    /// and a handler of the host's may collect it first. So callers look for the output file too.
    pub failure: Option<ExitStatus>,
}

pub fn finish(mut command: Command) -> io::Result<Finished> {
    if ignores_children() {
        // The program would inherit that, and could not wait for its own children, such as a linker.
        let restore = || {
            // SAFETY: `signal` may be called between `fork` and `exec`.
            unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
            Ok(())
        };
        // SAFETY: that is all that the closure does.
        unsafe { command.pre_exec(restore) };
    }
    let (mut reader, writer) = io::pipe()?;
    let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
    // The pipe ends only when the command's copies of it are closed too.
    drop(command);
    let mut log = Vec::new();
    reader.read_to_end(&mut log)?;
    let failure = match child.wait() {
        Ok(status) => Some(status).filter(|status| !status.success()),
        Err(error) if error.raw_os_error() == Some(libc::ECHILD) => None,
        Err(error) => return Err(error),
    };
    let log = String::from_utf8_lossy(&log).into_owned();
    Ok(Finished { log, failure })
}

fn ignores_children() -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only reads the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGCHLD, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
