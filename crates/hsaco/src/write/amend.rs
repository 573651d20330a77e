//! Adds sections to a linked code object, and moves nothing that it has.
//!
//! Linked code holds distances to other code and to data, and no longer says where. So all that is
//! new goes past the end, in the file and in memory, with new copies of the tables that must grow.

use super::file::{self, ENTRY_SIZE, FileSection, PAGE, ProgramHeader};
use super::{layout::program_header, lines::linked_table, push_metadata, push_note};
use crate::{
    Binding, CodeObject, Document, Error, Lines, Note, Relocation, Section, Symbol, SymbolPlace,
};
use object::read::elf::{Dyn, FileHeader, SectionHeader};
use object::{LittleEndian as Le, bytes_of, bytes_of_slice, elf};

/// Sections are counted as if the new ones followed the object's own.
#[derive(Default)]
pub struct Amendment<'a> {
    /// In the order of their addresses, which lie past the object's image.
    pub sections: Vec<Section<'a>>,
    /// Local ones.
    pub symbols: Vec<Symbol<'a>>,
    /// Takes the place of the object's symbol with this index.
    pub moved_symbol: Option<(usize, Symbol<'a>)>,
    /// For the loader. Their symbols are the object's.
    pub relocations: Vec<Relocation>,
    /// Bytes to write at an address of the object.
    pub overwritten: Option<(u64, &'a [u8])>,
    /// Takes the place of all that the object has.
    pub metadata: Vec<Document>,
    pub lines: Lines,
}

/// The file, and the headers that will be written after it.
struct Growing {
    file: Vec<u8>,
    sections: Vec<elf::SectionHeader64<Le>>,
    section_names: Vec<u8>,
    segments: Vec<ProgramHeader>,
    /// Of the image.
    end: u64,
}

impl CodeObject<'_> {
    /// This object, which is linked, with the amendment.
    pub fn amended(&self, amendment: &Amendment) -> Result<Vec<u8>, Error> {
        let mut header = *elf::FileHeader64::<Le>::parse(self.bytes).map_err(Error::damaged)?;
        let names_index = header.shstrndx(Le, self.bytes).map_err(Error::damaged)? as usize;
        let sections = header.section_headers(Le, self.bytes);
        let segments = header.program_headers(Le, self.bytes);
        let mut growing = Growing {
            file: self.bytes.to_vec(),
            sections: sections.map_err(Error::damaged)?.to_vec(),
            section_names: self.sections[names_index].data.to_vec(),
            segments: segments.map_err(Error::damaged)?.to_vec(),
            end: self.image_size(),
        };
        if let Some((address, bytes)) = amendment.overwritten {
            growing.overwrite(self, address, bytes)?;
        }
        for section in &amendment.sections {
            let new = FileSection {
                alignment: section.alignment,
                data: section.data.to_vec(),
                size: section.size,
                address: section.address,
                ..FileSection::like(section.name, section.kind, section.flags)
            };
            growing.put(None, new);
        }
        growing.put_notes(self, &amendment.metadata);
        growing.put_relocations(self, &amendment.relocations)?;
        growing.put_symbols(self, amendment);
        if !amendment.lines.rows.is_empty() {
            let table = linked_table(&amendment.lines).map_err(Error::damaged)?;
            let old = self.sections.iter().position(|it| it.name == ".debug_line");
            let data = [old.map_or(&[][..], |old| self.sections[old].data), &table].concat();
            growing.put(
                old,
                FileSection::table(".debug_line", elf::SHT_PROGBITS, data),
            );
        }
        let names = growing.section_names.clone();
        growing.put(
            Some(names_index),
            FileSection::table("", elf::SHT_STRTAB, names),
        );

        let Growing {
            mut file,
            sections,
            mut segments,
            ..
        } = growing;
        // The table of segments is no longer loaded, which nothing on a GPU needs it to be.
        segments.retain(|segment| segment.p_type.get(Le) != elf::PT_PHDR);
        segments.sort_by_key(|segment| segment.p_type.get(Le) != elf::PT_LOAD);
        if sections.len().max(segments.len()) > super::MAX_SECTIONS {
            return Err(Error::damaged(super::WriteError::TooManySections));
        }
        file.resize(file.len().next_multiple_of(8), 0);
        header.e_phoff.set(Le, file.len() as u64);
        header.e_phnum.set(Le, segments.len() as u16);
        file.extend(bytes_of_slice(&segments));
        // HIP takes the end of this table for the end of the file.
        header.e_shoff.set(Le, file.len() as u64);
        header.e_shnum.set(Le, sections.len() as u16);
        file.extend(bytes_of_slice(&sections));
        file[..size_of_val(&header)].copy_from_slice(bytes_of(&header));
        Ok(file)
    }
}

