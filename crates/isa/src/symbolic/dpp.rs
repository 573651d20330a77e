//! `quad_perm:[0,1,2,3]`, `row_shr:1` and the other DPP controls.

use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{DppControl, Features, InstructionSet, Target, describe_targets};

/// A name, the numbers that it takes after a colon, the value of the first of them, and who has it.
type Control = (&'static str, &'static [u8], u32, fn(Target) -> bool);

const CONTROLS: [Control; 13] = [
    ("row_shl", ONE_TO_15, 0x101, |_| true),
    ("row_shr", ONE_TO_15, 0x111, |_| true),
    ("row_ror", ONE_TO_15, 0x121, |_| true),
    ("wave_shl", &[1], 0x130, crosses_rows),
    ("wave_rol", &[1], 0x134, crosses_rows),
    ("wave_shr", &[1], 0x138, crosses_rows),
    ("wave_ror", &[1], 0x13c, crosses_rows),
    ("row_mirror", &[], 0x140, |_| true),
    ("row_half_mirror", &[], 0x141, |_| true),
    ("row_bcast", &[15, 31], 0x142, crosses_rows),
    ("row_newbcast", LANES, 0x150, |target| {
        target.has(Features::CDNA2)
    }),
    ("row_share", LANES, 0x150, |target| !crosses_rows(target)),
    ("row_xmask", LANES, 0x160, |target| !crosses_rows(target)),
];

/// The target's controls but `quad_perm`. One that takes a number ends in a colon.
pub(crate) fn words(target: Target) -> impl Iterator<Item = String> {
    let own = CONTROLS.iter().filter(move |control| control.3(target));
    own.map(|(name, numbers, ..)| format!("{name}{}", if numbers.is_empty() { "" } else { ":" }))
}

fn crosses_rows(target: Target) -> bool {
    !target.has(Features::ROW_DPP)
}

/// The control of a value that is not a `quad_perm`.
fn control_of(set: &InstructionSet, value: u32) -> Option<&'static Control> {
    CONTROLS.iter().find(|&&(_, numbers, first, exists)| {
        (first..first + numbers.len().max(1) as u32).contains(&value) && exists(set.target)
    })
}

pub(crate) fn exists(set: &InstructionSet, value: i32) -> bool {
    value <= 0xff || control_of(set, value as u32).is_some()
}

const ONE_TO_15: &[u8] = LANES.split_at(1).1;
const LANES: &[u8] = &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    CONTROLS.iter().map(|control| control.0)
}

/// Four lane numbers of two bits each.
pub(super) fn print_lanes(line: &mut Line, value: u32) {
    for shift in [0, 2, 4, 6] {
        line.byte(b'0' + (value >> shift & 3) as u8);
        line.byte(b',');
    }
    line.drop_last(1);
}

pub(super) fn parse_lanes(cursor: &mut Cursor) -> Parse<u32> {
    let mut value = cursor.number_up_to(3)?;
    for shift in [2, 4, 6] {
        cursor.expect(b',')?;
        value |= cursor.number_up_to(3)? << shift;
    }
    Ok(value)
}

pub(crate) fn print_octet(line: &mut Line, value: u32) {
    line.text(" dpp8:[");
    for lane in 0..8 {
        line.byte(b'0' + (value >> (3 * lane) & 7) as u8);
        line.byte(b',');
    }
    line.drop_last(1);
    line.byte(b']');
}

fn parse_octet(cursor: &mut Cursor) -> Parse<u32> {
    cursor.expect(b':')?;
    let mut value = DppControl::OCTET as u32;
    for lane in 0..8 {
        cursor.expect(if lane == 0 { b'[' } else { b',' })?;
        value |= cursor.number_up_to(7)? << (3 * lane);
    }
    cursor.expect(b']').map(|()| value)
}

pub(crate) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    let Some(&(name, numbers, first, _)) = control_of(set, value) else {
        line.text("quad_perm:[");
        print_lanes(line, value);
        return line.byte(b']');
    };
    line.text(name);
    if let Some(&number) = numbers.get((value - first) as usize) {
        line.byte(b':');
        line.decimal(number.into());
    }
}

/// After `quad_perm:`.
pub(crate) fn parse_quad(cursor: &mut Cursor) -> Parse<u32> {
    cursor.expect(b'[')?;
    let value = parse_lanes(cursor)?;
    cursor.expect(b']')?;
    Ok(value)
}

/// After `name`, if that is one of the other controls.
pub(crate) fn parse(cursor: &mut Cursor, name: &[u8]) -> Parse<Option<u32>> {
    let target = cursor.set.target;
    if name == b"dpp8" && !crosses_rows(target) {
        return parse_octet(cursor).map(Some);
    }
    let control = CONTROLS.iter().find(|control| control.0.as_bytes() == name);
    let Some(&(name, numbers, first, exists)) = control else {
        return Ok(None);
    };
    if !exists(target) {
        let owners = describe_targets(exists).unwrap_or_default();
        let start = cursor.position() - name.len();
        return cursor.fail_from(
            start,
            format!("{target} has no `{name}`; it exists on {owners}"),
        );
    }
    if numbers.is_empty() {
        return Ok(Some(first));
    }
    cursor.expect(b':')?;
    let start = cursor.start();
    let number = cursor.integer()?;
    match numbers.iter().position(|&known| i64::from(known) == number) {
        Some(index) => Ok(Some(first + index as u32)),
        None => {
            let choices = match numbers {
                [only] => format!("only {only}"),
                [one, other] => format!("{one} or {other}"),
                _ => format!("{} to 15", numbers[0]),
            };
            cursor.fail_from(start, format!("`{name}` takes {choices}"))
        }
    }
}
