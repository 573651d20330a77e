//! HSAIL 1.0, from its binary form BRIG to LLVM IR for GCN.
//!
//! [`Module::read`] checks a file's structure, a [`Program`] joins modules by their symbols, and
//! [`Program::to_llvm`] translates every kernel, with all that it reaches.

mod brig;
mod controls;
mod llvm;
mod program;
pub mod symbol;
mod text;

pub use brig::{Direction, HEADER_BYTES, MAX_MODULE_BYTES, Module, is_brig, module_bytes};
pub use controls::{Control, Controls};
pub use llvm::Options;
pub use program::Program;
pub use text::instruction_lines;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct Error {
    pub kind: ErrorKind,
    /// Such as ``kernel `&copy`, `ld` at hsa_code+0x94``.
    pub place: String,
    pub cause: String,
    /// How many instructions of its module come before the one at fault.
    pub instruction: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Malformed,
    /// Valid, but for an extension, a machine model, a target or a size that we do not serve.
    Unsupported,
    /// Two declarations of one name disagree, or a definition is missing.
    Symbol,
    /// Control directives contradict each other.
    Directive,
}

/// An error before its place is known.
#[derive(Debug)]
struct Fault(ErrorKind, String);

type Checked<T = ()> = Result<T, Fault>;

impl Fault {
    fn at(self, place: impl ToString) -> Error {
        Error {
            kind: self.0,
            place: place.to_string(),
            cause: self.1,
            instruction: None,
        }
    }
}

fn malformed(cause: impl ToString) -> Fault {
    Fault(ErrorKind::Malformed, cause.to_string())
}

fn unsupported(cause: impl ToString) -> Fault {
    Fault(ErrorKind::Unsupported, cause.to_string())
}

fn require(holds: bool, cause: &str) -> Checked {
    if holds { Ok(()) } else { Err(malformed(cause)) }
}
