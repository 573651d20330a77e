start: s_branch end
1:  s_cbranch_scc0 1f
    s_cbranch_scc1 1b
1:  s_branch 1b
0:  .Lboth: s_branch 0b
    s_branch .
    s_branch 3
    s_getpc_b64 s[0:1]
.Lpc:
    s_add_u32 s0, s0, (end - .Lpc) & 4294967295
    s_addc_u32 s1, s1, (end - .Lpc) >> 32
    s_mov_b32 s2, .Lpc - start
    s_mov_b32 s3, end
    .long end - start, end - ., . - start
    .short end - .Lpc
    .byte (end - start) / 4, 0
alias = start + 4
    s_branch alias
end: s_endpgm
