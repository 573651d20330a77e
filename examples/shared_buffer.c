// OpenCL and HSA in one process, on the same memory: an OpenCL kernel fills a buffer, and the
// resident kernel of persistent.s reads it, whichever of the two allocated it.
//
//   wavesmith asm examples/persistent.s --target fiji -o persistent.hsaco
//   cc examples/shared_buffer.c -lhsa-runtime64 -lOpenCL -o shared_buffer
//   wavesmith exec --target fiji -- ./shared_buffer persistent.hsaco
#define CL_TARGET_OPENCL_VERSION 200
#include "energy_queue.h"
#include <CL/cl.h>

#define CHECK_CL(call) do { if ((call) != CL_SUCCESS) return fprintf(stderr, "%s failed\n", #call), 1; } while (0)

int main(int argc, char **argv) {
    if (argc != 2) return fprintf(stderr, "usage: %s persistent.hsaco\n", argv[0]), 2;
    open_gpu();
    start_energy_kernel(argv[1]);

    cl_platform_id platform;
    cl_device_id device;
    CHECK_CL(clGetPlatformIDs(1, &platform, NULL));
    CHECK_CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    const char *source = "kernel void count(global float *x) { x[get_global_id(0)] = get_global_id(0) + 1; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CHECK_CL(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "count", NULL);

    size_t count = 100;
    struct { const char *maker; float *values; } buffers[] = {
        {"HSA", allocate_shared(count * sizeof(float))},
        {"OpenCL", clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, count * sizeof(float), 0)},
    };
    for (int i = 0; i < 2; i++) {
        CHECK_CL(clSetKernelArgSVMPointer(kernel, 0, buffers[i].values));
        CHECK_CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
        CHECK_CL(clFinish(queue));
        printf("in %s's buffer, the squares add up to %g\n", buffers[i].maker, energy(buffers[i].values, count));
    }

    stop_energy_kernel();
    CHECK(hsa_shut_down());
}
