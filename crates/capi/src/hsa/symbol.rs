//! The kernels and variables of a code object, whether it is loaded or not.

use super::{agent::Role, convert::*, table::Table};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ffi::{c_char, c_void};
use wavesmith_hsaco::{
    self as hsaco, Binding, CodeObject, Field, KernelDescriptor, Layout, SymbolKind, SymbolPlace,
};
use wavesmith_hsail::symbol::{self as hsail, Home};
use wavesmith_runtime::abi::symbol_info::*;

pub struct Symbol {
    name: String,
    kind: Kind,
    /// Known once it is loaded.
    address: Option<u64>,
    /// The GPU that it is loaded on, or defined for. Each can have its own symbol of one name.
    gpu: Option<Role>,
}

enum Kind {
    Kernel {
        descriptor: Box<KernelDescriptor>,
        kernarg_bytes: u32,
        kernarg_alignment: u32,
    },
    IndirectFunction,
    Variable {
        bytes: u32,
        alignment: u32,
        is_constant: bool,
        home: Home,
    },
}

static IN_CODE_OBJECTS: Table<Symbol> = Table::new(Status::INVALID_CODE_SYMBOL);
static IN_EXECUTABLES: Table<Symbol> = Table::new(Status::INVALID_EXECUTABLE_SYMBOL);

