//! The text of one instruction to machine code: read the statement, then find the form it fits.

mod alias;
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
    let set = InstructionSet::of(target);
    let mut statement = Statement::new();
    let lowered;
    let mut cursor = Cursor::new(set, text, text, expressions);
    // With a lower-case mnemonic, `M0` or `OFF` may be a symbol, as it is for LLVM.
    let mnemonic = match mnemonic::parse(&mut cursor) {
        Ok(mnemonic) => mnemonic,
        Err(_) => {
            lowered = text.to_ascii_lowercase();
            cursor = Cursor::new(set, &lowered, text, expressions);
            mnemonic::parse(&mut cursor).map_err(|span| suggest::unknown(set, &lowered, span))?
        }
    };
    statement
        .read(&mut cursor, &mnemonic)
        .map_err(|error| *error)?;
    select::assemble(set, &mnemonic, &statement)
        .ok_or_else(|| refusal::explain(set, &mnemonic, &statement))
}
