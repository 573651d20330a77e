//! What the parser asks of an assembler, and what it gives back.

use crate::Code;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f64),
    /// An address, or a number that is not known yet, under an id that the assembler chose. A
    /// branch takes an integer as its raw field, so every label must come as `Deferred`.
    Deferred(u32),
}

/// How much text an expression takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// As much as forms an expression.
    Whole,
    /// No binary operator outside parentheses, because a `|` here closes `|x|`.
    Primary,
}

/// Evaluates every operand that is more than a plain number or a register.
pub trait Expressions {
    /// Parses the expression that starts at `text[at]`, and returns it with the index after it.
    fn parse(
        &mut self,
        text: &[u8],
        at: usize,
        extent: Extent,
    ) -> Result<(Value, usize), ParseError>;
}

/// For text that has no expression beyond a plain number.
pub struct NumbersOnly;

impl Expressions for NumbersOnly {
    fn parse(&mut self, text: &[u8], at: usize, _: Extent) -> Result<(Value, usize), ParseError> {
        let span = at..text.len().min(at + 1);
        Err(ParseError::new(span, "expected a register or a number"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// Bytes of the statement.
    pub span: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

impl ParseError {
    #[cold]
    pub fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self {
            span,
            message: message.into(),
            help: None,
        }
    }

    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixupKind {
    /// 16 bits: signed dwords from the end of the instruction, which is 4 bytes long.
    Branch,
    /// 32 bits.
    Literal,
}

/// A field left zero for a [`Value::Deferred`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixup {
    pub kind: FixupKind,
    /// In bytes from the start of the instruction.
    pub offset: u8,
    pub id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed {
    pub code: Code,
    pub fixup: Option<Fixup>,
    /// One more than the highest VGPR that the text names, or zero.
    pub next_free_vgpr: u16,
    pub next_free_agpr: u16,
    /// The same for `s0` and up; named registers such as `vcc` do not count.
    pub next_free_sgpr: u16,
    /// Something in the text that the code does not do.
    pub warning: Option<&'static str>,
}
