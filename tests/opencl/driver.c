// Checks of the OpenCL driver, with the results that the specification gives.
// An argument selects the checks whose names contain it.
#include "common.h"
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char message[4096];

static void remember(const char *text, const void *details, size_t size, void *data) {
    snprintf(message, sizeof message, "%s", text);
}

static cl_program program_of(const char *source) {
    return clCreateProgramWithSource(context, 1, &source, NULL, NULL);
}

static const char *log_of(cl_program program) {
    static char log[1 << 16];
    OK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    return log;
}

static cl_kernel kernel_of(const char *options, const char *source) {
    cl_program program = program_of(source);
    cl_int built = clBuildProgram(program, 0, NULL, options, NULL, NULL);
    fputs(log_of(program), stderr);
    OK(built);
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    OK(clReleaseProgram(program));
    return kernel;
}

static cl_int launch(cl_command_queue on, cl_kernel kernel, size_t global, size_t local, cl_event after, cl_event *event) {
    return clEnqueueNDRangeKernel(on, kernel, 1, NULL, &global, &local, after != NULL, after ? &after : NULL, event);
}

// A new buffer of 256 zeros, as the kernel's first argument.
static cl_mem output_of(cl_kernel kernel) {
    cl_mem buffer = buffer_of((int[256]){0}, 1024);
    OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    return buffer;
}

static int element(cl_mem buffer, size_t index) {
    int value;
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, index * 4, 4, &value, 0, NULL, NULL));
    return value;
}

static cl_int status_of(cl_event event) {
    cl_int status;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

static const char *APPEND_DIGIT = "kernel void k(global int *out, int digit) { *out = *out * 10 + digit; }";

static void append(cl_command_queue on, cl_kernel kernel, int digit, cl_event after, cl_event *event) {
    OK(clSetKernelArg(kernel, 1, sizeof digit, &digit));
    OK(launch(on, kernel, 1, 1, after, event));
}

static void bad_handles(void) {
    cl_kernel kernel = kernel_of("", APPEND_DIGIT);
    cl_mem stale = output_of(kernel), garbage = (cl_mem)0x1234;
    OK(clReleaseMemObject(stale));
    EQUAL(clReleaseMemObject(stale), CL_INVALID_MEM_OBJECT);
    EQUAL(clRetainMemObject((cl_mem)kernel), CL_INVALID_MEM_OBJECT);
    EQUAL(clSetKernelArg(kernel, 0, sizeof garbage, &garbage), CL_INVALID_MEM_OBJECT);
    EQUAL(launch(queue, (cl_kernel)garbage, 1, 1, NULL, NULL), CL_INVALID_KERNEL);
    EQUAL(launch(queue, kernel, 1, 1, (cl_event)garbage, NULL), CL_INVALID_EVENT_WAIT_LIST);
    cl_mem buffer = output_of(kernel);
    EQUAL(launch(queue, kernel, 1, 1, NULL, NULL), CL_INVALID_KERNEL_ARGS);
    EQUAL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, -1, 2, message, 0, NULL, NULL), CL_INVALID_VALUE);
    EQUAL(clEnqueueCopyBuffer(queue, buffer, buffer, 0, 4, 8, 0, NULL, NULL), CL_MEM_COPY_OVERLAP);
    cl_int error;
    EQUAL(clCreatePipe(context, 0, 4, 4, NULL, &error), NULL);
    EQUAL(error, CL_INVALID_OPERATION);
}

static void build_errors(void) {
    cl_program program = program_of("kernel void k() { nothing; }");
    EQUAL(clBuildProgram(program, 0, NULL, "-D'A=;touch injected' -DB=`touch${IFS}injected`", NULL, NULL), CL_BUILD_PROGRAM_FAILURE);
    EQUAL(strstr(log_of(program), ":1:19: error: use of undeclared identifier 'nothing'") != NULL, 1);
    EQUAL(access("injected", F_OK), -1);
    EQUAL(clBuildProgram(program, 0, NULL, "-cl-no-such-option", NULL, NULL), CL_INVALID_BUILD_OPTIONS);
}

