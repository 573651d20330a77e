//! Links one module into a shared object.
//!
//! Sections of one family are merged, and the dynamic tables are added at their final sizes. Once
//! everything has an address, relocations are applied or passed on to the loader, and the tables
//! are filled in.

use super::file::{self, ENTRY_SIZE, FileSection};
use super::{InputSection, MAX_SECTIONS, Module, WriteError, hash, layout};
use crate::{
    Binding, Relocation, RelocationKind, SectionFlags, SectionKind, Symbol, SymbolKind,
    SymbolPlace, Visibility,
};
use object::elf;
use rustc_hash::FxHashMap;

/// `.text.name` goes into `.text`, and so on.
const FAMILIES: [&str; 7] = [
    ".text",
    ".rodata",
    ".data.rel.ro",
    ".data",
    ".bss",
    ".init_array",
    ".fini_array",
];

const WRITABLE: SectionFlags = SectionFlags {
    allocated: true,
    writable: true,
    executable: false,
};

impl Module<'_> {
    /// A code object that a runtime can load.
    pub fn link(mut self) -> Result<Vec<u8>, WriteError> {
        if self.sections.len() > MAX_SECTIONS {
            return Err(WriteError::TooManySections);
        }
        self.add_offset_table();
        let exported = self.dynamic_symbols();
        let (mut sections, wishes, homes) = self.arrange(&exported)?;
        let program_headers = layout::place(&mut sections, &wishes)?;

        for symbol in &mut self.symbols {
            if let SymbolPlace::Section(input) = symbol.place {
                let (section, offset) = homes[input];
                symbol.value = symbol
                    .value
                    .wrapping_add(sections[section].address + offset);
                symbol.place = SymbolPlace::Section(section + 1);
            }
            if !is_exported(symbol) {
                symbol.binding = Binding::Local;
            }
        }
        let mut dynamic = self.relocate(&mut sections, &homes)?;
        dynamic.sort_by_key(|relocation| relocation.symbol.is_some());
        let relative_count = dynamic.partition_point(|relocation| relocation.symbol.is_none());
        let table_index = file::table_indices(&exported, self.symbols.len());
        let (symbol_table, _) = file::symbol_table(exported.iter().map(|&i| self.symbols[i]));
        fill_dynamic_tables(
            &mut sections,
            symbol_table,
            file::relocation_table(&dynamic, &table_index),
            relative_count as u64,
        );

        self.symbols
            .retain(|symbol| symbol.kind != SymbolKind::Section);
        self.symbols
            .sort_by_key(|symbol| symbol.binding != Binding::Local);
        file::push_static_symbols(&mut sections, &self.symbols);
        Ok(file::write(
            (self.version, self.target),
            elf::ET_DYN,
            &program_headers,
            sections,
        ))
    }

    /// Makes `.got`, and turns each reference through it into a plain one to its slot.
    fn add_offset_table(&mut self) {
        let mut table = InputSection::new(".got", SectionKind::Bytes, WRITABLE);
        let mut slots = FxHashMap::default();
        for relocation in self.sections.iter_mut().flat_map(|s| &mut s.relocations) {
            relocation.kind = match relocation.kind {
                RelocationKind::GotPcRel => RelocationKind::Rel32,
                RelocationKind::GotPcRel32Lo => RelocationKind::Rel32Lo,
                RelocationKind::GotPcRel32Hi => RelocationKind::Rel32Hi,
                _ => continue,
            };
            let symbol = relocation.symbol.replace(self.symbols.len());
            let slot = *slots.entry(symbol).or_insert_with(|| {
                let offset = table.size();
                table.data.extend([0; 8]);
                table.relocations.push(Relocation {
                    offset,
                    kind: RelocationKind::Abs64,
                    symbol,
                    addend: 0,
                });
                offset
            });
            relocation.addend = relocation.addend.wrapping_add_unsigned(slot);
        }
        if !slots.is_empty() {
            table.alignment = 8;
            self.symbols.push(Symbol::of_section(self.sections.len()));
            self.sections.push(table);
        }
    }

    /// The dynamic symbols, in the order that the hash tables need.
    fn dynamic_symbols(&self) -> Vec<usize> {
        let all = 0..self.symbols.len();
        let mut exported: Vec<_> = all.filter(|&i| is_exported(&self.symbols[i])).collect();
        let is_defined = |index: usize| self.symbols[index].place != SymbolPlace::Undefined;
        let defined = exported.iter().filter(|&&index| is_defined(index)).count();
        exported.sort_by_cached_key(|&index| {
            is_defined(index).then(|| hash::gnu_bucket(self.symbols[index].name, defined))
        });
        exported
    }

    fn is_left_to_loader(&self, section: &InputSection, relocation: &Relocation) -> bool {
        let place = relocation.symbol.map(|symbol| self.symbols[symbol].place);
        section.flags.allocated
            && relocation.kind == RelocationKind::Abs64
            && place.is_some_and(|place| place != SymbolPlace::Absolute)
    }

    /// The linker's own sections, with room for what is filled in later.
    fn tables(&self, exported: &[usize]) -> Vec<FileSection> {
        let symbols = exported.iter().map(|&index| self.symbols[index]);
        let names: Vec<_> = symbols.clone().map(|symbol| symbol.name).collect();
        let undefined = symbols
            .clone()
            .filter(|s| s.place == SymbolPlace::Undefined)
            .count();
        let (symbol_table, strings) = file::symbol_table(symbols);
        let dynamic = |s: &InputSection| {
            s.relocations
                .iter()
                .filter(|r| self.is_left_to_loader(s, r))
                .count()
        };
        let relocations: usize = self.sections.iter().map(dynamic).sum();
        let tables = [
            (".note", elf::SHT_NOTE, self.notes()),
            (".dynsym", elf::SHT_DYNSYM, symbol_table),
            (
                ".gnu.hash",
                elf::SHT_GNU_HASH,
                hash::gnu_table(&names[undefined..], undefined as u32 + 1),
            ),
            (".hash", elf::SHT_HASH, hash::sysv_table(&names)),
            (".dynstr", elf::SHT_STRTAB, strings),
            (
                ".rela.dyn",
                elf::SHT_RELA,
                vec![0; relocations * ENTRY_SIZE as usize],
            ),
        ];
        let mut tables: Vec<_> = (tables.into_iter().filter(|(.., data)| !data.is_empty()))
            .map(|(name, kind, data)| FileSection::table(name, kind, data).allocated())
            .collect();
        tables.push(FileSection {
            flags: WRITABLE,
            ..FileSection::table(".dynamic", elf::SHT_DYNAMIC, dynamic_entries(&tables, 0))
        });
        tables
    }

    /// Merges and sorts all sections.
    fn arrange(&mut self, exported: &[usize]) -> Result<Arrangement, WriteError> {
        let mut merged: Vec<_> = self
            .tables(exported)
            .into_iter()
            .map(|table| (table, None))
            .collect();
        let (mut by_name, mut homes) = (FxHashMap::default(), Vec::new());
        let mut padding = 0;
        for input in &mut self.sections {
            let in_family = |family: &&str| {
                let rest = input.name.strip_prefix(*family);
                rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            let name = FAMILIES.into_iter().find(in_family).unwrap_or(&input.name);
            let key = (name.to_owned(), input.kind, input.flags);
            let index = *by_name.entry(key).or_insert_with(|| {
                merged.push((
                    FileSection::like(name, input.kind, input.flags),
                    input.address,
                ));
                merged.len() - 1
            });
            let section = &mut merged[index].0;
            let offset = section.size.next_multiple_of(input.alignment);
            padding += offset - section.size;
            if padding > layout::MAX_PADDING {
                return Err(WriteError::TooLarge);
            }
            section.alignment = section.alignment.max(input.alignment);
            section.size = offset + input.size();
            if offset == 0 {
                section.data = std::mem::take(&mut input.data);
            } else if input.kind != SectionKind::Zeros {
                section.data.resize(offset as usize, 0);
                section.data.append(&mut input.data);
            }
            homes.push((index, offset));
        }
        let mut merged: Vec<_> = merged.into_iter().enumerate().collect();
        merged.sort_by_key(|(_, (section, _))| layout::rank(section));
        let order: Vec<_> = merged.iter().map(|(index, _)| *index).collect();
        let elf_index = file::table_indices(&order, order.len());
        for (section, _) in &mut homes {
            *section = elf_index[*section] as usize - 1;
        }
        let (sections, wishes) = merged.into_iter().map(|(_, pair)| pair).unzip();
        Ok((sections, wishes, homes))
    }

    /// Applies what is known now, and returns the rest.
    fn relocate(
        &self,
        sections: &mut [FileSection],
        homes: &[Home],
    ) -> Result<Vec<Relocation>, WriteError> {
        let mut dynamic = Vec::new();
        for (input, &(section, start)) in self.sections.iter().zip(homes) {
            let section = &mut sections[section];
            for relocation in &input.relocations {
                let symbol = relocation.symbol.map(|index| &self.symbols[index]);
                let name = || symbol.map_or("", |symbol| symbol.name).to_owned();
                let offset = start + relocation.offset;
                let place = section.address + offset;
                let value = relocation
                    .addend
                    .wrapping_add_unsigned(symbol.map_or(0, |s| s.value));
                let undefined = symbol.filter(|symbol| symbol.place == SymbolPlace::Undefined);
                let for_loader = self.is_left_to_loader(input, relocation);
                match undefined {
                    Some(symbol) if for_loader && is_exported(symbol) => {
                        dynamic.push(Relocation {
                            offset: place,
                            ..*relocation
                        });
                    }
                    Some(symbol)
                        if for_loader
                            || input.flags.allocated && symbol.binding != Binding::Weak =>
                    {
                        return Err(WriteError::Undefined(name()));
                    }
                    _ if for_loader => dynamic.push(Relocation {
                        offset: place,
                        kind: RelocationKind::Relative64,
                        symbol: None,
                        addend: value,
                    }),
                    _ => {
                        let moves =
                            symbol.is_some_and(|s| matches!(s.place, SymbolPlace::Section(_)));
                        let distance = value.wrapping_sub_unsigned(place);
                        let value = match relocation.kind {
                            RelocationKind::Rel16 => i16::try_from(distance.wrapping_sub(4) / 4)
                                .ok()
                                .map(i64::from),
                            RelocationKind::Rel32 => i32::try_from(distance).ok().map(i64::from),
                            kind if kind.is_relative() => Some(distance),
                            _ => (!moves || !input.flags.allocated).then_some(value),
                        };
                        let value = value.ok_or_else(|| WriteError::Unreachable(name()))?;
                        relocation
                            .kind
                            .store(value as u64, &mut section.data[offset as usize..]);
                    }
                }
            }
        }
        Ok(dynamic)
    }
}

