mod runs;

use super::{Folder, REDUCE, example, plain};
use crate::{ADD, root};

/// Each finding as its kind and its lines, then all of their text.
#[track_caller]
fn found(source: &str, options: &str) -> (String, String) {
    let report = Folder::new().json("check", source, options);
    let findings = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| {
            let lines = finding["instructions"]
                .as_array()
                .unwrap()
                .iter()
                .map(|party| format!(" {}", party["line"]));
            format!(
                "{}{}",
                finding["kind"].as_str().unwrap(),
                String::from_iter(lines)
            )
        });
    (findings.collect::<Vec<_>>().join(", "), report.to_string())
}

#[track_caller]
fn expect(source: &str, options: &str, summary: &str, part: &str) {
    let (findings, text) = found(source, options);
    assert!(
        findings == summary && text.contains(part),
        "expected `{summary}` with `{part}`: {text}\n{source}"
    );
}

#[test]
fn the_code_alone() {
    const LOAD: &str = "s_load_dwordx2 s[4:5], s[0:1], 0";
    for (target, code, summary, part) in [
        (
            "gfx900",
            format!("{LOAD}; v_mov_b32 v1, s4"),
            "missing wait 6 5",
            "s_waitcnt lgkmcnt(0)",
        ),
        (
            "gfx900",
            format!(
                "{LOAD}; s_cmp_eq_u32 s2, 0; s_cbranch_scc1 1f; s_waitcnt 0; 1: v_mov_b32 v1, s4"
            ),
            "missing wait 9 5",
            "",
        ),
        (
            "gfx900",
            "ds_read_b32 v1, v0; ds_read_b32 v2, v0; s_waitcnt lgkmcnt(1); v_mov_b32 v3, v1".into(),
            "",
            "",
        ),
        (
            "gfx900",
            "ds_read_b32 v1, v0; ds_read_b32 v2, v0; s_waitcnt lgkmcnt(1); v_mov_b32 v3, v2".into(),
            "missing wait 8 6 7",
            "too weak",
        ),
        // Right for the first pass only.
        (
            "gfx900",
            "v_mov_b32 v1, 0; 1: v_mov_b32 v2, v1; ds_read_b32 v1, v0; s_cbranch_execnz 1b".into(),
            "missing wait 6 7",
            "",
        ),
        (
            "gfx900",
            format!(
                "{LOAD}; s_getpc_b64 s[6:7]; s_add_u32 s6, s6, 16; s_addc_u32 s7, s7, 0; s_setpc_b64 s[6:7]; s_endpgm; v_mov_b32 v1, s4"
            ),
            "missing wait 11 5",
            "",
        ),
        (
            "gfx900",
            format!(
                "s_call_b64 s[6:7], 1f; s_endpgm; 1: {LOAD}; v_mov_b32 v1, s4; s_setpc_b64 s[6:7]"
            ),
            "missing wait 8 7",
            "",
        ),
        // The Vega manual asks for four wait states.
        (
            "gfx900",
            "v_readfirstlane_b32 s4, v0; s_nop 0; v_readlane_b32 s5, v0, s4".into(),
            "hazard 7 5",
            "s_nop 2",
        ),
        (
            "gfx900",
            "v_readfirstlane_b32 s4, v0; s_nop 3; v_readlane_b32 s5, v0, s4".into(),
            "",
            "",
        ),
        // LLVM parts these, since a replay of the clause would store the loaded value.
        (
            "gfx900:xnack+",
            "v_mov_b32 v1, 0; v_mov_b32 v3, 0; flat_store_dword v[0:1], v3; flat_load_dword v2, v[0:1]; flat_load_dword v3, v[0:1]".into(),
            "hazard 9 7",
            "replay",
        ),
        (
            "gfx900",
            "v_add_u32 v1, v0, v5; v_add_u32 v2, v1, v1; ds_write_b32 v0, v2".into(),
            "unset register 5",
            "v5 is read",
        ),
        (
            "gfx900",
            "v_add_u32 v1, s3, v0; ds_write_b32 v0, v1".into(),
            "unset register 5",
            "s3 is read",
        ),
        (
            "gfx900",
            "1: v_add_u32 v1, v1, v0; s_cbranch_execnz 1b; ds_write_b32 v0, v1".into(),
            "unset register 5",
            "v1 is read",
        ),
        (
            "gfx900",
            "flat_load_dword v2, v[0:1]".into(),
            "unset register 5",
            "v1 is read",
        ),
        (
            "gfx900",
            "v_mov_b32 v2, v5; v_xor_b32 v1, v1, v1; v_add_u32 v1, v1, v0; ds_write_b32 v0, v1".into(),
            "",
            "",
        ),
        (
            "gfx803",
            "ds_write_b32 v0, v0".into(),
            "unset M0 5",
            "s_mov_b32 m0, -1",
        ),
        (
            "gfx803",
            "s_mov_b32 m0, -1; ds_write_b32 v0, v0".into(),
            "",
            "",
        ),
        (
            "gfx900",
            "s_load_dword s4, s[0:1], 8".into(),
            "wrong metadata 5",
            "offset 8",
        ),
        (
            "gfx900",
            "scratch_store_dword v0, v0, off".into(),
            "wrong descriptor 5",
            "scratch",
        ),
        (
            "gfx900",
            ".long 0xffffffff".into(),
            "illegal instruction null",
            "",
        ),
        ("gfx900", "s_sendmsg sendmsg(MSG_INTERRUPT)".into(), "", ""),
        // Clang leaves this, since it sees only five instructions back.
        ("gfx900", format!("v_mov_b32 v1, 0; v_mov_b32 v2, 0; flat_load_dword v3, v[1:2]; {}flat_load_dword v2, v[0:1]", "flat_load_dword v4, v[0:1]; ".repeat(5)), "", ""),
        // AMD's example of a reduction has no-ops only before the second of these.
        ("gfx803", "v_mov_b32 v1, 0; v_add_f32 v1, v0, v1 row_shr:2".into(), "", ""),
        ("gfx803", "v_mov_b32 v1, 0; v_add_f32 v1, v1, v1 row_shr:4".into(), "hazard 6 5", "s_nop 1"),
        // MIOpen sets registers so, and aiter computes addresses that it never uses.
        ("gfx900", "s_cmp_eq_u32 s2, 0; s_cmovk_i32 s6, 5; s_cmp_lg_u32 s2, 0; s_cmovk_i32 s6, 9; v_mov_b32 v1, s6; ds_write_b32 v0, v1".into(), "", ""),
        ("gfx900", "v_add_u32 v1, v0, v5; v_add_u32 v2, v1, v1".into(), "", ""),
        ("gfx900", "ds_write_b32 v0, v0; s_barrier".into(), "", "a barrier is reached"),
        ("gfx1010:wave64", "s_inst_prefetch 1".into(), "erratum 5", "hang"),
        ("gfx900", "s_endpgm; .long 0xffffffff".into(), "", ""),
    ] {
        expect(&plain(&code), &format!("--target {target}"), summary, part);
    }
}

