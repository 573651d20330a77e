//! Other names that an instruction may be written with. The printer never uses them.

use super::operand::Content;
use super::{ParseError, Statement};
use crate::{Features, Generation, Op, Target, Traits, codes};
use Generation::*;
use std::ops::RangeInclusive;

const ANY: RangeInclusive<Generation> = Gfx6..=Gfx12;
const FROM_RDNA3: RangeInclusive<Generation> = Gfx11..=Gfx12;
const RDNA4: RangeInclusive<Generation> = Gfx12..=Gfx12;

/// Those that follow no rule. All but the first three are LLVM's.
#[rustfmt::skip]
const LISTED: &[(&str, Op, RangeInclusive<Generation>)] = &[
    ("v_mqsad_u8", Op::v_mqsad_pk_u16_u8, ANY),
    ("s_cmp_ne_u64", Op::s_cmp_lg_u64, ANY),
    ("s_ttrace_data", Op::s_ttracedata, ANY),
    ("v_accvgpr_read", Op::v_accvgpr_read_b32, ANY),
    ("v_accvgpr_write", Op::v_accvgpr_write_b32, ANY),
    ("v_mul_lo_i32", Op::v_mul_lo_u32, ANY),
    ("v_add_co_u32", Op::v_add_co_u32, Gfx6..=Gfx7),
    ("v_sub_co_u32", Op::v_sub_co_u32, Gfx6..=Gfx7),
    ("v_subrev_co_u32", Op::v_subrev_co_u32, Gfx6..=Gfx7),
    ("v_add_u32", Op::v_add_u32, FROM_RDNA3),
    ("v_sub_u32", Op::v_sub_u32, FROM_RDNA3),
    ("v_subrev_u32", Op::v_subrev_u32, FROM_RDNA3),
    ("v_add_i32", Op::v_add_i32, FROM_RDNA3),
    ("v_sub_i32", Op::v_sub_i32, FROM_RDNA3),
    ("v_add_i16_t16", Op::v_add_i16, FROM_RDNA3),
    ("v_sub_i16_t16", Op::v_sub_i16, FROM_RDNA3),
    ("v_add_i16_fake16", Op::v_add_i16, FROM_RDNA3),
    ("v_sub_i16_fake16", Op::v_sub_i16, FROM_RDNA3),
    ("v_add3_nc_u32", Op::v_add3_u32, FROM_RDNA3),
    ("v_xor_add_u32", Op::v_xad_u32, FROM_RDNA3),
    ("v_dot4_i32_i8", Op::v_dot4_i32_iu8, FROM_RDNA3),
    ("v_dot8_i32_i4", Op::v_dot8_i32_iu4, FROM_RDNA3),
    ("v_interp_p2_new_f32", Op::v_interp_p2_direct_f32, FROM_RDNA3),
    ("v_cmp_tru_i32", Op::v_cmp_t_i32, FROM_RDNA3),
    ("v_cmp_tru_u32", Op::v_cmp_t_u32, FROM_RDNA3),
    ("v_cmp_tru_i64", Op::v_cmp_t_i64, FROM_RDNA3),
    ("v_cmp_tru_u64", Op::v_cmp_t_u64, FROM_RDNA3),
    ("v_cmpx_tru_i32", Op::v_cmpx_t_i32, FROM_RDNA3),
    ("v_cmpx_tru_u32", Op::v_cmpx_t_u32, FROM_RDNA3),
    ("v_cmpx_tru_i64", Op::v_cmpx_t_i64, FROM_RDNA3),
    ("v_cmpx_tru_u64", Op::v_cmpx_t_u64, FROM_RDNA3),
    ("exp", Op::exp, RDNA4),
    ("s_add_u64", Op::s_add_nc_u64, RDNA4),
    ("s_sub_u64", Op::s_sub_nc_u64, RDNA4),
    ("ds_subrev_u32", Op::ds_rsub_u32, RDNA4),
    ("ds_subrev_u64", Op::ds_rsub_u64, RDNA4),
    ("ds_subrev_rtn_u32", Op::ds_rsub_rtn_u32, RDNA4),
    ("ds_subrev_rtn_u64", Op::ds_rsub_rtn_u64, RDNA4),
    ("ds_bvh_stack_rtn_b32", Op::ds_bvh_stack_push4_pop1_rtn_b32, RDNA4),
    ("flat_atomic_csub_u32", Op::flat_atomic_csub, RDNA4),
    ("image_atomic_fmin", Op::image_atomic_min_flt, RDNA4),
    ("image_atomic_fmax", Op::image_atomic_max_flt, RDNA4),
    ("image_atomic_min_num_flt", Op::image_atomic_min_flt, RDNA4),
    ("image_atomic_max_num_flt", Op::image_atomic_max_flt, RDNA4),
    ("bvh_intersect_ray", Op::image_bvh_intersect_ray, RDNA4),
    ("bvh64_intersect_ray", Op::image_bvh64_intersect_ray, RDNA4),
    ("bvh8_intersect_ray", Op::image_bvh8_intersect_ray, RDNA4),
    ("bvh_dual_intersect_ray", Op::image_bvh_dual_intersect_ray, RDNA4),
];

