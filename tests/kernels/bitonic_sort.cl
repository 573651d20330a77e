// A sorting network in LDS, with the largest usual group.
// check: grid 1024 group 256 args inout:f32x1024
#include "portable.h"

kernel void bitonic_sort(global float *values) {
    local float keys[256];
    uint id = get_local_id(0);
    keys[id] = values[get_global_id(0)];
    for (uint size = 2; size <= 256; size *= 2) {
        for (uint stride = size / 2; stride > 0; stride /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            float own = keys[id], other = keys[id ^ stride];
            barrier(CLK_LOCAL_MEM_FENCE);
            keys[id] = !(id & size) == !(id & stride) ? fmin(own, other) : fmax(own, other);
        }
    }
    values[get_global_id(0)] = keys[id];
}
