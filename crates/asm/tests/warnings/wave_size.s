// MISA generates this: a wave of 64 lanes, on a target that has 32 unless it is told otherwise.
.amdgcn_target "amdgcn-amd-amdhsa--gfx1030"
k: s_endpgm
.rodata
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 1
  .amdhsa_wavefront_size32 0     //! but its code was read as for 32
.end_amdhsa_kernel
