// The macros of the assembler's benchmark: one `round` is ten instructions.
.set n, 0

.macro rotate dst, src, bits
  .if (\bits) % 32 == 0
    v_mov_b32 v[\dst], v[\src]
  .else
    v_alignbit_b32 v[\dst], v[\src], v[\src], 32 - (\bits) % 32
  .endif
.endm

.macro mix a, b, c, bits=7
  v_add_u32 v[\a], vcc, v[\a], v[\b]
  v_xor_b32 v[\c], v[\c], v[\a]
  rotate \c, \c, \bits
.endm

.macro round index
  base = (\index * 4) % 240
  ds_read_b32 v[base + 3], v[base] offset:(\index & 255) * 4
  .irp step, 0, 1
    mix base + \step, base + 2, base + 3, bits = \index + \step
  .endr
  s_waitcnt lgkmcnt(\index & 7)
  s_cbranch_scc1 .Lskip\@
  s_add_u32 s[\index % 100], s0, 0x9e3779b9 ^ \index
.Lskip\@:
.endm
