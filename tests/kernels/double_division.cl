// The same in f64.
// check: grid 2048 group 64 args out:f64x4096 in:u64x2048 in:u64x2048
#include "portable.h"

static double finite(ulong bits) {
    return as_double((bits >> 52 & 0x7ff) == 0x7ff ? bits ^ 1ul << 62 : bits);
}

kernel void double_division(global double *out, global const ulong *x, global const ulong *y) {
    size_t i = get_global_id(0);
    out[2 * i] = finite(x[i]) / finite(y[i] | 1);
    out[2 * i + 1] = sqrt(fabs(finite(x[i])));
}
