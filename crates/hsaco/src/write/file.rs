//! What both kinds of ELF file share: the header, the section headers and the tables.

use crate::elf::{ELFOSABI_AMDGPU_HSA, STT_AMDGPU_HSA_KERNEL};
use crate::{
    Binding, Relocation, SectionFlags, SectionKind, Symbol, SymbolKind, SymbolPlace, Version,
};
use object::{I64, LittleEndian as Le, U16, U32, U64, bytes_of, bytes_of_slice, elf};
use wavesmith_isa::Target;

pub(super) type ProgramHeader = elf::ProgramHeader64<Le>;
pub(super) const HEADER_SIZE: u64 = size_of::<elf::FileHeader64<Le>>() as u64;
pub(super) const ENTRY_SIZE: u64 = size_of::<elf::Sym64<Le>>() as u64;
pub(super) const PAGE: u64 = 0x1000;

#[derive(Default)]
pub(super) struct FileSection {
    pub name: String,
    pub kind: elf::SectionType,
    pub flags: SectionFlags,
    pub in_group: bool,
    pub alignment: u64,
    pub data: Vec<u8>,
    pub size: u64,
    pub address: u64,
    /// Zero leaves the choice to [`write`].
    pub offset: u64,
    pub link: u32,
    pub info: u32,
}

impl FileSection {
    pub fn table(name: &str, kind: elf::SectionType, data: Vec<u8>) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            alignment: match kind {
                elf::SHT_STRTAB => 1,
                elf::SHT_NOTE | elf::SHT_HASH | elf::SHT_GROUP => 4,
                _ => 8,
            },
            size: data.len() as u64,
            data,
            ..Self::default()
        }
    }

    pub fn allocated(mut self) -> Self {
        self.flags.allocated = true;
        self
    }

    pub fn like(name: &str, kind: SectionKind, flags: SectionFlags) -> Self {
        Self {
            name: name.to_owned(),
            kind: kind.to_elf(),
            flags,
            alignment: 1,
            ..Self::default()
        }
    }

    pub fn header(&self, name: u32) -> elf::SectionHeader64<Le> {
        let flags = [
            (self.flags.allocated, elf::SHF_ALLOC),
            (self.flags.writable, elf::SHF_WRITE),
            (self.flags.executable, elf::SHF_EXECINSTR),
            (self.in_group, elf::SHF_GROUP),
            (
                self.kind == elf::SHT_RELA && self.info != 0,
                elf::SHF_INFO_LINK,
            ),
        ];
        let flags = flags.iter().filter(|(set, _)| *set).map(|(_, flag)| flag.0);
        let entry_size = match self.kind {
            elf::SHT_SYMTAB | elf::SHT_DYNSYM | elf::SHT_RELA => ENTRY_SIZE,
            elf::SHT_DYNAMIC => 16,
            elf::SHT_HASH | elf::SHT_GROUP => 4,
            _ => 0,
        };
        elf::SectionHeader64 {
            sh_name: U32::new(Le, name),
            sh_type: U32::new(Le, self.kind),
            sh_flags: U64::new(Le, elf::SectionFlags(flags.sum())),
            sh_addr: U64::new(Le, self.address),
            sh_offset: U64::new(Le, self.offset),
            sh_size: U64::new(Le, self.size),
            sh_link: U32::new(Le, self.link),
            sh_info: U32::new(Le, self.info),
            sh_addralign: U64::new(Le, self.alignment),
            sh_entsize: U64::new(Le, entry_size),
        }
    }
}

/// Appends a name to a string table, and returns its offset.
pub(super) fn add_string(table: &mut Vec<u8>, name: &str) -> u32 {
    if name.is_empty() {
        return 0;
    }
    let offset = table.len() as u32;
    table.extend(name.as_bytes());
    table.push(0);
    offset
}

/// A symbol table and its string table. Locals come first, and places hold ELF section indices.
pub(super) fn symbol_table<'a>(symbols: impl Iterator<Item = Symbol<'a>>) -> (Vec<u8>, Vec<u8>) {
    let (mut table, mut strings) = (vec![0; ENTRY_SIZE as usize], vec![0]);
    for symbol in symbols {
        let mut entry = elf::Sym64 {
            st_name: U32::new(Le, add_string(&mut strings, symbol.name)),
            st_info: Default::default(),
            st_other: elf::SymbolOther(symbol.visibility as u8),
            st_shndx: U16::new(
                Le,
                match symbol.place {
                    SymbolPlace::Undefined => elf::SHN_UNDEF,
                    SymbolPlace::Absolute => elf::SHN_ABS,
                    SymbolPlace::Section(index) => elf::SymbolSection(index as u16),
                },
            ),
            st_value: U64::new(Le, symbol.value),
            st_size: U64::new(Le, symbol.size),
        };
        entry.set_st_info(
            match symbol.binding {
                Binding::Local => elf::STB_LOCAL,
                Binding::Global => elf::STB_GLOBAL,
                Binding::Weak => elf::STB_WEAK,
            },
            match symbol.kind {
                SymbolKind::Untyped => elf::STT_NOTYPE,
                SymbolKind::Object => elf::STT_OBJECT,
                SymbolKind::Function => elf::STT_FUNC,
                SymbolKind::Section => elf::STT_SECTION,
                SymbolKind::File => elf::STT_FILE,
                SymbolKind::Kernel => STT_AMDGPU_HSA_KERNEL,
            },
        );
        table.extend(bytes_of(&entry));
    }
    (table, strings)
}