/// LLVM tells its own variants of an instruction apart by these endings, and from RDNA3 on its
/// assembler takes those names too.
#[rustfmt::skip]
pub const INTERNAL_ENDINGS: [&str; 7] =
    ["_gfx9_t16", "_gfx9_fake16", "_t16", "_fake16", "_pseudo", "_op_sel", "_gfx12"];

/// Each alias on `target`, without an encoding suffix. An instruction's own name outranks an alias.
pub fn aliases(target: Target) -> impl Iterator<Item = (String, Op)> {
    let listed = LISTED.iter().filter(move |(_, op, generations)| {
        generations.contains(&target.generation())
            && op.exists_on(target)
            && !(*op == Op::v_mul_lo_u32 && target.has(Features::RDNA2))
    });
    let compact = (Op::ALL.iter())
        .filter(move |op| op.is(Traits::MATRIX) && target.has(Features::CDNA3))
        .filter_map(move |&op| Some((compact_matrix_name(op.spelling(target)?.0)?, op)));
    (listed.map(|(name, op, _)| ((*name).to_owned(), *op))).chain(compact)
}

/// On GCN1 and GCN2, LLVM takes GCN5's names for the additions with a carry. They mean the long
/// encodings, with or without `_e64`.
pub(super) fn means_long_encoding(name: &[u8], op: Op, target: Target) -> bool {
    target.generation() <= Gfx7
        && matches!(
            op,
            Op::v_add_co_u32 | Op::v_sub_co_u32 | Op::v_subrev_co_u32
        )
        && name == op.name().0.as_bytes()
}

/// As in LLVM, such a name takes only a VGPR as its second source.
#[cold]
pub(super) fn check_second_source(
    op: Op,
    target: Target,
    statement: &Statement,
) -> Result<(), ParseError> {
    let [_, _, _, source] = statement.arguments() else {
        return Ok(());
    };
    if matches!(source.content, Content::Registers(it) if it.code >= codes::FIRST_VGPR) {
        return Ok(());
    }
    let message = format!("on {target}, `{}` takes only a VGPR here", op.name());
    let own = op.spelling(target).unwrap_or(op.name());
    Err(ParseError::new(source.span.range(), message).with_help(format!("write `{own}`")))
}

/// A matrix instruction's name in the style of CDNA1, which has no count of blocks and no `_` after
/// the shape: `v_mfma_f32_32x32x4_2b_bf16` is `v_mfma_f32_32x32x4bf16`.
fn compact_matrix_name(name: &str) -> Option<String> {
    let parts: Vec<_> = name.split('_').collect();
    let (start, types) = parts.split_at_checked(4)?;
    let types = (types.iter()).filter(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
    start[3]
        .contains('x')
        .then(|| types.fold(start.join("_"), |name, part| name + part))
}

/// `name` without one of the [`INTERNAL_ENDINGS`], if it has one that counts on `target`.
pub(super) fn without_internal_ending(name: &[u8], target: Target) -> Option<&[u8]> {
    if !target.has(Features::HALF_REGISTERS) {
        return None;
    }
    (INTERNAL_ENDINGS.iter()).find_map(|ending| name.strip_suffix(ending.as_bytes()))
}
