//! Statements of more than one line: blocks in braces, and brackets that stay open.

use super::Keyword;
use crate::failure::{Result, fail_at, fatal};
use std::borrow::Cow;
use wavesmith_asm::dialect::{Body, Cursor, Reader, string_end};

/// The lines between a `{` and its `}`.
pub struct BracedLines<'t> {
    pub body: Body<'t>,
    /// The statement that starts with the `}`, and its line.
    pub closing: Cow<'t, [u8]>,
    pub closing_line: u32,
}

impl BracedLines<'_> {
    /// What follows the `}`.
    pub fn tail(&self) -> Cursor<'_> {
        let mut cursor = Cursor::new(&self.closing);
        cursor.eat(b'}');
        cursor
    }
}

fn closes(statement: &[u8]) -> bool {
    statement.trim_ascii_start().starts_with(b"}")
}

fn opens(statement: &[u8]) -> bool {
    statement.trim_ascii_end().ends_with(b"{") && !statement.trim_ascii_start().starts_with(b"#")
}

/// Takes the blocks of a statement from the reader: none, one, or one for each part of an `if` or an `interleave`. This
/// comes before parsing, so that after a mistake a block's lines are not taken for what follows it.
pub fn read_blocks<'t>(
    keyword: Keyword,
    statement: &Cursor,
    reader: &mut Reader<'t>,
) -> Result<Vec<BracedLines<'t>>> {
    if !keyword.has_block() {
        return Ok(Vec::new());
    }
    if !opens(statement.text) {
        let end = statement.whole().end;
        return fatal(end..end, "expected a `{` at the end of this line");
    }
    let mut blocks: Vec<BracedLines> = Vec::new();
    while blocks.last().is_none_or(|last| {
        matches!(keyword, Keyword::If | Keyword::Interleave) && opens(&last.closing)
    }) {
        match read_block(reader) {
            Some(block) => blocks.push(block),
            None => {
                return fatal(
                    statement.whole(),
                    "expected a `}` for this, at the start of a line",
                );
            }
        }
    }
    Ok(blocks)
}

fn read_block<'t>(reader: &mut Reader<'t>) -> Option<BracedLines<'t>> {
    let (start, mut depth) = (reader.clone(), 0);
    loop {
        let (body, closing_line) = (reader.since(&start), reader.line);
        let closing = reader.next_statement()?;
        if closes(&closing) {
            if depth == 0 {
                return Some(BracedLines {
                    body,
                    closing,
                    closing_line,
                });
            }
            depth -= 1;
        }
        if opens(&closing) {
            depth += 1;
        }
    }
}

/// A statement goes on while a bracket is open. This gives it as one line.
pub fn join_lines<'t>(statement: &Cursor<'t>, reader: &mut Reader) -> Result<Cow<'t, [u8]>> {
    let mut open = open_brackets(statement.text);
    if open <= 0 {
        return Ok(statement.text.into());
    }
    let (mut joined, mut ahead) = (statement.text.trim_ascii_end().to_vec(), reader.clone());
    while open > 0 {
        let Some(next) = ahead.next_statement().filter(|next| !closes(next)) else {
            return fail_at(statement.whole(), "a bracket of this is not closed");
        };
        open += open_brackets(&next);
        joined.push(b' ');
        joined.extend(next.trim_ascii());
    }
    *reader = ahead;
    Ok(joined.into())
}

/// How many more brackets a line opens than it closes.
fn open_brackets(text: &[u8]) -> isize {
    let (mut open, mut at) = (0, 0);
    while let Some(byte) = text.get(at) {
        match byte {
            b'(' | b'[' => open += 1,
            b')' | b']' => open -= 1,
            _ => {}
        }
        at = quoted_end(text, at).unwrap_or(at + 1);
    }
    open
}

/// The index after the string or the character constant at `at`, if one is there.
pub fn quoted_end(text: &[u8], at: usize) -> Option<usize> {
    match text[at..] {
        [b'"', ..] => string_end(text, at),
        [b'\'', b'\\', _, b'\'', ..] => Some(at + 4),
        [b'\'', _, b'\'', ..] => Some(at + 3),
        _ => None,
    }
}
