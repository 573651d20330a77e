// Matrix products, for MFMA and WMMA alike. `op` is an instruction's name, as `matrix("f16", 16)` gives it.
//
// A wave computes a square of sums. Both of its factors are *fragments*: as many rows as the square has,
// each with a few terms, spread over the lanes. So the product is `a` times the transpose of `b`.

// The registers of a fragment. It has at least four, so that it is read from LDS 16 bytes at a time.
fn fragment_registers(op) {
    return max(4, layout(op, "factor_registers"))
}

// The terms that each of its rows has.
fn fragment_depth(op) {
    return layout(op, "depth") * fragment_registers(op) / layout(op, "factor_registers")
}

// A lane's registers hold consecutive terms of one row. These give the row, and the first term.
fn fragment_row(op) {
    return lane_id % layout(op, "size")
}

fn fragment_term(op) {
    let groups = layout(op, "groups")
    return lane_id / layout(op, "size") % groups * (fragment_depth(op) / groups)
}

// Loads the fragment that starts at `tile[row][term]`.
fn load_fragment(op, fragment, tile, row, term) {
    load fragment, tile[row + fragment_row(op)][term + fragment_term(op)]
}

// The registers of a square of sums.
fn sum_registers(op) {
    return layout(op, "sum_registers")
}

// Each lane has one column of the square. This gives it, and the next gives a register's row.
fn sum_column(op) {
    return lane_id % layout(op, "size")
}

fn sum_row(op, register) {
    let second = layout(op, "second_run_row")
    let third = layout(op, "third_run_row")
    let run = lane_id / layout(op, "size")
    let rows = []
    for row in range(layout(op, "size")) {
        if (row & (second | third)) == 0 {
            rows += [row]
        }
    }
    if third == 0 || third == 2 * second {
        return run * second + rows[register]
    }
    return run % 2 * second + run / 2 * third + rows[register]
}

// A list of `count` equal parts of an array of registers.
fn parts_of(registers, count) {
    let size = len(registers) / count
    return [registers[size * index:size * index + size - 1] for index in range(count)]
}

// Adds the product of two fragments to `sums`.
fn multiply(op, sums, a, b) {
    let steps = fragment_registers(op) / layout(op, "factor_registers")
    for step in range(steps) {
        v_{op[2:len(op) - 1]} sums, parts_of(a, steps)[step], parts_of(b, steps)[step], sums
    }
}

// Stores a square at `row` and `column` of a matrix of f32 that has so many `columns`. The matrix is a
// buffer, so rows past its end are left out, as columns past the last are.
fn store_sums(op, matrix, columns, row, column, sums) {
    vector own = column + sum_column(op)
    if own < columns {
        own = (own + (row + sum_row(op, 0)) * columns) * 4
        for register in range(len(sums)) {
            store at(matrix, own + (sum_row(op, register) - sum_row(op, 0)) * columns * 4), sums[register]
        }
    }
}
