// Prints the symbol of each kernel in a code object's metadata, as AMD's comgr library reads it.
#include <amd_comgr.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) \
  if ((call) != AMD_COMGR_STATUS_SUCCESS) return fprintf(stderr, "%s failed\n", #call), 1

int main(int count, char **arguments) {
  static char bytes[1 << 24];
  FILE *file = count == 4 ? fopen(arguments[1], "rb") : NULL;
  if (!file) return fputs("usage: comgr FILE KERNELS_KEY SYMBOL_KEY\n", stderr), 2;
  size_t size = fread(bytes, 1, sizeof bytes, file), kernel_count;

  amd_comgr_data_t data;
  amd_comgr_metadata_node_t root, kernels, kernel, symbol;
  char text[4096];
  CHECK(amd_comgr_create_data(AMD_COMGR_DATA_KIND_EXECUTABLE, &data));
  CHECK(amd_comgr_set_data(data, size, bytes));
  CHECK(amd_comgr_get_data_metadata(data, &root));
  CHECK(amd_comgr_metadata_lookup(root, arguments[2], &kernels));
  CHECK(amd_comgr_get_metadata_list_size(kernels, &kernel_count));
  for (size_t index = 0; index < kernel_count; index++) {
    CHECK(amd_comgr_index_list_metadata(kernels, index, &kernel));
    CHECK(amd_comgr_metadata_lookup(kernel, arguments[3], &symbol));
    CHECK(amd_comgr_get_metadata_string(symbol, &size, NULL));
    if (size > sizeof text) return 1;
    CHECK(amd_comgr_get_metadata_string(symbol, &size, text));
    puts(text);
  }
}
