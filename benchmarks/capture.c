// Prints three times in ns: of the second launch of a kernel that reads 256 MiB and writes as much,
// of writing those 512 MiB to the file that is its argument, and of a launch that does nothing.
#include "../tests/opencl/common.h"
#include "timing.h"

enum { BYTES = 256 << 20, EMPTY_LAUNCHES = 100000 };

static const char *SOURCE =
    "kernel void large(global uint *out, global uint *in, uint factor) {\n"
    "    out[get_global_id(0)] = factor * in[get_global_id(0)];\n"
    "}\n"
    "kernel void empty() {}\n";

static double launch(cl_kernel kernel, size_t items, int count) {
    double start = now();
    for (int i = 0; i < count; i++) OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    OK(clFinish(queue));
    return (now() - start) / count;
}

int main(int count, char **arguments) {
    open_device(NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
    cl_kernel large = clCreateKernel(program, "large", NULL), empty = clCreateKernel(program, "empty", NULL);
    static cl_uint numbers[BYTES / 4];
    for (cl_uint i = 0; i < BYTES / 4; i++) numbers[i] = i * 2654435761u;
    cl_mem buffers[] = {buffer_of(numbers, BYTES), buffer_of(numbers, BYTES)};
    for (int i = 0; i < 2; i++) OK(clSetKernelArg(large, i, sizeof(cl_mem), &buffers[i]));

    // The first launch leaves zeros in the output, as a program's new buffer would have.
    double large_time;
    for (cl_uint factor = 0; factor <= 3; factor += 3) {
        OK(clSetKernelArg(large, 2, sizeof factor, &factor));
        large_time = launch(large, BYTES / 4, 1);
    }
    double start = now();
    FILE *file = fopen(arguments[1], "wb");
    for (int i = 0; i < 2; i++) EQUAL(fwrite(numbers, 1, BYTES, file), BYTES);
    EQUAL(fclose(file), 0);
    double write_time = now() - start;
    launch(empty, 1, 1);
    printf("%.0f %.0f %.1f\n", large_time, write_time, launch(empty, 1, EMPTY_LAUNCHES));
}
