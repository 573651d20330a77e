//! Fields that the text spells out in words. Each file both prints and parses one kind.
//!
//! A value whose words would not give back the same bits is printed as a number.

mod counters;
mod hardware_register;
mod message;
mod names;

pub(crate) mod buffer_format;
pub(crate) mod dpp;
pub(crate) mod swizzle;

pub use counters::wait_count;

use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{Generation, InstructionSet, Type};

pub(crate) const SELECTS: [&str; 7] = [
    "BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD",
];
pub(crate) const UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];

/// A number's name, from some generation on.
type Named = (u32, &'static str, Generation);

fn name_of(table: &[Named], value: u32, set: &InstructionSet) -> Option<&'static str> {
    let known = |entry: &&Named| entry.0 == value && entry.2 <= set.target.generation();
    Some(table.iter().find(known)?.1)
}

/// One of the names in `table`, or else a number up to `max`. Also says which of the two it was.
fn name_or_number(cursor: &mut Cursor, table: &[Named], max: u32) -> Parse<(u32, bool)> {
    let start = cursor.start();
    let Some(&(value, name, since)) = table.iter().find(|entry| cursor.eat_name(entry.1)) else {
        return Ok((cursor.number_up_to(max)?, false));
    };
    let target = cursor.set.target;
    match since <= target.generation() {
        true => Ok((value, true)),
        false => cursor.fail_from(start, format!("{target} has no `{name}`")),
    }
}

/// Whether the text can say `value`.
pub(crate) fn is_valid(ty: Type, value: u32) -> bool {
    match ty {
        Type::IndexMode => value < 16,
        Type::Attribute => value / 4 < names::ATTRIBUTES,
        Type::Parameter => (value as usize) < names::PARAMETERS.len(),
        Type::ExportTarget => names::export_target(value).is_some(),
        _ => true,
    }
}

/// Prints the field of an operand of type `ty`.
pub(crate) fn print(line: &mut Line, set: &InstructionSet, ty: Type, value: u32) {
    match ty {
        Type::Counters => counters::print(line, set, value),
        Type::HardwareRegister => hardware_register::print(line, set, value),
        Type::Message => message::print(line, set, value),
        Type::IndexMode => names::print_index_mode(line, value),
        Type::Attribute => names::print_attribute(line, value),
        Type::Parameter => names::print_parameter(line, value),
        Type::ExportTarget => names::print_export_target(line, value),
        Type::Label | Type::Optional16 => line.decimal(value),
        Type::Number16 if value <= 64 => line.decimal(value),
        _ => line.hex(value),
    }
}

/// Parses an operand of type `ty`, if it is written in words.
pub(crate) fn parse(cursor: &mut Cursor, ty: Type) -> Parse<Option<u32>> {
    match ty {
        Type::Counters => counters::parse(cursor),
        Type::HardwareRegister => hardware_register::parse(cursor),
        Type::Message => message::parse(cursor),
        Type::IndexMode => names::parse_index_mode(cursor),
        Type::Attribute => names::parse_attribute(cursor).map(Some),
        Type::Parameter => cursor.one_of(&names::PARAMETERS).map(Some),
        Type::ExportTarget => names::parse_export_target(cursor).map(Some),
        _ => Ok(None),
    }
}
