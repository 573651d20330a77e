// The kernel's side of a work queue. GCN2 to GCN5.
//
//         work_queue_open 8, s[4:5]
//     next:
//         work_queue_wait 8, stop     // s[8:9] points at the job, and s[10:11] at its reply
//         ...
//         work_queue_reply 8, 1
//         s_branch next
//     stop:
//         s_endpgm
//
// `s` is the number of the first of 14 SGPRs that the queue keeps, a multiple of 4. All macros
// change SCC, and none changes VCC or EXEC.
//
//     s+0, s+1   the job        s+4 to s+7   the header    s+10   the job's number
//     s+2, s+3   its reply      s+8, s+9     the queue     s+11   the number of workers
//     s+12, s+13 scratch

.ifndef .Lwavesmith_work_queue
.set .Lwavesmith_work_queue, 1
.include "wavesmith/coherence.inc"

// `queue` is a pair of SGPRs. This wave takes the jobs worker, worker + workers, and so on.
// Waves that share each job give the same `worker`, and one replies once the others are done.
.macro work_queue_open s:req, queue:req, worker=0, workers=1
    s_mov_b64 s[\s+8:\s+9], \queue
    s_mov_b32 s[\s+11], \workers
    s_sub_u32 s[\s+10], \worker, s[\s+11]
    s_load_dwordx4 s[\s+4:\s+7], s[\s+8:\s+9], 0
    s_waitcnt lgkmcnt(0)
.endm

// Sleeps until this worker's next job is there. Jumps to `stop` if there will be none.
.macro work_queue_wait s:req, stop:req
    s_add_u32 s[\s+10], s[\s+10], s[\s+11]
    s_and_b32 s[\s+12], s[\s+10], s[\s+4]
    s_mul_i32 s[\s], s[\s+12], s[\s+5]
    s_add_u32 s[\s], s[\s], 128
    s_add_u32 s[\s], s[\s], s[\s+8]
    s_addc_u32 s[\s+1], 0, s[\s+9]
    s_mul_i32 s[\s+2], s[\s+12], s[\s+6]
    s_add_u32 s[\s+2], s[\s+2], s[\s+7]
    s_add_u32 s[\s+2], s[\s+2], s[\s+8]
    s_addc_u32 s[\s+3], 0, s[\s+9]
.Lwork_queue_poll\@:
    memory_poll \s+12, \s
    s_sub_u32 s[\s+12], s[\s+12], 1
    s_cmp_eq_u32 s[\s+12], s[\s+10]
    s_cbranch_scc1 .Lwork_queue_ready\@
    s_cmp_lg_u32 s[\s+13], 0
    s_cbranch_scc1 \stop
    s_sleep 1
    s_branch .Lwork_queue_poll\@
.Lwork_queue_ready\@:
    // Slots are aligned to 64 bytes, and their contents start at byte 16.
    s_or_b32 s[\s], s[\s], 16
    s_or_b32 s[\s+2], s[\s+2], 16
    memory_acquire
.endm

// Hands the reply to the host. `v` is the number of the first of 3 scratch VGPRs, even on CDNA.
.macro work_queue_reply s:req, v:req
    memory_release
    s_mov_b64 s[\s+12:\s+13], exec
    s_mov_b64 exec, 1
    v_mov_b32 v[\v], -17
    v_and_b32 v[\v], s[\s+2], v[\v]
    v_mov_b32 v[\v+1], s[\s+3]
    s_add_u32 s[\s], s[\s+10], 1
    v_mov_b32 v[\v+2], s[\s]
    memory_coherent 0, flat_store_dword v[\v:\v+1], v[\v+2]
    s_mov_b64 exec, s[\s+12:\s+13]
.endm

.endif