#[test]
fn a_descriptor_that_is_too_small_for_its_code() {
    let (gfx900, gfx90a) = ("--target gfx900", "--target gfx90a");
    let wide = plain("v_mov_b32 v16, v0");
    expect(
        &wide,
        gfx900,
        "wrong descriptor 5",
        "uses 17 VGPRs, and the descriptor gives it 16",
    );
    let folder = Folder::new();
    folder.write("k.s", wide);
    let output = folder
        .command("run k.s --target gfx900 --grid 1 --arg out:u32x1")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("--no-check runs it anyway"));

    let with_offset =
        |code| plain(code).replace(".end_amdhsa", ".amdhsa_accum_offset 8\n.end_amdhsa");
    expect(&with_offset("v_mov_b32 v12, v0"), gfx90a, "", "");
    let in_turn = "v_mov_b32 v9, v0; v_accvgpr_write_b32 a1, v9; v_accvgpr_read_b32 v1, a1";
    expect(&with_offset(in_turn), gfx90a, "", "");
    let at_once = "v_mov_b32 v9, v0; v_accvgpr_write_b32 a1, v0; v_mov_b32 v1, v9";
    expect(
        &with_offset(at_once),
        gfx90a,
        "wrong descriptor 7",
        "v9 and a1",
    );
}

#[test]
fn metadata_that_contradicts_the_rest() {
    for (code, before, after, summary, part) in [
        (
            "",
            "fixed_size: 1024",
            "fixed_size: 8",
            "wrong metadata",
            "1024 bytes of LDS",
        ),
        (
            "",
            ".offset: 0",
            ".offset: 4",
            "wrong metadata",
            "up to byte 12",
        ),
        (
            "",
            "{amdhsa.v",
            "{amdhsa.target: amdgcn-amd-amdhsa--gfx906, amdhsa.v",
            "wrong metadata",
            "gfx906",
        ),
        (
            "",
            "kernels: [",
            "kernels: [{.name: j, .symbol: j.kd}, ",
            "wrong metadata",
            "no such kernel",
        ),
        ("", "kernarg_size 8", "kernarg_size 0", "", ""),
        // As many waves fit with 16 VGPRs as with 4, but not with 100.
        (
            "v_mov_b32 v15, v0",
            "vgpr_count: 16",
            "vgpr_count: 4",
            "",
            "",
        ),
        (
            "v_mov_b32 v99, v0",
            "free_vgpr 16",
            "free_vgpr 100",
            "wrong metadata 5",
            "is 16, and the code uses 100",
        ),
    ] {
        expect(
            &plain(code).replace(before, after),
            "--target gfx900",
            summary,
            part,
        );
    }
}

