// Halves an image: each texel of the result is sampled where four of the source meet.

kernel halve(from: *u32x8, how: *u32x4, to: *u32x8) {
    scalar source, result: u32x8
    scalar sampler: u32x4
    load source, from[0]
    load sampler, how[0]
    load result, to[0]
    vector place: u32x2
    vector point: f32x2
    vector colour: f32x4
    mov place[0], global_id.x
    mov place[1], global_id.y
    for axis in range(2) {
        v_cvt_f32_u32 point[axis], place[axis]
        v_fma_f32 point[axis], point[axis], 2.0, 1.0
    }
    image_sample_lz colour, point, source, sampler dmask:15
    image_store colour, place, result dmask:15 unorm
}
