// HIP's textures and surfaces, each checked against a model on the host.
#include "../check.h"
#include <hip/hip_runtime.h>
#include <algorithm>
#include <cmath>
#include <dlfcn.h>
#include <vector>

#define OK(call) EQUAL(call, hipSuccess)
#define NEAR(actual, expected) EQUAL(std::fabs((actual) - (expected)) < 1e-5, true)

constexpr int WIDTH = 37, HEIGHT = 11, DEPTH = 3, COUNT = 256;

// Each is a multiple of 1/64 texel, which the filter's fixed point holds exactly. Many lie outside the image.
__host__ __device__ static float place(int item, int step, int size) { return item * step % (192 * size) / 64.0f - size; }

__global__ void fetch(hipTextureObject_t texture, float *out) { out[threadIdx.x] = tex1Dfetch<float>(texture, 3 * threadIdx.x); }

__global__ void sample(hipTextureObject_t texture, float2 scale, float4 *out) {
    out[threadIdx.x] = tex2D<float4>(texture, place(threadIdx.x, 173, WIDTH) * scale.x, place(threadIdx.x, 59, HEIGHT) * scale.y);
}

__global__ void sample_volume(hipTextureObject_t texture, float *out) {
    int item = threadIdx.x;
    out[item] = tex3D<float>(texture, place(item, 173, WIDTH), place(item, 59, HEIGHT), place(item, 7, DEPTH));
}

__global__ void mirror(hipSurfaceObject_t from, hipSurfaceObject_t to) {
    int x = threadIdx.x, y = blockIdx.x;
    float4 texel;
    surf2Dread(&texel, from, x * sizeof texel, y);
    surf2Dwrite(make_float4(texel.w, texel.z, texel.y, texel.x), to, (WIDTH - 1 - x) * sizeof texel, y);
}

template <class T> static T *results() {
    T *memory;
    OK(hipHostMalloc(&memory, COUNT * sizeof(T)));
    return memory;
}

static hipTextureObject_t texture_of(const hipResourceDesc &resource, const hipTextureDesc &description) {
    hipTextureObject_t texture;
    OK(hipCreateTextureObject(&texture, &resource, &description, nullptr));
    return texture;
}

static hipResourceDesc resource_of(hipArray_t array) {
    hipResourceDesc resource = {};
    resource.resType = hipResourceTypeArray;
    resource.res.array.array = array;
    return resource;
}

// The texels along one axis, each with its weight. The border has none.
static std::vector<std::pair<int, double>> taps(float at, int size, const hipTextureDesc &description) {
    double start = description.filterMode == hipFilterModeLinear ? at - 0.5 : std::floor(at);
    std::vector<std::pair<int, double>> found;
    for (int index : {(int)std::floor(start), (int)std::floor(start) + 1}) {
        double weight = 1 - std::fabs(start - index);
        int twice = (index % (2 * size) + 2 * size) % (2 * size);
        switch (description.addressMode[0]) {
        case hipAddressModeWrap: index = twice % size; break;
        case hipAddressModeMirror: index = std::min(twice, 2 * size - 1 - twice); break;
        case hipAddressModeClamp: index = std::max(0, std::min(index, size - 1)); break;
        default: if (index < 0 || index >= size) continue;
        }
        found.push_back({index, weight});
    }
    return found;
}

// Tries each filter with each addressing mode. `texels` has four channels.
static void check_plane(const hipResourceDesc &resource, hipTextureDesc description, const std::vector<float> &texels) {
    float4 *out = results<float4>();
    for (auto mode : {hipAddressModeClamp, hipAddressModeBorder, hipAddressModeWrap, hipAddressModeMirror}) {
        for (auto filter : {hipFilterModePoint, hipFilterModeLinear}) {
            description.filterMode = filter;
            std::fill_n(description.addressMode, 3, mode);
            // Only coordinates from 0 to 1 can repeat.
            bool repeats = description.normalizedCoords = mode == hipAddressModeWrap || mode == hipAddressModeMirror;
            hipTextureObject_t texture = texture_of(resource, description);
            sample<<<1, COUNT>>>(texture, repeats ? make_float2(1.0f / WIDTH, 1.0f / HEIGHT) : make_float2(1, 1), out);
            OK(hipDeviceSynchronize());
            for (int item = 0; item < COUNT; item++) {
                float u = place(item, 173, WIDTH), v = place(item, 59, HEIGHT);
                // There the rounding of the scale decides between two texels.
                if (repeats && filter == hipFilterModePoint && (u == std::floor(u) || v == std::floor(v))) continue;
                for (int channel = 0; channel < 4; channel++) {
                    double sum = 0;
                    for (auto y : taps(v, HEIGHT, description))
                        for (auto x : taps(u, WIDTH, description))
                            sum += x.second * y.second * texels[4 * (y.first * WIDTH + x.first) + channel];
                    NEAR(((float *)&out[item])[channel], sum);
                }
            }
            OK(hipDestroyTextureObject(texture));
        }
    }
}

static std::vector<float> random_floats(size_t count) {
    std::vector<float> values(count);
    for (float &value : values) value = rand() % 2000 / 1000.0f - 1;
    return values;
}

static void linear() {
    std::vector<float> values = random_floats(3 * COUNT);
    float *memory, *out = results<float>();
    OK(hipMalloc(&memory, 4 * values.size()));
    OK(hipMemcpy(memory, values.data(), 4 * values.size(), hipMemcpyHostToDevice));
    hipResourceDesc resource = {};
    resource.resType = hipResourceTypeLinear;
    resource.res.linear = {memory, hipCreateChannelDesc<float>(), 4 * values.size()};
    fetch<<<1, COUNT>>>(texture_of(resource, {}), out);
    OK(hipDeviceSynchronize());
    for (int item = 0; item < COUNT; item++) EQUAL(out[item] == values[3 * item], true);
}

