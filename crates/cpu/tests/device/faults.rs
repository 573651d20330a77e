//! A kernel that strays is stopped, and the fault says where.

use crate::{LDS_BYTES, SCRATCH_BYTES, assemble, backends, bind, open};
use wavesmith_runtime::{Error, Grid, QueueError};

const ELEMENTS: usize = 1000;

/// Runs four groups of 256 on each back end, and checks what the message has in it.
fn faults(target: &str, body: &str, expected: &[&str]) {
    let target = target.parse().unwrap();
    let code = assemble(target, body);
    for backend in backends() {
        let agent = open(target, backend, 1);
        let buffers = [(); 2].map(|()| agent.buffer_from(&[0u32; ELEMENTS]).unwrap());
        let dispatch = bind(&agent, &code, Grid::new([1024], [256]), &buffers);
        let outcome = agent.create_queue(4).unwrap().run(&dispatch);
        let Err(error @ Error::Queue(QueueError::Kernel(_))) = outcome else {
            panic!("{backend:?} gave {outcome:?}");
        };
        let message = error.to_string();
        for part in expected {
            assert!(
                message.contains(part),
                "{backend:?} lacks `{part}`: {message}"
            );
        }
    }
}

/// Each work-item's byte offset in an array of dwords.
const OFFSET: &str = "v_lshl_add_u32 v1, s6, 8, v0\nv_lshlrev_b32 v1, 2, v1\n";

#[test]
fn the_first_work_item_past_a_buffer_faults() {
    let place = ["[232, 0, 0] of work-group [3, 0, 0]", "`first`"];
    for (access, what) in [
        ("global_load_dword v2, v1, s[8:9]", "read of 4"),
        ("global_store_dword v1, v0, s[8:9]", "write of 4"),
        ("global_load_ubyte v2, v1, s[8:9]", "read of 1"),
        ("global_atomic_add v1, v0, s[8:9]", "write of 4"),
    ] {
        faults(
            "gfx900",
            &format!("{OFFSET}{access}"),
            &[access, what, place[0], place[1]],
        );
    }
    let pointer =
        "v_add_co_u32 v2, vcc, s8, v1\nv_mov_b32 v3, s9\nv_addc_co_u32 v3, vcc, 0, v3, vcc";
    faults(
        "gfx900",
        &format!("{OFFSET}{pointer}\nflat_store_dword v[2:3], v0"),
        &place,
    );
}

#[test]
fn an_access_that_only_ends_outside_faults() {
    let body = format!("{OFFSET}v_min_u32 v1, 3996, v1\nglobal_load_dwordx2 v[2:3], v1, s[8:9]");
    faults(
        "gfx900",
        &body,
        &["read of 8", "[231, 0, 0] of work-group [3, 0, 0]"],
    );
}

#[test]
fn wild_pointers_fault() {
    for pointer in [0, 0x7fff_ffff_ffff_fffc_u64, 1 << 63, u64::MAX - 3] {
        let set = format!(
            "s_mov_b32 s8, {}\ns_mov_b32 s9, {}\nv_mov_b32 v1, 0\n",
            pointer as u32,
            pointer >> 32
        );
        for access in [
            "s_load_dword s0, s[8:9], 0",
            "global_store_dword v1, v0, s[8:9]",
        ] {
            faults(
                "gfx900",
                &format!("{set}{access}"),
                &[&format!("address {pointer:#x}")],
            );
        }
    }
}

#[test]
fn a_pointer_that_is_wrong_only_in_its_high_half_faults() {
    let body = "v_mov_b32 v2, s8\nv_cmp_eq_u32 vcc, 200, v0\nv_cndmask_b32_e64 v3, 0, 64, vcc
        v_lshlrev_b32 v3, 20, v3\nv_xor_b32 v3, s9, v3\nflat_store_dword v[2:3], v0";
    faults("gfx803", body, &["[200, 0, 0] of work-group [0, 0, 0]"]);
}

#[test]
fn code_is_not_writable() {
    let body = "s_getpc_b64 s[0:1]\nv_mov_b32 v1, 0\nglobal_load_dword v2, v1, s[0:1]\nglobal_store_dword v1, v2, s[0:1]";
    faults("gfx900", body, &["invalid write"]);
}

#[test]
fn lds_ends_with_the_group_segment_or_at_m0() {
    let body = "v_mul_u32_u24 v1, 16, v0\nds_write_b32 v1, v0";
    faults(
        "gfx900",
        body,
        &[&format!("LDS address {LDS_BYTES:#x}"), "[128, 0, 0]"],
    );
    faults(
        "gfx803",
        &format!("s_mov_b32 m0, 64\n{body}"),
        &["LDS address 0x40", "[4, 0, 0]"],
    );
}

#[test]
fn scratch_ends_with_the_private_segment() {
    let body = format!("buffer_store_dword v0, off, s[0:3], 0 offset:{SCRATCH_BYTES}");
    faults(
        "gfx803",
        &body,
        &[&format!("scratch address {SCRATCH_BYTES:#x}")],
    );
}

#[test]
fn what_cannot_run_is_named_when_it_is_reached() {
    let graphics = "exp mrt0 v0, v0, v0, v0";
    faults(
        "gfx803",
        &format!("s_cmp_eq_u32 s6, 2\ns_cbranch_scc0 over\n{graphics}\nover:"),
        &[graphics, "graphics", "[2, 0, 0]"],
    );
    faults("gfx803", "s_trap 2", &["trap 2"]);
    faults("gfx803", ".long 0xffffffff", &["illegal instruction"]);
    faults("gfx803", "s_setpc_b64 s[8:9]", &["instruction fetch"]);
}

#[test]
fn an_offset_cannot_lead_a_flat_address_into_an_aperture() {
    for aperture in ["src_shared_base", "src_private_base"] {
        // Only work-item 5's registers point below the aperture.
        let body = format!(
            "s_mov_b64 s[12:13], {aperture}\nv_mov_b32 v3, s13\nv_xor_b32 v2, 5, v0\nv_min_u32 v2, 1, v2
            v_lshlrev_b32 v2, 2, v2\nv_subrev_co_u32 v2, vcc, 4, v2\nv_subbrev_co_u32 v3, vcc, 0, v3, vcc
            flat_load_dword v1, v[2:3] offset:4"
        );
        faults("gfx900", &body, &["invalid read", "[5, 0, 0]"]);
    }
}