#[test]
fn the_examples_have_no_finding() {
    expect(&example("reduce.s"), REDUCE, "", "");
    expect(&example("vector_add.s"), ADD, "", "");
    let sum = example("language/sum.s");
    for target in ["gfx600", "gfx803", "gfx942", "gfx1100", "gfx1201"] {
        expect(
            &sum,
            &format!(
                "--target {target} --grid 1024 --arg out:u32x1 --arg range:u32x1000 --arg 1000"
            ),
            "",
            "",
        );
    }
    for target in ["gfx700", "gfx90a", "gfx1030", "gfx1201"] {
        let include = root().join("examples");
        expect(
            &example("groestl_search.s"),
            &format!("--target {target} -I {}", include.display()),
            "",
            "",
        );
    }
}

#[test]
fn run_refuses_a_source_that_lacks_a_wait() {
    let folder = Folder::new();
    folder.write(
        "add.s",
        example("vector_add.s").replacen("s_waitcnt lgkmcnt(0)", "", 1),
    );
    folder.fails(
        &format!("run add.s {ADD}"),
        1,
        &["missing wait", "add.s:23", "add.s:18", "--no-check"],
    );
    assert_eq!(
        folder.succeeds(&format!("run add.s {ADD} --no-check")),
        "11.0 22.0 33.0 44.0\n"
    );
    folder.fails(
        &format!("run add.s {ADD} --no-check --device strict"),
        1,
        &["missing wait"],
    );
}

/// The body starts on line 5.
fn launched(body: &str, grid: u32, summary: &str, part: &str) {
    let source = format!(
        ".include \"wavesmith/persistent.inc\"\nkernel k(data: *u32, bytes: *u8) group(128) {{\nlds tile[128]\nvector x = local_id.x\n{}\n}}",
        body.replace("; ", "\n")
    );
    for target in ["gfx700", "gfx900", "gfx1100:wave64"] {
        let options = format!(
            "--target {target} --grid {grid} --arg out:u32x1024 --arg out:u8x1024 --timeout 60"
        );
        expect(&source, &options, summary, part);
    }
}

#[test]
fn races() {
    let swap = |barrier| {
        format!(
            "store tile[x], x; {barrier}; v_xor_b32 x, 64, x; load x, tile[x]; store data[global_id.x], x"
        )
    };
    launched(&swap("barrier"), 256, "", "");
    launched(
        &swap(""),
        256,
        "LDS race 5 8",
        "lane 0 of wave 1 of work-group [0, 0, 0]",
    );
    launched(
        "store tile[x], x; barrier; load x, tile[0]; barrier; store tile[local_id.x], 9",
        128,
        "",
        "",
    );
    launched(
        "store tile[x], x; barrier; load x, tile[0]; store tile[local_id.x], 9",
        128,
        "LDS race 8 7",
        "",
    );
    launched(
        "store data[x], global_id.x",
        256,
        "global race 5 5",
        "work-group [1, 0, 0]",
    );
    launched("store data[0], 7", 256, "", "");
    launched("atomic_add data[0], x", 256, "", "");
    launched(
        "atomic_add data[0], x; load x, data[0]",
        256,
        "global race 5 6",
        "",
    );
    launched(
        "store data[global_id.x], 1; barrier; load x, data[x]",
        256,
        "global race 7 5",
        "any order",
    );
    // The two waves take turns within each dword.
    launched(
        "vector b: u8 = 1; v_and_b32 x, 63, x; shl x, x, 1; vector w; shr w, local_id.x, 6; add x, x, w; store bytes[x], b",
        128,
        "",
        "",
    );
}

#[test]
fn a_global_barrier_and_a_lock_order_groups() {
    launched(
        "store data[global_id.x + 2], 1; grid_barrier data, 4; load x, data[x + 2]",
        256,
        "",
        "",
    );
    let locked = "if lane_id == 0 {; vector old; do {; atomic_swap old, data[0], 1; } while old != 0; fence; \
                  load x, data[1]; add x, x, 1; store data[1], x; fence; store data[0], 0; }";
    launched(locked, 256, "", "");
    let unfenced = locked.replacen("fence", "", 1);
    launched(&unfenced, 256, "missing acquire 11 13 15", "stale");
}

