// An OpenMP `target` region gives what the same loop gives on the host.
#include "../check.h"
#include <omp.h>

enum { COUNT = 5000 };

#pragma omp declare target
static unsigned steps(unsigned long n) {
    unsigned count = 0;
    for (; n != 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
    return count;
}
#pragma omp end declare target

int main(void) {
    static unsigned counts[COUNT];
    static double halves[COUNT];
    unsigned long sum = 0, expected = 0;
    int on_host = 1;
#pragma omp target map(from: on_host)
    on_host = omp_is_initial_device();
    EQUAL(on_host, 0);

#pragma omp target teams distribute parallel for reduction(+: sum) map(from: counts) map(tofrom: sum)
    for (int i = 0; i < COUNT; i++) sum += counts[i] = steps(i + 1);
#pragma omp target teams distribute parallel for simd map(to: counts) map(from: halves)
    for (int i = 0; i < COUNT; i++) halves[i] = counts[i] * 0.5;

    for (int i = 0; i < COUNT; i++) {
        EQUAL(counts[i], steps(i + 1));
        EQUAL(halves[i] * 2, counts[i]);
        expected += counts[i];
    }
    EQUAL(sum, expected);
    puts("all passed");
}
