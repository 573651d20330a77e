// Reductions and scans over the active lanes of a wave. Values have 32 bits, and `op` is one of
// the names below, as a string. The order of the operations is fixed, so float results repeat.

let WAVE_IDENTITIES = [
    ["add_u32", 0], ["min_u32", -1], ["max_u32", 0],
    ["add_i32", 0], ["min_i32", 0x7fffffff], ["max_i32", 0x80000000],
    ["add_f32", bits(-0.0)], ["mul_f32", bits(1.0)], ["min_f32", 0x7f800000], ["max_f32", 0xff800000],
    ["and_b32", -1], ["or_b32", 0], ["xor_b32", 0],
]

// The bits that change nothing under `op`.
fn wave_identity(op) {
    for entry in WAVE_IDENTITIES {
        if entry[0] == op {
            return entry[1]
        }
    }
    assert 0, "expected one of ", [entry[0] for entry in WAVE_IDENTITIES], "; found ", op
}

// result = a op b, for vectors of type u32.
fn wave_combine(op, result, a, b) {
    if op == "add_u32" || op == "add_i32" {
        add result, a, b
    } else {
        v_{op} result, a, b
    }
}

// Sets the vector `total` in all lanes and, if `scans`, the vector `before` to what the lower lanes have.
fn wave_butterfly(op, value, total, before, scans) {
    // Inactive lanes take part, with the identity.
    mask active = exec
    mov exec, -1
    mov total, wave_identity(op)
    mov exec, active
    mov total, value
    mov exec, -1
    vector lane, other, bit
    if scans {
        lane_number lane
        mov before, wave_identity(op)
    }
    for step in [1, 2, 4, 8, 16, 32] {
        break if step == wave_size
        if step < 32 {
            shuffle_xor other, total, step
        } else {
            // Each half has its own total by now.
            scalar low, high
            v_readlane_b32 low, total, 0
            v_readlane_b32 high, total, 32
            mov other, low
            mov total, high
        }
        wave_combine op, total, other, total
        if scans {
            v_and_b32 bit, step, lane
            wave_combine op, other, other, before
            select before, bit != 0, other, before
        }
    }
    mov exec, active
}

// `result`, a scalar or a vector, gets all the lanes' values combined.
fn wave_reduce(op, result, value) {
    vector total
    scalar uniform
    wave_butterfly op, value, total, total, 0
    v_readfirstlane_b32 uniform, total
    mov result, uniform
}

// Each lane gets the values of the lanes below it combined.
fn wave_scan_exclusive(op, result, value) {
    vector total, before
    wave_butterfly op, value, total, before, 1
    mov result, before
}

// The same, with its own value too.
fn wave_scan(op, result, value) {
    vector before
    vector own = value
    wave_scan_exclusive op, before, own
    wave_combine op, before, before, own
    mov result, before
}
