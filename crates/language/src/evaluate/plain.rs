//! Plain statements in a source that uses the language.

use super::Evaluator;
use super::splice::Spliced;
use crate::failure::{Result, fail, fatal};
use crate::program::ItemKind;
use std::ops::Range;
use wavesmith_asm::dialect::{Cursor, Reader, leaves_only_effects};
use wavesmith_flow::Step;

/// Directives that take names or text, which are left as they are written.
const LITERAL: [&str; 11] = [
    ".macro",
    ".purgem",
    ".irp",
    ".irpc",
    ".ifdef",
    ".ifndef",
    ".ifnotdef",
    ".ifb",
    ".ifnb",
    ".ifc",
    ".ifnc",
];

impl Evaluator<'_, '_> {
    /// A directive, an assignment to a symbol, or an instruction outside a kernel. The cursor is
    /// after its first word, `name`.
    pub(super) fn plain_statement(
        &mut self,
        name: Range<usize>,
        mut cursor: Cursor,
        reader: &mut Reader,
    ) -> Result {
        let word = &*String::from_utf8_lossy(&cursor.text[name.clone()]).to_ascii_lowercase();
        let splices = match LITERAL.contains(&word) {
            true => Vec::new(),
            false => self.splices(&mut cursor, false)?,
        };
        let spliced = Spliced::new(cursor.text, &splices, |held| {
            match held.first().is_virtual() {
                true => fail("a variable has no number yet, so only an instruction can take it"),
                false => Ok(held.registers.to_string()),
            }
        })?;
        let cursor = Cursor {
            text: &spliced.text,
            at: name.start,
        };
        (self.spliced_statement(word, cursor, reader))
            .map_err(|failure| failure.respan(|span| spliced.original(span)))
    }

    fn spliced_statement(&mut self, word: &str, mut cursor: Cursor, reader: &mut Reader) -> Result {
        let (start, address) = (cursor.at, self.assembler.address());
        // A splice may have changed the first word, as in `v_{operation}`.
        let name = match cursor.peek() {
            b'"' => cursor.name()?,
            _ => cursor.word(),
        };
        let program = (self.language.program.as_ref()).filter(|_| !leaves_only_effects(name));
        let is_in_program = program.is_some();
        if word.starts_with(".amdhsa_") && program.is_some_and(|program| program.header.is_some()) {
            return self.kernel_setting(word, &mut cursor);
        }
        if word == ".p2align" && is_in_program {
            let exponent = self
                .assembler
                .integer_in(&mut cursor, 0..=8, "an exponent")?;
            self.program()?
                .push_item(ItemKind::Alignment(exponent as u32), Step::default())?;
            return Ok(cursor.expect_end()?);
        }
        self.assembler.plain_statement(
            name,
            start..cursor.at,
            &mut cursor,
            reader,
            self.language,
        )?;
        if is_in_program && self.assembler.address() != address {
            return fatal(0..0, "data and sections belong outside this block");
        }
        Ok(())
    }
}
