//! Finds the source line of an address in a linked object's DWARF line tables.

use crate::CodeObject;
use gimli::{DebugLine, DebugLineOffset, DebugLineStr, DebugStr, LittleEndian};
use std::fmt;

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

impl CodeObject<'_> {
    /// The line of the instruction at `address`, if the object has a readable line table for it.
    pub fn source_line(&self, address: u64) -> Option<SourceLine> {
        let section = |name| self.section(name).map_or(&[][..], |section| section.data);
        let bytes = section(".debug_line");
        let tables = DebugLine::new(bytes, LittleEndian);
        let mut offset = 0;
        while offset < bytes.len() {
            let program = tables
                .program(DebugLineOffset(offset), 8, None, None)
                .ok()?;
            let header = program.header();
            offset += usize::from(header.format().initial_length_size()) + header.unit_length();
            let (mut rows, mut previous) = (program.rows(), None::<gimli::LineRow>);
            while let Some((header, row)) = rows.next_row().ok()? {
                let covers = |p: &gimli::LineRow| (p.address()..row.address()).contains(&address);
                let Some(found) = previous.filter(covers) else {
                    previous = (!row.end_sequence()).then_some(*row);
                    continue;
                };
                let path = match found.file(header)?.path_name() {
                    gimli::AttributeValue::DebugLineStrRef(offset) => {
                        DebugLineStr::new(section(".debug_line_str"), LittleEndian)
                            .get_str(offset)
                            .ok()?
                    }
                    other => {
                        other.string_value(&DebugStr::new(section(".debug_str"), LittleEndian))?
                    }
                };
                return Some(SourceLine {
                    file: path.to_string_lossy().into_owned(),
                    line: found.line()?.get(),
                });
            }
        }
        None
    }
}
