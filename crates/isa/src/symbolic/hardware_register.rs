//! `hwreg(HW_REG_MODE, 4, 2)`

use super::{Named, name_of, name_or_number};
use crate::Generation::{Gfx6, Gfx9};
use crate::InstructionSet;
use crate::field::{Field, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};

const ID: Field = bits(0, 6);
const OFFSET: Field = bits(6, 5);
const LAST_BIT: Field = bits(11, 5);

const NAMES: &[Named] = &[
    (1, "HW_REG_MODE", Gfx6),
    (2, "HW_REG_STATUS", Gfx6),
    (3, "HW_REG_TRAPSTS", Gfx6),
    (4, "HW_REG_HW_ID", Gfx6),
    (5, "HW_REG_GPR_ALLOC", Gfx6),
    (6, "HW_REG_LDS_ALLOC", Gfx6),
    (7, "HW_REG_IB_STS", Gfx6),
    (15, "HW_REG_SH_MEM_BASES", Gfx9),
    (16, "HW_REG_TBA_LO", Gfx9),
    (17, "HW_REG_TBA_HI", Gfx9),
    (18, "HW_REG_TMA_LO", Gfx9),
    (19, "HW_REG_TMA_HI", Gfx9),
];

pub(super) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    let [id, offset, last_bit] = [ID, OFFSET, LAST_BIT].map(|field| field.get(value.into()));
    line.text("hwreg(");
    match name_of(NAMES, id, set) {
        Some(name) => line.text(name),
        None => line.decimal(id),
    }
    if (offset, last_bit) != (0, 31) {
        for number in [offset, last_bit + 1] {
            line.text(", ");
            line.decimal(number);
        }
    }
    line.byte(b')');
}

pub(super) fn parse(cursor: &mut Cursor) -> Parse<Option<u32>> {
    if !cursor.eat_call("hwreg") {
        return Ok(None);
    }
    let (id, _) = name_or_number(cursor, NAMES, ID.max())?;
    let (mut offset, mut width) = (0, 32);
    if cursor.eat(b',') {
        offset = cursor.number_up_to(OFFSET.max())?;
        cursor.expect(b',')?;
        width = cursor.number_in(1..=32)?;
    }
    cursor.expect(b')')?;
    let word = ID.place(id) | OFFSET.place(offset) | LAST_BIT.place(width - 1);
    Ok(Some(word as u32))
}
