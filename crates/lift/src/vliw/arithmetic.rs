//! What ALU instructions compute. GCN kept most of them, so its meanings serve for those.

use crate::mode::Mode;
use crate::valu::format::Float;
use crate::{Refusal, bits, valu};
use wavesmith_ir::{self as ir, Val};
use wavesmith_isa::{Number, Op, Relation, Target};
use wavesmith_vliw::{Alu, AluClass, AluOp};

/// Rounds to nearest, flushes f32 denormals, keeps those of f16, and clamps NaN to zero.
const MODE: Mode = Mode(3 << 6 | Mode::DX10_CLAMP);

pub(super) struct Outcome<'b> {
    pub value: Val<'b>,
    /// What a `pred_set` instruction found.
    pub predicate: Option<Val<'b>>,
}

/// `sources` has those of every slot of the bundle.
pub(super) fn compute<'b>(
    target: Target,
    alu: &Alu,
    slot: usize,
    sources: &[[Val<'b>; 3]],
) -> Result<Outcome<'b>, Refusal> {
    use AluOp::*;
    let (float, [a, b, c]) = (Float::single(MODE), sources[slot]);
    let gcn = |op, sources| valu::compute_plainly(op, sources, MODE, target);
    let over_slots = |each, combine| {
        let first = gcn(each, sources[0])?;
        (sources[1..4].iter()).try_fold(first, |all, &own| gcn(combine, [all, gcn(each, own)?, c]))
    };
    let scaled = |value: Val<'b>, omod: u8| match omod {
        0 => value,
        _ => value.fmul([2.0, 4.0, 0.5][usize::from(omod) - 1], float.env()),
    };
    let mut predicate = None;
    let value = match alu.op {
        op if let Some(twin) = gcn_twin(op) => gcn(twin, [a, b, c])?,
        muladd_m2 => scaled(gcn(Op::v_mad_legacy_f32, [a, b, c])?, 1),
        muladd_m4 => scaled(gcn(Op::v_mad_legacy_f32, [a, b, c])?, 2),
        muladd_d2 => scaled(gcn(Op::v_mad_legacy_f32, [a, b, c])?, 3),
        dot4 => over_slots(Op::v_mul_legacy_f32, Op::v_add_f32)?,
        dot4_ieee => over_slots(Op::v_mul_f32, Op::v_add_f32)?,
        max4 => over_slots(Op::v_mov_b32, Op::v_max_legacy_f32)?,
        flt32_to_flt16 => gcn(Op::v_cvt_f16_f32, [a, b, c])? & 0xffff,
        flt16_to_flt32 => gcn(Op::v_cvt_f32_f16, [a & 0xffff, b, c])?,
        addc_uint => a.carries_with(b).to_b32(),
        subb_uint => a.lt_u(b).to_b32(),
        recip_uint => {
            let divisor = gcn(Op::v_cvt_f64_u32, [a, b, c])?;
            let quotient = divisor.like(f64::from(u32::MAX)).fdiv(divisor, float.env());
            gcn(Op::v_cvt_u32_f64, [quotient, b, c])?
        }
        pred_set_clr => {
            predicate = Some(a.builder().bool(false));
            a.like(f32::MAX.to_bits())
        }
        // On Cayman, the field of `omod` makes an update of EXEC a break, a continue or a kill.
        _ if alu.updates_exec && alu.omod != 0 => return Err(Refusal::Undefined),
        op => match op.class() {
            AluClass::Predicate(relation, number) => predicate
                .insert(holds(relation, number, a, b))
                .select(0.0, 1.0),
            AluClass::Choose(relation, number) => {
                holds(relation, number, a, a.like(0)).select(b, c)
            }
            AluClass::SetMask(relation, number) => holds(relation, number, a, b).select(-1, 0),
            AluClass::SetFloat(relation, number) => holds(relation, number, a, b).select(1.0, 0.0),
            AluClass::Kill | AluClass::Interpolate => return Err(Refusal::Graphics),
            _ => return Err(Refusal::Undefined),
        },
    };
    let value = float.clamped(scaled(value, alu.omod), alu.clamps);
    Ok(Outcome { value, predicate })
}

