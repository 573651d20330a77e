//! Tokens of one statement.

use super::{Mistake, Result, mistake, string_end};
use std::ops::Range;

/// With `|` and not `||`, so that the compiler can apply it to 16 bytes at once.
#[inline(always)]
const fn belongs_in_name(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    is_letter | (byte.wrapping_sub(b'0') < 10) | (byte == b'_') | (byte == b'.') | (byte == b'$')
}

static NAME_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = belongs_in_name(byte);
        byte += 1;
    }
    table
};

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    NAME_BYTES[usize::from(byte)]
}

/// A directive's name in lower case. A word too long to be one comes back as it is.
#[inline]
pub fn lower_case<'a>(word: &'a [u8], buffer: &'a mut [u8; 64]) -> &'a [u8] {
    match buffer.get_mut(..word.len()) {
        Some(lower) if word.iter().any(u8::is_ascii_uppercase) => {
            lower.copy_from_slice(word);
            lower.make_ascii_lowercase();
            lower
        }
        _ => word,
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    pub text: &'t [u8],
    pub at: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t [u8]) -> Self {
        Self { text, at: 0 }
    }

    /// The byte so far ahead, or zero past the end.
    #[inline]
    pub fn ahead(&self, distance: usize) -> u8 {
        self.text.get(self.at + distance).copied().unwrap_or(0)
    }

    /// Skips white space, and returns the byte after it.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        while matches!(self.ahead(0), b' ' | b'\t' | b'\r' | b'\x0c') {
            self.at += 1;
        }
        self.ahead(0)
    }

    /// Where the next token starts.
    #[inline]
    pub fn start(&mut self) -> usize {
        self.peek();
        self.at
    }

    #[inline]
    pub fn at_end(&mut self) -> bool {
        self.start() >= self.text.len()
    }

    #[inline]
    pub fn eat(&mut self, byte: u8) -> bool {
        // Not `at += usize::from(found)`: in release builds, rustc 1.95 drops a comparison with a
        // constant that is both used as a value and branched on. See `crates/testing/tests/rustc`.
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline]
    pub fn is_at_assignment(&mut self) -> bool {
        self.peek() == b'=' && self.ahead(1) != b'='
    }

    /// Takes this word, in either case, if it is next.
    pub fn eat_word(&mut self, word: &str) -> bool {
        let mut after = *self;
        let is_next = after.word().eq_ignore_ascii_case(word.as_bytes());
        if is_next {
            *self = after;
        }
        is_next
    }

    /// Takes all that is left, without white space around it.
    pub fn rest(&mut self) -> &'t [u8] {
        let rest = self.text[self.at..].trim_ascii();
        self.at = self.text.len();
        rest
    }

    /// From `start` to the last token taken.
    pub fn span_from(&self, start: usize) -> Range<usize> {
        start..self.text[..self.at].trim_ascii_end().len().max(start)
    }

    /// The statement, without white space around it.
    pub fn whole(&self) -> Range<usize> {
        let end = self.text.trim_ascii_end().len();
        end - self.text.trim_ascii().len()..end
    }

    /// Takes letters, digits, `_`, `.` and `$`; possibly none.
    #[inline]
    pub fn word(&mut self) -> &'t [u8] {
        let rest = &self.text[self.start()..];
        let length = rest
            .iter()
            .position(|&byte| !is_name_byte(byte))
            .unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// The same, and quicker for a word with much text after it, such as a mnemonic. It tests 16 bytes
    /// at once, because a processor cannot predict where a loop over single bytes will end.
    #[inline(always)]
    pub fn first_word(&mut self) -> &'t [u8] {
        let rest = &self.text[self.start()..];
        let Some(chunk) = rest.first_chunk::<16>() else {
            return self.word();
        };
        let mut others = [0u8; 16];
        for (other, &byte) in others.iter_mut().zip(chunk) {
            *other = if belongs_in_name(byte) { 0 } else { !0 };
        }
        let length = u128::from_le_bytes(others).trailing_zeros() as usize / 8;
        if length == chunk.len() {
            return self.word();
        }
        self.at += length;
        &rest[..length]
    }

    /// Takes a symbol's name, which may be in quotes.
    pub fn name(&mut self) -> Result<&'t [u8]> {
        match self.peek() {
            b'"' => {
                let start = self.at;
                let name = self.raw_string()?;
                if name.is_empty() || name.contains(&0) || str::from_utf8(name).is_err() {
                    return Err(mistake(self.span_from(start), "expected a name in UTF-8"));
                }
                Ok(name)
            }
            byte if is_name_byte(byte) && !byte.is_ascii_digit() => Ok(self.word()),
            _ => Err(self.expected("a name")),
        }
    }

    /// Takes a string, and returns what is between its quotes.
    pub fn raw_string(&mut self) -> Result<&'t [u8]> {
        if self.peek() != b'"' {
            return Err(self.expected("a string in double quotes"));
        }
        let start = self.at;
        self.at = string_end(self.text, start).ok_or_else(|| {
            mistake(
                start..self.text.len(),
                "expected a `\"` to close this string",
            )
        })?;
        Ok(&self.text[start + 1..self.at - 1])
    }

    /// Takes a string, and returns the bytes that it stands for.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.start();
        self.raw_string()?;
        let mut inside = Cursor {
            text: &self.text[..self.at - 1],
            at: start + 1,
        };
        let mut bytes = Vec::new();
        while inside.at < inside.text.len() {
            bytes.push(inside.character()?);
        }
        Ok(bytes)
    }

    pub fn text_string(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.string()?).into_owned())
    }

    /// Takes one byte or escape sequence of a string or a character constant.
    pub fn character(&mut self) -> Result<u8> {
        let (start, first, second) = (self.at, self.ahead(0), self.ahead(1));
        self.at = self
            .text
            .len()
            .min(start + if first == b'\\' { 2 } else { 1 });
        Ok(match (first, second) {
            (b'\\', b'n') => b'\n',
            (b'\\', b't') => b'\t',
            (b'\\', b'r') => b'\r',
            (b'\\', b'b') => 8,
            (b'\\', b'f') => 12,
            (b'\\', b'\\' | b'"' | b'\'') => second,
            (b'\\', b'0'..=b'7') => self.digits(8, 2, second - b'0'),
            (b'\\', b'x' | b'X') if self.ahead(0).is_ascii_hexdigit() => {
                self.digits(16, usize::MAX, 0)
            }
            (b'\\', _) => return Err(mistake(start..self.at, "unknown escape sequence")),
            _ => first,
        })
    }

    fn digits(&mut self, radix: u8, most: usize, mut value: u8) -> u8 {
        for _ in 0..most {
            let Some(digit) = char::from(self.ahead(0)).to_digit(radix.into()) else {
                break;
            };
            value = value.wrapping_mul(radix).wrapping_add(digit as u8);
            self.at += 1;
        }
        value
    }

    #[inline]
    pub fn expect(&mut self, byte: u8) -> Result {
        if self.eat(byte) {
            return Ok(());
        }
        Err(self.expected(&format!("`{}`", char::from(byte))))
    }

    #[inline]
    pub fn expect_end(&mut self) -> Result {
        if self.at_end() {
            return Ok(());
        }
        Err(self.expected("the end of the line"))
    }

    /// A mistake at the next token.
    #[cold]
    pub fn expected(&self, what: &str) -> Mistake {
        let mut next = *self;
        let start = next.start();
        let word = next.word();
        let rest = &self.text[start..];
        let (found, length) = match rest
            .utf8_chunks()
            .next()
            .map(|chunk| chunk.valid().chars().next())
        {
            None => ("the end of the line".to_owned(), 0),
            _ if !word.is_empty() => (
                format!("`{}`", word[..word.len().min(60)].escape_ascii()),
                word.len(),
            ),
            Some(Some(c)) if c.is_ascii_graphic() => (format!("`{c}`"), 1),
            Some(Some(c)) => (
                format!("the character U+{:04X}", u32::from(c)),
                c.len_utf8(),
            ),
            Some(None) => (format!("the byte {:#x}", rest[0]), 1),
        };
        mistake(
            start..start + length,
            format!("expected {what}, found {found}"),
        )
    }
}
