//! Scalar arithmetic.

use crate::operand::DESTINATION;
use crate::wave::Wave;
use crate::{Refusal, bits, valu};
use wavesmith_ir::scalar_slot::{EXEC, SCC};
use wavesmith_ir::{Val, Width};
use wavesmith_isa::{Instruction, Logic, Op, Op::*, OpClass, Traits};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, dst, src, .. } = *instruction;
    if valu::scalar::execute(wave, instruction)? {
        return Ok(());
    }
    let index = wave.index_of(instruction, 0);
    let a = wave.read_at(src[0], op.src_types()[0], index)?;
    let b = match op.is(Traits::READS_DST) {
        true => wave.read(dst[0], op.dst_types()[0])?,
        false => wave.read(src[1], op.src_types()[1])?,
    };
    if let class @ (OpClass::SaveExec(logic) | OpClass::WriteExec(logic)) = op.class() {
        let old = wave.scalar_of(EXEC, a.width());
        let new = combined(logic, a, old);
        let saves_old = matches!(class, OpClass::SaveExec(_));
        wave.write(dst[0], if saves_old { old } else { new });
        wave.set_scalar(EXEC, new);
        wave.set_scalar(SCC, new.differs(0));
        return Ok(());
    }
    let scc = match op.is(Traits::READS_SCC) {
        true => wave.scalar(SCC),
        false => wave.b.bool(false),
    };
    let (result, scc) = match with_own_scc(op, a, b, scc) {
        Some(both) => both,
        None => {
            let result = value(op, a, b, scc).ok_or(Refusal::Undefined)?;
            (result, result.differs(0))
        }
    };
    let index = wave.index_of(instruction, DESTINATION);
    wave.write_at(dst[0], result, index);
    if op.is(Traits::WRITES_SCC) {
        wave.set_scalar(SCC, scc);
    }
    Ok(())
}

fn combined<'b>(logic: Logic, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    match logic {
        Logic::And => a & b,
        Logic::Or => a | b,
        Logic::Xor => a ^ b,
        Logic::AndNotSecond => a & !b,
        Logic::AndNotFirst => !a & b,
        Logic::OrNotSecond => a | !b,
        Logic::OrNotFirst => !a | b,
        Logic::Nand => !(a & b),
        Logic::Nor => !(a | b),
        Logic::Xnor => !(a ^ b),
    }
}

/// The instructions whose SCC is something other than "the result is not zero".
fn with_own_scc<'b>(op: Op, a: Val<'b>, b: Val<'b>, scc: Val<'b>) -> Option<(Val<'b>, Val<'b>)> {
    let shift_and_add = |count: u32| {
        let sum = (a.zero_extend() << count) + b.zero_extend();
        (sum.low(), sum.high().differs(0))
    };
    Some(match op {
        s_add_u32 | s_addc_u32 => bits::add_with_carry(a, b, scc),
        s_sub_u32 | s_subb_u32 => bits::sub_with_borrow(a, b, scc),
        s_add_i32 | s_addk_i32 => (a + b, bits::add_overflows(a, b)),
        s_sub_i32 => (a - b, bits::sub_overflows(a, b)),
        s_min_i32 => (a.min_s(b), a.lt_s(b)),
        s_min_u32 => (a.min_u(b), a.lt_u(b)),
        s_max_i32 => (a.max_s(b), a.gt_s(b)),
        s_max_u32 => (a.max_u(b), a.gt_u(b)),
        s_lshl1_add_u32 => shift_and_add(1),
        s_lshl2_add_u32 => shift_and_add(2),
        s_lshl3_add_u32 => shift_and_add(3),
        s_lshl4_add_u32 => shift_and_add(4),
        s_bitcmp0_b32 | s_bitcmp0_b64 => (a, !(a >> b).bit(0)),
        s_bitcmp1_b32 | s_bitcmp1_b64 => (a, (a >> b).bit(0)),
        _ if let OpClass::Compare(relation, number) = op.class() => {
            (a, bits::compare(relation, number, a, b))
        }
        _ => return None,
    })
}

