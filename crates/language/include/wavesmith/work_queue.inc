// The kernel's side of a work queue. GCN2 and later.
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

// Points s+12 and s+13 at the job's slot, among those from the offset `first` on.
.macro work_queue_slot s:req, stride:req, first:req
    s_and_b32 s[\s+12], s[\s+10], s[\s+4]
    s_mul_i32 s[\s+12], s[\s+12], \stride
    s_add_u32 s[\s+12], s[\s+12], \first
    s_add_u32 s[\s+12], s[\s+12], s[\s+8]
    s_addc_u32 s[\s+13], 0, s[\s+9]
    // It changes nothing, but shows an NVIDIA GPU that it may move a stamp and its word in one piece.
    s_and_b32 s[\s+12], s[\s+12], -64
.endm

// Sleeps until this worker's next job is there. Jumps to `stop` if there will be none.
.macro work_queue_wait s:req, stop:req
    s_add_u32 s[\s+10], s[\s+10], s[\s+11]
    work_queue_slot \s, s[\s+6], s[\s+7]
    s_mov_b64 s[\s+2:\s+3], s[\s+12:\s+13]
    work_queue_slot \s, s[\s+5], 128
    s_mov_b64 s[\s:\s+1], s[\s+12:\s+13]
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

// For a queue whose jobs are `Word`s: like work_queue_wait, but leaves the job itself in s+3. It
// comes in the same read as its stamp, and no other memory is acquired.
.macro work_queue_wait_word s:req, stop:req
    s_add_u32 s[\s+10], s[\s+10], s[\s+11]
    work_queue_slot \s, s[\s+5], 128
.Lwork_queue_poll\@:
    memory_poll \s, \s+12, 4
    s_sub_u32 s[\s+2], s[\s+2], 1
    s_cmp_eq_u32 s[\s+2], s[\s+10]
    s_cbranch_scc1 .Lwork_queue_ready\@
    s_cmp_lg_u32 s[\s+1], 0
    s_cbranch_scc1 \stop
    s_sleep 1
    s_branch .Lwork_queue_poll\@
.Lwork_queue_ready\@:
.endm

// For a queue whose replies are `Word`s: hands lane 0's value of VGPR `v` to the host, in the same
// write as its stamp. No other memory is released. The 3 VGPRs after `v` are scratch, and on CDNA
// `v` is even.
.macro work_queue_reply_word s:req, v:req
    work_queue_slot \s, s[\s+6], s[\s+7]
    s_mov_b64 s[\s:\s+1], exec
    s_mov_b64 exec, 1
    s_add_u32 s[\s+2], s[\s+10], 1
    v_mov_b32 v[\v+1], s[\s+2]
    v_or_b32_e64 v[\v+2], s[\s+12], 8
    v_mov_b32 v[\v+3], s[\s+13]
    memory_coherent 0, flat_store_dwordx2 v[\v+2:\v+3], v[\v:\v+1]
    s_mov_b64 exec, s[\s:\s+1]
.endm

.endif
