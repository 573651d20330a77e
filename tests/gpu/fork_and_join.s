// Divergence on the hardware's own stack.
// check: grid 256 group 64 args out:u32x256 in:u32x256
    v_lshl_add_u32 v1, s6, 6, v0
    v_lshlrev_b32 v1, 2, v1
    global_load_dword v2, v1, s[10:11]
    s_waitcnt vmcnt(0)
    s_mov_b32 s21, 0
    s_mul_i32 s20, s6, 0x50000000
    v_cmp_gt_u32 vcc, s20, v2
    s_cbranch_i_fork vcc, small
    v_lshrrev_b32 v2, 3, v2
    s_branch both
small:
    v_not_b32 v2, v2
both:
    s_cbranch_join s21
    global_store_dword v1, v2, s[8:9]
