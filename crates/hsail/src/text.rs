//! Finds the instructions in HSAIL text. BRIG has them in the same order, without their lines.

use crate::brig::Opcode;

/// The line, counted from 1, on which each instruction of valid HSAIL starts.
pub fn instruction_lines(mut text: &[u8]) -> Vec<u32> {
    let through = |text: &[u8], end: &[u8]| {
        let found = text.windows(end.len()).position(|window| window == end);
        found.map_or(text.len(), |start| start + end.len())
    };
    let run =
        |text: &[u8], goes_on: fn(&u8) -> bool| text.iter().take_while(|b| goes_on(b)).count();
    let (mut lines, mut line, mut starts_statement) = (Vec::new(), 1, true);
    while let Some((first, rest)) = text.split_first() {
        let length = match (first, rest.first()) {
            (b'/', Some(b'/')) => through(text, b"\n"),
            (b'/', Some(b'*')) => 2 + through(&text[2..], b"*/"),
            (b'"', _) => 1 + string_length(rest),
            (b'@', _) => 1 + run(rest, |b| b.is_ascii_alphanumeric() || b"_.$".contains(b)),
            (b';' | b'{' | b'}', _) => {
                starts_statement = true;
                1
            }
            (b'a'..=b'z', _) => {
                let word = &text[..run(text, u8::is_ascii_alphanumeric)];
                if std::mem::take(&mut starts_statement) && Opcode::is_name(word) {
                    lines.push(line);
                }
                word.len()
            }
            _ => 1,
        };
        line += text[..length].iter().filter(|&&byte| byte == b'\n').count() as u32;
        text = &text[length..];
    }
    lines
}

/// Up to and with the closing quote.
fn string_length(text: &[u8]) -> usize {
    let mut is_escaped = false;
    let end = text.iter().position(|&byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    end.map_or(text.len(), |end| end + 1)
}
