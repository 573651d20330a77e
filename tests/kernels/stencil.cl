// A convolution of bytes with clamped edges, and weights in constant memory.
// check: grid 48,32 group 16,4 args out:u8x1536 in:u8x1536
#include "portable.h"

constant float weights[3][3] = {{0.05f, 0.1f, 0.05f}, {0.1f, 0.9f, -0.2f}, {0.05f, 0.1f, -0.05f}};

kernel void stencil(global uchar *out, global const uchar *in) {
    int x = get_global_id(0), y = get_global_id(1);
    int width = get_global_size(0), height = get_global_size(1);
    float sum = 0;
    for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
            sum += weights[dy + 1][dx + 1] * in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
    out[y * width + x] = fmin(fmax(sum, 0.0f), 255.0f);
}
