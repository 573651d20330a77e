//! The `wavesmith` command. It exits with 0, with 1 for bad input or a kernel's fault, and with 2
//! for bad usage.

#![deny(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "they panic on a closed pipe"
)]

/// Writes a line to standard error. If that is closed, the command still does its work.
macro_rules! tell {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        let _ = writeln!(anstream::stderr(), $($format)*);
    }};
}

mod card;
mod commands;
mod files;
mod findings;
mod input;
mod launch;
mod replacement;
mod status_line;

use clap::Parser;
use std::{io, process::ExitCode};
use wavesmith_input::Reported;

/// Write AMD GPU machine code, see exactly what you get, and run it anywhere.
#[derive(Parser)]
#[command(name = "wavesmith", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let Err(error) = Cli::parse().command.run() else {
        return ExitCode::SUCCESS;
    };
    let io_error = error.root_cause().downcast_ref::<io::Error>();
    if io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        // The reader, `head` say, has all that it wants.
        return ExitCode::SUCCESS;
    }
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    if !error.is::<Reported>() {
        tell!("error: {error:#}");
    }
    ExitCode::FAILURE
}
