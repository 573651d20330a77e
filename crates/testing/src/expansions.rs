//! What LLVM writes for operations that a GPU has no exact instruction for.
//!
//! Each takes `v[2:3]` and `v[4:5]`, or their low halves, and leaves its result in `v[6:7]`.

pub const SINGLE_QUOTIENT: &str = "v_div_scale_f32 v6, s[20:21], v4, v4, v2
    v_div_scale_f32 v8, vcc, v2, v4, v2
    v_rcp_f32 v10, v6
    v_fma_f32 v12, -v6, v10, 1.0
    v_fma_f32 v10, v12, v10, v10
    v_mul_f32 v12, v8, v10
    v_fma_f32 v14, -v6, v12, v8
    v_fma_f32 v12, v14, v10, v12
    v_fma_f32 v6, -v6, v12, v8
    v_div_fmas_f32 v6, v6, v10, v12
    v_div_fixup_f32 v6, v6, v4, v2
    v_mov_b32 v7, 0";

pub const DOUBLE_QUOTIENT: &str = "v_div_scale_f64 v[6:7], s[20:21], v[4:5], v[4:5], v[2:3]
    v_rcp_f64 v[10:11], v[6:7]
    v_fma_f64 v[12:13], -v[6:7], v[10:11], 1.0
    v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
    v_div_scale_f64 v[8:9], vcc, v[2:3], v[4:5], v[2:3]
    v_fma_f64 v[12:13], -v[6:7], v[10:11], 1.0
    v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
    v_mul_f64 v[12:13], v[8:9], v[10:11]
    v_fma_f64 v[6:7], -v[6:7], v[12:13], v[8:9]
    v_div_fmas_f64 v[6:7], v[6:7], v[10:11], v[12:13]
    v_div_fixup_f64 v[6:7], v[6:7], v[4:5], v[2:3]";

pub const SINGLE_ROOT: &str = "v_mul_f32 v8, 0x4f800000, v2
    v_cmp_gt_f32 vcc, 0xf800000, v2
    s_mov_b64 s[20:21], vcc
    v_cndmask_b32 v8, v2, v8, vcc
    v_sqrt_f32 v9, v8
    v_add_u32 v10, -1, v9
    v_fma_f32 v11, -v10, v9, v8
    v_cmp_ge_f32 vcc, 0, v11
    v_cndmask_b32 v6, v9, v10, vcc
    v_add_u32 v10, 1, v9
    v_fma_f32 v11, -v10, v9, v8
    v_cmp_lt_f32 vcc, 0, v11
    v_cndmask_b32 v6, v6, v10, vcc
    v_mul_f32 v7, 0x37800000, v6
    v_cndmask_b32 v6, v6, v7, s[20:21]
    v_mov_b32 v7, 0x260
    v_cmp_class_f32 vcc, v8, v7
    v_cndmask_b32 v6, v6, v8, vcc
    v_mov_b32 v7, 0";

pub const DOUBLE_ROOT: &str = "v_cmp_gt_f64 vcc, 0x10000000, v[2:3]
    v_cndmask_b32 v8, 0, 1, vcc
    v_lshlrev_b32 v8, 8, v8
    v_ldexp_f64 v[8:9], v[2:3], v8
    v_rsq_f64 v[10:11], v[8:9]
    v_mul_f64 v[6:7], v[8:9], v[10:11]
    v_mul_f64 v[10:11], v[10:11], 0.5
    v_fma_f64 v[12:13], -v[10:11], v[6:7], 0.5
    v_fma_f64 v[6:7], v[6:7], v[12:13], v[6:7]
    v_fma_f64 v[10:11], v[10:11], v[12:13], v[10:11]
    v_fma_f64 v[12:13], -v[6:7], v[6:7], v[8:9]
    v_fma_f64 v[6:7], v[12:13], v[10:11], v[6:7]
    v_fma_f64 v[12:13], -v[6:7], v[6:7], v[8:9]
    v_fma_f64 v[6:7], v[12:13], v[10:11], v[6:7]
    v_mov_b32 v12, 0xffffff80
    v_cndmask_b32 v12, 0, v12, vcc
    v_ldexp_f64 v[6:7], v[6:7], v12
    v_mov_b32 v12, 0x260
    v_cmp_class_f64 vcc, v[8:9], v12
    v_cndmask_b32 v7, v7, v9, vcc
    v_cndmask_b32 v6, v6, v8, vcc";
