#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include "../check.h"

#define OK(call) EQUAL(call, CL_SUCCESS)

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void open_device(void (*notify)(const char *, const void *, size_t, void *)) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, notify, NULL, NULL);
    queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
}

static cl_mem buffer_of(const void *bytes, size_t size) {
    cl_int error;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, (void *)bytes, &error);
    OK(error);
    return buffer;
}
