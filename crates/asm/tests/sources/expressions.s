// Precedence is GNU's, not C's, and a comparison that holds is -1.
.long 1 + 2 * 3, 1 | 2 + 4, 1 << 2 + 1, 6 & 3 == 2, 2 < 3, 2 >= 3, 1 <> 2, 1 != 1
.long 1 || 0 && 0, !0, !7, ~5, -(-3), +4, 5 ! 1, 7 / -2, 7 % -2, -7 / 2, 6 ^ 3 * 2
.quad -1 >> 4, 1 << 63, 0xffffffffffffffff, 1.5, 2.5e-3
.long 010, 0b101, 0x1F, 0X1f, 10ULL, 'a', '\n', ';', [1 + 2] * 3
.long max(1, 5, -2), or(1, 4, 16), alignto(13, 8), totalnumvgprs(0, 9)
.long extrasgprs(1, 0, 0), extrasgprs(1, 1, 0), extrasgprs(0, 0, 1), extrasgprs(0, 0, 0)

.long ahead, ahead * twice
.set ahead, later + 1
twice = 2
.equ later, 40
.set count, 1
.long count
.set count, count + 1
.long count
.equiv once, 9
"a name" = once
.long "a name"

.long .amdgcn.gfx_generation_number, .amdgcn.gfx_generation_minor, .amdgcn.gfx_generation_stepping
v_mov_b32 v[count * 4], s[once]
s_load_dwordx2 s[count * 6 : count * 6 + 1], s[0:1], count << 3
v_add_f32 v0, |v[count]|, -v[1 + 1]
.long .amdgcn.next_free_vgpr, .amdgcn.next_free_sgpr
// After a reset, a register below the highest so far counts again.
.set .amdgcn.next_free_vgpr, 0
v_mov_b32 v2, v1
.long .amdgcn.next_free_vgpr
