//! The commands, as users call them.

mod images;
mod inspect;
mod tuning;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    thread,
    time::Duration,
};
use tempfile::TempDir;

const ADD: &str =
    "--grid 4 --arg out:f32x4 --arg list:f32:1,2,3,4 --arg list:f32:10,20,30,40 --arg 4";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn example(name: &str) -> String {
    fs::read_to_string(root().join("examples").join(name)).unwrap()
}

/// A folder that holds the vector add example as `add.s`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("add.s", example("vector_add.s"));
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavesmith"));
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path());
        command.env("WAVESMITH_CACHE", self.0.path().join("cache"));
        command
    }

    fn succeeds(&self, line: &str) -> String {
        printed(self.command(line).output().unwrap())
    }

    #[track_caller]
    fn fails(&self, line: &str, status: i32, parts: &[&str]) {
        check_failure(self.command(line).output().unwrap(), status, parts);
    }
}

fn printed(output: Output) -> String {
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn check_failure(output: Output, status: i32, parts: &[&str]) {
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(status), &[][..]),
        "{message}"
    );
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in:\n{message}");
    }
}

fn line_of(numbers: impl Iterator<Item = u32>) -> String {
    numbers
        .map(|number| number.to_string())
        .collect::<Vec<_>>()
        .join(" ")
        + "\n"
}

#[test]
fn each_example_runs_by_the_command_in_its_comment() {
    let triangle = |n: u32| n * (n + 1) / 2;
    for (name, expected) in [
        ("vector_add.s", "11.0 22.0 33.0 44.0\n".to_owned()),
        (
            "reduce.s",
            line_of((0..4).map(|group| (group * 256..(group + 1) * 256).sum())),
        ),
        ("prefix_sum.s", line_of((0..64).map(triangle)) + "2016\n"),
    ] {
        let source = example(name);
        let command = source
            .split_once("wavesmith ")
            .unwrap()
            .1
            .split_once("\n\n")
            .unwrap()
            .0;
        let words = command
            .split_whitespace()
            .filter(|word| !["\\", "//"].contains(word));
        for device in ["cpu", "interpreter", "strict"] {
            let mut run = Command::new(env!("CARGO_BIN_EXE_wavesmith"));
            run.args(words.clone())
                .args(["--device", device])
                .current_dir(root());
            assert_eq!(
                printed(run.output().unwrap()),
                expected,
                "{name} on {device}"
            );
        }
    }
}

/// Version 1.0 of the format, as `numpy.lib.format` describes it.
fn npy(description: &str, data: &[f32]) -> Vec<u8> {
    let header = format!("{:<117}\n", format!("{{{description}, }}"));
    [
        b"\x93NUMPY\x01\x00\x76\x00",
        header.as_bytes(),
        bytemuck::cast_slice(data),
    ]
    .concat()
}

#[test]
fn files_go_in_and_out() {
    let folder = Folder::new();
    let square = "'descr': '<f4', 'fortran_order': False, 'shape': (2, 2)";
    folder.write("a.npy", npy(square, &[1.0, 2.0, 3.0, 4.0]));
    folder.write("b.bin", bytemuck::bytes_of(&[0.5f32; 4]));
    let add = |sum: &str, count: u32| {
        folder.succeeds(&format!(
            "run add.s --grid 4 --arg {sum} --arg in:a.npy --arg in:b.bin --arg {count}"
        ))
    };

    assert_eq!(add("inout:a.npy:sum.npy", 3), "");
    assert_eq!(folder.read("sum.npy"), npy(square, &[1.5, 2.5, 3.5, 4.0]));
    add("out:f32x4:sum.bin", 2);
    assert_eq!(
        folder.read("sum.bin"),
        bytemuck::bytes_of(&[1.5f32, 2.5, 0.0, 0.0])
    );
    add("out:f32x4:new.npy", 4);
    let new = folder.read("new.npy");
    assert!(new.starts_with(b"\x93NUMPY") && String::from_utf8_lossy(&new).contains("'<f4'"));
    assert!(new.ends_with(bytemuck::bytes_of(&[1.5f32, 2.5, 3.5, 4.5])));

    for (description, cause) in [
        (square.replace("False", "True"), "Fortran order"),
        (square.replace('<', ">"), "big-endian"),
        (square.replace("2, 2", "9, 9"), "promises 324 bytes"),
    ] {
        folder.write("a.npy", npy(&description, &[0.0; 4]));
        folder.fails(
            "run add.s --grid 4 --arg out:f32x4 --arg in:a.npy --arg in:b.bin --arg 4",
            1,
            &["argument 2 (a)", "a.npy", cause],
        );
    }
}

