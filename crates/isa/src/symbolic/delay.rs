//! `instid0(VALU_DEP_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)`

use crate::field::{Field, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};

const DEPENDENCIES: &[&str] = &[
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
const SKIPS: &[&str] = &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

const PARTS: [(&str, Field, &[&str]); 3] = [
    ("instid0", bits(0, 4), DEPENDENCIES),
    ("instskip", bits(4, 3), SKIPS),
    ("instid1", bits(7, 4), DEPENDENCIES),
];

pub(super) fn print(line: &mut Line, value: u32) {
    let index = |field: Field| field.get(value.into()) as usize;
    if value == 0 || value >> 11 != 0 || PARTS.iter().any(|part| index(part.1) >= part.2.len()) {
        return line.decimal(value);
    }
    for (name, field, names) in PARTS.into_iter().filter(|part| index(part.1) != 0) {
        line.text(name);
        line.byte(b'(');
        line.text(names[index(field)]);
        line.text(") | ");
    }
    line.drop_last(3);
}

pub(super) fn parse(cursor: &mut Cursor) -> Parse<Option<u32>> {
    let mut value = None;
    loop {
        let start = cursor.start();
        let Some((_, field, names)) = PARTS.iter().find(|part| cursor.eat_call(part.0)) else {
            return match value {
                None => Ok(None),
                Some(_) => cursor.fail_from(
                    start,
                    "expected `instid0(…)`, `instskip(…)` or `instid1(…)`",
                ),
            };
        };
        *value.get_or_insert(0) |= field.place(cursor.one_of(names)?) as u32;
        cursor.expect(b')')?;
        if !cursor.eat(b'|') {
            return Ok(value);
        }
    }
}
