// Run-time indices into vector registers, both uniform and not.
// check: grid 256 group 128 args out:u32x4096 in:u32x4096 u32:5
#include "portable.h"

kernel void indexed_vectors(global uint16 *out, global const uint16 *in, uint step) {
    size_t i = get_global_id(0);
    uint16 v = in[i];
    for (uint round = 0; round < step; round++)
        v[(round * step) & 15] += v[(round + step) & 15] * 3;
    v[v.s0 & 15] ^= v[v.s1 & 15] >> 1;
    out[i] = v;
}
