//! Labels and variables.

use crate::expression::Term;
use rustc_hash::FxHashMap;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};
use std::rc::Rc;
use wavesmith_hsaco::{Binding, Layout, SymbolKind, Visibility};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SymbolId(NonZeroU32);

impl SymbolId {
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub section: u32,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum Definition {
    #[default]
    Undefined,
    Label(Address),
    Variable(Term),
}

#[derive(Debug, Default)]
pub struct Symbol {
    /// Valid UTF-8.
    name: Rc<[u8]>,
    pub current: Definition,
    /// What references from before any definition mean.
    pub first: Definition,
    /// `None` until a directive says.
    pub binding: Option<Binding>,
    pub visibility: Visibility,
    pub kind: SymbolKind,
    pub size: u64,
    /// Named by `.extern`.
    pub is_external: bool,
    /// A predefined symbol that LLVM has only for one kind of code object. Sources test for these
    /// to tell the kinds apart, so only then does `.ifdef` see it.
    pub defined_for: Option<Layout>,
    /// Left out of the output, as `.L` labels and predefined symbols are.
    pub is_temporary: bool,
}

impl Symbol {
    pub fn name(&self) -> &str {
        str::from_utf8(&self.name).unwrap_or_default()
    }

    pub fn is_defined(&self) -> bool {
        !matches!(self.current, Definition::Undefined)
    }

    pub fn address(&self) -> Option<Address> {
        match self.current {
            Definition::Label(address) => Some(address),
            _ => None,
        }
    }

    #[inline]
    pub fn define(&mut self, definition: Definition) {
        if !self.is_defined() {
            self.first = definition;
        }
        self.current = definition;
    }
}

/// The labels that `1b` and `1f` mean now.
#[derive(Default)]
struct Numbered {
    behind: Option<SymbolId>,
    ahead: Option<SymbolId>,
}

#[derive(Default)]
pub struct Symbols {
    all: Vec<Symbol>,
    by_name: FxHashMap<Rc<[u8]>, SymbolId>,
    numbered: FxHashMap<u64, Numbered>,
    name_bytes: usize,
}

impl Symbols {
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        self.by_name.get(name).copied()
    }

    #[inline]
    pub fn named(&mut self, name: &[u8]) -> SymbolId {
        self.find(name).unwrap_or_else(|| self.add_named(name))
    }

    fn add_named(&mut self, name: &[u8]) -> SymbolId {
        let id = self.add_temporary(name);
        self[id].is_temporary = name.starts_with(b".L");
        self.by_name.insert(self[id].name.clone(), id);
        id
    }

    pub fn predefine(&mut self, name: &str, value: i64) -> SymbolId {
        let id = self.named(name.as_bytes());
        self[id].is_temporary = true;
        self[id].defined_for = Some(if name.starts_with(".amdgcn.") {
            Layout::Descriptor
        } else {
            Layout::KernelCode
        });
        self[id].define(Definition::Variable(Term::Integer(value)));
        id
    }

    /// A symbol that cannot be found by its name.
    pub fn add_temporary(&mut self, name: &[u8]) -> SymbolId {
        self.name_bytes += name.len();
        self.all.push(Symbol {
            name: name.into(),
            is_temporary: true,
            ..Symbol::default()
        });
        SymbolId(NonZeroU32::MIN.saturating_add(self.all.len() as u32 - 1))
    }

    pub fn numbered_behind(&self, number: u64) -> Option<SymbolId> {
        self.numbered.get(&number)?.behind
    }

    pub fn numbered_ahead(&mut self, number: u64) -> SymbolId {
        let known = self.numbered.get(&number).and_then(|label| label.ahead);
        let id = known.unwrap_or_else(|| self.add_temporary(format!("{number}f").as_bytes()));
        self.numbered.entry(number).or_default().ahead = Some(id);
        id
    }

    /// The symbol that `number:` defines here.
    pub fn pass_numbered(&mut self, number: u64) -> SymbolId {
        let id = self.numbered_ahead(number);
        self.numbered.insert(
            number,
            Numbered {
                behind: Some(id),
                ahead: None,
            },
        );
        id
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = SymbolId> + use<> {
        (1..=self.all.len() as u32)
            .filter_map(NonZeroU32::new)
            .map(SymbolId)
    }

    /// An estimate, which includes each symbol's entries in the hash table and in the output.
    pub fn memory(&self) -> usize {
        self.all.len() * 2 * size_of::<Symbol>() + self.name_bytes
    }
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    #[inline]
    fn index(&self, id: SymbolId) -> &Symbol {
        &self.all[id.index()]
    }
}

impl IndexMut<SymbolId> for Symbols {
    #[inline]
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.all[id.index()]
    }
}
