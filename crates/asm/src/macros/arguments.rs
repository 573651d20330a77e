//! Splits the operands of a macro call. Commas part them, and so do spaces that are not next to an
//! operator or inside brackets.

use super::Parameters;
use crate::text::{Cursor, Result, is_name_byte, mistake};
use std::io::Write;
use std::ops::Range;

/// Reads the expression after a `%`. Only `.altmacro` mode has one.
pub type Evaluate<'a> = Option<&'a mut dyn FnMut(&mut Cursor) -> Result<i64>>;

/// The text of each argument. One value is reused for all calls.
#[derive(Default)]
pub struct Arguments {
    text: Vec<u8>,
    ranges: Vec<Range<usize>>,
}

impl Arguments {
    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.text[self.ranges[index].clone()]
    }

    pub fn text_length(&self) -> usize {
        self.text.len()
    }

    pub fn set_single(&mut self, value: &[u8]) {
        value.clone_into(&mut self.text);
        self.ranges.clear();
        self.ranges.push(0..value.len());
    }

    /// Reads a list of any length, as `.irp` has.
    pub fn list(cursor: &mut Cursor, mut evaluate: Evaluate) -> Result<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        while !cursor.at_end() {
            let mut value = Vec::new();
            read(cursor, &mut evaluate, &mut value)?;
            values.push(value);
            cursor.eat(b',');
        }
        Ok(values)
    }

    /// Reads the arguments of a call, and gives the parameters that it leaves out their defaults.
    pub fn parse(
        &mut self,
        cursor: &mut Cursor,
        parameters: &Parameters,
        mut evaluate: Evaluate,
    ) -> Result {
        self.text.clear();
        self.ranges.clear();
        self.ranges.resize(parameters.list.len(), 0..0);
        let mut index = 0;
        while !cursor.at_end() {
            let start = cursor.at;
            if let Some(name) = keyword(cursor) {
                index = parameters.position(name).ok_or_else(|| {
                    mistake(
                        start..start + name.len(),
                        "the macro has no parameter of this name",
                    )
                })?;
            }
            let Some(parameter) = parameters.list.get(index) else {
                let message = format!(
                    "too many arguments: the macro takes {}",
                    parameters.list.len()
                );
                return Err(mistake(start..cursor.whole().end, message));
            };
            let first = self.text.len();
            if parameter.is_variadic {
                self.text.extend(cursor.rest());
            } else {
                read(cursor, &mut evaluate, &mut self.text)?;
            }
            self.ranges[index] = first..self.text.len();
            index += 1;
            cursor.eat(b',');
        }
        for (range, parameter) in self.ranges.iter_mut().zip(&parameters.list) {
            if range.start == range.end {
                if parameter.is_required {
                    let message =
                        format!("expected a value for `{}`", parameter.name.escape_ascii());
                    return Err(mistake(cursor.whole(), message));
                }
                *range = self.text.len()..self.text.len() + parameter.default.len();
                self.text.extend(&parameter.default);
            }
        }
        Ok(())
    }
}

/// Takes `name =`.
#[inline]
fn keyword<'t>(cursor: &mut Cursor<'t>) -> Option<&'t [u8]> {
    let mut ahead = *cursor;
    let name = ahead.word();
    let found = !name.is_empty() && ahead.eat(b'=') && ahead.ahead(0) != b'=';
    found.then(|| {
        *cursor = ahead;
        name
    })
}

#[inline]
fn read(cursor: &mut Cursor, evaluate: &mut Evaluate, out: &mut Vec<u8>) -> Result {
    let Some(evaluate) = evaluate else {
        return read_plain(cursor, false, out);
    };
    if cursor.eat(b'%') {
        let _ = write!(out, "{}", evaluate(cursor)?);
        return Ok(());
    }
    if cursor.ahead(0) == b'<' && read_angled(cursor, out) {
        return Ok(());
    }
    read_plain(cursor, true, out)
}

/// Takes `<text>`, in which `!` escapes the next byte.
fn read_angled(cursor: &mut Cursor, out: &mut Vec<u8>) -> bool {
    let (mut rest, mut text) = (&cursor.text[cursor.at + 1..], Vec::new());
    while let [b'!', byte, tail @ ..] | [byte, tail @ ..] = rest {
        if rest[0] == b'>' {
            cursor.at = cursor.text.len() - tail.len();
            out.append(&mut text);
            return true;
        }
        text.push(*byte);
        rest = tail;
    }
    false
}

/// Copies one argument, without the quotes of its strings and the spaces around its operators.
pub(super) fn read_plain(cursor: &mut Cursor, alternate: bool, out: &mut Vec<u8>) -> Result {
    let is_operator = |byte| {
        matches!(
            byte,
            b'+' | b'-' | b'~' | b'/' | b'*' | b'=' | b'|' | b'^' | b'&' | b'!' | b'<' | b'>'
        ) || (byte == b'%' && !alternate)
    };
    let (start, mut depth) = (cursor.start(), 0u32);
    while let Some(&byte) = cursor.text.get(cursor.at) {
        match byte {
            _ if is_name_byte(byte) => out.extend_from_slice(cursor.word()),
            b'"' => out.extend_from_slice(cursor.raw_string()?),
            b',' if depth == 0 => break,
            b' ' | b'\t' | b'\r' | b'\x0c' if depth == 0 => {
                if !is_operator(cursor.text[cursor.at - 1]) & !is_operator(cursor.peek()) {
                    break;
                }
            }
            _ => {
                depth = match byte {
                    b'(' | b'[' => depth + 1,
                    b')' | b']' => depth.saturating_sub(1),
                    _ => depth,
                };
                out.push(byte);
                cursor.at += 1;
            }
        }
    }
    if depth != 0 {
        return Err(mistake(
            cursor.span_from(start),
            "a bracket in this argument is never closed",
        ));
    }
    Ok(())
}
