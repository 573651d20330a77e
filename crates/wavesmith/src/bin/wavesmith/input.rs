//! A command's `FILE`, which may be source, a code object or a capture.

use crate::files;
use anyhow::Result;
use wavesmith_input::Notice;

pub use wavesmith_input::{Built, Input, definition, logged, passed_on, require_gcn};

/// Prints a build's messages, and keeps outputs from replacing what it has read.
pub fn show(notice: Notice) {
    match notice {
        Notice::Included(path) => files::protect(path),
        Notice::Diagnostics(diagnostics) => tell!("{}", diagnostics.render(true)),
        Notice::Log(log) => tell!("{}", log.trim_end()),
    }
}

/// [`Input::build`], as a command does it.
pub fn build(input: &Input, kernel: Option<&str>) -> Result<Built> {
    files::protect(&input.file);
    input.build(kernel, &show)
}
