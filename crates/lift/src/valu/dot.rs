//! Dot products.

use super::packed::element;
use super::{Alu, Float, integer, modified_source, with_sign_modifiers};
use crate::minifloat::{self, Minifloat};
use wavesmith_ir::{FloatEnv, PackedOp, Rounding, Val};
use wavesmith_isa::{Features, Instruction, Modifier, Op::*, OpClass};

pub(super) fn compute<'b>(instruction: &Instruction, alu: Alu<'b>) -> Option<Val<'b>> {
    let [a, b, c] = alu.sources;
    let has = |position, modifier| instruction.source_has(position, modifier);
    let halves = |high| [0, 1].map(|position| element(instruction, alu.sources, position, high));
    let single = Float::single(alu.mode);
    let addend = with_sign_modifiers(
        c,
        single.sign(),
        has(2, Modifier::NegHi),
        has(2, Modifier::Neg),
    );
    let clamps_floats = alu.clamp && !alu.target.has(Features::FIXED_IEEE_MODE);
    let two_products = |c, widen: fn(Val<'b>) -> Val<'b>, env| {
        [true, false].into_iter().fold(c, |sum, high| {
            let [a, b] = halves(high).map(widen);
            a.fma(b, sum, env)
        })
    };
    let sum_of = |bits: u32, is_signed: [bool; 2]| {
        if let Some(sum) = (bits == 8).then(|| by_words([a, b], is_signed)).flatten() {
            return sum;
        }
        let factor = |x: Val<'b>, offset, is_signed| match is_signed {
            true => x.signed_field(offset, bits),
            false => x.field(offset, bits),
        };
        let product = |offset| factor(a, offset, is_signed[0]) * factor(b, offset, is_signed[1]);
        let offsets = (0..32).step_by(bits as usize);
        offsets.fold(a.like(0), |sum, offset| sum + product(offset))
    };
    let chosen_signs = [0, 1].map(|position| has(position, Modifier::Neg));
    let flushing = single.flushing().env();
    Some(match alu.op {
        v_dot2_f32_f16 | v_dot2c_f32_f16 => {
            let sum = two_products(addend, Val::half_to_float, flushing);
            single.clamped(sum, clamps_floats)
        }
        v_dot2_f32_bf16 | v_dot2c_f32_bf16 => {
            let sum = two_products(addend, minifloat::from_bf16, flushing);
            single.clamped(sum, clamps_floats)
        }
        v_dot2_f16_f16 => {
            let c = modified_source(instruction, 2, c).half_to_float();
            let half = Float::half(alu.mode).rounding(Rounding::NearestEven);
            half.result(two_products(c, Val::half_to_float, FloatEnv::NORMAL))
        }
        v_dot2_bf16_bf16 => {
            let c = minifloat::from_bf16(modified_source(instruction, 2, c));
            minifloat::to_bf16(two_products(c, minifloat::from_bf16, flushing))
        }
        _ if let OpClass::SmallFloatDot(first, second) = alu.op.class() => {
            let format = |element| Minifloat::of(element, alu.target);
            let formats = [format(first)?, format(second)?];
            (0..4).fold(addend, |sum, byte| {
                let [a, b] =
                    [0, 1].map(|at| formats[at].decode(alu.sources[at].field(8 * byte, 8)));
                a.fma(b, sum, FloatEnv::IEEE)
            })
        }
        v_dot2_u32_u16 => [false, true].into_iter().fold(c, |sum, high| {
            let [a, b] = halves(high);
            integer::add_unsigned(a * b, sum, alu.clamp)
        }),
        v_dot2_i32_i16 | v_dot2c_i32_i16 => {
            let sum = [false, true]
                .into_iter()
                .fold(c.sign_extend(), |sum, high| {
                    let [a, b] = halves(high).map(|half| half.signed_field(0, 16));
                    sum + (a * b).sign_extend()
                });
            match alu.clamp {
                true => integer::saturate_signed(sum),
                false => sum.low(),
            }
        }
        v_dot4_u32_u8 => integer::add_unsigned(sum_of(8, [false; 2]), c, alu.clamp),
        v_dot8_u32_u4 => integer::add_unsigned(sum_of(4, [false; 2]), c, alu.clamp),
        v_dot4_i32_i8 | v_dot4c_i32_i8 => integer::add_signed(sum_of(8, [true; 2]), c, alu.clamp),
        v_dot8_i32_i4 | v_dot8c_i32_i4 => integer::add_signed(sum_of(4, [true; 2]), c, alu.clamp),
        v_dot4_i32_iu8 => integer::add_signed(sum_of(8, chosen_signs), c, alu.clamp),
        v_dot8_i32_iu4 => integer::add_signed(sum_of(4, chosen_signs), c, alu.clamp),
        _ => return None,
    })
}

/// The sum of four products of bytes, as two sums of two products of words.
fn by_words<'b>(factors: [Val<'b>; 2], is_signed: [bool; 2]) -> Option<Val<'b>> {
    const LOW_BYTES: u32 = 0x00ff_00ff;
    let words = |at: usize, is_odd: bool| match (factors[at], is_signed[at], is_odd) {
        (bytes, true, true) => bytes.packed(PackedOp::SignedHighBytes, None),
        (bytes, true, false) => (bytes << 8).packed(PackedOp::SignedHighBytes, None),
        (bytes, false, true) => Some((bytes >> 8) & LOW_BYTES),
        (bytes, false, false) => Some(bytes & LOW_BYTES),
    };
    let sum = |is_odd| words(0, is_odd)?.packed(PackedOp::SumOfProducts, Some(words(1, is_odd)?));
    Some(sum(false)? + sum(true)?)
}
