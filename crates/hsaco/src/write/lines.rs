//! Writes DWARF 5 line tables.

use super::{InputSection, Module};
use crate::{Relocation, RelocationKind, SectionFlags, SectionKind, Symbol};
use gimli::constants as dw;
use std::collections::BTreeMap;

const VERSION_AND_ADDRESS_SIZE: [u8; 4] = [5, 0, 8, 0];
const LINE_BASE: i64 = -5;
const LINE_RANGE: u8 = 14;
/// The operands of each standard opcode. Special opcodes follow them.
const STANDARD_OPCODES: [u8; 12] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1];
const OPCODE_BASE: u8 = STANDARD_OPCODES.len() as u8 + 1;

/// The source of the code from `offset` on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LineRow {
    pub offset: u32,
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, Default)]
pub struct LineTable {
    /// What relative paths start from.
    pub directory: String,
    pub files: Vec<String>,
    /// By section index, in ascending order of offset.
    pub rows: BTreeMap<usize, Vec<LineRow>>,
}

impl Module<'_> {
    /// Appends the table to `.debug_line`. Tools find a table through a compilation unit, so a
    /// module without `.debug_info` gets one for each section of code.
    pub fn add_line_table(&mut self, table: &LineTable) {
        let needs_units = self
            .sections
            .iter()
            .all(|section| section.name != ".debug_info");
        let mut lines = self.debug_section(".debug_line");
        let start = lines.begin_unit(&VERSION_AND_ADDRESS_SIZE);
        lines.header(table);
        let mut code = Vec::new();
        for (&section, rows) in &table.rows {
            let (symbol, size) = (self.section_symbol(section), self.sections[section].size());
            lines.sequence(symbol, size, rows);
            code.push((symbol, size));
        }
        lines.end_length(start);
        let lines = self.store(lines);
        if !needs_units {
            return;
        }

        let mut abbreviations = self.debug_section(".debug_abbrev");
        let abbreviation = abbreviations.data.len();
        abbreviations
            .data
            .extend([1, dw::DW_TAG_compile_unit.0 as u8, dw::DW_CHILDREN_no.0]);
        for (name, form) in [
            (dw::DW_AT_stmt_list, dw::DW_FORM_sec_offset),
            (dw::DW_AT_low_pc, dw::DW_FORM_addr),
            (dw::DW_AT_high_pc, dw::DW_FORM_udata),
            (dw::DW_AT_name, dw::DW_FORM_string),
            (dw::DW_AT_comp_dir, dw::DW_FORM_string),
            (dw::DW_AT_language, dw::DW_FORM_udata),
        ] {
            abbreviations.data.extend([name.0 as u8, form.0 as u8]);
        }
        abbreviations.data.extend([0; 3]);
        let abbreviations = self.store(abbreviations);
        let mut units = self.debug_section(".debug_info");
        for (symbol, size) in code {
            let unit = units.begin_unit(&[5, 0, dw::DW_UT_compile.0, 8]);
            units.reference(RelocationKind::Abs32, abbreviations, abbreviation);
            units.unsigned(1);
            units.reference(RelocationKind::Abs32, lines, start);
            units.reference(RelocationKind::Abs64, symbol, 0);
            units.unsigned(size);
            units.string(table.files.first().map_or("", String::as_str));
            units.string(&table.directory);
            units.unsigned(dw::DW_LANG_Mips_Assembler.0.into());
            units.end_length(unit);
        }
        self.store(units);
    }

    fn section_symbol(&mut self, section: usize) -> usize {
        self.symbols.push(Symbol::of_section(section));
        self.symbols.len() - 1
    }

    fn debug_section(&mut self, name: &str) -> DwarfWriter {
        let is_it = |s: &InputSection| s.name == name && s.kind == SectionKind::Bytes;
        let section = self.sections.iter().position(is_it).unwrap_or_else(|| {
            self.sections.push(InputSection::new(
                name,
                SectionKind::Bytes,
                SectionFlags::default(),
            ));
            self.sections.len() - 1
        });
        DwarfWriter {
            section,
            data: std::mem::take(&mut self.sections[section].data),
            relocations: Vec::new(),
        }
    }

    /// Puts the bytes back, and returns a symbol for their section.
    fn store(&mut self, writer: DwarfWriter) -> usize {
        self.sections[writer.section].data = writer.data;
        self.sections[writer.section]
            .relocations
            .extend(writer.relocations);
        self.section_symbol(writer.section)
    }
}

