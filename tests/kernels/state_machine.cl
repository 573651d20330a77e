// A switch in a loop with break, continue and an early return.
// check: grid 512 group 256 args out:u32x512 in:u8x4096
#include "portable.h"

kernel void state_machine(global uint *out, global const uchar *program) {
    size_t i = get_global_id(0);
    uint at = 8 * i, value = i;
    for (int steps = 0; steps < 40; steps++) {
        uchar op = program[at++ % 4096];
        switch (op % 9) {
        case 0: value += op; break;
        case 1: value *= 5;
        case 2: value ^= value >> 7; break;
        case 3: at += value & 15; continue;
        case 4:
            for (uint n = op >> 5; n > 0 && value % 5; n--)
                value = value * 3 + 1;
            break;
        case 5:
            if (op > 240) {
                out[i] = ~value;
                return;
            }
        default: value -= steps;
        }
        if (value % 61 == 0)
            break;
    }
    out[i] = value;
}
