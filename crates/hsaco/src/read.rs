//! Reads a code object. Names and contents are borrowed from the file, and metadata is decoded
//! only when asked for.

use crate::elf::{ELFOSABI_AMDGPU_HSA, STT_AMDGPU_HSA_KERNEL};
use crate::{
    Binding, Document, Error, FileKind, KernelDescriptor, Layout, Metadata, Note, Relocation,
    RelocationKind, Section, SectionFlags, SectionKind, Segment, Symbol, SymbolKind, SymbolPlace,
    Version, Visibility,
};
use object::LittleEndian as Le;
use object::elf;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use rustc_hash::FxHashMap;
use wavesmith_isa::Target;

type Header = elf::FileHeader64<Le>;

/// The most memory that a loaded code object may span.
pub const MAX_IMAGE_BYTES: u64 = 4 << 30;

pub fn is_elf(bytes: &[u8]) -> bool {
    bytes.starts_with(&elf::ELFMAG)
}

#[derive(Clone, Debug)]
pub struct Kernel<'a> {
    /// Without `.kd`.
    pub name: &'a str,
    /// The symbol of its descriptor, as an index into the object's symbols.
    pub symbol: usize,
    pub descriptor_address: u64,
    /// The address of its first instruction.
    pub entry_address: u64,
    pub descriptor: KernelDescriptor,
}

#[derive(Clone, Debug)]
pub struct CodeObject<'a> {
    pub bytes: &'a [u8],
    pub kind: FileKind,
    pub version: Version,
    /// With the first kernel's wave size.
    pub target: Target,
    /// Each lies below [`Self::image_size`].
    pub segments: Vec<Segment<'a>>,
    /// By ELF section index, so the first is the null section.
    pub sections: Vec<Section<'a>>,
    /// The static and the dynamic symbols, each once.
    pub symbols: Vec<Symbol<'a>>,
    /// What the loader patches. Each place lies below [`Self::image_size`].
    pub dynamic_relocations: Vec<Relocation>,
    pub notes: Vec<Note<'a>>,
    /// In the order of their descriptors.
    pub kernels: Vec<Kernel<'a>>,
}

