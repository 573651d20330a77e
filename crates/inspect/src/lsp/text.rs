//! Places in a source's text. The protocol counts lines from 0, and columns in UTF-16 units.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub(super) fn path_of(uri: &str) -> PathBuf {
    let path = uri.strip_prefix("file://").unwrap_or(uri);
    percent_decode_str(path)
        .decode_utf8_lossy()
        .into_owned()
        .into()
}

pub(super) fn uri_of(path: &Path) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    format!(
        "file://{}",
        utf8_percent_encode(&path.to_string_lossy(), ESCAPED)
    )
}

pub(super) fn position(number: usize, line: &str, byte: usize) -> Value {
    json!({"line": number, "character": line[..line.floor_char_boundary(byte)].encode_utf16().count()})
}

pub(super) fn range(number: usize, line: &str, bytes: Range<usize>) -> Value {
    json!({"start": position(number, line, bytes.start), "end": position(number, line, bytes.end)})
}

pub(super) fn byte_of(line: &str, character: usize) -> usize {
    let mut units = 0;
    let mut characters = line.char_indices();
    let found = characters.find(|(_, one)| {
        units += one.len_utf16();
        units > character
    });
    found.map_or(line.len(), |(byte, _)| byte)
}

pub(super) fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$".contains(character)
}

/// The word that has this byte, or ends before it. It may be empty.
pub(super) fn word_at(line: &str, byte: usize) -> Range<usize> {
    let (before, after) = line.split_at(byte);
    before.trim_end_matches(is_word).len()..line.len() - after.trim_start_matches(is_word).len()
}

/// A line without its comment.
pub(super) fn code_of(line: &str) -> &str {
    let ends = ["//", ";", "/*"]
        .into_iter()
        .filter_map(|start| line.find(start));
    &line[..ends.min().unwrap_or(line.len())]
}

/// The first word of a line's statement, after any labels. It is empty where there is none yet.
pub(super) fn first_word(line: &str) -> Range<usize> {
    let mut rest = line;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let after = rest.trim_start_matches(is_word);
        match after.strip_prefix(':') {
            Some(statement) if after.len() < rest.len() => rest = statement,
            _ => return line.len() - rest.len()..line.len() - after.len(),
        }
    }
}

/// Finds a line of a text in an earlier state of it, by what the two start and end with.
pub(super) struct Drift {
    same_start: usize,
    same_end: usize,
    lengths: [usize; 2],
}

impl Drift {
    pub fn between(now: &str, then: &str) -> Self {
        let lengths = [now, then].map(|text| text.lines().count());
        let same_start = now
            .lines()
            .zip(then.lines())
            .take_while(|(a, b)| a == b)
            .count();
        let same_end = now
            .lines()
            .rev()
            .zip(then.lines().rev())
            .take_while(|(a, b)| a == b)
            .count();
        Self {
            same_start,
            same_end: same_end.min(lengths[0].min(lengths[1]) - same_start),
            lengths,
        }
    }

    pub fn earlier(&self, line: usize) -> Option<usize> {
        let [now, then] = self.lengths;
        match line < self.same_start {
            true => Some(line),
            false => (now - self.same_end..now)
                .contains(&line)
                .then(|| line + then - now),
        }
    }
}
