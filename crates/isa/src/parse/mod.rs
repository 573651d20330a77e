//! The text of one instruction to machine code: read the statement, then find the form it fits.

mod alias;
mod bytes;
mod cursor;
mod interface;
mod mnemonic;
mod modifier;
mod name;
mod operand;
mod refusal;
mod select;
mod statement;
mod suggest;
mod typed;

pub use alias::{INTERNAL_ENDINGS, aliases};
pub(crate) use cursor::{Cursor, Parse};
pub use interface::*;
pub(crate) use mnemonic::Mnemonics;
pub(crate) use mnemonic::Suffix;
pub use name::Name;
pub use operand::{is_register_name, is_reserved_name};
pub use suggest::nearest;
pub use typed::{Wanted, build};

use crate::{InstructionSet, Target};
use statement::Statement;

/// Assembles one statement: a mnemonic and its operands, without label or comment.
#[inline]
pub fn parse(
    target: Target,
    text: &[u8],
    expressions: &mut dyn Expressions,
) -> Result<Parsed, ParseError> {
    parse_in(InstructionSet::of(target), text, 0, expressions)
}

/// The same as [`parse`], for a caller that has many statements for one target. If it has read the
/// first word already, `word_length` saves reading that again. Otherwise it is 0.
#[inline]
pub fn parse_in(
    set: &'static InstructionSet,
    text: &[u8],
    word_length: usize,
    expressions: &mut dyn Expressions,
) -> Result<Parsed, ParseError> {
    let mut lowered = Vec::new();
    // With a lower-case mnemonic, `M0` or `OFF` may be a symbol, as it is for LLVM. So the statement
    // is read in lower case only if its mnemonic is not found as it is written.
    loop {
        let is_lowered = !lowered.is_empty();
        let mut cursor = Cursor::new(
            set,
            if is_lowered { &lowered } else { text },
            text,
            expressions,
        );
        match mnemonic::parse(&mut cursor, word_length) {
            Ok(mnemonic) => {
                let mut statement = Statement::new();
                statement
                    .read(&mut cursor, &mnemonic)
                    .map_err(|error| *error)?;
                if mnemonic.is_long_alias {
                    alias::check_second_source(mnemonic.op, set.target, &statement)?;
                }
                return select::assemble(set, &mnemonic, &statement)
                    .ok_or_else(|| refusal::explain(set, &mnemonic, &statement));
            }
            Err(span) if is_lowered || text.is_empty() => {
                return Err(suggest::unknown(set, &lowered, span));
            }
            Err(_) => lowered = text.to_ascii_lowercase(),
        }
    }
}
