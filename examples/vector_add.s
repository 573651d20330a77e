// sum[i] = a[i] + b[i], for Fiji and Polaris.
//
//   wavesmith run examples/vector_add.s --grid 4 \
//       --arg out:f32x4 --arg list:f32:1,2,3,4 --arg list:f32:10,20,30,40 --arg 4

.amdgcn_target "amdgcn-amd-amdhsa--gfx803"
.amdhsa_code_object_version 4

.text
.globl vector_add
.p2align 8
.type vector_add,@function
vector_add:
    // A wave starts with what the descriptor asks for: s[0:1] points at the arguments, s2 is the
    // work-group's id, and v0 is each lane's id within the group.
    s_load_dwordx4 s[4:7], s[0:1], 0x0      // sum and a
    s_load_dwordx2 s[8:9], s[0:1], 0x10     // b
    s_load_dword s3, s[0:1], 0x18           // count
    s_lshl_b32 s2, s2, 6                    // a group is 64 work-items
    v_add_u32 v0, vcc, s2, v0               // i
    s_waitcnt lgkmcnt(0)                    // loads are asynchronous: wait for the arguments

    v_cmpx_gt_u32 vcc, s3, v0               // switch off the lanes with i >= count
    v_lshrrev_b32 v1, 30, v0                // v[0:1] = i * 4, the offset in bytes
    v_lshlrev_b32 v0, 2, v0

    // A flat address is 64 bits in two vector registers, added in two steps with a carry.
    v_mov_b32 v3, s7
    v_add_u32 v2, vcc, s6, v0
    v_addc_u32 v3, vcc, v3, v1, vcc
    flat_load_dword v4, v[2:3]              // a[i]

    v_mov_b32 v3, s9
    v_add_u32 v2, vcc, s8, v0
    v_addc_u32 v3, vcc, v3, v1, vcc
    flat_load_dword v5, v[2:3]              // b[i]

    v_mov_b32 v3, s5
    v_add_u32 v2, vcc, s4, v0
    v_addc_u32 v3, vcc, v3, v1, vcc
    s_waitcnt vmcnt(0) lgkmcnt(0)           // a flat load counts on both counters
    v_add_f32 v4, v4, v5
    flat_store_dword v[2:3], v4
    s_endpgm
.size vector_add, . - vector_add

// What the hardware needs to start a wave.
.rodata
.p2align 6
.amdhsa_kernel vector_add
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 28
    .amdhsa_next_free_sgpr 10
    .amdhsa_next_free_vgpr 6
    .amdhsa_reserve_flat_scratch 0
.end_amdhsa_kernel

// What the runtime needs to lay out the arguments.
.amdgpu_metadata
---
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: vector_add
    .symbol: vector_add.kd
    .args:
      - { .name: sum, .type_name: 'float*', .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: a, .type_name: 'float*', .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: b, .type_name: 'float*', .offset: 16, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: count, .type_name: uint, .offset: 24, .size: 4, .value_kind: by_value }
    .kernarg_segment_size: 28
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 12
    .vgpr_count: 6
    .max_flat_workgroup_size: 64
    .reqd_workgroup_size: [64, 1, 1]
...
.end_amdgpu_metadata
