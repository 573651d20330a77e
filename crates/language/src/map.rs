//! Where the lines and variables of a `kernel` went, for debuggers and editors.

use crate::LdsArray;
use std::ops::Range;
use wavesmith_flow::Register;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// An index into [`KernelMap::files`].
    pub file: usize,
    /// From 1.
    pub line: u32,
}

/// Addresses are in bytes from the kernel's first instruction.
///
/// ```
/// use wavesmith_language::{Options, assemble_with_warnings};
///
/// let source = b"kernel fill(out: *u32) {
///     vector x = 7
///     store out[0], x
/// }";
/// let options = Options::for_target("gfx900".parse().unwrap());
/// let kernel = &assemble_with_warnings(source, &options).kernels[0];
/// let store = kernel.instructions.iter().rfind(|i| i.line.line == 3).unwrap();
/// let x = kernel.variable_at("x", store.addresses.start).unwrap();
/// assert_eq!(x.declared.line, 2);
/// assert!(x.dwords[0].as_ref().unwrap().is_live_at(store.addresses.start));
/// assert_eq!((store.live_sgprs, store.live_vgprs), (2, 2));
/// ```
#[derive(Clone, Debug)]
pub struct KernelMap {
    pub name: String,
    pub files: Vec<String>,
    /// In the order of the code.
    pub instructions: Vec<InstructionMap>,
    /// Arguments, built-in values and declared variables, in the order of their declarations. One in
    /// a function or a compile-time loop is here once for each time that it is expanded.
    pub variables: Vec<VariableMap>,
    pub lds_arrays: Vec<LdsArray>,
    /// The numbers that `let` has defined in the kernel's own block and around it, as they are at its end.
    pub constants: Vec<(String, f64)>,
}

#[derive(Clone, Debug)]
pub struct InstructionMap {
    /// With the waits and no-ops that were inserted before it.
    pub addresses: Range<u32>,
    pub line: SourceLine,
    /// The calls and includes that led to that line, innermost first.
    pub callers: Vec<SourceLine>,
    /// The names of the functions and macros among those.
    pub functions: Vec<String>,
    /// The LDS array that it names, or the part of one that constant subscripts select.
    pub lds: Option<Range<u32>>,
    /// The registers in use as it reads or as it writes, whichever are more.
    pub live_sgprs: u32,
    pub live_vgprs: u32,
    pub live_accumulators: u32,
}

#[derive(Clone, Debug)]
pub struct VariableMap {
    pub name: String,
    /// As the source spells it; for an array, of an element.
    pub type_name: String,
    /// For an array, the number of elements.
    pub length: Option<u32>,
    pub declared: SourceLine,
    /// `None` for one that the code does not use.
    pub dwords: Vec<Option<DwordMap>>,
}

#[derive(Clone, Debug)]
pub struct DwordMap {
    pub register: Register,
    /// The addresses at which a wave finds the dword there. Elsewhere the register may hold another.
    pub live: Vec<Range<u32>>,
}

impl KernelMap {
    pub fn instruction_at(&self, address: u32) -> Option<&InstructionMap> {
        let index = (self.instructions).partition_point(|found| found.addresses.end <= address);
        self.instructions.get(index)
    }

    /// Of the variables of this name that are live at `address`, the last to be declared.
    pub fn variable_at(&self, name: &str, address: u32) -> Option<&VariableMap> {
        (self.variables.iter()).rfind(|found| found.name == name && found.is_live_at(address))
    }
}

impl VariableMap {
    /// Whether any of it is.
    pub fn is_live_at(&self, address: u32) -> bool {
        (self.dwords.iter().flatten()).any(|dword| dword.is_live_at(address))
    }
}

impl DwordMap {
    pub fn is_live_at(&self, address: u32) -> bool {
        self.live.iter().any(|range| range.contains(&address))
    }
}
