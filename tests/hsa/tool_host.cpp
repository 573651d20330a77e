// Stands where AMD's runtime would: loads the tool that `HSA_TOOLS_LIB` names, and gives it the table
// of functions from AMD's header. A code object then goes through each function that takes one.
//
//   tool_host CODE_OBJECT FOLDER    writes what reaches the runtime to FOLDER/0.hsaco, 1.hsaco and 2.hsaco
// The header finds its neighbours only with this.
#define AMD_INTERNAL_BUILD
#include "../check.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <fstream>
#include <hsa/hsa_api_trace.h>
#include <iterator>
#include <string>

static std::string folder;

static hsa_status_t receive(const void *bytes, size_t size) {
    static int number;
    std::ofstream(folder + "/" + std::to_string(number++) + ".hsaco").write((const char *)bytes, size);
    return HSA_STATUS_SUCCESS;
}

int main(int, char **arguments) {
    folder = arguments[2];
    static CoreApiTable core;
    core.hsa_code_object_deserialize_fn = [](void *bytes, size_t size, const char *, hsa_code_object_t *) {
        return receive(bytes, size);
    };
    core.hsa_code_object_reader_create_from_memory_fn = [](const void *bytes, size_t size, hsa_code_object_reader_t *) {
        return receive(bytes, size);
    };
    static HsaApiTable table;
    table.core_ = &core;
    void *tool = dlopen(getenv("HSA_TOOLS_LIB"), RTLD_LAZY);
    auto on_load = (bool (*)(HsaApiTable *, uint64_t, uint64_t, const char *const *))dlsym(tool, "OnLoad");
    EQUAL(on_load && on_load(&table, 1, 0, nullptr), true);

    std::ifstream file(arguments[1]);
    std::string bytes(std::istreambuf_iterator<char>(file), {});
    hsa_code_object_t object;
    hsa_code_object_reader_t reader;
    EQUAL(core.hsa_code_object_deserialize_fn(&bytes[0], bytes.size(), nullptr, &object), HSA_STATUS_SUCCESS);
    EQUAL(core.hsa_code_object_reader_create_from_memory_fn(&bytes[0], bytes.size(), &reader), HSA_STATUS_SUCCESS);
    EQUAL(core.hsa_code_object_reader_create_from_file_fn(open(arguments[1], O_RDONLY), &reader), HSA_STATUS_SUCCESS);
    puts("all passed");
}
