// An OpenCL program that brings its kernels as a binary for an AMD GPU, and moves data in each way
// that differs on a device with memory of its own.
#include "common.h"

enum { COUNT = 1 << 16 };
static float values[COUNT], results[COUNT];
static cl_program program;

static void run(const char *name, size_t items, size_t group, cl_mem first, cl_mem second, size_t size, const void *third) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    OK(clSetKernelArg(kernel, 0, sizeof first, &first));
    if (second) {
        OK(clSetKernelArg(kernel, 1, sizeof second, &second));
        OK(clSetKernelArg(kernel, 2, size, third));
    }
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
    OK(clReleaseKernel(kernel));
}

int main(int argc, char **argv) {
    static unsigned char binary[1 << 18];
    FILE *file = fopen(argv[1], "rb");
    size_t size = fread(binary, 1, sizeof binary, file);
    const unsigned char *binaries[] = {binary};
    open_device(NULL);
    program = clCreateProgramWithBinary(context, 1, &device, &size, binaries, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));

    for (int i = 0; i < COUNT; i++) values[i] = i % 100;
    float half = 0.5f, nine = 9;
    cl_mem in = buffer_of(values, sizeof values), out = clCreateBuffer(context, 0, sizeof values, NULL, NULL);
    run("scale", COUNT, 256, out, in, sizeof half, &half);
    run("greet", 4, 4, out, NULL, 0, NULL);
    OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof results, results, 0, NULL, NULL));
    for (int i = 0; i < COUNT; i++) EQUAL(results[i] * 2, i % 100);

    OK(clEnqueueFillBuffer(queue, out, &nine, sizeof nine, 8, sizeof values - 8, 0, NULL, NULL));
    OK(clEnqueueCopyBuffer(queue, in, out, 7 * sizeof(float), 0, sizeof(float), 0, NULL, NULL));
    float *mapped = clEnqueueMapBuffer(queue, out, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, sizeof values, 0, NULL, NULL, NULL);
    EQUAL(mapped[0], 7);
    EQUAL(mapped[1] * 2, 1);
    EQUAL(mapped[COUNT - 1], 9);
    mapped[1] = 1002;
    OK(clEnqueueUnmapMemObject(queue, out, mapped, 0, NULL, NULL));

    int sum = 0;
    cl_mem own = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof sum, &sum, NULL);
    run("group_sums", COUNT, 128, own, out, 128 * sizeof(int), NULL);
    OK(clFinish(queue));
    EQUAL(sum, 7 + 1002 + 9 * (COUNT - 2));

    float *shared = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 64 * sizeof(float), 0);
    cl_mem view = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 64 * sizeof(float), shared, NULL);
    run("scale", 64, 64, view, in, sizeof nine, &nine);
    OK(clFinish(queue));
    EQUAL(shared[63], 9 * 63);

    cl_bool is_unified;
    OK(clGetDeviceInfo(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof is_unified, &is_unified, NULL));
    printf("all passed, in %s\n", is_unified ? "the host's memory" : "memory of its own");
}
