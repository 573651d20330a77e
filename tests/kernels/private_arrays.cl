// An insertion sort in a private array, which lives in scratch memory or indexed registers.
// check: grid 256 group 64 args out:u32x3072 in:u32x3072
#include "portable.h"

kernel void private_arrays(global uint *out, global const uint *in) {
    size_t first = 12 * get_global_id(0);
    uint sorted[12];
    uchar counts[70] = {0};
    for (int i = 0; i < 12; i++) {
        uint key = in[first + i];
        int at = i;
        for (; at > 0 && sorted[at - 1] > key; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = key;
        counts[key % 70] += i;
    }
    for (int i = 0; i < 12; i++)
        out[first + i] = sorted[i] + counts[sorted[11 - i] % 70];
}
