//! `gpr_idx(SRC0,DST)`, `attr3.x`, `p10` and `mrt0`

use crate::line::Line;
use crate::parse::{Cursor, Parse};

const INDEXED: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];
pub(super) const ATTRIBUTES: u32 = 33;
const CHANNELS: [u8; 4] = *b"xyzw";
pub(super) const PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];

/// A name, its first value, and how many numbered targets it has.
const EXPORT_TARGETS: [(&str, u32, u32); 5] = [
    ("mrtz", 8, 1),
    ("mrt", 0, 8),
    ("null", 9, 1),
    ("pos", 12, 4),
    ("param", 32, 32),
];

pub(super) fn print_index_mode(line: &mut Line, value: u32) {
    line.text("gpr_idx(");
    for (bit, name) in INDEXED.iter().enumerate() {
        if value >> bit & 1 != 0 {
            line.text(name);
            line.byte(b',');
        }
    }
    line.drop_last((value & 15 != 0).into());
    line.byte(b')');
}

pub(super) fn parse_index_mode(cursor: &mut Cursor) -> Parse<Option<u32>> {
    if !cursor.eat_call("gpr_idx") {
        return Ok(None);
    }
    let mut value = 0;
    while !cursor.eat(b')') {
        if value != 0 {
            cursor.expect(b',')?;
        }
        value |= 1 << cursor.one_of(&INDEXED)?;
    }
    Ok(Some(value))
}

pub(super) fn print_parameter(line: &mut Line, value: u32) {
    match PARAMETERS.get(value as usize) {
        Some(name) => line.text(name),
        None => line.decimal(value),
    }
}

pub(super) fn print_attribute(line: &mut Line, value: u32) {
    line.text("attr");
    line.decimal(value / 4);
    line.byte(b'.');
    line.byte(CHANNELS[value as usize % 4]);
}

fn number_below(digits: &[u8], limit: u32) -> Option<u32> {
    let number = str::from_utf8(digits).ok()?.parse().ok()?;
    (number < limit).then_some(number)
}

pub(super) fn parse_attribute(cursor: &mut Cursor) -> Parse<u32> {
    let start = cursor.start();
    if let [b'a', b't', b't', b'r', digits @ .., b'.', channel] = cursor.identifier()
        && let Some(number) = number_below(digits, ATTRIBUTES)
        && let Some(channel) = CHANNELS.iter().position(|known| known == channel)
    {
        return Ok(number * 4 + channel as u32);
    }
    cursor.fail_from(start, "expected an attribute, from `attr0.x` to `attr32.w`")
}

/// A target's name, and its number if it has one.
pub(super) fn export_target(value: u32) -> Option<(&'static str, Option<u32>)> {
    EXPORT_TARGETS.iter().find_map(|&(name, first, count)| {
        let index = value.checked_sub(first).filter(|&index| index < count)?;
        Some((name, (count > 1).then_some(index)))
    })
}

pub(super) fn print_export_target(line: &mut Line, value: u32) {
    let (name, index) = export_target(value).unwrap_or(("invalid_target_", Some(value)));
    line.text(name);
    if let Some(index) = index {
        line.decimal(index);
    }
}

pub(super) fn parse_export_target(cursor: &mut Cursor) -> Parse<u32> {
    let start = cursor.start();
    let written = cursor.identifier();
    let value = EXPORT_TARGETS.iter().find_map(|&(name, first, count)| {
        match (written.strip_prefix(name.as_bytes())?, count) {
            (rest, 1) => rest.is_empty().then_some(first),
            (digits, _) => Some(first + number_below(digits, count)?),
        }
    });
    let expected =
        "expected an export target: mrt0 to mrt7, mrtz, null, pos0 to pos3, or param0 to param31";
    value.map_or_else(|| cursor.fail_from(start, expected), Ok)
}
