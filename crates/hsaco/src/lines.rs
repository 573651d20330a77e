//! Finds the source line of an address in a linked object's DWARF line tables.

use crate::CodeObject;
use gimli::{DebugLine, DebugLineOffset, DebugLineStr, DebugStr, LittleEndian};
use rustc_hash::FxHashMap;
use std::{collections::hash_map::Entry, fmt, ops::Range};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u64,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// All line tables of an object.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    pub files: Vec<String>,
    /// Addresses, the index of their file, and their line; in the order of the addresses.
    pub rows: Vec<(Range<u64>, usize, u32)>,
}

impl Lines {
    /// The index of the file, and the line.
    pub fn find(&self, address: u64) -> Option<(usize, u32)> {
        let after = self.rows.partition_point(|row| row.0.start <= address);
        let (addresses, file, line) = self.rows[..after].last()?;
        addresses.contains(&address).then_some((*file, *line))
    }

    pub fn source_line(&self, address: u64) -> Option<SourceLine> {
        self.find(address).map(|(file, line)| SourceLine {
            file: self.files[file].clone(),
            line: line.into(),
        })
    }
}

impl CodeObject<'_> {
    /// The line of the instruction at `address`, if the object has a readable line table for it.
    pub fn source_line(&self, address: u64) -> Option<SourceLine> {
        self.lines().source_line(address)
    }

    /// As much of its line tables as can be read.
    pub fn lines(&self) -> Lines {
        let mut lines = Lines::default();
        self.read_lines(&mut lines);
        lines.rows.sort_by_key(|row| row.0.start);
        lines
    }

    fn read_lines(&self, lines: &mut Lines) -> Option<()> {
        let section = |name| self.section(name).map_or(&[][..], |section| section.data);
        let bytes = section(".debug_line");
        let tables = DebugLine::new(bytes, LittleEndian);
        let (mut offset, mut files) = (0, FxHashMap::default());
        while offset < bytes.len() {
            let program = tables
                .program(DebugLineOffset(offset), 8, None, None)
                .ok()?;
            let header = program.header();
            offset += usize::from(header.format().initial_length_size()) + header.unit_length();
            let (mut rows, mut previous) = (program.rows(), None::<gimli::LineRow>);
            while let Some((header, row)) = rows.next_row().ok()? {
                let found = std::mem::replace(&mut previous, (!row.end_sequence()).then_some(*row));
                let found = found.filter(|found| found.address() < row.address());
                let Some((found, line)) = found.and_then(|found| Some((found, found.line()?)))
                else {
                    continue;
                };
                if let Entry::Vacant(new) = files.entry((offset, found.file_index())) {
                    let path = match found.file(header)?.path_name() {
                        gimli::AttributeValue::DebugLineStrRef(offset) => {
                            DebugLineStr::new(section(".debug_line_str"), LittleEndian)
                                .get_str(offset)
                                .ok()?
                        }
                        other => other
                            .string_value(&DebugStr::new(section(".debug_str"), LittleEndian))?,
                    };
                    new.insert(lines.files.len());
                    lines.files.push(path.to_string_lossy().into_owned());
                }
                let file = files[&(offset, found.file_index())];
                (lines.rows).push((found.address()..row.address(), file, line.get() as u32));
            }
        }
        Some(())
    }
}
