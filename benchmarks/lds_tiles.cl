// A square matrix product, in 16 by 16 tiles held in LDS.
// check: grid 48,48 group 16,16 args out:f32x2304 in:f32x2304 in:f32x2304 u32:48
// small: grid 128,128 group 16,16 args out:f32x16384 in:f32x16384 in:f32x16384 u32:128
// large: grid 512,512 group 16,16 args out:f32x262144 in:f32x262144 in:f32x262144 u32:512
// gpu: grid 2048,2048 group 16,16 args out:f32x4194304 in:f32x4194304 in:f32x4194304 u32:2048
#include "portable.h"

#define TILE 16

kernel void lds_tiles(global float *c, global const float *a, global const float *b, uint n) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    uint x = get_local_id(0), y = get_local_id(1);
    uint column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (uint start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < TILE; k++)
            sum = fma(a_tile[y][k], b_tile[k][x], sum);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}
