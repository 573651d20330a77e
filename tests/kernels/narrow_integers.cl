// Vectors of bytes and shorts, which compile to SDWA and packed math.
// check: grid 512 group 128 args out:u8x2048 out:i16x2048 in:u8x2048 in:i16x2048
#include "portable.h"

kernel void narrow_integers(global uchar4 *bytes_out, global short4 *shorts_out, global const uchar4 *bytes, global const short4 *shorts) {
    size_t i = get_global_id(0);
    uchar4 a = bytes[i], b = bytes[i ^ 1];
    short4 c = shorts[i], d = shorts[i ^ 2];
    bytes_out[i] = (a * b + (a >> (uchar)3)) ^ min(a, b.wzyx) - __builtin_elementwise_add_sat(a, b);
    ushort4 product = as_ushort4(c) * as_ushort4(d) + as_ushort4(d << (short)2);
    shorts_out[i] = as_short4(product) ^ max(c, d.yxwz) ^ (c >> (short)5) ^ __builtin_elementwise_sub_sat(c, d) ^ (short)a.z;
}