impl<'a> CodeObject<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if wavesmith_vliw::Object::is_one(bytes) {
            return crate::vliw::parse(bytes);
        }
        let header = parse_header(bytes)?;
        let table = header.sections(Le, bytes).map_err(Error::damaged)?;
        if table.is_empty() {
            return Err(Error::damaged("it has no section headers"));
        }
        let sections = read_sections(&table, bytes)?;
        let notes = read_notes(&table, bytes)?;
        let version = Version::from_number(u32::from(header.e_ident.abi_version) + 2)?;
        let isa = find_note(&notes, Note::ISA_V2)
            .filter(|_| version == Version::V2)
            .and_then(|data| data.get(4..16))
            .map(|data| [0, 1, 2].map(|i| u32::from_le_bytes(data.as_chunks().0[i])));
        let mut object = Self {
            bytes,
            kind: match header.e_type(Le) {
                elf::ET_DYN => FileKind::Loadable,
                elf::ET_REL => FileKind::Relocatable,
                other => return Err(Error::damaged(format!("its ELF type is {}", other.0))),
            },
            version,
            target: (version.target_of_flags(header.e_flags(Le).0, isa))
                .map_err(|error| Version::name_unknown(error, bytes))?,
            segments: read_segments(header, bytes)?,
            sections,
            symbols: Vec::new(),
            dynamic_relocations: Vec::new(),
            notes,
            kernels: Vec::new(),
        };
        object.read_symbols_and_relocations(&table)?;
        object.find_kernels()?;
        if let Some(first) = object.kernels.first() {
            object.target = first.descriptor.target(object.target);
        }
        Ok(object)
    }

    /// The bytes from address 0 to the end of the last segment.
    pub fn image_size(&self) -> u64 {
        let ends = self.segments.iter().map(|s| s.address + s.size);
        ends.max().unwrap_or(0)
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| section.name == name)
    }

    /// Finds a kernel by its name, with or without `.kd`.
    pub fn kernel(&self, name: &str) -> Option<&Kernel<'a>> {
        self.kernels
            .iter()
            .find(|kernel| kernel.name == name || self.symbols[kernel.symbol].name == name)
    }

    /// The contents of the first note with this owner and kind.
    pub fn note(&self, id: (&[u8], u32)) -> Option<&'a [u8]> {
        find_note(&self.notes, id)
    }

    /// The metadata as it is stored. An object linked from several has one document for each.
    pub fn documents(&self) -> Result<Vec<Document>, Error> {
        let decode = |note: &Note| match (note.owner, note.kind) {
            Note::METADATA => Some(Document::from_message_pack(note.data)),
            Note::METADATA_V2 => {
                let text = String::from_utf8_lossy(note.data);
                Some(Document::from_yaml(text.trim_end_matches('\0')))
            }
            _ => None,
        };
        let documents: Result<_, _> = self.notes.iter().filter_map(decode).collect();
        Ok(documents?)
    }

    /// Decodes the metadata of all kernels. Version 2 objects may have none.
    pub fn metadata(&self) -> Result<Metadata, Error> {
        let mut all = Metadata::default();
        for document in self.documents()? {
            let part = Metadata::from_document(&document)?;
            all.kernels.extend(part.kernels);
            all.printf.extend(part.printf);
        }
        Ok(all)
    }

    fn read_symbols_and_relocations(
        &mut self,
        table: &SectionTable<'a, Header>,
    ) -> Result<(), Error> {
        self.symbols = read_symbols(table, self.bytes, elf::SHT_SYMTAB)?;
        let static_count = self.symbols.len();
        let exported: FxHashMap<_, _> = (self.symbols.iter().zip(0..))
            .filter(|(symbol, _)| symbol.binding != Binding::Local)
            .map(|(symbol, index)| ((symbol.name, symbol.value), index))
            .collect();
        let mut dynamic = Vec::new();
        for symbol in read_symbols(table, self.bytes, elf::SHT_DYNSYM)? {
            let known = exported.get(&(symbol.name, symbol.value)).copied();
            dynamic.push(known.unwrap_or_else(|| {
                self.symbols.push(symbol);
                self.symbols.len() - 1
            }));
        }

        let image_size = self.image_size();
        for header in table.iter() {
            let Some((entries, _)) = header.rela(Le, self.bytes).map_err(Error::damaged)? else {
                continue;
            };
            let is_dynamic = self.kind == FileKind::Loadable;
            let (list, end) = if !is_dynamic {
                let section = (self.sections.get_mut(header.sh_info(Le) as usize))
                    .ok_or_else(|| Error::damaged("relocations name no section"))?;
                (&mut section.relocations, section.size)
            } else if header.sh_flags(Le).0 & elf::SHF_ALLOC.0 != 0 {
                (&mut self.dynamic_relocations, image_size)
            } else {
                continue;
            };
            for entry in entries {
                let number = entry.r_type(Le, false).0;
                if number == 0 {
                    continue;
                }
                let kind = RelocationKind::from_elf(number)
                    .ok_or_else(|| Error::damaged(format!("unknown relocation type {number}")))?;
                let offset = entry.r_offset.get(Le);
                if offset.saturating_add(kind.width() as u64) > end {
                    return Err(Error::damaged("a relocation lies outside the object"));
                }
                let symbol = match (entry.r_sym(Le, false) as usize).checked_sub(1) {
                    None => None,
                    Some(index) if is_dynamic && index < dynamic.len() => Some(dynamic[index]),
                    Some(index) if !is_dynamic && index < static_count => Some(index),
                    Some(_) => return Err(Error::damaged("a relocation names no symbol")),
                };
                list.push(Relocation {
                    offset,
                    kind,
                    symbol,
                    addend: entry.r_addend.get(Le),
                });
            }
        }
        Ok(())
    }

    fn find_kernels(&mut self) -> Result<(), Error> {
        let layout = Layout::of(self.version);
        // Until it is linked, a descriptor's entry offset is a relocation.
        let unlinked_entries: FxHashMap<_, _> = (self.sections.iter().enumerate())
            .flat_map(|(index, section)| section.relocations.iter().map(move |r| (index, r)))
            .filter(|(_, relocation)| relocation.kind == RelocationKind::Rel64)
            .filter_map(|(index, relocation)| {
                let entry = self.symbols[relocation.symbol?].value;
                let entry = entry.wrapping_add_signed(relocation.addend.wrapping_sub(16));
                Some(((index, relocation.offset.wrapping_sub(16)), entry))
            })
            .collect();
        for (index, symbol) in self.symbols.iter().enumerate() {
            let name = match (layout, symbol.kind) {
                (Layout::KernelCode, SymbolKind::Kernel) => Some(symbol.name),
                (Layout::Descriptor, SymbolKind::Object) => symbol.name.strip_suffix(".kd"),
                _ => None,
            };
            let (Some(name), SymbolPlace::Section(section_index)) = (name, symbol.place) else {
                continue;
            };
            let section = &self.sections[section_index];
            let offset = symbol.value.wrapping_sub(section.address) as usize;
            let bytes = section.data.get(offset..).unwrap_or_default();
            let descriptor = KernelDescriptor::parse(layout, bytes)?;
            let unlinked_entry = unlinked_entries.get(&(section_index, symbol.value));
            self.kernels.push(Kernel {
                name,
                symbol: index,
                descriptor_address: symbol.value,
                entry_address: (unlinked_entry.copied())
                    .unwrap_or(symbol.value.wrapping_add_signed(descriptor.entry_offset())),
                descriptor,
            });
        }
        self.kernels.sort_by_key(|kernel| kernel.descriptor_address);
        Ok(())
    }
}

