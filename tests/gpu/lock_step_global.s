// A wave shifts an array in place: all lanes load before any stores.
// check: grid 64 group 64 args inout:u32x128 in:u32x1
    v_lshlrev_b32 v1, 2, v0
.rept 5
    global_load_dword v2, v1, s[8:9] offset:132
    s_waitcnt vmcnt(0)
    global_store_dword v1, v2, s[8:9]
.endr
