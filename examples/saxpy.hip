// An ordinary HIP program.
//
//   hipcc --offload-arch=gfx900 examples/saxpy.hip -o saxpy
//   wavesmith exec --target gfx900 -- ./saxpy
#include <hip/hip_runtime.h>
#include <cstdio>
#include <vector>

__global__ void saxpy(float a, const float *x, float *y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}

int main() {
    const size_t count = 1024, bytes = count * sizeof(float);
    std::vector<float> values(count);
    for (size_t i = 0; i < count; i++) values[i] = i;

    float *x, *y;
    if (hipMalloc(&x, bytes) || hipMalloc(&y, bytes)) return 1;
    if (hipMemcpy(x, values.data(), bytes, hipMemcpyHostToDevice) || hipMemcpy(y, x, bytes, hipMemcpyDeviceToDevice)) return 1;
    saxpy<<<count / 256, 256>>>(2, x, y);
    if (hipMemcpy(values.data(), y, bytes, hipMemcpyDeviceToHost)) return 1;
    printf("%g %g %g ... %g\n", values[0], values[1], values[2], values.back());
}
