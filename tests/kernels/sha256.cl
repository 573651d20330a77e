// One SHA-256 block: long unrolled integer code with many live values.
// check: grid 128 group 64 args out:u32x1024 in:u32x2048 in:u32x64
#include "portable.h"

#define ROTR(x, n) ((x) >> (n) | (x) << (32 - (n)))

kernel void sha256(global uint8 *digests, global const uint *blocks, constant uint *round_constants) {
    size_t i = get_global_id(0);
    uint w[16];
    uint8 s = (uint8)(0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19);
#pragma unroll
    for (int t = 0; t < 64; t++) {
        if (t < 16) {
            w[t] = blocks[16 * i + t];
        } else {
            uint a = w[(t + 1) % 16], b = w[(t + 14) % 16];
            w[t % 16] += (ROTR(a, 7) ^ ROTR(a, 18) ^ a >> 3) + w[(t + 9) % 16] + (ROTR(b, 17) ^ ROTR(b, 19) ^ b >> 10);
        }
        uint t1 = s.s7 + (ROTR(s.s4, 6) ^ ROTR(s.s4, 11) ^ ROTR(s.s4, 25)) + ((s.s4 & s.s5) ^ (~s.s4 & s.s6)) + round_constants[t] + w[t % 16];
        uint t2 = (ROTR(s.s0, 2) ^ ROTR(s.s0, 13) ^ ROTR(s.s0, 22)) + ((s.s0 & s.s1) ^ (s.s0 & s.s2) ^ (s.s1 & s.s2));
        s = (uint8)(t1 + t2, s.s012, s.s3 + t1, s.s456);
    }
    digests[i] = s;
}
