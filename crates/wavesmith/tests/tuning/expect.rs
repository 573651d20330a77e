//! `run --expect`, and the floats that NumPy lacks.

use crate::{ADD, Folder};

fn floats(numbers: [f32; 4]) -> Vec<u8> {
    bytemuck::cast_slice(&numbers).to_vec()
}

#[test]
fn an_output_is_compared_within_a_tolerance() {
    let folder = Folder::new();
    let run = |options: &str| format!("run add.s {ADD} --expect {options}");
    folder.write("right", floats([11.0, 22.0, 33.0, 44.0]));
    folder.write("near", floats([11.0, 22.5, 33.0, 44.25]));
    folder.write("nan", floats([f32::NAN, 22.0, 33.0, f32::INFINITY]));
    folder.write("short", [0; 12]);
    for options in ["1=right", "1=near --atol 0.5", "1=near --rtol 0.023"] {
        assert_eq!(
            folder.succeeds(&run(options)),
            "the outputs are as expected\n"
        );
    }
    for (options, parts) in [
        (
            "1=near",
            &[
                "in 2 of 4 numbers of f32, by up to 0.5",
                "[3] is 44.0, not 44.25",
            ][..],
        ),
        ("1=near --atol 0.3", &["in 1 of 4", "[1] is 22.0, not 22.5"]),
        ("1=nan --rtol 1e30", &["in 2 of 4", "[0] is 11.0, not NaN"]),
        ("1=short", &["12 bytes"]),
        ("4=right", &["no output buffer"]),
    ] {
        folder.fails(&run(options), 1, parts);
    }
}

/// 1.5 and -2 in the formats of OCP's specification and CDNA3's manual. A bf16 is the high half of an f32.
#[test]
fn small_floats_are_read_and_printed() {
    let folder = Folder::new();
    let source = "kernel copy(to: *u8, from: *u8) {
        vector x
        load x, from[global_id.x]
        store to[global_id.x], x
    }";
    folder.write("copy.s", source);
    for (name, bytes) in [
        ("bf16", &[0xc0, 0x3f, 0x00, 0xc0][..]),
        ("f8e4m3", &[0x3c, 0xc0]),
        ("f8e5m2", &[0x3e, 0xc0]),
        ("f8e4m3fnuz", &[0x44, 0xc8]),
        ("f8e5m2fnuz", &[0x42, 0xc4]),
    ] {
        let run = format!("run copy.s --target gfx942 --grid {}", bytes.len());
        folder.succeeds(&format!(
            "{run} --arg out:{name}x2:bits --arg list:{name}:1.5,-2"
        ));
        assert_eq!(folder.read("bits"), bytes, "{name}");
        let printed = folder.succeeds(&format!("{run} --arg out:{name}x2 --arg in:bits"));
        assert_eq!(printed, "1.5 -2.0\n");
    }
}