impl Symbol {
    /// Those that ROCr would list. `place` has the GPU and the address at which the object is loaded.
    pub fn all_of(object: &CodeObject, place: Option<(Role, u64)>) -> Vec<Self> {
        let symbol = |own: &hsaco::Symbol, kind| Self {
            name: own.name.to_owned(),
            kind,
            address: place.map(|(_, base)| base.wrapping_add(own.value)),
            gpu: place.map(|(gpu, _)| gpu),
        };
        let has_hsail = object
            .kernels
            .iter()
            .any(|kernel| hsail::is_hsail(kernel.name));
        let metadata = has_hsail
            .then(|| object.metadata().ok())
            .flatten()
            .unwrap_or_default();
        let alignments: FxHashMap<_, _> = (metadata.kernels.iter())
            .map(|kernel| (kernel.kernel_name(), kernel.kernarg_alignment))
            .collect();
        let kernels = object.kernels.iter().map(|kernel| {
            let (own, descriptor) = (&object.symbols[kernel.symbol], &kernel.descriptor);
            // HSAIL's kernels have no `.kd`, and its kernarg segments come in steps of 16 bytes.
            let (name, step) = match hsail::is_hsail(kernel.name) {
                true => (kernel.name, 16),
                false => (own.name, 1),
            };
            let kind = Kind::Kernel {
                descriptor: descriptor.clone().into(),
                kernarg_bytes: descriptor
                    .kernarg_size()
                    .checked_next_multiple_of(step)
                    .unwrap_or(u32::MAX),
                kernarg_alignment: match descriptor.layout() {
                    Layout::KernelCode => 1 << descriptor.get(Field::KernargAlignment).clamp(4, 31),
                    Layout::Descriptor => alignments.get(name).map_or(16, |&own| own.max(16)),
                },
            };
            symbol(&hsaco::Symbol { name, ..*own }, kind)
        });
        let functions = object.symbols.iter().filter(|own| {
            own.kind == SymbolKind::Function
                && own.binding != Binding::Local
                && hsail::is_hsail(own.name)
                && !alignments.contains_key(own.name)
        });
        let functions = functions.map(|own| symbol(own, Kind::IndirectFunction));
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
                home: match section.flags.writable {
                    _ if hsail::is_hsail(own.name) => Home::of_section(section.name),
                    true => Home::Agent,
                    false => Home::Readonly,
                },
            };
            let is_listed = own.kind == SymbolKind::Object
                && own.binding != Binding::Local
                && !own.name.ends_with(".kd");
            is_listed.then(|| symbol(own, kind))
        });
        kernels.chain(functions).chain(variables).collect()
    }

    /// A variable in the program's own memory.
    pub fn defined(name: String, address: u64, home: Home, gpu: Option<Role>) -> Self {
        let kind = Kind::Variable {
            bytes: 0,
            alignment: 0,
            is_constant: home == Home::Readonly,
            home,
        };
        Self {
            name,
            kind,
            address: Some(address),
            gpu,
        }
    }

    pub fn is_for_all_agents(&self) -> bool {
        matches!(
            self.kind,
            Kind::Variable {
                home: Home::Program,
                ..
            }
        )
    }

    /// Whether it is the one that `agent` means by its name. With no agent given, any is.
    pub fn serves(&self, agent: Option<Role>) -> bool {
        agent.is_none() || self.gpu.is_none() || self.gpu == agent || self.is_for_all_agents()
    }

    fn describe(&self, attribute: u32) -> Option<Info> {
        let (module, name) = hsail::split(&self.name);
        Some(match (attribute, &self.kind) {
            (TYPE, Kind::Variable { .. }) => number(0),
            (TYPE, Kind::Kernel { .. }) => number(1),
            (TYPE, Kind::IndirectFunction) => number(2),
            (NAME_LENGTH, _) => number(name.len() as u32),
            (NAME, _) => Info::list(name.as_bytes()),
            (MODULE_NAME_LENGTH, _) => number(module.unwrap_or_default().len() as u32),
            (MODULE_NAME, _) => Info::list(module.unwrap_or_default().as_bytes()),
            (LINKAGE, _) => number(module.is_none().into()),
            (IS_DEFINITION, _) => boolean(true),
            (AGENT, _) => Info::of(self.address.map(|_| self.gpu.map_or(0, Role::handle))?),
            (VARIABLE_ADDRESS | KERNEL_OBJECT | INDIRECT_FUNCTION_OBJECT, _) => {
                Info::of(self.address?)
            }
            (CODE_FUNCTION_CONVENTION | FUNCTION_CONVENTION, Kind::IndirectFunction) => number(0),
            (_, Kind::IndirectFunction) => return None,
            (
                _,
                Kind::Kernel {
                    descriptor,
                    kernarg_bytes,
                    kernarg_alignment,
                },
            ) => match attribute {
                KERNARG_SIZE => number(*kernarg_bytes),
                KERNARG_ALIGNMENT => number(*kernarg_alignment),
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
                    home,
                },
            ) => match attribute {
                VARIABLE_ALLOCATION => number((home == Home::Program).into()),
                VARIABLE_SEGMENT => number((home == Home::Readonly).into()),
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
    by_name: FxHashMap<String, SmallVec<[u64; 1]>>,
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
        let is_new = |symbol: &Symbol| self.named(&symbol.name, symbol.gpu).is_none();
        require(symbols.iter().all(is_new), Status::VARIABLE_ALREADY_DEFINED)?;
        for symbol in symbols {
            if self.named(&symbol.name, symbol.gpu).is_none() {
                let handles = self.by_name.entry(symbol.name.clone()).or_default();
                handles.push(self.table.add(symbol));
            }
        }
        Ok(())
    }

    fn named(&self, name: &str, agent: Option<Role>) -> Option<u64> {
        let serves = |&handle: &u64| self.table.with(handle, |it| it.serves(agent)) == Ok(true);
        self.by_name.get(name)?.iter().copied().find(serves)
    }

    /// A name within a module is `module::name`.
    pub unsafe fn find(
        &self,
        module: *const c_char,
        name: *const c_char,
        agent: Option<Role>,
    ) -> Result<u64> {
        let name = match text(module) {
            Ok(module) if !module.is_empty() => hsail::in_module(&module, &text(name)?),
            _ => text(name)?.into_owned(),
        };
        if !self.by_name.contains_key(&name) && self.by_name.contains_key(&format!("{name}.kd")) {
            warn(format!(
                "there is no symbol `{name}`; from code object version 3 on, that kernel is `{name}.kd`"
            ));
        }
        self.named(&name, agent).ok_or(Status::INVALID_SYMBOL_NAME)
    }

    pub fn address_of(&self, name: &str, gpu: Role) -> Option<u64> {
        self.table
            .with(self.named(name, Some(gpu))?, |symbol| symbol.address)
            .ok()?
    }

    /// In the order in which they were added.
    pub fn handles(&self, is_wanted: impl Fn(&Symbol) -> bool) -> Vec<u64> {
        let mut handles: Vec<_> = self.by_name.values().flatten().copied().collect();
        handles.retain(|&handle| self.table.with(handle, |symbol| is_wanted(symbol)) == Ok(true));
        handles.sort_unstable();
        handles
    }
}

impl Drop for Symbols {
    fn drop(&mut self) {
        self.by_name
            .values()
            .flatten()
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
