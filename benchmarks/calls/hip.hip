// HIP, with its default stream. With any argument, it ends after its first launch.
#include "../../tests/check.h"
#include "calls.h"
#include <hip/hip_runtime.h>

__global__ void empty() {}

static void launch() {
    empty<<<1, 1>>>();
    EQUAL(hipStreamSynchronize(0), hipSuccess);
}

int main(int argc, char **) {
    void *memory;
    double start_up = TIME(EQUAL(hipMalloc(&memory, LARGE), hipSuccess); EQUAL(hipStreamSynchronize(0), hipSuccess));
    double first = TIME(launch());
    if (argc > 1) return 0;
    REPORT(start_up, launch(), first, EQUAL(hipMemcpy(memory, source, bytes, hipMemcpyHostToDevice), hipSuccess));
}
