// The HSA API against AMD's headers, whose comments give the expected statuses.
// Usage: api kernels.hsaco PROCESSOR
#include "../../examples/hsa_setup.h"
#include "../check.h"
#include <fcntl.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>
#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define OK(call) EQUAL(call, HSA_STATUS_SUCCESS)
#define FAILS(call, status) EQUAL(call, HSA_STATUS_ERROR_##status)
// Also checks that the call writes exactly as many bytes as the header's type has.
#define INFO(function, object, attribute, type) ({ \
    struct { type value; unsigned char after; } __attribute__((packed, aligned(8))) place; \
    memset(&place, 0x5a, sizeof place); \
    OK(function(object, (int)attribute, &place)); \
    EQUAL(place.after, 0x5a); \
    place.value; \
})
#define AGENT(attribute, type) INFO(hsa_agent_get_info, gpu, attribute, type)
#define SYMBOL(symbol, attribute, type) \
    INFO(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_##attribute, type)

static const char *path, *processor;
static hsa_executable_t kernels;
static uint32_t *counter;

static hsa_signal_t new_signal(hsa_signal_value_t value) {
    hsa_signal_t signal;
    OK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static void await(hsa_signal_t signal) { wait_for_zero(signal, HSA_WAIT_STATE_BLOCKED); }

static void stays_above_zero(hsa_signal_t signal) {
    EQUAL(hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, 20000000, HSA_WAIT_STATE_BLOCKED) > 0, 1);
}

static struct { hsa_signal_t pending; hsa_status_t status; hsa_queue_t *source; } report;

static void on_error(hsa_status_t status, hsa_queue_t *source, void *data) {
    EQUAL(data, &report);
    report.status = status, report.source = source;
    hsa_signal_store_screlease(report.pending, 0);
}

static hsa_queue_t *new_queue(hsa_queue_type32_t type) {
    hsa_queue_t *queue;
    OK(hsa_queue_create(gpu, 64, type, on_error, &report, UINT32_MAX, UINT32_MAX, &queue));
    return queue;
}

static hsa_kernel_dispatch_packet_t call(const char *name, void *pointer) {
    void **arguments = allocate_shared(8);
    *arguments = pointer;
    return one_wave(kernels, name, arguments);
}

static void start(void) {
    open_gpu();
    counter = allocate_shared(4);
    hsa_code_object_reader_t reader;
    int file = open(path, O_RDONLY);
    OK(hsa_code_object_reader_create_from_file(file, &reader));
    close(file);
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR, NULL, &kernels));
    OK(hsa_executable_agent_global_variable_define(kernels, gpu, "outside", counter));
    OK(hsa_executable_load_agent_code_object(kernels, gpu, reader, NULL, NULL));
    OK(hsa_code_object_reader_destroy(reader));
    FAILS(hsa_code_object_reader_destroy(reader), INVALID_CODE_OBJECT_READER);
    OK(hsa_executable_freeze(kernels, NULL));
}

static hsa_status_t take_isa(hsa_isa_t isa, void *place) { return *(hsa_isa_t *)place = isa, HSA_STATUS_INFO_BREAK; }

