// Contended compare-and-swap loops, whose updates commute.
// check: grid 512 group 128 args inout:u32x4 in:u32x512
#include "portable.h"

kernel void compare_and_swap(volatile global uint *products, global const uint *in) {
    size_t i = get_global_id(0);
    volatile global uint *product = &products[in[i] >> 30];
    uint seen = *product, old;
    do {
        old = seen;
        seen = atomic_cmpxchg(product, old, (old | 1) * (in[i] | 1));
    } while (seen != old);
}
