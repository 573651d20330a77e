//! The kernel language: a small compiler whose statements mix with plain assembly.
//!
//! The assembler reads the source and expands its macros, and gives this crate the statements that
//! are the language's. They go through these steps:
//!
//! 1. `syntax` parses a statement to a tree.
//! 2. `evaluate` runs the tree. Definitions, functions and constant conditions are done with here.
//!    Inside `kernel` or `automatic`, what must happen at run time is added to a `program`, whose
//!    variables are virtual registers. `forms` chooses the target's instructions for it.
//! 3. At the closing brace, `compile` takes the program through `check`, `allocate` and `insert`, which adds waits.
//! 4. `emit` hands the assembler its instructions, its descriptor and its metadata.
//!
//! Variables outside a `kernel` get registers that the plain code around them leaves free, which `surroundings` finds.

mod allocate;
mod check;
mod compile;
mod condition;
mod delays;
mod emit;
mod evaluate;
mod failure;
mod forms;
mod formula;
mod insert;
mod interleave;
mod lds_parts;
pub mod library;
pub mod limits;
mod map;
mod program;
mod surroundings;
mod syntax;
mod tile;
mod types;
mod value;

pub use evaluate::built_in_names;
pub use forms::portable_forms;
pub use map::{DwordMap, InstructionMap, KernelMap, SourceLine, VariableMap};
pub use syntax::Keyword;
pub use tile::{LdsArray, Swizzle};
pub use wavesmith_asm::{Diagnostic, Diagnostics, Emit, Excerpt, Options, Severity};

/// What assembling gave.
#[derive(Debug)]
pub struct Assembly {
    /// `None` if there was an error.
    pub output: Option<Vec<u8>>,
    /// Errors and warnings.
    pub diagnostics: Diagnostics,
    /// One for each `kernel` that has no error.
    pub kernels: Vec<KernelMap>,
    /// The files that the source included.
    pub included: Vec<std::path::PathBuf>,
}

/// Assembles a source, which may use the language, to the bytes of the file that `options` asks for.
pub fn assemble(source: impl AsRef<[u8]>, options: &Options) -> Result<Vec<u8>, Diagnostics> {
    let assembly = assemble_with_warnings(source.as_ref(), options);
    assembly.output.ok_or(assembly.diagnostics)
}

/// Like [`assemble`], and keeps the warnings of a source that has no error.
pub fn assemble_with_warnings(source: &[u8], options: &Options) -> Assembly {
    let pass = |rooms: Option<_>| {
        wavesmith_asm::dialect::assemble(source, options, || evaluate::Language::new(rooms.clone()))
    };
    let (mut plain, mut language) = pass(None);
    if let Some(rooms) = language.surroundings.rooms.take() {
        (plain, language) = pass(Some(rooms));
    }
    Assembly {
        output: plain.output,
        diagnostics: plain.diagnostics,
        kernels: language.maps,
        included: plain.included,
    }
}