static void agents(void) {
    char name[128];
    OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name));
    EQUAL(strcmp(name, processor), 0);
    int is_apu = !strcmp(processor, "gfx700") || !strcmp(processor, "gfx801");
    EQUAL(AGENT(HSA_AGENT_INFO_PROFILE, hsa_profile_t), is_apu ? HSA_PROFILE_FULL : HSA_PROFILE_BASE);
    EQUAL(AGENT(HSA_AGENT_INFO_FEATURE, hsa_agent_feature_t), HSA_AGENT_FEATURE_KERNEL_DISPATCH);
    EQUAL(AGENT(HSA_AGENT_INFO_WAVEFRONT_SIZE, uint32_t), 64);
    EQUAL(AGENT(HSA_AGENT_INFO_WORKGROUP_MAX_SIZE, uint32_t), 1024);
    EQUAL(AGENT(HSA_AGENT_INFO_GRID_MAX_DIM, hsa_dim3_t).z, UINT32_MAX);
    EQUAL(AGENT(HSA_AGENT_INFO_VERSION_MAJOR, uint16_t), 1);
    EQUAL(AGENT(HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, uint32_t), is_apu ? 8 : 64);
    EQUAL(AGENT(HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES, bool), !strcmp(processor, "gfx900"));
    FAILS(hsa_agent_get_info(gpu, 9999, name), INVALID_ARGUMENT);
    FAILS(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, NULL), INVALID_ARGUMENT);
    FAILS(hsa_agent_get_info((hsa_agent_t){8}, HSA_AGENT_INFO_NAME, name), INVALID_AGENT);

    hsa_isa_t own, named;
    bool result;
    EQUAL(hsa_agent_iterate_isas(gpu, take_isa, &own), HSA_STATUS_INFO_BREAK);
    OK(hsa_isa_get_info_alt(own, HSA_ISA_INFO_NAME, name));
    EQUAL(strstr(name, processor) - name, strlen("amdgcn-amd-amdhsa--"));
    FAILS(hsa_isa_get_info(own, HSA_ISA_INFO_NAME, 1, name), INVALID_INDEX);
    OK(hsa_isa_from_name(name, &named));
    EQUAL(named.handle, own.handle);
    OK(hsa_isa_from_name("AMD:AMDGPU:6:0:0", &named));
    OK(hsa_isa_compatible(named, own, &result));
    EQUAL(result, false);
    FAILS(hsa_isa_from_name("x86", &named), INVALID_ISA_NAME);
    OK(hsa_system_extension_supported(HSA_EXTENSION_IMAGES, 1, 0, &result));
    EQUAL(result, true);
}

static bool count_twice(hsa_signal_value_t value, void *left) {
    hsa_signal_t *signals = left;
    hsa_signal_store_relaxed(signals[0], 1);
    return hsa_signal_exchange_relaxed(signals[1], hsa_signal_load_relaxed(signals[1]) - 1) > 1;
}

