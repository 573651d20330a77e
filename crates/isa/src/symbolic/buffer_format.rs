//! `format:[BUF_DATA_FORMAT_32,BUF_NUM_FORMAT_FLOAT]`

use crate::field::{Bits, Field, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{Features, Generation, InstructionSet, Target};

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
        _ => number_names!("RESERVED_6"),
    };
    [
        (DATA, "BUF_DATA_FORMAT_", &DATA_NAMES),
        (NUMBER, "BUF_NUM_FORMAT_", numbers),
    ]
}

/// RDNA numbers the pairs of halves that exist. For each data format, a bit for each number format.
fn pairs(target: Target) -> impl Iterator<Item = u32> {
    const FIXED: u8 = 0b11_1111;
    const ALL: u8 = 0b1011_1111;
    const WIDE: u8 = 0b1011_0000;
    let (small_floats, ten_bits) = match target.generation() {
        Generation::Gfx10 => (ALL, FIXED),
        _ => (0b1000_0000, 0b11_0011),
    };
    let numbers = [
        1,
        FIXED,
        ALL,
        FIXED,
        WIDE,
        ALL,
        small_floats,
        small_floats,
        ten_bits,
        FIXED,
        FIXED,
        WIDE,
        ALL,
        WIDE,
        WIDE,
    ];
    (0..).zip(numbers).flat_map(|(data, numbers)| {
        (0..8)
            .filter(move |number| numbers >> number & 1 != 0)
            .map(move |number| number << 4 | data)
    })
}

/// A format as a data format with a number format from bit 4, which is how GCN has it.
pub fn split_buffer_format(target: Target, format: u32) -> Option<u32> {
    match target.has(Features::RDNA_BUFFERS) {
        true => pairs(target).nth(format as usize),
        false => Some(format),
    }
}

/// From GCN's two halves.
pub(crate) fn join(target: Target, halves: u32) -> Option<u32> {
    match target.has(Features::RDNA_BUFFERS) {
        true => pairs(target)
            .position(|pair| pair == halves)
            .map(|index| index as u32),
        false => Some(halves),
    }
}

fn unified_name(set: &InstructionSet, pair: u32) -> String {
    let [data, number] =
        halves(set).map(|(field, _, names)| names[field.get(pair.into()) as usize]);
    match pair {
        0 => format!("BUF_FMT_{data}"),
        _ => format!("BUF_FMT_{data}_{number}"),
    }
}

/// For a value other than the default.
pub(crate) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    if set.target.has(Features::RDNA_BUFFERS) {
        return match split_buffer_format(set.target, value) {
            Some(pair) => line.text(&format!("[{}]", unified_name(set, pair))),
            None => line.decimal(value),
        };
    }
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
    let (set, first) = (cursor.set, cursor.start());
    if set.target.has(Features::RDNA_BUFFERS)
        && let Some(index) =
            pairs(set.target).position(|pair| cursor.eat_name(&unified_name(set, pair)))
    {
        return cursor.expect(b']').map(|()| index as u32);
    }
    let (mut value, mut given) = (Bits::from(DEFAULT), 0);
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
            let Some(format) = join(set.target, value as u32) else {
                return cursor.fail_from(first, format!("{} has no such format", set.target));
            };
            return cursor.expect(b']').map(|()| format);
        }
    }
}
