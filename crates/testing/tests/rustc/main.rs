//! Shows the fault in rustc 1.95 that the assembler's `Cursor::eat` works around.

use std::{path::Path, process::Command};

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn rustc_1_95_drops_a_comparison_that_is_both_added_and_branched_on() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rustc/dropped_comparison.rs");
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dropped_comparison");
    let printed_at = |level: u8| {
        let option = format!("-Copt-level={level}");
        output(
            Command::new("rustc")
                .args([&option, "-o"])
                .args([&program, &source]),
        );
        output(&mut Command::new(&program))
    };
    assert_eq!(printed_at(0), "1");
    // Which later versions have the fault is not known.
    if output(Command::new("rustc").arg("--version")).starts_with("rustc 1.95.0") {
        assert_ne!(printed_at(3), "1");
    }
}
