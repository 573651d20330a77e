//! CDNA and RDNA. What is expected is from each manual's sections on data dependencies and wait
//! states, and for RDNA's errata from LLVM's `GCNHazardRecognizer`.

mod common;

use common::steps;
use wavesmith_flow::*;

/// Checks what should be inserted before each text's last instruction, and that it then suffices.
fn check(cases: &[(&str, &str, &str)], missing: fn(&str, &str) -> Vec<String>) {
    for &(target, text, expected) in cases {
        assert_eq!(
            missing(target, text).join("; "),
            expected,
            "{target}: {text}"
        );
        if let Some((before, last)) = text.rsplit_once(';').filter(|_| !expected.is_empty()) {
            let mended = format!("{before}; {expected}; {last}");
            assert_eq!(missing(target, &mended), [""; 0], "{target}: {mended}");
        }
    }
}

#[test]
#[rustfmt::skip]
fn each_family_has_its_counters() {
    check(&[
        ("gfx90a", "global_load_dword a0, v[8:9], off; global_store_dword v[8:9], v1, off; v_accvgpr_read_b32 v0, a0", "s_waitcnt vmcnt(1)"),
        ("gfx90a", "global_load_dword a0, v[8:9], off; v_not_b32 v0, v0", ""),
        ("gfx942", "global_load_lds_dword v[8:9], off; ds_read_b32 v0, v1", "s_waitcnt vmcnt(0)"),
        ("gfx942", "global_load_lds_dword v[8:9], off; ds_write_b32 v0, v1", "s_waitcnt vmcnt(0)"),
        ("gfx942", "global_load_lds_dword v[8:9], off; s_barrier", "s_waitcnt vmcnt(0)"),
        ("gfx900", "global_load_dword v0, v[8:9], off; s_barrier", "s_waitcnt vmcnt(0)"),
        ("gfx90a", "global_load_dword v0, v[8:9], off; s_barrier", ""),
        ("gfx900", "ds_gws_barrier v0 gds; s_nop 0", "s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"),
        ("gfx900", "ds_write_b32 v0, v1 gds; s_mov_b64 exec, -1", "s_waitcnt expcnt(0)"),
        ("gfx1100", "lds_param_load v0, attr0.x; v_not_b32 v1, v0", "s_waitcnt expcnt(0)"),
        ("gfx1201", "s_barrier_signal_isfirst -1; s_cselect_b32 s0, 1, 0", "s_wait_kmcnt 0"),
        ("gfx1201", "s_barrier_signal_isfirst -1; s_barrier_wait -1; s_cselect_b32 s0, 1, 0", ""),
        ("gfx1201", "global_load_b32 v0, v[8:9], off; global_store_b32 v[8:9], v1, off scope:SCOPE_SYS", "s_wait_loadcnt 0"),
        ("gfx1030", "global_load_dword v0, v[8:9], off; global_store_dword v[8:9], v1, off; v_not_b32 v2, v0", "s_waitcnt vmcnt(0)"),
        ("gfx1030", "flat_load_dword v0, v[8:9]; flat_load_dword v1, v[8:9]; v_not_b32 v2, v0", "s_waitcnt vmcnt(1) lgkmcnt(1)"),
        ("gfx1030", "global_load_dword v0, v[8:9], off; s_waitcnt_vmcnt null, 0; v_not_b32 v2, v0", ""),
        ("gfx1100", "global_load_b32 v0, v[8:9], off; global_load_b32 v0, v[8:9], off", ""),
        ("gfx1100", "ds_load_b32 v3, v8; v_dual_mov_b32 v0, v4 :: v_dual_mov_b32 v1, v3", "s_waitcnt lgkmcnt(0)"),
        ("gfx1201", "global_load_b32 v0, v[8:9], off; global_load_b32 v0, v[8:9], off", "s_wait_loadcnt 0"),
        ("gfx1201", "s_load_b32 s2, s[0:1]; ds_load_b32 v0, v8; ds_load_b32 v1, v8; v_or_b32 v2, s2, v0", "s_wait_dscnt 1; s_wait_kmcnt 0"),
        ("gfx1201", "flat_load_b32 v0, v[8:9]; global_load_b32 v1, v[8:9], off; v_not_b32 v2, v0", "s_wait_loadcnt_dscnt 0x100"),
        ("gfx1201", "ds_store_b32 v0, v1; s_barrier_signal -1", "s_wait_dscnt 0"),
        ("gfx1201", "s_load_b32 s2, s[0:1]; s_waitcnt vmcnt(3); s_not_b32 s2, s2", ""),
    ], |target, text| {
        let (target, steps, graph) = steps(target, text);
        let mut counts = Counts::default();
        for (_, need) in missing_waits(target, &steps, &graph) {
            counts.require(need.counter, need.count);
        }
        counts.instructions(target)
    });
}

