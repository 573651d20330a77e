// Turns a picture grey with OpenCL, and prints a checksum of the result. docs/guides/tune.md tunes its kernel.
//
//   cc examples/grey.c -lOpenCL -o grey && wavesmith exec --target rx570 -- ./grey
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static const char *SOURCE =
    "kernel void to_grey(global uint *grey, global const uint *pixels, uint red, uint green, uint blue) {\n"
    "    uint i = get_global_id(0), pixel = pixels[i];\n"
    "    grey[i] = (red * (pixel & 255) + green * (pixel >> 8 & 255) + blue * (pixel >> 16 & 255)) >> 8;\n"
    "}\n";

enum { PIXELS = 4096 };

static void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL reported error %d\n", status);
    exit(1);
}

int main(void) {
    static cl_uint pixels[PIXELS], grey[PIXELS];
    for (cl_uint i = 0; i < PIXELS; i++) pixels[i] = i * 2654435761u >> 8;

    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "-cl-kernel-arg-info", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "to_grey", &status);
    check(status);

    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof grey, NULL, &status);
    check(status);
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof pixels, pixels, &status);
    check(status);
    check(clSetKernelArg(kernel, 0, sizeof out, &out));
    check(clSetKernelArg(kernel, 1, sizeof in, &in));
    const cl_uint weights[3] = {77, 150, 29};
    for (int i = 0; i < 3; i++) check(clSetKernelArg(kernel, 2 + i, sizeof weights[i], &weights[i]));
    size_t size = PIXELS;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &size, NULL, 0, NULL, NULL));
    check(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof grey, grey, 0, NULL, NULL));

    unsigned long sum = 0;
    for (int i = 0; i < PIXELS; i++) sum += grey[i];
    printf("the grey values add up to %lu\n", sum);
}
