use super::{Folder, REDUCE, example};
use std::fs::File;

/// Each command with a part of what it must print. Gives the exit status and standard error.
#[track_caller]
fn session(source: &str, options: &str, script: &[(&str, &str)]) -> (i32, String) {
    let folder = Folder::new();
    folder.write("k.s", source);
    let numbered = script
        .iter()
        .enumerate()
        .map(|(number, (command, _))| format!("{command}\r\nprint {number}0000\n"));
    folder.write("script", String::from_iter(numbered));
    let mut debug = folder.command(&format!("debug k.s {options}"));
    let output = debug
        .stdin(File::open(folder.0.path().join("script")).unwrap())
        .output()
        .unwrap();
    let [text, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let mut rest = &*text;
    for (number, (command, part)) in script.iter().enumerate() {
        let own;
        (own, rest) = rest
            .split_once(&format!("{number}0000 = "))
            .unwrap_or((rest, ""));
        assert!(
            own.contains(part),
            "`{command}` does not print `{part}`:\n{own}\n{errors}"
        );
    }
    (output.status.code().unwrap(), errors.into())
}

#[test]
fn breakpoints_waves_and_memory() {
    let script = [
        (
            "break halve if s3 == 64 && wave == 1 && group == 1",
            "k.s:25",
        ),
        ("continue", "breakpoint 1\nwave 1.1 is at s_waitcnt"),
        // Work-item 64 + lane of the second group has added up its value and the one 128 later.
        ("print v2@3 - (2 * (256 + 64 + 3) + 128)", "= 0"),
        ("print lds(v1)@3", "= 774"),
        (
            "print/x memory(values + 4 * 255, 8)",
            "= [0x000000ff, 0x00000100]",
        ),
        ("print/u8 lds(4 * 67)", "= [6, 3, 0, 0]"),
        ("step 3", "k.s:28"),
        ("print v0", "lane  0:  (64)  (65)"),
        ("waves", "* wave 1.1"),
        ("wave 0", "wave 1.0 is at v_cmpx"),
        ("print exec", "0xffffffffffffffff"),
        ("delete 1", ""),
        ("watch memory(sums + 4)", ""),
        ("continue", "went from 0 to 98176\n  by global_store_dword"),
        ("continue", "the kernel has finished"),
        ("reverse", "went from 98176 to 0"),
        ("delete", ""),
        ("reverse", "there is no earlier step\nwave 0.0 is at s_load"),
        ("print memory(sums, 8)", "= [0, 0]"),
        ("print lds(0, 1024)[200]", "= 0"),
        ("break 0x1508", ""),
        ("continue", "wave 0.0 is at v_lshlrev"),
        ("delete", ""),
        ("continue", "finished"),
        ("print memory(sums, 8)", "= [32640, 98176]"),
    ];
    assert_eq!(
        session(&example("reduce.s"), REDUCE, &script),
        (0, String::new())
    );
}

#[test]
fn variables_by_name() {
    let source = "kernel k(out: *f32, scale: f32) {
        vector x: f32
        vector pair[2]: i32
        v_cvt_f32_u32 x, local_id.x
        v_mul_f32 x, scale, x
        v_sub_u32 pair[1], 0, local_id.x
    again:
        v_add_u32 pair[0], 1, pair[1]
        store out[pair[0]], x
    }";
    let script = [
        ("break again", "k.s:8"),
        ("watch x", "in wave 0.0"),
        ("continue", "k.s:4"),
        ("continue", "x in lane 1 went from 1.0 to 0.5"),
        ("delete 2", ""),
        ("continue", "breakpoint 1"),
        ("print x@5 * 2 + scale", "= 5.5"),
        ("print/x32 x@2", "= 0x3f800000"),
        ("print pair@7", "= [-, -7]"),
        ("variables", "x: f32 = 0.0 0.5 1.0 1.5 ..."),
        ("trace on", ""),
        ("next", "= 1 0 4294967295 4294967294 ..."),
        ("back", "k.s:8"),
        ("list", ">   8         v_add_u32"),
        ("continue", "fault in work-item [2, 0, 0]: invalid write"),
    ];
    let options = "--target gfx900 --grid 8 --arg out:f32x8 --arg 0.5";
    let (status, errors) = session(source, options, &script);
    assert!(status == 1 && errors.contains("k.s:9"), "{errors}");
    for (command, part) in [
        ("print nothing", "`nothing`"),
        ("print (1", "expected `)`"),
        ("break 99", "no code"),
        ("wave 7.0", "groups 0 to 0"),
        ("print 1/0", "no value"),
    ] {
        let (status, errors) = session(source, options, &[(command, "")]);
        assert!(
            status == 1 && errors.contains("line 1 of") && errors.contains(part),
            "{errors}"
        );
    }
}

#[test]
fn a_trace_has_a_line_for_each_instruction() {
    let folder = Folder::new();
    let text = folder.succeeds(&format!("debug add.s --trace {}", crate::ADD));
    let instructions = example("vector_add.s")
        .lines()
        .filter(|line| {
            ["    s_", "    v_", "    flat_"]
                .iter()
                .any(|start| line.starts_with(start))
        })
        .count();
    assert_eq!(
        text.lines()
            .filter(|line| line.starts_with("0.0 0x"))
            .count(),
        instructions
    );
    assert!(text.ends_with("finished\n11.0 22.0 33.0 44.0\n"), "{text}");
}

#[test]
fn the_languages_arrays_constants_and_functions() {
    let source = "let ROWS = 8
        fn finish(out, x) {
            store out[local_id.x], x
        }
        kernel k(out: *u32) group(8) {
            lds tile[ROWS][8] swizzle(1, 1, 8)
            vector pairs[2]: u32x2 = [[1, 2], [3, 4]]
            store tile[local_id.x][3], 10 * local_id.x
            lds_barrier
            finish out, pairs[1][0]
            store out[8], pairs
        }";
    let script = [
        ("break finish", "k.s:3"),
        ("continue", "breakpoint 1"),
        ("print pairs[1]@0", "= [3, 4]"),
        ("print tile[ROWS - 3][3]", "= 50"),
        ("set pairs[1][0] = lane + 100", ""),
        ("set pairs[1][0]@2 = 7", ""),
        ("print pairs[1][0]@2 + pairs[1][0]@5", "= 112"),
    ];
    session(source, "--target gfx942 --grid 8 --arg out:u32x12", &script);
}
