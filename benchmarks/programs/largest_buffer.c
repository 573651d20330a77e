// When preloaded, makes every OpenCL device give LARGEST_BUFFER as its limit on a buffer's bytes.
// clpeak fits its grids to that limit, so it runs the same grid on any device, and ends in seconds.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdlib.h>

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *written) {
    typeof(clGetDeviceInfo) *real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    cl_int status = real(device, name, size, value, written);
    if (status == CL_SUCCESS && value && name == CL_DEVICE_MAX_MEM_ALLOC_SIZE)
        *(cl_ulong *)value = atoll(getenv("LARGEST_BUFFER"));
    return status;
}
