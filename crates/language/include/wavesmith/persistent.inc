// The work queue and the global barrier, for the kernel language. GCN2 and later.

.include "wavesmith/work_queue.inc"
.include "wavesmith/global_barrier.inc"

// Runs `handle(job, reply)` for each job, until the host stops the queue. Both are scalars of type
// *u32. All work-items of a group share a job, and `groups` groups along X take turns.
fn serve_jobs(queue, handle, groups = 1) {
    scalar state[7]: *u32
    work_queue_open state, queue, group_id.x, groups
    loop {
        work_queue_wait state, stopped
        handle state[0], state[1]
        barrier
        if local_index == 0 {
            vector room[3]
            work_queue_reply state, room
        }
    }
stopped:
}

// Waits until `waves` waves have come here. `counter` is a scalar pointer to 8 bytes that are zero
// before their first use.
fn grid_barrier(counter, waves) {
    scalar scalars[4]
    vector vectors[4]
    global_barrier counter, waves, scalars, vectors
}
