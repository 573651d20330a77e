// Prints the GFLOP/s of CLBlast's SGEMM for square matrices, and checks one element of each row.
// Usage: sgemm SIZE REPEAT
#include "../../tests/opencl/common.h"
#include "../timing.h"
#include <clblast_c.h>

int main(int argc, char **argv) {
    size_t n = atoi(argv[1]), bytes = 4 * n * n;
    float *a = malloc(bytes), *b = malloc(bytes), *c = calloc(bytes, 1);
    // Small whole numbers keep every sum exact.
    for (size_t i = 0; i < n * n; i++) a[i] = rand() % 9 - 4, b[i] = rand() % 9 - 4;
    open_device(NULL);
    cl_mem left = buffer_of(a, bytes), right = buffer_of(b, bytes), out = buffer_of(c, bytes);
    // The first run compiles.
    double time = BEST_TIME(atoi(argv[2]) + 1,
        OK(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1,
                        left, 0, n, right, 0, n, 0, out, 0, n, &queue, NULL));
        OK(clFinish(queue)));
    OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, bytes, c, 0, NULL, NULL));
    for (size_t row = 0; row < n; row++) {
        size_t column = rand() % n;
        float sum = 0;
        for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
        EQUAL(c[row * n + column] == sum, 1);
    }
    printf("%f\n", 2.0 * n * n * n / time);
}
