// The host's side of persistent.s, in the layout that docs/guides/persistent.md gives.
#pragma once
#include "hsa_setup.h"
#include <sched.h>

enum { CAPACITY = 16 };

struct job_slot { uint32_t stamp, stop, unused[2]; const float *values; uint32_t count, rest[9]; };
struct reply_slot { uint32_t stamp, unused[3]; float energy, rest[11]; };

static struct work_queue {
    uint32_t mask, job_stride, reply_stride, replies_offset, unused[28];
    struct job_slot jobs[CAPACITY];
    struct reply_slot replies[CAPACITY];
} *work;

static uint32_t jobs_so_far;
static hsa_signal_t kernel_running;

static inline void start_energy_kernel(const char *path) {
    work = allocate_shared(sizeof *work);
    work->mask = CAPACITY - 1;
    work->job_stride = sizeof(struct job_slot);
    work->reply_stride = sizeof(struct reply_slot);
    work->replies_offset = offsetof(struct work_queue, replies);

    void **arguments = allocate_shared(sizeof *arguments);
    arguments[0] = work;
    hsa_kernel_dispatch_packet_t packet = one_wave(load(path), "energy.kd", arguments);
    CHECK(hsa_signal_create(1, 0, NULL, &kernel_running));
    packet.completion_signal = kernel_running;
    hsa_queue_t *queue;
    CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    submit(queue, &packet);
}

// One job, there and back. It takes no call to the runtime.
static inline float energy(const float *values, uint32_t count) {
    uint32_t slot = jobs_so_far % CAPACITY, stamp = ++jobs_so_far;
    work->jobs[slot].values = values;
    work->jobs[slot].count = count;
    __atomic_store_n(&work->jobs[slot].stamp, stamp, __ATOMIC_RELEASE);
    while (__atomic_load_n(&work->replies[slot].stamp, __ATOMIC_ACQUIRE) != stamp) sched_yield();
    return work->replies[slot].energy;
}

static inline void stop_energy_kernel(void) {
    for (int slot = 0; slot < CAPACITY; slot++) __atomic_store_n(&work->jobs[slot].stop, 1, __ATOMIC_RELEASE);
    wait_for_zero(kernel_running, HSA_WAIT_STATE_BLOCKED);
}
