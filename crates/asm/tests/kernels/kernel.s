// A kernel with data, pointers and an outside variable, for any target from gfx803 on.
.text
.globl first
.type first, @function
.p2align 8
first:
    s_getpc_b64 s[6:7]
    s_add_u32 s6, s6, table@rel32@lo + 4
    s_addc_u32 s7, s7, table@rel32@hi + 12
    s_getpc_b64 s[8:9]
    s_add_u32 s8, s8, outside@gotpcrel32@lo + 4
    s_addc_u32 s9, s9, outside@gotpcrel32@hi + 12
    v_mov_b32 v4, 0
    s_endpgm
.size first, . - first

.data
.p2align 3
pointer: .quad table + 4

.rodata
table: .long 1, 2
.p2align 6
.amdhsa_kernel first
    .amdhsa_kernarg_size 12
    .amdhsa_user_sgpr_dispatch_ptr 1
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_system_sgpr_workgroup_id_z 1
    .amdhsa_system_vgpr_workitem_id 1
    .amdhsa_float_round_mode_32 1
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [1, 1] ; a comment
amdhsa.printf: ["1:1:4:a; 'b' // %d"]
amdhsa.kernels:
  - .name: first
    .symbol: first.kd
    .kernarg_segment_size: 12
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 16
    .vgpr_count: 5
    .max_flat_workgroup_size: 64
    .args:
      - { .offset: 0, .size: 8, .value_kind: global_buffer }
      - { .offset: 8, .size: 4, .value_kind: by_value }
...
.end_amdgpu_metadata