static void signals(void) {
    hsa_signal_t a = new_signal(12), b = new_signal(1);
    hsa_signal_and_acq_rel(a, 6);
    hsa_signal_or_screlease(a, 3);
    hsa_signal_xor_relaxed(a, 9);
    hsa_signal_subtract_scacquire(a, 4);
    EQUAL(hsa_signal_cas_acquire(a, 0, 5), 10);
    EQUAL(hsa_signal_cas_scacq_screl(a, 10, 5), 10);
    EQUAL(((amd_signal_t *)a.handle)->value, 5);
    stays_above_zero(a);

    hsa_signal_group_t group;
    hsa_signal_t both[] = {a, b}, met;
    hsa_signal_condition_t conditions[] = {HSA_SIGNAL_CONDITION_LT, HSA_SIGNAL_CONDITION_GTE};
    hsa_signal_value_t values[] = {5, 1}, value;
    OK(hsa_signal_group_create(2, both, 1, &gpu, &group));
    OK(hsa_signal_group_wait_any_scacquire(group, conditions, values, HSA_WAIT_STATE_BLOCKED, &met, &value));
    EQUAL(met.handle, b.handle);
    OK(hsa_signal_group_destroy(group));
    FAILS(hsa_signal_group_destroy(group), INVALID_SIGNAL_GROUP);
    EQUAL(hsa_amd_signal_wait_any(1, both, conditions, values, 1000, HSA_WAIT_STATE_BLOCKED, NULL), UINT32_MAX);

    hsa_signal_store_relaxed(b, 2);
    OK(hsa_amd_signal_async_handler(a, HSA_SIGNAL_CONDITION_EQ, 0, count_twice, both));
    for (int left = 1; left >= 0; left--) {
        hsa_signal_store_screlease(a, 0);
        hsa_signal_wait_scacquire(b, HSA_SIGNAL_CONDITION_EQ, left, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
    }

    OK(hsa_signal_destroy(b));
    FAILS(hsa_signal_destroy(b), INVALID_SIGNAL);
    FAILS(hsa_signal_destroy((hsa_signal_t){0}), INVALID_ARGUMENT);
    hsa_signal_store_relaxed((hsa_signal_t){64}, 1);
    FAILS(hsa_signal_create(0, 2, (hsa_agent_t[]){gpu, gpu}, &b), INVALID_ARGUMENT);

    hsa_queue_t *queue = new_queue(HSA_QUEUE_TYPE_MULTI);
    hsa_signal_t raised = new_signal(-1);
    hsa_kernel_dispatch_packet_t packet = call("raise_signal.kd", (void *)raised.handle);
    submit(queue, &packet);
    await(raised);
    OK(hsa_queue_destroy(queue));
}

static hsa_status_t take_device_pool(hsa_amd_memory_pool_t pool, void *place) {
    uint32_t flags = INFO(hsa_amd_memory_pool_get_info, pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, uint32_t);
    if (flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) *(hsa_amd_memory_pool_t *)place = pool;
    return HSA_STATUS_SUCCESS;
}

static void note_free(void *address, void *place) { *(void **)place = address; }

static void memory(void) {
    enum { COUNT = 1 << 20 };
    hsa_amd_memory_pool_t pool;
    uint32_t *device, *host = calloc(COUNT, 4), *locked;
    OK(hsa_amd_agent_iterate_memory_pools(gpu, take_device_pool, &pool));
    OK(hsa_amd_memory_pool_allocate(pool, 4 * COUNT, 0, (void **)&device));
    OK(hsa_amd_memory_fill(device, 7, COUNT));
    OK(hsa_amd_memory_lock(host, 4 * COUNT, NULL, 0, (void **)&locked));

    hsa_signal_t gates[] = {new_signal(1), new_signal(1)}, done = new_signal(1);
    OK(hsa_amd_memory_async_copy(locked, gpu, device, gpu, 4 * COUNT, 2, gates, done));
    for (int gate = 0; gate < 2; gate++) {
        stays_above_zero(done);
        EQUAL(host[0], 0);
        hsa_signal_store_screlease(gates[gate], 0);
    }
    await(done);
    EQUAL(host[0] + host[COUNT - 1], 14);

    // Two rows of one dword, from (1, 1) of a 4-dword pitch to (0, 0) of a 2-dword one.
    host[5] = 50, host[9] = 90;
    hsa_signal_store_relaxed(done, 1);
    OK(hsa_amd_memory_async_copy_rect(&(hsa_pitched_ptr_t){device, 8, 64}, &(hsa_dim3_t){0, 0, 0},
        &(hsa_pitched_ptr_t){locked, 16, 64}, &(hsa_dim3_t){4, 1, 0}, &(hsa_dim3_t){4, 2, 1}, gpu, hsaHostToDevice, 0, NULL, done));
    await(done);
    OK(hsa_memory_copy(host, device, 16));
    EQUAL(memcmp(host, (uint32_t[]){50, 7, 90, 7}, 16), 0);
    FAILS(hsa_memory_copy(host, device + COUNT - 1, 8), INVALID_ARGUMENT);

    hsa_amd_pointer_info_t info = {.size = sizeof info};
    OK(hsa_amd_pointer_info(device + 5, &info, NULL, NULL, NULL));
    EQUAL(info.type == HSA_EXT_POINTER_TYPE_HSA && info.agentBaseAddress == device && info.sizeInBytes == 4 * COUNT, 1);
    EQUAL(info.agentOwner.handle, gpu.handle);
    OK(hsa_amd_pointer_info(host + 5, &info, NULL, NULL, NULL));
    EQUAL(info.type, HSA_EXT_POINTER_TYPE_LOCKED);
    OK(hsa_amd_memory_unlock(host));
    OK(hsa_amd_pointer_info(host, &info, NULL, NULL, NULL));
    EQUAL(info.type, HSA_EXT_POINTER_TYPE_UNKNOWN);

    void *freed = NULL;
    OK(hsa_amd_register_deallocation_callback(device + 1, note_free, &freed));
    OK(hsa_amd_memory_pool_free(device));
    EQUAL(freed, device + 1);
    FAILS(hsa_amd_memory_pool_free(device), INVALID_ALLOCATION);
    FAILS(hsa_memory_allocate(shared_region, 0, &freed), INVALID_ARGUMENT);
    FAILS(hsa_memory_allocate(shared_region, SIZE_MAX, &freed), INVALID_ALLOCATION);
    FAILS(hsa_memory_allocate((hsa_region_t){8}, 8, &freed), INVALID_REGION);
}

static hsa_status_t count_symbol(hsa_executable_t executable, hsa_executable_symbol_t symbol, void *count) {
    return ++*(int *)count, HSA_STATUS_SUCCESS;
}

static hsa_status_t allocate_copy(size_t bytes, hsa_callback_data_t data, void **address) {
    return *address = malloc(bytes), HSA_STATUS_SUCCESS;
}

static void loader(void) {
    hsa_executable_symbol_t symbol;
    OK(hsa_executable_get_symbol_by_name(kernels, "count.kd", &gpu, &symbol));
    EQUAL(SYMBOL(symbol, TYPE, hsa_symbol_kind_t), HSA_SYMBOL_KIND_KERNEL);
    EQUAL(SYMBOL(symbol, NAME_LENGTH, uint32_t), 8);
    EQUAL(SYMBOL(symbol, KERNEL_KERNARG_SEGMENT_SIZE, uint32_t), 8);
    EQUAL(SYMBOL(symbol, KERNEL_GROUP_SEGMENT_SIZE, uint32_t), 32);
    EQUAL(SYMBOL(symbol, KERNEL_DYNAMIC_CALLSTACK, bool), false);

    hsa_ven_amd_loader_1_03_pfn_t table;
    const uint32_t *descriptor;
    hsa_executable_t owner;
    void *object = (void *)SYMBOL(symbol, KERNEL_OBJECT, uint64_t);
    OK(hsa_system_get_major_extension_table(HSA_EXTENSION_AMD_LOADER, 1, sizeof table, &table));
    OK(table.hsa_ven_amd_loader_query_host_address(object, (const void **)&descriptor));
    EQUAL(descriptor[0], 32);
    OK(table.hsa_ven_amd_loader_query_executable(object, &owner));
    EQUAL(owner.handle, kernels.handle);

    uint64_t contents[2];
    OK(hsa_executable_get_symbol_by_name(kernels, "table", &gpu, &symbol));
    EQUAL(SYMBOL(symbol, VARIABLE_SIZE, uint32_t), 16);
    OK(hsa_memory_copy(contents, (void *)SYMBOL(symbol, VARIABLE_ADDRESS, uint64_t), 16));
    EQUAL(contents[0] == 42 && contents[1] == (uint64_t)counter, 1);
    int symbols = 0;
    OK(hsa_executable_iterate_symbols(kernels, count_symbol, &symbols));
    EQUAL(symbols, 7);
    FAILS(hsa_executable_get_symbol_by_name(kernels, "nothing", &gpu, &symbol), INVALID_SYMBOL_NAME);

    hsa_code_object_t code = read_code_object(path), copy;
    hsa_code_symbol_t code_symbol;
    void *bytes;
    size_t size;
    OK(hsa_code_object_serialize(code, allocate_copy, (hsa_callback_data_t){0}, NULL, &bytes, &size));
    FAILS(hsa_code_object_deserialize(bytes, size / 2, NULL, &copy), INVALID_CODE_OBJECT);
    OK(hsa_code_object_deserialize(bytes, size, NULL, &copy));
    OK(hsa_code_object_get_symbol(copy, "trap.kd", &code_symbol));
    EQUAL(INFO(hsa_code_symbol_get_info, code_symbol, HSA_CODE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, uint32_t), 32);
    OK(hsa_code_object_destroy(copy));
    FAILS(hsa_code_symbol_get_info(code_symbol, HSA_CODE_SYMBOL_INFO_TYPE, contents), INVALID_CODE_SYMBOL);

    hsa_executable_t other;
    FAILS(hsa_executable_load_code_object(kernels, gpu, code, NULL), FROZEN_EXECUTABLE);
    OK(hsa_executable_create(HSA_PROFILE_FULL, HSA_EXECUTABLE_STATE_UNFROZEN, NULL, &other));
    FAILS(hsa_executable_load_code_object(other, gpu, copy, NULL), INVALID_CODE_OBJECT);
    FAILS(hsa_executable_load_code_object(other, gpu, code, NULL), VARIABLE_UNDEFINED);
    OK(hsa_executable_global_variable_define(other, "outside", counter));
    OK(hsa_executable_load_code_object(other, gpu, code, NULL));
    FAILS(hsa_executable_load_code_object(other, gpu, code, NULL), VARIABLE_ALREADY_DEFINED);
    OK(hsa_executable_get_symbol(other, NULL, "table", gpu, 0, &symbol));
    OK(hsa_executable_destroy(other));
    FAILS(hsa_executable_freeze(other, NULL), INVALID_EXECUTABLE);
    FAILS(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE, contents), INVALID_EXECUTABLE_SYMBOL);
}

