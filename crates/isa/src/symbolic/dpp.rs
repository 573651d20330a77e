//! `quad_perm:[0,1,2,3]`, `row_shr:1` and the other DPP controls.

use crate::line::Line;
use crate::parse::{Cursor, Parse};

/// A name, the numbers that it takes after a colon, and the value of the first of them.
const CONTROLS: [(&str, &[u8], u32); 10] = [
    ("row_shl", ONE_TO_15, 0x101),
    ("row_shr", ONE_TO_15, 0x111),
    ("row_ror", ONE_TO_15, 0x121),
    ("wave_shl", &[1], 0x130),
    ("wave_rol", &[1], 0x134),
    ("wave_shr", &[1], 0x138),
    ("wave_ror", &[1], 0x13c),
    ("row_mirror", &[], 0x140),
    ("row_half_mirror", &[], 0x141),
    ("row_bcast", &[15, 31], 0x142),
];

const ONE_TO_15: &[u8] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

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

pub(crate) fn print(line: &mut Line, value: u32) {
    let Some(&(name, numbers, first)) = CONTROLS.iter().rfind(|control| control.2 <= value) else {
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
    let control = CONTROLS.iter().find(|control| control.0.as_bytes() == name);
    let Some(&(name, numbers, first)) = control else {
        return Ok(None);
    };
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
                _ => "1 to 15".into(),
            };
            cursor.fail_from(start, format!("`{name}` takes {choices}"))
        }
    }
}
