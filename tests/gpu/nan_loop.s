// NaNs with their own bits go round loops, and others arise in them.
// check: grid 256 group 64 args out:u32x1024 in:u32x1024
    v_lshl_add_u32 v1, s6, 6, v0
    v_lshlrev_b32 v1, 4, v1
    global_load_dwordx4 v[2:5], v1, s[10:11]
    s_load_dword s0, s[10:11], 0
    s_waitcnt 0
    s_and_b32 s0, s0, 15
    s_add_i32 s0, s0, 20
    v_and_b32 v6, s6, v2
    v_cmp_eq_u32 vcc, 1, v6
    v_mov_b32 v6, 0x7ff00000
    v_cndmask_b32 v6, 0, v6, vcc
    v_or_b32 v2, v2, v6
    v_or_b32 v5, v5, v6
again:
    v_fma_f32 v2, -v3, v3, v2
    v_sub_f32 v3, v3, v2
    v_fma_f64 v[4:5], v[4:5], |v[4:5]|, -v[4:5]
    s_add_i32 s0, s0, -1
    s_cmp_lg_u32 s0, 0
    s_cbranch_scc1 again
    global_store_dwordx4 v1, v[2:5], s[8:9]
