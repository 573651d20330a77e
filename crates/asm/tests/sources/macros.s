.macro pair a, b=7
  .byte \a, \b
.endm
pair 1, 2
pair 3 4
pair 5
pair b=1, a=2
pair 1 + 2 3 * 4
pair (1 + 2), "8"
pair 6,

.macro list first:req, rest:vararg
  .byte \first
  .ifnb \rest
    list \rest
  .endif
.endm
list 1, 2, 3, 4

.macro unique name
  \name\()_\@: .byte \@, \+
.endm
unique a
unique a

.macro outer name, value
  .macro \name extra
    .byte \value + \extra
  .endm
.endm
outer inner, 10
inner 1
.purgem inner
outer inner, 20
inner 2

.macro countdown n
  .if \n == 0
    .exitm
  .endif
  .byte \n
  countdown (\n - 1)
.endm
countdown 3

.macro .dotted
  .byte 0xdd
.endm
.dotted

i = 0
.rept 3
  .rept 2
    .byte i
    i = i + 1
  .endr
.endr
.rept 2
  .byte \+
.endr
.rept 0
  .error "never"
.endr
.irp value, 1, 2 + 3, 4
  .byte \value
.endr
.irpc digit, 579
  .byte \digit
.endr

.altmacro
.macro text value, more
  .ascii "\value"
  .byte more
.endm
text %i * 2, 1
text <a, !> b>, %i
.noaltmacro

.p2align 2
.macro move to, from
  v_mov_b32 v[\to], \from
.endm
move i + 1, s[2]
move 1 -1, 1.0
