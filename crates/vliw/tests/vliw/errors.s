.r600_kernel rules
   mov r2.x, 1
|| mov r3.x, 2
|| mov r4.x, 3                          //! slot rule: `mov` needs slot x or t
   bfi_int r2.x, r0.x, r0.y, r0.z
|| bfe_int r3.x, r0.x, r0.y, r0.z       //! slot rule: `bfe_int` needs slot x
   sin r2.x, r0.x
|| cos r2.y, r0.x                       //! slot rule: `cos` needs slot t
   fma r2.x, r0.x, r0.y, r0.z           //! cedar has no `fma`
   dot4 r2.x, r0.x, r1.x                //! must fill the slots x, y, z and w
   mov r2.x, 1
|| sin r2.x, r0.x                       //! write rule: two instructions of the bundle write r2.x
   add r2.x, r0.x, r1.x
|| add r2.y, r2.x, r3.x                 //! can read 3 registers in each channel, and this one reads 4 in x
   add r2.x, r0.x, r1.x vec_012
|| add r2.y, r2.x, r0.y vec_012         //! the given bank swizzles do not fit
   muladd r2.x, r0.x, r1.x, r2.x
|| muladd r2.y, r0.y, r1.y, r2.y
|| muladd r2.z, r0.x, r0.x, r0.x
|| muladd r2.w, r1.x, r0.y, r1.x        //! no bank swizzles fit
   add r2.x, cb0[0].x, cb0[0].z
|| mov r2.y, cb0[1].x                   //! constant-port rule: a bundle can read 2 halves
   mul_lit r2.x, 1.0, 2.0, cb0[0].x     //! slot t can read only 2 constants
   muladd r2.x, 2.0, 3.0, 4.0
|| add r2.y, 5.0, 6.0                   //! literal rule
   pred_sete _.x, r0.x, 0 update_pred
|| pred_sete _.y, r0.x, 0 update_exec   //! only one `pred_set`
   mova_int _.x, r0.x
|| mov r2.y, r2[ar].y                   //! address rule
1: mov r2.x, pv.x                       //! forwarding rule
1: mov r2.x, 0
   mov r2.y, ps                         //! nothing in slot t
1: mov r2.x, oqa_pop                    //! the LDS output queue is empty
1: lds_read_ret r0.x                    //! ends with a result
1: alu_push_before                      //! cannot be empty
   jump nowhere                         //! `nowhere` is not defined in this kernel
|| mov r2.x, 0                          //! must follow an ALU instruction
1: add_imt r2.x, r0.x, 1                //! did you mean `add_int`
   mov r128.x, 0                        //! below 128
   mov r2.q, 0                          //! one of `xyzw`
   mov r2.x, 0x100000000                //! does not fit
   muladd r2.x, |r0.x|, 1.0, 1.0        //! no room for `abs`
   vfetch r2.x, r0.x ofset:4            //! did you mean `offset`
   vfetch r2.x, r0.x offset:65536       //! from 0 to 65535
|| vfetch r2.x, r0.x                    //! only ALU instructions form bundles
   mem_rat store r2.x, r0               //! expected one of
   cf_end                               //! cedar has no `cf_end`
.pack
1: mov r2.x, pv.x                       //! mean nothing in code that is packed
.pack 0
   end
.end_r600_kernel

.r600_kernel endless                    //! has no `end`
   mov r2.x, 0
.end_r600_kernel

.r600_kernel indexing                   //! must say how many it needs
   mova_int _.x, r0.x
   mov r2.x, r2[ar].y
   end
.end_r600_kernel

.r600_kernel short registers:9           //! uses r9, and asks for only 9
   mov r9.x, 0
   end
.end_r600_kernel

.r600_kernel unsplittable
   mov r2.x, 0
.rept 128
   mov r2.x, pv.x                       //! cannot be split
.endr
   end
.end_r600_kernel