static void pitched() {
    std::vector<float> texels = random_floats(4 * WIDTH * HEIGHT);
    void *memory;
    size_t pitch;
    OK(hipMallocPitch(&memory, &pitch, 16 * WIDTH, HEIGHT));
    OK(hipMemcpy2D(memory, pitch, texels.data(), 16 * WIDTH, 16 * WIDTH, HEIGHT, hipMemcpyHostToDevice));
    hipResourceDesc resource = {};
    resource.resType = hipResourceTypePitch2D;
    resource.res.pitch2D = {memory, hipCreateChannelDesc<float4>(), WIDTH, HEIGHT, pitch};
    check_plane(resource, {}, texels);
}

// Of four channels. The format is spelled out, since HIP 5.2's for `uchar4` says that it is signed.
template <class T> static hipArray_t array_of(const std::vector<T> &texels, hipChannelFormatKind kind) {
    hipArray_t array;
    int bits = 8 * sizeof(T), row = 4 * WIDTH * sizeof(T), version;
    hipChannelFormatDesc format = hipCreateChannelDesc(bits, bits, bits, bits, kind);
    // HIP 5.2 refuses the flag that later versions need for a surface.
    OK(hipRuntimeGetVersion(&version));
    OK(hipMallocArray(&array, &format, WIDTH, HEIGHT, version >= 60000000 ? hipArraySurfaceLoadStore : hipArrayDefault));
    OK(hipMemcpy2DToArray(array, 0, 0, texels.data(), row, row, HEIGHT, hipMemcpyHostToDevice));
    return array;
}

static void arrays() {
    std::vector<unsigned char> bytes(4 * WIDTH * HEIGHT);
    std::generate(bytes.begin(), bytes.end(), rand);
    hipArray_t array = array_of(bytes, hipChannelFormatKindUnsigned);
    for (bool has_gamma : {false, true}) {
        std::vector<float> texels;
        for (unsigned char byte : bytes) {
            double value = byte / 255.0, light = value <= 0.04045 ? value / 12.92 : std::pow((value + 0.055) / 1.055, 2.4);
            texels.push_back(has_gamma && texels.size() % 4 != 3 ? light : value);
        }
        hipTextureDesc description = {};
        description.readMode = hipReadModeNormalizedFloat;
        description.sRGB = has_gamma;
        check_plane(resource_of(array), description, texels);
    }
    OK(hipFreeArray(array));
}

static hipSurfaceObject_t surface_of(hipArray_t array) {
    // HIP 5.2 gives this function a C++ name, and later versions a C name.
    void *create = dlsym(RTLD_DEFAULT, "hipCreateSurfaceObject");
    if (!create) create = dlsym(RTLD_DEFAULT, "_Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc");
    hipResourceDesc resource = resource_of(array);
    hipSurfaceObject_t surface;
    OK(((decltype(hipCreateSurfaceObject) *)create)(&surface, &resource));
    return surface;
}

static void surfaces() {
    std::vector<float> texels = random_floats(4 * WIDTH * HEIGHT), mirrored(texels.size());
    hipArray_t from = array_of(texels, hipChannelFormatKindFloat), to = array_of(mirrored, hipChannelFormatKindFloat);
    mirror<<<HEIGHT, WIDTH>>>(surface_of(from), surface_of(to));
    OK(hipMemcpy2DFromArray(mirrored.data(), 16 * WIDTH, to, 0, 0, 16 * WIDTH, HEIGHT, hipMemcpyDeviceToHost));
    for (auto row = texels.begin(); row != texels.end(); row += 4 * WIDTH) std::reverse(row, row + 4 * WIDTH);
    EQUAL(mirrored == texels, true);
}

static void volume() {
    std::vector<float> texels = random_floats(WIDTH * HEIGHT * DEPTH);
    hipChannelFormatDesc format = hipCreateChannelDesc<float>();
    hipMemcpy3DParms copy = {};
    copy.extent = make_hipExtent(WIDTH, HEIGHT, DEPTH);
    copy.srcPtr = make_hipPitchedPtr(texels.data(), 4 * WIDTH, WIDTH, HEIGHT);
    copy.kind = hipMemcpyHostToDevice;
    OK(hipMalloc3DArray(&copy.dstArray, &format, copy.extent, 0));
    OK(hipMemcpy3D(&copy));
    hipTextureDesc description = {};
    description.filterMode = hipFilterModeLinear;
    std::fill_n(description.addressMode, 3, hipAddressModeClamp);
    float *out = results<float>();
    sample_volume<<<1, COUNT>>>(texture_of(resource_of(copy.dstArray), description), out);
    OK(hipDeviceSynchronize());
    for (int item = 0; item < COUNT; item++) {
        double sum = 0;
        for (auto z : taps(place(item, 7, DEPTH), DEPTH, description))
            for (auto y : taps(place(item, 59, HEIGHT), HEIGHT, description))
                for (auto x : taps(place(item, 173, WIDTH), WIDTH, description))
                    sum += x.second * y.second * z.second * texels[(z.first * HEIGHT + y.first) * WIDTH + x.first];
        NEAR(out[item], sum);
    }
}

int main() {
    linear();
    pitched();
    arrays();
    surfaces();
    volume();
    puts("all passed");
}