fn parse_header(bytes: &[u8]) -> Result<&Header, Error> {
    if !is_elf(bytes) {
        return Err(Error::NotElf);
    }
    if let [_, _, _, _, class, order, ..] = bytes
        && (*class, *order) != (elf::ELFCLASS64.0, elf::ELFDATA2LSB.0)
    {
        return Err(Error::Foreign("a 32-bit or big-endian machine".into()));
    }
    let header = Header::parse(bytes).map_err(Error::damaged)?;
    match (header.e_machine(Le), header.e_ident.os_abi) {
        (elf::EM_AMDGPU, ELFOSABI_AMDGPU_HSA) => Ok(header),
        (elf::EM_AMDGPU, _) => Err(Error::Foreign("a driver other than HSA".into())),
        (elf::EM_X86_64, _) => Err(Error::Foreign("x86-64".into())),
        (machine, _) => Err(Error::Foreign(format!("machine {}", machine.0))),
    }
}

fn name(bytes: object::Result<&[u8]>) -> Result<&str, Error> {
    str::from_utf8(bytes.map_err(Error::damaged)?)
        .map_err(|_| Error::damaged("a name is not UTF-8"))
}

fn find_note<'a>(notes: &[Note<'a>], id: (&[u8], u32)) -> Option<&'a [u8]> {
    let note = notes.iter().find(|note| (note.owner, note.kind) == id)?;
    Some(note.data)
}

fn read_segments<'a>(header: &Header, bytes: &'a [u8]) -> Result<Vec<Segment<'a>>, Error> {
    let headers = header.program_headers(Le, bytes).map_err(Error::damaged)?;
    let loadable = headers.iter().filter(|h| h.p_type(Le) == elf::PT_LOAD);
    loadable
        .map(|header| {
            let (address, size) = (header.p_vaddr(Le), header.p_memsz(Le));
            let data = (header.data(Le, bytes).ok())
                .filter(|data| data.len() as u64 <= size)
                .ok_or_else(|| Error::damaged("a segment lies outside the file"))?;
            if address.saturating_add(size) > MAX_IMAGE_BYTES {
                return Err(Error::TooLarge {
                    what: "the loaded code object",
                    size: address.saturating_add(size),
                    limit: MAX_IMAGE_BYTES,
                });
            }
            Ok(Segment {
                address,
                size,
                alignment: header.p_align(Le),
                data,
                writable: header.p_flags(Le).0 & elf::PF_W.0 != 0,
                executable: header.p_flags(Le).0 & elf::PF_X.0 != 0,
            })
        })
        .collect()
}