static void faults(void) {
    cl_kernel wild = kernel_of("", "kernel void k(global int *out) { *out = 1; }"), tame = kernel_of("", APPEND_DIGIT);
    cl_mem out = output_of(tame);
    cl_event failed, dependent;
    OK(clSetKernelArg(wild, 0, sizeof(cl_mem), NULL));
    OK(launch(queue, wild, 1, 1, NULL, &failed));
    append(queue, tame, 9, failed, &dependent);
    EQUAL(clWaitForEvents(1, &dependent), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    EQUAL(status_of(failed) < 0, 1);
    EQUAL(strstr(message, "kernel `k`: invalid write of 4 bytes") != NULL, 1);
    append(queue, tame, 7, NULL, NULL);
    EQUAL(element(out, 0), 7);

    // Without an event, the next wait reports it.
    OK(launch(queue, wild, 1, 1, NULL, NULL));
    EQUAL(clFinish(queue), CL_OUT_OF_RESOURCES);
    OK(clFinish(queue));
}

static void set_flag(cl_event event, cl_int status, void *flag) {
    atomic_store((atomic_int *)flag, status == CL_COMPLETE);
}

static void await(atomic_int *flag) {
    for (int tries = 0; !atomic_load(flag); tries++, usleep(1000))
        EQUAL(tries < 20000, 1);
}

static void events(void) {
    cl_kernel kernel = kernel_of("", APPEND_DIGIT);
    cl_mem out = output_of(kernel);
    cl_command_queue any_order = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), free_one, barrier, last;
    append(any_order, kernel, 2, gate, NULL);
    append(any_order, kernel, 1, NULL, &free_one);
    OK(clWaitForEvents(1, &free_one));
    OK(clEnqueueBarrierWithWaitList(any_order, 0, NULL, NULL));
    append(any_order, kernel, 3, NULL, NULL);
    OK(clEnqueueMarkerWithWaitList(any_order, 0, NULL, &barrier));
    OK(clReleaseCommandQueue(any_order));
    append(queue, kernel, 4, barrier, NULL);
    append(queue, kernel, 5, NULL, &last);
    EQUAL(status_of(last), CL_QUEUED);

    // No call waits, so the driver must make progress by itself.
    static atomic_int done;
    OK(clSetEventCallback(last, CL_COMPLETE, set_flag, &done));
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    await(&done);
    EQUAL(element(out, 0), 12345);
    cl_ulong before = 0, time;
    for (cl_profiling_info name = CL_PROFILING_COMMAND_QUEUED; name <= CL_PROFILING_COMMAND_END; name++, before = time) {
        OK(clGetEventProfilingInfo(last, name, sizeof time, &time, NULL));
        EQUAL(time > before, 1);
    }

    gate = clCreateUserEvent(context, NULL);
    append(queue, kernel, 6, gate, &last);
    OK(clSetUserEventStatus(gate, -1));
    EQUAL(status_of(last) < 0, 1);
    EQUAL(element(out, 0), 12345);
}

static void long_chains(void) {
    cl_kernel kernel = kernel_of("", "kernel void k(global int *out) { out[0] = out[1] + 1; }");
    cl_mem out = output_of(kernel);
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    for (int i = 0; i < 200000; i++)
        OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
    for (int i = 0; i < 3000; i++) {
        OK(launch(queue, kernel, 1, 1, NULL, NULL));
        OK(clEnqueueCopyBuffer(queue, out, out, 0, 4, 4, 0, NULL, NULL));
    }
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    EQUAL(element(out, 1), 3000);
}

static void note_destruction(cl_mem buffer, void *flag) {
    atomic_store((atomic_int *)flag, 1);
}

static void host_memory(void) {
    static int values[96] = {[32] = 4};
    static atomic_int destroyed;
    cl_kernel kernel = kernel_of("", APPEND_DIGIT);
    cl_mem whole = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof values, values, NULL);
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){128, 128}, NULL);
    OK(clSetMemObjectDestructorCallback(whole, note_destruction, &destroyed));
    OK(clSetKernelArg(kernel, 0, sizeof part, &part));
    append(queue, kernel, 2, NULL, NULL);
    int *mapped = clEnqueueMapBuffer(queue, part, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL);
    EQUAL(mapped, &values[32]);
    EQUAL(*mapped, 42);
    OK(clEnqueueUnmapMemObject(queue, part, mapped, 0, NULL, NULL));
    append(queue, kernel, 3, NULL, NULL);
    OK(clReleaseMemObject(whole));
    OK(clReleaseMemObject(part));
    await(&destroyed);
    EQUAL(values[32], 423);
}

static void protected_memory(void) {
    int *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 7;
    OK(mprotect(page, 4096, PROT_READ));
    cl_mem table = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, 4096, page, NULL);
    cl_kernel copy = kernel_of("", "kernel void k(global int *to, global int *from) { *to = *from; }");
    cl_mem out = output_of(copy);
    OK(clSetKernelArg(copy, 1, sizeof table, &table));
    OK(launch(queue, copy, 1, 1, NULL, NULL));
    EQUAL(element(out, 0), 7);

    OK(clSetKernelArg(copy, 0, sizeof table, &table));
    OK(launch(queue, copy, 1, 1, NULL, NULL));
    EQUAL(clFinish(queue), CL_OUT_OF_RESOURCES);
    EQUAL(strstr(message, "read-only") != NULL, 1);

    cl_int error;
    void *closed = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4096, closed, &error);
    EQUAL(error, CL_MEM_OBJECT_ALLOCATION_FAILURE);
}

