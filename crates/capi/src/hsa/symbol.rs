//! The kernels and variables of a code object, whether it is loaded or not.

use super::{agent::Role, convert::*, table::Table};
use rustc_hash::FxHashMap;
use std::ffi::{c_char, c_void};
use wavesmith_hsaco::{
    self as hsaco, Binding, CodeObject, Field, KernelDescriptor, Layout, SymbolKind, SymbolPlace,
};
use wavesmith_runtime::abi::symbol_info::*;

pub struct Symbol {
    name: String,
    kind: Kind,
    /// Known once it is loaded.
    address: Option<u64>,
}

enum Kind {
    Kernel(Box<KernelDescriptor>),
    Variable {
        bytes: u32,
        alignment: u32,
        is_constant: bool,
        is_for_all_agents: bool,
    },
}

static IN_CODE_OBJECTS: Table<Symbol> = Table::new(Status::INVALID_CODE_SYMBOL);
static IN_EXECUTABLES: Table<Symbol> = Table::new(Status::INVALID_EXECUTABLE_SYMBOL);

impl Symbol {
    /// Those that ROCr would list. `base` is where the object is loaded.
    pub fn all_of(object: &CodeObject, base: Option<u64>) -> Vec<Self> {
        let symbol = |own: &hsaco::Symbol, kind| Self {
            name: own.name.to_owned(),
            kind,
            address: base.map(|base| base.wrapping_add(own.value)),
        };
        let kernels = object.kernels.iter();
        let kernels = kernels.map(|kernel| {
            symbol(
                &object.symbols[kernel.symbol],
                Kind::Kernel(kernel.descriptor.clone().into()),
            )
        });
        let variables = object.symbols.iter().filter_map(|own| {
            let SymbolPlace::Section(section) = own.place else {
                return None;
            };
            let section = &object.sections[section];
            let kind = Kind::Variable {
                bytes: own.size as u32,
                alignment: 1
                    << (own.value | section.alignment.max(1))
                        .trailing_zeros()
                        .min(31),
                is_constant: !section.flags.writable,
                is_for_all_agents: false,
            };
            let is_listed = own.kind == SymbolKind::Object
                && own.binding != Binding::Local
                && !own.name.ends_with(".kd");
            is_listed.then(|| symbol(own, kind))
        });
        kernels.chain(variables).collect()
    }

    /// A variable in the program's own memory.
    pub fn defined(name: String, address: u64, is_constant: bool, is_for_all_agents: bool) -> Self {
        let kind = Kind::Variable {
            bytes: 0,
            alignment: 0,
            is_constant,
            is_for_all_agents,
        };
        Self {
            name,
            kind,
            address: Some(address),
        }
    }

    pub fn is_for_all_agents(&self) -> bool {
        matches!(
            self.kind,
            Kind::Variable {
                is_for_all_agents: true,
                ..
            }
        )
    }

    fn describe(&self, attribute: u32) -> Option<Info> {
        const PROGRAM_LINKAGE: u32 = 1;
        Some(match (attribute, &self.kind) {
            (TYPE, kind) => number(matches!(kind, Kind::Kernel(_)).into()),
            (NAME_LENGTH, _) => number(self.name.len() as u32),
            (NAME, _) => Info::list(self.name.as_bytes()),
            (MODULE_NAME_LENGTH, _) => number(0),
            (MODULE_NAME, _) => Info::list::<u8>(&[]),
            (LINKAGE, _) => number(PROGRAM_LINKAGE),
            (IS_DEFINITION, _) => boolean(true),
            (AGENT, _) => Info::of(self.address.and(Some(Role::Device.handle()))?),
            (VARIABLE_ADDRESS | KERNEL_OBJECT, _) => Info::of(self.address?),
            (_, Kind::Kernel(descriptor)) => match attribute {
                KERNARG_SIZE => number(descriptor.kernarg_size()),
                KERNARG_ALIGNMENT if descriptor.layout() == Layout::KernelCode => {
                    number(1 << descriptor.get(Field::KernargAlignment).clamp(4, 31))
                }
                KERNARG_ALIGNMENT => number(16),
                GROUP_SEGMENT_SIZE => number(descriptor.group_segment_size()),
                PRIVATE_SEGMENT_SIZE => number(descriptor.private_segment_size()),
                DYNAMIC_CALLSTACK => boolean(descriptor.uses_dynamic_stack()),
                CALL_CONVENTION => number(0),
                _ => return None,
            },
            (
                _,
                &Kind::Variable {
                    bytes,
                    alignment,
                    is_constant,
                    is_for_all_agents,
                },
            ) => match attribute {
                VARIABLE_ALLOCATION => number(is_for_all_agents.into()),
                VARIABLE_SEGMENT => number(is_constant.into()),
                VARIABLE_ALIGNMENT => number(alignment),
                VARIABLE_SIZE => number(bytes),
                VARIABLE_IS_CONST => boolean(is_constant),
                _ => return None,
            },
        })
    }
}

