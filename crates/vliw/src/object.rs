//! LLVM's object format for these chips: a relocatable ELF32 file that Mesa loads as it is.
//!
//! `.text` holds the kernels and their constants. `.AMDGPU.config` has, for each function in turn,
//! pairs of a hardware register and its value. Nothing describes the arguments.

use crate::KERNEL_ALIGNMENT;
use object::LittleEndian as Le;
use object::elf;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use wavesmith_isa::{Target, VLIW_PROCESSORS};

pub(crate) const TEXT: &str = ".text";
pub(crate) const CONFIG: &str = ".AMDGPU.config";
pub(crate) const PROGRAM_RESOURCES: u32 = 0x288d4;
pub(crate) const SHADER_CONTROL: u32 = 0x2880c;
pub(crate) const LDS_ALLOCATION: u32 = 0x288e8;
pub(crate) const ABSOLUTE_32: u32 = 6;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObjectError {
    #[error("{0}")]
    Damaged(String),
    #[error("EF_AMDGPU_MACH {0:#x}")]
    UnknownProcessor(u32),
}

fn damaged<T: ToString>(cause: T) -> ObjectError {
    ObjectError::Damaged(cause.to_string())
}

/// What the hardware sets aside for a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub registers: u8,
    pub stack_entries: u8,
    pub lds_bytes: u32,
}

/// A place in `.text`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub offset: u32,
    pub size: u32,
    pub is_global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    pub symbol: Symbol<'a>,
    pub resources: Resources,
}

impl Function<'_> {
    /// From version 21 on, clang gives each kernel a twin for other functions to call.
    pub fn is_kernel(&self) -> bool {
        self.symbol.is_global && !self.symbol.name.starts_with("__clang_ocl_kern_imp_")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object<'a> {
    pub target: Target,
    pub text: &'a [u8],
    /// In order. Each is aligned, lies in `text` and overlaps no other.
    pub functions: Vec<Function<'a>>,
    pub variables: Vec<Symbol<'a>>,
    /// In order, the dwords of `text` that hold an offset into it: where, and that offset.
    pub addresses: Vec<(u32, u32)>,
    /// The contents of [`Object::SIGNATURES`].
    pub signatures: Option<&'a [u8]>,
}

impl<'a> Object<'a> {
    /// A section that our OpenCL driver adds: its kernels' arguments, as the YAML of an hsaco's metadata.
    pub const SIGNATURES: &'static str = ".AMDGPU.signatures";

    pub fn is_one(bytes: &[u8]) -> bool {
        let header = elf::FileHeader32::<Le>::parse(bytes);
        header.is_ok_and(|header| header.e_machine(Le) == elf::EM_AMDGPU)
    }

