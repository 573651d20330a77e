//! `gpr_idx(SRC0,DST)`, `attr3.x`, `p10` and `mrt0`

use super::on;
use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{InstructionSet, Target};

const INDEXED: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];
pub(super) const ATTRIBUTES: u32 = 33;
const CHANNELS: [u8; 4] = *b"xyzw";
pub(super) const PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];

/// A name, its first value, how many numbered targets it has, and who has it.
type Exported = (&'static str, u32, u32, fn(Target) -> bool);

const EXPORT_TARGETS: [Exported; 8] = [
    ("mrtz", 8, 1, on!(Gfx6)),
    ("mrt", 0, 8, on!(Gfx6)),
    ("null", 9, 1, on!(Gfx6..=Gfx10)),
    ("pos", 12, 4, on!(Gfx6..=Gfx9)),
    ("pos", 12, 5, on!(Gfx10)),
    ("prim", 20, 1, on!(Gfx10)),
    ("dual_src_blend", 21, 2, on!(Gfx11)),
    ("param", 32, 32, on!(Gfx6..=Gfx10)),
];

/// The names that LLVM predefines for `s_version`: a generation, then flags.
const VERSIONS: [(&str, u32); 7] = [
    ("UC_VERSION_GFX7", 0),
    ("UC_VERSION_GFX10", 4),
    ("UC_VERSION_GFX11", 6),
    ("UC_VERSION_GFX12", 9),
    ("UC_VERSION_W64_BIT", 0x2000),
    ("UC_VERSION_W32_BIT", 0x4000),
    ("UC_VERSION_MDP_BIT", 0x8000),
];

/// As LLVM prints it: an expression that groups from the left.
pub(super) fn print_version(line: &mut Line, value: u32) {
    if value & 0x1f00 != 0 {
        return line.hex(value);
    }
    let flags = VERSIONS[4..].iter().filter(|flag| value & flag.1 != 0);
    let count = flags.clone().count();
    (1..count).for_each(|_| line.byte(b'('));
    match VERSIONS.iter().find(|known| known.1 == value & 0xff) {
        Some((name, _)) => line.text(name),
        None => line.decimal(value & 0xff),
    }
    for (index, (name, _)) in flags.enumerate() {
        line.put(b")", (index > 0).into());
        line.byte(b'|');
        line.text(name);
    }
}

/// Names and numbers joined by `|`. Any other text is left to be read as an expression.
pub(super) fn parse_version(cursor: &mut Cursor) -> Option<u32> {
    let (start, mut value) = (cursor.start(), 0);
    while !cursor.is_at_end() {
        if cursor.eat(b'(') || cursor.eat(b')') || cursor.eat(b'|') {
            continue;
        }
        let word = cursor.word();
        let named = VERSIONS
            .iter()
            .find(|known| word.eq_ignore_ascii_case(known.0.as_bytes()));
        let is_decimal = word.first() != Some(&b'0');
        let Some(part) = named
            .map(|known| known.1)
            .or(number_below(word, 256).filter(|_| is_decimal))
        else {
            cursor.rewind(start);
            return None;
        };
        value |= part;
    }
    Some(value)
}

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

fn export_targets(set: &InstructionSet) -> impl Iterator<Item = &'static Exported> {
    EXPORT_TARGETS
        .iter()
        .filter(|exported| exported.3(set.target))
}

/// A target's name, and its number if it has one.
pub(super) fn export_target(
    set: &InstructionSet,
    value: u32,
) -> Option<(&'static str, Option<u32>)> {
    export_targets(set).find_map(|&(name, first, count, _)| {
        let index = value.checked_sub(first).filter(|&index| index < count)?;
        Some((name, (count > 1).then_some(index)))
    })
}

pub(super) fn print_export_target(line: &mut Line, set: &InstructionSet, value: u32) {
    let (name, index) = export_target(set, value).unwrap_or(("invalid_target_", Some(value)));
    line.text(name);
    if let Some(index) = index {
        line.decimal(index);
    }
}

pub(super) fn parse_export_target(cursor: &mut Cursor) -> Parse<u32> {
    let start = cursor.start();
    let written = cursor.identifier();
    let value = export_targets(cursor.set).find_map(|&(name, first, count, _)| {
        match (written.strip_prefix(name.as_bytes())?, count) {
            (rest, 1) => rest.is_empty().then_some(first),
            (digits, _) => Some(first + number_below(digits, count)?),
        }
    });
    let expected = "expected an export target of this processor, such as mrt0, mrtz or pos0";
    value.map_or_else(|| cursor.fail_from(start, expected), Ok)
}