/// The symbols of one code object or executable. Their handles last as long as it does.
pub struct Symbols {
    table: &'static Table<Symbol>,
    by_name: FxHashMap<String, u64>,
}

impl Symbols {
    pub fn for_code_object() -> Self {
        Self {
            table: &IN_CODE_OBJECTS,
            by_name: FxHashMap::default(),
        }
    }

    pub fn for_executable() -> Self {
        Self {
            table: &IN_EXECUTABLES,
            by_name: FxHashMap::default(),
        }
    }

    /// Adds all or none.
    pub fn add(&mut self, symbols: Vec<Symbol>) -> Result {
        let is_new = |symbol: &Symbol| !self.by_name.contains_key(&symbol.name);
        require(symbols.iter().all(is_new), Status::VARIABLE_ALREADY_DEFINED)?;
        for symbol in symbols {
            self.by_name
                .entry(symbol.name.clone())
                .or_insert_with(|| self.table.add(symbol));
        }
        Ok(())
    }

    /// A name within a module is `module::name`.
    pub unsafe fn find(&self, module: *const c_char, name: *const c_char) -> Result<u64> {
        let name = match text(module) {
            Ok(module) if !module.is_empty() => format!("{module}::{}", text(name)?),
            _ => text(name)?.into_owned(),
        };
        if !self.by_name.contains_key(&name) && self.by_name.contains_key(&format!("{name}.kd")) {
            eprintln!(
                "wavesmith: there is no symbol `{name}`; from code object version 3 on, that kernel is `{name}.kd`"
            );
        }
        self.by_name
            .get(&name)
            .copied()
            .ok_or(Status::INVALID_SYMBOL_NAME)
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.table
            .with(*self.by_name.get(name)?, |symbol| symbol.address)
            .ok()?
    }

    /// In the order in which they were added.
    pub fn handles(&self, is_wanted: impl Fn(&Symbol) -> bool) -> Vec<u64> {
        let mut handles: Vec<_> = self.by_name.values().copied().collect();
        handles.retain(|&handle| self.table.with(handle, |symbol| is_wanted(symbol)) == Ok(true));
        handles.sort_unstable();
        handles
    }
}

impl Drop for Symbols {
    fn drop(&mut self) {
        self.by_name
            .values()
            .for_each(|&handle| drop(self.table.remove(handle)));
    }
}

/// Gets the executable or code object, then the symbol or loaded code object.
pub type MemberVisitor = Option<unsafe extern "C" fn(u64, u64, UserData) -> Status>;

pub unsafe fn visit_members(
    owner: u64,
    members: Vec<u64>,
    visitor: MemberVisitor,
    data: UserData,
) -> Result {
    let visitor = given(visitor)?;
    visit(members, |member| visitor(owner, member, data))
}

entry_points! {
    fn hsa_code_symbol_get_info(symbol: u64, attribute: u32, value: *mut c_void) {
        put_info(value, IN_CODE_OBJECTS.find(symbol)?.describe(attribute))
    }

    fn hsa_executable_symbol_get_info(symbol: u64, attribute: u32, value: *mut c_void) {
        put_info(value, IN_EXECUTABLES.find(symbol)?.describe(attribute))
    }
}
