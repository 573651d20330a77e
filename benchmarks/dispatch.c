// Prints the nanoseconds of an empty AQL dispatch through the HSA C API, with a spinning wait.
// Usage: dispatch echo.hsaco
#include "../examples/hsa_setup.h"
#include <time.h>

enum { ROUNDS = 201, LAUNCHES = 100 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * time.tv_sec + time.tv_nsec;
}

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
    hsa_queue_t *queue;
    open_gpu();
    CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    hsa_kernel_dispatch_packet_t packet = one_wave(load(argv[1]), "empty.kd", NULL);
    CHECK(hsa_signal_create(0, 0, NULL, &packet.completion_signal));
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (int launch = 0; launch < LAUNCHES; launch++) {
            hsa_signal_store_relaxed(packet.completion_signal, 1);
            submit(queue, &packet);
            wait_for_zero(packet.completion_signal, HSA_WAIT_STATE_ACTIVE);
        }
        times[round] = (now() - start) / LAUNCHES;
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf("%f\n", times[ROUNDS / 2]);
}
