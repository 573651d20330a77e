//! In strict mode, a load's result may be touched only after its wait.

use crate::{assemble, bind, open};
use wavesmith_cpu::Backend;
use wavesmith_runtime::Grid;

/// Runs two waves, and gives their instruction count or the fault.
fn run(target: &str, body: &str) -> Result<u64, String> {
    let target = target.parse().unwrap();
    let agent = open(target, Backend::Strict, 1);
    let buffers = [(); 2].map(|()| agent.buffer_from(&[0u32; 256]).unwrap());
    let code = assemble(target, &body.replace(';', "\n"));
    let dispatch = bind(&agent, &code, Grid::new([128], [64]), &buffers);
    let queue = agent.create_queue(4).unwrap();
    queue.run(&dispatch).map_err(|error| error.to_string())?;
    Ok(queue.instructions())
}

#[test]
fn a_wait_must_be_strong_enough() {
    let loads = "global_load_dword v1, v0, s[8:9]; global_load_dword v2, v0, s[8:9]";
    let flat = |high| {
        format!(
            "s_mov_b64 s[20:21], {high}; v_mov_b32 v2, s20; v_mov_b32 v3, s21; flat_load_dword v1, v[2:3]; s_waitcnt vmcnt(0)"
        )
    };
    // The second load to LDS may stay unfinished, since its bytes are not read.
    let fills = "v_mov_b32 v1, 0; s_mov_b32 m0, 0; global_load_dword v1, s[8:9] lds; s_mov_b32 m0, 256; global_load_dword v1, s[8:9] lds";
    let indexed = "s_load_dword s21, s[8:9], 0; s_mov_b32 m0, 1";
    #[rustfmt::skip]
    let cases = [
        (loads, "s_waitcnt vmcnt(1)", "v_mov_b32 v3, v1", "v1 is read before `global_load_dword v1"),
        (loads, "s_waitcnt vmcnt(0)", "s_waitcnt vmcnt(1); v_mov_b32 v2, 0", "needs `s_waitcnt vmcnt(0)`"),
        ("ds_write_b32 v0, v0", "s_waitcnt lgkmcnt(0)", "s_barrier", "a barrier is reached"),
        (&flat("src_shared_base"), "s_waitcnt lgkmcnt(0)", "v_mov_b32 v3, v1", "lgkmcnt(0)"),
        (fills, "s_waitcnt vmcnt(1)", "ds_read_b32 v3, v1", "LDS is used before"),
        (indexed, "s_waitcnt lgkmcnt(0)", "s_movrels_b32 s30, s20", "s21 is read"),
    ];
    for (before, wait, after, message) in cases {
        run("gfx900", &format!("{before}; {wait}; {after}")).unwrap();
        let fault = run("gfx900", &format!("{before}; {after}")).unwrap_err();
        assert!(fault.contains(message), "{fault}");
    }
    run("gfx900", &format!("{}; v_mov_b32 v3, v1", flat("s[8:9]"))).unwrap();
}

#[test]
fn each_wave_counts_its_instructions() {
    let body = "s_mov_b32 s20, 9; 1: s_sub_u32 s20, s20, 1; s_cbranch_scc0 1b";
    // The wrapper has four, and the loop makes ten passes.
    assert_eq!(run("gfx803", body), Ok(2 * (4 + 1 + 10 * 2)));
}
