; The ChaCha20 block function (RFC 8439), for Evergreen and Northern Islands. Each work-item makes
; one block of 64 bytes. With a key and a nonce of zeros, the first words are 0xade0b876 0x903df1a0:
;
;   wavesmith run examples/evergreen/chacha20.s --target palm --grid 1 --arg out:u32x16 \
;       --arg list:u32:0,0,0,0,0,0,0,0,0,0,0,0
;
; The code is written one instruction after another, and `.pack` has the assembler fill the bundles.
; Compare `wavesmith analyze` or `wavesmith disasm` with and without -D PACK=0.

.ifndef PACK
PACK = 1
.endif

; x += y; z = (z ^ x) rotated left. An instruction runs in the slot of its destination's channel.
.macro step x, y, z, bits
        add_int       \x, \x, \y
        xor_int       \z, \z, \x
        bit_align_int \z, \z, \z, 32 - \bits
.endm

.macro quarter_round a, b, c, d
        step \a, \b, \d, 16
        step \c, \d, \b, 12
        step \a, \b, \d, 8
        step \c, \d, \b, 7
.endm

; The state is a matrix with a register for each row, so four quarter rounds never want one slot.
STATE = 2
INPUT = 6
INDEX = 10

; chacha20(global uint *out, global const uint *in), where `in` has the key, the first block's
; number and the nonce. Constant buffer 0 has the grid, and from byte 36 the arguments: at
; cb0[2].y and cb0[2].z. r0 starts with the work-item's id in its group, and r1 with the group's.
.r600_kernel chacha20
.pack PACK
        mov       r0.y, cb0[2].z
.irp row, 1, 2, 3
        vfetch    r[INPUT + \row].xyzw, r0.y offset:16 * (\row - 1)
.endr
        mullo_int r1.x, r1.x, cb0[1].z          ; the group's size
        add_int   r0.x, r0.x, r1.x
        add_int   r[INPUT + 3].x, r[INPUT + 3].x, r0.x
        mov       r[INPUT].x, 0x61707865        ; "expand 32-byte k"
        mov       r[INPUT].y, 0x3320646e
        mov       r[INPUT].z, 0x79622d32
        mov       r[INPUT].w, 0x6b206574
.irp row, 0, 1, 2, 3
.irp c, x, y, z, w
        mov       r[STATE + \row].\c, r[INPUT + \row].\c
.endr
.endr

.rept 10
        quarter_round r2.x, r3.x, r4.x, r5.x    ; the columns
        quarter_round r2.y, r3.y, r4.y, r5.y
        quarter_round r2.z, r3.z, r4.z, r5.z
        quarter_round r2.w, r3.w, r4.w, r5.w
        quarter_round r2.x, r3.y, r4.z, r5.w    ; the diagonals
        quarter_round r2.y, r3.z, r4.w, r5.x
        quarter_round r2.z, r3.w, r4.x, r5.y
        quarter_round r2.w, r3.x, r4.y, r5.z
.endr

        ; A store takes its address in dwords, from channel x.
        lshr_int  r0.y, cb0[2].y, 2
        lshl_int  r0.z, r0.x, 4
        add_int   r[INDEX].x, r0.y, r0.z
.irp row, 0, 1, 2, 3
.irp c, x, y, z, w
        add_int   r[STATE + \row].\c, r[STATE + \row].\c, r[INPUT + \row].\c
.endr
.if \row > 0
        add_int   r[INDEX + \row].x, r[INDEX].x, 4 * \row
.endif
.endr

.irp row, 0, 1, 2, 3
.if .r600.slots == 4
        mem_rat_cacheless store_dword r[STATE + \row].xyzw, r[INDEX + \row]
.else
        mem_rat_cacheless store_raw r[STATE + \row].xyzw, r[INDEX + \row]
.endif
.endr
        end
.end_r600_kernel
