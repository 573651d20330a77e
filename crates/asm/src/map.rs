//! Where the lines and variables of a `kernel` went, for debuggers and editors.

use std::ops::Range;
use wavesmith_flow::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// An index into [`KernelMap::files`].
    pub file: usize,
    /// From 1.
    pub line: u32,
}

/// Addresses are in bytes from the kernel's first instruction.
#[derive(Clone, Debug)]
pub struct KernelMap {
    pub name: String,
    pub files: Vec<String>,
    /// Each instruction, with the waits and no-ops inserted before it, in the order of the code.
    pub lines: Vec<(Range<u32>, SourceLine)>,
    /// Arguments, built-in values and declared variables. A declaration in a function or a compile-time
    /// loop gives one each time that it is expanded.
    pub variables: Vec<VariableMap>,
}

#[derive(Clone, Debug)]
pub struct VariableMap {
    pub name: String,
    /// As the source spells it; for an array, of an element.
    pub type_name: String,
    /// For an array, the number of elements.
    pub length: Option<u32>,
    pub declared: SourceLine,
    /// For each dword that the code uses: its register, and the addresses before which that holds it.
    pub dwords: Vec<Option<(Register, Vec<Range<u32>>)>>,
}
