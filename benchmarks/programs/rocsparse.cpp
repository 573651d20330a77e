// Multiplies a 27-point stencil's matrix by a vector. Prints the millions of non-zeros a second from
// rocSPARSE and from a loop on the host.
// Usage: rocsparse general|adaptive THREADS REPEAT [SIDE]
#include "../../tests/check.h"
#include "on_threads.h"
#include "../timing.h"
#include <hip/hip_runtime_api.h>
#include <rocsparse/rocsparse.h>
#include <string>

#define OK(call) EQUAL(call, 0)

template <class T> static T *on_device(const std::vector<T> &values) {
    T *memory;
    OK(hipMalloc((void **)&memory, sizeof(T) * values.size()));
    OK(hipMemcpy(memory, values.data(), sizeof(T) * values.size(), hipMemcpyHostToDevice));
    return memory;
}

int main(int argc, char **argv) {
    int threads = atoi(argv[2]), repeat = atoi(argv[3]), side = argc > 4 ? atoi(argv[4]) : 48;
    int rows = side * side * side;
    // Small whole numbers keep every sum exact.
    std::vector<int> starts{0}, columns;
    std::vector<float> values, x, y(rows), expected(rows);
    for (int row = 0; row < rows; row++) {
        for (int near = 0; near < 27; near++) {
            int column = row + ((near / 9 - 1) * side + near / 3 % 3 - 1) * side + near % 3 - 1;
            if (column >= 0 && column < rows) columns.push_back(column), values.push_back(rand() % 9 - 4);
        }
        starts.push_back(columns.size());
        x.push_back(rand() % 9 - 4);
    }
    int count = values.size();

    rocsparse_handle handle;
    rocsparse_mat_descr kind;
    rocsparse_mat_info analysis = nullptr;
    OK(rocsparse_create_handle(&handle));
    OK(rocsparse_create_mat_descr(&kind));
    int *its_starts = on_device(starts), *its_columns = on_device(columns);
    float *its_values = on_device(values), *its_x = on_device(x), *its_y = on_device(y), one = 1, zero = 0;
    if (argv[1] == std::string("adaptive")) {
        OK(rocsparse_create_mat_info(&analysis));
        OK(rocsparse_scsrmv_analysis(handle, rocsparse_operation_none, rows, rows, count, kind,
                                     its_values, its_starts, its_columns, analysis));
    }
    double kernels = BEST_TIME(repeat + 1,
        OK(rocsparse_scsrmv(handle, rocsparse_operation_none, rows, rows, count, &one, kind,
                            its_values, its_starts, its_columns, analysis, its_x, &zero, its_y));
        OK(hipDeviceSynchronize()));
    OK(hipMemcpy(y.data(), its_y, 4 * rows, hipMemcpyDeviceToHost));

    double host = BEST_TIME(repeat + 1, on_threads(threads, rows, [&](size_t row, size_t end) {
        for (; row < end; row++) {
            float sum = 0;
            for (int at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
            expected[row] = sum;
        }
    }));
    EQUAL(y == expected, 1);
    printf("%f %f\n", 1e3 * count / kernels, 1e3 * count / host);
}
