// Descriptors that disagree with their code.
.p2align 8
vgprs: v_mov_b32 v4, 0           //! uses v4, but kernel `vgprs` declares 4 VGPRs
.p2align 8
sgprs: s_mov_b32 s40, 0          //! must be at least 41
.p2align 8
carry: v_add_co_u32 v0, vcc, s15, v0
unaligned: s_endpgm
.p2align 8
user: s_endpgm

.macro kernel name, vgprs, sgprs
.amdhsa_kernel \name             //! put `.p2align 8` //! put the label `absent:`
  .amdhsa_next_free_vgpr \vgprs
  .amdhsa_next_free_sgpr \sgprs
.end_amdhsa_kernel
.endm
.rodata
kernel vgprs, 4, 0
kernel sgprs, 1, 8
kernel unaligned, 1, 1
kernel absent, 1, 1
.amdhsa_kernel carry
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 16
  .amdhsa_reserve_vcc 0          //! uses VCC and s15
  .amdhsa_reserve_flat_scratch 0
  .amdhsa_reserve_xnack_mask 0
.end_amdhsa_kernel
.amdhsa_kernel user
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 1
  .amdhsa_user_sgpr_dispatch_ptr 1
  .amdhsa_user_sgpr_count 1      //! fill 2
.end_amdhsa_kernel
.amdhsa_kernel ranges
  .amdhsa_next_free_vgpr 257     //! from 0 to 256
  .amdhsa_group_segment_fixed_size 65537 //! from 0 to 65536
.end_amdhsa_kernel
.amdhsa_kernel uncounted         //! needs an `.amdhsa_next_free_vgpr`
.end_amdhsa_kernel
