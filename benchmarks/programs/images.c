// A bilinear resize and a 5x5 blur through images, of bytes and of floats. Checks some pixels of each.
// Usage: images WIDTH HEIGHT REPEAT
#include "../../tests/opencl/common.h"
#include <math.h>

static const char *source =
    "#define KERNELS(type) \\\n"
    "kernel void resize_##type(read_only image2d_t in, write_only image2d_t out) { \\\n"
    "    const sampler_t linear = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR; \\\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1)); \\\n"
    "    write_imagef(out, at, read_imagef(in, linear, (convert_float2(at) + 0.5f) / convert_float2(get_image_dim(out)))); \\\n"
    "} \\\n"
    "kernel void blur_##type(read_only image2d_t in, write_only image2d_t out) { \\\n"
    "    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST; \\\n"
    "    const float weights[] = {1 / 16.0f, 4 / 16.0f, 6 / 16.0f, 4 / 16.0f, 1 / 16.0f}; \\\n"
    "    int2 at = (int2)(get_global_id(0), get_global_id(1)); \\\n"
    "    float4 sum = 0; \\\n"
    "    for (int y = 0; y < 5; y++) \\\n"
    "        for (int x = 0; x < 5; x++) sum += weights[x] * weights[y] * read_imagef(in, nearest, at + (int2)(x - 2, y - 2)); \\\n"
    "    write_imagef(out, at, sum); \\\n"
    "}\n"
    "KERNELS(bytes) KERNELS(floats)";

static int width, height;
static float *picture;

static float texel(int x, int y, int channel) {
    return picture[4 * ((int)fmin(fmax(y, 0), height - 1) * width + (int)fmin(fmax(x, 0), width - 1)) + channel];
}

static float blurred(int x, int y, int channel) {
    float weights[] = {1, 4, 6, 4, 1}, sum = 0;
    for (int i = 0; i < 25; i++) sum += weights[i % 5] * weights[i / 5] * texel(x + i % 5 - 2, y + i / 5 - 2, channel);
    return sum / 256;
}

static float between(float u, float v, int channel) {
    float x = floorf(u), y = floorf(v), sum = 0;
    for (int i = 0; i < 4; i++) sum += (1 - fabsf(x + i % 2 - u)) * (1 - fabsf(y + i / 2 - v)) * texel(x + i % 2, y + i / 2, channel);
    return sum;
}

static cl_mem image_of(cl_channel_type type, const size_t size[2], void *texels) {
    cl_int error;
    cl_image_desc description = {CL_MEM_OBJECT_IMAGE2D, size[0], size[1]};
    cl_mem image = clCreateImage(context, texels ? CL_MEM_COPY_HOST_PTR : 0, &(cl_image_format){CL_RGBA, type}, &description, texels, &error);
    OK(error);
    return image;
}

int main(int argc, char **argv) {
    width = atoi(argv[1]), height = atoi(argv[2]);
    size_t count = 4 * (size_t)width * height;
    unsigned char *bytes = malloc(count), *out = malloc(4 * 3 * count);
    picture = malloc(4 * count);
    for (size_t i = 0; i < count; i++) picture[i] = (bytes[i] = rand()) / 255.0f;
    open_device(NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    const char *names[] = {"resize_bytes", "resize_floats", "blur_bytes", "blur_floats"};
    for (int turn = 0; turn < 4; turn++) {
        int has_floats = turn % 2, blurs = turn / 2;
        size_t given[] = {width, height}, size[] = {blurs ? width : width * 3 / 2, blurs ? height : height * 3 / 2, 1};
        cl_channel_type type = has_floats ? CL_FLOAT : CL_UNORM_INT8;
        cl_mem images[] = {image_of(type, given, has_floats ? (void *)picture : bytes), image_of(type, size, NULL)};
        cl_kernel kernel = clCreateKernel(program, names[turn], NULL);
        for (int i = 0; i < 2; i++) OK(clSetKernelArg(kernel, i, sizeof(cl_mem), &images[i]));
        for (int run = 0; run < atoi(argv[3]); run++) {
            OK(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, size, NULL, 0, NULL, NULL));
            OK(clFinish(queue));
        }
        OK(clEnqueueReadImage(queue, images[1], CL_TRUE, (size_t[3]){0}, size, 0, 0, out, 0, NULL, NULL));
        for (size_t i = 0; i < 4 * size[0] * size[1]; i += 101) {
            int x = i / 4 % size[0], y = i / 4 / size[0];
            float u = (x + 0.5f) * width / size[0] - 0.5f, v = (y + 0.5f) * height / size[1] - 0.5f;
            float expected = blurs ? blurred(x, y, i % 4) : between(u, v, i % 4);
            // A filter's weights may have only eight bits, as a byte has.
            EQUAL(fabsf((has_floats ? ((float *)out)[i] : out[i] / 255.0f) - expected) < 2 / 256.0f, 1);
        }
        for (int i = 0; i < 2; i++) OK(clReleaseMemObject(images[i]));
    }
}
