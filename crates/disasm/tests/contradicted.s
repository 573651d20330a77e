// As in AMD's aiter library, the descriptor leaves the size of the arguments to the metadata.
.globl k
.p2align 8
k:
    s_load_dwordx2 s[4:5], s[0:1], 8
    v_mov_b32 v3, s4
    s_endpgm
.rodata
.amdhsa_kernel k
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 0
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 6
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.kernels:
  - .name: k
    .kernarg_segment_size: 16
    .reqd_workgroup_size: [64, 1, 1]
    .args:
      - { .offset: 0, .size: 8, .value_kind: global_buffer }
      - { .offset: 8, .size: 8, .value_kind: hidden_global_offset_x }
.end_amdgpu_metadata
