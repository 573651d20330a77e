//! AMD GPU assembly text, in LLVM's syntax, to code objects.
//!
//! The assembler reads its source once. No instruction changes size after it is encoded, so a
//! label's offset is final when it is defined; only forward references wait, as fixups.
//!
//! This crate knows plain assembly only. `wavesmith-language` adds the kernel language and the
//! include library to it, as a [`dialect`].

mod assembler;
mod diagnostics;
pub mod dialect;
mod expression;
pub mod limits;
mod macros;
mod options;
mod sources;
mod symbols;
mod text;

pub use diagnostics::{Diagnostic, Diagnostics, Excerpt, Severity};
pub use options::{Emit, Options};

/// What assembling gave.
#[derive(Debug)]
pub struct Assembly {
    /// `None` if there was an error.
    pub output: Option<Vec<u8>>,
    /// Errors and warnings.
    pub diagnostics: Diagnostics,
    /// The files that the source included.
    pub included: Vec<std::path::PathBuf>,
}

/// Assembles a source to the bytes of the file that `options` asks for.
pub fn assemble(source: impl AsRef<[u8]>, options: &Options) -> Result<Vec<u8>, Diagnostics> {
    let assembly = assemble_with_warnings(source.as_ref(), options);
    assembly.output.ok_or(assembly.diagnostics)
}

/// Like [`assemble`], and keeps the warnings of a source that has no error.
pub fn assemble_with_warnings(source: &[u8], options: &Options) -> Assembly {
    dialect::assemble(source, options, || dialect::Plain).0
}
