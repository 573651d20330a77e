//! A macro's body, cut once into text and substitutions so that each call only copies.

use super::{Arguments, Parameters};
use crate::text::is_name_byte;
use std::io::Write;
use std::ops::Range;

#[derive(Clone, Copy)]
enum Hole {
    /// `\name`
    Argument(usize),
    /// `name`, which only `.altmacro` mode replaces.
    BareArgument(usize),
    /// `\@`
    Expansions,
    /// `\+`
    Calls,
    /// `\()`
    Nothing,
}

pub struct Template {
    text: Box<[u8]>,
    holes: Vec<(Range<usize>, Hole)>,
}

pub struct Substitution<'a> {
    pub arguments: &'a Arguments,
    pub alternate: bool,
    /// `None` leaves `\@` as it is.
    pub expansions: Option<u64>,
    pub calls: u64,
}

impl Template {
    pub fn new(text: &[u8], parameters: &Parameters) -> Self {
        let word = |start: usize| {
            let length = text[start..]
                .iter()
                .take_while(|&&byte| is_name_byte(byte))
                .count();
            (parameters.position(&text[start..start + length]), length)
        };
        let (mut holes, mut at) = (Vec::new(), 0);
        while at < text.len() {
            let (hole, length) = match text[at..] {
                [b'\\', b'@', ..] => (Some(Hole::Expansions), 2),
                [b'\\', b'+', ..] => (Some(Hole::Calls), 2),
                [b'\\', b'(', b')', ..] => (Some(Hole::Nothing), 3),
                [b'\\', ..] => {
                    let (position, length) = word(at + 1);
                    (position.map(Hole::Argument), length + 1)
                }
                [byte, ..] if is_name_byte(byte) => {
                    let (position, length) = word(at);
                    (position.map(Hole::BareArgument), length)
                }
                _ => (None, 1),
            };
            holes.extend(hole.map(|hole| (at..at + length, hole)));
            at += length;
        }
        // In `vmcnt(\vmcnt)` only the second is meant. LLVM 19 and later replace both, and so
        // fail on sources written for earlier ones.
        let mut has_backslash = vec![false; parameters.list.len()];
        for (_, hole) in &holes {
            if let Hole::Argument(index) = hole {
                has_backslash[*index] = true;
            }
        }
        holes.retain(|(range, hole)| {
            !matches!(*hole, Hole::BareArgument(index) if has_backslash[index] && text.get(range.end) == Some(&b'('))
        });
        Self {
            text: text.into(),
            holes,
        }
    }

    pub fn text_length(&self) -> usize {
        self.text.len()
    }

    pub fn memory(&self) -> usize {
        self.text.len() + size_of_val(&*self.holes)
    }

    /// Appends the body to `out`. Stops early, with `false`, if that would pass `limit` bytes.
    pub fn expand(&self, with: &Substitution, limit: usize, out: &mut Vec<u8>) -> bool {
        let mut copied = 0;
        for (range, hole) in &self.holes {
            if matches!(
                (hole, with.alternate, with.expansions),
                (Hole::BareArgument(_), false, _) | (Hole::Expansions, _, None)
            ) {
                continue;
            }
            out.extend_from_slice(&self.text[copied..range.start]);
            copied = range.end;
            match *hole {
                Hole::Argument(index) | Hole::BareArgument(index) => {
                    out.extend_from_slice(with.arguments.get(index));
                    // In this mode `&` joins an argument to what follows.
                    copied += usize::from(with.alternate && self.text.get(copied) == Some(&b'&'));
                }
                Hole::Expansions => drop(write!(out, "{}", with.expansions.unwrap_or(0))),
                Hole::Calls => drop(write!(out, "{}", with.calls)),
                Hole::Nothing => {}
            }
            if out.len() > limit {
                return false;
            }
        }
        out.extend_from_slice(&self.text[copied..]);
        true
    }
}
