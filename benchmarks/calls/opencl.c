// OpenCL, on the first platform. The first launch includes building the source.
#include "../../tests/opencl/common.h"
#include "calls.h"

static cl_kernel kernel;

static void launch(void) {
    size_t one = 1;
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
    OK(clFinish(queue));
}

int main(void) {
    const char *text = "kernel void empty() {}";
    double start_up = TIME(open_device(NULL));
    // The usual queue also times its commands.
    queue = clCreateCommandQueue(context, device, 0, NULL);
    double first = TIME(
        cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
        OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
        kernel = clCreateKernel(program, "empty", NULL);
        launch());
    cl_mem buffer = clCreateBuffer(context, 0, LARGE, NULL, NULL);
    REPORT(start_up, launch(), first, OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, bytes, source, 0, NULL, NULL)));
}
