// A kernel that stays resident, and answers each job with the sum of an array's squares.
// Written for Kaveri, where the array can be any memory of the process. It also assembles for
// GCN3 to GCN5. persistent.c and persistent.rs feed it.
//
//   job:   const float *values; uint32_t count;
//   reply: float energy;

.include "wavesmith/work_queue.inc"

.text
.p2align 8
.globl energy
.type energy,@function                      // HIP finds kernels by this
energy:
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_waitcnt lgkmcnt(0)
    work_queue_open 8, s[0:1]               // s8 to s21 are now the queue's

next_job:
    work_queue_wait 8, stop                 // s[8:9] points at the job, and s[10:11] at its reply
    s_load_dwordx4 s[0:3], s[8:9], 0        // values and count
    s_mov_b32 s4, 0
    v_mov_b32 v4, 0
    s_waitcnt lgkmcnt(0)

next_64:
    v_or_b32 v1, s4, v0                     // i
    v_cmpx_gt_u32 vcc, s2, v1               // switch off the lanes with i >= count
    v_mad_u64_u32 v[2:3], vcc, v1, 4, s[0:1]
    flat_load_dword v1, v[2:3]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_mac_f32 v4, v1, v1
    s_add_u32 s4, s4, 64
    s_cmp_lt_u32 s4, s2
    s_cbranch_scc1 next_64

    // Each step adds the sum of the lanes at twice the distance, within each half of the wave.
    s_mov_b64 exec, -1
    s_mov_b32 m0, -1
.irp distance, 1, 2, 4, 8, 16
    ds_swizzle_b32 v1, v4 offset:swizzle(SWAP, \distance)
    s_waitcnt lgkmcnt(0)
    v_add_f32 v4, v4, v1
.endr
    v_readlane_b32 s4, v4, 32
    v_mov_b32 v2, s10
    v_mov_b32 v3, s11
    s_mov_b64 exec, 1
    v_add_f32 v4, s4, v4
    flat_store_dword v[2:3], v4
    s_mov_b64 exec, -1

    work_queue_reply 8, 1
    s_branch next_job
stop:
    s_endpgm

.rodata
.amdhsa_kernel energy
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.kernels:
  - .name: energy
    .args:
      - { .name: queue, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
    .reqd_workgroup_size: [64, 1, 1]
.end_amdgpu_metadata
