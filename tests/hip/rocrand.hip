// The kernels inside librocrand give the numbers of its engines, compiled here for the host.
#include "../check.h"
#include <hip/hip_runtime.h>
#define FQUALIFIERS __forceinline__ __host__ __device__
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>
#include <rocrand/rocrand_sobol32_precomputed.h>
#include <vector>

static const unsigned long long SEED = 0x123456789abc;
static const size_t COUNT = 4096;

static std::vector<unsigned> from_kernels(rocrand_rng_type type) {
    rocrand_generator generator;
    unsigned *memory;
    std::vector<unsigned> numbers(COUNT);
    EQUAL(hipMalloc(&memory, 4 * COUNT), hipSuccess);
    EQUAL(rocrand_create_generator(&generator, type), ROCRAND_STATUS_SUCCESS);
    if (type != ROCRAND_RNG_QUASI_SOBOL32) EQUAL(rocrand_set_seed(generator, SEED), ROCRAND_STATUS_SUCCESS);
    EQUAL(rocrand_generate(generator, memory, COUNT), ROCRAND_STATUS_SUCCESS);
    EQUAL(hipMemcpy(numbers.data(), memory, 4 * COUNT, hipMemcpyDeviceToHost), hipSuccess);
    EQUAL(rocrand_destroy_generator(generator), ROCRAND_STATUS_SUCCESS);
    return numbers;
}

// Number i comes from the engine of subsequence i.
template <class State> static void one_from_each_engine(rocrand_rng_type type) {
    auto numbers = from_kernels(type);
    for (size_t i = 0; i < COUNT; i++) {
        State state;
        rocrand_init(SEED, i, 0, &state);
        EQUAL(numbers[i], rocrand(&state));
    }
}

int main(int argc, char **) {
    rocrand_state_philox4x32_10 philox;
    rocrand_init(SEED, 0, 0, &philox);
    for (unsigned number : from_kernels(ROCRAND_RNG_PSEUDO_PHILOX4_32_10)) EQUAL(number, rocrand(&philox));

    rocrand_state_sobol32 sobol;
    rocrand_init(h_sobol32_direction_vectors, 0, &sobol);
    for (unsigned number : from_kernels(ROCRAND_RNG_QUASI_SOBOL32)) EQUAL(number, rocrand(&sobol));

    one_from_each_engine<rocrand_state_mrg32k3a>(ROCRAND_RNG_PSEUDO_MRG32K3A);
    // Setting up this one's 131,072 engines takes long, so it waits to be asked for.
    if (argc > 1) one_from_each_engine<rocrand_state_xorwow>(ROCRAND_RNG_PSEUDO_XORWOW);
    puts("all passed");
}
