// f16 storage: conversions both ways, denormals included.
// check: grid 1024 group 256 args out:u16x1024 out:f32x1024 in:f32x1024 in:u16x1024
#include "portable.h"

#ifdef __AMDGCN__
#define vload_half(i, p) __builtin_load_halff((p) + (i))
#define vstore_half(x, i, p) __builtin_store_halff(x, (p) + (i))
#endif

kernel void half_floats(global half *halves, global float *floats, global const float *x, global const ushort *bits) {
    size_t i = get_global_id(0);
    vstore_half(x[i] * as_float((100 + (uint)i % 45) << 23), i, halves);
    ushort finite = bits[i] & 0xfbff;
    floats[i] = vload_half(0, (private const half *)&finite);
}
