// A magnitude is no less than zero, unless it is NaN. NVIDIA's compiler would forget that.
// check: grid 64 group 64 args out:u32x128 in:u32x64
    v_lshlrev_b32 v0, 2, v0
    global_load_dword v1, v0, s[10:11]
    s_waitcnt vmcnt(0)
    v_or_b32 v1, 0x3fc00000, v1
    v_cubeid_f32 v2, 0, 0, v1
    global_store_dword v0, v2, s[8:9]
    v_cmp_ge_f32 vcc, |v1|, 0
    v_cndmask_b32 v2, 0, 1, vcc
    global_store_dword v0, v2, s[8:9] offset:256
