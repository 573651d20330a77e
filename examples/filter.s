// A resident low-pass filter for a stream of samples, in blocks of 256. Each of its three stages is
//
//   y[n] = x[n] / 4 + x[n - 1] / 2 + x[n - 2] / 4
//
// Four work-groups share a block, and a sample's neighbours may be another group's, so the stages
// meet at a global barrier. For GCN2 to GCN5; filter.rs feeds it.
//
//   job, reply: float samples[256];
//   state:      the barrier's counter, then from byte 64 each stage's last two blocks of input

.include "wavesmith/global_barrier.inc"
.include "wavesmith/work_queue.inc"

STAGES = 3
WAVES = 4
BLOCK = 64 * WAVES

// v[2:3] = the address of element `index` of the array at `base`.
.macro element base, index
    v_mad_u64_u32 v[2:3], vcc, \index, 4, \base
.endm

// Loads the sample `back` places before this lane's, from the history at s[4:5].
.macro earlier dst, back
    v_mad_i32_i24 v2, v1, 1, -\back
    v_and_b32 v4, 2 * BLOCK - 1, v2
    element s[4:5], v4
    flat_load_dword \dst, v[2:3] glc
.endm

.text
.globl low_pass
.p2align 8
low_pass:
    s_lshl_b32 s22, s2, 6
    s_load_dwordx4 s[0:3], s[0:1], 0        // the queue and the state
    v_or_b32 v0, s22, v0                    // this lane's place in a block
    s_waitcnt lgkmcnt(0)
    work_queue_open 8, s[0:1]               // every wave takes every job

next_block:
    work_queue_wait 8, stop
    element s[8:9], v0
    flat_load_dword v6, v[2:3]
    s_and_b32 s4, s18, 1                    // s18 is the job's number
    s_mul_i32 s4, s4, BLOCK
    v_or_b32 v1, s4, v0                     // this lane's place in a history

    stage = 0
.rept STAGES
    s_add_u32 s4, s2, 64 + stage * 2 * BLOCK * 4
    s_addc_u32 s5, s3, 0
    element s[4:5], v1
    s_waitcnt vmcnt(0) lgkmcnt(0)
    flat_store_dword v[2:3], v6
    global_barrier 2, WAVES, 24, 2
    earlier v7, 1
    earlier v8, 2
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_add_f32 v6, v6, v8
    v_mac_f32 v7, 0.5, v6
    v_mul_f32 v6, 0.5, v7
    stage = stage + 1
.endr

    element s[10:11], v0
    flat_store_dword v[2:3], v6
    global_barrier 2, WAVES, 24, 2
    s_cmp_eq_u32 s22, 0                     // the first group replies for all
    s_cbranch_scc0 next_block
    work_queue_reply 8, 2
    s_branch next_block
stop:
    s_endpgm

.rodata
.amdhsa_kernel low_pass
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
    .amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
.end_amdhsa_kernel

.amdgpu_metadata
amdhsa.kernels:
  - .name: low_pass
    .args:
      - { .name: queue, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: state, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }
    .reqd_workgroup_size: [64, 1, 1]
.end_amdgpu_metadata
