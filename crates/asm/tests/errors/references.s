s_branch nowhere                 //! `nowhere` is not defined
s_branch 1f                      //! `1f` is not defined
s_branch far                     //! a branch reaches
s_add_u32 s0, s0, gone@rel32@lo  //! `gone` is not defined
s_mov_b32 s0, far@abs32@lo       //! known only once it is loaded
.quad typo                       //! `typo` is not defined
.byte big, 0, 0, 0               //! 1000 does not fit
.set a, b
.set b, a
.long a                          //! depends on itself
.zero 1 << 17
far: big = 1000