impl Growing {
    fn find(&self, kind: elf::SectionType) -> Option<usize> {
        let is_it = |section: &elf::SectionHeader64<Le>| section.sh_type(Le) == kind;
        self.sections.iter().position(is_it)
    }

    fn overwrite(&mut self, object: &CodeObject, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let place = (object.sections.iter().zip(&self.sections)).find_map(|(section, header)| {
            let offset = address.checked_sub(section.address)? as usize;
            let has_them = section.flags.allocated && offset + bytes.len() <= section.data.len();
            has_them.then(|| header.sh_offset(Le) as usize + offset)
        });
        let place = place.ok_or_else(|| Error::damaged("a descriptor lies in no section"))?;
        self.file[place..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    /// Writes a section in place of the one with index `old`, or as a new one, and returns its index.
    /// One that is loaded gets a segment to itself, and a new page unless it has an address.
    fn put(&mut self, old: Option<usize>, mut section: FileSection) -> usize {
        section.offset = (self.file.len() as u64).next_multiple_of(8);
        if section.flags.allocated {
            if section.address == 0 {
                section.address = self.end.next_multiple_of(PAGE);
            }
            section.offset += section.address.wrapping_sub(section.offset) % PAGE;
            self.end = section.address + section.size;
            self.add_segment(elf::PT_LOAD, &section, PAGE);
        }
        for (own, kind) in [
            (elf::SHT_NOTE, elf::PT_NOTE),
            (elf::SHT_DYNAMIC, elf::PT_DYNAMIC),
        ] {
            if section.kind == own {
                self.segments.retain(|old| old.p_type.get(Le) != kind);
                self.add_segment(kind, &section, section.alignment);
            }
        }
        self.file.resize(section.offset as usize, 0);
        self.file.extend(&section.data);
        match old {
            Some(old) => self.sections[old] = section.header(self.sections[old].sh_name(Le)),
            None => {
                let name = file::add_string(&mut self.section_names, &section.name);
                self.sections.push(section.header(name));
            }
        }
        old.unwrap_or(self.sections.len() - 1)
    }

    fn add_segment(&mut self, kind: elf::ProgramType, section: &FileSection, alignment: u64) {
        let place = [section.offset, section.address];
        let sizes = [section.data.len() as u64, section.size];
        (self.segments).push(program_header(kind, section.flags, place, sizes, alignment));
    }

    fn put_notes(&mut self, object: &CodeObject, metadata: &[Document]) {
        let mut notes = Vec::new();
        for note in &object.notes {
            if ![Note::METADATA, Note::METADATA_V2].contains(&(note.owner, note.kind)) {
                push_note(&mut notes, (note.owner, note.kind), note.data);
            }
        }
        push_metadata(&mut notes, object.version, metadata);
        for section in &mut self.sections {
            if section.sh_type(Le) == elf::SHT_NOTE {
                section.sh_size.set(Le, 0);
            }
        }
        if !notes.is_empty() {
            let table = FileSection::table(".note", elf::SHT_NOTE, notes).allocated();
            self.put(self.find(elf::SHT_NOTE), table);
        }
    }

    /// The index in the dynamic symbol table, and the offset in the file, of a symbol's entry.
    fn dynamic_symbol(&self, object: &CodeObject, name: &str) -> Option<(u32, usize)> {
        let index = self.find(elf::SHT_DYNSYM)?;
        let header = &self.sections[index];
        let strings = object.sections.get(header.sh_link(Le) as usize)?.data;
        let symbols = object::slice_from_all_bytes::<elf::Sym64<Le>>(object.sections[index].data);
        let wanted = [name.as_bytes(), b"\0"].concat();
        let at = symbols.ok()?.iter().position(|symbol| {
            let rest = strings.get(symbol.st_name.get(Le) as usize..);
            rest.is_some_and(|rest| rest.starts_with(&wanted))
        })?;
        let offset = header.sh_offset(Le) + at as u64 * ENTRY_SIZE;
        Some((at as u32, offset as usize))
    }

    fn put_relocations(&mut self, object: &CodeObject, new: &[Relocation]) -> Result<(), Error> {
        if new.is_empty() {
            return Ok(());
        }
        let lacks_tables = || Error::damaged("it lacks the tables that a loader reads");
        let mut indices = vec![0; object.symbols.len()];
        for symbol in new.iter().filter_map(|relocation| relocation.symbol) {
            let found = self.dynamic_symbol(object, object.symbols[symbol].name);
            indices[symbol] = found.ok_or_else(lacks_tables)?.0;
        }
        let (symbols, dynamic) = (self.find(elf::SHT_DYNSYM))
            .zip(self.find(elf::SHT_DYNAMIC))
            .ok_or_else(lacks_tables)?;
        let old = (self.find(elf::SHT_RELA)).filter(|&old| object.sections[old].flags.allocated);
        let mut table = old.map_or(Vec::new(), |old| object.sections[old].data.to_vec());
        table.extend(file::relocation_table(new, &indices));
        let table = FileSection {
            link: symbols as u32,
            ..FileSection::table(".rela.dyn", elf::SHT_RELA, table).allocated()
        };
        let index = self.put(old, table);

        let own = [
            (elf::DT_RELA, self.sections[index].sh_addr(Le)),
            (elf::DT_RELASZ, self.sections[index].sh_size(Le)),
            (elf::DT_RELAENT, ENTRY_SIZE),
            (elf::DT_NULL, 0),
        ];
        let entries = object::slice_from_all_bytes::<elf::Dyn64<Le>>(object.sections[dynamic].data);
        let entries = entries.map_err(|()| lacks_tables())?.iter();
        let kept = (entries.map(|entry| (entry.d_tag(Le), entry.d_val(Le))))
            .filter(|(tag, _)| own.iter().all(|(own, _)| own != tag));
        let entries = kept
            .chain(own)
            .flat_map(|(tag, value)| [tag.0 as u64, value]);
        let entries = entries.flat_map(u64::to_le_bytes).collect();
        let table = FileSection {
            link: self.sections[dynamic].sh_link(Le),
            flags: object.sections[dynamic].flags,
            ..FileSection::table(".dynamic", elf::SHT_DYNAMIC, entries)
        };
        self.put(Some(dynamic), table);
        Ok(())
    }

    fn put_symbols(&mut self, object: &CodeObject, amendment: &Amendment) {
        let mut symbols = object.symbols.clone();
        if let Some((index, moved)) = amendment.moved_symbol {
            symbols[index] = moved;
            if let Some((_, offset)) = self.dynamic_symbol(object, moved.name) {
                // Its name stays, which is the entry's first field.
                let (table, _) = file::symbol_table([moved].into_iter());
                let rest = &table[ENTRY_SIZE as usize + size_of::<u32>()..];
                self.file[offset + size_of::<u32>()..][..rest.len()].copy_from_slice(rest);
            }
        }
        if let Some(dynamic) = self.find(elf::SHT_DYNAMIC) {
            let place = SymbolPlace::Section(dynamic);
            for symbol in symbols.iter_mut().filter(|symbol| symbol.place == place) {
                symbol.value = self.sections[dynamic].sh_addr(Le);
            }
        }
        symbols.extend(&amendment.symbols);
        symbols.sort_by_key(|symbol| symbol.binding != Binding::Local);
        let mut tables = Vec::new();
        file::push_static_symbols(&mut tables, &symbols);
        let (strings, mut table) = (tables.remove(1), tables.remove(0));
        let old = self.find(elf::SHT_SYMTAB);
        let old_strings = object.sections.iter().position(|it| it.name == ".strtab");
        table.link = self.put(old_strings, strings) as u32;
        self.put(old, table);
    }
}
