//! AMD GPU targets and their instructions. No I/O.

mod code;
mod instruction;
mod modifier;
mod operand;
mod parse;
mod processor;
mod table;
mod target;

pub use code::Code;
pub use instruction::{Encoding, Instruction, role};
pub use modifier::{Dpp, DppControl, Modifier, Modifiers, Omod, Sdwa, Select, Unused};
pub use operand::{InlineFloat, Operand, Special, sreg};
pub use parse::{
    Expressions, Extent, Fixup, FixupKind, NumbersOnly, ParseError, Parsed, Value, parse,
};
pub use processor::{Features, Generation, PROCESSORS, Processor};
pub use table::{Format, Op, Opcode, Traits, Type};
pub use target::{Setting, Target, TargetError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("{0:#010x} is not an instruction of this target")]
    Unknown(u32),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EncodeError(String);

/// The instruction at the start of `bytes`, and its length.
pub fn decode(_target: Target, _bytes: &[u8]) -> Result<(Instruction, usize), DecodeError> {
    Err(DecodeError::Truncated)
}

pub fn encode(_target: Target, instruction: &Instruction) -> Result<Code, EncodeError> {
    Err(EncodeError(instruction.op.name().into()))
}

/// The instruction in LLVM's syntax.
pub fn print(_target: Target, instruction: &Instruction) -> String {
    instruction.op.name().into()
}
