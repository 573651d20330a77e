//! Reads the words, numbers and punctuation of one statement.

use super::bytes::{decimal_digits, hexadecimal_digits};
use super::{Expressions, Extent, ParseError, Value};
use crate::InstructionSet;
use crate::explain::list;
use std::ops::RangeInclusive;

/// The error is boxed to keep results in registers.
pub(crate) type Parse<T> = Result<T, Box<ParseError>>;

/// Every method but [`Cursor::peek`] first skips white space.
pub(crate) struct Cursor<'a, 'e> {
    pub set: &'static InstructionSet,
    /// In lower case, if the statement is in upper case.
    text: &'a [u8],
    /// As written, for the symbols in expressions.
    original: &'a [u8],
    at: usize,
    expressions: &'e mut dyn Expressions,
}

static IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = (byte as u8).is_ascii_alphanumeric()
            || matches!(byte as u8, b'_' | b'.' | b'$' | 0x80..);
        byte += 1;
    }
    table
};

#[inline]
pub(super) fn is_word_byte(byte: u8) -> bool {
    IS_WORD_BYTE[usize::from(byte)]
}

impl<'a, 'e> Cursor<'a, 'e> {
    #[inline]
    pub fn new(
        set: &'static InstructionSet,
        text: &'a [u8],
        original: &'a [u8],
        expressions: &'e mut dyn Expressions,
    ) -> Self {
        Self {
            set,
            text,
            original,
            at: 0,
            expressions,
        }
    }

    #[inline]
    fn byte_at(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    /// The byte so far ahead, or zero.
    #[inline]
    pub fn peek(&self, ahead: usize) -> u8 {
        self.byte_at(self.at + ahead)
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.at
    }

    #[inline]
    pub fn rewind(&mut self, position: usize) {
        self.at = position;
    }

    #[inline]
    fn after_spaces(&self, mut at: usize) -> usize {
        while matches!(self.byte_at(at), b' ' | b'\t'..=b'\r') {
            at += 1;
        }
        at
    }

    /// Where the next token starts.
    #[inline]
    pub fn start(&mut self) -> usize {
        self.at = self.after_spaces(self.at);
        self.at
    }

    #[inline]
    pub fn is_at_end(&mut self) -> bool {
        self.start() >= self.text.len()
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        let at = self.after_spaces(self.at);
        let found = self.byte_at(at) == byte;
        if found {
            self.at = at + 1;
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Parse<()> {
        match self.eat(byte) {
            true => Ok(()),
            false => self.fail_expecting(byte),
        }
    }

    #[cold]
    fn fail_expecting<T>(&mut self, byte: u8) -> Parse<T> {
        let start = self.start();
        self.fail_from(start, format!("expected `{}`", char::from(byte)))
    }

    /// An error about the text from `start` to here, or else about the next token.
    #[cold]
    pub fn fail_from<T>(&mut self, start: usize, message: impl Into<String>) -> Parse<T> {
        if self.at <= start && self.word().is_empty() {
            self.at = start + 1;
        }
        let span = start.min(self.text.len())..self.at.min(self.text.len());
        Err(Box::new(ParseError::new(span, message)))
    }

    /// Letters, digits and the other bytes of a name. May be empty.
    #[inline]
    pub fn word(&mut self) -> &'a [u8] {
        self.word_of_at_least(0)
    }

    /// The same, where the word is known to have at least so many bytes.
    #[inline(always)]
    pub fn word_of_at_least(&mut self, known: usize) -> &'a [u8] {
        let start = self.start();
        let rest = self.text.get(start..).unwrap_or_default();
        let more = rest
            .iter()
            .skip(known)
            .position(|&byte| !is_word_byte(byte));
        let word = &rest[..more.map_or(rest.len(), |more| known + more)];
        self.at += word.len();
        word
    }

    /// How many decimal digits stand so far ahead, and their value.
    #[inline(always)]
    pub fn peek_digits(&self, ahead: usize) -> (usize, u64) {
        decimal_digits(self.text, self.at + ahead)
    }

    /// A word, unless it starts with a digit.
    #[inline]
    pub fn identifier(&mut self) -> &'a [u8] {
        self.start();
        match self.peek(0) {
            b'0'..=b'9' => &[],
            _ => self.word(),
        }
    }

    /// Takes `name`, in either case.
    pub fn eat_name(&mut self, name: &str) -> bool {
        let start = self.at;
        let found = self.word().eq_ignore_ascii_case(name.as_bytes());
        if !found {
            self.at = start;
        }
        found
    }

