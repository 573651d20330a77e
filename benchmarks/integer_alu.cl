// Integer ALU: rounds of a multiply, rotate and xor hash, all in registers.
// check: grid 1024 group 256 args out:u32x1024 in:u32x1024 u32:16
// small: grid 16384 group 256 args out:u32x16384 in:u32x16384 u32:128
// large: grid 1048576 group 256 args out:u32x1048576 in:u32x1048576 u32:128
// gpu: grid 16777216 group 256 args out:u32x16777216 in:u32x16777216 u32:128
#include "portable.h"

kernel void integer_alu(global uint *out, global const uint *in, uint rounds) {
    size_t i = get_global_id(0);
    uint a = in[i], b = (uint)i * 0x9e3779b9u;
    for (uint round = 0; round < rounds; round++) {
        a = (a ^ (a >> 15)) * 0x85ebca6bu + b;
        b = ((b << 13) | (b >> 19)) ^ a;
        b += round;
    }
    out[i] = a ^ b;
}
