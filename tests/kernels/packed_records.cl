// Structures with unaligned fields, and three-element vectors.
// check: grid 256 group 64 args out:u8x3840 out:f32x1024 in:u8x3840 in:f32x1024
#include "portable.h"

typedef struct __attribute__((packed)) {
    char tag;
    uint key;
    short delta;
    ulong total;
} Record;

kernel void packed_records(global Record *out, global float3 *crosses, global const Record *in, global const float3 *points) {
    size_t i = get_global_id(0);
    Record record = in[255 - i];
    record.total += (long)record.delta * record.key;
    record.key ^= record.tag;
    out[i] = record;
    float3 a = points[i], b = points[i / 2];
    crosses[i].x = a.y * b.z - a.z * b.y;
    crosses[i].yz = a.zx * b.xy - a.xy * b.zx;
}
