// The algorithm of chacha20.s, for a compiler.
// check: grid 512 group 128 args out:u32x8192 in:u32x12

#define STEP(x, y, z, bits) s[x] += s[y]; s[z] = rotate(s[z] ^ s[x], bits##u);
#define QUARTER_ROUND(a, b, c, d) STEP(a, b, d, 16) STEP(c, d, b, 12) STEP(a, b, d, 8) STEP(c, d, b, 7)

kernel void chacha20(global uint4 *out, global const uint4 *in) {
    uint block = get_group_id(0) * get_local_size(0) + get_local_id(0);
    uint4 a = (uint4)(0x61707865, 0x3320646e, 0x79622d32, 0x6b206574), b = in[0], c = in[1], d = in[2];
    d.x += block;
    uint s[16] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w, c.x, c.y, c.z, c.w, d.x, d.y, d.z, d.w};
#pragma unroll
    for (int round = 0; round < 10; round++) {
        QUARTER_ROUND(0, 4, 8, 12) QUARTER_ROUND(1, 5, 9, 13) QUARTER_ROUND(2, 6, 10, 14) QUARTER_ROUND(3, 7, 11, 15)
        QUARTER_ROUND(0, 5, 10, 15) QUARTER_ROUND(1, 6, 11, 12) QUARTER_ROUND(2, 7, 8, 13) QUARTER_ROUND(3, 4, 9, 14)
    }
    out[4 * block] = a + (uint4)(s[0], s[1], s[2], s[3]);
    out[4 * block + 1] = b + (uint4)(s[4], s[5], s[6], s[7]);
    out[4 * block + 2] = c + (uint4)(s[8], s[9], s[10], s[11]);
    out[4 * block + 3] = d + (uint4)(s[12], s[13], s[14], s[15]);
}