#[test]
fn a_fence_waits_for_stores_on_their_own_counter() {
    for (target, counter) in [
        ("gfx942", Counter::Vm),
        ("gfx1030", Counter::Vs),
        ("gfx1201", Counter::Store),
    ] {
        let (target, mut steps, _) = steps(target, "global_store_dword v[8:9], v1, off");
        steps.push(Step::fence());
        let needs = missing_waits(target, &steps, &Graph::of(&steps));
        assert_eq!(
            Vec::from_iter(needs.iter().map(|(_, need)| (need.counter, need.count))),
            [(counter, 0)]
        );
    }
}

#[test]
#[rustfmt::skip]
fn each_hazard_has_its_cure() {
    check(&[
        ("gfx908", "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[0:3]; v_accvgpr_read_b32 v0, a1", "s_nop 7; s_nop 1"),
        ("gfx908", "v_accvgpr_write_b32 a0, v0; v_accvgpr_write_b32 a0, v1", "s_nop 2"),
        ("gfx908", "v_accvgpr_write_b32 a0, v0; v_accvgpr_read_b32 v1, a0", "s_nop 2"),
        ("gfx90a", "v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]; v_not_b32 v0, v5", "s_nop 7; s_nop 2"),
        ("gfx90a", "v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]; v_mfma_f32_16x16x16f16 v[4:7], v[0:1], v[2:3], v[4:7]", ""),
        ("gfx90a", "v_dot2_f32_f16 v0, v1, v2, v0; v_dot2_f32_f16 v0, v1, v2, v0; v_not_b32 v1, v0", "s_nop 2"),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[8:11]; v_not_b32 v0, v5", "s_nop 6"),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[8:11]; v_not_b32 v8, v0", "s_nop 2"),
        ("gfx942", "v_mfma_f64_16x16x4_f64 v[8:15], v[0:1], v[2:3], 0; ds_write_b32 v0, v9", "s_nop 7; s_nop 7; s_nop 1"),
        ("gfx942", "v_rcp_f32 v0, v0; v_add_f32 v1, v0, v0", "s_nop 0"),
        ("gfx942", "v_cmp_eq_u32 vcc, 0, v0; v_cndmask_b32 v0, v1, v2, vcc", "s_nop 1"),
        ("gfx942", "v_add_co_u32 v0, vcc, 1, v0; v_addc_co_u32 v1, vcc, 0, v1, vcc", "s_nop 1"),
        ("gfx942", "global_store_dwordx4 v[4:5], v[0:3], off; v_mov_b32 v2, 0", "s_nop 1"),
        ("gfx950", "v_mov_b32 v0, 0; v_permlane32_swap_b32 v1, v0", "s_nop 1"),
        ("gfx1030", "v_mov_b32 v0, 0; v_mov_b32 v1, v0 row_shr:1", ""),
        ("gfx1010", "global_load_dword v0, v1, s[0:1]; s_mov_b32 s0, 0", "s_waitcnt_depctr depctr_vm_vsrc(0)"),
        ("gfx1010", "global_load_dword v0, v1, s[0:1]; v_mov_b32 v2, 0; s_mov_b32 s0, 0", ""),
        ("gfx1010", "s_load_dword s2, s[0:1]; v_readfirstlane_b32 s0, v0", "s_mov_b32 null, 0"),
        ("gfx1010", "s_mov_b32 s0, exec_lo; v_cmpx_eq_u32 0, v0", "s_waitcnt_depctr depctr_sa_sdst(0)"),
        ("gfx1010", "ds_write_b32 v0, v1; s_branch 0; global_load_dword v2, v[8:9], off", "s_waitcnt_vscnt null, 0"),
        ("gfx1100", "v_cmpx_eq_u32 0, v0; v_permlane16_b32 v1, v2, s0, s1", "v_mov_b32 v2, v2"),
        ("gfx1100", "v_rcp_f32 v0, v0; v_not_b32 v2, v2; v_add_f32 v1, v0, v0", "s_waitcnt_depctr depctr_va_vdst(0)"),
        ("gfx1100", "v_rcp_f32 v0, v0; v_rcp_f32 v2, v2; v_rcp_f32 v3, v3; v_add_f32 v1, v0, v0", ""),
        // Clang leaves this in llama.cpp's attention.
        ("gfx1100", "v_exp_f32 v0, v0; buffer_gl0_inv; v_ldexp_f32 v0, v0, v1", ""),
        ("gfx1100:wave64", "v_mov_b32 v0, 0; s_mov_b64 exec, -1; v_mov_b32 v1, 0; v_or_b32 v2, v0, v1", "s_waitcnt_depctr depctr_va_vdst(0)"),
        ("gfx1100", "v_mov_b32 v0, 0; s_mov_b32 exec_lo, -1; v_mov_b32 v1, 0; v_or_b32 v2, v0, v1", ""),
        ("gfx1100:wave64", "v_cndmask_b32 v0, v1, v2, s[2:3]; s_mov_b64 s[2:3], 0; s_not_b32 s0, s2", "s_waitcnt_depctr depctr_sa_sdst(0)"),
        ("gfx1100:wave64", "v_cndmask_b32 v0, v1, v2, s[2:3]; v_mov_b32 v3, s8; s_mov_b64 s[2:3], 0; s_not_b32 s0, s2", "s_waitcnt_depctr depctr_sa_sdst(0)"),
        ("gfx1100", "v_mov_b32 v2, 0; v_dual_mov_b32 v6, v2 :: v_dual_mov_b32 v7, v4", "s_waitcnt_depctr depctr_va_vdst(0)"),
        ("gfx1100", "v_mov_b32 v2, 0; v_dual_mov_b32 v6, v2 :: v_dual_mov_b32 v7, v5", ""),
        ("gfx1201", "v_mov_b32 v2, 0; v_dual_mov_b32 v6, v2 :: v_dual_mov_b32 v7, v4", ""),
        ("gfx1100", "v_not_b32 v1, v0; lds_param_load v0, attr0.x wait_vdst:15", "s_waitcnt_depctr depctr_va_vdst(0)"),
        ("gfx1100", "v_not_b32 v1, v0; lds_param_load v0, attr0.x wait_vdst:0", ""),
        ("gfx1100", "v_nop; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)", "s_nop 0"),
        ("gfx1010", "image_sample_d v0, [v1, v3, v5, v7, v9, v0], s[0:7], s[0:3] dmask:1 dim:SQ_RSRC_IMG_2D; buffer_load_dword v10, off, s[0:3], 0 offset:4", "s_nop 0"),
        ("gfx900", "v_cmpx_eq_u32 vcc, 0, v0; global_load_dword v1, v[2:3], off", "s_nop 4"),
        ("gfx900", "s_mov_b32 vcc_lo, 0; s_cbranch_vccz 0", "s_mov_b64 vcc, vcc"),
        ("gfx900", "v_cmp_eq_u32 vcc, 0, v0; v_mov_b32 v1, s14", "s_nop 0"),
        ("gfx900", "s_store_dword s2, s[0:1]; s_endpgm", "s_nop 0; s_dcache_wb"),
        ("gfx700", "s_load_dword s2, s[0:1]; v_cmp_eq_u32 vcc, 0, v0; s_cbranch_vccz 0", "s_waitcnt lgkmcnt(0); s_mov_b64 vcc, vcc"),
        ("gfx803", "s_load_dword s2, s[0:1]; v_cmp_eq_u32 vcc, 0, v0; s_cbranch_vccz 0", ""),
        ("gfx942", "v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]; v_cvt_pk_fp8_f32 v0, v3, v4", "s_nop 0"),
        ("gfx942", "v_cvt_sr_fp8_f32 v0, v1, v2 op_sel:[0,0,1,0]; v_not_b32 v3, v0", "s_nop 0"),
        ("gfx950", "v_cvt_scalef32_pk_fp4_f32 v0, v1, v2, v3; v_not_b32 v3, v0", "s_nop 0"),
        ("gfx950", "buffer_store_dwordx4 v[0:3], off, s[0:3], s4; v_mov_b32 v1, 0", "s_nop 0"),
        ("gfx942", "v_mfma_f32_16x16x4_f32 v[4:7], v0, v1, 0; v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], v[6:9]", "s_nop 7"),
        ("gfx9-4-generic", "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[8:11]; v_not_b32 v0, v5", "s_nop 7"),
        ("gfx1100:wave64", "v_cndmask_b32 v0, v1, v2, vcc; v_cmp_eq_u32 vcc, 0, v0; v_cndmask_b32 v0, v1, v2, vcc", "s_waitcnt_depctr depctr_va_vcc(0)"),
        ("gfx1201", "v_mov_b32 v0, s1; s_mov_b32 s0, 1; global_store_b32 v[2:3], v0, off; s_mov_b32 s2, s0", "s_wait_alu depctr_sa_sdst(0)"),
        ("gfx1201", "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], 0; v_wmma_f32_16x16x16_f16 v[16:23], v[8:11], v[4:7], 0", "v_nop"),
        ("gfx1201", "v_mov_b32 v0, s1; s_mov_b32 s0, 0x42; s_mov_b32 s2, s0", "s_wait_alu depctr_sa_sdst(0)"),
        ("gfx1201", "v_s_rcp_f32 s1, s1; s_mov_b32 s4, s3; v_mov_b32 v0, s1", "s_wait_alu depctr_va_sdst(0)"),
        ("gfx1201", "v_mov_b32 v0, s3; s_mov_b32 s0, 0x42; s_mov_b32 s2, s0", ""),
        ("gfx1201", "v_mov_b32 v0, s1; v_readfirstlane_b32 s0, v1; v_mov_b32 v2, s0", "s_wait_alu depctr_va_sdst(0)"),
        ("gfx1201", "v_cndmask_b32 v0, v1, v2, vcc_lo; v_cmp_eq_u32 vcc_lo, 0, v0; v_cndmask_b32 v0, v1, v2, vcc_lo", "s_wait_alu depctr_va_vcc(0)"),
    ], |target, text| {
        let (target, steps, graph) = steps(target, text);
        let hazards = missing_wait_states(target, &steps, &graph);
        hazards.iter().flat_map(|hazard| hazard.cure(target, &steps[hazard.second])).collect()
    });
}
