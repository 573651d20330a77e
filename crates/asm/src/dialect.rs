//! How another crate adds statements of its own to the assembler.
//!
//! The assembler reads the source, expands its macros and follows its `.if`s. It offers each label
//! and statement that is left to a [`Dialect`], which answers by calling the [`Assembler`]'s methods.

pub use crate::assembler::{Assembler, Declared, Function, assemble, leaves_only_effects};
pub use crate::expression::{Number, Operator, Term, read_number};
pub use crate::sources::{Line, Location, Sources, display_path};
pub use crate::symbols::Address;
pub use crate::text::{
    Body, Cursor, Mistake, Reader, Result, is_name_byte, lower_case, mistake, mistake_with_help,
    string_end, unknown,
};

use std::ops::Range;

/// Each method's default does nothing, and leaves all to the assembler.
pub trait Dialect {
    /// Whether it wants the statement that starts with `word`. Macro calls are not offered.
    fn takes(&self, _: &Assembler, _word: &[u8], _is_assignment: bool) -> bool {
        false
    }

    /// Runs a statement that it has taken, and reports its mistakes. The cursor is after the first
    /// word, which `word` is the span of. The reader is at the next line.
    fn statement(
        &mut self,
        _: &mut Assembler,
        _word: Range<usize>,
        _: &mut Cursor,
        _: &mut Reader,
    ) {
    }

    /// Returns whether it has taken a label for itself.
    fn label(&mut self, _: &mut Assembler, _name: &[u8], _span: Range<usize>) -> Result<bool> {
        Ok(false)
    }

    /// The files that `.include` finds when no folder has them: each name, with its text.
    fn library(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Whether definitions made now would last only to the end of one of its blocks.
    fn is_in_block(&self) -> bool {
        false
    }

    /// Called after the last statement.
    fn finish(&mut self, _: &mut Assembler) {}
}

/// LLVM's syntax, and nothing else.
pub struct Plain;

impl Dialect for Plain {}