#[test]
fn json_has_a_time_for_each_repeat() {
    let printed = Folder::new().succeeds(&format!("run add.s {ADD} --repeat 3 --json"));
    let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
    assert!(report["compile_ns"].is_u64());
    assert_eq!(
        report["kernel_ns"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|time| time.is_u64())
            .count(),
        3
    );
    assert_eq!(
        report["outputs"][0]["values"],
        serde_json::json!([11.0, 22.0, 33.0, 44.0])
    );
}

#[test]
fn bad_files_and_arguments_get_a_clear_error() {
    let folder = Folder::new();
    folder.succeeds("asm add.s -o add.hsaco");
    folder.write("short.hsaco", &folder.read("add.hsaco")[..300]);
    folder.write("picture.hsaco", b"\x89PNG\r\n\x1a\n\0\0");
    folder.write(
        "typo.s",
        example("vector_add.s")
            .replace("v_add_f32", "v_add_f33")
            .replace("s_lshl_b32 s2", "s_lshl_b32 v2"),
    );
    for (file, parts) in [
        ("missing.s", &["missing.s"][..]),
        ("short.hsaco", &["short.hsaco", "truncated"]),
        ("picture.hsaco", &["picture.hsaco", "not a code object"]),
        (
            "add.hsaco --target vega10",
            &["built for gfx803, not gfx900"],
        ),
        (
            "add.hsaco --kernel other",
            &["no kernel `other`", "vector_add"],
        ),
        ("add.hsaco --group 32", &["work-groups of [64, 1, 1]"]),
        (
            "add.hsaco --arg 5",
            &["takes 4 arguments", "uint count", "given 5"],
        ),
        ("typo.s", &["typo.s:19:", "s_lshl_b32 v2", "v_add_f33"]),
    ] {
        folder.fails(&format!("run {file} {ADD}"), 1, parts);
    }
    for (last, status, part) in [
        ("", 1, "given 3"),
        ("--arg -1", 1, "`-1` is not a number of type u32"),
        ("--arg 2.5", 1, "argument 4 (count)"),
        ("--arg u64:4", 1, "a value of 4 bytes"),
        ("--arg out:u32x1", 1, "was given a buffer"),
        ("--arg out:f33x4", 2, "not a type"),
        ("--arg 4 --threads 0", 2, "--threads"),
        ("--arg 4 --device abacus", 2, "cpu, interpreter"),
    ] {
        folder.fails(
            &format!("run add.hsaco {}", ADD.replace("--arg 4", last)),
            status,
            &[part],
        );
    }
}

#[test]
fn a_stray_access_is_explained_and_leaves_outputs_alone() {
    let folder = Folder::new();
    folder.write("sum.bin", "precious");
    let line = example("vector_add.s")
        .lines()
        .position(|line| line.contains("flat_store_dword"))
        .unwrap()
        + 1;
    for device in ["cpu", "interpreter"] {
        let arguments = "--arg out:f32x70:sum.bin --arg range:f32x71 --arg range:f32x71 --arg 71";
        folder.fails(
            &format!("run add.s --device {device} --grid 128 {arguments}"),
            1,
            &[
                "kernel `vector_add`: invalid write of 4 bytes",
                "0 bytes past the end of argument `sum` (280 bytes",
                "flat_store_dword v[2:3], v4",
                &format!("add.s:{line}"),
                "[6, 0, 0] of work-group [1, 0, 0]",
            ],
        );
    }
    assert_eq!(folder.read("sum.bin"), b"precious");
    assert_eq!(
        fs::read_dir(folder.0.path()).unwrap().count(),
        2,
        "a temporary file was left"
    );
}

#[test]
fn a_kernel_is_found_among_the_code_objects_of_a_library() {
    const ID: &[u8] = b"hipv4-amdgcn-amd-amdhsa--gfx900";
    let folder = Folder::new();
    let bundle = |kernel: &str| {
        folder.write(
            "one.s",
            example("vector_add.s").replace("vector_add", kernel),
        );
        folder.succeeds("asm one.s -o one.hsaco");
        let object = folder.read("one.hsaco");
        let numbers = [1, 56 + ID.len(), object.len(), ID.len()].map(usize::to_le_bytes);
        [
            b"__CLANG_OFFLOAD_BUNDLE__",
            numbers.as_flattened(),
            ID,
            &object,
        ]
        .concat()
    };
    folder.write(
        "library",
        ["add_twice", "add", "add_twice"].map(bundle).concat(),
    );
    for name in ["add", "add.kd"] {
        let printed = folder.succeeds(&format!("run library --kernel {name} {ADD}"));
        assert_eq!(printed, "11.0 22.0 33.0 44.0\n");
    }
    assert!(
        folder
            .succeeds("disasm library --kernel add")
            .contains("\nadd:")
    );
    folder.fails("disasm library --kernel ad", 1, &["`ad` fits 2 kernels"]);
    folder.fails("disasm library --kernel sub", 1, &["no kernel `sub`"]);
    folder.fails(
        "disasm library --kernel add_twice",
        1,
        &["several code objects"],
    );
}

