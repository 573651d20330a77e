// 10,000 instructions, all of which run: integer and float arithmetic, global and LDS accesses,
// and a divergent branch in every 25.
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.text
.globl long_kernel
.p2align 8
.type long_kernel,@function
long_kernel:
    s_load_dwordx2 s[2:3], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    v_mov_b32 v2, v0
    v_mov_b32 v3, 1.0
    s_mov_b32 s4, 1
    s_waitcnt lgkmcnt(0)
.set step, 0
.rept 400
    .set r, 4 + step % 8 * 4
    global_load_dword v[r], v1, s[2:3] offset:step % 4 * 256
    s_mul_i32 s4, s4, 2 * step + 3
    v_mul_lo_u32 v[r+1], v2, s4
    v_alignbit_b32 v[r+2], v2, v2, step % 31 + 1
    s_waitcnt vmcnt(0)
    v_add3_u32 v2, v[r], v[r+1], v[r+2]
    ds_write_b32 v1, v2
    v_and_b32 v[r+3], 252, v2
    ds_read_b32 v[r+3], v[r+3]
    v_cvt_f32_i32 v[r], v2
    v_fma_f32 v3, v3, 0.5, v[r]
    v_mul_f32 v[r+1], v3, v[r]
    v_max_f32 v3, v3, v[r]
    s_waitcnt lgkmcnt(0)
    v_add_co_u32 v2, vcc, v2, v[r+3]
    v_addc_co_u32 v2, vcc, v2, v[r+1], vcc
    v_cmp_gt_u32 vcc, step % 32 + 16, v0
    s_and_saveexec_b64 s[6:7], vcc
    s_cbranch_execz 1f
    v_bfe_u32 v[r], v2, 3, 11
    v_xor_b32 v2, v2, v[r]
    global_store_dword v1, v2, s[2:3] offset:step % 4 * 256
1:  s_or_b64 exec, exec, s[6:7]
    v_lshrrev_b32 v[r], 15, v2
    v_cndmask_b32 v2, v2, v[r], vcc
    .set step, step + 1
.endr
    s_endpgm

.rodata
.p2align 6
.amdhsa_kernel long_kernel
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 8
    .amdhsa_group_segment_fixed_size 256
    .amdhsa_next_free_sgpr 8
    .amdhsa_next_free_vgpr 36
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: long_kernel
    .symbol: long_kernel.kd
    .args:
      - { .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 256
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 14
    .vgpr_count: 36
    .max_flat_workgroup_size: 64
...
.end_amdgpu_metadata
