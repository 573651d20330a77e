// out = softmax(Q × Kᵀ / 8) × V, for one head of 64 features, on CDNA2 or CDNA3. Q, K and V are of f16,
// and `out` of f32. The grid has 256 work-items for each 64 queries.
//
// A wave has 16 queries, and computes both products transposed. So a lane has the scores of one query,
// and those already lie in its registers as the second product needs them.
.include "wavesmith/matrix.inc"

let HEAD = 64
let KEYS = 32       // those that are in LDS at a time
let LOWEST = -1.0e30
let SCALE = 1 / sqrt(HEAD) / log(2) // the hardware's exponential has the base 2

kernel attention(out: *f32, all_q: *f16, all_k: *f16, all_v: *f16, length: u32) group(256) {
    let op = matrix("f16", 16)
    assert fragment_depth(op) == KEYS && sum_registers(op) == 4, "this needs CDNA's layouts"
    lds keys[2][KEYS][HEAD]: f16 swizzle(8, 1, 8)
    lds values[2][HEAD][KEYS]: f16 swizzle(8, 2, 4)
    scalar q_rows, k_rows, v_rows: buffer f16
    bound q_rows, all_q[0], length * HEAD
    bound k_rows, all_k[0], length * HEAD
    bound v_rows, all_v[0], length * HEAD

    let wave = local_id.x / wave_size
    let query = 64 * group_id.x + 16 * wave + fragment_row(op)
    vector queries[2]: f16x8
    for half in range(2) {
        load queries[half], q_rows[query * HEAD + KEYS * half + fragment_term(op)]
    }

    scalar first = 0
    vector key_copy: f16x8
    vector value_copy[8]
    fn fetch(from) {
        load key_copy, k_rows[from * HEAD + 8 * local_id.x]
        // A feature of those eight keys whose scores are in one lane.
        vector own = 2 * ((from + 4 * wave) * HEAD + lane_id)
        for i in range(8) {
            buffer_load_ushort value_copy[i], own, v_rows, 0 offen offset:2 * HEAD * (i / 4 * 16 + i % 4)
        }
    }

    fn put(stage) {
        store keys[stage][local_id.x / 8][local_id.x % 8 * 8], key_copy
        vector pairs[4] = [value_copy[2 * i] + (value_copy[2 * i + 1] << 16) for i in range(4)]
        store values[stage][lane_id][8 * wave], pairs
    }

    // Four lanes share a query.
    fn combine_lanes(operation, value) {
        vector other: f32
        for distance in [16, 32] {
            shuffle_xor other, value, distance
            v_{operation}_f32 value, value, other
        }
    }

    vector peak: f32 = LOWEST
    vector total, all_sums[16]: f32 = 0
    let sums = parts_of(all_sums, 4)

    fn attend(stage) {
        vector scores[8]: f32 = 0
        vector fragment: f16x8
        for square in range(2) {
            for half in range(2) {
                load_fragment op, fragment, keys[stage], 16 * square, KEYS * half
                multiply op, parts_of(scores, 2)[square], fragment, queries[half]
            }
        }
        vector higher: f32 = peak
        for i in range(8) {
            select scores[i], first + 16 * (i / 4) + sum_row(op, i % 4) < length, scores[i] * SCALE, LOWEST
            higher = max(higher, scores[i])
        }
        combine_lanes "max", higher
        vector fading: f32 = peak - higher
        v_exp_f32 fading, fading
        peak = higher
        total *= fading
        for i in range(8) {
            scores[i] -= higher
            v_exp_f32 scores[i], scores[i]
            total += scores[i]
        }
        vector weights[4] = [f16x2(scores[2 * i], scores[2 * i + 1]) for i in range(4)]
        all_sums = [sum * fading for sum in all_sums]
        for square in range(4) {
            load_fragment op, fragment, values[stage], 16 * square, 0
            multiply op, sums[square], fragment, weights
        }
    }

    fetch 0
    do {
        for stage in range(2) {
            put stage
            fetch first + KEYS
            lds_barrier
            attend stage
            first += KEYS
        }
    } while first < length

    combine_lanes "add", total
    v_rcp_f32 total, total
    all_sums = [sum * total for sum in all_sums]
    if query < length {
        for square in range(4) {
            store out[query * HEAD + 16 * square + sum_row(op, 0)], sums[square]
        }
    }
}
