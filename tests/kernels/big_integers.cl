// A 256-bit product, with long carry chains and 64-bit comparisons.
// check: grid 256 group 128 args out:u32x4096 in:u32x2048 in:u32x2048 u64:81985529216486895
#include "portable.h"

kernel void big_integers(global uint *out, global const uint *x, global const uint *y, ulong salt) {
    size_t i = get_global_id(0);
    uint product[16] = {0};
    for (int row = 0; row < 8; row++) {
        ulong carry = salt * (row + 1) >> 32;
        for (int column = 0; column < 8; column++) {
            carry += (ulong)x[8 * i + row] * y[8 * i + column] + product[row + column];
            product[row + column] = carry;
            carry >>= 32;
        }
        product[row + 8] = carry;
    }
    for (int word = 0; word < 16; word++) {
        long wide = (long)(int)product[word] * (int)product[15 - word];
        out[16 * i + word] = product[word] + (wide < (long)salt) + ((ulong)wide > salt);
    }
}
