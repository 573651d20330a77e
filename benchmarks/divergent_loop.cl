// A divergent loop: escape times over the Mandelbrot set.
// check: grid 64,32 group 64,4 args out:u32x2048 f32:0.046875 u32:40
// small: grid 128,128 group 64,4 args out:u32x16384 f32:0.0234375 u32:256
// large: grid 1024,1024 group 64,4 args out:u32x1048576 f32:0.0029296875 u32:256
// gpu: grid 4096,4096 group 64,4 args out:u32x16777216 f32:0.000732421875 u32:256
#include "portable.h"

kernel void divergent_loop(global uint *out, float step, uint limit) {
    uint column = get_global_id(0), row = get_global_id(1);
    float cx = column * step - 2.0f, cy = row * step - 1.5f;
    float x = 0, y = 0;
    uint steps = 0;
    while (steps < limit && x * x + y * y <= 4.0f) {
        float next_x = x * x - y * y + cx;
        y = 2.0f * x * y + cy;
        x = next_x;
        steps++;
    }
    out[row * get_global_size(0) + column] = steps;
}
