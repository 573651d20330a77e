// What the C examples share: the steps of any HSA program, with AMD's own header.
#pragma once
#include <hsa/hsa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

static inline void check(hsa_status_t status, const char *call) {
    const char *text = "an unknown status";
    if (status == HSA_STATUS_SUCCESS || status == HSA_STATUS_INFO_BREAK) return;
    hsa_status_string(status, &text);
    fprintf(stderr, "%s: %s\n", call, text);
    exit(1);
}

static hsa_agent_t gpu;
// Fine-grained: the host and a running kernel see each other's writes to it.
static hsa_region_t shared_region;

static inline hsa_status_t take_gpu(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
    gpu = agent;
    return HSA_STATUS_INFO_BREAK;
}

static inline hsa_status_t take_shared_region(hsa_region_t region, void *unused) {
    uint32_t flags = 0;
    hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags);
    if (flags & HSA_REGION_GLOBAL_FLAG_KERNARG) shared_region = region;
    return HSA_STATUS_SUCCESS;
}

static inline void open_gpu(void) {
    CHECK(hsa_init());
    CHECK(hsa_iterate_agents(take_gpu, NULL));
    CHECK(hsa_agent_iterate_regions(gpu, take_shared_region, NULL));
}

static inline void *allocate_shared(size_t bytes) {
    void *memory = NULL;
    CHECK(hsa_memory_allocate(shared_region, bytes, &memory));
    memset(memory, 0, bytes);
    return memory;
}

static inline hsa_code_object_t read_code_object(const char *path) {
    static char bytes[1 << 20];
    FILE *file = fopen(path, "rb");
    if (!file) perror(path), exit(1);
    hsa_code_object_t code_object;
    CHECK(hsa_code_object_deserialize(bytes, fread(bytes, 1, sizeof bytes, file), NULL, &code_object));
    fclose(file);
    return code_object;
}

static inline hsa_executable_t load(const char *path) {
    hsa_profile_t profile;
    hsa_executable_t executable;
    CHECK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_PROFILE, &profile));
    CHECK(hsa_executable_create(profile, HSA_EXECUTABLE_STATE_UNFROZEN, NULL, &executable));
    CHECK(hsa_executable_load_code_object(executable, gpu, read_code_object(path), NULL));
    CHECK(hsa_executable_freeze(executable, NULL));
    return executable;
}

// A packet for one wave. `name` is that of the kernel's descriptor, which ends in ".kd".
static inline hsa_kernel_dispatch_packet_t one_wave(hsa_executable_t executable, const char *name, void *arguments) {
    hsa_kernel_dispatch_packet_t packet = {
        .header = HSA_PACKET_TYPE_KERNEL_DISPATCH
            | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_ACQUIRE_FENCE_SCOPE
            | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_RELEASE_FENCE_SCOPE,
        .setup = 1,
        .workgroup_size_x = 64, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = 64, .grid_size_y = 1, .grid_size_z = 1,
        .kernarg_address = arguments,
    };
    hsa_executable_symbol_t symbol;
    CHECK(hsa_executable_get_symbol(executable, NULL, name, gpu, 0, &symbol));
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &packet.kernel_object));
    return packet;
}

// Takes a slot, writes a packet of any kind with its first dword last, and rings the doorbell.
static inline void submit(hsa_queue_t *queue, const void *packet) {
    uint64_t id = hsa_queue_add_write_index_relaxed(queue, 1);
    while (id - hsa_queue_load_read_index_scacquire(queue) >= queue->size) {}
    uint32_t first, *slot = (uint32_t *)queue->base_address + 16 * (id & (queue->size - 1));
    memcpy(&first, packet, 4);
    memcpy(slot + 1, (const char *)packet + 4, 60);
    __atomic_store_n(slot, first, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, id);
}

static inline void wait_for_zero(hsa_signal_t signal, hsa_wait_state_t state) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, state) != 0) {}
}