/// The output section that holds an input section, and its offset there.
type Home = (usize, u64);

/// The output sections, the address that each asks for, and each input section's home.
type Arrangement = (Vec<FileSection>, Vec<Option<u64>>, Vec<Home>);

fn is_exported(symbol: &Symbol) -> bool {
    symbol.binding != Binding::Local
        && matches!(
            symbol.visibility,
            Visibility::Default | Visibility::Protected
        )
}

/// `relative_count` is how many relocations, at the start of their table, need no symbol.
fn dynamic_entries(sections: &[FileSection], relative_count: u64) -> Vec<u8> {
    let entries = sections.iter().flat_map(|section| {
        let FileSection { address, size, .. } = *section;
        match section.kind {
            elf::SHT_RELA => vec![
                (elf::DT_RELA, address),
                (elf::DT_RELASZ, size),
                (elf::DT_RELAENT, ENTRY_SIZE),
                (elf::DT_RELACOUNT, relative_count),
            ],
            elf::SHT_DYNSYM => vec![(elf::DT_SYMTAB, address), (elf::DT_SYMENT, ENTRY_SIZE)],
            elf::SHT_STRTAB => vec![(elf::DT_STRTAB, address), (elf::DT_STRSZ, size)],
            elf::SHT_GNU_HASH => vec![(elf::DT_GNU_HASH, address)],
            elf::SHT_HASH => vec![(elf::DT_HASH, address)],
            _ => Vec::new(),
        }
    });
    (entries.chain([(elf::DT_NULL, 0)]))
        .flat_map(|(tag, value)| [tag.0 as u64, value])
        .flat_map(u64::to_le_bytes)
        .collect()
}

fn fill_dynamic_tables(
    sections: &mut [FileSection],
    mut symbols: Vec<u8>,
    mut relocations: Vec<u8>,
    relative_count: u64,
) {
    let index = |kind| {
        sections
            .iter()
            .position(|s| s.kind == kind)
            .map_or(0, |i| i as u32 + 1)
    };
    let (symbol_table, strings) = (index(elf::SHT_DYNSYM), index(elf::SHT_STRTAB));
    let mut entries = dynamic_entries(sections, relative_count);
    for section in sections {
        let (link, data) = match section.kind {
            elf::SHT_DYNSYM => (strings, Some(&mut symbols)),
            elf::SHT_DYNAMIC => (strings, Some(&mut entries)),
            elf::SHT_RELA => (symbol_table, Some(&mut relocations)),
            elf::SHT_HASH | elf::SHT_GNU_HASH => (symbol_table, None),
            _ => continue,
        };
        section.link = link;
        section.info = u32::from(section.kind == elf::SHT_DYNSYM);
        if let Some(data) = data {
            section.data = std::mem::take(data);
        }
    }
}
