mod timing;

use super::{Folder, REDUCE, example, plain};
use serde_json::json;

/// The figures are those of the occupancy table of GCN: 84 VGPRs allow 3 waves, and 64 allow 4.
#[test]
fn occupancy_and_what_would_raise_it() {
    let source = |highest: u32, lds: u32| {
        format!(
            "kernel k() group(256) {{\nlds tile[{lds}]\nv_mov_b32 v{highest}, 0\nstore tile[0], v{highest}\n}}"
        )
    };
    for (highest, lds, waves, limits, advice) in [
        (
            86,
            1,
            2,
            json!(["VGPRs"]),
            json!("3 VGPRs fewer gives 3 waves"),
        ),
        (
            64,
            1,
            3,
            json!(["VGPRs"]),
            json!("1 VGPR fewer gives 4 waves"),
        ),
        (23, 1, 10, json!([]), json!(null)),
        (
            23,
            8193,
            1,
            json!(["LDS"]),
            json!("4 bytes of LDS fewer gives 2 waves"),
        ),
    ] {
        let kernel =
            &Folder::new().json("analyze", &source(highest, lds), "--target gfx803")["kernels"][0];
        let found = [
            "vgprs",
            "lds_bytes",
            "waves_per_simd",
            "limited_by",
            "advice",
        ]
        .map(|key| kernel[key].clone());
        assert_eq!(
            found,
            [
                json!(highest + 1),
                json!(4 * lds),
                json!(waves),
                limits,
                advice
            ]
        );
    }
}

/// CLRX's timings give 16 cycles to `v_mul_lo_u32` and `v_sqrt_f32`, and 32 to `v_add_f64` on Fiji.
#[test]
fn live_registers_loops_and_cycles() {
    let code = "v_mov_b32 v1, 1; 1: v_mul_lo_u32 v2, v0, v1; 2: v_sqrt_f32 v2, v2; s_cbranch_execz 2b; s_cbranch_execz 1b; \
                v_add_f64 v[0:1], v[1:2], v[1:2]";
    let kernel =
        &Folder::new().json("analyze", &plain(code), "--target fiji --listing")["kernels"][0];
    let column = |list: &str, key: &str| {
        Vec::from_iter(
            kernel[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|row| row[key].as_u64().unwrap()),
        )
    };
    assert_eq!(column("instructions", "live_vgprs"), [2, 3, 3, 3, 3, 2, 0]);
    assert_eq!(column("instructions", "line"), [5, 6, 7, 8, 9, 10, 11]);
    assert_eq!(column("blocks", "estimated_cycles"), [4, 16, 20, 4, 36]);
    assert_eq!(
        [
            column("loops", "depth"),
            column("loops", "estimated_cycles")
        ],
        [[1, 2], [40, 20]]
    );
}

/// LDS has 32 banks of a dword and serves half a wave at a time. Memory moves lines of 64 bytes.
#[test]
fn a_profile_shows_lanes_bank_conflicts_and_coalescing() {
    let code = "s_load_dwordx2 s[4:5], s[0:1], 0; v_lshlrev_b32 v1, 2, v0; v_lshlrev_b32 v2, 4, v0; v_mov_b32 v3, 0; s_waitcnt 0; \
                ds_write_b32 v1, v0; ds_write_b32 v2, v0; ds_read_b32 v4, v3; \
                global_store_dword v1, v0, s[4:5]; global_store_dword v2, v0, s[4:5]; v_cmpx_gt_u32 vcc, 10, v0";
    let options = "--target gfx900 --grid 128 --group 64 --arg out:u32x256 --listing";
    let rows = &Folder::new().json("analyze", &plain(code), options)["kernels"][0]["instructions"];
    let of = |row: usize, key: &str| rows[row]["profile"][key].as_f64().unwrap();
    assert_eq!(
        [5, 6, 7].map(|row| of(row, "estimated_bank_conflicts")),
        [0.0, 12.0, 0.0]
    );
    assert_eq!(
        [8, 9].map(|row| of(row, "estimated_coalescing")),
        [1.0, 0.25]
    );
    assert_eq!(
        [
            of(11, "executed"),
            of(10, "mean_active_lanes"),
            of(11, "mean_active_lanes")
        ],
        [2.0, 64.0, 10.0]
    );
}

#[test]
fn two_builds_stand_side_by_side() {
    let folder = Folder::new();
    folder.write("old.s", example("reduce.s"));
    folder.write(
        "<b>.s",
        example("reduce.s").replace("    s_endpgm", "s_nop 0 // <script>\ns_endpgm"),
    );
    let text = folder.succeeds(&format!("analyze <b>.s --against old.s {REDUCE}"));
    let row = |name: &str| {
        text.lines()
            .find_map(|line| line.trim().strip_prefix(name))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
    };
    assert_eq!(row("instructions"), ["22", "21", "+1"]);
    assert_eq!(row("executed").last(), Some(&"+8"));
    let page = folder.succeeds("analyze <b>.s --against old.s --html -");
    assert!(
        page.contains("&#60;script&#62;") && !page.contains("<script") && !page.contains("<b>")
    );
    folder.fails(
        "analyze old.s --kernel other",
        1,
        &["no kernel `other`", "reduce"],
    );
    folder.fails("analyze old.s --arg 1", 2, &["--grid"]);
}
