// Pairwise forces from float4 positions, with loads that are the same for a whole wave.
// check: grid 192 group 96 args out:f32x768 in:f32x768 u32:24
#include "portable.h"

kernel void n_body(global float4 *forces, global const float4 *bodies, uint count) {
    size_t i = get_global_id(0);
    float4 own = bodies[i], force = 0;
    for (uint j = 0; j < count; j++) {
        float4 d = bodies[j] - own;
        float squared = fma(d.x, d.x, fma(d.y, d.y, fma(d.z, d.z, 0.01f)));
        force += d * (fabs(bodies[j].w) / (squared * sqrt(squared)));
    }
    forces[i] = force;
}
