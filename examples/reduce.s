// Sums each run of 256 numbers in LDS, the memory that a work-group shares. For Vega.
//
//   wavesmith run examples/reduce.s --grid 1024 --arg out:u32x4 --arg range:u32x1024

.amdgcn_target "amdgcn-amd-amdhsa--gfx900:xnack-"
.amdhsa_code_object_version 4

.text
.globl reduce
.p2align 8
.type reduce,@function
reduce:
    // s[0:1] points at the arguments, s2 is the work-group's id, and v0 the id within the group.
    s_load_dwordx4 s[4:7], s[0:1], 0x0      // sums and values
    v_lshlrev_b32 v1, 2, v0                 // this work-item's place in LDS
    v_lshl_add_u32 v2, s2, 10, v1           // and in values: 1024 bytes for each group
    s_waitcnt lgkmcnt(0)
    global_load_dword v2, v2, s[6:7]
    s_waitcnt vmcnt(0)
    ds_write_b32 v1, v2

    // Each pass adds the upper half of what is left to the lower half.
    s_movk_i32 s3, 128
halve:
    s_waitcnt lgkmcnt(0)                    // this wave's writes have landed,
    s_barrier                               // and so have those of the other three
    v_cmpx_gt_u32 vcc, s3, v0               // the upper half stays off from here on
    v_lshl_add_u32 v3, s3, 2, v1
    ds_read_b32 v3, v3
    s_waitcnt lgkmcnt(0)
    v_add_u32 v2, v2, v3
    ds_write_b32 v1, v2
    s_lshr_b32 s3, s3, 1                    // sets SCC unless the result is zero
    s_cbranch_scc1 halve

    // Only work-item 0 is still on, and it holds the sum.
    v_lshlrev_b32_e64 v1, 2, s2
    global_store_dword v1, v2, s[4:5]
    s_endpgm
.size reduce, . - reduce

.rodata
.p2align 6
.amdhsa_kernel reduce
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 16
    .amdhsa_group_segment_fixed_size 1024
    .amdhsa_next_free_sgpr 8
    .amdhsa_next_free_vgpr 4
    .amdhsa_reserve_flat_scratch 0
.end_amdhsa_kernel

// What the runtime needs to lay out the arguments.
.amdgpu_metadata
---
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: reduce
    .symbol: reduce.kd
    .args:
      - { .name: sums, .type_name: 'uint*', .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: values, .type_name: 'uint*', .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }
    .kernarg_segment_size: 16
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 1024
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 10
    .vgpr_count: 4
    .max_flat_workgroup_size: 256
    .reqd_workgroup_size: [256, 1, 1]
...
.end_amdgpu_metadata
