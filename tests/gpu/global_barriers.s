// Values go round all groups, by turns across a barrier in memory and across one of GWS.
// check: grid 4096 group 128 args inout:u32x4096 out:u32x2
// targets: gfx700 gfx803 gfx900
.include "wavesmith/global_barrier.inc"
.macro point_at pair, index
    v_lshlrev_b32 v[\pair], 2, \index
    v_mov_b32 v[\pair + 1], s9
  .if .amdgcn.gfx_generation_number == 7
    v_add_i32 v[\pair], vcc, s8, v[\pair]
  .elseif .amdgcn.gfx_generation_number == 8
    v_add_u32 v[\pair], vcc, s8, v[\pair]
  .else
    v_add_co_u32 v[\pair], vcc, s8, v[\pair]
  .endif
    v_cndmask_b32_e64 v9, 0, 1, vcc
    v_mad_u32_u24 v[\pair + 1], v9, 1, v[\pair + 1]
.endm
    s_lshl_b32 s0, s6, 7
    v_or_b32 v1, s0, v0
    point_at 2, v1
    v_mad_u32_u24 v1, v1, 5, 3
    v_and_b32 v1, 4095, v1
    point_at 4, v1
    s_mov_b32 m0, 0
    v_mov_b32 v7, 63
    v_readfirstlane_b32 s1, v0
    s_or_b32 s1, s1, s6
    s_cbranch_scc1 ready
    ds_gws_init v7 gds
ready:
    s_mov_b32 s20, 10
again:
    flat_load_dword v6, v[4:5]
    global_barrier 10, 64, 24, 12
    flat_store_dword v[2:3], v6
    memory_release
    ds_gws_barrier v7 gds
    memory_acquire
    s_sub_u32 s20, s20, 1
    s_cbranch_scc0 again
