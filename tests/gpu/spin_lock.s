// Waves of many groups take turns at a counter that they change with plain arithmetic.
// check: grid 8192 group 128 args out:u32x1 out:u32x1
    s_mov_b64 exec, 1
    v_mov_b32 v1, 0
    v_mov_b32 v2, 1
acquire:
    global_atomic_swap v3, v1, v2, s[8:9] glc
    s_waitcnt vmcnt(0)
    v_cmp_ne_u32 vcc, 0, v3
    s_cbranch_vccnz acquire
    buffer_wbinvl1_vol
    global_load_dword v3, v1, s[10:11]
    s_waitcnt vmcnt(0)
    v_add_u32 v3, 1, v3
    global_store_dword v1, v3, s[10:11]
    s_waitcnt vmcnt(0)
    global_store_dword v1, v1, s[8:9]
