// CLBlast's SGEMM against three loops. Small whole numbers keep every sum exact.
#include "common.h"
#include <clblast_c.h>

static float *random_matrix(size_t count) {
    float *matrix = malloc(count * sizeof(float));
    for (size_t i = 0; i < count; i++)
        matrix[i] = rand() % 9 - 4;
    return matrix;
}

static void check(size_t m, size_t n, size_t k) {
    float *a = random_matrix(m * k), *b = random_matrix(k * n), *c = random_matrix(m * n), *result = random_matrix(m * n);
    cl_mem out = buffer_of(c, m * n * 4);
    OK(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k, 2, buffer_of(a, m * k * 4), 0, k,
                    buffer_of(b, k * n * 4), 0, n, 3, out, 0, n, &queue, NULL));
    OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, m * n * 4, result, 0, NULL, NULL));
    for (size_t row = 0; row < m; row++)
        for (size_t column = 0; column < n; column++) {
            float sum = 0;
            for (size_t i = 0; i < k; i++)
                sum += a[row * k + i] * b[i * n + column];
            EQUAL(result[row * n + column] == 2 * sum + 3 * c[row * n + column], 1);
        }
}

int main(void) {
    open_device(NULL);
    // CLBlast has one kernel for small matrices, and another for large ones.
    check(67, 129, 45);
    check(1000, 900, 1100);
}
