//! Puts the values of the language's names into the text of a plain statement.

use super::expression::split_half;
use super::{Evaluator, builtins};
use crate::failure::{Result, fail, fail_at, within};
use crate::syntax::{self, quoted_end};
use crate::value::{Base, Held, Value};
use std::ops::Range;
use wavesmith_asm::dialect::{Cursor, is_name_byte};

pub const ARITHMETIC_OPERAND: &str =
    "arithmetic on a variable takes instructions of its own; put its result in a variable first";

/// A stretch of a statement, and what takes its place.
pub struct Splice {
    pub span: Range<usize>,
    pub content: Content,
}

pub enum Content {
    Text(String),
    Held(Held),
}

impl Content {
    pub fn of(value: &Value) -> Result<Self> {
        let mut text = String::new();
        match value {
            Value::Held(held) => return Ok(Self::Held(*held)),
            Value::Array(array) => match &array.base {
                Base::Lds(address) => text = address.to_string(),
                Base::Table(label) => text = label.to_string(),
                Base::Pointer(held) => return Ok(Self::Held(*held)),
            },
            Value::Tile(tile) => return Self::of(&Value::Array(tile.flattened()?.into())),
            Value::Formula(_) => return fail(ARITHMETIC_OPERAND),
            Value::Float(float) if !float.is_finite() => {
                return fail(format!("{float} can be given only as its `bits`"));
            }
            Value::Integer(_) | Value::Float(_) | Value::Text(_) | Value::List(_) => {
                value.write(&mut text)?
            }
            _ => return value.mismatch("a number or a register"),
        }
        Ok(Self::Text(text))
    }
}

/// A statement with its splices put in.
pub struct Spliced {
    pub text: Vec<u8>,
    /// Each splice's span here, and in the statement.
    spans: Vec<(Range<usize>, Range<usize>)>,
}

impl Spliced {
    pub fn new(
        statement: &[u8],
        splices: &[Splice],
        mut name: impl FnMut(Held) -> Result<String>,
    ) -> Result<Self> {
        let (mut text, mut spans, mut copied) = (Vec::new(), Vec::new(), 0);
        for Splice { span, content } in splices {
            text.extend(&statement[copied..span.start]);
            let start = text.len();
            match content {
                Content::Text(own) => text.extend(own.bytes()),
                Content::Held(held) => {
                    text.extend(name(*held).map_err(within(span.clone()))?.bytes())
                }
            }
            spans.push((start..text.len(), span.clone()));
            copied = span.end;
        }
        text.extend(&statement[copied..]);
        Ok(Self { text, spans })
    }

    /// The span in the statement for a span of this text.
    pub fn original(&self, span: Range<usize>) -> Range<usize> {
        let locate = |at: usize, is_end: bool| {
            let mut before = self.spans.iter();
            match before.rfind(|(own, _)| own.start < at || !is_end && own.start == at) {
                Some((own, original)) if at >= own.end => original.end + (at - own.end),
                Some((_, original)) if is_end => original.end,
                Some((_, original)) => original.start,
                None => at,
            }
        };
        locate(span.start, false)..locate(span.end, true)
    }
}

impl Evaluator<'_, '_> {
    /// Evaluates what the language has a part in, from the cursor to the end of the statement. With
    /// `wants_registers`, that includes the registers that are named by number.
    pub(super) fn splices(
        &mut self,
        cursor: &mut Cursor,
        wants_registers: bool,
    ) -> Result<Vec<Splice>> {
        let (mut splices, mut brackets) = (Vec::new(), 0);
        while !cursor.at_end() {
            let (start, first) = (cursor.at, cursor.ahead(0));
            let value = if first == b'{' {
                cursor.at += 1;
                let expression = syntax::expression(cursor)?;
                cursor.expect(b'}')?;
                self.evaluate(&expression)?
            } else if !is_name_byte(first) {
                match first {
                    b'[' => brackets += 1,
                    b']' => brackets -= 1,
                    _ => {}
                }
                cursor.at = quoted_end(cursor.text, start).unwrap_or(start + 1);
                continue;
            } else {
                let word = cursor.word();
                // The instruction's parser takes a `.l` or a `.h`, after the register that we put before it.
                let name = match word {
                    [stem @ .., b'.', b'l' | b'h'] => stem,
                    _ => word,
                };
                let is_part =
                    matches!(cursor.text[..start], [.., b'@' | b'}']) || cursor.ahead(0) == b'{';
                let is_modifier = cursor.ahead(0) == b':' && brackets == 0;
                if is_part
                    || is_modifier
                    || !self.is_spliced(name, cursor.ahead(0), wants_registers)
                {
                    continue;
                }
                let end = if name == word {
                    cursor.text.len()
                } else {
                    start + name.len()
                };
                let mut own = Cursor {
                    text: &cursor.text[..end],
                    at: start,
                };
                let operand = syntax::operand(&mut own)?;
                cursor.at = own.at;
                match self.evaluate(&operand)? {
                    Value::Held(held)
                        if held.first().is_virtual()
                            && b"+*/%&^<>".contains(&{ *cursor }.peek()) =>
                    {
                        return fail_at(start..cursor.at, ARITHMETIC_OPERAND);
                    }
                    Value::Text(_) => {
                        let message = "a string becomes part of a statement only inside `{}`";
                        return fail_at(start..cursor.at, message);
                    }
                    value => value,
                }
            };
            let span = start..cursor.at;
            let content = Content::of(&value).map_err(within(span.clone()))?;
            if let Content::Text(text) = &content {
                self.spend(text.len())?;
                if text.contains(['\n', '\r', ';', '/', '"', '\\']) {
                    let message =
                        "text in a statement cannot have line breaks, `;`, `/`, `\"` or `\\`";
                    return fail_at(span, message);
                }
            }
            splices.push(Splice { span, content });
        }
        Ok(splices)
    }

    fn is_spliced(&self, name: &[u8], next: u8, wants_registers: bool) -> bool {
        let stem = split_half(name).map_or(name, |(stem, _)| stem);
        if next == b'(' {
            return match self.language.scopes.find(name) {
                Some(value) => matches!(value, Value::Function(_) | Value::Invalid),
                None => builtins::is_own_function(name),
            };
        }
        let is_register = |(_, digits): (_, &[u8])| {
            (!digits.is_empty() || next == b'[') && !self.assembler.is_defined(name)
        };
        self.is_language_name(stem)
            || wants_registers && self.numbered_register(name).is_some_and(is_register)
    }
}