fn holds<'b>(relation: Relation, number: Number, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    match number {
        Number::Float => a.compare(ir::Relation(relation as u8), b, Float::single(MODE).env()),
        _ => bits::compare(relation, number, a, b),
    }
}

/// The GCN instruction that does the same with the same sources. An absent one is zero.
fn gcn_twin(op: AluOp) -> Option<Op> {
    macro_rules! twins {
        ($($($own:ident)|+ $twin:ident,)*) => {
            match op {
                $($(AluOp::$own)|+ => Some(Op::$twin),)*
                _ => None,
            }
        };
    }
    twins! {
        mov | mova_int v_mov_b32,
        add v_add_f32, mul v_mul_legacy_f32, mul_ieee v_mul_f32, mul_lit v_mullit_f32,
        muladd v_mad_legacy_f32, muladd_ieee v_mad_f32, fma v_fma_f32,
        max v_max_legacy_f32, min v_min_legacy_f32, max_dx10 v_max_f32, min_dx10 v_min_f32,
        fract v_fract_f32, trunc v_trunc_f32, ceil v_ceil_f32, rndne v_rndne_f32, floor v_floor_f32,
        exp_ieee v_exp_f32, log_ieee v_log_f32, log_clamped v_log_clamp_f32, sqrt_ieee v_sqrt_f32,
        recip_ieee v_rcp_f32, recip_clamped v_rcp_clamp_f32, recip_ff v_rcp_legacy_f32,
        recipsqrt_ieee v_rsq_f32, recipsqrt_clamped v_rsq_clamp_f32, recipsqrt_ff v_rsq_legacy_f32,
        sin v_sin_f32, cos v_cos_f32,

        flt_to_int | flt_to_int_trunc v_cvt_i32_f32, flt_to_uint v_cvt_u32_f32,
        flt_to_int_rpi v_cvt_rpi_i32_f32, flt_to_int_floor v_cvt_flr_i32_f32,
        int_to_flt v_cvt_f32_i32, uint_to_flt v_cvt_f32_u32, offset_to_flt v_cvt_off_f32_i4,
        ubyte0_flt v_cvt_f32_ubyte0, ubyte1_flt v_cvt_f32_ubyte1, ubyte2_flt v_cvt_f32_ubyte2,
        ubyte3_flt v_cvt_f32_ubyte3,

        add_int v_add_u32, sub_int v_sub_u32, mullo_int | mullo_uint v_mul_lo_u32,
        mulhi_int v_mul_hi_i32, mulhi_uint v_mul_hi_u32,
        mul_uint24 | muladd_uint24 v_mad_u32_u24, mul_int24 | muladd_int24 v_mad_i32_i24,
        mulhi_uint24 v_mul_hi_u32_u24, mulhi_int24 v_mul_hi_i32_i24,
        max_int v_max_i32, min_int v_min_i32, max_uint v_max_u32, min_uint v_min_u32,
        lerp_uint v_lerp_u8, sad_accum_uint v_sad_u8, sad_accum_hi_uint v_sad_hi_u8,

        and_int v_and_b32, or_int v_or_b32, xor_int v_xor_b32, not_int v_not_b32,
        ashr_int v_ashr_i32, lshr_int v_lshr_b32, lshl_int v_lshl_b32,
        bit_align_int v_alignbit_b32, byte_align_int v_alignbyte_b32,
        bfe_uint v_bfe_u32, bfe_int v_bfe_i32, bfi_int v_bfi_b32, bfm_int v_bfm_b32,
        bfrev_int v_bfrev_b32, bcnt_int v_bcnt_u32_b32,
        ffbh_uint v_ffbh_u32, ffbl_int v_ffbl_b32, ffbh_int v_ffbh_i32,
    }
}
