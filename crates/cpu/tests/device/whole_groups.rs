//! Code for a whole group makes guesses, and no wrong one may show.

use crate::{assemble, bind, eager_jits, open_with_engine};
use wavesmith_runtime::Grid;

const GROUPS: u32 = 40;
const ITEMS: u32 = 128;

/// Launches once for each input dword, and gives each launch's output and how many groups ran whole.
fn launches(body: &str, inputs: &[u32], check: impl Fn(u32, &[u32], u64)) {
    let target = "gfx900".parse().unwrap();
    let body = format!("v_lshl_add_u32 v9, s6, 7, v0\nv_lshlrev_b32 v10, 2, v9\n{body}");
    let code = assemble(target, &body);
    for setup in eager_jits() {
        let (agent, engine) = open_with_engine(target, setup, 1);
        let zeros = [0u32; (GROUPS * ITEMS) as usize];
        let buffers = [(); 2].map(|()| agent.buffer_from(&zeros).unwrap());
        let dispatch = bind(
            &agent,
            &code,
            Grid::new([GROUPS * ITEMS], [ITEMS]),
            &buffers,
        );
        let queue = agent.create_queue(4).unwrap();
        for &input in inputs {
            let before = engine.whole_groups();
            buffers[0].write(0, &zeros).unwrap();
            buffers[1].write(0, &[input]).unwrap();
            queue.run(&dispatch).unwrap();
            check(input, &buffers[0].to_vec(), engine.whole_groups() - before);
        }
    }
}

#[test]
fn a_loop_follows_its_count_from_launch_to_launch() {
    let body = "s_load_dword s12, s[10:11], 0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v1, 0
        top:\nv_add_u32 v1, v1, v9\ns_sub_u32 s12, s12, 1\ns_cbranch_scc0 top
        global_store_dword v10, v1, s[8:9]";
    launches(
        body,
        &[2, 3, 2, 0, 5, 7, 5000, 3],
        |count, output, whole| {
            let expected = (0..GROUPS * ITEMS).map(|id| id * (count + 1));
            assert!(output.iter().copied().eq(expected), "with {count}");
            match count {
                2 => assert_eq!(whole, GROUPS.into()),
                5000 => assert_eq!(whole, 0),
                _ => assert!(count != 3 || whole > 0),
            }
        },
    );
}

#[test]
fn a_group_that_is_declined_has_done_nothing() {
    let body = "s_load_dword s12, s[10:11], 0\ns_waitcnt lgkmcnt(0)\nv_mov_b32 v1, 1
        global_atomic_add v10, v1, s[8:9]\ns_barrier
        v_cmp_gt_u32 vcc, s12, v9\ns_and_saveexec_b64 s[20:21], vcc
        global_atomic_add v10, v1, s[8:9]";
    launches(body, &[4000], |limit, output, whole| {
        let expected = (0..GROUPS * ITEMS).map(|id| 1 + u32::from(id < limit));
        assert!(output.iter().copied().eq(expected));
        assert!((1..GROUPS.into()).contains(&whole));
    });
}

#[test]
fn a_scalar_load_sees_what_another_wave_stored_before_a_barrier() {
    let body = "s_lshl_b32 s12, s6, 9\nv_cmp_eq_u32 vcc, 64, v0\ns_and_saveexec_b64 s[20:21], vcc
        v_mov_b32 v1, s12\nglobal_store_dword v1, v9, s[8:9]\ns_mov_b64 exec, s[20:21]
        s_waitcnt vmcnt(0)\ns_barrier\ns_load_dword s13, s[8:9], s12\ns_waitcnt lgkmcnt(0)\ns_barrier
        v_mov_b32 v1, s13\nglobal_store_dword v10, v1, s[8:9]";
    launches(body, &[0], |_, output, whole| {
        let expected = (0..GROUPS * ITEMS).map(|id| id / ITEMS * ITEMS + 64);
        assert!(output.iter().copied().eq(expected));
        assert_eq!(whole, GROUPS.into());
    });
}

#[test]
fn each_wave_keeps_its_own_scratch_memory() {
    let body = "buffer_store_dword v9, off, s[0:3], 0\ns_barrier
        buffer_load_dword v1, off, s[0:3], 0\ns_waitcnt vmcnt(0)\nglobal_store_dword v10, v1, s[8:9]";
    launches(body, &[0], |_, output, _| {
        assert!(output.iter().copied().eq(0..GROUPS * ITEMS));
    });
}
