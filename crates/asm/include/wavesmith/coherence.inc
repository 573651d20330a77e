// Sharing memory with other work-groups and the host while a kernel runs. GCN2 to GCN5.

.ifndef .Lwavesmith_coherence
.set .Lwavesmith_coherence, 1

// Later loads, scalar and vector, see what others wrote before.
.macro memory_acquire
    s_dcache_inv
    buffer_wbinvl1_vol
    s_waitcnt lgkmcnt(0)
.endm

// Earlier vector stores are visible to others before later ones are.
.macro memory_release
    s_waitcnt vmcnt(0) lgkmcnt(0)
.endm

// Loads s[dst:dst+1] from the address in s[address:address+1], past the scalar cache, and waits.
.macro memory_poll dst:req, address:req
  .if .amdgcn.gfx_generation_number >= 8
    s_load_dwordx2 s[\dst:\dst+1], s[\address:\address+1], 0 glc
  .else
    s_dcache_inv
    s_waitcnt lgkmcnt(0)
    s_load_dwordx2 s[\dst:\dst+1], s[\address:\address+1], 0
  .endif
    s_waitcnt lgkmcnt(0)
.endm

.endif
