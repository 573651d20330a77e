// Nested calls that are not inlined, with a structure passed on the stack, from divergent code.
// check: grid 256 group 128 args out:u32x256 in:u32x256
#include "portable.h"

typedef struct {
    uint words[40];
    ushort length;
} Message;

__attribute__((noinline)) static uint mix(uint a, uint b) {
    return a & 1 ? (a ^ b) * 0x9e3779b1u : a + (b >> 3);
}

__attribute__((noinline)) static uint digest(Message message, private uint *steps) {
    uint sum = 0;
    for (uint i = 0; i < message.length; i++, ++*steps)
        sum = mix(sum, message.words[i]);
    return sum;
}

kernel void calls(global uint *out, global const uint *in) {
    size_t i = get_global_id(0);
    Message message;
    message.length = in[i] % 41;
    for (uint word = 0; word < 40; word++)
        message.words[word] = in[(i + word) % 256];
    uint steps = 0;
    out[i] = i % 3 ? digest(message, &steps) + steps : mix(in[i], i);
}
