//! Sums of absolute differences, and the other operations on packed pixels.

use super::integer::add_unsigned;
use super::{Alu, source};
use crate::operand::DESTINATION;
use crate::wave::Wave;
use crate::{Refusal, bits};
use wavesmith_ir::Val;
use wavesmith_isa::{Instruction, Modifier, Op::*, Type};

pub(super) fn compute<'b>(alu: Alu<'b>) -> Option<Val<'b>> {
    let [a, b, c] = alu.sources;
    let accumulate = |sum| add_unsigned(sum, c, alu.clamp);
    Some(match alu.op {
        v_sad_u8 => accumulate(sad(a, b, 8)),
        v_sad_hi_u8 => accumulate(sad(a, b, 8) << 16),
        v_sad_u16 => accumulate(sad(a, b, 16)),
        v_sad_u32 => accumulate(sad(a, b, 32)),
        v_msad_u8 => accumulate(masked_sad(a, b)),
        v_qsad_u8 | v_qsad_pk_u16_u8 => into_halves(alu, windows(a).map(|a| sad(a, b, 8))),
        v_mqsad_pk_u16_u8 => into_halves(alu, windows(a).map(|a| masked_sad(a, b))),
        v_lerp_u8 => (a & b) + (((a ^ b) >> 1) & 0x7f7f_7f7f) + ((a ^ b) & c & 0x0101_0101),
        v_sat_pk_u8_i16 => {
            let [low, high] = [0, 16].map(|at| a.signed_field(at, 16).max_s(0).min_s(255));
            low | (high << 8)
        }
        v_screen_partition_4se_b32 => {
            let nibbles = |first: u32| (0..8).map(|i| shader_engines(first + i) << (4 * i)).sum();
            let table: Vec<u32> = (0..256).step_by(8).map(nibbles).collect();
            let [entries] = bits::look_up(&table, a >> 3, 5);
            (entries >> (a << 2)) & 15
        }
        _ => return None,
    })
}

/// Runs the one vector instruction that has operands of four dwords.
pub(super) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<bool, Refusal> {
    if instruction.op != v_mqsad_u32_u8 {
        return Ok(false);
    }
    let pixels = source(wave, instruction, 0, Type::B64)?;
    let reference = source(wave, instruction, 1, Type::B32)?;
    let [from, to] = [2, DESTINATION].map(|position| wave.index_of(instruction, position));
    let totals = [0, 1, 2, 3].map(|dword| wave.register(instruction.src[2], dword, from));
    for ((dword, window), total) in (0..).zip(windows(pixels)).zip(totals) {
        let sum = masked_sad(window, reference);
        let sum = add_unsigned(sum, total, instruction.has(Modifier::Clamp));
        wave.set_register(instruction.dst[0], dword, to, sum);
    }
    Ok(true)
}

fn distance<'b>(a: Val<'b>, b: Val<'b>) -> Val<'b> {
    a.max_u(b) - a.min_u(b)
}

fn sad<'b>(a: Val<'b>, b: Val<'b>, bits: u32) -> Val<'b> {
    let offsets = (0..32).step_by(bits as usize);
    offsets.fold(a.like(0), |sum, at| {
        sum + distance(a.field(at, bits), b.field(at, bits))
    })
}

/// Leaves out the bytes where the reference is zero.
fn masked_sad<'b>(a: Val<'b>, reference: Val<'b>) -> Val<'b> {
    [0, 8, 16, 24].into_iter().fold(a.like(0), |sum, at| {
        let byte = reference.field(at, 8);
        sum + byte.equals(0).select(0, distance(a.field(at, 8), byte))
    })
}

/// The dwords that start at each of the first four bytes.
fn windows(pixels: Val<'_>) -> [Val<'_>; 4] {
    let (high, low) = (pixels.high(), pixels.low());
    [0, 8, 16, 24].map(|count| bits::funnel_right(high, low, low.like(count)))
}

/// Adds a sum to each 16-bit total of the third source.
fn into_halves<'b>(alu: Alu<'b>, sums: [Val<'b>; 4]) -> Val<'b> {
    let pair = |totals: Val<'b>, first: usize| {
        let [low, high] = [0, 1].map(|half| {
            let total = sums[first + half] + totals.field(16 * half as u32, 16);
            if alu.clamp {
                total.min_u(0xffff)
            } else {
                total
            }
        });
        bits::insert(low, high, 16, 16)
    };
    pair(alu.sources[2].low(), 0).pack(pair(alu.sources[2].high(), 2))
}

/// The engines that own a rectangle of tiles. Its corners are given modulo four, in two bits each:
/// from the lowest, the last column, the last row, the first column and the first row.
fn shader_engines(corners: u32) -> u32 {
    let span = |shift: u32| {
        let (first, last) = (corners >> (shift + 4) & 3, corners >> shift & 3);
        first..=first + (last.wrapping_sub(first) & 3)
    };
    let engine = |x: u32, y: u32| (x ^ y >> 1) & 1 | ((y ^ x >> 1) & 1) << 1;
    let tiles = span(0).flat_map(|x| span(2).map(move |y| engine(x, y)));
    tiles.fold(0, |engines, engine| engines | 1 << engine)
}
