// HSA's image extension against AMD's headers, whose comments give the expected statuses.
#include "../../examples/hsa_setup.h"
#include "../check.h"
#include <hsa/hsa_ext_image.h>

#define OK(call) EQUAL(call, HSA_STATUS_SUCCESS)
#define RW HSA_ACCESS_PERMISSION_RW
#define FORMAT(type, order) {HSA_EXT_IMAGE_CHANNEL_TYPE_##type, HSA_EXT_IMAGE_CHANNEL_ORDER_##order}

// From ROCm 7's header. Older libraries lack these functions, so they are linked weakly.
typedef struct { hsa_ext_image_descriptor_t plain; size_t levels; } with_levels;
#pragma weak hsa_ext_image_data_get_info_v2
#pragma weak hsa_ext_image_create_v2
#pragma weak hsa_ext_image_mipmap_array_get_level
#pragma weak hsa_ext_image_destroy_v2
#pragma weak hsa_ext_sampler_create_v2
hsa_status_t hsa_ext_image_data_get_info_v2(hsa_agent_t, const with_levels *, hsa_access_permission_t, hsa_ext_image_data_info_t *);
hsa_status_t hsa_ext_image_create_v2(hsa_agent_t, const with_levels *, const void *, hsa_access_permission_t, hsa_ext_image_t *);
hsa_status_t hsa_ext_image_mipmap_array_get_level(hsa_agent_t, const hsa_ext_image_t *, uint32_t, hsa_ext_image_t *);
hsa_status_t hsa_ext_image_destroy_v2(hsa_agent_t, hsa_ext_image_t);
hsa_status_t hsa_ext_sampler_create_v2(hsa_agent_t, const uint32_t[5], hsa_ext_sampler_t *);

static _Alignas(256) uint8_t memory[1 << 20];

static void refusals(void) {
    hsa_ext_image_data_info_t needs;
    hsa_ext_image_t image;
    hsa_ext_image_descriptor_t plane = {HSA_EXT_IMAGE_GEOMETRY_2D, 10, 4, 0, 0, FORMAT(FLOAT, RGB)};
    EQUAL(hsa_ext_image_data_get_info(gpu, &plane, RW, &needs), HSA_EXT_STATUS_ERROR_IMAGE_FORMAT_UNSUPPORTED);
    plane.format.channel_order = HSA_EXT_IMAGE_CHANNEL_ORDER_R;
    EQUAL(hsa_ext_image_data_get_info_with_layout(gpu, &plane, RW, HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR, 44, 0, &needs),
          HSA_EXT_STATUS_ERROR_IMAGE_PITCH_UNSUPPORTED);
    EQUAL(hsa_ext_image_create(gpu, &plane, memory + 4, RW, &image), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    OK(hsa_ext_image_create(gpu, &plane, memory, RW, &image));
    EQUAL(hsa_ext_image_clear(gpu, image, memory, &(hsa_ext_image_region_t){{1, 0, 0}, {10, 4, 1}}), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    plane.width = 16385;
    EQUAL(hsa_ext_image_data_get_info(gpu, &plane, RW, &needs), HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED);
    hsa_ext_sampler_t sampler;
    EQUAL(hsa_ext_sampler_create_v2(gpu, (uint32_t[]){0, 0, 1, 1, 5}, &sampler), HSA_EXT_STATUS_ERROR_SAMPLER_DESCRIPTOR_UNSUPPORTED);
}

// The header fixes where the texels of a linear layout lie, and the manuals a sampler's bits.
static void layouts(void) {
    hsa_ext_images_1_pfn_t table;
    OK(hsa_system_get_major_extension_table(HSA_EXTENSION_IMAGES, 1, sizeof table, &table));
    hsa_ext_image_t image;
    hsa_ext_image_descriptor_t plane = {HSA_EXT_IMAGE_GEOMETRY_2D, 10, 4, 0, 0, FORMAT(UNORM_INT8, ARGB)};
    OK(table.hsa_ext_image_create_with_layout(gpu, &plane, memory, RW, HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR, 512, 0, &image));
    OK(table.hsa_ext_image_clear(gpu, image, (float[]){0.2, 0.4, 0.6, 2}, &(hsa_ext_image_region_t){{3, 2, 0}, {1, 1, 1}}));
    EQUAL(memcmp(memory + 2 * 512 + 8, (uint8_t[12]){0, 0, 0, 0, 255, 51, 102, 153}, 12), 0);
    OK(table.hsa_ext_image_copy(gpu, image, &(hsa_dim3_t){3, 2, 0}, image, &(hsa_dim3_t){9, 3, 0}, &(hsa_dim3_t){1, 1, 1}));
    EQUAL(memory[3 * 512 + 9 * 4 + 1], 51);

    hsa_ext_sampler_t sampler;
    OK(hsa_ext_sampler_create_v2(gpu, (uint32_t[]){0, 1, 1, 2, 4}, &sampler));
    EQUAL(((uint32_t *)sampler.handle)[0], 2 | 6 << 3 | 1 << 6 | 1 << 15);
    EQUAL(((uint32_t *)sampler.handle)[2], 5 << 20);
    OK(table.hsa_ext_sampler_destroy(gpu, sampler));
}

// Each level keeps its own texels, within the memory that was asked for.
static void mip_levels(hsa_ext_image_geometry_t geometry) {
    enum { LEVELS = 7 };
    bool is_volume = geometry == HSA_EXT_IMAGE_GEOMETRY_3D;
    with_levels whole = {{geometry, 75, 21, 5 * is_volume, 5 * !is_volume, FORMAT(UNSIGNED_INT32, R)}, LEVELS + 1};
    hsa_ext_image_data_info_t needs;
    EQUAL(hsa_ext_image_data_get_info_v2(gpu, &whole, RW, &needs), HSA_EXT_STATUS_ERROR_IMAGE_SIZE_UNSUPPORTED);
    whole.levels = LEVELS;
    OK(hsa_ext_image_data_get_info_v2(gpu, &whole, RW, &needs));
    memset(memory, 0, sizeof memory);
    hsa_ext_image_t image, level;
    OK(hsa_ext_image_create_v2(gpu, &whole, memory, RW, &image));
    for (int reads = 0; reads < 2; reads++) {
        for (uint32_t number = 0; number < LEVELS; number++) {
            static uint32_t written[75 * 21 * 5], read[75 * 21 * 5];
            hsa_dim3_t size = {75 >> number ?: 1, 21 >> number ?: 1, is_volume ? 5 >> number ?: 1 : 5};
            hsa_ext_image_region_t region = {{0, 0, 0}, size};
            size_t count = size.x * size.y * size.z;
            for (size_t i = 0; i < count; i++) written[i] = (number + 1) << 24 | i;
            OK(hsa_ext_image_mipmap_array_get_level(gpu, &image, number, &level));
            OK(reads ? hsa_ext_image_export(gpu, level, read, 0, 0, &region) : hsa_ext_image_import(gpu, written, 0, 0, level, &region));
            EQUAL(reads && memcmp(written, read, 4 * count), 0);
            OK(hsa_ext_image_destroy_v2(gpu, level));
        }
    }
    for (size_t byte = needs.size; byte < sizeof memory; byte++) EQUAL(memory[byte], 0);
    EQUAL(hsa_ext_image_mipmap_array_get_level(gpu, &image, LEVELS, &level), HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

int main(void) {
    open_gpu();
    refusals();
    layouts();
    mip_levels(HSA_EXT_IMAGE_GEOMETRY_3D);
    mip_levels(HSA_EXT_IMAGE_GEOMETRY_2DA);
    OK(hsa_shut_down());
    puts("all passed");
}
