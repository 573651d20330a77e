// A negated operand in each place of a minimum or maximum of three, which NVIDIA's compiler fuses.
// check: grid 64 group 64 args out:u32x768 in:u32x192
    v_lshlrev_b32 v0, 2, v0
.set row, 0
.macro extreme op, a, b, c
    global_load_dword v1, v0, s[10:11] glc
    global_load_dword v2, v0, s[10:11] offset:256 glc
    global_load_dword v3, v0, s[10:11] offset:512 glc
    s_waitcnt vmcnt(0)
    v_sub_u32 v3, 0, v3
    \op v4, \a, \b, \c
    global_store_dword v0, v4, s[8:9] offset:256 * row
.set row, row + 1
.endm
.irp op, v_min3_u32, v_min3_i32, v_max3_u32, v_max3_i32
    extreme \op, v3, v1, v2
    extreme \op, v1, v3, v2
    extreme \op, v1, v2, v3
.endr
