//! Captures, replacements and `--expect`.

mod expect;

use super::{Folder, check_failure, root};
use std::{env, fs, path::Path, process::Output};
use wavesmith::{Grid, capture::Capture};

const LIST: &str = include_str!("../../../../tests/captures/list.s");
const SAME: &str = "the outputs equal the captured ones, bit for bit\n";
const PROGRAM: &str = "tuning::a_program_gets_the_replacement";

/// An HSA program. It sets 64 sums to 100, and three times adds a list whose nodes hold the lane's
/// number times 1, 2 and 3. It writes the sum of lane 1 to a file.
fn program(library: &Path, code_object: &str) {
    let agent = wavesmith_amd::open_with_library(library, "gfx803".parse().unwrap()).unwrap();
    let executable = agent.load(&fs::read(code_object).unwrap()).unwrap();
    let [total, reset] = ["_Z5totalPjS_", "_Z11total_resetPj"].map(|it| executable.kernel(it));
    let (total, reset) = (total.unwrap(), reset.unwrap());
    let nodes = [1, 2, 3].map(|factor| {
        let numbers = Vec::from_iter((0..64u32).map(|lane| factor * lane).chain([0, 0]));
        agent.buffer_from(&numbers).unwrap()
    });
    for [node, next] in nodes.array_windows() {
        node.write(256, &[next.address()]).unwrap();
    }
    let _unreachable = agent.buffer_from(&[7u8; 1 << 20]).unwrap();
    let (sums, queue) = (agent.allocate(256).unwrap(), agent.create_queue(4).unwrap());
    let grid = Grid::new([64], [64]);
    queue
        .run(&reset.bind(grid, &[(&sums).into()]).unwrap())
        .unwrap();
    let dispatch = total
        .bind(grid, &[(&sums).into(), (&nodes[0]).into()])
        .unwrap();
    (0..3).for_each(|_| queue.run(&dispatch).unwrap());
    fs::write("sum", sums.to_vec::<u32>()[1].to_string()).unwrap();
}

impl Folder {
    /// With `list.hsaco`, and `twice.s`, whose `total` adds each number twice.
    fn with_list() -> Self {
        let folder = Self::new();
        folder.write("list.s", LIST);
        let addition = "add sum, sum, number\n";
        folder.write("twice.s", LIST.replace(addition, &addition.repeat(2)));
        folder.succeeds("asm list.s -o list.hsaco");
        folder
    }

    fn exec_on(&self, code_object: &str, options: &str, input: &str) -> Output {
        self.write("input", input);
        let mut exec = self.command(&format!("exec --target gfx803 {options} --"));
        exec.arg(env::current_exe().unwrap());
        exec.args(["--exact", PROGRAM]).env(PROGRAM, code_object);
        exec.stdin(fs::File::open(self.0.path().join("input")).unwrap());
        exec.output().unwrap()
    }

    /// Runs [`program`], and gives its sum.
    #[track_caller]
    fn exec(&self, options: &str) -> String {
        let output = self.exec_on("list.hsaco", options, "");
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(self.read("sum")).unwrap()
    }

    #[track_caller]
    fn exec_fails(&self, options: &str, parts: &[&str]) {
        let mut output = self.exec_on("list.hsaco", options, "");
        // That is the test harness's.
        output.stdout.clear();
        check_failure(output, 1, parts);
    }

    fn names_in(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.0.path().join(folder)).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names = Vec::from_iter(names);
        names.sort();
        names
    }

    /// Writes what the sums are after the list has been added so many times.
    fn write_sums(&self, name: &str, times: u32) {
        let sums = (0..64).flat_map(|lane: u32| (100 + times * 6 * lane).to_le_bytes());
        self.write(name, Vec::from_iter(sums));
    }
}

/// The test's own executable is also the program that `exec` runs.
/// The sums would be too high if the groups that are run for a prediction had added to them.
#[test]
fn a_profile_lists_a_programs_kernels_and_leaves_its_results() {
    let folder = Folder::with_list();
    let plain = folder.exec("");
    let output = folder.exec_on("list.hsaco", "--profile", "");
    assert_eq!(folder.read("sum"), plain.as_bytes());
    let table = String::from_utf8(output.stderr).unwrap();
    let launches = |kernel: &str| {
        let row = table
            .lines()
            .find(|row| row.contains(kernel) && row.contains(" µs "));
        row.and_then(|row| row.split_whitespace().next())
    };
    assert_eq!(
        [launches(" total("), launches(" total_reset(")],
        [Some("3"), Some("1")],
        "{table}"
    );
    assert!(
        table.contains("r9-fury-x, the usual card of gfx803"),
        "{table}"
    );
}

#[test]
fn a_program_gets_the_replacement() {
    if let Ok(code_object) = env::var(PROGRAM) {
        let preloaded = env::var("LD_PRELOAD").unwrap();
        return program(preloaded.split(':').next().unwrap().as_ref(), &code_object);
    }
    let folder = Folder::with_list();
    assert_eq!(folder.exec(""), "118");
    assert_eq!(folder.exec("--replace total=twice.s"), "136");
    folder.succeeds("asm twice.s -o twice.hsaco");
    assert_eq!(folder.exec("--replace _Z5total=twice.hsaco"), "136");
}

