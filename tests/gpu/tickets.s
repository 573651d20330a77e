// Some lanes of a wave take tickets from a counter in memory and from one in LDS, in their order.
// check: grid 64 group 64 args out:u32x129 in:u32x64
    v_lshlrev_b32 v1, 3, v0
    v_lshlrev_b32 v2, 2, v0
    global_load_dword v2, v2, s[10:11]
    v_mov_b32 v3, 0
    ds_write_b32 v3, v3
    s_waitcnt 0
    v_cmpx_lt_i32 vcc, 0, v2
    v_mov_b32 v2, 3
    global_atomic_add v4, v3, v2, s[8:9] offset:512 glc
    ds_add_rtn_u32 v5, v3, v2
    s_waitcnt 0
    global_store_dwordx2 v1, v[4:5], s[8:9]
