// A padded LDS tile of f64, with groups that are not a multiple of the wave.
// check: grid 36,24 group 12,12 args out:f64x864 in:f64x864
#include "portable.h"

kernel void transpose(global double *out, global const double *in) {
    local double tile[12][13];
    uint x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * 12 + y) * get_global_size(1) + get_group_id(1) * 12 + x] = tile[x][y];
}
