//! Splits source bytes into statements, and statements into tokens.

mod cursor;
mod reader;
mod yaml;

pub use cursor::{Cursor, is_name_byte, lower_case};
pub use reader::{Body, Reader, string_end};
pub use yaml::yaml_of;

use std::ops::Range;
use wavesmith_isa::ParseError;

/// A mistake in the current statement. Boxed, to keep the results of the hot paths small.
pub type Mistake = Box<ParseError>;
pub type Result<T = ()> = std::result::Result<T, Mistake>;

#[cold]
pub fn mistake(span: Range<usize>, message: impl Into<String>) -> Mistake {
    Box::new(ParseError::new(span, message))
}

/// A mistake about an unknown name, which suggests the nearest of the known ones.
#[cold]
pub fn unknown<'a>(
    span: Range<usize>,
    message: impl Into<String>,
    name: &[u8],
    known: impl Iterator<Item = &'a str>,
) -> Mistake {
    let mut mistake = mistake(span, message);
    let nearest = str::from_utf8(name)
        .ok()
        .filter(|name| name.len() < 100)
        .and_then(|name| wavesmith_isa::nearest(name, known));
    mistake.help = nearest.map(|nearest| format!("did you mean `{nearest}`?"));
    mistake
}

#[cold]
pub fn mistake_with_help(
    span: Range<usize>,
    message: impl Into<String>,
    help: impl Into<String>,
) -> Mistake {
    Box::new(ParseError::new(span, message).with_help(help))
}
