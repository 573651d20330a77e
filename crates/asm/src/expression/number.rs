//! Tokens that start with a digit.

use crate::text::{Cursor, Result, is_name_byte, mistake};

pub enum Number {
    Integer(i64),
    Float(f64),
    /// `1f`
    LabelAhead(u64),
    /// `1b`
    LabelBehind(u64),
}

#[inline]
pub fn read(cursor: &mut Cursor) -> Result<Number> {
    let (mut value, mut length) = (0, 0);
    while let digit @ b'0'..=b'9' = cursor.ahead(length)
        && length < 18
    {
        value = value * 10 + i64::from(digit - b'0');
        length += 1;
    }
    if is_name_byte(cursor.ahead(length)) || (cursor.ahead(0) == b'0' && length > 1) {
        return read_any(cursor);
    }
    cursor.at += length;
    Ok(Number::Integer(value))
}

fn read_any(cursor: &mut Cursor) -> Result<Number> {
    let start = cursor.at;
    let mut word = cursor.word();
    let is_hexadecimal = matches!(word, [b'0', b'x' | b'X', ..]);
    if matches!(word, [.., b'e' | b'E'])
        && !is_hexadecimal
        && matches!(
            (cursor.ahead(0), cursor.ahead(1)),
            (b'+' | b'-', b'0'..=b'9')
        )
    {
        cursor.at += 1;
        cursor.word();
        word = &cursor.text[start..cursor.at];
    }
    let suffix = word
        .iter()
        .rev()
        .take_while(|byte| b"uUlL".contains(byte))
        .count();
    let number = match &word[..word.len() - suffix] {
        [b'0', b'x' | b'X', digits @ ..] | [digits @ .., b'h' | b'H'] => integer(digits, 16),
        [digits @ .., b'f'] => unsigned(digits, 10).map(Number::LabelAhead),
        [digits @ .., b'b'] => unsigned(digits, 10).map(Number::LabelBehind),
        [b'0', b'b' | b'B', digits @ ..] => integer(digits, 2),
        text if text.iter().any(|byte| b".eE".contains(byte)) => str::from_utf8(text)
            .ok()
            .and_then(|text| text.parse().ok())
            .map(Number::Float),
        digits @ [b'0', ..] => integer(digits, 8),
        digits => integer(digits, 10),
    };
    number.ok_or_else(|| mistake(start..cursor.at, "expected a number of at most 64 bits"))
}

fn integer(digits: &[u8], radix: u32) -> Option<Number> {
    unsigned(digits, radix).map(|value| Number::Integer(value as i64))
}

fn unsigned(digits: &[u8], radix: u32) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}