#[test]
fn a_long_run_shows_progress_on_a_terminal_only() {
    use std::{io::Read, os::fd::FromRawFd, ptr};
    let folder = Folder::new();
    let endless = example("vector_add.s").replace("s_endpgm", "again: s_branch again");
    folder.write("endless.s", endless);
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the call only writes two new descriptors, and each gets one owner.
    let [mut screen, terminal] = unsafe {
        let status = libc::openpty(
            &mut screen,
            &mut terminal,
            ptr::null_mut(),
            ptr::null(),
            ptr::null(),
        );
        assert_eq!(status, 0);
        [screen, terminal].map(|descriptor| fs::File::from_raw_fd(descriptor))
    };
    let start = |errors: Stdio| {
        let mut run = folder.command(&format!("run endless.s {ADD} --timeout 2"));
        run.stderr(errors).spawn().unwrap()
    };
    let (mut shown, piped) = (start(terminal.into()), start(Stdio::piped()));
    let (mut text, mut byte) = (String::new(), [0]);
    while !text.ends_with("timed out") {
        screen.read_exact(&mut byte).unwrap();
        text.push(byte[0].into());
    }
    shown.wait().unwrap();
    assert!(
        text.contains(" s: 1 of 1 work-groups started (100%)\r"),
        "{text:?}"
    );
    assert!(text.contains("    \r"), "the line is not wiped: {text:?}");
    assert!(!piped.wait_with_output().unwrap().stderr.contains(&b'\r'));
}

#[test]
fn a_timeout_and_ctrl_c_stop_an_endless_kernel() {
    let folder = Folder::new();
    folder.write(
        "endless.s",
        example("vector_add.s").replace("s_endpgm", "again: s_branch again"),
    );
    for device in ["cpu", "interpreter"] {
        folder.fails(
            &format!("run endless.s {ADD} --device {device} --timeout 0.05"),
            1,
            &["timed out", "vector_add", "s_branch"],
        );
    }

    // Its output's temporary file shows that it has started.
    let mut run = folder.command(&format!(
        "run endless.s {}",
        ADD.replace("f32x4", "f32x4:sum.bin")
    ));
    let child = run
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let files = || fs::read_dir(folder.0.path()).unwrap().count();
    assert!((0..20_000).any(|_| {
        thread::sleep(Duration::from_millis(1));
        files() == 3
    }));
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    check_failure(child.wait_with_output().unwrap(), 1, &["interrupted"]);
    assert_eq!(files(), 2);
}

#[test]
fn devices_shows_limits() {
    let printed = Folder::new().succeeds("devices --target tahiti");
    for part in [
        "cpu\n",
        "interpreter\n",
        "131072 packets",
        "32768 bytes per work-group",
        "polaris10",
    ] {
        assert!(printed.contains(part), "{part:?} is not in:\n{printed}");
    }
}

#[test]
fn exec_hands_the_program_its_driver_and_returns_its_status() {
    let folder = Folder::new();
    let script = r#"echo $WAVESMITH_TARGET; head -c 4 "$(cat "$OCL_ICD_VENDORS"/*.icd)"; exit 7"#;
    let output = folder
        .command("exec --target fiji -- sh -c")
        .arg(script)
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(7), &b"gfx803\n\x7fELF"[..])
    );
    folder.fails(
        "exec -- no-such-program",
        1,
        &["cannot run no-such-program"],
    );
}

#[test]
fn asm_writes_what_info_describes() {
    let folder = Folder::new();
    folder.succeeds("asm add.s -o add.hsaco");
    let info: serde_json::Value =
        serde_json::from_str(&folder.succeeds("info add.hsaco --json")).unwrap();
    assert_eq!(
        (&info["target"], &info["code_object_version"]),
        (&"gfx803".into(), &4.into())
    );
    assert_eq!(info["kernels"][0]["arguments"][3]["name"], "count");
    assert!(
        folder
            .succeeds("info add.hsaco")
            .contains("kernel vector_add")
    );
    folder.fails("info add.hsaco --target gfx900", 1, &["built for gfx803"]);
    folder.write("cut.hsaco", &folder.read("add.hsaco")[..500]);
    folder.fails("info cut.hsaco", 1, &["cut.hsaco", "truncated"]);
}

#[test]
fn a_failed_asm_lists_its_errors_and_keeps_the_old_output() {
    let folder = Folder::new();
    folder.write("n.s", ".byte N\n.byte N + 1\n");
    folder.succeeds("asm n.s --target fiji -D N=7 --emit raw -o out");
    folder.fails(
        "asm n.s --target fiji -D N=300 --emit raw -o out",
        1,
        &["n.s:1:7", "n.s:2:7"],
    );
    folder.fails("asm n.s -D N=1 -o out", 1, &["--target"]);
    folder.fails("asm add.s --target gfx900 -o out", 1, &["gfx803", "gfx900"]);
    folder.fails("asm add.s --code-object-version 7 -o out", 2, &["2 to 6"]);
    assert_eq!(folder.read("out"), [7, 8]);
}

