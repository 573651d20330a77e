// Streaming: out = a * x + y, bound by memory.
// check: grid 4096 group 256 args out:f32x4096 in:f32x4096 in:f32x4096 f32:2.5 u32:4000
// small: grid 32768 group 256 args out:f32x32768 in:f32x32768 in:f32x32768 f32:2.5 u32:32768
// large: grid 4194304 group 256 args out:f32x4194304 in:f32x4194304 in:f32x4194304 f32:2.5 u32:4194304
// gpu: grid 67108864 group 256 args out:f32x67108864 in:f32x67108864 in:f32x67108864 f32:2.5 u32:67108864
#include "portable.h"

kernel void streaming(global float *out, global const float *x, global const float *y, float a, uint count) {
    size_t i = get_global_id(0);
    if (i < count)
        out[i] = a * x[i] + y[i];
}
