//! Expected waits and wait states are those of sections 4.4 and 4.5 of AMD's Vega manual.

mod common;

use common::steps;
use wavesmith_flow::*;

#[test]
fn waits_are_the_weakest_that_hold_on_every_path() {
    let load = |register| format!("global_load_dword v{register}, v[8:9], off");
    let (first, second) = (load(0), load(1));
    #[rustfmt::skip]
    let cases = [
        ("gfx900", format!("{first}; {second}; v_not_b32 v2, v0; v_not_b32 v2, v1"), "2: vmcnt(1) for 0, 3: vmcnt(0) for 1"),
        ("gfx900", format!("{first}; s_cbranch_scc1 2; {second}; v_not_b32 v2, v0"), "3: vmcnt(0) for 0"),
        ("gfx900", format!("v_not_b32 v2, v0; {first}; {second}; s_cbranch_scc1 -6"), "0: vmcnt(1) for 1"),
        ("gfx900", format!("{first}; {first}; v_mov_b32 v0, 0"), "2: vmcnt(0) for 1"),
        ("gfx900", format!("{first}; {second}; s_waitcnt vmcnt(1); v_not_b32 v2, v0"), ""),
        ("gfx900", "s_load_dword s2, s[0:1]; s_load_dword s3, s[0:1]; s_not_b32 s2, s2".into(), "2: lgkmcnt(0) for 0"),
        ("gfx900", "ds_read_b32 v0, v8; s_load_dword s2, s[0:1]; ds_read_b32 v1, v8; v_not_b32 v2, v0".into(), "3: lgkmcnt(1) for 0"),
        ("gfx900", "ds_write_b32 v0, v1; s_barrier".into(), "1: lgkmcnt(0) for 0"),
        ("gfx803", "flat_load_dword v0, v[8:9]; flat_load_dword v1, v[8:9]; v_not_b32 v2, v0".into(), "2: vmcnt(0) for 0, 2: lgkmcnt(0) for 0"),
        ("gfx803", "flat_load_dword v0, v[8:9]; s_waitcnt vmcnt(0); v_not_b32 v2, v0".into(), "2: lgkmcnt(0) for 0"),
        ("gfx600", "buffer_store_dword v0, off, s[0:3], 0; v_mov_b32 v0, 0".into(), "1: expcnt(0) for 0"),
        ("gfx700", "buffer_store_dword v0, off, s[0:3], 0; v_mov_b32 v0, 0".into(), ""),
        ("gfx900", format!("ds_read_b32 v0, v8; {}v_not_b32 v2, v0", "ds_write_b32 v8, v8; ".repeat(20)), "21: lgkmcnt(14) for 0"),
    ];
    for (target, text, expected) in cases {
        let (target, steps, graph) = steps(target, &text);
        let describe = |(at, need): &(usize, Need)| {
            let name = need.counter.name();
            format!("{at}: {name}({}) for {}", need.count, need.source)
        };
        let found = missing_waits(target, &steps, &graph);
        let found: Vec<_> = found.iter().map(describe).collect();
        assert_eq!(found.join(", "), expected, "{text}");
    }
}