const COPY: &str =
    "kernel copy(to: *f32, from: *f32) {\n vector x: f32\n load x, from[0]\n store to[0], x\n}\n";

#[test]
fn a_buffer_of_another_type_is_refused() {
    let folder = Folder::new();
    folder.write("copy.s", COPY);
    let typed = |descr: &str, count: u32| {
        let header = format!("'descr': '{descr}', 'fortran_order': False, 'shape': ({count},)");
        npy(&header, &[1.5, 0.0])
    };
    folder.write("f64.npy", typed("<f8", 1));
    folder.write("i32.npy", typed("<i4", 2));
    folder.write("complex.npy", typed("<c8", 1));
    folder.write("bytes.npy", typed("|u1", 8));
    folder.write("raw.bin", 1.5f32.to_le_bytes());
    folder.write("all.npz", "PK");
    let line = |from| format!("run copy.s --target gfx900 --grid 1 --arg out:f32x1 --arg {from}");
    for from in [
        "in:complex.npy",
        "in:bytes.npy",
        "in:raw.bin",
        "list:f32:1.5",
    ] {
        assert_eq!(folder.succeeds(&line(from)), "1.5\n");
    }
    for (from, cause) in [
        ("in:f64.npy", "it is a `float*`, and the buffer holds f64"),
        ("inout:i32.npy:new.npy", "holds i32"),
        ("list:f16:1,2", "holds f16"),
        ("range:u32x4", "holds u32"),
        ("out:f64x1", "holds f64"),
        ("in:all.npz", "archive"),
        ("out:f32x1:new.npz", "archive"),
    ] {
        folder.fails(&line(from), 1, &["argument 2 (from)", cause]);
    }
}

#[test]
fn no_output_replaces_an_input() {
    let folder = Folder::new();
    let outer = ".include \"add.s\"\n";
    folder.write("outer.s", outer);
    std::os::unix::fs::symlink("add.s", folder.0.path().join("link.s")).unwrap();
    for line in [
        "asm add.s -o add.s",
        "asm add.s -o ./link.s",
        "asm outer.s -o add.s",
        "analyze add.s --html add.s",
        "run add.s --grid 1 --arg out:f32x1:add.s --arg list:f32:1 --arg list:f32:1 --arg 1",
    ] {
        folder.fails(line, 1, &["it is an input of this command"]);
        assert_eq!(folder.read("add.s"), example("vector_add.s").as_bytes());
    }
}

#[test]
fn an_endless_input_is_refused() {
    Folder::new().fails("info /dev/zero", 1, &["/dev/zero", "1 GiB at most"]);
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let folder = Folder::new();
    folder.write("bad.s", "v_nothing v0");
    for (line, status) in [
        ("disasm add.s", 0),
        ("devices", 0),
        ("info missing.s", 1),
        ("asm bad.s --target gfx900 -o bad.hsaco", 1),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = folder.command(line);
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(command.status().unwrap().code(), Some(status), "{line}");
    }
}

#[test]
fn an_empty_cache_variable_counts_as_unset() {
    let folder = Folder::new();
    let mut command = folder.command("exec -- true");
    command.env("WAVESMITH_CACHE", "");
    command.env("XDG_CACHE_HOME", folder.0.path().join("home"));
    printed(command.output().unwrap());
    assert!(folder.0.path().join("home/wavesmith/files").is_dir());
    assert!(!folder.0.path().join("files").exists());
}

#[test]
fn a_vliw_kernel_takes_plain_numbers_as_32_bits() {
    let folder = Folder::new();
    folder.write(
        "k.s",
        ".r600_kernel k\nlshr_int r3.x, cb0[2].y, 2
        mov r2.x, cb0[2].z\nmov r2.y, cb0[2].w\nflt_to_int r2.z, cb0[3].x\nmov r2.w, 0
        mem_rat_cacheless store_raw r2.xyzw, r3\nend\n.end_r600_kernel",
    );
    let launch = "k.s --target palm --grid 1 --arg out:i32x4 --arg 7 --arg -8 --arg 9.0";
    assert_eq!(folder.succeeds(&format!("run {launch}")), "7 -8 9 0\n");
    let on_cuda = format!("run --device cuda {launch}");
    folder.fails(&on_cuda, 1, &["cannot run code for cedar"]);
    folder.fails("check k.s --target palm", 1, &["needs GCN or later"]);
    assert!(
        folder
            .succeeds("analyze k.s --target palm")
            .contains("slot use")
    );
}