#[test]
fn a_replacement_that_does_not_fit_is_refused() {
    let folder = Folder::with_list();
    let kernel = |header: &str| format!("kernel other({header} {{\n}}\n");
    for (header, cause) in [
        (
            "sums: *u32)",
            "the number of arguments is 1 in the new kernel, and 2",
        ),
        (
            "sums: *u32, first: u64)",
            "argument 2 is a value of 8 bytes at offset 8",
        ),
        (
            "sums: *u32, first: *u32) group(32)",
            "needs work-groups of [32, 1, 1]",
        ),
    ] {
        folder.write("other.s", kernel(header));
        folder.exec_fails(
            "--replace total=other.s",
            &["cannot replace `total(", cause],
        );
        folder.fails(
            "patch list.hsaco --replace total=other.s -o out",
            1,
            &[cause],
        );
    }
    folder.exec_fails(
        "--replace sum=twice.s",
        &["no launch used a kernel `sum`", "total_reset("],
    );
    let both = [
        "fits 2 kernels",
        "total(unsigned int*, unsigned int*)",
        "total_reset(unsigned int*)",
    ];
    folder.exec_fails("--replace tot=twice.s", &both);
    folder.fails("patch list.hsaco --replace tot=twice.s -o out", 1, &both);
    folder.fails("disasm list.hsaco --kernel tot", 1, &both);
    assert!(!folder.0.path().join("out").exists());
}

#[test]
fn an_edit_is_refused_for_its_own_missing_waits_only() {
    let folder = Folder::with_list();
    let plain = folder.succeeds("disasm list.hsaco");
    let lines = plain.lines().filter(|line| !line.contains("s_waitcnt"));
    folder.write("hasty.s", Vec::from_iter(lines).join("\n"));
    let parts = ["missing wait", "hasty.s:", "--no-check"];
    folder.exec_fails("--replace total=hasty.s", &parts);
    folder.fails("patch list.hsaco --replace total=hasty.s -o out", 1, &parts);
    folder.write("stored.capture", STORED);
    folder.fails("run stored.capture --replace hasty.s", 1, &parts);
    assert_eq!(
        folder.succeeds("run stored.capture --replace hasty.s --no-check"),
        SAME
    );

    folder.succeeds("asm hasty.s -o list.hsaco");
    assert_eq!(folder.exec("--replace total=hasty.s"), "118");
}

#[test]
fn a_patched_code_object_has_the_new_kernel_and_can_be_patched_again() {
    let folder = Folder::with_list();
    let original = folder.read("list.hsaco");
    for (from, source, to, sum) in [
        ("list", "twice", "once", "136"),
        ("once", "list", "again", "118"),
    ] {
        let line = format!("patch {from}.hsaco --replace total={source}.s -o {to}.hsaco");
        assert!(folder.command(&line).output().unwrap().status.success());
        let output = folder.exec_on(&format!("{to}.hsaco"), "", "");
        assert_eq!(folder.read("sum"), sum.as_bytes(), "{output:?}");
    }
    folder.fails(
        "patch list.hsaco --replace total=twice.s -o list.hsaco",
        1,
        &["list.hsaco"],
    );
    assert_eq!(folder.read("list.hsaco"), original);
}

#[test]
fn launches_are_chosen_by_name_and_number() {
    let folder = Folder::with_list();
    assert_eq!(folder.exec("--capture firsts"), "118");
    assert_eq!(
        folder.names_in("firsts"),
        ["total-1.capture", "total_reset-1.capture"]
    );
    folder.exec("--capture later --kernel total --launch 2-");
    assert_eq!(
        folder.names_in("later"),
        ["total-2.capture", "total-3.capture"]
    );
    folder.write_sums("sums", 3);
    let verdict = folder.succeeds("run later/total-3.capture --expect 1=sums");
    assert_eq!(verdict, "the outputs are as expected\n");
    folder.exec_fails(
        "--capture none --kernel reset --launch 2",
        &["no launch that --launch chooses"],
    );
    assert!(folder.names_in("none").is_empty());
}

#[test]
fn a_capture_holds_what_the_kernel_reaches_and_serves_each_tool() {
    let folder = Folder::with_list();
    folder.exec("--capture . --kernel total");
    let capture = Capture::open(folder.read("total-1.capture")).unwrap();
    // The sums and the three nodes, for each of which HSA allocates a page.
    assert_eq!(capture.manifest().memory_bytes(), 4 * 4096);
    for options in [
        "",
        "--device interpreter",
        "--device strict",
        "--repeat 3",
        "--replace list.s",
    ] {
        let output = folder
            .command(&format!("run total-1.capture {options}"))
            .output()
            .unwrap();
        assert_eq!(output.stdout, SAME.as_bytes(), "{output:?}");
    }
    let differences = [
        "argument 1 (sums) differs in 63 of 1024",
        "[1] is 112, not 106",
    ];
    folder.fails("run total-1.capture --replace twice.s", 1, &differences);
    folder.fails("run total-1.capture --grid 64", 1, &["its own grid"]);
    folder.succeeds("check total-1.capture");

    let report = folder.succeeds("analyze total-1.capture --replace twice.s --json");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let executed =
        |build: &serde_json::Value| build["kernels"][0]["profile"]["executed"].as_u64().unwrap();
    assert_eq!(executed(&report), executed(&report["against"]) + 3);
    assert!(
        folder
            .succeeds("debug total-1.capture --trace")
            .contains("s_endpgm")
    );
}

