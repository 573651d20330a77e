// Code that uses more registers than its descriptor declares.
.amdgcn_target "amdgcn-amd-amdhsa--gfx90a"
.p2align 8
vgprs: v_mov_b32 v8, 0           //! uses v8, but kernel `vgprs` declares 8 VGPRs
.p2align 8
sgprs: s_mov_b32 s40, 0          //! must be at least 41
.p2align 8
accumulators: v_accvgpr_write_b32 a8, 0 //! uses a8, but kernel `accumulators` has 8 such
.p2align 8
shared: v_accvgpr_write_b32 a1, v9 //! uses v9, which in kernel `shared` is also a1
// MIOpen's kernels name VGPRs past the offset, and no accumulation registers.
.p2align 8
above: v_mov_b32 v15, 0

.macro kernel name, vgprs, sgprs
.amdhsa_kernel \name
  .amdhsa_next_free_vgpr \vgprs
  .amdhsa_next_free_sgpr \sgprs
  .amdhsa_accum_offset 8
.end_amdhsa_kernel
.endm
.rodata
kernel vgprs, 8, 0
kernel sgprs, 8, 8
kernel accumulators, 16, 0
kernel shared, 16, 0
kernel above, 16, 0
