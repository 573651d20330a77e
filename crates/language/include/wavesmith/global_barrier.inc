// A barrier for all waves of a grid, in ordinary memory. GCN2 and later.
// The chip must hold the whole grid, so launch it as a cooperative one.

.ifndef .Lwavesmith_global_barrier
.set .Lwavesmith_global_barrier, 1
.include "wavesmith/coherence.inc"

// Waits until `waves` waves have come here. Each then sees what all stored before.
//
// `counter` is the number of a pair of SGPRs that point at 8 bytes, which are zero before their
// first use and can be used again at once, also by a later dispatch. `waves` is an SGPR or a
// number. `s` is the first of 4 scratch SGPRs, and is even; `v` is the first of 4 scratch VGPRs, even on CDNA.
// It changes SCC, and keeps VCC and EXEC.
.macro global_barrier counter:req, waves:req, s:req, v:req
    memory_release
    s_mov_b64 s[\s+2:\s+3], exec
    s_mov_b64 exec, 1
    // The low dword counts arrivals, and the high one completed barriers.
    v_mov_b32 v[\v], s[\counter]
    v_mov_b32 v[\v+1], s[\counter+1]
    v_mov_b32 v[\v+2], 1
    v_mov_b32 v[\v+3], 0
    memory_coherent 1, flat_atomic_add_x2 v[\v+2:\v+3], v[\v:\v+1], v[\v+2:\v+3]
    s_waitcnt vmcnt(0) lgkmcnt(0)
    v_readfirstlane_b32 s[\s], v[\v+2]
    v_readfirstlane_b32 s[\s+1], v[\v+3]
    s_not_b32 s[\s], s[\s]
    s_add_u32 s[\s], s[\s], \waves
    s_cmp_lg_u32 s[\s], 0
    s_cbranch_scc1 .Lglobal_barrier_wait\@
    // The last wave carries the arrivals over into one more completed barrier.
    s_sub_u32 s[\s], 0, \waves
    v_mov_b32 v[\v+2], s[\s]
    v_mov_b32 v[\v+3], 0
  .if .amdgcn.gfx_generation_number >= 12
    flat_atomic_add_x2 v[\v:\v+1], v[\v+2:\v+3] scope:SCOPE_SYS
  .else
    flat_atomic_add_x2 v[\v:\v+1], v[\v+2:\v+3]
  .endif
    s_mov_b64 exec, s[\s+2:\s+3]
    s_branch .Lglobal_barrier_done\@
.Lglobal_barrier_wait\@:
    s_mov_b64 exec, s[\s+2:\s+3]
.Lglobal_barrier_poll\@:
    s_sleep 1
    memory_poll \s+2, \counter
    s_cmp_eq_u32 s[\s+3], s[\s+1]
    s_cbranch_scc1 .Lglobal_barrier_poll\@
.Lglobal_barrier_done\@:
    memory_acquire
.endm

.endif
