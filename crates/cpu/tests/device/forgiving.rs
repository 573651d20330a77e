//! A forgiving device gives what the manuals say of a chip, where others report a fault.

use crate::{LDS_BYTES, SCRATCH_BYTES, assemble, backends, bind, device};
use wavesmith_runtime::{Agent, Grid};

/// Runs four waves on each back end, and compares what each work-item leaves in `v2`.
fn gives(target: &str, body: &str, expected: impl Fn(u32) -> u32) {
    let outcomes = run(target, body);
    let expected = Ok((0..256).map(expected).collect());
    outcomes.for_each(|outcome| assert_eq!(outcome, expected, "{body}"));
}

fn run(target: &str, body: &str) -> impl Iterator<Item = Result<Vec<u32>, String>> {
    let target = target.parse().unwrap();
    let store = "s_mov_b32 s10, 1024\ns_mov_b32 s11, 0x27fac\nv_lshlrev_b32 v1, 2, v0
        buffer_store_dword v2, v1, s[8:11], 0 offen";
    let code = assemble(target, &format!("v_mov_b32 v2, -1\n{body}\n{store}"));
    backends().map(move |setup| {
        let agent = Agent::new(device(target, setup, 1).0.forgiving());
        let buffers = [(); 2].map(|()| agent.buffer_from(&[0u32; 256]).unwrap());
        let dispatch = bind(&agent, &code, Grid::new([512], [256]), &buffers);
        let ran = agent.create_queue(4).unwrap().run(&dispatch);
        ran.map_err(|error| error.to_string())?;
        Ok(buffers[0].to_vec())
    })
}

#[test]
fn lds_out_of_range_reads_zero_and_drops_writes() {
    let fill = "v_mul_u32_u24 v1, 16, v0\nds_write_b32 v1, v0 offset:12";
    let below = |end: u32| move |item: u32| if 16 * item < end { item } else { 0 };
    for read in [
        "ds_read_b32 v2, v1 offset:12",
        "ds_read_b128 v[4:7], v1\nv_mov_b32 v2, v7",
        "ds_add_rtn_u32 v2, v1, v0 offset:12",
    ] {
        gives("gfx900", &format!("{fill}\n{read}"), below(LDS_BYTES));
        let bounded = format!("{fill}\ns_mov_b32 m0, 64\n{read}");
        gives("gfx803", &bounded, below(64));
    }
    gives("gfx900", "v_not_b32 v1, v0\nds_read_u8 v2, v1", |_| 0);
}

/// rocPRIM's `adjacent_find` has this race. A chip's waves leave a barrier together, so it is harmless.
#[test]
fn all_waves_read_a_shared_value_before_the_first_work_item_replaces_it() {
    let as_first = |value| {
        format!(
            "v_cmp_eq_u32 vcc, 0, v0\ns_and_saveexec_b64 s[20:21], vcc
            v_mov_b32 v3, {value}\nds_write_b32 v1, v3\ns_mov_b64 exec, s[20:21]"
        )
    };
    let read = "s_barrier\nds_read_b32 v2, v1";
    let body = ["v_mov_b32 v1, 0", &as_first(7), read, &as_first(8)].join("\n");
    gives("gfx900", &body, |_| 7);
}

#[test]
fn lds_comes_in_whole_blocks() {
    let body = "v_mul_u32_u24 v1, 16, v0\nds_write_b32 v1, v0\nds_read_b32 v2, v1";
    let end = LDS_BYTES.next_multiple_of(1280);
    gives("gfx950", body, |item| item * u32::from(16 * item < end));
}

#[test]
fn a_load_past_scratch_memory_passes_and_a_store_does_not() {
    let place = format!("off, s[0:3], 0 offset:{SCRATCH_BYTES}");
    gives("gfx900", &format!("buffer_load_dword v3, {place}"), |_| {
        u32::MAX
    });
    for outcome in run("gfx900", &format!("buffer_store_dword v2, {place}")) {
        assert!(outcome.unwrap_err().contains("scratch address"));
    }
}

#[test]
fn the_memory_of_the_host_stays_out_of_reach() {
    for outcome in run(
        "gfx900",
        "v_mov_b32 v1, 0x10000000\nglobal_load_dword v2, v1, s[8:9]",
    ) {
        assert!(outcome.unwrap_err().contains("invalid read"));
    }
}
