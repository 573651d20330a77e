// Correctly rounded division and square root, with exponents from the whole range.
// check: grid 2048 group 256 args out:f32x4096 in:u32x2048 in:u32x2048
#include "portable.h"

static float finite(uint bits) {
    return as_float((bits & 0x7f800000) == 0x7f800000 ? bits ^ 0x40000000 : bits);
}

kernel void float_division(global float *out, global const uint *x, global const uint *y) {
    size_t i = get_global_id(0);
    out[2 * i] = finite(x[i]) / finite(y[i] | 1);
    out[2 * i + 1] = sqrt(fabs(finite(x[i])));
}
