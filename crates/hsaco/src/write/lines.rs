//! Writes DWARF 5 line tables.

use super::{InputSection, Module};
use crate::{Lines, Relocation, RelocationKind, SectionFlags, SectionKind, Symbol};
use gimli::write::{
    Address, AttributeValue, Dwarf, EndianVec, LineProgram, LineString, Range, RangeList,
    RelocateWriter, RelocationTarget, Sections, Unit, Writer,
};
use gimli::{Encoding, LineEncoding, LittleEndian, SectionId, constants as dw};
use std::collections::BTreeMap;

const ENCODING: Encoding = Encoding {
    address_size: 8,
    format: gimli::Format::Dwarf32,
    version: 5,
};
/// Those that a line table and its compilation unit go to.
const SECTIONS: [SectionId; 4] = [
    SectionId::DebugLine,
    SectionId::DebugAbbrev,
    SectionId::DebugInfo,
    SectionId::DebugRngLists,
];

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
    /// module without `.debug_info` gets one.
    pub fn add_line_table(&mut self, table: &LineTable) -> Result<(), gimli::write::Error> {
        let mut code = Vec::new();
        for (&section, rows) in &table.rows {
            let (symbol, size) = (self.section_symbol(section), self.sections[section].size());
            code.push((Address::Symbol { symbol, addend: 0 }, size, &rows[..]));
        }
        let (program, mut dwarf) = (line_program(table, &code), Dwarf::new());
        match self.sections.iter().any(|it| it.name == ".debug_info") {
            true => dwarf.line_programs.push(program),
            false => _ = dwarf.units.add(unit(table, program, &code)),
        }

        let mut written = Sections::new(SectionWriter::default());
        for id in SECTIONS {
            if let (Some(index), Some(writer)) = (self.find_section(id), written.get_mut(id)) {
                writer.write(&self.sections[index].data)?;
            }
        }
        dwarf.write(&mut written)?;
        written.for_each_mut(|id, writer| {
            self.store(id, std::mem::take(writer));
            Ok(())
        })
    }

    fn section_symbol(&mut self, section: usize) -> usize {
        self.symbols.push(Symbol::of_section(section));
        self.symbols.len() - 1
    }

    fn find_section(&self, id: SectionId) -> Option<usize> {
        (self.sections.iter()).position(|it| it.name == id.name() && it.kind == SectionKind::Bytes)
    }

    fn debug_section(&mut self, id: SectionId) -> usize {
        self.find_section(id).unwrap_or_else(|| {
            let flags = SectionFlags::default();
            (self.sections).push(InputSection::new(id.name(), SectionKind::Bytes, flags));
            self.sections.len() - 1
        })
    }

    fn store(&mut self, id: SectionId, writer: SectionWriter) {
        if writer.bytes.slice().is_empty() {
            return;
        }
        let section = self.debug_section(id);
        self.sections[section].data = writer.bytes.into_vec();
        for relocation in writer.relocations {
            let symbol = match relocation.target {
                RelocationTarget::Symbol(symbol) => symbol,
                RelocationTarget::Section(id) => {
                    let section = self.debug_section(id);
                    self.section_symbol(section)
                }
            };
            self.sections[section].relocations.push(Relocation {
                offset: relocation.offset as u64,
                kind: match relocation.size {
                    8 => RelocationKind::Abs64,
                    _ => RelocationKind::Abs32,
                },
                symbol: Some(symbol),
                addend: relocation.addend,
            });
        }
    }
}

/// A table for `.debug_line` of code that already has its addresses.
pub(super) fn linked_table(lines: &Lines) -> Result<Vec<u8>, gimli::write::Error> {
    let runs = lines.rows.chunk_by(|a, b| a.0.end == b.0.start);
    let runs = Vec::from_iter(runs.map(|run| {
        let (start, end) = (run[0].0.start, run[run.len() - 1].0.end);
        let rows = run.iter().map(|(addresses, file, line)| LineRow {
            offset: (addresses.start - start) as u32,
            file: *file as u32,
            line: *line,
            column: 0,
        });
        (Address::Constant(start), end - start, Vec::from_iter(rows))
    }));
    let code = Vec::from_iter((runs.iter()).map(|(start, size, rows)| (*start, *size, &rows[..])));
    let table = LineTable {
        directory: ".".into(),
        files: lines.files.clone(),
        ..Default::default()
    };
    let (mut dwarf, mut written) = (Dwarf::new(), Sections::new(EndianVec::new(LittleEndian)));
    dwarf.line_programs.push(line_program(&table, &code));
    dwarf.write(&mut written)?;
    Ok(written.debug_line.0.into_vec())
}

/// A section of code: its start, its size and its rows.
type Sequence<'a> = (Address, u64, &'a [LineRow]);

/// A string in DWARF ends at its first zero.
fn without_zeros(text: &str) -> Vec<u8> {
    text.bytes().filter(|&byte| byte != 0).collect()
}

fn main_file(table: &LineTable) -> Vec<u8> {
    without_zeros(table.files.first().map_or("", String::as_str))
}

fn line_program(table: &LineTable, code: &[Sequence]) -> LineProgram {
    let string = |text: &str| LineString::String(without_zeros(text));
    let (directory, main) = (
        string(&table.directory),
        LineString::String(main_file(table)),
    );
    let mut program = LineProgram::new(
        ENCODING,
        LineEncoding::default(),
        directory,
        None,
        main,
        None,
    );
    let mut files = Vec::new();
    for (number, path) in table.files.iter().enumerate() {
        let file = program.add_file(string(path), program.default_directory(), None);
        // A compiler's `.debug_info` refers to files by their numbers, and may give one file two.
        // `gimli` lists each path once, so a repeat keeps its number under another path to the file.
        if number > 0 && program.files().size_hint().0 <= number {
            let detour = program.add_directory(string(&format!("{number}/..")));
            program.add_file(string(path), detour, None);
        }
        files.push(file);
    }
    for &(start, size, rows) in code {
        program.begin_sequence(Some(start));
        for given in rows {
            let row = program.row();
            (row.address_offset, row.file) = (given.offset.into(), files[given.file as usize]);
            (row.line, row.column) = (given.line.into(), given.column.into());
            program.generate_row();
        }
        program.end_sequence(size);
    }
    program
}

fn unit(table: &LineTable, program: LineProgram, code: &[Sequence]) -> Unit {
    let mut unit = Unit::new(ENCODING, program);
    let ranges = code
        .iter()
        .map(|&(begin, length, _)| Range::StartLength { begin, length });
    let ranges = unit.ranges.add(RangeList(ranges.collect()));
    let root = unit.get_mut(unit.root());
    root.set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    root.set(dw::DW_AT_name, AttributeValue::String(main_file(table)));
    root.set(
        dw::DW_AT_comp_dir,
        AttributeValue::String(without_zeros(&table.directory)),
    );
    root.set(
        dw::DW_AT_language,
        AttributeValue::Language(dw::DW_LANG_Mips_Assembler),
    );
    unit
}

#[derive(Clone)]
struct SectionWriter {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl Default for SectionWriter {
    fn default() -> Self {
        Self {
            bytes: EndianVec::new(LittleEndian),
            relocations: Vec::new(),
        }
    }
}

impl RelocateWriter for SectionWriter {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}