enum { PRODUCERS = 4, PACKETS = 500 };
static hsa_kernel_dispatch_packet_t counting;

static void *produce(void *queue) {
    for (int i = 0; i < PACKETS; i++) submit(queue, &counting);
    return NULL;
}

static void queues(void) {
    hsa_queue_t *queue = new_queue(HSA_QUEUE_TYPE_MULTI), *soft;
    EQUAL(queue->size == 64 && queue->features == HSA_QUEUE_FEATURE_KERNEL_DISPATCH, 1);
    counting = call("count.kd", counter);
    hsa_signal_t done = counting.completion_signal = new_signal(PRODUCERS * PACKETS);
    pthread_t producers[PRODUCERS];
    for (int i = 0; i < PRODUCERS; i++) pthread_create(&producers[i], NULL, produce, queue);
    for (int i = 0; i < PRODUCERS; i++) pthread_join(producers[i], NULL);
    await(done);
    EQUAL(*counter, PRODUCERS * PACKETS);
    EQUAL(((amd_queue_t *)queue)->read_dispatch_id, PRODUCERS * PACKETS);
    hsa_amd_profiling_dispatch_time_t time;
    uint64_t now;
    OK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
    OK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
    EQUAL(0 < time.start && time.start <= time.end && time.end <= now, 1);
    // HIP takes the difference of such a time and one from the system's clock.
    struct timespec system;
    clock_gettime(CLOCK_MONOTONIC, &system);
    EQUAL(system.tv_sec - now / 1000000000 < 60, 1);

    hsa_signal_t gate = new_signal(0x10);
    hsa_signal_store_relaxed(done, 1);
    submit(queue, &(hsa_amd_barrier_value_packet_t){
        .header = {HSA_PACKET_TYPE_VENDOR_SPECIFIC, HSA_AMD_PACKET_TYPE_BARRIER_VALUE},
        .signal = gate, .value = 3, .mask = 0xf, .cond = HSA_SIGNAL_CONDITION_GTE, .completion_signal = done});
    stays_above_zero(done);
    hsa_signal_add_screlease(gate, 3);
    await(done);

    OK(hsa_queue_destroy(queue));
    FAILS(hsa_queue_destroy(queue), INVALID_QUEUE);
    FAILS(hsa_queue_inactivate((hsa_queue_t *)64), INVALID_QUEUE);
    FAILS(hsa_queue_create(gpu, 65, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue), INVALID_ARGUMENT);

    OK(hsa_soft_queue_create(shared_region, 4, HSA_QUEUE_TYPE_MULTI, HSA_QUEUE_FEATURE_AGENT_DISPATCH, gate, &soft));
    EQUAL(((hsa_agent_dispatch_packet_t *)soft->base_address)[3].header, HSA_PACKET_TYPE_INVALID);
    EQUAL(hsa_queue_cas_write_index_relaxed(soft, 0, 2), 0);
    hsa_queue_store_read_index_release(soft, 1);
    EQUAL(hsa_queue_load_write_index_acquire(soft) - hsa_queue_load_read_index_relaxed(soft), 1);
    OK(hsa_queue_destroy(soft));
}

