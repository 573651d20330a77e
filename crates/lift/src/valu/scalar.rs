//! Floating point in scalar registers. Each instruction means what its vector twin does.

use super::{Alu, evaluate};
use crate::Refusal;
use crate::wave::Wave;
use wavesmith_ir::scalar_slot::SCC;
use wavesmith_isa::{Format, Instruction, Modifier, Op, Op::*, Type};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<bool, Refusal> {
    let Instruction { op, dst, .. } = *instruction;
    if op.format() == Format::Sopc && op.src_types()[0].is_float() {
        let holds = wave.in_all_lanes(|wave| {
            let sources = super::raw_sources(wave, instruction)?;
            let sources = [0, 1, 2].map(|at| super::modified_source(instruction, at, sources[at]));
            Alu::new(wave, instruction, sources).compute()
        })?;
        wave.set_scalar(SCC, holds.value.to_b32().read_lane(0).differs(0));
        return Ok(true);
    }
    let Some(twin) = twin(op) else {
        return Ok(false);
    };
    let mut vector = Instruction {
        op: twin,
        ..*instruction
    };
    vector
        .modifiers
        .set(Modifier::OpSel, (op == s_cvt_hi_f32_f16).into());
    let value = wave.in_all_lanes(|wave| evaluate(wave, &vector))?.0.value;
    let is_narrow = twin.dst_types()[0] == Type::F16;
    let value = if is_narrow { value & 0xffff } else { value };
    wave.write(dst[0], value.read_lane(0));
    Ok(true)
}

fn twin(op: Op) -> Option<Op> {
    Some(match op {
        s_add_f32 => v_add_f32,
        s_sub_f32 => v_sub_f32,
        s_mul_f32 => v_mul_f32,
        s_min_f32 => v_min_f32,
        s_max_f32 => v_max_f32,
        s_minimum_f32 => v_minimum_f32,
        s_maximum_f32 => v_maximum_f32,
        s_fmaak_f32 => v_fmaak_f32,
        s_fmamk_f32 => v_fmamk_f32,
        s_fmac_f32 => v_fmac_f32,
        s_ceil_f32 => v_ceil_f32,
        s_floor_f32 => v_floor_f32,
        s_trunc_f32 => v_trunc_f32,
        s_rndne_f32 => v_rndne_f32,
        s_add_f16 => v_add_f16,
        s_sub_f16 => v_sub_f16,
        s_mul_f16 => v_mul_f16,
        s_min_f16 => v_min_f16,
        s_max_f16 => v_max_f16,
        s_minimum_f16 => v_minimum_f16,
        s_maximum_f16 => v_maximum_f16,
        s_fmac_f16 => v_fmac_f16,
        s_ceil_f16 => v_ceil_f16,
        s_floor_f16 => v_floor_f16,
        s_trunc_f16 => v_trunc_f16,
        s_rndne_f16 => v_rndne_f16,
        s_cvt_f32_i32 => v_cvt_f32_i32,
        s_cvt_f32_u32 => v_cvt_f32_u32,
        s_cvt_i32_f32 => v_cvt_i32_f32,
        s_cvt_u32_f32 => v_cvt_u32_f32,
        s_cvt_f16_f32 => v_cvt_f16_f32,
        s_cvt_pkrtz_f16_f32 => v_cvt_pkrtz_f16_f32,
        s_cvt_f32_f16 | s_cvt_hi_f32_f16 => v_cvt_f32_f16,
        v_s_exp_f32 => v_exp_f32,
        v_s_log_f32 => v_log_f32,
        v_s_rcp_f32 => v_rcp_f32,
        v_s_rsq_f32 => v_rsq_f32,
        v_s_sqrt_f32 => v_sqrt_f32,
        v_s_exp_f16 => v_exp_f16,
        v_s_log_f16 => v_log_f16,
        v_s_rcp_f16 => v_rcp_f16,
        v_s_rsq_f16 => v_rsq_f16,
        v_s_sqrt_f16 => v_sqrt_f16,
        _ => return None,
    })
}
