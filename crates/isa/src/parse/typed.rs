//! Builds an instruction from values, as the parser does from text: the first form that fits is taken.

use super::mnemonic::{Mnemonic, Suffix};
use super::modifier::{Given, WHOLE};
use super::operand::{Argument, Content, Registers};
use super::statement::{Span, Statement};
use super::{ParseError, Value, refusal, select};
use crate::symbolic::cache::Access;
use crate::{Instruction, InstructionSet, Modifier, Op, Operand, Target, decode};

/// An operand, before it is known which encoding will hold it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    /// [`Operand::Scalar`] or [`Operand::Vector`].
    Registers(Operand),
    Off,
    /// It becomes an inline constant, a literal or a field. [`Value::Deferred`] becomes a literal of zero.
    Number(Value),
}

/// `operands` are in the order of the text, and `modifiers` have the values that [`Instruction`] gives them.
/// An error's span counts operands, and is empty unless one of them is at fault.
pub fn build(
    target: Target,
    op: Op,
    operands: &[Wanted],
    modifiers: &[(Modifier, i32)],
) -> Result<Instruction, ParseError> {
    let set = InstructionSet::of(target);
    let error = |message: String| ParseError::new(0..0, message);
    let argument = |(index, operand): (usize, &Wanted)| {
        let content = match *operand {
            Wanted::Off => Content::Off,
            Wanted::Number(value) => Content::Value(value),
            Wanted::Registers(operand) => match (set.codes.code(operand), operand) {
                (Some(code), Operand::Scalar { count, .. } | Operand::Vector { count, .. }) => {
                    let half = None;
                    Content::Registers(Registers { code, count, half })
                }
                (Some(code), Operand::Special(crate::Special::Null)) => {
                    Content::Registers(Registers {
                        code,
                        count: 0,
                        half: None,
                    })
                }
                _ => return Err(error(format!("{target} has no `{operand}`"))),
            },
        };
        let span = Span::new(index, index + 1);
        Ok(Argument {
            span,
            ..Argument::new(content)
        })
    };
    let given = |&(modifier, value): &(Modifier, i32)| Given {
        modifier,
        value: match modifier {
            Modifier::Th => Access::of(op).as_parsed(value.into()),
            _ => value.into(),
        },
        parts: WHOLE,
        span: Span::EMPTY,
    };
    let statement = Statement::of(
        operands.iter().enumerate().map(argument),
        modifiers.iter().map(given),
    )?;
    let mnemonic = Mnemonic {
        is_long_alias: false,
        op,
        suffix: Suffix::None,
        forms: set.forms(op),
        span: 0..0,
    };
    let parsed = select::assemble(set, &mnemonic, &statement)
        .ok_or_else(|| refusal::explain(set, &mnemonic, &statement))?;
    let (instruction, _) =
        decode(target, &parsed.code).map_err(|cause| error(cause.to_string()))?;
    Ok(instruction)
}