#[test]
fn the_debugger_stops_at_the_chosen_launch() {
    let folder = Folder::with_list();
    let commands = "print memory(sums + 4)\ncontinue\n";
    let output = folder.exec_on("list.hsaco", "--debug total --launch 3", commands);
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && printed.contains("memory(sums + 4) = 112"),
        "{output:?}"
    );
    assert_eq!(folder.read("sum"), b"118");
}

/// Each format version has two files, which are never made again. One was captured from [`program`],
/// and one, with variables and dynamic LDS, from `tests/hip/tuning.hip`.
#[test]
fn stored_captures_open_and_replay() {
    let folder = Folder::with_list();
    folder.write_sums("list", 1);
    let weighed = (0..64u32).flat_map(|item| (7 * 6 * item).to_le_bytes());
    folder.write("hip", Vec::from_iter(weighed));
    for version in 1..=wavesmith::capture::VERSION {
        for name in ["list", "hip"] {
            let stored = root().join(format!("tests/captures/{name}-version-{version}.capture"));
            folder.write("stored.capture", fs::read(stored).unwrap());
            assert_eq!(folder.succeeds("run stored.capture"), SAME);
            folder.succeeds(&format!("run stored.capture --expect 1={name}"));
        }
    }
}

const STORED: &[u8] = include_bytes!("../../../../tests/captures/list-version-1.capture");

/// While one replay has the captured addresses, the memory of another must lie elsewhere.
#[test]
fn pointers_follow_memory_that_has_to_move() {
    let capture = Capture::open(STORED).unwrap();
    let agent = wavesmith::open(capture.target()).unwrap();
    let replay =
        || wavesmith::capture::Replay::new(&capture, &agent, capture.code_object()).unwrap();
    let [_first, moved] = [replay(), replay()];
    moved.reset().unwrap();
    agent.create_queue(4).unwrap().run(&moved.dispatch).unwrap();
    let mut sum = [0; 4];
    moved
        .read(&moved.argument(1).unwrap(), 4, &mut sum)
        .unwrap();
    assert_eq!(u32::from_le_bytes(sum), 106);
    for output in moved.outputs() {
        moved
            .compare(&output, |now, then| assert_eq!(now, then))
            .unwrap();
    }
}

#[test]
fn a_truncated_or_altered_capture_is_refused_with_its_cause() {
    let folder = Folder::new();
    let place = |text: &[u8]| {
        STORED
            .windows(text.len())
            .position(|it| it == text)
            .unwrap()
    };
    let changed = |at: usize, byte: u8| [&STORED[..at], &[byte], &STORED[at + 1..]].concat();
    let version = place(b"wavesmith capture 1") + "wavesmith capture ".len();
    for (bytes, cause) in [
        (
            STORED[..STORED.len() / 2].to_vec(),
            "truncated or altered: the list of members",
        ),
        (Vec::new(), "truncated or altered"),
        (
            changed(place(b"\x7fELF") + 9, 1),
            "`code.hsaco` does not have its checksum",
        ),
        (
            changed(place(&[3, 0, 0, 0, 6, 0, 0, 0, 9]), 4),
            "`before/3/0.bin` does not have",
        ),
        (
            changed(place(b"\"launch\": 1") + 10, b'2'),
            "`launch.json` does not have",
        ),
        (changed(version, b'9'), "format version 9"),
    ] {
        folder.write("bad.capture", bytes);
        folder.fails("run bad.capture", 1, &["bad.capture", cause]);
    }
}

/// A ZIP archive has bytes that say nothing of its contents, such as times. Only those may change.
#[test]
fn no_change_to_a_byte_gives_another_launch() {
    let agent = wavesmith::open("gfx803".parse().unwrap()).unwrap();
    let contents = |capture: Capture| {
        let replay =
            wavesmith::capture::Replay::new(&capture, &agent, capture.code_object()).unwrap();
        let mut sums = Vec::new();
        let output = replay.argument(1).unwrap();
        replay
            .compare(&output, |_, then| sums.extend(then))
            .unwrap();
        (
            format!("{:?}", capture.manifest()),
            capture.code_object().to_vec(),
            sums,
        )
    };
    let right: (_, _, Vec<u8>) = contents(Capture::open(STORED).unwrap());
    for at in 0..STORED.len() {
        assert!(Capture::open(&STORED[..at]).is_err(), "cut at {at}");
        let mut bytes = STORED.to_vec();
        bytes[at] ^= 1 << (at % 8);
        if let Ok(capture) = Capture::open(bytes) {
            assert!(contents(capture) == right, "byte {at}");
        }
    }
}