    pub fn parse(bytes: &'a [u8]) -> Result<Self, ObjectError> {
        let header = elf::FileHeader32::<Le>::parse(bytes).map_err(damaged)?;
        let mach = header.e_flags(Le).0 & 0xff;
        let processor = (VLIW_PROCESSORS.iter()).find(|it| u32::from(it.elf_mach) == mach);
        let target = Target::new(processor.ok_or(ObjectError::UnknownProcessor(mach))?);
        let sections = header.sections(Le, bytes).map_err(damaged)?;
        let section = |name: &str| {
            let found = sections.section_by_name(Le, name.as_bytes());
            let read = found.map(|(index, header)| Ok((index, header.data(Le, bytes)?)));
            read.transpose().map_err(damaged::<object::Error>)
        };
        let (text_index, text) = section(TEXT)?.ok_or_else(|| damaged("it has no .text"))?;
        let mut object = Self {
            target,
            text,
            functions: Vec::new(),
            variables: Vec::new(),
            addresses: Vec::new(),
            signatures: section(Self::SIGNATURES)?.map(|(_, data)| data),
        };

        let symbols = (sections.symbols(Le, bytes, elf::SHT_SYMTAB)).map_err(damaged)?;
        let name = |symbol| {
            let name = symbols.symbol_name(Le, symbol).map_err(damaged)?;
            str::from_utf8(name).map_err(|_| damaged("a name is not UTF-8"))
        };
        let is_in_text =
            |symbol: &elf::Sym32<Le>| usize::from(symbol.st_shndx(Le).0) == text_index.0;
        let mut functions = Vec::new();
        for symbol in symbols.iter().filter(|symbol| is_in_text(symbol)) {
            let list = match symbol.st_type() {
                elf::STT_FUNC => &mut functions,
                elf::STT_OBJECT => &mut object.variables,
                _ => continue,
            };
            let found = Symbol {
                name: name(symbol)?,
                offset: symbol.st_value(Le),
                size: symbol.st_size(Le),
                is_global: symbol.st_bind() != elf::STB_LOCAL,
            };
            if u64::from(found.offset) + u64::from(found.size) > text.len() as u64 {
                return Err(damaged(format!("`{}` lies outside .text", found.name)));
            }
            list.push(found);
        }
        object.variables.sort_by_key(|symbol| symbol.offset);
        object.add_functions(functions, section(CONFIG)?.map_or(&[], |(_, data)| data))?;

        let mut tables = sections.iter().filter(|header| {
            header.sh_type(Le) == elf::SHT_REL && header.sh_info(Le) as usize == text_index.0
        });
        let table = tables.next().map(|header| header.rel(Le, bytes));
        let table = table.transpose().map_err(damaged)?.flatten();
        for entry in table.map_or(&[][..], |(entries, _)| entries) {
            let index = object::SymbolIndex(entry.r_sym(Le) as usize);
            let (symbol, offset) = (
                symbols.symbol(index).map_err(damaged)?,
                entry.r_offset.get(Le),
            );
            let addend = text.get(offset as usize..).and_then(<[u8]>::first_chunk);
            let addend = addend.ok_or_else(|| damaged("a relocation lies outside .text"))?;
            if !is_in_text(symbol) || entry.r_type(Le).0 != ABSOLUTE_32 {
                let name = name(symbol)?;
                return Err(damaged(format!("its reference to `{name}` needs a linker")));
            }
            let value = symbol
                .st_value(Le)
                .wrapping_add(u32::from_le_bytes(*addend));
            object.addresses.push((offset, value));
        }
        object.addresses.sort_unstable();
        Ok(object)
    }

    fn add_functions(
        &mut self,
        mut all: Vec<Symbol<'a>>,
        config: &[u8],
    ) -> Result<(), ObjectError> {
        all.sort_by_key(|symbol| (symbol.offset, !symbol.is_global));
        all.dedup_by_key(|symbol| symbol.offset);
        let mut records: Vec<Resources> = Vec::new();
        for pair in config.as_chunks::<8>().0 {
            let [register, value] = [0, 1].map(|at| u32::from_le_bytes(pair.as_chunks().0[at]));
            match (register, records.last_mut()) {
                (PROGRAM_RESOURCES, _) => records.push(Resources {
                    registers: value as u8,
                    stack_entries: (value >> 8) as u8,
                    lds_bytes: 0,
                }),
                (LDS_ALLOCATION, Some(record)) => record.lds_bytes = value.saturating_mul(4),
                _ => {}
            }
        }
        if records.len() != all.len() {
            let (records, functions) = (records.len(), all.len());
            return Err(damaged(format!(
                "{CONFIG} describes {records} compute kernels, and it has {functions} functions"
            )));
        }
        let mut end = 0;
        for (symbol, resources) in all.into_iter().zip(records) {
            if symbol.offset < end || !symbol.offset.is_multiple_of(KERNEL_ALIGNMENT) {
                return Err(damaged(format!(
                    "`{}` overlaps another function, or is not aligned to {KERNEL_ALIGNMENT} bytes",
                    symbol.name
                )));
            }
            end = symbol.offset + symbol.size;
            self.functions.push(Function { symbol, resources });
        }
        Ok(())
    }

    pub fn code_of(&self, function: &Function) -> &'a [u8] {
        &self.text[function.symbol.offset as usize..][..function.symbol.size as usize]
    }

    /// `text` with its addresses filled in.
    pub fn linked_text(&self) -> Vec<u8> {
        let mut text = self.text.to_vec();
        for &(offset, value) in &self.addresses {
            text[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        text
    }

    /// The variable that an offset lies in or after, and how far.
    pub fn variable_at(&self, offset: u32) -> Option<(usize, u32)> {
        let after = self.variables.partition_point(|it| it.offset <= offset);
        let index = after.checked_sub(1)?;
        Some((index, offset - self.variables[index].offset))
    }
}
