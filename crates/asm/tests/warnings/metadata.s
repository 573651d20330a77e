// Metadata that disagrees with its descriptors.
.p2align 8
a: s_endpgm
.p2align 8
b: s_endpgm
.rodata
.amdhsa_kernel a                 //! both cover offset 4 //! waves of 32 lanes
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 1
  .amdhsa_kernarg_size 4         //! 4 bytes of argument memory in its descriptor, but 8
  .amdhsa_group_segment_fixed_size 16 //! 16 bytes of LDS memory in its descriptor, but 32
.end_amdhsa_kernel
.amdhsa_kernel b
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 1
  .amdhsa_kernarg_size 0         //! arguments up to byte 8, but room for only 0
.end_amdhsa_kernel
.amdgpu_metadata                 //! `c.kd` is no kernel //! the code is for gfx900
amdhsa.target: amdgcn-amd-amdhsa--gfx906
amdhsa.kernels:
  - .name: a
    .kernarg_segment_size: 8
    .group_segment_fixed_size: 32
    .wavefront_size: 32
    .args:
      - { .offset: 0, .size: 8, .value_kind: global_buffer }
      - { .offset: 4, .size: 4, .value_kind: by_value }
  - { .name: b, .args: [{ .offset: 0, .size: 8, .value_kind: global_buffer }] }
  - { .name: c, .symbol: c.kd }
.end_amdgpu_metadata
