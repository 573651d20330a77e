// The product of ../gemm.s, with one work-item for each sum. The grid is n by m.
kernel gemm(c: *f32, a: *f16, b: *f16, m: u32, n: u32, k: u32) group(16, 16) {
    let row = global_id.y
    let column = global_id.x
    vector sum: f32 = 0
    scalar term = 0
    while term < k {
        vector x, y: f16
        load x, a[row * k + term]
        load y, b[column * k + term]
        sum += f32(x) * f32(y)
        term += 1
    }
    store c[row * n + column], sum
}
