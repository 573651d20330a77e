//! `offset:swizzle(SWAP,16)`: the lane pattern of `ds_swizzle_b32`.

use super::dpp::{parse_lanes, print_lanes};
use crate::field::{Bits, Field, bit, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{Generation, InstructionSet};

/// With the top bit clear, lane `n` of 32 reads lane `(n & AND | OR) ^ XOR`.
const MASKS: [Field; 3] = [bits(0, 5), bits(5, 5), bits(10, 5)];
const ALL: u32 = 31;

const QUAD: u32 = 0x8000;
const ROTATE: u32 = 0xc000;
const FFT: u32 = 0xe000;
const ROTATE_RIGHT: Field = bit(10);
const ROTATE_COUNT: Field = bits(5, 5);

/// A lane number's bit is forced to 0 or 1, preserved or inverted. Each as its AND, OR and XOR.
const BIT_RULES: [(u8, [u32; 3]); 4] = [
    (b'0', [0, 0, 0]),
    (b'1', [0, 1, 0]),
    (b'p', [1, 0, 0]),
    (b'i', [1, 0, 1]),
];

const MODES: [&str; 7] = [
    "QUAD_PERM",
    "BITMASK_PERM",
    "BROADCAST",
    "SWAP",
    "REVERSE",
    "ROTATE",
    "FFT",
];

fn has_rotate_and_fft(set: &InstructionSet) -> bool {
    set.target.generation() >= Generation::Gfx9
}

fn print_call(line: &mut Line, mode: &str, numbers: &[u32]) {
    line.text("swizzle(");
    line.text(mode);
    for &number in numbers {
        line.byte(b',');
        line.decimal(number);
    }
    line.byte(b')');
}

pub(crate) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    let word = Bits::from(value);
    if value < QUAD {
        print_masks(line, value);
    } else if value & !0xff == QUAD {
        line.text("swizzle(QUAD_PERM,");
        print_lanes(line, value);
        line.byte(b')');
    } else if has_rotate_and_fft(set) && value & !ALL == FFT {
        print_call(line, "FFT", &[value & ALL]);
    } else if has_rotate_and_fft(set)
        && word & !(ROTATE_RIGHT.mask() | ROTATE_COUNT.mask()) == ROTATE.into()
    {
        let numbers = [ROTATE_RIGHT.get(word), ROTATE_COUNT.get(word)];
        print_call(line, "ROTATE", &numbers);
    } else {
        line.decimal(value);
    }
}

fn print_masks(line: &mut Line, value: u32) {
    let masks @ [and, or, xor] = MASKS.map(|field| field.get(value.into()));
    let group = ALL - and + 1;
    if (and, or) == (ALL, 0) && xor.is_power_of_two() {
        return print_call(line, "SWAP", &[xor]);
    }
    if (and, or) == (ALL, 0) && xor != 0 && (xor + 1).is_power_of_two() {
        return print_call(line, "REVERSE", &[xor + 1]);
    }
    if group > 1 && group.is_power_of_two() && or < group && xor == 0 {
        return print_call(line, "BROADCAST", &[group, or]);
    }
    let rules = [4, 3, 2, 1, 0].map(|bit| {
        let rule = masks.map(|mask| mask >> bit & 1);
        BIT_RULES.iter().find(|known| known.1 == rule)
    });
    if rules.contains(&None) {
        return line.decimal(value);
    }
    line.text("swizzle(BITMASK_PERM,\"");
    rules.iter().flatten().for_each(|rule| line.byte(rule.0));
    line.text("\")");
}

/// After `swizzle(`.
pub(crate) fn parse(cursor: &mut Cursor) -> Parse<u32> {
    let start = cursor.start();
    let mode = MODES[cursor.one_of(&MODES)? as usize];
    if matches!(mode, "ROTATE" | "FFT") && !has_rotate_and_fft(cursor.set) {
        let target = cursor.set.target;
        return cursor.fail_from(start, format!("{target} has no `{mode}` swizzle"));
    }
    cursor.expect(b',')?;
    let value = match mode {
        "QUAD_PERM" => QUAD | parse_lanes(cursor)?,
        "BITMASK_PERM" => parse_bit_rules(cursor)?,
        "BROADCAST" => {
            let group = power_of_two(cursor, 2, 32)?;
            cursor.expect(b',')?;
            join([ALL + 1 - group, cursor.number_up_to(group - 1)?, 0])
        }
        "SWAP" => join([ALL, 0, power_of_two(cursor, 1, 16)?]),
        "REVERSE" => join([ALL, 0, power_of_two(cursor, 2, 32)? - 1]),
        "ROTATE" => {
            let right = ROTATE_RIGHT.place(cursor.number_up_to(1)?);
            cursor.expect(b',')?;
            ROTATE | (right | ROTATE_COUNT.place(cursor.number_up_to(ALL)?)) as u32
        }
        _ => FFT | cursor.number_up_to(ALL)?,
    };
    cursor.expect(b')')?;
    Ok(value)
}

fn join(masks: [u32; 3]) -> u32 {
    let placed = MASKS.iter().zip(masks);
    placed.map(|(field, mask)| field.place(mask) as u32).sum()
}

fn power_of_two(cursor: &mut Cursor, min: u32, max: u32) -> Parse<u32> {
    let start = cursor.start();
    match cursor.number_in(min..=max)? {
        size if size.is_power_of_two() => Ok(size),
        _ => cursor.fail_from(start, "the group's size must be a power of two"),
    }
}

fn parse_bit_rules(cursor: &mut Cursor) -> Parse<u32> {
    cursor.expect(b'"')?;
    let start = cursor.start();
    let letters = cursor.word();
    let rule = |letter: &u8| BIT_RULES.iter().find(|rule| rule.0 == *letter);
    let value = letters
        .iter()
        .take(5)
        .try_fold(0, |value, letter| Some(value << 1 | join(rule(letter)?.1)));
    match value.filter(|_| letters.len() == 5) {
        Some(value) => cursor.expect(b'"').map(|()| value),
        None => cursor.fail_from(start, "expected five of `0`, `1`, `p` and `i`"),
    }
}