    /// Takes `name(`.
    pub fn eat_call(&mut self, name: &str) -> bool {
        let start = self.at;
        let found = self.eat_name(name) && self.eat(b'(');
        if !found {
            self.at = start;
        }
        found
    }

    /// The index of the name that comes next, in either case.
    pub fn one_of(&mut self, names: &[&str]) -> Parse<u32> {
        let start = self.start();
        let word = self.word();
        match (names.iter()).position(|name| word.eq_ignore_ascii_case(name.as_bytes())) {
            Some(index) => Ok(index as u32),
            None => self.fail_from(start, format!("expected {}", list(names, "or"))),
        }
    }

    #[inline]
    pub fn value(&mut self, extent: Extent) -> Parse<Value> {
        let start = self.start();
        let (value, end) = match self.plain_number(start) {
            Some((value, end)) if extent == Extent::Primary || !self.is_operator_next(end) => {
                (value, end)
            }
            _ if start >= self.text.len() => return self.fail_from(start, "expected an operand"),
            _ => self.expressions.parse(self.original, start, extent)?,
        };
        self.at = end;
        Ok(value)
    }

    #[inline]
    fn is_operator_next(&self, at: usize) -> bool {
        matches!(
            self.byte_at(self.after_spaces(at)),
            b'+' | b'-' | b'*' | b'/' | b'%' | b'<' | b'>' | b'=' | b'!' | b'&' | b'|' | b'^'
        )
    }

    /// A decimal or hexadecimal integer or a simple float, and where it ends.
    #[inline]
    fn plain_number(&self, start: usize) -> Option<(Value, usize)> {
        let is_negative = self.byte_at(start) == b'-';
        let first = start + usize::from(is_negative);
        let is_zero = self.byte_at(first) == b'0';
        let (radix, digits, most, (count, magnitude)) = match self.byte_at(first + 1) {
            b'x' if is_zero => (16, first + 2, 16, hexadecimal_digits(self.text, first + 2)),
            _ => (10, first, 18, decimal_digits(self.text, first)),
        };
        let is_octal = is_zero && radix == 10 && count > 1;
        if !(1..=most).contains(&count) || is_octal {
            return None;
        }
        let end = digits + count;
        if is_word_byte(self.byte_at(end)) {
            return self.plain_float(start, end).filter(|_| radix == 10);
        }
        let value = magnitude as i64;
        let value = if is_negative {
            value.wrapping_neg()
        } else {
            value
        };
        Some((Value::Integer(value), end))
    }

    fn plain_float(&self, start: usize, mut end: usize) -> Option<(Value, usize)> {
        let is_exponent_sign = |at: usize| {
            matches!(self.byte_at(at), b'+' | b'-') && matches!(self.byte_at(at - 1), b'e' | b'E')
        };
        while is_word_byte(self.byte_at(end)) || is_exponent_sign(end) {
            end += 1;
        }
        let value = str::from_utf8(&self.text[start..end]).ok()?.parse().ok()?;
        Some((Value::Float(value), end))
    }

    #[inline]
    pub fn integer(&mut self) -> Parse<i64> {
        // Most are short decimals that end a range's bound, a call's argument or the statement.
        let (count, value) = self.peek_digits(0);
        let is_decimal = (self.peek(0) != b'0') | (count == 1);
        if (1..=18).contains(&count) & is_decimal
            && matches!(self.peek(count), b':' | b']' | b')' | 0)
        {
            self.at += count;
            return Ok(value as i64);
        }
        self.any_integer()
    }

    fn any_integer(&mut self) -> Parse<i64> {
        let start = self.start();
        match self.value(Extent::Whole)? {
            Value::Integer(value) => Ok(value),
            Value::Float(_) => self.fail_from(start, "expected an integer"),
            Value::Deferred(_) => self.fail_from(start, NOT_YET_KNOWN),
        }
    }

    #[inline]
    pub fn number_in(&mut self, range: RangeInclusive<u32>) -> Parse<u32> {
        let start = self.start();
        match self.integer()?.try_into() {
            Ok(value) if range.contains(&value) => Ok(value),
            _ => self.fail_out_of(start, range),
        }
    }

    #[cold]
    fn fail_out_of<T>(&mut self, start: usize, range: RangeInclusive<u32>) -> Parse<T> {
        let (min, max) = range.into_inner();
        self.fail_from(start, format!("expected a number from {min} to {max}"))
    }

    #[inline]
    pub fn number_up_to(&mut self, max: u32) -> Parse<u32> {
        self.number_in(0..=max)
    }
}

pub(super) const NOT_YET_KNOWN: &str =
    "expected a number that is known here, not a label or a symbol that is undefined so far";
