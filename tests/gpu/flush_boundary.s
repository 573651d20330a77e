// Products just under the smallest normal are flushed only if they are still tiny once rounded.
// check: grid 64 group 64 args out:u32x2048 in:u32x1
    v_lshlrev_b32 v1, 2, v0
    v_and_b32 v2, 7, v0
    v_add_u32 v2, 0x00800000, v2
    v_lshrrev_b32 v3, 3, v0
    v_sub_u32 v3, 0x3f800000, v3
    v_xor_b32 v4, 0x80000000, v2
    v_mov_b32 v6, 0x00800000
.irp rounding, 0, 1, 2, 3
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), \rounding
    v_mul_f32 v5, v2, v3
    global_store_dword v1, v5, s[8:9]
    v_mul_f32 v5, v4, v3
    global_store_dword v1, v5, s[8:9] offset:256
    v_fma_f32 v5, v2, v3, 0
    global_store_dword v1, v5, s[8:9] offset:512
    v_mul_f32 v5, 0x33000000, v3
    v_fma_f32 v5, v4, v5, v6
    global_store_dword v1, v5, s[8:9] offset:768
    v_add_u32 v1, 1024, v1
.endr
