//! Statements: lines without their comments.

use super::{Cursor, lower_case};
use std::borrow::Cow;

/// The lines between a directive and the one that ends its block.
#[derive(Clone, Copy)]
pub struct Body<'t> {
    pub text: &'t [u8],
    pub first_line: u32,
}

#[derive(Clone)]
pub struct Reader<'t> {
    text: &'t [u8],
    at: usize,
    /// The number of the line at `at`.
    pub line: u32,
    /// The line of a `/*` that was never closed.
    pub open_comment: Option<u32>,
}

impl<'t> Reader<'t> {
    pub fn new(body: Body<'t>) -> Self {
        Self {
            text: body.text,
            at: 0,
            line: body.first_line,
            open_comment: None,
        }
    }

    /// The lines that it has read since it was as `earlier`.
    pub fn since(&self, earlier: &Self) -> Body<'t> {
        let [start, end] = [earlier.at, self.at].map(|at| at.min(self.text.len()));
        Body {
            text: &self.text[start..end],
            first_line: earlier.line,
        }
    }

    /// The next line up to its comment. Block comments turn into spaces, so that columns stay.
    #[inline]
    pub fn next_statement(&mut self) -> Option<Cow<'t, [u8]>> {
        let rest = self.text.get(self.at..).filter(|rest| !rest.is_empty())?;
        let end = first_stop(rest);
        if rest.get(end).is_some_and(|&stop| stop != b'\n') {
            return Some(self.statement_with_comment(rest, end));
        }
        self.at += end + 1;
        self.line += 1;
        Some(Cow::Borrowed(&rest[..end]))
    }

    /// `stop` is the first `;` or `/` of the line.
    fn statement_with_comment(&mut self, rest: &'t [u8], stop: usize) -> Cow<'t, [u8]> {
        let mut at = match rest.trim_ascii_start() {
            [b'#', ..] => rest.len() - rest.trim_ascii_start().len(),
            _ => memchr::memchr2(b'"', b'\'', &rest[..stop]).unwrap_or(stop),
        };
        let mut blanked = Vec::new();
        loop {
            match rest[at..] {
                [] | [b'\n' | b';', ..] | [b'/', b'/', ..] => break,
                [b'#', ..] if rest[..at].trim_ascii_end().is_empty() => break,
                [b'"', ..] => at = string_end(rest, at).unwrap_or(at + 1),
                [b'\'', b'\\', quoted, b'\'', ..] if quoted != b'\n' => at += 4,
                [b'\'', quoted, b'\'', ..] if quoted != b'\n' => at += 3,
                [b'/', b'*', ..] => {
                    let length = memchr::memmem::find(&rest[at + 2..], b"*/");
                    if length.is_none() {
                        self.open_comment = Some(self.line);
                    }
                    let end = length.map_or(rest.len(), |length| at + length + 4);
                    self.line += memchr::memchr_iter(b'\n', &rest[at..end]).count() as u32;
                    blanked.extend(&rest[blanked.len()..at]);
                    blanked.resize(end, b' ');
                    at = end;
                }
                _ => at += 1,
            }
        }
        self.at += at + line_length(&rest[at..]) + 1;
        self.line += 1;
        if blanked.is_empty() {
            return Cow::Borrowed(&rest[..at]);
        }
        blanked.extend(&rest[blanked.len()..at]);
        Cow::Owned(blanked)
    }

    /// Skips a block whose first directive was just read. Blocks of the same kind may nest.
    pub fn block(&mut self, opening: &[&str], closing: &[&str]) -> Option<Body<'t>> {
        let (start, first_line, mut depth) = (self.at, self.line, 0);
        loop {
            let end = self.at;
            let statement = self.next_statement()?;
            let mut cursor = Cursor::new(&statement);
            if cursor.peek() != b'.' {
                continue;
            }
            let mut buffer = [0; _];
            let word = lower_case(cursor.word(), &mut buffer);
            let is_one_of = |names: &[&str]| names.iter().any(|name| name.as_bytes() == word);
            if is_one_of(opening) {
                depth += 1;
            } else if is_one_of(closing) {
                if depth == 0 {
                    return Some(Body {
                        text: &self.text[start..end],
                        first_line,
                    });
                }
                depth -= 1;
            }
        }
    }

    /// Skips a block in another language, where our comments and strings mean nothing.
    pub fn foreign_block(&mut self, closing: &str) -> Option<Body<'t>> {
        let (start, first_line) = (self.at, self.line);
        loop {
            let end = self.at;
            let rest = self.text.get(end..).filter(|rest| !rest.is_empty())?;
            let line = &rest[..line_length(rest)];
            self.at += line.len() + 1;
            self.line += 1;
            let mut cursor = Cursor::new(line);
            if cursor.word().eq_ignore_ascii_case(closing.as_bytes()) {
                return Some(Body {
                    text: &self.text[start..end],
                    first_line,
                });
            }
        }
    }
}

/// Where a line ends or a comment may start: the first newline, `;` or `/`, or else the end.
#[inline]
fn first_stop(text: &[u8]) -> usize {
    // Nearly every line fits in 64 bytes. The compiler turns this search of them into vector
    // instructions with no branch, where `memchr` branches on a length that cannot be predicted.
    if let Some(window) = text.first_chunk::<64>() {
        let mut first = u8::MAX;
        for (index, &byte) in window.iter().enumerate() {
            let stops = (byte == b'\n') | (byte == b';') | (byte == b'/');
            first = first.min(if stops { index as u8 } else { u8::MAX });
        }
        if first != u8::MAX {
            return first.into();
        }
    }
    memchr::memchr3(b'\n', b';', b'/', text).unwrap_or(text.len())
}

fn line_length(text: &[u8]) -> usize {
    memchr::memchr(b'\n', text).unwrap_or(text.len())
}

/// The index after the string whose quote is at `start`, if it is closed on its line.
pub fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        match text.get(at..)? {
            [b'"', ..] => return Some(at + 1),
            [] | [b'\n', ..] | [b'\\', b'\n', ..] => return None,
            [b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}
