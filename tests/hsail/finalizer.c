// The finalizer extension against AMD's headers, whose comments give the expected statuses.
// Usage: finalizer library.brig client.brig
#include "../../examples/hsa_setup.h"
#include "../check.h"
#include <hsa/hsa_ext_finalize.h>

#define OK(call) EQUAL(call, HSA_STATUS_SUCCESS)
#define FAILS(call, status) EQUAL(call, HSA_EXT_STATUS_ERROR_##status)
#define SYMBOL(symbol, attribute, type) ({ \
    type value; \
    OK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_##attribute, &value)); \
    value; \
})

static hsa_ext_finalizer_1_00_pfn_t api;
static hsa_ext_module_t library, client;
static hsa_isa_t isa;
static hsa_queue_t *queue;

static hsa_ext_module_t read_module(const char *path) {
    enum { MOST = 1 << 16 };
    void *bytes = malloc(MOST);
    FILE *file = fopen(path, "rb");
    EQUAL(file && fread(bytes, 1, MOST, file) < MOST, 1);
    fclose(file);
    return bytes;
}

static hsa_ext_program_t program_of(hsa_default_float_rounding_mode_t rounding) {
    hsa_ext_program_t program;
    OK(api.hsa_ext_program_create(HSA_MACHINE_MODEL_LARGE, HSA_PROFILE_FULL, rounding, NULL, &program));
    OK(api.hsa_ext_program_add_module(program, client));
    return program;
}

static hsa_status_t finalize(hsa_ext_program_t program, uint32_t most_items, hsa_code_object_t *code) {
    hsa_ext_control_directives_t directives = {
        .control_directives_mask = most_items ? 1 << 5 : 0, .max_flat_workgroup_size = most_items};
    return api.hsa_ext_program_finalize(program, isa, 0, directives, "", HSA_CODE_OBJECT_TYPE_PROGRAM, code);
}

static hsa_status_t count(hsa_ext_program_t program, hsa_ext_module_t module, void *total) {
    EQUAL(module, (*(int *)total)++ ? library : client);
    return HSA_STATUS_SUCCESS;
}

static void errors(const char *library_path) {
    hsa_code_object_t code;
    hsa_ext_program_t program = program_of(HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT), base;
    FAILS(finalize(program, 0, &code), FINALIZATION_FAILED);
    FAILS(api.hsa_ext_program_add_module(program, client), MODULE_ALREADY_INCLUDED);
    FAILS(api.hsa_ext_program_add_module(program, NULL), INVALID_MODULE);
    FAILS(api.hsa_ext_program_add_module(program, (void *)"not BRIG"), INVALID_MODULE);
    OK(api.hsa_ext_program_add_module(program, library));
    FAILS(api.hsa_ext_program_add_module(program, read_module(library_path)), SYMBOL_MISMATCH);
    int modules = 0;
    OK(api.hsa_ext_program_iterate_modules(program, count, &modules));
    EQUAL(modules, 2);
    FAILS(finalize(program, 128, &code), DIRECTIVE_MISMATCH);
    OK(finalize(program, 32, &code));
    OK(api.hsa_ext_program_destroy(program));
    FAILS(api.hsa_ext_program_destroy(program), INVALID_PROGRAM);
    OK(api.hsa_ext_program_create(HSA_MACHINE_MODEL_LARGE, HSA_PROFILE_BASE, 0, NULL, &base));
    FAILS(api.hsa_ext_program_add_module(base, library), INCOMPATIBLE_MODULE);
}

static hsa_executable_symbol_t find(hsa_executable_t executable, const char *module, const char *name) {
    hsa_executable_symbol_t symbol;
    OK(hsa_executable_get_symbol(executable, module, name, gpu, 0, &symbol));
    return symbol;
}

// Launches one work-item, with its second argument 64 bytes after the first.
static hsa_signal_t launch(hsa_executable_t executable, const char *name, uint32_t *out, uint64_t second) {
    uint64_t *arguments = allocate_shared(80);
    arguments[0] = (uint64_t)out;
    arguments[8] = second;
    hsa_kernel_dispatch_packet_t packet = one_wave(executable, name, arguments);
    packet.grid_size_x = packet.workgroup_size_x = 1;
    OK(hsa_signal_create(1, 0, NULL, &packet.completion_signal));
    submit(queue, &packet);
    return packet.completion_signal;
}

