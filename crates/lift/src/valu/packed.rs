//! Packed 16-bit math, mixed precision and dot products.

use super::{Alu, Float, float, integer, old_result, raw_sources, with_sign_modifiers};
use crate::operand::DESTINATION;
use crate::wave::Wave;
use crate::{Refusal, bits};
use wavesmith_ir::{Denormals, Val};
use wavesmith_isa::{Instruction, Modifier, Omod, Op, Op::*, Type};

pub(super) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let sources = raw_sources(wave, instruction)?;
    let alu = Alu::new(wave, instruction, sources);
    let value = match (on_each_half(alu.op), alu.op.src_types()[0]) {
        (Some(op), _) => {
            let half = |high| {
                let sources =
                    [0, 1, 2].map(|position| element(instruction, sources, position, high));
                let value = Alu { op, sources, ..alu }.compute()?.value;
                Ok::<_, Refusal>(match alu.float(op.dst_types()[0]) {
                    Some(float) => float.modified(value, Omod::None, alu.clamp),
                    None => value,
                })
            };
            (half(false)? & 0xffff) | (half(true)? << 16)
        }
        (None, Type::Mixed) => {
            let value = mixed(instruction, alu);
            match alu.op {
                v_fma_mix_f32 | v_mad_mix_f32 => value,
                v_fma_mixlo_f16 | v_mad_mixlo_f16 => {
                    bits::insert(old_result(wave, instruction)?, value, 0, 16)
                }
                _ => bits::insert(old_result(wave, instruction)?, value, 16, 16),
            }
        }
        (None, _) => dot_product(instruction, alu).ok_or(Refusal::Undefined)?,
    };
    let index = wave.index_of(instruction, DESTINATION);
    wave.write_at(instruction.dst[0], value, index);
    Ok(())
}

fn on_each_half(op: Op) -> Option<Op> {
    Some(match op {
        v_pk_add_u16 => v_add_u16,
        v_pk_add_i16 => v_add_i16,
        v_pk_sub_u16 => v_sub_u16,
        v_pk_sub_i16 => v_sub_i16,
        v_pk_mul_lo_u16 => v_mul_lo_u16,
        v_pk_mad_u16 => v_mad_u16,
        v_pk_mad_i16 => v_mad_i16,
        v_pk_lshlrev_b16 => v_lshlrev_b16,
        v_pk_lshrrev_b16 => v_lshrrev_b16,
        v_pk_ashrrev_i16 => v_ashrrev_i16,
        v_pk_min_u16 => v_min_u16,
        v_pk_min_i16 => v_min_i16,
        v_pk_max_u16 => v_max_u16,
        v_pk_max_i16 => v_max_i16,
        v_pk_add_f16 => v_add_f16,
        v_pk_mul_f16 => v_mul_f16,
        v_pk_fma_f16 => v_fma_f16,
        v_pk_min_f16 => v_min_f16,
        v_pk_max_f16 => v_max_f16,
        _ => return None,
    })
}

/// What one source gives to the low or the high half of the operation.
fn element<'b>(
    instruction: &Instruction,
    sources: [Val<'b>; 3],
    position: usize,
    high: bool,
) -> Val<'b> {
    let [takes_high, negates] = match high {
        false => [Modifier::OpSel, Modifier::Neg],
        true => [Modifier::OpSelHi, Modifier::NegHi],
    }
    .map(|modifier| instruction.source_has(position, modifier));
    let half = sources[position].field(16 * u32::from(takes_high), 16);
    with_sign_modifiers(half, 0x8000, false, negates)
}

fn mixed<'b>(instruction: &Instruction, alu: Alu<'b>) -> Val<'b> {
    let (half, single) = (Float::half(alu.mode), Float::single(alu.mode));
    let sources = [0, 1, 2].map(|position| {
        let has = |modifier| instruction.source_has(position, modifier);
        let value = match has(Modifier::OpSelHi) {
            true => {
                half.source(alu.sources[position].field(16 * u32::from(has(Modifier::OpSel)), 16))
            }
            false => alu.sources[position],
        };
        with_sign_modifiers(value, single.sign(), has(Modifier::Abs), has(Modifier::Neg))
    });
    let value = match alu.op {
        v_mad_mix_f32 | v_mad_mixlo_f16 | v_mad_mixhi_f16 => {
            float::unfused(single, sources, |a, b, env| a.fmul(b, env))
        }
        _ => {
            let [a, b, c] = sources.map(|source| single.source(source));
            single.result(a.fma(b, c, single.env()))
        }
    };
    match alu.op.dst_types()[0] {
        Type::F16 => {
            let narrowed = half.narrowed(value, half.env().with_denormals(Denormals::Keep));
            half.modified(half.flushed_result(narrowed), Omod::None, alu.clamp)
        }
        _ => single.modified(value, Omod::None, alu.clamp),
    }
}

fn dot_product<'b>(instruction: &Instruction, alu: Alu<'b>) -> Option<Val<'b>> {
    let [a, b, c] = alu.sources;
    let halves = |high| [0, 1].map(|position| element(instruction, alu.sources, position, high));
    let sum_of = |bits: u32, field: fn(Val<'b>, u32, u32) -> Val<'b>| {
        let product = |offset| field(a, offset, bits) * field(b, offset, bits);
        let offsets = (0..32).step_by(bits as usize);
        offsets.fold(a.like(0), |sum, offset| sum + product(offset))
    };
    Some(match alu.op {
        v_dot2_f32_f16 => {
            let single = Float::single(alu.mode).flushing();
            let c = with_sign_modifiers(
                c,
                single.sign(),
                false,
                instruction.source_has(2, Modifier::Neg),
            );
            let sum = [true, false].into_iter().fold(c, |sum, high| {
                let [a, b] = halves(high).map(Val::half_to_float);
                a.fma(b, sum, single.env())
            });
            single.modified(sum, Omod::None, alu.clamp)
        }
        v_dot2_u32_u16 => [false, true].into_iter().fold(c, |sum, high| {
            let [a, b] = halves(high);
            integer::add_unsigned(a * b, sum, alu.clamp)
        }),
        v_dot2_i32_i16 => {
            let sum = [false, true]
                .into_iter()
                .fold(c.sign_extend(), |sum, high| {
                    let [a, b] = halves(high).map(|half| half.signed_field(0, 16));
                    sum + (a * b).sign_extend()
                });
            if alu.clamp {
                integer::saturate_signed(sum)
            } else {
                sum.low()
            }
        }
        v_dot4_u32_u8 => integer::add_unsigned(sum_of(8, Val::field), c, alu.clamp),
        v_dot8_u32_u4 => integer::add_unsigned(sum_of(4, Val::field), c, alu.clamp),
        v_dot4_i32_i8 => integer::add_signed(sum_of(8, Val::signed_field), c, alu.clamp),
        v_dot8_i32_i4 => integer::add_signed(sum_of(4, Val::signed_field), c, alu.clamp),
        _ => return None,
    })
}
