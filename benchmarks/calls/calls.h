// Each program here prints, in ns: a repeated empty launch and wait; the start-up, up to a queue;
// the first launch, with its loading; and a blocking copy to the device, small and large.
#pragma once
#include "../timing.h"
#include <stdio.h>
#include <string.h>

enum { SMALL = 4 << 10, LARGE = 16 << 20 };

// Reading the clock for each launch would cost as much as the launch.
#define REPEATED_TIME(...) (MEDIAN_TIME(201, for (int call_ = 0; call_ < 100; call_++) { __VA_ARGS__; }) / 100)

// `copy` is a statement that moves `bytes` from `source` to the device.
#define REPORT(start_up, launch, first_launch, copy) do { \
    char *source = (char *)memset(malloc(LARGE), 1, LARGE); \
    size_t bytes = SMALL; \
    double repeated = REPEATED_TIME(launch), small = REPEATED_TIME(copy); \
    bytes = LARGE; \
    printf("%f %f %f %f %f\n", repeated, start_up, first_launch, small, MEDIAN_TIME(21, copy)); \
} while (0)