static void run(hsa_default_float_rounding_mode_t rounding, uint32_t third) {
    hsa_code_object_t code;
    hsa_executable_t executable;
    hsa_ext_program_t program = program_of(rounding);
    uint32_t *out = allocate_shared(16), *from_host = allocate_shared(4);
    *from_host = 7;
    OK(api.hsa_ext_program_add_module(program, library));
    OK(finalize(program, 0, &code));
    OK(api.hsa_ext_program_destroy(program));
    OK(hsa_executable_create(HSA_PROFILE_FULL, HSA_EXECUTABLE_STATE_UNFROZEN, "", &executable));
    OK(hsa_executable_global_variable_define(executable, "&from_host", from_host));
    OK(hsa_executable_load_code_object(executable, gpu, code, ""));
    OK(hsa_executable_freeze(executable, ""));

    hsa_executable_symbol_t linked = find(executable, NULL, "&linked"), twice = find(executable, NULL, "&twice");
    hsa_executable_symbol_t answer = find(executable, NULL, "&answer"), table = find(executable, NULL, "&table");
    hsa_executable_symbol_t per_agent = find(executable, "&library", "&per_agent");
    EQUAL(SYMBOL(linked, KERNEL_KERNARG_SEGMENT_SIZE, uint32_t), 80);
    EQUAL(SYMBOL(linked, KERNEL_KERNARG_SEGMENT_ALIGNMENT, uint32_t), 64);
    EQUAL(SYMBOL(twice, TYPE, hsa_symbol_kind_t), HSA_SYMBOL_KIND_INDIRECT_FUNCTION);
    EQUAL(SYMBOL(answer, VARIABLE_ALLOCATION, uint32_t), HSA_VARIABLE_ALLOCATION_PROGRAM);
    EQUAL(SYMBOL(table, VARIABLE_SEGMENT, uint32_t), HSA_VARIABLE_SEGMENT_READONLY);
    EQUAL(SYMBOL(table, VARIABLE_IS_CONST, bool), false);
    EQUAL(SYMBOL(table, VARIABLE_ADDRESS, uint32_t *)[1], 6);
    EQUAL(SYMBOL(per_agent, VARIABLE_ALLOCATION, uint32_t), HSA_VARIABLE_ALLOCATION_AGENT);
    EQUAL(SYMBOL(per_agent, LINKAGE, uint32_t), HSA_SYMBOL_LINKAGE_MODULE);
    EQUAL(SYMBOL(per_agent, MODULE_NAME_LENGTH, uint32_t), strlen("&library"));

    *SYMBOL(answer, VARIABLE_ADDRESS, uint32_t *) += 1;
    uint64_t function = SYMBOL(twice, INDIRECT_FUNCTION_OBJECT, uint64_t);
    wait_for_zero(launch(executable, "&linked", out, function), HSA_WAIT_STATE_BLOCKED);
    EQUAL(memcmp(out, (uint32_t[]){third, 43, 7, 86}, 16), 0);

    // An empty grid completes, and runs nothing.
    hsa_kernel_dispatch_packet_t empty = one_wave(executable, "&linked", NULL);
    empty.grid_size_x = 0;
    OK(hsa_signal_create(1, 0, NULL, &empty.completion_signal));
    submit(queue, &empty);
    wait_for_zero(empty.completion_signal, HSA_WAIT_STATE_BLOCKED);

    hsa_signal_t signal;
    OK(hsa_signal_create(1, 0, NULL, &signal));
    hsa_signal_t done = launch(executable, "&client::&converse", out, signal.handle);
    wait_for_zero(signal, HSA_WAIT_STATE_BLOCKED);
    hsa_signal_store_screlease(signal, 6);
    wait_for_zero(done, HSA_WAIT_STATE_BLOCKED);
    EQUAL(memcmp(out, (uint32_t[]){1, 6, 6}, 12), 0);
}

int main(int argc, char **argv) {
    open_gpu();
    OK(hsa_system_get_extension_table(HSA_EXTENSION_FINALIZER, 1, 0, &api));
    OK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_ISA, &isa));
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    library = read_module(argv[1]);
    client = read_module(argv[2]);
    errors(argv[1]);
    // One third, as each rounding mode gives it.
    run(HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, 0x3eaaaaab);
    run(HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO, 0x3eaaaaaa);
    puts("all passed");
}
