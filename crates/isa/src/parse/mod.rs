//! The text of one instruction to machine code.

mod interface;

pub use interface::*;

/// Assembles one statement: a mnemonic and its operands, without label or comment.
pub fn parse(
    _target: crate::Target,
    text: &[u8],
    _expressions: &mut dyn Expressions,
) -> Result<Parsed, ParseError> {
    Err(ParseError::new(0..text.len(), "unknown instruction"))
}
