// A grid that runs in several parts: each group adds its id to one of 64 sums.
// check: grid 5000000 group 1 args out:u32x64 in:u32x1
    s_and_b32 s0, s6, 63
    v_lshlrev_b32_e64 v1, 2, s0
    v_mov_b32 v2, s6
    global_atomic_add v1, v2, s[8:9]
