// Sharing memory with other work-groups and the host while a kernel runs. GCN2 and later.

.ifndef .Lwavesmith_coherence
.set .Lwavesmith_coherence, 1

// The version as one number: 9010 for gfx90a, and 9402 for gfx942.
.set .Lwavesmith_gfx, 1000 * .amdgcn.gfx_generation_number + 100 * .amdgcn.gfx_generation_minor + .amdgcn.gfx_generation_stepping

// A vector store that goes past the caches, or with `returns` an atomic that gives the old value.
.macro memory_coherent returns:req, instruction:vararg
  .if .Lwavesmith_gfx >= 12000 && \returns
    \instruction th:TH_ATOMIC_RETURN scope:SCOPE_SYS
  .elseif .Lwavesmith_gfx >= 12000
    \instruction scope:SCOPE_SYS
  .elseif .Lwavesmith_gfx >= 9400 && .Lwavesmith_gfx < 10000
    \instruction sc0 sc1
  .else
    \instruction glc
  .endif
.endm

// Later loads, scalar and vector, see what others wrote before.
.macro memory_acquire
  .if .Lwavesmith_gfx >= 12000
    global_inv scope:SCOPE_SYS
  .elseif .Lwavesmith_gfx >= 10000
    buffer_gl1_inv
    buffer_gl0_inv
  .elseif .Lwavesmith_gfx >= 9400
    buffer_inv sc0 sc1
  .elseif .Lwavesmith_gfx == 9010
    buffer_invl2
    buffer_wbinvl1_vol
  .else
    buffer_wbinvl1_vol
  .endif
    s_dcache_inv
    s_waitcnt lgkmcnt(0)
.endm

// Earlier vector stores are visible to others before later ones are.
.macro memory_release
  .if .Lwavesmith_gfx >= 12000
    global_wb scope:SCOPE_SYS
  .elseif .Lwavesmith_gfx >= 10000
    s_waitcnt_vscnt null, 0
  .elseif .Lwavesmith_gfx >= 9400
    buffer_wbl2 sc0 sc1
  .elseif .Lwavesmith_gfx == 9010
    buffer_wbl2
  .endif
    s_waitcnt vmcnt(0) lgkmcnt(0)
.endm

// Loads 2 or 4 dwords into s[dst] on, from the address in s[address:address+1], past the scalar cache, and waits.
.macro memory_poll dst:req, address:req, dwords=2
  .if .Lwavesmith_gfx >= 12000
    s_load_dwordx\dwords s[\dst:\dst+\dwords-1], s[\address:\address+1], 0 scope:SCOPE_SYS
  .elseif .amdgcn.gfx_generation_number == 10
    s_load_dwordx\dwords s[\dst:\dst+\dwords-1], s[\address:\address+1], 0 glc dlc
  .elseif .amdgcn.gfx_generation_number >= 8
    s_load_dwordx\dwords s[\dst:\dst+\dwords-1], s[\address:\address+1], 0 glc
  .else
    s_dcache_inv
    s_waitcnt lgkmcnt(0)
    s_load_dwordx\dwords s[\dst:\dst+\dwords-1], s[\address:\address+1], 0
  .endif
    s_waitcnt lgkmcnt(0)
.endm

.endif