static hsa_status_t outcome(hsa_queue_type32_t type, hsa_kernel_dispatch_packet_t packet) {
    hsa_queue_t *queue = new_queue(type);
    report.pending = new_signal(1);
    submit(queue, &packet);
    await(report.pending);
    EQUAL(report.source, queue);
    OK(hsa_queue_destroy(queue));
    return report.status;
}

static hsa_status_t note_fault(const hsa_amd_event_t *event, void *place) {
    return *(uint64_t *)place = event->memory_fault.virtual_address, HSA_STATUS_SUCCESS;
}

#define REPORTS(status, kernel, pointer, ...) do { \
    hsa_kernel_dispatch_packet_t packet = call(kernel ".kd", pointer); \
    __VA_ARGS__; \
    FAILS(outcome(HSA_QUEUE_TYPE_COOPERATIVE, packet), status); \
} while (0)

static void errors(void) {
    static uint64_t address;
    OK(hsa_amd_register_system_event_handler(note_fault, &address));
    REPORTS(INVALID_PACKET_FORMAT, "count", counter, packet.header = 77);
    REPORTS(INVALID_PACKET_FORMAT, "count", counter, packet.header = HSA_PACKET_TYPE_VENDOR_SPECIFIC);
    REPORTS(INCOMPATIBLE_ARGUMENTS, "count", counter, packet.setup = 0);
    REPORTS(INCOMPATIBLE_ARGUMENTS, "count", counter, packet.workgroup_size_x = 0);
    REPORTS(INVALID_ARGUMENT, "count", counter, packet.workgroup_size_x = 2048);
    REPORTS(INVALID_ALLOCATION, "count", counter, packet.group_segment_size = 1 << 20);
    REPORTS(INVALID_CODE_OBJECT, "count", counter, packet.kernel_object = 256);
    REPORTS(INVALID_SIGNAL, "count", counter, packet.completion_signal.handle = 64);
    REPORTS(OUT_OF_RESOURCES, "count", counter, packet.grid_size_x = 1 << 20);
    REPORTS(EXCEPTION, "trap", NULL);
    REPORTS(ILLEGAL_INSTRUCTION, "illegal", NULL);
    REPORTS(MEMORY_FAULT, "count", (void *)24);
    EQUAL(address, 24);
    EQUAL(*counter, 0);
}

