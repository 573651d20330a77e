// A function that calls itself, and keeps its return addresses in the lanes of two VGPRs.
// check: grid 512 group 64 args out:u32x512 in:u32x1
    v_lshl_add_u32 v1, s6, 6, v0
    v_lshlrev_b32 v1, 2, v1
    s_mov_b32 m0, s6
    s_call_b64 s[30:31], descend
    global_store_dword v1, v0, s[8:9]
    s_endpgm
descend:
    v_writelane_b32 v10, s30, m0
    v_writelane_b32 v11, s31, m0
    s_sub_u32 m0, m0, 1
    s_cbranch_scc1 bottom
    s_call_b64 s[30:31], descend
bottom:
    s_add_u32 m0, m0, 1
    v_mad_u32_u24 v0, v0, 3, m0
    v_readlane_b32 s30, v10, m0
    v_readlane_b32 s31, v11, m0
    s_setpc_b64 s[30:31]
