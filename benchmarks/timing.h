// Times in nanoseconds, for the benchmarks in C and in HIP.
#pragma once
#include <stdlib.h>
#include <time.h>

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return 1e9 * time.tv_sec + time.tv_nsec;
}

static inline int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

// The time that ranks `rank` from the shortest, among `runs` runs of the statements.
#define RANKED_TIME(rank, runs, ...) ({ \
    double times_[runs]; \
    for (int run_ = 0; run_ < (runs); run_++) { \
        double start_ = now(); \
        __VA_ARGS__; \
        times_[run_] = now() - start_; \
    } \
    qsort(times_, runs, sizeof *times_, ascending); \
    times_[rank]; \
})
#define TIME(...) RANKED_TIME(0, 1, __VA_ARGS__)
#define BEST_TIME(runs, ...) RANKED_TIME(0, runs, __VA_ARGS__)
#define MEDIAN_TIME(runs, ...) RANKED_TIME((runs) / 2, runs, __VA_ARGS__)