static hsa_queue_t *with_resident_kernel(void) {
    hsa_queue_t *queue = new_queue(HSA_QUEUE_TYPE_SINGLE);
    hsa_kernel_dispatch_packet_t packet = call("resident.kd", counter);
    uint32_t before = *counter;
    submit(queue, &packet);
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) == before) sched_yield();
    return queue;
}

static int threads(void) {
    char line[256];
    int count = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "Threads: %d", &count);
    return fclose(status), count;
}

static void stopping(void) {
    int before = threads();
    OK(hsa_queue_destroy(with_resident_kernel()));
    OK(hsa_queue_inactivate(with_resident_kernel()));
    hsa_queue_t *left = with_resident_kernel();
    OK(hsa_init());
    OK(hsa_shut_down());
    OK(hsa_shut_down());
    FAILS(hsa_shut_down(), NOT_INITIALIZED);
    // A thread that has been joined stays listed for a moment.
    while (threads() > before) sched_yield();
    OK(hsa_init());
    FAILS(hsa_queue_destroy(left), INVALID_QUEUE);
}

static void an_error_without_a_callback_aborts(void) {
    if (fork() == 0) {
        hsa_queue_t *queue;
        start();
        OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0, &queue));
        hsa_kernel_dispatch_packet_t packet = call("trap.kd", NULL);
        submit(queue, &packet);
        sleep(30), exit(0);
    }
    int status;
    wait(&status);
    EQUAL(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT, 1);
}

int main(int argc, char **argv) {
    path = argv[1], processor = argv[2];
    FAILS(hsa_iterate_agents(take_gpu, NULL), NOT_INITIALIZED);
    const char *text = "";
    FAILS(hsa_status_string(HSA_STATUS_ERROR_OUT_OF_RESOURCES, &text), NOT_INITIALIZED);
    EQUAL(strstr(text, "OUT_OF_RESOURCES") != NULL, true);
    an_error_without_a_callback_aborts();
    void (*groups[])(void) = {agents, signals, memory, loader, queues, errors, stopping};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        start();
        groups[i]();
        OK(hsa_shut_down());
    }
    puts("all passed");
}