fn read_sections<'a>(
    table: &SectionTable<'a, Header>,
    bytes: &'a [u8],
) -> Result<Vec<Section<'a>>, Error> {
    let mut unclaimed = bytes.len();
    let read = |header: &elf::SectionHeader64<Le>| {
        let has = |flag: elf::SectionFlags| header.sh_flags(Le).0 & flag.0 != 0;
        let data = match header.sh_type(Le) {
            elf::SHT_NULL => &[],
            _ => header.data(Le, bytes).map_err(Error::damaged)?,
        };
        // Sections that share bytes would let a small file cost any amount of work.
        unclaimed = (unclaimed.checked_sub(data.len()))
            .ok_or_else(|| Error::damaged("its sections overlap"))?;
        let (address, size) = (header.sh_addr(Le), header.sh_size(Le));
        if address.saturating_add(size) > MAX_IMAGE_BYTES {
            return Err(Error::damaged("a section lies outside the object"));
        }
        Ok(Section {
            name: name(table.section_name(Le, header))?,
            kind: SectionKind::from_elf(header.sh_type(Le)),
            flags: SectionFlags {
                allocated: has(elf::SHF_ALLOC),
                writable: has(elf::SHF_WRITE),
                executable: has(elf::SHF_EXECINSTR),
            },
            address,
            size,
            alignment: header.sh_addralign(Le).max(1),
            data,
            relocations: Vec::new(),
        })
    };
    table.iter().map(read).collect()
}

fn read_notes<'a>(
    table: &SectionTable<'a, Header>,
    bytes: &'a [u8],
) -> Result<Vec<Note<'a>>, Error> {
    let mut notes = Vec::new();
    for header in table.iter() {
        for note in header
            .notes(Le, bytes)
            .map_err(Error::damaged)?
            .into_iter()
            .flatten()
        {
            let note = note.map_err(Error::damaged)?;
            notes.push(Note {
                owner: note.name(),
                kind: note.n_type(Le).0,
                data: note.desc(),
            });
        }
    }
    Ok(notes)
}

/// Reads one symbol table, without its null entry.
fn read_symbols<'a>(
    sections: &SectionTable<'a, Header>,
    bytes: &'a [u8],
    kind: elf::SectionType,
) -> Result<Vec<Symbol<'a>>, Error> {
    let table = sections.symbols(Le, bytes, kind).map_err(Error::damaged)?;
    let read = |(index, symbol): (_, &elf::Sym64<Le>)| {
        let section = (table.symbol_section(Le, symbol, index)).map_err(Error::damaged)?;
        Ok(Symbol {
            name: name(table.symbol_name(Le, symbol))?,
            value: symbol.st_value(Le),
            size: symbol.st_size(Le),
            kind: match symbol.st_type() {
                elf::STT_OBJECT => SymbolKind::Object,
                elf::STT_FUNC => SymbolKind::Function,
                elf::STT_SECTION => SymbolKind::Section,
                elf::STT_FILE => SymbolKind::File,
                STT_AMDGPU_HSA_KERNEL => SymbolKind::Kernel,
                _ => SymbolKind::Untyped,
            },
            binding: match symbol.st_bind() {
                elf::STB_LOCAL => Binding::Local,
                elf::STB_WEAK => Binding::Weak,
                _ => Binding::Global,
            },
            visibility: match symbol.st_visibility() {
                elf::STV_INTERNAL => Visibility::Internal,
                elf::STV_HIDDEN => Visibility::Hidden,
                elf::STV_PROTECTED => Visibility::Protected,
                _ => Visibility::Default,
            },
            place: match section {
                Some(section) if section.0 < sections.len() => SymbolPlace::Section(section.0),
                Some(_) => return Err(Error::damaged("a symbol names no section")),
                None if symbol.is_absolute(Le) => SymbolPlace::Absolute,
                None => SymbolPlace::Undefined,
            },
        })
    };
    table.enumerate().skip(1).map(read).collect()
}
