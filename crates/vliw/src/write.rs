//! Writes an [`Object`] as an ELF32 file.

use crate::object::{ABSOLUTE_32, CONFIG, LDS_ALLOCATION, PROGRAM_RESOURCES, SHADER_CONTROL, TEXT};
use crate::{KERNEL_ALIGNMENT, Object};
use object::write::elf::{FileHeader, Rel, SectionHeader, Sym, Writer};
use object::{Endianness, elf};

impl Object<'_> {
    pub fn write(&self) -> Vec<u8> {
        let mut file = Vec::new();
        self.write_to(&mut file)
            .expect("names have no zero bytes, and the file is smaller than 4 GiB");
        file
    }

    /// The contents of `.AMDGPU.config`.
    fn config(&self) -> Vec<u8> {
        let pairs = self.functions.iter().flat_map(|function| {
            let it = function.resources;
            [
                [
                    PROGRAM_RESOURCES,
                    u32::from(it.registers) | u32::from(it.stack_entries) << 8,
                ],
                [SHADER_CONTROL, 0],
                [LDS_ALLOCATION, it.lds_bytes.div_ceil(4)],
            ]
        });
        pairs.flatten().flat_map(u32::to_le_bytes).collect()
    }

    /// As in LLVM's objects, an address counts from a global variable, or else from the section.
    /// Returns the text with those distances in it, and for each address its variable, if it has one.
    fn unlinked_text(&self) -> (Vec<u8>, Vec<Option<usize>>) {
        let (mut text, mut bases) = (self.text.to_vec(), Vec::new());
        for &(offset, value) in &self.addresses {
            let variable = (self.variable_at(value)).filter(|it| self.variables[it.0].is_global);
            let distance = variable.map_or(value, |(_, distance)| distance);
            text[offset as usize..][..4].copy_from_slice(&distance.to_le_bytes());
            bases.push(variable.map(|(index, _)| index));
        }
        (text, bases)
    }

    /// The writer first reserves room for each part, and then writes them in the same order.
    fn write_to(&self, file: &mut Vec<u8>) -> object::write::Result<()> {
        let ((text, bases), config) = (self.unlinked_text(), self.config());
        let code_flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
        let mut contents = vec![
            (TEXT, &text[..], code_flags, KERNEL_ALIGNMENT.into()),
            (CONFIG, &config, Default::default(), 1),
        ];
        contents.extend(
            self.signatures
                .map(|it| (Self::SIGNATURES, it, Default::default(), 1)),
        );
        let variables = self
            .variables
            .iter()
            .map(|&symbol| (symbol, elf::STT_OBJECT));
        let functions = self.functions.iter().map(|it| (it.symbol, elf::STT_FUNC));
        let mut symbols: Vec<_> = variables.chain(functions).enumerate().collect();
        symbols.sort_by_key(|(_, (symbol, _))| symbol.is_global);

        let mut writer = Writer::new(Endianness::Little, false, file);
        writer.reserve_file_header();
        let mut sections = Vec::new();
        for &(name, data, _, alignment) in &contents {
            let (name, index) = (
                writer.add_section_name(name.as_bytes()),
                writer.reserve_section_index(),
            );
            sections.push((name, index, writer.reserve(data.len() as u64, alignment)));
        }
        let code = sections[0].1;
        let code_symbol = writer.reserve_symbol_index(Some(code));
        let (mut names, mut indices) = (Vec::new(), vec![code_symbol; symbols.len()]);
        for (original, (symbol, _)) in &symbols {
            names.push(writer.add_string(symbol.name.as_bytes()));
            indices[*original] = writer.reserve_symbol_index(Some(code));
        }
        let symbol_table = writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        let relocations = (!bases.is_empty()).then(|| {
            writer.reserve_section_index();
            (
                writer.add_section_name(b".rel.text"),
                writer.reserve_relocations(bases.len(), false),
            )
        });
        writer.reserve_strtab_section_index();
        writer.reserve_strtab()?;
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab()?;
        writer.reserve_section_headers();

        writer.write_file_header(&FileHeader {
            e_type: elf::ET_REL,
            e_machine: elf::EM_AMDGPU,
            e_flags: elf::FileFlags(self.target.processor.elf_mach.into()),
            ..Default::default()
        })?;
        for &(_, data, _, alignment) in &contents {
            writer.write_align(alignment);
            writer.write(data);
        }
        let in_code = |binding, kind| Sym {
            section: Some(code.0),
            st_name: 0,
            st_info: elf::SymbolInfo::new(binding, kind),
            st_other: Default::default(),
            st_shndx: Default::default(),
            st_value: 0,
            st_size: 0,
        };
        writer.write_null_symbol();
        writer.write_symbol(&in_code(elf::STB_LOCAL, elf::STT_SECTION));
        for (&(_, (symbol, kind)), name) in symbols.iter().zip(names) {
            let binding = if symbol.is_global {
                elf::STB_GLOBAL
            } else {
                elf::STB_LOCAL
            };
            writer.write_symbol(&Sym {
                st_name: writer.string_offset(Some(name)),
                st_value: symbol.offset.into(),
                st_size: symbol.size.into(),
                ..in_code(binding, kind)
            });
        }
        for (&(offset, _), base) in self.addresses.iter().zip(&bases) {
            let relocation = Rel {
                r_offset: offset.into(),
                r_sym: base.map_or(code_symbol, |variable| indices[variable]).0,
                r_type: elf::RelocationType(ABSOLUTE_32),
                r_addend: 0,
            };
            writer.write_relocation(false, &relocation);
        }
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        for ((_, data, flags, alignment), (name, _, offset)) in contents.into_iter().zip(sections) {
            writer.write_section_header(&SectionHeader {
                sh_name: writer.section_name_offset(Some(name)),
                sh_type: elf::SHT_PROGBITS,
                sh_flags: flags,
                sh_offset: offset,
                sh_size: data.len() as u64,
                sh_addralign: alignment,
                ..Default::default()
            });
        }
        // The null symbol and the section's are local too.
        let locals = 2 + symbols.iter().filter(|(_, (it, _))| !it.is_global).count();
        writer.write_symtab_section_header(locals as u32);
        if let Some((name, offset)) = relocations {
            writer.write_relocation_section_header(
                name,
                code,
                symbol_table,
                offset,
                bases.len(),
                false,
            );
        }
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        Ok(())
    }
}
