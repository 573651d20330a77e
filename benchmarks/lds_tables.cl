// Table look-ups in LDS: cipher rounds of four byte-indexed tables, as in AES.
// check: grid 512 group 256 args out:u32x2048 in:u32x2048 in:u32x1024 u32:4
// small: grid 4096 group 256 args out:u32x16384 in:u32x16384 in:u32x1024 u32:14
// large: grid 131072 group 256 args out:u32x524288 in:u32x524288 in:u32x1024 u32:14
// gpu: grid 8388608 group 256 args out:u32x33554432 in:u32x33554432 in:u32x1024 u32:14
#include "portable.h"

static uint mix_column(local const uint *tables, uint a, uint b, uint c, uint d) {
    return tables[a & 255] ^ tables[256 + ((b >> 8) & 255)] ^
           tables[512 + ((c >> 16) & 255)] ^ tables[768 + (d >> 24)];
}

kernel void lds_tables(global uint4 *out, global const uint4 *in, global const uint *source, uint rounds) {
    local uint tables[1024];
    for (uint i = get_local_id(0); i < 1024; i += get_local_size(0))
        tables[i] = source[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    uint4 s = in[get_global_id(0)];
    for (uint round = 0; round < rounds; round++)
        s = (uint4)(mix_column(tables, s.x, s.y, s.z, s.w), mix_column(tables, s.y, s.z, s.w, s.x),
                    mix_column(tables, s.z, s.w, s.x, s.y), mix_column(tables, s.w, s.x, s.y, s.z)) ^ round;
    out[get_global_id(0)] = s;
}
