// Comparisons, classes, minima and scaling of NaNs, infinities, zeros and denormals.
// check: grid 256 group 256 args out:u32x1024
#include "portable.h"

constant uint specials[16] = {
    0, 0x80000000, 1, 0x807fffff, 0x00800000, 0x3f800000, 0xbf800000, 0x7f7fffff,
    0xff7fffff, 0x7f800000, 0xff800000, 0x7fc00000, 0x3f000001, 0x00400000, 0x4b000000, 0xc0490fdb,
};

static uint canonical(float x) {
    return x != x ? 1 : x == 0 ? 0 : as_uint(x);
}

kernel void special_floats(global uint4 *out) {
    size_t i = get_global_id(0);
    float a = as_float(specials[i % 16]), b = as_float(specials[i / 16]);
    double c = a, d = b;
    uint relations = (a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | !(a > b) << 4 | (c >= d) << 5 | !(c < d) << 6;
    uint classes = __builtin_isnan(a) | __builtin_isinf(b) << 1 | __builtin_isnormal(a) << 2 | __builtin_isfinite(d) << 3;
    out[i] = (uint4)(relations | classes << 8, canonical(fmin(a, b)) + canonical(fmax(a, b)), canonical(a * b) ^ canonical(a - b), canonical(a / b));
}
