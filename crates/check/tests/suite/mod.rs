//! `exec --check` around a test suite. The suite is this executable, as an HSA program.

use super::plain;
use crate::Folder;
use serde_json::{Value, json};
use std::{env, fs, path::Path};
use wavesmith::{Buffer, Grid, Queue};

const PROGRAM: &str = "inspect::check_suite::a_fault_is_a_finding_and_the_suite_goes_on";
/// Its value makes that test the program. A shell drops a variable whose name is no plain word.
const STEPS: &str = "SUITE_STEPS";

/// As `c++filt` reads the first symbol: `poke(unsigned char*, unsigned int)`.
const KERNELS: &str = "\
kernel _Z4pokePhj(bytes: *u8, index: u32) group(64) {
    store bytes[index], 1
}
kernel bump(numbers: *u32) group(64) {
    vector x
    load x, numbers[local_id.x]
    add x, x, 1
    store numbers[local_id.x], x
}
";

/// Takes each of the steps, and then writes the file `ended`.
fn program(library: &Path, steps: &str) {
    let agent = wavesmith_amd::open_with_library(library, "gfx900".parse().unwrap()).unwrap();
    let executable = agent.load(&fs::read("k.hsaco").unwrap()).unwrap();
    let [poke, bump] = ["_Z4pokePhj", "bump"].map(|name| executable.kernel(name).unwrap());
    let (grid, numbers) = (Grid::new([64], [64]), agent.allocate(256).unwrap());
    let queues = [(); 2].map(|()| agent.create_queue(16).unwrap());
    let bumping = bump.bind(grid, &[(&numbers).into()]).unwrap();
    let poke_at = |queue: &Queue, buffer: &Buffer, index: u32| {
        let dispatch = poke.bind(grid, &[buffer.into(), index.into()]).unwrap();
        queue.run(&dispatch).unwrap();
    };
    let signal = agent.create_signal(1).unwrap();
    for step in steps.split(' ') {
        // SAFETY: the other threads read the environment only through `std`, which has a lock.
        unsafe { env::set_var("PYTEST_CURRENT_TEST", format!("test_{step} (call)")) };
        let mut packet = bumping.packet();
        match step {
            "good" => poke_at(&queues[0], &numbers, 0),
            "near" => poke_at(&queues[0], &numbers, 4095),
            "stray" => poke_at(&queues[0], &numbers, 1000),
            // Far enough to reach the next of two large buffers, if they were neighbours.
            "far" => {
                let buffers = [(); 3].map(|()| agent.allocate(1 << 20).unwrap());
                poke_at(&queues[0], &buffers[1], 3 << 19);
            }
            "first" | "second" | "signalling" | "unbarred" => {
                match step {
                    "signalling" => packet.completion_signal = signal.handle(),
                    "unbarred" => packet.header &= !(1 << 8),
                    _ => {}
                }
                let queue = &queues[usize::from(step == "second")];
                queue.submit_packet(&packet.into()).unwrap();
            }
            "barrier" => drop(queues[1].barrier_and(&[&signal]).unwrap()),
            "wait" => queues[0].barrier_and(&[]).unwrap().wait().unwrap(),
            "copy" => numbers.write(252, &[0u32]).unwrap(),
            _ => panic!("{step}"),
        }
    }
    let ends = queues.each_ref().map(|it| it.barrier_and(&[]).unwrap());
    ends.iter().for_each(|end| end.wait().unwrap());
    fs::write("ended", "").unwrap();
}

impl Folder {
    fn with_suite() -> Self {
        let folder = Self::new();
        folder.write("k.s", KERNELS);
        folder.succeeds("asm k.s -g --target gfx900 -o k.hsaco");
        folder
    }

    /// The status and the messages of `exec`, around a program whose own standard error is dropped.
    fn suite(&self, options: &str, steps: &str) -> (i32, String) {
        _ = fs::remove_file(self.0.path().join("ended"));
        let mut exec = self.command(&format!("exec --check {options} -- sh -c"));
        exec.arg(format!("\"$0\" --exact {PROGRAM} 2>/dev/null"));
        let output = (exec.arg(env::current_exe().unwrap()).env(STEPS, steps)).output();
        let output = output.unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    #[track_caller]
    fn suite_report(&self, options: &str, steps: &str) -> Value {
        let (status, told) = self.suite(&format!("--report r.json {options}"), steps);
        let report: Value = serde_json::from_slice(&self.read("r.json")).unwrap();
        assert_eq!(status, i32::from(!kinds(&report).is_empty()), "{told}");
        assert!(self.0.path().join("ended").exists(), "{told}");
        report
    }
}

fn kinds(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|it| it["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_fault_is_a_finding_and_the_suite_goes_on() {
    if let Ok(steps) = env::var(STEPS) {
        let preloaded = env::var("LD_PRELOAD").unwrap();
        return program(preloaded.split(':').next().unwrap().as_ref(), &steps);
    }
    let folder = Folder::with_suite();
    assert_eq!(folder.suite("", "good"), (0, String::new()));
    let (status, told) = folder.suite("", "good stray good far");
    assert_eq!(status, 1);
    for part in [
        "out of range in `poke(unsigned char*, unsigned int)`",
        "(k.s:2, at",
        "test:     test_stray\n",
        "at k.s:2 came up in 2 launches of 2 tests",
        "1 finding",
    ] {
        assert_eq!(told.matches(part).count(), 1, "{part:?} in:\n{told}");
    }
    let finding = &folder.suite_report("", "stray good far stray")["findings"][0];
    assert_eq!(
        json!([finding["function"], finding["count"], finding["tests"]]),
        json!(["_Z4pokePhj", 3, ["test_stray", "test_far"]])
    );
}

#[test]
fn a_kernel_that_is_not_checked_may_use_the_rest_of_its_page() {
    let folder = Folder::with_suite();
    assert_eq!(kinds(&folder.suite_report("", "near")), ["out of range"]);
    assert_eq!(folder.suite("--skip poke", "near"), (0, String::new()));
    assert_eq!(
        kinds(&folder.suite_report("--skip poke", "far")),
        ["out of range"]
    );
}

#[test]
fn sarif_has_the_rule_and_the_line() {
    let folder = Folder::with_suite();
    assert_eq!(folder.suite("--report r.SARIF", "stray").0, 1);
    let log: Value = serde_json::from_slice(&folder.read("r.SARIF")).unwrap();
    let result = &log["runs"][0]["results"][0];
    assert_eq!(
        [&log["version"], &result["ruleId"]],
        ["2.1.0", "out-of-range"]
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "k.s"}, "region": {"startLine": 2}})
    );
}

