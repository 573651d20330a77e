//! AMD GPU assembly text, in LLVM's syntax, to code objects.
//!
//! The assembler reads its source once. No instruction changes size after it is encoded, so a
//! label's offset is final when it is defined; only forward references wait, as fixups.

mod assembler;
mod diagnostics;
mod expression;
pub mod library;
pub mod limits;
mod macros;
mod map;
mod options;
mod sources;
mod symbols;
mod text;

pub use assembler::{built_in_names, portable_forms};
pub use diagnostics::{Diagnostic, Diagnostics, Excerpt, Severity};
pub use map::{DwordMap, InstructionMap, KernelMap, SourceLine, VariableMap};
pub use options::{Emit, Options};

/// What assembling gave.
#[derive(Debug)]
pub struct Assembly {
    /// `None` if there was an error.
    pub output: Option<Vec<u8>>,
    /// Errors and warnings.
    pub diagnostics: Diagnostics,
    /// One for each `kernel` of the kernel language that has no error.
    pub kernels: Vec<KernelMap>,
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
    assembler::assemble(source, options)
}
