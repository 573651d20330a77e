//! Places in a source's text. The protocol counts lines from 0, and columns in UTF-16 units.

use ls_types::{Position, Uri};
use std::ops::Range;
use std::path::PathBuf;

/// A document that has not been saved yet has no path, and goes by its URI.
pub(super) fn path_of(uri: &Uri) -> PathBuf {
    (uri.to_file_path()).map_or_else(|| uri.as_str().into(), |path| path.into_owned())
}

pub(super) fn position(number: usize, line: &str, byte: usize) -> Position {
    let before = &line[..line.floor_char_boundary(byte)];
    Position::new(number as u32, before.encode_utf16().count() as u32)
}

pub(super) fn range(number: usize, line: &str, bytes: Range<usize>) -> ls_types::Range {
    let [start, end] = [bytes.start, bytes.end].map(|byte| position(number, line, byte));
    ls_types::Range { start, end }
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
