//! Names, and where they can be seen.

use super::Evaluator;
use crate::failure::{Result, fail, fail_at};
use crate::program::LabelId;
use crate::syntax::Name;
use crate::value::Value;
use rustc_hash::FxHashMap;
use wavesmith_asm::dialect::Location;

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

    /// The visible names of numbers that a float holds exactly.
    pub fn constants(&self) -> Vec<(String, f64)> {
        let constant = |name: &str| match *self.find(name.as_bytes())? {
            Value::Integer(number) if number.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS => {
                Some((name.into(), number as f64))
            }
            Value::Float(number) => Some((name.into(), number)),
            _ => None,
        };
        self.names().filter_map(constant).collect()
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

    pub fn unbind_outermost(&mut self, name: &[u8]) {
        self.frames[0].names.remove(name);
    }

    pub fn bind_if_new(&mut self, name: &[u8], value: Value) {
        if !self.innermost().names.contains_key(name) {
            self.bind(name, value, true);
        }
    }

    pub fn add_branch(&mut self, label: &[u8], item: usize, location: Location) {
        self.innermost()
            .branches
            .push((label.into(), item, location));
    }
}

impl Evaluator<'_, '_> {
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
                None if self.assembler.is_stopped() => {}
                None => {
                    let name = name.escape_ascii();
                    let message = format!("no label `{name}` is in this block or one around it");
                    self.assembler.report_at(location, message);
                }
            }
        }
        result
    }

    pub(super) fn in_inner_scope<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.in_scope(self.language.scopes.current(), run)
    }

    /// Binds a name that the current scope must not have yet.
    pub(super) fn define(&mut self, name: &Name, value: Value, is_assignable: bool) -> Result {
        if self
            .language
            .scopes
            .innermost()
            .names
            .contains_key(name.text)
        {
            let message = format!("`{}` is already defined in this block", name.as_str());
            return fail_at(name.span.clone(), message);
        }
        self.assembler.charge(name.text.len());
        self.language.scopes.bind(name.text, value, is_assignable);
        Ok(())
    }

    /// `NAME:`, inside a `kernel` or an `automatic` block.
    pub(super) fn local_label(&mut self, name: &[u8]) -> Result {
        let text = String::from_utf8_lossy(name);
        let label = match text.parse() {
            Ok(number) => {
                let label = self.program()?.numbered_label(number, true)?;
                self.program()?.numbered.insert(number, [Some(label), None]);
                label
            }
            Err(_) => {
                let label = self.program()?.new_label(&text);
                let labels = &mut self.language.scopes.innermost().labels;
                if labels.insert(name.into(), label).is_some() {
                    return fail(format!("`{text}` is already a label of this block"));
                }
                label
            }
        };
        self.program()?.place_label(label)
    }
}
