// Lanes pass values on through LDS with no barrier, from one half of the wave to the other too.
// check: grid 256 group 256 args out:u32x256 in:u32x256
    v_lshlrev_b32 v1, 2, v0
    global_load_dword v2, v1, s[10:11]
    s_waitcnt vmcnt(0)
    ds_write_b32 v1, v2
.irp distance, 4, 128, 36, 252
    v_xor_b32 v3, \distance, v1
    ds_read_b32 v3, v3
    s_waitcnt lgkmcnt(0)
    v_mad_u32_u24 v2, v3, 3, v2
    ds_write_b32 v1, v2
.endr
    global_store_dword v1, v2, s[8:9]
