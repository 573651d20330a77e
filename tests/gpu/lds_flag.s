// One wave spins on LDS until another has written there.
// check: grid 128 group 128 args out:u32x128 in:u32x1
    v_mov_b32 v1, 0
    ds_write_b32 v1, v1
    s_waitcnt lgkmcnt(0)
    s_barrier
    v_cmp_lt_u32 vcc, 63, v0
    s_cbranch_vccz wait
    s_sleep 50
    v_mov_b32 v2, 9
    ds_write_b32 v1, v2
wait:
    ds_read_b32 v2, v1
    s_waitcnt lgkmcnt(0)
    v_cmp_eq_u32 vcc, 0, v2
    s_cbranch_vccnz wait
    v_lshlrev_b32 v0, 2, v0
    global_store_dword v0, v2, s[8:9]
