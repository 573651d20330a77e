// The kernels of api.c, for GCN2 to GCN5. Each takes one pointer, and finds it in v[1:2] and s[0:1].

.macro kernel name
    .rodata
    .amdhsa_kernel \name
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_group_segment_fixed_size 32
        .amdhsa_next_free_sgpr 8
        .amdhsa_next_free_vgpr 8
    .end_amdhsa_kernel
    .text
    .p2align 8
\name:
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_mov_b64 exec, 1
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s0
    v_mov_b32 v2, s1
    v_mov_b32 v3, 1
.endm

kernel count
    flat_atomic_add v[1:2], v3
    s_endpgm

kernel trap
    s_trap 2

kernel illegal
    .long 0xbfff0000

kernel resident
    flat_atomic_add v[1:2], v3
1:  s_sleep 1
    s_branch 1b

// Adds one to the signal that the pointer is the handle of, wakes the host, and stays.
kernel raise_signal
    v_or_b32 v1, 8, v1
    v_mov_b32 v4, 0
    flat_atomic_add_x2 v[1:2], v[3:4]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    s_sendmsg sendmsg(MSG_INTERRUPT)
1:  s_sleep 1
    s_branch 1b

.data
.p2align 3
.globl table
.type table,@object
table: .quad 42, outside
.size table, 16
.extern outside

.amdgpu_metadata
amdhsa.kernels:
  - { .name: count, .args: [{ .offset: 0, .size: 8, .value_kind: by_value }] }
  - { .name: trap, .args: [{ .offset: 0, .size: 8, .value_kind: by_value }] }
  - { .name: illegal, .args: [{ .offset: 0, .size: 8, .value_kind: by_value }] }
  - { .name: resident, .args: [{ .offset: 0, .size: 8, .value_kind: by_value }] }
  - { .name: raise_signal, .args: [{ .offset: 0, .size: 8, .value_kind: by_value }] }
.end_amdgpu_metadata
