// The least that a kernel can do: `echo` stays resident and answers each dword with itself, and
// `empty` only ends. For GCN2 to GCN5.

.include "wavesmith/work_queue.inc"

.p2align 8
echo:
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    work_queue_open 8, s[0:1]
1:  work_queue_wait 8, empty
    s_load_dword s0, s[8:9], 0
    v_mov_b32 v0, s10
    v_mov_b32 v1, s11
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v2, s0
    flat_store_dword v[0:1], v2
    work_queue_reply 8, 0
    s_branch 1b

.p2align 8
empty:
    s_endpgm

.rodata
.irp name, echo, empty
.amdhsa_kernel \name
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_sgpr 22
    .amdhsa_next_free_vgpr 3
.end_amdhsa_kernel
.endr

.amdgpu_metadata
amdhsa.kernels:
  - { .name: echo, .args: [{ .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }] }
  - { .name: empty }
.end_amdgpu_metadata
