// Each kernel has one mistake, since a kernel with a bad statement is not analysed.

let short = [1, 2, 3]
let past = short[3]                     //! an index from 0 to 2, found 3
let quiet = past + 1
let short = 1                           //! already defined in this block
let v3 = 1                              //! stands for a register
let typo = shrot                        //! did you mean `short`?
let ratio = 1 / 0                       //! division by zero
let mixed = "a" + 1                     //! expected a number
lds outside[4]                          //! belongs inside a `kernel`
assert len(short) == 2, "not ", 2       //! not 2
table bytes: u8 = [256]                 //! from -128 to 255, found 256

fn both(a, b) {
    return a + b
}
let few = both(1)                       //! `both` needs a `b`
let many = both(1, 2, 3)                //! takes 2 arguments

kernel statements(p: *u32, n: u32) {
    vector x, row[4]
    vector wide: u64
    vector real: f32
    scalar uniform
    lds tile[8]
    v_mov_b32 x, wide                   //! `wide` is a vector u64
    s_mov_b32 x, 0                      //! `x` is a vector u32
    v_mov_b32 x, row[4]                 //! an index from 0 to 3, found 4
    v_mov_b32 x, row[n]                 //! only `mov` can take
    mov x, row[x]                       //! indexed by one SGPR
    mov uniform, x                      //! v_readfirstlane_b32
    mov x, wide                         //! expected 32 bits
    load x, tile[8]                     //! an index from 0 to 7, found 8
    load row, tile[6]                   //! not all within
    load uniform, p[x]                  //! the same in all lanes
    lod x, p[0]                         //! did you mean `load`?
    add x, real, 1                      //! like the result
    add x, 1                            //! expected `add RESULT, A, B`
    x = real                            //! convert it
    x = x + real                        //! this mixes
    x = x / n                           //! only by a constant
    x = p[0]                            //! write `load` or `store`
    uniform = x + 1                     //! cannot come from a vector
    wide = p + 4                        //! a pointer has no arithmetic
    s_mov_b32 uniform, 2 * n            //! takes instructions of its own
    s_mov_b32 uniform, n * 2            //! takes instructions of its own
    lds odd[4][12] swizzle(4, 1, 2)     //! a multiple of 8 elements
    lds square[4][4]
    load x, square[x]                   //! needs 2 subscripts
    load x, square[4][x]                //! an index from 0 to 3, found 4
    mov local_id.x, 0                   //! can only be read
    if x < real {                       //! cannot compare
    }
    if n == 0 {
        v_cmpx_eq_u32 vcc, 0, x         //! without restoring EXEC
    }
    interleave 1, 1 {
        uniform = 1
        x = 2
    } with {
        row[0] = x                      //! one of them writes `x`
    }
    vector s[2]                         //! stands for a register
    mov s[0], 1
    for k in range(2) {
        break if x == k                 //! unrolled now
    }
    break                               //! belongs inside a loop
    s_branch 3                          //! must go to a label
    s_movrels_b32 s0, s1                //! index an array
    lds huge[65536]                     //! allows 65536
    v_{"nop\ns_endpgm"}                 //! cannot have line breaks
    short = x                           //! from outside the kernel
}

kernel hygiene() {
    fn leave() {
        s_branch out                    //! no label `out`
    }
    if 1 {
    out:
        leave
    }
    if 1 {
        vector inner = 0
    }
    mov inner, 0                        //! `inner` is not defined here
}

kernel one_arm(p: *u32) {
    vector x
    if local_id.x < 3 {
        mov x, 1
    }
    store p[0], x                       //! `x` is used before it is set
}

kernel no_pass(p: *u32, n: u32) {
    scalar last[2]
    mov last[0], 0
    while n != 0 {
        mov last[1], n
        sub n, n, 1
    }
    store p[0], last                    //! `last[1]` is used before it is set
}

kernel early_break(p: *u32) {
    vector x
    loop {
        if local_id.x == 0 {
            break
        }
        mov x, 1
        break
    }
    store p[0], x                       //! `x` is used before it is set
}

kernel skipped(p: *u32) {
    s_cbranch_scc0 later
    vector x = 1
later:
    store p[0], x                       //! `x` is used before it is set
}

kernel lost_carry(p: *u32) {
    vector x
    v_cmp_eq_u32 vcc, 0, local_id.x
    load x, p[local_id.x]
    v_cndmask_b32 x, 0, x, vcc          //! `vcc` is used after a portable form
}

kernel crowded(p: *u32) vgprs(8) {
    vector row[8] = 1
    vector extra = 2                    //! live here: row (8), extra
    v_or_b32 row[0], extra, row[0]
    store p[0], row
}

kernel same_pin() {
    vector x @ v4 = 1
    vector y @ v4 = 2                   //! both must be in v4
    v_or_b32 x, x, y
}

kernel clobbered(p: *u32) {
    v_mov_b32 v0, 1                     //! overwrites `local_id.x`
    store p[0], local_id.x
}

kernel odd_pair() {
    scalar row[3] = 0
    s_not_b64 row[0:1], row[1:2]        //! must start at a multiple of 2
}

kernel calls() {
    s_swappc_b64 s[0:1], s[2:3]         //! across a call
}

kernel too_many() group(1024) {
    v_mov_b32 v64, 0                    //! the 64 VGPRs that a group of 1024 allows
}

kernel lost_label() {
    s_branch 1f                         //! not in the rest of the block
}
