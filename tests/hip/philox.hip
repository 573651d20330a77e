// librocrand's Philox kernel gives the numbers of its engine, compiled here for the host, each
// with the bits of the program's argument flipped.
#include "../check.h"
#include <hip/hip_runtime.h>
#define FQUALIFIERS __forceinline__ __host__ __device__
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_philox4x32_10.h>

enum { SEED = 1234, COUNT = 4096 };

int main(int, char **arguments) {
    static unsigned numbers[COUNT];
    unsigned *memory, flipped = strtoul(arguments[1], nullptr, 0);
    rocrand_generator generator;
    EQUAL(hipMalloc(&memory, sizeof numbers), hipSuccess);
    EQUAL(rocrand_create_generator(&generator, ROCRAND_RNG_PSEUDO_PHILOX4_32_10), ROCRAND_STATUS_SUCCESS);
    EQUAL(rocrand_set_seed(generator, SEED), ROCRAND_STATUS_SUCCESS);
    EQUAL(rocrand_generate(generator, memory, COUNT), ROCRAND_STATUS_SUCCESS);
    EQUAL(hipMemcpy(numbers, memory, sizeof numbers, hipMemcpyDeviceToHost), hipSuccess);

    rocrand_state_philox4x32_10 engine;
    rocrand_init(SEED, 0, 0, &engine);
    for (unsigned number : numbers) EQUAL(number, rocrand(&engine) ^ flipped);
    puts("all passed");
}
