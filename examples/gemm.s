// C = A × Bᵀ, where A is m by k and B is n by k, both of f16, and C is m by n, of f32.
// k is a multiple of 8, and the other sizes are free. A group computes a tile of C, so the grid has
// eight waves along x for each 128 columns, and one work-item along y for each 128 rows.
.include "wavesmith/matrix.inc"

// With `-D PHASES=1` there is no swizzle.
.ifndef PHASES
.set PHASES, 4
.endif

let TILE = 128
let STEP = 32       // the terms that are in LDS at a time
let ITEMS = 8 * wave_size
let BEYOND = 1 << 30 // an index that no buffer reaches

kernel gemm(c: *f32, a: *f16, b: *f16, m: u32, n: u32, k: u32) group(ITEMS) {
    let op = matrix("f16", 16)
    // While the waves read one stage, they fill the other.
    lds left[2][TILE][STEP], right[2][TILE][STEP]: f16 swizzle(8, 2, PHASES)

    // A buffer ends with its matrix or its tile, and gives zeros past its end.
    let first_row = group_id.y * TILE
    let first_column = group_id.x * TILE
    scalar a_rows, b_rows: buffer f16
    bound a_rows, a[u64(first_row) * k], min(m - first_row, TILE) * k
    bound b_rows, b[u64(first_column) * k], min(n - first_column, TILE) * k

    // Each work-item copies eight terms of a row in each pass, for both matrices.
    let passes = TILE * 4 / ITEMS
    let copied_row = local_id.x / 4
    let copied_term = local_id.x % 4 * 8
    vector a_copy[passes], b_copy[passes]: f16x8
    vector next = copied_row * k + copied_term
    scalar terms_left: i32 = k

    fn fetch() {
        select next, copied_term < terms_left, next, BEYOND
        for pass in range(passes) {
            vector offset = 2 * (next + pass * ITEMS / 4 * k)
            load a_copy[pass], at(a_rows, offset)
            load b_copy[pass], at(b_rows, offset)
        }
        next += STEP
        terms_left -= STEP
    }

    fn put(stage) {
        for pass in range(passes) {
            store left[stage][copied_row + pass * ITEMS / 4][copied_term], a_copy[pass]
            store right[stage][copied_row + pass * ITEMS / 4][copied_term], b_copy[pass]
        }
    }

    // The waves lie in two columns. Each has `down` by `across` squares of 16 by 16 sums.
    let wave = local_id.x / wave_size
    let across = TILE / 2 / 16
    let down = TILE / (ITEMS / wave_size / 2) / 16
    let own_row = wave / 2 * (16 * down)
    let own_column = wave % 2 * (16 * across)
    vector all_sums[down * across * sum_registers(op)]: f32 = 0
    let sums = [parts_of(row, across) for row in parts_of(all_sums, down)]

    fn compute(stage) {
        for term in range(0, STEP, fragment_depth(op)) {
            vector all_rows[down * fragment_registers(op)]
            let rows = parts_of(all_rows, down)
            for i in range(down) {
                load_fragment op, rows[i], left[stage], own_row + 16 * i, term
            }
            vector all_columns[across * fragment_registers(op)]
            let columns = parts_of(all_columns, across)
            for j in range(across) {
                load_fragment op, columns[j], right[stage], own_column + 16 * j, term
            }
            for j in range(across) {
                for i in range(down) {
                    multiply op, sums[i][j], rows[i], columns[j]
                }
            }
        }
    }

    fetch
    do {
        for stage in range(2) {
            // Copying goes before the other waves' products, since all of them will wait for it.
            s_setprio 1
            put stage
            fetch
            s_setprio 0
            lds_barrier
            compute stage
        }
    } while terms_left > -STEP

    scalar c_rows: buffer f32
    bound c_rows, c[u64(first_row) * n], min(m - first_row, TILE) * n
    for i in range(down) {
        for j in range(across) {
            store_sums op, c_rows, n, own_row + 16 * i, first_column + own_column + 16 * j, sums[i][j]
        }
    }
}
