// A tree reduction in LDS, with a barrier at every level.
// check: grid 2048 group 256 args out:f32x8 in:f32x2048
// small: grid 32768 group 256 args out:f32x128 in:f32x32768
// large: grid 2097152 group 256 args out:f32x8192 in:f32x2097152
// gpu: grid 67108864 group 256 args out:f32x262144 in:f32x67108864
#include "portable.h"

kernel void reduction(global float *sums, global const float *in) {
    local float partial[256];
    uint id = get_local_id(0);
    partial[id] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        if (id < stride)
            partial[id] += partial[id + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (id == 0)
        sums[get_group_id(0)] = partial[0];
}
