k: s_endpgm
.rodata
.amdhsa_kernel k                 //! no runtime can pass them without metadata
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