#[test]
fn bad_options_are_refused_before_the_program_runs() {
    let folder = Folder::with_suite();
    folder.write("kind.txt", "# ours\n\nrace: bump\n");
    folder.write("bare.txt", "bump\n");
    for (options, cause) in [
        (
            "--suppressions kind.txt",
            "kind.txt:3: `race` is no kind of finding",
        ),
        (
            "--suppressions bare.txt",
            "bare.txt:1: expected `KIND: PATTERN`",
        ),
        ("--report no/r.json", "cannot write no/r.json"),
    ] {
        let (status, told) = folder.suite(options, "good");
        assert!(status == 1 && told.contains(cause), "{told}");
        assert!(!folder.0.path().join("ended").exists());
    }
    // Otherwise a misspelt name would pass every suite.
    let (status, told) = folder.suite("--kernel bmup", "first");
    assert!(
        status == 1 && told.contains("no launch used a kernel `bmup`"),
        "{told}"
    );
    folder.fails("exec --report r.json -- true", 2, &["--check"]);
}

#[test]
fn a_wave_must_add_its_offset_to_the_scratch_address() {
    // The descriptor gives the resource in s[0:3], the flat scratch init in s[6:7], and the offset in s9.
    let inputs = ".amdhsa_user_sgpr_private_segment_buffer 1
        .amdhsa_user_sgpr_flat_scratch_init 1
        .amdhsa_system_sgpr_private_segment_wavefront_offset 1
        .amdhsa_private_segment_fixed_size 16
        .amdhsa_kernarg_size";
    let sum = "s_add_u32 s6, s6, s9; s_addc_u32 s7, s7, 0";
    let set =
        "s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7";
    let (store, buffer) = (
        "scratch_store_dword v0, v0, off",
        "buffer_store_dword v0, off, s[0:3],",
    );
    for (target, code, expected) in [
        ("gfx900", store.to_owned(), Some("unset register")),
        (
            "gfx900",
            format!("s_mov_b64 flat_scratch, s[6:7]; s_nop 4; {store}"),
            Some("shared scratch"),
        ),
        (
            "gfx900",
            format!("{sum}; s_mov_b64 flat_scratch, s[6:7]; s_nop 4; {store}"),
            None,
        ),
        ("gfx1030", format!("{sum}; {store}"), Some("unset register")),
        ("gfx1030", format!("{set}; {store}"), Some("shared scratch")),
        ("gfx1030", format!("{sum}; {set}; {store}"), None),
        ("gfx803", format!("{buffer} 0"), Some("shared scratch")),
        ("gfx803", format!("{buffer} s9"), None),
        (
            "gfx803",
            format!("s_add_u32 s0, s0, s9; s_addc_u32 s1, s1, 0; {buffer} 0"),
            None,
        ),
    ] {
        let source = plain(&code).replace(".amdhsa_kernarg_size", inputs);
        let report = Folder::new().json("check", &source, &format!("--target {target}"));
        let mut kinds = kinds(&report);
        kinds.retain(|kind| *kind != "wrong metadata");
        assert_eq!(kinds, Vec::from_iter(expected), "{target}: {code}");
    }
}

#[test]
fn launches_and_copies_race_unless_something_orders_them() {
    let folder = Folder::with_suite();
    for (steps, races) in [
        ("first first", false),
        ("first second", true),
        ("first wait second", false),
        ("signalling barrier second", false),
        ("signalling first barrier second", true),
        ("first unbarred", true),
        ("first copy", true),
        ("copy first wait copy second", false),
    ] {
        let report = folder.suite_report("", steps);
        assert_eq!(kinds(&report), ["stream race"][..races.into()], "{steps}");
    }
}

#[test]
fn filters_and_suppressions_choose_what_counts() {
    let folder = Folder::with_suite();
    folder.write("ours.txt", "\u{feff}Stream race: bump\r\n");
    folder.write("others.txt", "LDS race: bump\n*: k.s:1\n");
    for (options, races, suppressed) in [
        ("--kernel bump", true, 0),
        ("--kernel poke", false, 0),
        ("--skip bum", false, 0),
        ("--launch 1", false, 0),
        ("--launch 1-2", true, 0),
        ("--suppressions others.txt", true, 0),
        (
            "--suppressions others.txt --suppressions ours.txt",
            false,
            1,
        ),
    ] {
        let report = folder.suite_report(options, "good first second");
        assert_eq!(kinds(&report), ["stream race"][..races.into()], "{options}");
        assert_eq!(report["suppressed"], suppressed, "{options}");
    }
}
