// Signed and unsigned division and remainder, at 32 and 64 bits.
// check: grid 512 group 128 args out:u64x4096 in:u64x512 in:u64x512
#include "portable.h"

kernel void integer_division(global ulong *out, global const ulong *x, global const ulong *y) {
    size_t i = get_global_id(0);
    ulong a = x[i] >> (i % 7), b = (y[i] >> (i % 63)) | 2;
    long signed_b = (i & 1) ? -(long)(b >> 1) - 1 : (long)(b >> 1);
    uint c = a, d = (uint)(b >> 1 & 0x7fffffff) | 2;
    out += 8 * i;
    out[0] = a / b;
    out[1] = a % b;
    out[2] = (long)a / signed_b;
    out[3] = (long)a % signed_b;
    out[4] = c / d;
    out[5] = c % d;
    out[6] = (int)c / -(int)d;
    out[7] = (short)c % (short)(d | 0x100) + c / 10;
}
