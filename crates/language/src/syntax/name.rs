//! Names that a source defines, and those that it may not.

use std::ops::Range;
use wavesmith_asm::dialect::{Cursor, Result, mistake};
use wavesmith_flow::File;

pub const SPECIAL_REGISTERS: [&str; 8] = [
    "vcc", "vcc_lo", "vcc_hi", "exec", "exec_lo", "exec_hi", "m0", "scc",
];

/// A name that is about to be defined.
#[derive(Clone)]
pub struct Name<'t> {
    pub text: &'t [u8],
    pub span: Range<usize>,
}

impl<'t> Name<'t> {
    pub fn parse(cursor: &mut Cursor<'t>) -> Result<Self> {
        let before = *cursor;
        let (start, text) = (cursor.start(), cursor.word());
        if text.first().is_none_or(u8::is_ascii_digit)
            || text.iter().any(|byte| b".$".contains(byte))
        {
            return Err(before.expected("a name of letters, digits and `_`"));
        }
        let span = start..cursor.at;
        if is_reserved(text) {
            return Err(mistake(
                span,
                format!("`{}` stands for a register", text.escape_ascii()),
            ));
        }
        Ok(Self { text, span })
    }

    pub fn as_str(&self) -> &'t str {
        str::from_utf8(self.text).expect("the bytes of a word are ASCII")
    }
}

/// The file and the digits of `v1`, `s20`, or the `v` that starts `v[0:1]`.
pub fn numbered_register(name: &[u8]) -> Option<(File, &[u8])> {
    let (file, digits) = match name {
        [b'v' | b'V', digits @ ..] => (File::Vector, digits),
        [b's' | b'S', digits @ ..] => (File::Scalar, digits),
        [b'a' | b'A', digits @ ..] => (File::Accumulator, digits),
        _ => return None,
    };
    digits
        .iter()
        .all(u8::is_ascii_digit)
        .then_some((file, digits))
}

/// A source may define a register's name in upper case, or a name such as `a0`, and that then means
/// what the source says.
fn is_reserved(name: &[u8]) -> bool {
    let is_special = |special: &&str| special.as_bytes() == name;
    name == b"off"
        || SPECIAL_REGISTERS.iter().any(is_special)
        || name[0].is_ascii_lowercase()
            && numbered_register(name).is_some_and(|(file, _)| file != File::Accumulator)
}
