use super::file::{self, FileSection};
use super::{MAX_SECTIONS, Module, WriteError, words};
use crate::{Binding, Symbol, SymbolPlace};
use object::elf;
use std::collections::BTreeMap;

impl Module<'_> {
    /// An object file for a linker.
    pub fn into_relocatable(self) -> Result<Vec<u8>, WriteError> {
        if self.sections.len() > MAX_SECTIONS {
            return Err(WriteError::TooManySections);
        }
        let mut order: Vec<_> = (0..self.symbols.len()).collect();
        order.sort_by_key(|&index| self.symbols[index].binding != Binding::Local);
        let table_index = file::table_indices(&order, self.symbols.len());

        // A group must come before its members. Then: the sections, their relocations, the rest.
        let groups = self.sections.iter().filter_map(|section| section.group);
        let mut groups: BTreeMap<_, _> =
            groups.map(|name| (name, vec![elf::GRP_COMDAT.0])).collect();
        let first_section = groups.len() + 1;
        let first_table = first_section + self.sections.len();
        let relocated = self.sections.iter().filter(|s| !s.relocations.is_empty());
        let symbol_table = (first_table + relocated.count()) as u32;
        let notes = self.notes();

        let (mut contents, mut tables) = (Vec::new(), Vec::new());
        for (section, index) in self.sections.into_iter().zip(first_section as u32..) {
            let mut members = vec![index];
            if !section.relocations.is_empty() {
                members.push((first_table + tables.len()) as u32);
                let data = file::relocation_table(&section.relocations, &table_index);
                tables.push(FileSection {
                    in_group: section.group.is_some(),
                    link: symbol_table,
                    info: index,
                    ..FileSection::table(&format!(".rela{}", section.name), elf::SHT_RELA, data)
                });
            }
            if let Some(group) = section.group.and_then(|name| groups.get_mut(&name)) {
                group.extend(members);
            }
            contents.push(FileSection {
                in_group: section.group.is_some(),
                alignment: section.alignment,
                size: section.size(),
                data: section.data,
                ..FileSection::like(&section.name, section.kind, section.flags)
            });
        }
        let groups = groups.into_iter().map(|(name, members)| FileSection {
            link: symbol_table,
            info: table_index[name],
            ..FileSection::table(".group", elf::SHT_GROUP, words(members))
        });
        let mut sections: Vec<_> = groups.chain(contents).chain(tables).collect();
        let placed = |&index: &usize| match self.symbols[index] {
            symbol @ Symbol {
                place: SymbolPlace::Section(section),
                ..
            } => Symbol {
                place: SymbolPlace::Section(first_section + section),
                ..symbol
            },
            symbol => symbol,
        };
        file::push_static_symbols(&mut sections, &order.iter().map(placed).collect::<Vec<_>>());
        if !notes.is_empty() {
            sections.push(FileSection::table(".note", elf::SHT_NOTE, notes).allocated());
        }
        Ok(file::write(
            (self.version, self.target),
            elf::ET_REL,
            &[],
            sections,
        ))
    }
}
