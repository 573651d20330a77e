//! Line tables: of a compiler's source, from `.file` and `.loc`, or of the assembly text itself.

use super::Assembler;
use crate::limits;
use crate::symbols::Address;
use crate::text::{Cursor, Result, mistake};
use std::path::Path;
use wavesmith_hsaco::write::{LineRow, LineTable};

#[derive(Default)]
pub struct Lines {
    table: LineTable,
    /// Whether the source has `.file` directives with numbers, and so makes its own rows.
    is_explicit: bool,
    /// A `.loc` that waits for its instruction.
    pending: Option<LineRow>,
}

impl Assembler<'_> {
    /// `.file "NAME"`, or `.file NUMBER ["DIRECTORY"] "NAME" ...`
    pub(super) fn line_file(&mut self, cursor: &mut Cursor) -> Result {
        if cursor.peek() == b'"' {
            return cursor.raw_string().map(drop);
        }
        let number = self.integer_in(cursor, 0..=limits::FILE_NUMBER, "a file number")? as usize;
        let mut path = cursor.text_string()?;
        let table = &mut self.lines.table;
        if cursor.peek() == b'"' {
            let name = cursor.text_string()?;
            path = if number == 0 {
                table.directory = path;
                name
            } else {
                Path::new(&path).join(name).display().to_string()
            };
        }
        cursor.rest();
        if !std::mem::replace(&mut self.lines.is_explicit, true) {
            table.rows.clear();
        }
        // A source may skip file numbers. Before DWARF 5, an empty name ends the list of files, so each skipped one
        // is named `?`.
        table
            .files
            .resize(table.files.len().max(number + 1), "?".to_owned());
        table.files[number] = path;
        Ok(())
    }

    /// `.loc FILE LINE [COLUMN] ...`
    pub(super) fn line_location(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let file = self.integer_in(cursor, 0..=limits::FILE_NUMBER, "a file number")? as u32;
        if file as usize >= self.lines.table.files.len() {
            return Err(mistake(
                cursor.span_from(start),
                "no `.file` has this number",
            ));
        }
        let line = self.integer_in(cursor, 0..=u32::MAX.into(), "a line")? as u32;
        let has_column = cursor.peek().is_ascii_digit();
        let column = if has_column {
            self.integer_in(cursor, 0..=u32::MAX.into(), "a column")? as u32
        } else {
            0
        };
        cursor.rest();
        self.lines.pending = Some(LineRow {
            offset: 0,
            file,
            line,
            column,
        });
        Ok(())
    }

    #[inline]
    pub(super) fn note_line(&mut self, address: Address) {
        let line = self.sources.line;
        let own = self.options.line_table && !self.lines.is_explicit;
        let own = own.then_some(LineRow {
            offset: 0,
            file: line.file,
            line: line.number,
            column: 0,
        });
        if let Some(row) = self.lines.pending.take().or(own) {
            let rows = self
                .lines
                .table
                .rows
                .entry(address.section as usize)
                .or_default();
            rows.push(LineRow {
                offset: address.offset,
                ..row
            });
            self.budget.held += size_of::<LineRow>() as u64;
        }
    }

    pub(super) fn take_line_table(&mut self) -> Option<LineTable> {
        let mut table = std::mem::take(&mut self.lines.table);
        if !self.lines.is_explicit {
            table.directory = ".".to_owned();
            table.files = self
                .sources
                .files
                .iter()
                .map(|file| crate::sources::display_path(&file.path))
                .collect();
        }
        (self.lines.is_explicit || !table.rows.is_empty()).then_some(table)
    }
}
