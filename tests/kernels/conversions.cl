// Between integers and floats of each width, and rounding to whole numbers.
// check: grid 512 group 64 args out:f64x6144 in:f32x512 in:u64x512
#include "portable.h"

kernel void conversions(global double *out, global const float *x, global const ulong *y) {
    size_t i = get_global_id(0);
    float f = x[i] * (1 << i % 31);
    double d = (double)x[i] * 3 * (1l << i % 61);
    ulong n = y[i] >> i % 64;
    out += 12 * i;
    out[0] = (int)f;
    out[1] = (uint)fabs(f);
    out[2] = (long)d;
    out[3] = (ulong)fabs(f);
    out[4] = (float)n;
    out[5] = (float)(long)y[i];
    out[6] = (float)(uint)n + (float)(int)n;
    out[7] = n;
    out[8] = (float)d;
    out[9] = floor(f) + ceil(f) * 2 + trunc(f) * 4 + rint(f) * 8;
    out[10] = floor(d) + ceil(d) * 2 + trunc(d) * 4 + rint(d) * 8;
    out[11] = (float)(uchar)(n >> 8) - (float)(char)n;
}
