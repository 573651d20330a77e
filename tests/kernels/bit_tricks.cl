// Counts, fields, rotations and byte swaps.
// check: grid 512 group 256 args out:u64x4096 in:u64x512 u32:11
#include "portable.h"

kernel void bit_tricks(global ulong *out, global const ulong *in, uint uniform_count) {
    size_t i = get_global_id(0);
    ulong a = in[i] >> i % 64;
    uint low = a, high = in[i] >> 32, count = high & 31;
    out += 8 * i;
    out[0] = popcount(a) + 100 * popcount(low);
    out[1] = clz(a) + 100 * clz(low);
    out[2] = __builtin_ctzl(in[i] << i % 64 | 1ul << 63);
    out[3] = __builtin_bswap64(a) ^ __builtin_bswap32(high);
    out[4] = __builtin_bitreverse32(low) + __builtin_bitreverse32(uniform_count);
    out[5] = __builtin_rotateleft64(a, high) ^ __builtin_rotateright32(low, count);
    out[6] = (long)in[i] >> count ^ (long)in[i] >> uniform_count;
    out[7] = (low >> count & ((1u << uniform_count) - 1)) + ((int)(high << 5) >> 20) + ((low & high) | (~low & count));
}
