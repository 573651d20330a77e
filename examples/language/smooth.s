// A Gaussian blur of each run of 64 numbers. The weights are computed while assembling.
//
//   wavesmith run examples/language/smooth.s --target gfx803 --grid 64 --arg out:f32x64 --arg range:f32x64

let RADIUS = 3

fn gaussian(radius) {
    let heights = [exp(-2.0 * x * x / (radius * radius)) for x in range(-radius, radius + 1)]
    let area = 0.0
    for height in heights {
        area = area + height
    }
    return [height / area for height in heights]
}

kernel smooth(result: *f32, samples: *f32) group(64) waves(10) {
    lds tile[64 + 2 * RADIUS]: f32
    let i = local_id.x
    if i < RADIUS {
        store tile[i], 0.0
        store tile[i + RADIUS + 64], 0.0
    }
    vector sample: f32
    load sample, samples[global_id.x]
    store tile[i + RADIUS], sample
    barrier

    let weights = gaussian(RADIUS)
    vector window[len(weights)]: f32
    vector sum: f32 = 0.0
    load window, tile[i]
    for k in range(len(weights)) {
        v_mul_f32 window[k], weights[k], window[k]
        v_add_f32 sum, sum, window[k]
    }
    store result[global_id.x], sum
}
