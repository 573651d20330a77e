.amdcl2                          //! a directive of the CLRX assembler
.GPU Fiji                        //! `.gpu` is a directive of the CLRX assembler
.kernel add                      //! `.amdhsa_kernel`
v_mov_b32 v0                     //! operand
.byte 256                        //! does not fit in 8 bits
.long 1 +                        //! expected an expression, found the end of the line
.long (1                         //! expected `)`
.long 1 / 0                      //! division by zero
.long 1.5 * 2                    //! integers only
.long 09                         //! expected a number
.long 7b                         //! there is no `7:`
.long f(1)                       //! no function `f`
.long x@got                      //! expected `@rel32`
.ascii "open                     //! close this string
.p2align 2
.p2aling 2                       //! did you mean `.p2align`
.align 3                         //! a power of two
.org -1                          //! already at offset
.if later                        //! `later` is not defined before this line
.else
.else                            //! has had its `.else`
.endif
.endif                           //! there is no `.if`
.endm                            //! no block
.exitm                           //! inside a macro
here:
here:                            //! already defined
here = 1                         //! is a label
.long here * 2                   //! an address can only
v_mov_b32 v[missing], 0          //! `missing` is not defined
.error "custom"                  //! custom
.warning "careful"               //! careful
.macro two a:req, b
.endm
two , 1                          //! a value for `a`
two 1, 2, 3                      //! too many arguments
two c=1                          //! no parameter
.macro two                       //! already defined
.endm
.amdhsa_ieee_mode 1              //! belongs between
.amdhsa_ieee_mod 1               //! did you mean `.amdhsa_ieee_mode`
.byte 1
s_nop 0                          //! not a multiple of 4
.bss
.long 1                          //! only zeros
s_nop 0                          //! only zeros
.text
.if 1                            //! expected an `.endif`
.rept 2                          //! expected an `.endr`
