//! What a source may ask of the language, beside what it may ask of the assembler.

pub use wavesmith_asm::limits::*;

/// Elements of a list, with those of the lists in it; bytes of a string.
pub const LIST_ELEMENTS: usize = 1 << 20;
/// Instructions, labels and variables of one `kernel`; dwords of its variables.
pub const KERNEL_ITEMS: usize = 1 << 19;
/// The operands and operations of one expression on registers.
pub const FORMULA_PARTS: usize = 200;