/// Appends `.symtab` and `.strtab`, for symbols whose locals come first.
pub(super) fn push_static_symbols(sections: &mut Vec<FileSection>, symbols: &[Symbol]) {
    let (table, strings) = symbol_table(symbols.iter().copied());
    sections.push(FileSection {
        link: sections.len() as u32 + 2,
        info: symbols.partition_point(|symbol| symbol.binding == Binding::Local) as u32 + 1,
        ..FileSection::table(".symtab", elf::SHT_SYMTAB, table)
    });
    sections.push(FileSection::table(".strtab", elf::SHT_STRTAB, strings));
}

/// `table_index` gives a symbol's index in the table that the relocations refer to.
pub(super) fn relocation_table(relocations: &[Relocation], table_index: &[u32]) -> Vec<u8> {
    let mut table = Vec::with_capacity(relocations.len() * ENTRY_SIZE as usize);
    for relocation in relocations {
        let symbol = relocation.symbol.map_or(0, |symbol| table_index[symbol]);
        let kind = elf::RelocationType(relocation.kind as u32);
        table.extend(bytes_of(&elf::Rela64 {
            r_offset: U64::new(Le, relocation.offset),
            r_info: elf::Rela64::r_info(Le, false, symbol, kind),
            r_addend: I64::new(Le, relocation.addend),
        }));
    }
    table
}

/// Each symbol's index in a table that lists those of `order`, after its null entry.
pub(super) fn table_indices(order: &[usize], symbol_count: usize) -> Vec<u32> {
    let mut indices = vec![0; symbol_count];
    for (&symbol, index) in order.iter().zip(1..) {
        indices[symbol] = index;
    }
    indices
}

/// The whole file. Section `i` gets ELF index `i + 1`; offsets already chosen must ascend.
pub(super) fn write(
    (version, target): (Version, Target),
    kind: elf::FileType,
    program_headers: &[ProgramHeader],
    mut sections: Vec<FileSection>,
) -> Vec<u8> {
    let mut strings = vec![0];
    let names = sections
        .iter()
        .map(|s| s.name.as_str())
        .chain([".shstrtab"]);
    let names: Vec<_> = names.map(|name| add_string(&mut strings, name)).collect();
    sections.push(FileSection::table("", elf::SHT_STRTAB, strings));

    let mut file = Vec::with_capacity(sections.iter().map(|s| s.data.len() + 512).sum());
    file.resize(HEADER_SIZE as usize, 0);
    file.extend(bytes_of_slice(program_headers));
    let mut headers = vec![FileSection::default().header(0)];
    for (mut section, name) in sections.into_iter().zip(names) {
        if section.offset == 0 {
            section.offset = (file.len() as u64).next_multiple_of(section.alignment.min(PAGE));
        }
        if section.kind != elf::SHT_NOBITS {
            file.resize(section.offset as usize, 0);
            file.extend(&section.data);
        }
        headers.push(section.header(name));
    }
    file.resize(file.len().next_multiple_of(8), 0);
    let if_loadable = |value| if program_headers.is_empty() { 0 } else { value };
    let header = elf::FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: ELFOSABI_AMDGPU_HSA,
            abi_version: version.number() as u8 - 2,
            padding: [0; _],
        },
        e_type: U16::new(Le, kind),
        e_machine: U16::new(Le, elf::EM_AMDGPU),
        e_version: U32::new(Le, 1),
        e_entry: U64::new(Le, 0),
        e_phoff: U64::new(Le, if_loadable(HEADER_SIZE)),
        e_shoff: U64::new(Le, file.len() as u64),
        e_flags: U32::new(Le, elf::FileFlags(version.flags(target))),
        e_ehsize: U16::new(Le, HEADER_SIZE as u16),
        e_phentsize: U16::new(Le, if_loadable(size_of::<ProgramHeader>() as u64) as u16),
        e_phnum: U16::new(Le, program_headers.len() as u16),
        e_shentsize: U16::new(Le, size_of_val(&headers[0]) as u16),
        e_shnum: U16::new(Le, headers.len() as u16),
        e_shstrndx: U16::new(Le, elf::SymbolSection(headers.len() as u16 - 1)),
    };
    file[..HEADER_SIZE as usize].copy_from_slice(bytes_of(&header));
    file.extend(bytes_of_slice(&headers));
    file
}
