.byte 1, -1, 255
.p2align 3, 0
.short 0x1234, -2
.2byte 1
.4byte 2
.8byte 3
.int 4
.float 1.5, -0.1, 1e10, 3
.double 0.1
.ascii "a;b//c", "\t\x41\101\0\"\\"
.asciz "/* x */", "y"
.string "z"
.uleb128 0, 127, 128, 624485
.sleb128 -1, 63, 64, -123456
.balign 8, 0xcc
.zero 3
.space 2, 7
.skip 1
.fill 3, 2, 0x1234
.fill 1, 8, 0x11223344
.p2align 2, 0
.p2alignl 5, 0xdeadbeef
.long 9
.p2align 6, , 4
.align 16
.org . + 4, 0xee
.pushsection .rodata
.long 1
.popsection
.data
.long 2
.previous
.long 3 /* a comment
that goes on */
# a line of the preprocessor; "
.LONG 4 ; "
.end
.long 5
