// The product of ../gemm.s, with one wave for each square of 16 by 16 sums. k is a multiple of 32.
// The grid has one wave along x for each 16 columns, and one work-item along y for each 16 rows.
.include "wavesmith/matrix.inc"

kernel gemm(c: *f32, a: *f16, b: *f16, m: u32, n: u32, k: u32) group(wave_size) {
    let op = matrix("f16", 16)
    let row = 16 * group_id.y
    let column = 16 * group_id.x
    scalar a_rows, b_rows: buffer f16
    scalar c_rows: buffer f32
    bound a_rows, a[row * k], (m - row) * k
    bound b_rows, b[column * k], (n - column) * k
    bound c_rows, c[row * n], (m - row) * n
    vector sums[sum_registers(op)]: f32 = 0
    vector own = fragment_row(op) * k + fragment_term(op)
    scalar term = 0
    while term < k {
        vector x[fragment_registers(op)], y[fragment_registers(op)]
        load x, a_rows[own + term]
        load y, b_rows[own + term]
        multiply op, sums, x, y
        term += fragment_depth(op)
    }
    store_sums op, c_rows, n, 0, column, sums
}
