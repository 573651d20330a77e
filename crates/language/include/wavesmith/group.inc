// Reductions and scans over a work-group, in the order of `local_index`. They take what those of
// wave.inc take. Every wave of the group must come here, so they belong outside divergent blocks.
// Each call has two barriers, and a dword of LDS for each wave that a group can have.

.include "wavesmith/wave.inc"

// Sets the vector `total` and, if `scans`, the vector `before`.
fn group_exchange(op, value, total, before, scans) {
    lds totals[1024 / wave_size]
    wave_butterfly op, value, total, before, scans
    scalar own, items
    v_readfirstlane_b32 own, local_index
    s_lshr_b32 own, own, 5 + wave_size / 64
    store totals[own], total
    barrier

    s_mul_i32 items, local_size.x, local_size.y
    s_mul_i32 items, items, local_size.z
    scalar wave = 0
    mov total, wave_identity(op)
    do {
        if scans && wave == own {
            wave_combine op, before, total, before
        }
        vector part
        load part, totals[wave]
        wave_combine op, total, total, part
        add wave, wave, 1
        s_sub_i32 items, items, wave_size
        s_cmp_gt_i32 items, 0
    } while scc
    // In a loop, the next pass writes `totals` again.
    barrier
}

fn group_reduce(op, result, value) {
    vector total
    scalar uniform
    group_exchange op, value, total, total, 0
    v_readfirstlane_b32 uniform, total
    mov result, uniform
}

fn group_scan_exclusive(op, result, value) {
    vector total, before
    group_exchange op, value, total, before, 1
    mov result, before
}

fn group_scan(op, result, value) {
    vector before
    vector own = value
    group_scan_exclusive op, before, own
    wave_combine op, before, before, own
    mov result, before
}
