// Prints the millions of numbers a second from librocrand's kernels, then from the same engine on the host.
// Usage: rocrand philox|philox-normal|mrg32k3a|xorwow THREADS REPEAT
#include "../../tests/check.h"
#include "on_threads.h"
#include "../timing.h"
#include <hip/hip_runtime.h>
#define FQUALIFIERS __forceinline__ __host__ __device__
#include <rocrand/rocrand.h>
#include <rocrand/rocrand_kernel.h>
#include <string>

static const size_t COUNT = 1 << 23, SEED = 1;
static int threads, repeat;

// `next` gives one number or several, and the first must be the same on both sides.
template <class State, class Number, class Generate, class Next>
static void compare(rocrand_rng_type type, Generate generate, Next next) {
    rocrand_generator generator;
    Number *memory, first;
    EQUAL(hipMalloc(&memory, sizeof first * COUNT), hipSuccess);
    EQUAL(rocrand_create_generator(&generator, type), ROCRAND_STATUS_SUCCESS);
    EQUAL(rocrand_set_seed(generator, SEED), ROCRAND_STATUS_SUCCESS);
    EQUAL(generate(generator, memory, COUNT), ROCRAND_STATUS_SUCCESS);
    EQUAL(hipMemcpy(&first, memory, sizeof first, hipMemcpyDeviceToHost), hipSuccess);
    double kernels = BEST_TIME(repeat,
        EQUAL(generate(generator, memory, COUNT), ROCRAND_STATUS_SUCCESS);
        EQUAL(hipDeviceSynchronize(), hipSuccess));

    std::vector<decltype(next(nullptr))> numbers(sizeof first * COUNT / sizeof next(nullptr));
    double host = BEST_TIME(repeat, on_threads(threads, numbers.size(), [&](size_t at, size_t end) {
        State state;
        rocrand_init(SEED, at, 0, &state);
        for (auto *out = numbers.data(); at < end; at++) out[at] = next(&state);
    }));
    EQUAL(std::abs(double(first) - *(Number *)numbers.data()) < 1e-4, 1);
    printf("%f %f\n", 1e3 * COUNT / kernels, 1e3 * COUNT / host);
}

template <class State> static void compare_integers(rocrand_rng_type type) {
    compare<State, unsigned>(type, rocrand_generate, [](State *state) { return rocrand(state); });
}

int main(int, char **argv) {
    using Philox = rocrand_state_philox4x32_10;
    std::string name = argv[1];
    threads = atoi(argv[2]), repeat = atoi(argv[3]);
    auto normal = [](auto generator, float *out, size_t count) { return rocrand_generate_normal(generator, out, count, 0, 1); };
    if (name == "philox")
        compare<Philox, unsigned>(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, rocrand_generate, [](Philox *state) { return rocrand4(state); });
    if (name == "philox-normal")
        compare<Philox, float>(ROCRAND_RNG_PSEUDO_PHILOX4_32_10, normal, [](Philox *state) { return rocrand_normal4(state); });
    if (name == "mrg32k3a") compare_integers<rocrand_state_mrg32k3a>(ROCRAND_RNG_PSEUDO_MRG32K3A);
    if (name == "xorwow") compare_integers<rocrand_state_xorwow>(ROCRAND_RNG_PSEUDO_XORWOW);
}
