//! Waves that wait for each other all get their turn, and an endless one can be stopped.

use crate::{assemble, backends, bind, open};
use std::collections::HashSet;
use std::time::Duration;
use wavesmith_runtime::Grid;
use wavesmith_testing::assemble_with_scratch;

/// Runs `body` and returns the first dword of each buffer.
fn on_every_backend(body: &str, grid: Grid, expected: [u32; 2]) {
    let target = "gfx900".parse().unwrap();
    let code = assemble(target, body);
    for (backend, threads) in backends().flat_map(|backend| [(backend, 1), (backend, 3)]) {
        let agent = open(target, backend, threads);
        let buffers = [(); 2].map(|()| agent.buffer_from(&[0u32]).unwrap());
        let dispatch = bind(&agent, &code, grid, &buffers);
        agent.create_queue(4).unwrap().run(&dispatch).unwrap();
        let actual = buffers.map(|buffer| buffer.to_vec::<u32>()[0]);
        assert_eq!(actual, expected, "{backend:?} on {threads} threads");
    }
}

#[test]
fn a_global_barrier_completes_with_more_groups_than_threads() {
    let body = |pause| {
        format!(
            "s_mov_b64 exec, 1\nv_mov_b32 v1, 0\nv_mov_b32 v2, 1
            global_atomic_add v1, v2, s[8:9]
            wait: {pause}
            global_load_dword v3, v1, s[8:9] glc
            v_cmp_gt_u32 vcc, 48, v3
            s_cbranch_vccnz wait
            global_atomic_add v1, v3, s[10:11]"
        )
    };
    for pause in ["s_sleep 1", "s_nop 0"] {
        on_every_backend(&body(pause), Grid::new([24 * 128], [128]), [48, 48 * 48]);
    }
}

/// Runs groups of one wave with 4 MiB of scratch memory each. Returns how many pieces of scratch
/// memory they used between them.
fn scratch_areas(body: &str, groups: u32) -> usize {
    let target = "gfx900".parse().unwrap();
    let note = "s_lshl_b32 s12, s6, 2\nv_mov_b32 v1, s12\nv_mov_b32 v2, s0\nglobal_store_dword v1, v2, s[8:9]";
    let code = assemble_with_scratch(target, &format!("{note}\n{body}"), 64 << 10);
    let agent = open(target, backends().last().unwrap(), 1);
    let buffers = [(); 2].map(|()| agent.allocate(4 * groups as usize).unwrap());
    let dispatch = bind(&agent, &code, Grid::new([64 * groups], [64]), &buffers);
    agent.create_queue(4).unwrap().run(&dispatch).unwrap();
    HashSet::<u32>::from_iter(buffers[0].to_vec()).len()
}

#[test]
fn long_groups_with_much_scratch_memory_are_resident_together_only_if_they_wait() {
    let count = "s_mov_b32 s12, 10000000\ntop: s_sub_u32 s12, s12, 1\ns_cbranch_scc0 top";
    assert!(scratch_areas(count, 40) <= 10);
    let delay = "s_mov_b32 s12, 100\ntop: s_sleep 63\ns_sub_u32 s12, s12, 1\ns_cbranch_scc0 top";
    assert!(scratch_areas(delay, 40) <= 10);
    let meet = "s_mov_b64 exec, 1\nv_mov_b32 v1, 0\nv_mov_b32 v2, 1\nglobal_atomic_add v1, v2, s[10:11]
        wait: global_load_dword v3, v1, s[10:11] glc\nv_cmp_gt_u32 vcc, 40, v3\ns_cbranch_vccnz wait";
    assert_eq!(scratch_areas(meet, 40), 40);
}

#[test]
fn a_spin_lock_excludes_a_holder_that_sleeps() {
    let body = "s_mov_b64 exec, 1\nv_mov_b32 v1, 0\nv_mov_b32 v2, 1
        acquire: global_atomic_swap v3, v1, v2, s[8:9] glc
        v_cmp_ne_u32 vcc, 0, v3
        s_cbranch_vccnz acquire
        global_load_dword v3, v1, s[10:11] glc
        s_sleep 1
        v_add_u32 v3, 1, v3
        global_store_dword v1, v3, s[10:11]
        global_atomic_swap v1, v1, s[8:9]";
    on_every_backend(body, Grid::new([4 * 128], [128]), [0, 8]);
}

