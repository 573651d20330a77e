// Loops that are unrolled, with every remainder, and those whose counters start past their bounds.
// check: grid 1536 group 64 args out:u32x1536 in:u32x1536
    v_lshl_add_u32 v1, s6, 6, v0
    v_lshlrev_b32 v1, 2, v1
    global_load_dword v2, v1, s[10:11]
    s_waitcnt vmcnt(0)
    s_add_i32 s1, s6, 1
.macro loop first, step, test, bound
    s_mov_b32 s0, \first
again\@:
    v_mul_lo_u32 v2, v2, 5
    v_add_u32 v2, s0, v2
    s_add_i32 s0, s0, \step
    s_cmp_\test s0, \bound
    s_cbranch_scc1 again\@
.endm
    loop 0, 1, lg_u32, s1
    loop s1, -1, lg_u32, 0
    loop 0, 2, lt_u32, s1
    loop -40, 4, le_i32, s1
    loop s1, -2, gt_i32, -9
    loop s1, -1, ge_i32, 7
    loop -16, 1, lt_u32, s1
    loop 0, 3, lt_u32, s1
    s_add_i32 s1, s1, 0xffff0
    loop 0, 1, lg_u32, s1
    global_store_dword v1, v2, s[8:9]
