//! `format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT]`

use crate::field::{Field, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{Generation, InstructionSet};

pub(crate) const DATA: Field = bits(0, 4);
pub(crate) const NUMBER: Field = bits(4, 3);

/// `BUF_DATA_FORMAT_8` with `BUF_NUM_FORMAT_UNORM`.
pub(crate) const DEFAULT: u8 = 1;

const DATA_NAMES: [&str; 16] = [
    "INVALID",
    "8",
    "16",
    "8_8",
    "32",
    "16_16",
    "10_11_11",
    "11_11_10",
    "10_10_10_2",
    "2_10_10_10",
    "8_8_8_8",
    "32_32",
    "16_16_16_16",
    "32_32_32",
    "32_32_32_32",
    "RESERVED_15",
];

/// Each half's field, the start of its names, and the rest of them.
fn halves(set: &InstructionSet) -> [(Field, &'static str, &'static [&'static str]); 2] {
    macro_rules! number_names {
        ($sixth:literal) => {
            &[
                "UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", $sixth, "FLOAT",
            ]
        };
    }
    let numbers = match set.target.generation() {
        Generation::Gfx6 | Generation::Gfx7 => number_names!("SNORM_OGL"),
        Generation::Gfx8 | Generation::Gfx9 => number_names!("RESERVED_6"),
    };
    [
        (DATA, "BUF_DATA_FORMAT_", &DATA_NAMES),
        (NUMBER, "BUF_NUM_FORMAT_", numbers),
    ]
}

/// For a value other than the default.
pub(crate) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    line.byte(b'[');
    for (field, prefix, names) in halves(set) {
        let index = field.get(value.into());
        if index != field.get(DEFAULT.into()) {
            line.text(prefix);
            line.text(names[index as usize]);
            line.byte(b',');
        }
    }
    line.drop_last(1);
    line.byte(b']');
}

pub(crate) fn parse(cursor: &mut Cursor) -> Parse<u32> {
    if !cursor.eat(b'[') {
        return cursor.number_up_to(DATA.then(NUMBER).max());
    }
    let (mut value, mut given) = (u64::from(DEFAULT), 0);
    loop {
        let start = cursor.start();
        let written = cursor.identifier();
        let found = halves(cursor.set)
            .into_iter()
            .find_map(|(field, prefix, names)| {
                let (start, rest) = written.split_at_checked(prefix.len())?;
                let index = names
                    .iter()
                    .position(|name| rest.eq_ignore_ascii_case(name.as_bytes()))?;
                let is_new = given & field.mask() == 0;
                (is_new && start.eq_ignore_ascii_case(prefix.as_bytes())).then_some((field, index))
            });
        let Some((field, index)) = found else {
            let expected =
                "expected one `BUF_DATA_FORMAT_…` name, one `BUF_NUM_FORMAT_…` name, or both";
            return cursor.fail_from(start, expected);
        };
        value = value & !field.mask() | field.place(index as u32);
        given |= field.mask();
        if !cursor.eat(b',') {
            cursor.expect(b']')?;
            return Ok(value as u32);
        }
    }
}
