//! AMD GPU targets and their instructions. No I/O.

mod check;
mod code;
mod codes;
mod constant;
pub mod descriptor;
mod encode;
mod encoded;
mod explain;
mod field;
mod form;
mod image;
mod instruction;
mod layout;
mod limits;
mod line;
mod lister;
mod matrix;
mod modifier;
mod operand;
mod parse;
mod print;
mod processor;
mod set;
mod symbolic;
mod table;
mod target;
mod usage;

pub use code::Code;
pub use encode::{EncodeError, encode};
pub use encoded::{DecodeError, Encoded, decode};
pub use instruction::{Encoding, Instruction, role};
pub use limits::OffsetField;
pub use line::LineBuffer;
pub use lister::{Listed, Lister};
pub use matrix::{Element, Matrix, MatrixLayout};
pub use modifier::{Dpp, DppControl, Modifier, Modifiers, Omod, Sdwa, Select, Unused};
pub use operand::{InlineFloat, Operand, Special, sreg, vreg};
pub use parse::{
    Expressions, Extent, Fixup, FixupKind, INTERNAL_ENDINGS, Name, NumbersOnly, ParseError, Parsed,
    Value, Wanted, aliases, build, is_register_name, is_reserved_name, nearest, parse, parse_in,
};
pub use print::{Printed, print};
pub use processor::{Features, Generation, PROCESSORS, Processor, VLIW_PROCESSORS};
pub use set::InstructionSet;
pub use symbolic::buffer_format::split_buffer_format;
pub use symbolic::{hardware_register_name, wait_count};
pub use table::{
    Datum, Format, ImagePart, Logic, Number, Op, OpClass, Opcode, Relation, Traits, Type, Update,
};
pub use target::{Setting, Target, TargetError, describe_targets};
pub use usage::Usage;

/// The rate of `s_memrealtime`: the reference clock that AMD's own examples assume.
pub const REALTIME_MEGAHERTZ: u16 = 27;
