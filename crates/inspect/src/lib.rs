//! What the analyzer, the checker, the debugger and the language server share.
//!
//! All four read a code object as a [`Program`], and take their facts from `flow`. Those that run
//! it do so on a [`machine`]: the interpreter, one instruction at a time, in an order that is always
//! the same.

pub mod machine;
mod program;

pub use program::{Extent, Program, Routine, Site, Sources, Usage, text_of};
