// An OpenMP loop that runs on the GPU, and says so.
#include <omp.h>
#include <stdio.h>

int main(void) {
    long sum = 0;
    int on_host = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) reduction(|: on_host)
    for (long i = 1; i <= 1000; i++) {
        sum += i * i;
        on_host |= omp_is_initial_device();
    }
    printf("%ld, on the %s\n", sum, on_host ? "host" : "GPU");
    return on_host;
}
