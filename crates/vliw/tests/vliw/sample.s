; sample.hex is clang 15's code for this, and the text leaves to the assembler all that it can:
;
;   constant uint squares[4] = {0, 1, 4, 9};
;   kernel void sample(global uint *out, global const uchar *in, float scale) {
;       local uint shared[64];
;       uint id = get_local_id(0);
;       shared[id] = in[id] * 1000u + squares[id & 3];
;       barrier(CLK_LOCAL_MEM_FENCE);
;       uint sum = 0;
;       for (uint i = 0; i < id; i++)
;           sum += shared[i];
;       out[id] = sum + (uint)(native_recip(scale) * fabs(scale - 3.5f));
;   }

	.r600_target "cedar"

	.r600_kernel sample lds:256
	    add_int r1.x, cb0[2].z, r0.x
	    vfetch r1.x, r1.x format:fmt_8
	    and_int r0.w, r0.x, 3
	    lshl_int r0.w, pv.w, 2
	    add_int r2.x, lit(squares), pv.w
	    vfetch r2.x, r2.x buffer:2
	    mullo_int r0.y, r1.x, 1000
	    add_int r1.w, ps, r2.x
	 || lshl_int r0.w, r0.x, 2
	    lds_write r0.w, r1.w
	    mov r1.w, lit(0)
	 || sete_int r2.w, r0.x, 0
	    group_barrier
	alu_push_before
	    pred_sete_int _.x, r2.w, 0 update_exec
	jump .Le0 pop:1
	alu_push_before
	    add_int r3.w, r0.x, lit(-1)
	 || mov r1.w, lit(0)
	    mov r2.w, ps
	 || setgt_uint r3.w, 7, pv.w
	    pred_sete_int _.x, ps, 0 update_exec
	jump .L88 pop:1
	    mov r3.w, lit(0)
	    mov r0.z, 16
	 || and_int r2.w, r0.x, 248
	 || mov r1.w, pv.w
	loop_start_dx10 .L80
.L58:
	alu_push_before
	    add_int r4.w, r0.z, -16
	    lds_read_ret r4.w
	    mov r0.y, oqa_pop
	 || add_int r4.w, r0.z, -12
	    lds_read_ret r4.w
	    mov r1.x, oqa_pop
	 || add_int r1.w, r0.y, r1.w
	 || add_int r4.w, r0.z, -8
	    lds_read_ret r4.w
	    mov r0.y, oqa_pop
	 || add_int r1.w, r1.x, r1.w
	 || add_int r4.w, r0.z, -4
	    lds_read_ret r4.w
	    mov r1.x, oqa_pop
	 || add_int r1.w, r0.y, r1.w
	    lds_read_ret r0.z
	    mov r0.y, oqa_pop
	 || add_int r1.w, r1.x, r1.w
	 || add_int r4.w, r0.z, 4
	    lds_read_ret r4.w
	    mov r1.x, oqa_pop
	 || add_int r1.w, r0.y, r1.w
	 || add_int r4.w, r0.z, 8
	    lds_read_ret r4.w
	    mov r0.y, oqa_pop
	 || add_int r1.w, r1.x, r1.w
	 || add_int r4.w, r0.z, 12
	    lds_read_ret r4.w
	    mov r1.x, oqa_pop
	 || add_int r1.w, r0.y, r1.w
	 || add_int r3.w, r3.w, 8
	    add_int r0.z, r0.z, 32
	 || sete_int r4.w, r2.w, ps
	 || add_int r1.w, pv.x, pv.w
	    pred_setne_int _.x, pv.w, 0 update_exec
	jump .L78 pop:1
	loop_break .L78
	pop
.L78:
	loop_end .L58
.L80:
	pop
.L88:
	alu_push_before
	    and_int r0.x, r0.x, 7
	    sete_int r3.w, pv.x, 0
	    pred_sete_int _.x, pv.w, 0 update_exec
	jump .Ld8 pop:1
	    lshl_int r0.y, r2.w, 2
	loop_start_dx10 .Ld0
.La8:
	alu_push_before
	    lds_read_ret r0.y
	    mov r0.z, oqa_pop
	    add_int r0.x, r0.x, lit(-1)
	 || add_int r0.y, r0.y, 4
	    setne_int r2.w, pv.x, 0
	 || add_int r1.w, r0.z, r1.w
	    pred_sete_int _.x, pv.w, 0 update_exec
	jump .Lc8 pop:1
	loop_break .Lc8
	pop
.Lc8:
	loop_end .La8
.Ld0:
	pop
.Ld8:
	pop
.Le0:
	    mov r2.w, cb0[2].y
	 || mov r3.w, cb0[2].w
	    add r4.w, ps, -3.5
	 || recip_ieee r0.x, ps
	    mul_ieee r3.w, ps, |pv.w|
	    trunc r3.w, pv.w
	    flt_to_uint r0.x, pv.w
	    add_int r0.x, r1.w, ps
	 || add_int r0.w, r2.w, r0.w
	    lshr_int r1.x, pv.w, 2
	mem_rat_cacheless store_raw r0.x, r1 eop
	end
	.end_r600_kernel

squares:
	.long 0x00000000, 0x00000001, 0x00000004, 0x00000009
	.type squares, @object
	.size squares, 16
	.globl squares
