//! Modules that share their symbols.

use crate::{
    Direction, Error, ErrorKind, Fault, Module,
    brig::{Linkage, Offset, Routine, RoutineKind, Variable},
    symbol,
};
use rustc_hash::FxHashMap;

/// A directive of one of a program's modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub module: usize,
    pub offset: Offset,
}

impl Id {
    /// Another directive of the same module.
    pub fn with(self, offset: Offset) -> Self {
        Self { offset, ..self }
    }
}

#[derive(Debug, Default)]
pub struct Program {
    /// For modules that name none. By default it is to nearest.
    pub(crate) rounding: Option<Direction>,
    pub(crate) modules: Vec<Module>,
    /// Each symbol's definition, or else its first declaration.
    symbols: FxHashMap<String, Id>,
}

impl Program {
    pub fn new(rounding: Option<Direction>) -> Self {
        Self {
            rounding,
            ..Self::default()
        }
    }

    /// After an error the program is as it was.
    pub fn add(&mut self, module: Module) -> Result<(), Error> {
        self.modules.push(module);
        match self.symbols_of(self.modules.len() - 1) {
            Ok(symbols) => self.symbols.extend(symbols),
            Err(error) => {
                self.modules.pop();
                return Err(error);
            }
        }
        Ok(())
    }

    /// The symbols that a module brings or defines.
    fn symbols_of(&self, module: usize) -> Result<FxHashMap<String, Id>, Error> {
        let own = &self.modules[module];
        let mut symbols = FxHashMap::default();
        for &offset in own.variables.keys().chain(own.routines.keys()) {
            let id = Id { module, offset };
            let Some(name) = self.symbol(id) else {
                continue;
            };
            let earlier = symbols.get(&name).or(self.symbols.get(&name)).copied();
            let cause = match earlier {
                Some(earlier) if !self.agree(earlier, id) => "is declared otherwise before",
                Some(earlier) if self.is_defined(earlier) && self.is_defined(id) => {
                    "is defined twice"
                }
                Some(_) if !self.is_defined(id) => continue,
                _ => {
                    symbols.insert(name, id);
                    continue;
                }
            };
            let fault = Fault(ErrorKind::Symbol, format!("`{name}` {cause}"));
            return Err(fault.at(format!("module `{}`, hsa_code+{offset:#x}", own.name)));
        }
        Ok(symbols)
    }

    fn agree(&self, one: Id, other: Id) -> bool {
        if let (Some(a), Some(b)) = (self.variable(one), self.variable(other)) {
            let shape = |v: &Variable| (v.segment, v.ty, v.is_array, v.is_const, v.is_per_agent);
            return shape(a) == shape(b) && (a.bytes == b.bytes || a.bytes.min(b.bytes) == 0);
        }
        let (Some(a), Some(b)) = (self.routine(one), self.routine(other)) else {
            return false;
        };
        let shape =
            |routine: &Routine| (routine.kind, routine.output.is_some(), routine.inputs.len());
        let pairs = a.output.iter().zip(&b.output);
        let mut pairs = pairs.chain(a.inputs.iter().zip(&b.inputs));
        shape(a) == shape(b) && pairs.all(|(&a, &b)| self.agree(one.with(a), other.with(b)))
    }

    pub(crate) fn variable(&self, id: Id) -> Option<&Variable> {
        self.modules[id.module].variables.get(&id.offset)
    }

    pub(crate) fn routine(&self, id: Id) -> Option<&Routine> {
        self.modules[id.module].routines.get(&id.offset)
    }

    fn is_defined(&self, id: Id) -> bool {
        self.variable(id).is_some_and(|own| own.is_definition)
            || self.routine(id).is_some_and(|own| own.is_definition)
    }

    /// The name in the code object of a variable or a routine of module scope.
    pub(crate) fn symbol(&self, id: Id) -> Option<String> {
        let (name, linkage) = match (self.variable(id), self.routine(id)) {
            (Some(own), _) if own.owner.is_none() => (&own.name, own.linkage),
            (_, Some(own)) if own.kind != RoutineKind::Signature => (&own.name, own.linkage),
            _ => return None,
        };
        Some(match linkage {
            Linkage::Program => name.clone(),
            _ => symbol::in_module(&self.modules[id.module].name, name),
        })
    }

    /// The one directive that stands for all declarations of the same thing.
    pub(crate) fn resolve(&self, id: Id) -> Id {
        self.symbol(id).map_or(id, |symbol| self.symbols[&symbol])
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (Id, &Variable)> {
        self.modules.iter().enumerate().flat_map(|(module, own)| {
            (own.variables.iter()).map(move |(&offset, found)| (Id { module, offset }, found))
        })
    }

    pub(crate) fn routines(&self) -> impl Iterator<Item = (Id, &Routine)> {
        self.modules.iter().enumerate().flat_map(|(module, own)| {
            (own.routines.iter()).map(move |(&offset, found)| (Id { module, offset }, found))
        })
    }
}
