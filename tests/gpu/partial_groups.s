// The last group lacks a wave and a half, which neither run nor hold up the barrier.
// check: grid 500 group 200 args out:u32x1200 in:u32x1
    s_mul_i32 s0, s6, 200
    v_add_lshl_u32 v1, s0, v0, 3
    s_barrier
    s_bcnt1_i32_b64 s1, exec
    v_mov_b32 v2, s1
    v_mov_b32 v3, v0
    global_store_dwordx2 v1, v[2:3], s[8:9]