/// For an instruction that reads its destination, that is `b`.
fn value<'b>(op: Op, a: Val<'b>, b: Val<'b>, scc: Val<'b>) -> Option<Val<'b>> {
    let width = a.width().bits();
    let field = |signed| bits::extract(a, b & (width - 1), b.field(16, 7).min_u(width), signed);
    let absolute = |a: Val<'b>| a.max_s(a.like(0) - a);
    let any_in_quad = || (a | (a >> 1) | (a >> 2) | (a >> 3)) & 0x1111_1111_1111_1111u64;
    Some(match op {
        s_mov_b32 | s_mov_b64 | s_movk_i32 => a,
        s_movrels_b32 | s_movrels_b64 | s_movreld_b32 | s_movreld_b64 | s_movrelsd_2_b32 => a,
        s_cselect_b32 | s_cselect_b64 | s_cmov_b32 | s_cmov_b64 | s_cmovk_i32 => scc.select(a, b),
        _ if let OpClass::Bitwise(logic) = op.class() => combined(logic, a, b),
        s_not_b32 | s_not_b64 => !a,
        s_lshl_b32 | s_lshl_b64 => a << b,
        s_lshr_b32 | s_lshr_b64 => a >> b,
        s_ashr_i32 | s_ashr_i64 => a.sar(b),
        s_bfm_b32 => bits::low_ones(Width::B32, a) << b,
        s_bfm_b64 => bits::low_ones(Width::B64, a) << b,
        s_bfe_u32 | s_bfe_u64 => field(false),
        s_bfe_i32 | s_bfe_i64 => field(true),
        s_mul_i32 | s_mulk_i32 => a * b,
        s_add_nc_u64 => a + b,
        s_sub_nc_u64 => a - b,
        s_mul_u64 => {
            let across = a.low() * b.high() + a.high() * b.low();
            (a.low() * b.low()).pack(a.low().mul_high_u(b.low()) + across)
        }
        s_mul_hi_u32 => a.mul_high_u(b),
        s_mul_hi_i32 => a.mul_high_s(b),
        s_abs_i32 => absolute(a),
        s_absdiff_i32 => absolute(a - b),
        s_pack_ll_b32_b16 => (a & 0xffff) | (b << 16),
        s_pack_lh_b32_b16 => (a & 0xffff) | (b & 0xffff_0000u32),
        s_pack_hl_b32_b16 => (a >> 16) | (b << 16),
        s_pack_hh_b32_b16 => (a >> 16) | (b & 0xffff_0000u32),
        s_brev_b32 | s_brev_b64 => bits::reverse(a),
        s_bcnt0_i32_b32 | s_bcnt0_i32_b64 => (!a).count_ones(),
        s_bcnt1_i32_b32 | s_bcnt1_i32_b64 => a.count_ones(),
        s_ff0_i32_b32 | s_ff0_i32_b64 => bits::first_one_low(!a),
        s_ff1_i32_b32 | s_ff1_i32_b64 => bits::first_one_low(a),
        s_flbit_i32_b32 | s_flbit_i32_b64 => bits::first_one_high(a),
        s_flbit_i32 | s_flbit_i32_i64 => bits::first_unlike_sign(a),
        s_sext_i32_i8 => a.signed_field(0, 8),
        s_sext_i32_i16 => a.signed_field(0, 16),
        s_bitset0_b32 | s_bitset0_b64 => b & !(b.like(1) << a),
        s_bitset1_b32 | s_bitset1_b64 => b | (b.like(1) << a),
        s_wqm_b32 | s_wqm_b64 => (any_in_quad() << 4) - any_in_quad(),
        s_quadmask_b32 | s_quadmask_b64 => {
            let quads = any_in_quad();
            let gather = |mask, quad: u32| mask | ((quads >> (3 * quad)) & (1u32 << quad));
            (0..width / 4).fold(a.like(0), gather)
        }
        s_bitreplicate_b64_b32 => {
            let spread = |a: Val<'b>, step: u32| {
                let alternate_runs = u64::MAX / ((1 << step) + 1);
                (a | (a << step)) & alternate_runs
            };
            let even = [16, 8, 4, 2, 1].into_iter().fold(a.zero_extend(), spread);
            even | (even << 1)
        }
        _ => return None,
    })
}