static void forking(void) {
    cl_kernel kernel = kernel_of("", APPEND_DIGIT);
    cl_mem out = output_of(kernel);
    append(queue, kernel, 4, NULL, NULL);
    OK(clFinish(queue));
    if (fork() == 0) {
        alarm(20);
        append(queue, kernel, 9, NULL, NULL);
        EQUAL(clFinish(queue), CL_OUT_OF_RESOURCES);
        exit(strstr(message, "forked") == NULL);
    }
    int status;
    wait(&status);
    EQUAL(status, 0);
    append(queue, kernel, 2, NULL, NULL);
    EQUAL(element(out, 0), 42);
}

static void ignored_children(void) {
    // The time keeps the source out of the cache.
    char source[128];
    snprintf(source, sizeof source, "kernel void k() {} // %ld %d", (long)time(NULL), getpid());
    signal(SIGCHLD, SIG_IGN);
    kernel_of("", source);
    cl_program wrong = program_of("kernel void k() { nothing; }");
    EQUAL(clBuildProgram(wrong, 0, NULL, "", NULL, NULL), CL_BUILD_PROGRAM_FAILURE);
    EQUAL(strstr(log_of(wrong), "nothing") != NULL, 1);
    signal(SIGCHLD, SIG_DFL);
}

static void linking(void) {
    cl_program header = program_of("int triple(int);"), caller = program_of("#include \"in/triple.h\"\n"
        "kernel void k(global int *out) { *out = triple(get_global_size(0) + 4); }");
    cl_program callee = program_of("int triple(int x) { return mul24(x, 3) + get_local_id(0); }");
    OK(clCompileProgram(caller, 0, NULL, "", 1, &header, (const char *[]){"in/triple.h"}, NULL, NULL));
    OK(clCompileProgram(callee, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    cl_int error;
    cl_program alone = clLinkProgram(context, 0, NULL, "", 1, &caller, NULL, NULL, &error);
    EQUAL(error, CL_LINK_PROGRAM_FAILURE);
    EQUAL(strstr(log_of(alone), "triple") != NULL, 1);
    cl_program library = clLinkProgram(context, 0, NULL, "-create-library", 1, &callee, NULL, NULL, NULL);
    cl_kernel kernel = clCreateKernel(clLinkProgram(context, 0, NULL, "", 2, (cl_program[]){caller, library}, NULL, NULL, NULL), "k", NULL);
    cl_mem out = output_of(kernel);
    OK(launch(queue, kernel, 1, 1, NULL, NULL));
    EQUAL(element(out, 0), 15);
}

static size_t read_file(const char *path, void *bytes, size_t room) {
    FILE *file = fopen(path, "rb");
    EQUAL(file != NULL, 1);
    size_t size = fread(bytes, 1, room, file);
    fclose(file);
    return size;
}

// vector_add.hsaco is the hand-written example, for gfx803.
static void binaries(void) {
    static unsigned char bytes[1 << 16];
    size_t size = read_file("vector_add.hsaco", bytes, sizeof bytes);
    char target[64];
    cl_int error;
    OK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof target, target, NULL));
    clCreateProgramWithBinary(context, 1, &device, &(size_t){size / 2}, (const unsigned char *[]){bytes}, NULL, &error);
    EQUAL(error, CL_INVALID_BINARY);
    cl_program program = clCreateProgramWithBinary(context, 1, &device, &size, (const unsigned char *[]){bytes}, NULL, &error);
    if (strcmp(target, "gfx803") != 0) {
        EQUAL(error, CL_INVALID_BINARY);
        return;
    }
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "vector_add", NULL);
    cl_mem out = output_of(kernel), in = buffer_of((float[]){0.5f, 1}, 8);
    OK(clSetKernelArg(kernel, 1, sizeof in, &in));
    OK(clSetKernelArg(kernel, 2, sizeof in, &in));
    OK(clSetKernelArg(kernel, 3, 4, &(int){2}));
    OK(launch(queue, kernel, 64, 64, NULL, NULL));
    EQUAL(element(out, 1), 0x40000000);
}

static void save_temps(void) {
    static char text[1 << 16], target[64], path[128];
    OK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof target, target, NULL));
    snprintf(path, sizeof path, "saved_0_%s.s", target);
    remove(path);
    kernel_of("-save-temps=saved", APPEND_DIGIT);
    read_file(path, text, sizeof text - 1);
    EQUAL(strstr(text, "s_endpgm") != NULL, 1);
}

