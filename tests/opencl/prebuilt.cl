// The kernels of prebuilt.c.

kernel void scale(global float *out, global const float *in, float factor) {
    size_t i = get_global_id(0);
    out[i] = factor * in[i];
}

kernel void group_sums(global int *sums, global const float *in, local int *partial) {
    size_t id = get_local_id(0);
    partial[id] = in[get_global_id(0)];
    for (size_t stride = get_local_size(0) / 2; stride > 0; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < stride)
            partial[id] += partial[id + stride];
    }
    if (id == 0)
        atomic_add(sums, partial[0]);
}

kernel void greet(global const float *in) {
    if (get_global_id(0) == 3)
        printf("item %d of %d: %.1f\n", 3, (int)get_global_size(0), in[3]);
}
