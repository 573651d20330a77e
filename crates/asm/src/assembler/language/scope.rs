//! Names, and where they can be seen.

use super::program::LabelId;
use super::value::Value;
use super::{Assembler, fail};
use crate::sources::Location;
use crate::text::{Cursor, Result, mistake};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub struct Binding {
    pub value: Value,
    /// Made by `let`, by `for` or as a parameter.
    pub is_assignable: bool,
}

/// A scope that is open, or once was.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ScopeId {
    depth: usize,
    serial: u64,
}

#[derive(Default)]
struct Frame {
    serial: u64,
    /// The depth of the scope around it in the text, which for a function is not its caller's.
    parent: Option<usize>,
    names: FxHashMap<Box<[u8]>, Binding>,
    labels: FxHashMap<Box<[u8]>, LabelId>,
    /// Branches whose label has not been found: its name, the branch's item, and where that stands.
    branches: Vec<(Box<[u8]>, usize, Location)>,
}

pub struct Scopes {
    frames: Vec<Frame>,
    opened: u64,
}

impl Default for Scopes {
    fn default() -> Self {
        Self {
            frames: vec![Frame::default()],
            opened: 0,
        }
    }
}

impl Scopes {
    fn depth_of(&self, name: &[u8]) -> Option<usize> {
        let mut visible = std::iter::successors(Some(self.frames.len() - 1), |&depth| {
            self.frames[depth].parent
        });
        visible.find(|&depth| self.frames[depth].names.contains_key(name))
    }

    pub fn find(&self, name: &[u8]) -> Option<&Value> {
        Some(&self.frames[self.depth_of(name)?].names.get(name)?.value)
    }

    pub fn find_mut(&mut self, name: &[u8]) -> Option<&mut Binding> {
        let depth = self.depth_of(name)?;
        self.frames[depth].names.get_mut(name)
    }

    /// Whether a name belongs to `scope` or to one around it.
    pub fn is_outside(&self, name: &[u8], scope: ScopeId) -> bool {
        self.depth_of(name)
            .is_some_and(|depth| depth <= scope.depth)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.frames.iter().flat_map(|frame| frame.names.keys());
        names.filter_map(|name| {
            str::from_utf8(name)
                .ok()
                .filter(|_| self.find(name).is_some())
        })
    }

    pub fn is_nested(&self) -> bool {
        self.frames.len() > 1
    }

    pub fn current(&self) -> ScopeId {
        let depth = self.frames.len() - 1;
        let serial = self.frames[depth].serial;
        ScopeId { depth, serial }
    }

    pub fn is_open(&self, id: ScopeId) -> bool {
        (self.frames.get(id.depth)).is_some_and(|frame| frame.serial == id.serial)
    }

    fn innermost(&mut self) -> &mut Frame {
        let depth = self.frames.len() - 1;
        &mut self.frames[depth]
    }

    pub fn bind(&mut self, name: &[u8], value: Value, is_assignable: bool) {
        let binding = Binding {
            value,
            is_assignable,
        };
        self.innermost().names.insert(name.into(), binding);
    }

    pub fn add_branch(&mut self, label: &[u8], item: usize, location: Location) {
        self.innermost()
            .branches
            .push((label.into(), item, location));
    }
}

impl Assembler<'_> {
    /// Runs `run` in a new scope inside `parent`.
    pub(super) fn in_scope<T>(&mut self, parent: ScopeId, run: impl FnOnce(&mut Self) -> T) -> T {
        let scopes = &mut self.language.scopes;
        scopes.opened += 1;
        scopes.frames.push(Frame {
            serial: scopes.opened,
            parent: Some(parent.depth),
            ..Frame::default()
        });
        let result = run(self);
        let frame = self.language.scopes.frames.pop().unwrap_or_default();
        for (name, item, location) in frame.branches {
            let Some(program) = &mut self.language.program else {
                break;
            };
            match frame.labels.get(&name) {
                Some(&label) => program.aim(item, label),
                None if parent.depth > program.outer_scope.depth => {
                    let outer = &mut self.language.scopes.frames[parent.depth];
                    outer.branches.push((name, item, location));
                }
                None if self.stop.is_some() => {}
                None => {
                    let name = name.escape_ascii();
                    let message = format!("no label `{name}` is in this block or one around it");
                    self.report_at(location, message);
                }
            }
        }
        result
    }

    pub(super) fn in_inner_scope<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.in_scope(self.language.scopes.current(), run)
    }

    /// Takes a name that is about to be defined.
    pub(super) fn new_name<'t>(&mut self, cursor: &mut Cursor<'t>) -> Result<&'t [u8]> {
        let before = *cursor;
        let (start, name) = (cursor.start(), cursor.word());
        if name.first().is_none_or(u8::is_ascii_digit)
            || name.iter().any(|byte| b".$".contains(byte))
        {
            return Err(before.expected("a name of letters, digits and `_`"));
        }
        if super::builtins::is_reserved(name) {
            let message = format!("`{}` stands for a register", name.escape_ascii());
            return Err(mistake(start..cursor.at, message));
        }
        Ok(name)
    }

    /// The same, for a name that the current scope must not have yet.
    pub(super) fn unused_name<'t>(&mut self, cursor: &mut Cursor<'t>) -> Result<&'t [u8]> {
        let (start, name) = (cursor.start(), self.new_name(cursor)?);
        if self.language.scopes.innermost().names.contains_key(name) {
            let message = format!("`{}` is already defined in this block", name.escape_ascii());
            return Err(mistake(start..cursor.at, message));
        }
        self.budget.add_expansion(name.len());
        Ok(name)
    }

    /// `NAME:`, once the language is on.
    pub(in crate::assembler) fn language_label(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        statement: &[u8],
    ) -> Result {
        if self.language.program.is_none() {
            self.echo(&[&statement[span.clone()], b":"].concat());
            return self.label(name, span);
        }
        self.local_label(name).map_err(super::within(span))
    }

    fn local_label(&mut self, name: &[u8]) -> Result {
        let text = String::from_utf8_lossy(name);
        let label = match text.parse() {
            Ok(number) => {
                let label = self.numbered_label(number, true)?;
                self.program()?.numbered.insert(number, [Some(label), None]);
                label
            }
            Err(_) => {
                let label = self.new_label(&text)?;
                let labels = &mut self.language.scopes.innermost().labels;
                if labels.insert(name.into(), label).is_some() {
                    return fail(format!("`{text}` is already a label of this block"));
                }
                label
            }
        };
        self.place_label(label)
    }

    /// What `1f` or `1b` means now.
    pub(super) fn numbered_label(&mut self, number: u64, is_ahead: bool) -> Result<LabelId> {
        let known = *self.program()?.numbered.entry(number).or_default();
        match known[usize::from(is_ahead)] {
            Some(label) => Ok(label),
            None if is_ahead => {
                let label = self.new_label(&number.to_string())?;
                self.program()?
                    .numbered
                    .insert(number, [known[0], Some(label)]);
                Ok(label)
            }
            None => fail(format!("there is no `{number}:` before this line")),
        }
    }
}
