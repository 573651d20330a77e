//! Fields that the text spells out in words. Each file both prints and parses one kind.
//!
//! A value whose words would not give back the same bits is printed as a number.

mod counters;
mod delay;
mod hardware_register;
mod message;
mod names;

pub(crate) mod buffer_format;
pub(crate) mod cache;
pub(crate) mod dpp;
pub(crate) mod swizzle;

pub use counters::wait_count;
pub use hardware_register::hardware_register_name;

use crate::explain::list;
use crate::image::DIMENSIONS;
use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{InstructionSet, Target, Type};

pub(crate) const SELECTS: [&str; 7] = [
    "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
];
pub(crate) const UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];

pub(crate) const DIMENSION_PREFIX: &str = "SQ_RSRC_IMG_";

/// A number's name, and which targets have it.
type Named = (u32, &'static str, fn(Target) -> bool);

/// The targets of these generations.
macro_rules! on {
    ($first:ident) => {
        on!($first..=Gfx12)
    };
    ($first:ident..=$last:ident) => {
        |target| {
            (crate::Generation::$first..=crate::Generation::$last).contains(&target.generation())
        }
    };
}
use on;

fn name_of(table: &[Named], value: u32, target: Target) -> Option<&'static str> {
    let known = |entry: &&Named| entry.0 == value && entry.2(target);
    Some(table.iter().find(known)?.1)
}

/// One of the names in `table`, or else a number up to `max`. Also says which of the two it was.
fn name_or_number(cursor: &mut Cursor, table: &[Named], max: u32) -> Parse<(u32, bool)> {
    let (start, target) = (cursor.start(), cursor.set.target);
    let Some(&(_, name, _)) = table.iter().find(|entry| cursor.eat_name(entry.1)) else {
        return Ok((cursor.number_up_to(max)?, false));
    };
    match table
        .iter()
        .find(|entry| entry.1 == name && entry.2(target))
    {
        Some(entry) => Ok((entry.0, true)),
        None => cursor.fail_from(start, format!("{target} has no `{name}`")),
    }
}

/// After `dim:`. The prefix is optional.
pub(crate) fn parse_dimension(cursor: &mut Cursor) -> Parse<u32> {
    let start = cursor.start();
    let written = cursor.word().to_ascii_uppercase();
    let name = written
        .strip_prefix(DIMENSION_PREFIX.as_bytes())
        .unwrap_or(&written);
    match DIMENSIONS
        .iter()
        .position(|known| known.0.as_bytes() == name)
    {
        Some(index) => Ok(index as u32),
        None => cursor.fail_from(
            start,
            format!("expected {}", list(&DIMENSIONS.map(|it| it.0), "or")),
        ),
    }
}

/// Whether the text can say `value`.
pub(crate) fn is_valid(set: &InstructionSet, ty: Type, value: u32) -> bool {
    match ty {
        Type::IndexMode => value < 16,
        Type::Attribute => value / 4 < names::ATTRIBUTES,
        Type::Parameter => (value as usize) < names::PARAMETERS.len(),
        Type::ExportTarget => names::export_target(set, value).is_some(),
        _ => true,
    }
}

/// Prints the field of an operand of type `ty`.
pub(crate) fn print(line: &mut Line, set: &InstructionSet, ty: Type, value: u32) {
    match ty {
        Type::Counters | Type::Dependencies => counters::print(line, set, ty, value),
        Type::Delay => delay::print(line, value),
        Type::HardwareRegister => hardware_register::print(line, set, value),
        Type::Message => message::print(line, set, value),
        Type::IndexMode => names::print_index_mode(line, value),
        Type::Attribute => names::print_attribute(line, value),
        Type::Parameter => names::print_parameter(line, value),
        Type::ExportTarget => names::print_export_target(line, set, value),
        Type::Label | Type::Optional16 => line.decimal(value),
        Type::Version => names::print_version(line, value),
        Type::Number16 if value <= 64 => line.decimal(value),
        _ => line.hex(value),
    }
}

/// Parses an operand of type `ty`, if it is written in words.
pub(crate) fn parse(cursor: &mut Cursor, ty: Type) -> Parse<Option<u32>> {
    match ty {
        Type::Counters | Type::Dependencies => counters::parse(cursor, ty),
        Type::Delay => delay::parse(cursor),
        Type::Version => Ok(names::parse_version(cursor)),
        Type::HardwareRegister => hardware_register::parse(cursor),
        Type::Message => message::parse(cursor),
        Type::IndexMode => names::parse_index_mode(cursor),
        Type::Attribute => names::parse_attribute(cursor).map(Some),
        Type::Parameter => cursor.one_of(&names::PARAMETERS).map(Some),
        Type::ExportTarget => names::parse_export_target(cursor).map(Some),
        _ => Ok(None),
    }
}
