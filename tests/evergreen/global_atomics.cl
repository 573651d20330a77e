// Atomics on global memory whose results are not used, which is all that clang has for the VLIW chips.
// check: grid 1024 group 256 args out:u32x64 in:u32x1024
#include "portable.h"

kernel void global_atomics(global uint *out, global const uint *in) {
    uint value = in[get_global_id(0)];
    atomic_add(out + (value & 15), value >> 20);
    atomic_max(out + 16 + (value >> 28), value);
    atomic_xor(out + 32 + (value >> 8 & 15), value);
    atomic_inc(out + 48 + (value >> 16 & 15));
}
