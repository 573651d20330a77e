//! A BRIG module, once it is read. Its parts name each other by their offsets in the code section.

mod codes;
mod container;
mod directives;
mod instructions;
mod types;

pub use codes::*;
pub use container::{HEADER_BYTES, MAX_MODULE_BYTES, is_brig, module_bytes};
pub use types::{Kind, Type};

use crate::{Control, Error, Fault, symbol::Home};
use std::collections::BTreeMap;

/// Where an entry starts in the code section.
pub type Offset = u32;

#[derive(Debug)]
pub struct Module {
    pub name: String,
    pub is_full_profile: bool,
    pub is_large_model: bool,
    /// `None` leaves it to the program.
    pub rounding: Option<Direction>,
    pub(crate) variables: BTreeMap<Offset, Variable>,
    pub(crate) routines: BTreeMap<Offset, Routine>,
}

/// An fbarrier is a variable of the group segment.
#[derive(Debug)]
pub struct Variable {
    pub name: String,
    pub segment: Segment,
    pub ty: Type,
    pub is_array: bool,
    /// 0 for an array whose size is left open.
    pub bytes: u64,
    pub alignment: u64,
    pub linkage: Linkage,
    pub is_definition: bool,
    pub is_const: bool,
    pub is_per_agent: bool,
    /// Its first bytes. The rest are zero.
    pub initializer: Vec<u8>,
    /// The routine that it is an argument or a local of.
    pub owner: Option<Offset>,
}

impl Variable {
    /// `None` unless it is in global memory.
    pub fn home(&self) -> Option<Home> {
        match self.segment {
            Segment::Global if self.is_per_agent => Some(Home::Agent),
            Segment::Global => Some(Home::Program),
            Segment::Readonly => Some(Home::Readonly),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoutineKind {
    Kernel,
    Function,
    IndirectFunction,
    Signature,
}

#[derive(Debug)]
pub struct Routine {
    pub name: String,
    pub kind: RoutineKind,
    pub linkage: Linkage,
    pub is_definition: bool,
    pub output: Option<Offset>,
    pub inputs: Vec<Offset>,
    /// Its other variables.
    pub locals: Vec<Offset>,
    pub controls: Vec<(Control, [u64; 3])>,
    pub body: Vec<Statement>,
}

impl Routine {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.body.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            Statement::Label(_) => None,
        })
    }

    pub fn place(&self) -> String {
        match self.kind {
            RoutineKind::Kernel => format!("kernel `{}`", self.name),
            _ => format!("function `{}`", self.name),
        }
    }

    pub(crate) fn error_in(&self, instruction: &Instruction, fault: Fault) -> Error {
        let (opcode, offset) = (instruction.opcode.name(), instruction.offset);
        let place = format!("{}, `{opcode}` at hsa_code+{offset:#x}", self.place());
        Error {
            instruction: Some(instruction.index),
            ..fault.at(place)
        }
    }
}

#[derive(Debug)]
pub enum Statement {
    Label(Offset),
    Instruction(Instruction),
}

/// What its format lacks has the value that HSAIL text may leave out.
#[derive(Debug)]
pub struct Instruction {
    pub offset: Offset,
    /// How many instructions of the module come before it.
    pub index: usize,
    pub opcode: Opcode,
    pub ty: Type,
    pub source_type: Type,
    pub operands: Vec<Operand>,
    pub flushes: bool,
    pub rounding: Rounding,
    pub packing: Packing,
    pub compare: Compare,
    pub segment: Segment,
    pub alignment: u64,
    /// Nothing writes the memory that it loads.
    pub is_const: bool,
    pub is_never_null: bool,
    pub atomic: Atomic,
    pub order: Order,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    /// 1, 32, 64 or 128.
    pub bits: u32,
    pub number: u16,
}

#[derive(Debug)]
pub enum Operand {
    Register(Register),
    Constant {
        value: u128,
        bits: u32,
    },
    WaveSize,
    Address {
        variable: Option<Offset>,
        register: Option<Register>,
        offset: u64,
    },
    Vector(Vec<Operand>),
    /// A label, a routine or an fbarrier.
    Reference(Offset),
    /// Labels, routines or arguments.
    References(Vec<Offset>),
}

impl Operand {
    /// The directives that it names.
    pub fn references(&self) -> &[Offset] {
        match self {
            Self::Address { variable, .. } => variable.as_slice(),
            Self::Reference(offset) => std::slice::from_ref(offset),
            Self::References(offsets) => offsets,
            _ => &[],
        }
    }
}