#[test]
fn barriers_deadlock_and_range() {
    launched(
        "if x < 64 {; barrier; }",
        128,
        "mismatched barrier 6 8",
        "have ended",
    );
    launched(
        "if x < 64 {; barrier; } else {; barrier; }",
        128,
        "mismatched barrier 6 8",
        "different barriers",
    );
    launched(
        "store data[x + 1000], x",
        128,
        "out of range 5",
        "work-item [24, 0, 0]",
    );
    let polls = "kernel k(flag: *u32) {\nvector x\ndo {\nload x, flag[0] glc\n} while x == 0\n}";
    let (summary, text) = found(
        polls,
        "--target gfx900 --grid 512 --group 128 --arg out:u32x1",
    );
    assert!(
        summary.starts_with("deadlock") && text.contains("and 7 more"),
        "{text}"
    );
    let counts = "kernel k() {\nscalar n = 0\ndo {\ns_sleep 1\nadd n, n, 1\n} while n < 10000\n}";
    expect(counts, "--target gfx900 --grid 64", "", "");
}

/// The kinds of finding in a run of two waves, whose instructions get no waits but their own.
fn kinds_in_run(target: &str, body: &str) -> String {
    let body = body.replace("; ", "\n");
    let source = format!(
        "kernel k(a: *u32) group(128) {{
            lds t[512]
            vector own, other, x
            scalar first
            shl own, local_id.x, 2
            v_xor_b32 other, 256, own
            v_readfirstlane_b32 first, own
            store t[local_id.x], 0
            barrier
            manual {{\n{body}\n}}
        }}"
    );
    let (mut findings, _) = found(
        &source,
        &format!("--target {target} --grid 128 --arg range:u32x128"),
    );
    findings.retain(|letter| !letter.is_ascii_digit());
    findings.trim().into()
}

#[test]
fn an_lds_access_counts_until_it_is_waited_for() {
    let fill = "s_mov_b32 m0, first; s_nop 0; global_load_lds_dword own, a";
    let later_fill = "s_add_u32 m0, first, 512; s_nop 0; global_load_lds_dword own, a";
    for (body, expected) in [
        (format!("{fill}; ds_read_b32 x, own"), "missing wait"),
        (format!("{fill}; {later_fill}; s_waitcnt vmcnt(1); ds_read_b32 x, own"), ""),
        (format!("{fill}; s_waitcnt vmcnt(0); ds_read_b32 x, other"), "LDS race"),
        (format!("{fill}; s_barrier; s_waitcnt vmcnt(0); ds_read_b32 x, other"), "LDS race"),
        (format!("{fill}; s_waitcnt vmcnt(0); {later_fill}; s_barrier; ds_read_b32 x, other"), ""),
        ("ds_write_b32 own, own; s_barrier; ds_read_b32 x, other".into(), "LDS race"),
        ("ds_write_b32 own, own offset:512; s_barrier; ds_read_b32 x, other".into(), ""),
        ("ds_write_b32 own, own; s_barrier; s_waitcnt lgkmcnt(0); s_barrier; ds_read_b32 x, other".into(), ""),
    ] {
        assert_eq!(kinds_in_run("gfx942", &body), expected, "{body}");
    }
}

#[test]
fn errata_that_depend_on_an_address() {
    let negative = "v_mov_b32 x, -4; ds_read_b32 x, x offset:4";
    assert!(kinds_in_run("gfx600", negative).starts_with("erratum"));
    let misaligned = "v_mov_b32 x, 4; ds_read_b64 v[8:9], x";
    assert_eq!(kinds_in_run("gfx1010", misaligned), "erratum");
    assert_eq!(kinds_in_run("gfx1030", misaligned), "");
}

#[test]
fn an_index_past_its_own_lds_array() {
    let source = |index: &str| {
        format!("kernel k() group(64) {{\nlds first[64], second[64]\nstore first[{index}], 1\n}}")
    };
    let options = "--target gfx942 --grid 64";
    expect(
        &source("local_id.x + 1"),
        options,
        "out of range 3",
        "4 bytes at offset 256 are not all within `first`",
    );
    expect(&source("63 - local_id.x"), options, "", "");
}

#[test]
fn a_grid_that_counts_groups_gets_a_warning() {
    let folder = Folder::new();
    folder.write("k.s", "kernel k() group(64) {\nlds tile[64]\n}");
    for (grid, is_short) in [(4, true), (256, false)] {
        let mut run = folder.command(&format!("run k.s --target gfx942 --grid {grid}"));
        let errors = String::from_utf8(run.output().unwrap().stderr).unwrap();
        assert_eq!(
            errors.contains("--grid counts work-items"),
            is_short,
            "{errors}"
        );
    }
}
