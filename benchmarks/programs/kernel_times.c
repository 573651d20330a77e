// An OpenCL layer that times each kernel of a program. The ICD loader loads it when OPENCL_LAYERS
// names it. At exit it adds a line for each kernel to the file KERNEL_TIMES: its name, its launches,
// and the nanoseconds of the first launch and of all later ones.
#define CL_TARGET_OPENCL_VERSION 300
#include "../timing.h"
#include <CL/cl_layer.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static const cl_icd_dispatch *driver;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct Kernel {
    struct Kernel *next;
    long launches;
    double first, later;
    char name[];
} *kernels;

static void record(cl_kernel kernel, double time) {
    size_t size;
    driver->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char name[size];
    driver->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    pthread_mutex_lock(&lock);
    struct Kernel **own = &kernels;
    while (*own && strcmp((*own)->name, name))
        own = &(*own)->next;
    if (!*own)
        strcpy((*own = calloc(1, sizeof **own + size))->name, name);
    *((*own)->launches++ ? &(*own)->later : &(*own)->first) += time;
    pthread_mutex_unlock(&lock);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset, const size_t *grid,
                     const size_t *group, cl_uint waits, const cl_event *wait_list, cl_event *event) {
    driver->clFinish(queue);
    double start = now();
    cl_int status = driver->clEnqueueNDRangeKernel(queue, kernel, axes, offset, grid, group, waits, wait_list, event);
    if (status == CL_SUCCESS && driver->clFinish(queue) == CL_SUCCESS)
        record(kernel, now() - start);
    return status;
}

// Many programs insist on a GPU, which the peers are not.
static cl_int any_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices, cl_uint *count) {
    return driver->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
}

static cl_context any_context(const cl_context_properties *properties, cl_device_type type,
                              void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
    return driver->clCreateContextFromType(properties, CL_DEVICE_TYPE_ALL, notify, data, status);
}

__attribute__((destructor)) static void report(void) {
    FILE *file = fopen(getenv("KERNEL_TIMES"), "a");
    if (!file)
        return perror("KERNEL_TIMES");
    for (struct Kernel *own = kernels; own; own = own->next)
        fprintf(file, "%s %ld %.0f %.0f\n", own->name, own->launches, own->first, own->later);
    fclose(file);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
    if (name != CL_LAYER_API_VERSION || (value && room < sizeof(cl_layer_api_version)))
        return CL_INVALID_VALUE;
    if (value)
        *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size)
        *size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *own_entries, const cl_icd_dispatch **own) {
    static const cl_icd_dispatch changed = {
        .clEnqueueNDRangeKernel = launch,
        .clGetDeviceIDs = any_devices,
        .clCreateContextFromType = any_context,
    };
    driver = target;
    *own = &changed;
    *own_entries = sizeof changed / sizeof(void *);
    return CL_SUCCESS;
}
