//! The names that a text defines. It reads lines one by one, so it serves a half-typed source too.

use super::text::{code_of, first_word, is_word};
use std::ops::Range;
use wavesmith_language::Keyword;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Label,
    /// A macro too.
    Function,
    Variable,
    Constant,
}

#[derive(Clone, Debug)]
pub(super) struct Definition {
    pub name: String,
    pub kind: Kind,
    pub line: usize,
    /// In its line.
    pub bytes: Range<usize>,
    /// The lines of its block.
    pub scope: Range<usize>,
}

#[derive(Default)]
pub(super) struct Names {
    pub definitions: Vec<Definition>,
    pub includes: Vec<String>,
}

/// The first word of each item of a list that starts at `from`, and that ends at a bracket which it
/// has not opened, or at one of `ends`.
fn items(line: &str, from: usize, ends: &[char]) -> Vec<Range<usize>> {
    let (mut found, mut depth, mut is_wanted) = (Vec::new(), 0, true);
    for (at, character) in line[from..]
        .char_indices()
        .map(|(at, character)| (from + at, character))
    {
        match character {
            '(' | '[' => depth += 1,
            ')' | ']' if depth == 0 => break,
            ')' | ']' => depth -= 1,
            _ if depth > 0 => {}
            _ if ends.contains(&character) => break,
            ',' => is_wanted = true,
            _ if is_word(character) && std::mem::take(&mut is_wanted) => {
                found.push(at..line.len() - line[at..].trim_start_matches(is_word).len());
            }
            _ => {}
        }
    }
    found
}

impl Names {
    pub fn of(text: &str) -> Self {
        // For each open block, its first line and the indices of its definitions.
        let (mut names, mut blocks) = (Self::default(), Vec::<(usize, Vec<usize>)>::new());
        for (number, line) in text.lines().map(code_of).enumerate() {
            let word = first_word(line);
            let (keyword, rest) = (line[word.clone()].to_ascii_lowercase(), &line[word.end..]);
            if line.trim_start().starts_with('}') || keyword.starts_with(".endm") {
                for index in blocks.pop().unwrap_or_default().1 {
                    names.definitions[index].scope.end = number + 1;
                }
            }
            let (mut outer, mut inner) = (Vec::new(), Vec::new());
            let first = || items(line, word.end, &[',']).into_iter().next();
            let labels = line[..word.start].split(':').scan(0, |start, part| {
                let end = std::mem::replace(start, *start + part.len() + 1) + part.len();
                Some(line[..end].trim_end_matches(is_word).len()..end)
            });
            outer.extend(
                labels
                    .filter(|label| !label.is_empty())
                    .map(|label| (label, Kind::Label)),
            );
            match (Keyword::named(keyword.as_bytes()), &*keyword) {
                (
                    Some(
                        Keyword::Vector
                        | Keyword::Scalar
                        | Keyword::Mask
                        | Keyword::Lds
                        | Keyword::Table
                        | Keyword::Accumulator,
                    ),
                    _,
                ) => {
                    outer.extend(
                        items(line, word.end, &['=', ':', '@'])
                            .into_iter()
                            .map(|name| (name, Kind::Variable)),
                    );
                }
                (Some(Keyword::Let), _) | (_, ".set" | ".equ" | ".equiv") => {
                    outer.extend(first().map(|name| (name, Kind::Constant)))
                }
                (Some(Keyword::For), _) => inner.extend(first()),
                (Some(Keyword::Fn | Keyword::Kernel), _) | (_, ".macro") => {
                    let name = first();
                    let after = line
                        .find('(')
                        .filter(|_| keyword != ".macro")
                        .map(|at| at + 1);
                    inner.extend(
                        after
                            .or(name.as_ref().map(|name| name.end))
                            .into_iter()
                            .flat_map(|from| items(line, from, &[])),
                    );
                    outer.extend(name.map(|name| {
                        (
                            name,
                            if keyword == Keyword::Kernel.text() {
                                Kind::Label
                            } else {
                                Kind::Function
                            },
                        )
                    }));
                }
                (_, ".include") => names
                    .includes
                    .extend(rest.split('"').nth(1).map(String::from)),
                _ if !word.is_empty()
                    && rest.trim_start().starts_with('=')
                    && blocks.is_empty() =>
                {
                    outer.push((word.clone(), Kind::Constant));
                }
                _ => {}
            }
            names.add(number, line, outer, blocks.last_mut());
            if line.trim_end().ends_with('{') || keyword == ".macro" {
                blocks.push((number, Vec::new()));
                let parameters = inner.into_iter().map(|name| (name, Kind::Variable));
                names.add(number, line, parameters.collect(), blocks.last_mut());
            }
        }
        names
    }

    fn add(
        &mut self,
        number: usize,
        line: &str,
        found: Vec<(Range<usize>, Kind)>,
        block: Option<&mut (usize, Vec<usize>)>,
    ) {
        let start = block.as_ref().map_or(0, |block| block.0);
        if let Some((_, members)) = block {
            members.extend((self.definitions.len()..).take(found.len()));
        }
        self.definitions
            .extend(found.into_iter().map(|(bytes, kind)| Definition {
                name: line[bytes.clone()].into(),
                kind,
                line: number,
                bytes,
                scope: start..usize::MAX,
            }));
    }

    pub fn visible(&self, line: usize) -> impl Iterator<Item = &Definition> {
        let is_known =
            move |found: &&Definition| found.line <= line || found.kind != Kind::Variable;
        (self.definitions.iter().filter(is_known)).filter(move |found| found.scope.contains(&line))
    }

    /// That of the innermost block. `x.lo` is found as `x`.
    pub fn find(&self, word: &str, line: usize) -> Option<&Definition> {
        let named = |name: &str| {
            let all = self.visible(line).filter(|found| found.name == name);
            all.min_by_key(|found| std::cmp::Reverse(found.scope.start))
        };
        named(word).or_else(|| named(word.rsplit_once('.')?.0))
    }
}
