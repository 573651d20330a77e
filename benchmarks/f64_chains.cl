// Chains of dependent f64 operations: a pendulum, stepped with a cubic for the sine.
// check: grid 1024 group 256 args out:f64x1024 in:f64x1024 f64:0.01 u32:12
// small: grid 16384 group 256 args out:f64x16384 in:f64x16384 f64:0.01 u32:32
// large: grid 1048576 group 256 args out:f64x1048576 in:f64x1048576 f64:0.01 u32:32
// gpu: grid 33554432 group 256 args out:f64x33554432 in:f64x33554432 f64:0.01 u32:32
#include "portable.h"

kernel void f64_chains(global double *out, global const double *in, double dt, uint steps) {
    size_t i = get_global_id(0);
    double angle = in[i], speed = 0;
    for (uint step = 0; step < steps; step++) {
        double sine = angle * fma(angle * angle, -1.0 / 6.0, 1.0);
        speed = fma(-dt, sine, speed);
        angle = fma(dt, speed, angle);
    }
    out[i] = angle + speed;
}