struct DwarfWriter {
    section: usize,
    data: Vec<u8>,
    relocations: Vec<Relocation>,
}

impl DwarfWriter {
    /// Leaves room for a length, and returns where.
    fn begin_unit(&mut self, header: &[u8]) -> usize {
        let start = self.data.len();
        self.data.extend([0; 4].iter().chain(header));
        start
    }

    fn end_length(&mut self, start: usize) {
        let length = (self.data.len() - start - 4) as u32;
        self.data[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    fn unsigned(&mut self, value: u64) {
        push_leb128(&mut self.data, value.into(), false);
    }

    fn string(&mut self, text: &str) {
        self.data
            .extend(text.bytes().filter(|&byte| byte != 0).chain([0]));
    }

    fn reference(&mut self, kind: RelocationKind, symbol: usize, addend: usize) {
        self.relocations.push(Relocation {
            offset: self.data.len() as u64,
            kind,
            symbol: Some(symbol),
            addend: addend as i64,
        });
        self.data.resize(self.data.len() + kind.width(), 0);
    }

    fn header(&mut self, table: &LineTable) {
        let start = self.begin_unit(&[1, 1, 1, LINE_BASE as u8, LINE_RANGE, OPCODE_BASE]);
        self.data.extend(STANDARD_OPCODES);
        for paths in [std::slice::from_ref(&table.directory), &table.files] {
            self.data
                .extend([1, dw::DW_LNCT_path.0 as u8, dw::DW_FORM_string.0 as u8]);
            self.unsigned(paths.len() as u64);
            paths.iter().for_each(|path| self.string(path));
        }
        self.end_length(start);
    }

    fn sequence(&mut self, symbol: usize, size: u64, rows: &[LineRow]) {
        self.data.extend([0, 9, dw::DW_LNE_set_address.0]);
        self.reference(RelocationKind::Abs64, symbol, 0);
        let mut state = LineRow {
            offset: 0,
            file: 1,
            line: 1,
            column: 0,
        };
        for &row in rows {
            for (opcode, old, new) in [
                (dw::DW_LNS_set_file, state.file, row.file),
                (dw::DW_LNS_set_column, state.column, row.column),
            ] {
                if old != new {
                    self.data.push(opcode.0);
                    self.unsigned(new.into());
                }
            }
            let mut lines = i64::from(row.line) - i64::from(state.line);
            if !(LINE_BASE..LINE_BASE + i64::from(LINE_RANGE)).contains(&lines) {
                self.data.push(dw::DW_LNS_advance_line.0);
                push_leb128(&mut self.data, std::mem::take(&mut lines).into(), true);
            }
            let mut bytes = row.offset - state.offset;
            if bytes > 16 {
                self.data.push(dw::DW_LNS_advance_pc.0);
                self.unsigned(std::mem::take(&mut bytes).into());
            }
            self.data
                .push(OPCODE_BASE + (lines - LINE_BASE) as u8 + LINE_RANGE * bytes as u8);
            state = row;
        }
        self.data.push(dw::DW_LNS_advance_pc.0);
        self.unsigned(size - u64::from(state.offset));
        self.data.extend([0, 1, dw::DW_LNE_end_sequence.0]);
    }
}

pub fn push_leb128(out: &mut Vec<u8>, mut value: i128, signed: bool) {
    let last = if signed { -64..64 } else { 0..128 };
    while !last.contains(&value) {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8 & 0x7f);
}