#[test]
fn a_barrier_does_not_wait_for_waves_that_have_ended() {
    let body = "v_cmp_gt_u32 vcc, 64, v0\ns_cbranch_vccz stay\ns_endpgm
        stay: s_barrier\nv_mov_b32 v1, 0\nv_mov_b32 v2, 1\nglobal_atomic_add v1, v2, s[8:9]";
    on_every_backend(body, Grid::new([400], [200]), [2 * (200 - 64), 0]);
}

#[test]
fn an_endless_kernel_stops() {
    let target = "gfx900".parse().unwrap();
    let loops = [
        "top: s_branch top",
        "top: s_barrier\ns_branch top",
        "top: v_mov_b32 v0, 0\ns_barrier\ns_cbranch_execnz top",
        "s_getpc_b64 s[0:1]\ns_sleep 0\ns_setpc_b64 s[0:1]",
    ];
    for (backend, body) in backends().flat_map(|backend| loops.map(|body| (backend, body))) {
        let agent = open(target, backend, 2);
        let buffers = [(); 2].map(|()| agent.allocate(4).unwrap());
        let dispatch = bind(
            &agent,
            &assemble(target, body),
            Grid::new([4096], [128]),
            &buffers,
        );
        let queue = agent.create_queue(4).unwrap();
        let completion = queue.submit(&dispatch).unwrap();
        std::thread::sleep(Duration::from_millis(20));
        queue.stop();
        assert!(completion.wait().is_err(), "{backend:?}: {body}");
    }
}

#[test]
fn scratch_memory_is_linear_through_a_global_address() {
    let body = "s_mov_b64 exec, 1\nv_mov_b32 v0, s0\nv_mov_b32 v1, s1\nv_and_b32 v1, 0xffff, v1
        v_mov_b32 v2, 5\nv_mov_b32 v3, 6\nv_mov_b32 v4, 0
        flat_store_dwordx2 v[0:1], v[2:3]
        global_load_dword v5, v[0:1], off offset:4
        global_store_dword v[0:1], v2, off offset:12
        global_load_dwordx2 v[6:7], v[0:1], off offset:8
        s_waitcnt vmcnt(0) lgkmcnt(0)
        global_store_dword v4, v5, s[8:9]
        global_store_dword v4, v7, s[10:11]";
    on_every_backend(body, Grid::new([1], [1]), [6, 5]);
}

#[test]
fn a_wave_can_read_the_scratch_memory_of_another() {
    let body = "v_readfirstlane_b32 s12, v0\ns_mov_b64 exec, 1\nv_mov_b32 v4, 0
        s_cmp_eq_u32 s12, 0\ns_cbranch_scc0 reader
        s_and_b32 s1, s1, 0xffff\nv_mov_b32 v0, s0\nv_mov_b32 v1, s1\nv_mov_b32 v2, 9
        global_store_dword v[0:1], v2, off\nds_write_b64 v4, v[0:1]
        s_waitcnt vmcnt(0) lgkmcnt(0)\ns_barrier\ns_barrier\ns_endpgm
        reader: s_barrier\nds_read_b64 v[0:1], v4\ns_waitcnt lgkmcnt(0)
        global_load_dword v2, v[0:1], off\ns_waitcnt vmcnt(0)
        global_store_dword v4, v2, s[8:9]\ns_barrier";
    on_every_backend(body, Grid::new([128], [128]), [9, 0]);
}

#[test]
fn gds_past_the_part_that_m0_names_reads_zero_and_keeps_nothing() {
    let body = |m0: u32| {
        format!(
            "s_mov_b64 exec, 1\nv_mov_b32 v1, 0\nv_mov_b32 v2, 7\ns_mov_b32 m0, {m0}
            ds_add_u32 v1, v2 offset:4 gds
            ds_read_b32 v3, v1 offset:4 gds
            global_store_dword v1, v3, s[8:9]"
        )
    };
    for (m0, expected) in [(8, 7), (4, 0), (u32::MAX, 0)] {
        on_every_backend(&body(m0), Grid::new([1], [1]), [expected, 0]);
    }
}
