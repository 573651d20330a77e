// Runs the kernels of bugs.cl: `bugs BUG SOURCE`.
#include "../opencl/common.h"
#include <string.h>

enum { N = 1000 };

static int bug, numbers[N];
static cl_command_queue other, unordered;
static cl_kernel kernel;
static cl_mem in;

static cl_event launch(cl_command_queue on, cl_event *after) {
    size_t grid = 1024, group = 256;
    cl_event event;
    OK(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &grid, &group, after != NULL, after, &event));
    return event;
}

static void run(const char *name) {
    static int copy[N];
    if (!strcmp(name, "two_queues")) {
        launch(queue, NULL);
        OK(bug ? clFlush(queue) : clFinish(queue));
        launch(other, NULL);
    } else if (!strcmp(name, "out_of_order")) {
        launch(unordered, NULL);
        if (!bug) OK(clEnqueueBarrierWithWaitList(unordered, 0, NULL, NULL));
        launch(unordered, NULL);
    } else if (!strcmp(name, "read_early")) {
        cl_event done = launch(queue, NULL);
        OK(clEnqueueReadBuffer(other, in, CL_TRUE, 0, sizeof copy, copy, !bug, bug ? NULL : &done, NULL));
    } else if (!strcmp(name, "write_late")) {
        OK(clEnqueueWriteBuffer(other, in, !bug, 0, sizeof numbers, numbers, 0, NULL, NULL));
        launch(queue, NULL);
    } else if (!strcmp(name, "freed_svm")) {
        void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof numbers, 0);
        OK(clSetKernelArgSVMPointer(kernel, 0, shared));
        if (bug) clSVMFree(context, shared);
        launch(queue, NULL);
    } else {
        launch(queue, NULL);
    }
    // A kernel's fault fails this call, and the next case goes on.
    cl_int status = clFinish(queue);
    if (!bug) OK(status);
    OK(clFinish(other));
    OK(clFinish(unordered));
}

int main(int count, char **arguments) {
    static char text[1 << 16];
    const char *source = text;
    EQUAL(count, 3);
    bug = atoi(arguments[1]);
    EQUAL(fread(text, 1, sizeof text - 1, fopen(arguments[2], "r")) > 0, 1);
    for (int i = 0; i < N; i++) numbers[i] = i;

    open_device(NULL);
    other = clCreateCommandQueue(context, device, 0, NULL);
    unordered = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, bug ? "-DBUG=1" : "-DBUG=0", NULL, NULL));
    cl_kernel kernels[100];
    cl_uint kernel_count;
    OK(clCreateKernelsInProgram(program, 100, kernels, &kernel_count));
    for (cl_uint i = 0; i < kernel_count; i++) {
        char name[100];
        int n = N;
        kernel = kernels[i];
        OK(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
        setenv("WAVESMITH_TEST", name, 1);
        cl_mem out = clCreateBuffer(context, 0, sizeof numbers, NULL, NULL);
        in = buffer_of(numbers, sizeof numbers);
        OK(clSetKernelArg(kernel, 0, sizeof out, &out));
        OK(clSetKernelArg(kernel, 1, sizeof in, &in));
        OK(clSetKernelArg(kernel, 2, sizeof n, &n));
        run(name);
    }
}
