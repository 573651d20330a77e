// A running sum across the 64 lanes of one wave, with no memory in between. For Vega.
//
//   wavesmith run examples/prefix_sum.s --grid 64 --arg out:u32x64 --arg out:u32x1 --arg range:u32x64

.amdgcn_target "amdgcn-amd-amdhsa--gfx900:xnack-"
.amdhsa_code_object_version 4

// Adds another lane's v1 to this lane's. DPP chooses that lane, and a lane whose source does not
// exist is left as it is.
.macro add_from source:vararg
    s_nop 1                                 // DPP needs two wait states after a write of its source
    v_add_u32_dpp v1, v1, v1 \source
.endm

.text
.globl prefix_sum
.p2align 8
.type prefix_sum,@function
prefix_sum:
    // s[0:1] points at the arguments, and v0 is the lane's number.
    s_load_dwordx4 s[4:7], s[0:1], 0x0      // sums and total
    s_load_dwordx2 s[2:3], s[0:1], 0x10     // values
    v_lshlrev_b32 v0, 2, v0
    s_waitcnt lgkmcnt(0)
    global_load_dword v1, v0, s[2:3]
    s_waitcnt vmcnt(0)

    // Sum within each row of 16 lanes.
    add_from row_shr:1
    add_from row_shr:2
    add_from row_shr:4
    add_from row_shr:8
    // Rows 1 and 3 add the last lane of the row before, then rows 2 and 3 add lane 31.
    add_from row_bcast:15 row_mask:0xa
    add_from row_bcast:31 row_mask:0xc
    global_store_dword v0, v1, s[4:5]

    // The last lane has the total. Hand it to lane 0 through a scalar register.
    v_readlane_b32 s2, v1, 63
    s_mov_b64 exec, 1
    v_mov_b32 v2, s2
    global_store_dword v0, v2, s[6:7]
    s_endpgm
.size prefix_sum, . - prefix_sum

.rodata
.p2align 6
.amdhsa_kernel prefix_sum
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 24
    .amdhsa_next_free_sgpr 8
    .amdhsa_next_free_vgpr 3
    .amdhsa_reserve_flat_scratch 0
.end_amdhsa_kernel

// What the runtime needs to lay out the arguments.
.amdgpu_metadata
---
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: prefix_sum
    .symbol: prefix_sum.kd
    .args:
      - { .name: sums, .type_name: 'uint*', .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: total, .type_name: 'uint*', .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: values, .type_name: 'uint*', .offset: 16, .size: 8, .value_kind: global_buffer, .address_space: global }
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 10
    .vgpr_count: 3
    .max_flat_workgroup_size: 64
    .reqd_workgroup_size: [64, 1, 1]
...
.end_amdgpu_metadata
