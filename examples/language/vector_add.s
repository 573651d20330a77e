// sum[i] = a[i] + b[i], on any target.
//
//   wavesmith run examples/language/vector_add.s --target gfx803 --grid 4 \
//       --arg out:f32x4 --arg list:f32:1,2,3,4 --arg list:f32:10,20,30,40 --arg 4

kernel vector_add(sum: *f32, a: *f32, b: *f32, count: u32) {
    let i = global_id.x
    if i < count {
        vector x, y: f32
        load x, a[i]
        load y, b[i]
        v_add_f32 x, x, y
        store sum[i], x
    }
}
