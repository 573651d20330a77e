// A jump to an address that is computed from the group's id.
// check: grid 256 group 64 args out:u32x256 in:u32x1
    v_lshl_add_u32 v1, s6, 6, v0
    v_lshlrev_b32 v1, 2, v1
    s_lshl2_add_u32 s2, s6, table - here
    s_getpc_b64 s[0:1]
here:
    s_add_u32 s0, s0, s2
    s_addc_u32 s1, s1, 0
    s_setpc_b64 s[0:1]
table:
    v_add_u32 v0, 1, v0
    v_lshlrev_b32 v0, 1, v0
    v_add_u32 v0, 7, v0
    v_lshlrev_b32 v0, 2, v0
    global_store_dword v1, v0, s[8:9]