#[test]
fn hazards_name_both_instructions_and_what_is_missing() {
    #[rustfmt::skip]
    let cases = [
        ("gfx803", "v_readfirstlane_b32 s4, v0; buffer_load_dword v0, off, s[0:3], s4", Some((0, 1, 5))),
        ("gfx803", "v_readfirstlane_b32 s4, v0; s_nop 2; buffer_load_dword v0, off, s[0:3], s4", Some((0, 2, 2))),
        ("gfx803", "v_readfirstlane_b32 s4, v0; s_nop 4; buffer_load_dword v0, off, s[0:3], s4", None),
        ("gfx803", "v_readfirstlane_b32 s4, v0; s_cbranch_scc1 1; s_nop 7; v_readlane_b32 s0, v0, s4", Some((0, 3, 3))),
        ("gfx900", "v_mov_b32 v0, 0; v_mov_b32 v1, v0 row_shr:1", Some((0, 1, 2))),
        ("gfx900", "v_cmpx_eq_u32 vcc, 0, v0; v_mov_b32 v1, v0 row_shr:1", Some((0, 1, 5))),
        ("gfx600", "v_cmp_eq_u32 vcc, 0, v0; v_div_fmas_f32 v0, v1, v2, v3", Some((0, 1, 4))),
        ("gfx900", "s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0; s_getreg_b32 s0, hwreg(HW_REG_MODE)", Some((0, 1, 2))),
        ("gfx900", "global_store_dwordx4 v[4:5], v[0:3], off; v_mov_b32 v2, 0", Some((0, 1, 1))),
        ("gfx900", "global_store_dwordx2 v[4:5], v[0:1], off; v_mov_b32 v1, 0", None),
        ("gfx900", "s_mov_b32 m0, 0; s_movrels_b32 s0, s1", Some((0, 1, 1))),
        ("gfx900", "s_mov_b32 m0, 0; s_sendmsg sendmsg(MSG_INTERRUPT)", Some((0, 1, 1))),
        ("gfx900", "s_load_dword s2, s[0:1]; s_load_dword s0, s[4:5]", Some((0, 1, 1))),
        ("gfx900:xnack-", "s_load_dword s2, s[0:1]; s_load_dword s0, s[4:5]", None),
    ];
    for (target, text, expected) in cases {
        let (target, steps, graph) = steps(target, text);
        let found = missing_wait_states(target, &steps, &graph);
        let found: Vec<_> = found
            .iter()
            .map(|h| (h.first, h.second, h.missing))
            .collect();
        assert_eq!(found, Vec::from_iter(expected), "{text}");
    }
}

fn is_v1_live_before(index: u32, text: &str) -> bool {
    let (target, steps, graph) = steps("gfx900", text);
    let ranges = Liveness::new(target, &steps, &graph, RegisterSet::default()).ranges();
    let v1 = Register::new(File::Vector, 1);
    (ranges.iter()).any(|range| range.register == v1 && range.slots.contains(&(2 * index)))
}

#[test]
fn a_masked_write_leaves_the_other_lanes_alive() {
    let masked = "v_mov_b32 v1, 1; s_and_saveexec_b64 s[0:1], vcc; v_mov_b32 v1, 2";
    let rejoined = format!("{masked}; s_or_b64 exec, exec, s[0:1]; v_mov_b32 v2, v1");
    assert!(is_v1_live_before(2, &rejoined));
    assert!(!is_v1_live_before(0, &rejoined));
    assert!(!is_v1_live_before(
        2,
        &format!("{masked}; v_mov_b32 v2, v1")
    ));
    assert!(is_v1_live_before(
        2,
        &format!("{masked}; v_readlane_b32 s2, v1, 0")
    ));
    assert!(is_v1_live_before(
        0,
        &format!("{masked}; s_mov_b64 exec, -1; v_mov_b32 v2, v1")
    ));
}

#[test]
fn a_read_must_follow_a_write_on_every_path() {
    let text = "s_mov_b32 s0, 0; s_cbranch_scc1 1; s_mov_b32 s1, 0; s_add_u32 s0, s0, s1";
    let (_, steps, graph) = steps("gfx900", text);
    let (s0, mut unset) = (Register::new(File::Scalar, 0), RegisterSet::default());
    unset.insert(s0.span(2));
    assert_eq!(unset_reads(&steps, &graph, unset), [(3, s0.plus(1))]);
}

#[test]
fn loops_nest() {
    let text = "s_nop 0; s_nop 0; s_nop 0; s_cbranch_scc1 -2; s_cbranch_scc0 -4; s_endpgm";
    let loops = Loops::of(&steps("gfx900", text).2);
    let all: Vec<_> = loops.all.iter().map(|l| (l.header, l.parent)).collect();
    assert_eq!(all, [(2, Some(1)), (1, None)]);
    assert_eq!(loops.of_block, [None, Some(1), Some(0), Some(1), None]);
}
