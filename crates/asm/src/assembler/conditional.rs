//! The `.if` family.

use super::Assembler;
use crate::sources::Location;
use crate::text::{Cursor, Result, lower_case, mistake};
use std::cmp::Ordering;
use std::ops::Range;

#[derive(Clone, Copy)]
pub enum Test {
    /// Whether an expression compares with zero in one of these ways: less, equal, greater.
    Sign([bool; 3]),
    Defined(bool),
    Blank(bool),
    SameText(bool),
    SameString(bool),
}

#[derive(Clone, Copy)]
pub enum Conditional {
    If(Test),
    ElseIf,
    Else,
    EndIf,
}

const NOT_ZERO: Test = Test::Sign([true, false, true]);

impl Conditional {
    #[inline]
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Some(Self::If(match name {
            b".elseif" => return Some(Self::ElseIf),
            b".else" => return Some(Self::Else),
            b".endif" => return Some(Self::EndIf),
            b".if" | b".ifne" => NOT_ZERO,
            b".ifeq" => Test::Sign([false, true, false]),
            b".iflt" => Test::Sign([true, false, false]),
            b".ifle" => Test::Sign([true, true, false]),
            b".ifgt" => Test::Sign([false, false, true]),
            b".ifge" => Test::Sign([false, true, true]),
            b".ifdef" => Test::Defined(true),
            b".ifndef" | b".ifnotdef" => Test::Defined(false),
            b".ifb" => Test::Blank(true),
            b".ifnb" => Test::Blank(false),
            b".ifc" => Test::SameText(true),
            b".ifnc" => Test::SameText(false),
            b".ifeqs" => Test::SameString(true),
            b".ifnes" => Test::SameString(false),
            _ => return None,
        }))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Taking,
    /// No branch was taken so far.
    Seeking,
    /// One was taken before, or the whole block is inside a skipped one.
    Done,
}

struct Open {
    branch: Branch,
    has_else: bool,
    location: Location,
}

#[derive(Default)]
pub struct Conditions {
    open: Vec<Open>,
}

impl Conditions {
    #[inline]
    pub fn is_skipping(&self) -> bool {
        self.open
            .last()
            .is_some_and(|open| open.branch != Branch::Taking)
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Closes what `.exitm` left open.
    pub fn close_to(&mut self, depth: usize) {
        self.open.truncate(depth);
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.open)
    }
}

impl Assembler<'_> {
    pub(super) fn skipped_statement(&mut self, cursor: &mut Cursor) -> Result {
        if cursor.peek() != b'.' {
            return Ok(());
        }
        let start = cursor.at;
        match Conditional::from_name(lower_case(cursor.word(), &mut [0; _])) {
            Some(conditional) => self.conditional(conditional, start..cursor.at, cursor),
            None => Ok(()),
        }
    }

    pub(super) fn conditional(
        &mut self,
        conditional: Conditional,
        span: Range<usize>,
        cursor: &mut Cursor,
    ) -> Result {
        if let Conditional::If(test) = conditional {
            let is_skipped = self.conditions.is_skipping();
            let location = self.sources.locate_line();
            self.conditions.open.push(Open {
                branch: Branch::Done,
                has_else: false,
                location,
            });
            return if is_skipped {
                Ok(())
            } else {
                self.choose_branch(test, cursor)
            };
        }
        let Some(open) = self.conditions.open.last_mut() else {
            return Err(mistake(span, "there is no `.if` for this to belong to"));
        };
        if let Conditional::EndIf = conditional {
            self.conditions.open.pop();
            return cursor.expect_end();
        }
        let is_seeking = std::mem::replace(&mut open.branch, Branch::Done) == Branch::Seeking;
        match conditional {
            _ if open.has_else => Err(mistake(
                span,
                "expected `.endif`: this `.if` has had its `.else`",
            )),
            Conditional::Else => {
                open.has_else = true;
                if is_seeking {
                    open.branch = Branch::Taking;
                }
                cursor.expect_end()
            }
            _ if is_seeking => self.choose_branch(NOT_ZERO, cursor),
            _ => Ok(()),
        }
    }

    fn choose_branch(&mut self, test: Test, cursor: &mut Cursor) -> Result {
        let holds = match test {
            Test::Sign([less, equal, greater]) => match self.integer(cursor)?.cmp(&0) {
                Ordering::Less => less,
                Ordering::Equal => equal,
                Ordering::Greater => greater,
            },
            Test::Defined(wanted) => self.is_defined(cursor.name()?) == wanted,
            Test::Blank(wanted) => cursor.rest().is_empty() == wanted,
            Test::SameText(wanted) => {
                let text = cursor.rest();
                let comma = memchr::memchr(b',', text).ok_or_else(|| cursor.expected("`,`"))?;
                (text[..comma].trim_ascii() == text[comma + 1..].trim_ascii()) == wanted
            }
            Test::SameString(wanted) => {
                let first = cursor.raw_string()?;
                cursor.expect(b',')?;
                (first == cursor.raw_string()?) == wanted
            }
        };
        if let Some(open) = self.conditions.open.last_mut() {
            open.branch = if holds {
                Branch::Taking
            } else {
                Branch::Seeking
            };
        }
        cursor.expect_end()
    }

    /// Reports the conditionals that a source or a macro left open.
    pub(super) fn close_conditions(&mut self, depth: usize) {
        while self.conditions.depth() > depth
            && let Some(open) = self.conditions.open.pop()
        {
            self.report_at(open.location, "expected an `.endif` for this");
        }
    }
}
