//! Shows what a kernel does: [`analyze`], [`check`], [`debug`] and [`lsp`].
//!
//! All four read a code object as a [`Program`], and take their facts from `flow`. Those that run
//! it do so on the interpreter, one instruction at a time, in an order that is always the same.

pub mod analyze;
pub mod check;
pub mod debug;
pub mod lsp;
mod machine;
mod program;

pub use program::{Program, Site};
