// LDS atomics, then global ones.
// check: grid 2048 group 256 args out:u32x64 out:i32x8 in:u32x2048
#include "portable.h"

kernel void histogram(global uint *bins, global int *summary, global const uint *in) {
    local uint counts[64];
    local int largest;
    uint id = get_local_id(0), value = in[get_global_id(0)];
    if (id < 64)
        counts[id] = 0;
    if (id == 0)
        largest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&counts[value % 64]);
    atomic_max(&largest, (int)value);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < 64)
        atomic_add(&bins[id], counts[id]);
    if (id == 255)
        atomic_sub(&summary[0], largest);
    atomic_min(&summary[1], (int)value);
    atomic_xor(&summary[2], (int)value);
    atomic_or(&summary[3 + (id & 3)], (int)(1u << (value & 15)));
}
