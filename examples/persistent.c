// Loads a kernel through the HSA API, leaves it running, and feeds it work when there is some.
//
//   wavesmith asm examples/persistent.s --target kaveri -o persistent.hsaco
//   cc examples/persistent.c -lhsa-runtime64 -o persistent
//   wavesmith exec --target kaveri -- ./persistent persistent.hsaco
#include "energy_queue.h"

int main(int argc, char **argv) {
    if (argc != 2) return fprintf(stderr, "usage: %s persistent.hsaco\n", argv[0]), 2;
    open_gpu();
    start_energy_kernel(argv[1]);

    // An APU has the full profile: its kernels can use any pointer of the process.
    hsa_profile_t profile;
    CHECK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_PROFILE, &profile));
    size_t bytes = 200 * sizeof(float);
    float *values = profile == HSA_PROFILE_FULL ? malloc(bytes) : allocate_shared(bytes);

    for (int n = 1; n <= 200; n++) {
        values[n - 1] = n;
        float sum = energy(values, n);
        if (sum != n * (n + 1) * (2 * n + 1) / 6) return fprintf(stderr, "wrong for %d: %g\n", n, sum), 1;
    }
    printf("the first 100 squares add up to %g\n", energy(values, 100));

    stop_energy_kernel();
    CHECK(hsa_shut_down());
}
