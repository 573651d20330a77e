//! Packed math and mixed precision.

use super::{Alu, Float, dot, float, old_result, with_sign_modifiers};
use crate::wave::Wave;
use crate::{Refusal, bits};
use wavesmith_ir::{Denormals, Val, Width};
use wavesmith_isa::{Features, Format, Instruction, Modifier, Op, Op::*, Operand, Traits, Type};

/// Whether it takes its sources whole, and applies their modifiers itself.
pub(super) fn is_packed(op: Op) -> bool {
    let is_move = matches!(op, v_accvgpr_read_b32 | v_accvgpr_write_b32);
    op.format() == Format::Vop3p && !is_move || op == v_pk_fmac_f16 || op.is(Traits::DOT_PRODUCT)
}

pub(super) fn compute<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    mut sources: [Val<'b>; 3],
) -> Result<Val<'b>, Refusal> {
    // With no `op_sel_hi` to say so, an inline constant serves both halves.
    if instruction.op.format() != Format::Vop3p && wave.machine.target.has(Features::HALF_REGISTERS)
    {
        for (source, operand) in sources[..2].iter_mut().zip(instruction.src) {
            if matches!(operand, Operand::Float(_) | Operand::Integer(_)) {
                *source = bits::insert(*source, *source, 16, 16);
            }
        }
    }
    let mut instruction = *instruction;
    if instruction.op.is(Traits::DOT_PRODUCT) && wave.machine.target.has(Features::CDNA3) {
        // CDNA3's dot products have no `op_sel_hi` in their text, and its bits are all set.
        instruction.modifiers.set(Modifier::OpSelHi, 0b111);
    }
    let instruction = &instruction;
    let alu = Alu::new(wave, instruction, sources);
    if let Some(op) = on_each_half(alu.op) {
        let half = |high| {
            let sources = [0, 1, 2].map(|position| element(instruction, sources, position, high));
            let value = Alu { op, sources, ..alu }.compute()?.value;
            let float = alu.float(op.dst_types()[0]);
            Ok::<_, Refusal>(float.map_or(value, |float| float.clamped(value, alu.clamp)))
        };
        let (low, high) = (half(false)?, half(true)?);
        return Ok(match sources[0].width() {
            Width::B64 => low.pack(high),
            _ => (low & 0xffff) | (high << 16),
        });
    }
    Ok(match alu.op {
        v_pk_mov_b32 => {
            element(instruction, sources, 0, false).pack(element(instruction, sources, 1, false))
        }
        v_fma_mix_f32 | v_mad_mix_f32 => mixed(instruction, alu),
        op if op.src_types()[0] == Type::Mixed => {
            let is_high = matches!(op, v_fma_mixhi_f16 | v_mad_mixhi_f16);
            let old = old_result(wave, instruction)?;
            bits::insert(old, mixed(instruction, alu), 16 * u32::from(is_high), 16)
        }
        _ => dot::compute(instruction, alu).ok_or(Refusal::Undefined)?,
    })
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
        v_pk_fma_f16 | v_pk_fmac_f16 => v_fma_f16,
        v_pk_minimum_f16 => v_minimum_f16,
        v_pk_maximum_f16 => v_maximum_f16,
        v_pk_minimum3_f16 => v_minimum3_f16,
        v_pk_maximum3_f16 => v_maximum3_f16,
        v_pk_add_f32 => v_add_f32,
        v_pk_mul_f32 => v_mul_f32,
        v_pk_fma_f32 => v_fma_f32,
        v_pk_min_f16 => v_min_f16,
        v_pk_max_f16 => v_max_f16,
        _ => return None,
    })
}

/// What one source gives to the low or the high half of the operation.
pub(super) fn element<'b>(
    instruction: &Instruction,
    sources: [Val<'b>; 3],
    position: usize,
    high: bool,
) -> Val<'b> {
    let has = |modifier| instruction.source_has(position, modifier);
    let (takes_high, negates) = match (instruction.op.format(), high) {
        (Format::Vop3p, false) => (has(Modifier::OpSel), has(Modifier::Neg)),
        (Format::Vop3p, true) => (has(Modifier::OpSelHi), has(Modifier::NegHi)),
        (_, false) => (false, has(Modifier::Neg)),
        // Where there is no `neg_hi`, `abs` stands in for it.
        (_, true) => (true, has(Modifier::Abs)),
    };
    let source = sources[position];
    let (half, sign) = match (source.width(), takes_high) {
        (Width::B64, false) => (source.low(), 1 << 31),
        (Width::B64, true) => (source.high(), 1 << 31),
        _ => (source.field(16 * u32::from(takes_high), 16), 1 << 15),
    };
    with_sign_modifiers(half, sign, false, negates)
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
            half.clamped(half.flushed_result(narrowed), alu.clamp)
        }
        _ => single.clamped(value, alu.clamp),
    }
}
