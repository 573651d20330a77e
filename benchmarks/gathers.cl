// Dependent gathers: each load gives the index of the next.
// check: grid 1024 group 256 args out:u32x1024 in:u32x4096 u32:4095 u32:8
// small: grid 16384 group 256 args out:u32x16384 in:u32x4096 u32:4095 u32:32
// large: grid 1048576 group 256 args out:u32x1048576 in:u32x65536 u32:65535 u32:32
// gpu: grid 16777216 group 256 args out:u32x16777216 in:u32x65536 u32:65535 u32:32
#include "portable.h"

kernel void gathers(global uint *out, global const uint *table, uint mask, uint hops) {
    size_t i = get_global_id(0);
    uint at = i, sum = 0;
    for (uint hop = 0; hop < hops; hop++) {
        at = table[(at + hop) & mask];
        sum += at;
    }
    out[i] = sum;
}