static void printing(void) {
    cl_kernel kernel = kernel_of("", "kernel void k() { printf(\"%d:%s %.2v2hlf %#x\\n\", (int)get_global_size(0), \"text\", (float2)(0.5f, 2), 255); }");
    fflush(stdout);
    int terminal = dup(1);
    EQUAL(freopen("printed.txt", "w", stdout) != NULL, 1);
    printf("host ");
    OK(launch(queue, kernel, 2, 1, NULL, NULL));
    OK(clFinish(queue));
    dup2(terminal, 1);
    char text[256] = "";
    read_file("printed.txt", text, sizeof text - 1);
    EQUAL(strcmp(text, "host 2:text 0.50,2.00 0xff\n2:text 0.50,2.00 0xff\n"), 0);
}

static void shared_memory(void) {
    struct node { struct node *next; long value; } *nodes = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 32, 4096);
    EQUAL((size_t)nodes % 4096, 0);
    nodes[0] = (struct node){&nodes[1], 0};
    OK(clEnqueueSVMMemFill(queue, &nodes[1].value, &(long){21}, 8, 8, 0, NULL, NULL));
    cl_kernel kernel = kernel_of("-cl-std=CL2.0", "struct node { global struct node *next; long value; };"
        "kernel void k(global struct node *first) { first->value = 2 * first->next->value; }");
    OK(clSetKernelArgSVMPointer(kernel, 0, nodes));
    OK(launch(queue, kernel, 1, 1, NULL, NULL));
    OK(clFinish(queue));
    EQUAL(nodes[0].value, 42);
    OK(clEnqueueSVMFree(queue, 1, (void *[]){nodes}, NULL, NULL, 0, NULL, NULL));

    // The host and a running kernel take turns.
    atomic_int *turn = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 8, 0);
    kernel = kernel_of("-cl-std=CL2.0", "kernel void k(global atomic_int *turn) {"
        "atomic_store_explicit(turn, 1, memory_order_release, memory_scope_all_svm_devices);"
        "while (!atomic_load_explicit(turn + 1, memory_order_acquire, memory_scope_all_svm_devices)); }");
    OK(clSetKernelArgSVMPointer(kernel, 0, turn));
    OK(launch(queue, kernel, 1, 1, NULL, NULL));
    await(turn);
    atomic_store(turn + 1, 1);
    OK(clFinish(queue));
    clSVMFree(context, turn);
}

static void language_2_0(void) {
    cl_kernel kernel = kernel_of("-cl-std=CL2.0",
        "global atomic_int calls = ATOMIC_VAR_INIT(100);"
        "global int three = 3; global int *global pointer = &three;"
        "__attribute__((noinline)) void put(int *anywhere, int value) { *anywhere = value; }"
        "kernel void k(global int *out) {"
        "  local int shared[64]; int own;"
        "  put(&own, *pointer); put(&shared[get_local_id(0)], get_local_size(0));"
        "  atomic_fetch_add(&calls, 1);"
        "  int sum = work_group_reduce_add(own) + work_group_scan_inclusive_add(1) * 1000;"
        "  put(&out[get_global_id(0)], sum + shared[get_local_id(0)] * 100000);"
        "  if (get_global_size(0) == 1) out[255] = atomic_load(&calls);"
        "}");
    cl_mem out = output_of(kernel);
    OK(launch(queue, kernel, 100, 64, NULL, NULL));
    EQUAL(element(out, 4), 64 * 100000 + 5 * 1000 + 64 * 3);
    EQUAL(element(out, 99), 36 * 100000 + 36 * 1000 + 36 * 3);
    EQUAL(element(out, 100), 0);
    OK(launch(queue, kernel, 1, 1, NULL, NULL));
    EQUAL(element(out, 255), 201);

    cl_kernel old = kernel_of("", "kernel void k() {}");
    EQUAL(launch(queue, old, 100, 64, NULL, NULL), CL_INVALID_WORK_GROUP_SIZE);
}

int main(int argc, char **argv) {
    open_device(remember);
    int count = 0;
#define RUN(check) if (argc < 2 || strstr(#check, argv[1])) check(), count++
    RUN(bad_handles);
    RUN(build_errors);
    RUN(faults);
    RUN(events);
    RUN(long_chains);
    RUN(host_memory);
    RUN(protected_memory);
    RUN(forking);
    RUN(ignored_children);
    RUN(linking);
    RUN(binaries);
    RUN(save_temps);
    RUN(printing);
    RUN(shared_memory);
    RUN(language_2_0);
    printf("%d checks passed\n", count);
    return count == 0;
}
