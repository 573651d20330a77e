// LDS that the launch sizes, after LDS of the kernel's own, on a grid of three dimensions.
// check: grid 16,8,6 group 8,4,3 args inout:u32x768 local:96 local:768 i16:-3
#include "portable.h"

kernel void dynamic_lds(global uint *values, local uchar *bytes, local ulong *longs, short scale) {
    local uint own[96];
    uint id = (get_local_id(2) * 4 + get_local_id(1)) * 8 + get_local_id(0);
    size_t at = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
    own[id] = values[at];
    bytes[id] = values[at] >> 8;
    longs[id] = (ulong)values[at] * values[at];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[at] = own[95 - id] + bytes[(id + 1) % 96] * scale + (uint)(longs[(id + 7) % 96] >> 20);
}
