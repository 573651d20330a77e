// Groestlcoin's proof of work, on any target: work-item i < count reads the 80-byte header i, and
// writes the first 32 bytes of Groestl-512(Groestl-512(header)) to hashes + 32 i.
//
//   wavesmith run examples/groestl.s --target gfx803 --grid 256 \
//       --arg out:u8x80 --arg out:u8x32 --arg 1
//
// A state is 16 columns of 8 bytes, in 32 VGPRs. A round looks each byte up in a table that does
// SubBytes and MixBytes at once, and XORs the 8 entries of a column.

// The field of AES. Powers of 3 go through all its elements but zero.
fn twice(x) {
    return (x << 1) ^ (0x11b * (x >> 7))
}

let power = [1] * 255
for i in range(1, 255) {
    power[i] = power[i - 1] ^ twice(power[i - 1])
}

let sbox = [0x63] * 256
for i in range(255) {
    let x = power[(255 - i) % 255]
    let spread = x ^ (x << 1) ^ (x << 2) ^ (x << 3) ^ (x << 4)
    sbox[power[i]] = ((spread ^ (spread >> 8)) & 255) ^ 0x63
}

// What a byte in row 0 adds to its column: times 2, 7, 5, 3, 5, 4, 3 and 2.
fn mix(x) {
    let x2 = twice(x)
    let x4 = twice(x2)
    return (x * 0x0001000101010100) ^ (x2 * 0x0101000001000101) ^ (x4 * 0x0000010100010100)
}

table groestl_mix: u64 = [mix(x) for x in sbox]

// For each round, what each column's first (P) or last (Q) dword is XORed with. The fifteenth row
// is fetched ahead and never used.
table groestl_p_keys = [(i % 16 << 4) ^ (i / 16) for i in range(15 * 16)]
table groestl_q_keys = [~(((i % 16 << 4) ^ (i / 16)) << 24) & 0xffffffff for i in range(15 * 16)]

// Each permutation's keys, the dword of a column that they go to, and how far each row is shifted.
let P = [groestl_p_keys, 0, [0, 1, 2, 3, 4, 5, 6, 11]]
let Q = [groestl_q_keys, 1, [1, 3, 5, 11, 0, 2, 4, 6]]

// The dwords of each work-item that wait in LDS. With the tables, a group then has 21 KiB, and
// three groups fit a compute unit.
let PARKED = 13

// Fills LDS. Every work-item of the group must call it. The result is for `groestlcoin_hash`.
fn groestl_setup() {
    // Row k's table is row 0's, rotated by k bytes. So rows 4 to 7 use these with the halves swapped.
    lds tables[4 * 256]: u64
    lds lot[PARKED * 256]
    vector x = local_id.x
    do {
        vector entry, rotated: u64
        load entry, groestl_mix[x]
        store tables[x], entry
        for row in range(1, 4) {
            rotl rotated, entry, 8 * row
            store tables[x + 256 * row], rotated
        }
        add x, x, local_size.x
    } while x < 256
    barrier
    return [tables, lot]
}

// Computes `columns` of the next state. Four look-ups are in flight while the last four are summed.
fn round(tables, next, state, shifts, columns) {
    fn sum(column, half, entries) {
        for dword in range(2) {
            let result = next[2 * column + dword]
            // The newest entry goes first, so that one wait covers all four.
            let terms = [entries[row][dword ^ half] for row in range(3, -1, -1)]
            if half == 1 {
                terms = [result] + terms
            }
            v_xor_b32 result, terms[0], terms[1]
            for term in terms[2:len(terms) - 1] {
                v_xor_b32 result, result, term
            }
        }
    }
    let waiting = []
    for column in columns {
        for half in range(2) {
            vector entries[4]: u64
            for row in range(4) {
                let source = state[2 * ((column + shifts[4 * half + row]) % 16) + half]
                load entries[row], tables[byte(source, row) + 256 * row]
            }
            if len(waiting) > 0 {
                sum waiting[0], waiting[1], waiting[2]
            }
            waiting = [column, half, entries]
        }
    }
    sum waiting[0], waiting[1], waiting[2]
}

// Applies P or Q to `state`, of which only `wanted` columns are then needed.
fn permute(tables, kind, state, wanted = 16) {
    scalar keys: *u32
    scalar key[16]
    address keys, kind[0][0]
    load key, keys[0]

    fn step(next, state, columns) {
        for column in range(16) {
            v_xor_b32 state[2 * column + kind[1]], key[column], state[2 * column + kind[1]]
            if kind[1] == 1 {
                v_not_b32 state[2 * column], state[2 * column]
            }
        }
        add keys, keys, 64
        load key, keys[0]
        round tables, next, state, kind[2], columns
    }

    // Two rounds in each pass bring the state back to its registers.
    scalar passes = 6 + wanted / 16
    do {
        vector other[32]
        step other, state, range(16)
        step state, other, range(16)
        sub passes, passes, 1
    } while passes != 0
    if wanted < 16 {
        vector other[32]
        step other, state, range(16)
        step state, other, range(8, 8 + wanted)
    }
}

// Groestl-512 of the dwords of `message`, which fit one block. Sets the first dwords of the digest.
fn groestl512(memory, digest, message) {
    let tables = memory[0]
    let length = len(message)
    let padding = [0x80] + [0] * (30 - length) + [0x01000000]
    let initial = 0x00020000            // the last dword of the first chaining value
    vector slot: *local u32
    address slot, memory[1][local_id.x]

    // The chaining value becomes P(initial ^ block) ^ Q(block) ^ initial.
    vector p[32], q[32]
    mov q, [word for word in message] + padding
    for i in range(PARKED) {
        store slot[256 * i], message[i]
    }
    permute tables, Q, q
    for i in range(PARKED) {
        load p[i], slot[256 * i]
        store slot[256 * i], q[i]
    }
    padding[31 - length] = padding[31 - length] ^ initial
    mov p[PARKED:31], [word for word in message[PARKED:length - 1]] + padding
    permute tables, P, p
    for i in range(PARKED) {
        load q[i], slot[256 * i]
    }
    for i in range(31, -1, -1) {
        v_xor_b32 p[i], p[i], q[i]
    }
    v_xor_b32 p[31], initial, p[31]

    // The digest is the second half of P(h) ^ h.
    vector h[len(digest)] = p[16:15 + len(digest)]
    permute tables, P, p, len(digest) / 2
    for i in range(len(digest)) {
        v_xor_b32 digest[i], h[i], p[16 + i]
    }
}

// Sets the 8 dwords of `hash` from the 20 of `header`.
fn groestlcoin_hash(memory, hash, header) {
    vector inner[16]
    groestl512 memory, inner, header
    groestl512 memory, hash, inner
}

kernel groestlcoin(headers: *u32, hashes: *u32, count: u32) group(256) waves(3) {
    let memory = groestl_setup()
    if global_id.x < count {
        vector header[20], hash[8]
        load header, headers[20 * global_id.x]
        groestlcoin_hash memory, hash, header
        store hashes[8 * global_id.x], hash
    }
}
