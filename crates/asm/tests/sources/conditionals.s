set = 1
.irp test, if, ifne, ifeq, iflt, ifle, ifgt, ifge
  .irp value, -1, 0, 1
    .\test \value
      .byte 1
    .else
      .byte 0
    .endif
  .endr
.endr
.if 0
  .if undefined
    .byte 0xff
  .else
    .byte 0xff
  .endif
  neither an instruction nor a directive
.elseif set == 2
  .byte 0xff
.elseif set
  .byte 2
.elseif undefined
  .byte 0xff
.else
  .byte 0xff
.endif
.ifdef set
  .byte 3
.endif
.ifndef unset
  .byte 4
.endif
.ifnotdef set
  .byte 0xff
.endif
.ifdef .option.machine_version_major
  .byte 0xff
.endif
.ifb
  .byte 5
.endif
.ifc a b, a b
  .byte 6
.endif
.ifnc a, A
  .byte 7
.endif
.ifeqs "x", "x"
  .byte 8
.endif
.ifnes "x", "x"
  .byte 0xff
.endif
