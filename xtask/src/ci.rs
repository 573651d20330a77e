use crate::{conformance, tools};
use anyhow::Result;

pub fn run() -> Result<()> {
    for arguments in [
        "fmt --all --check",
        "clippy --workspace --all-targets --locked -- -D warnings",
        "check --workspace --locked",
        "test",
    ] {
        eprintln!("== cargo {arguments}");
        tools::run(tools::cargo().args(arguments.split(' ')))?;
    }
    // The tests have run the build with assertions, so the suites get the one that users run.
    conformance::run(&conformance::Options {
        sample: true,
        release: true,
        ..Default::default()
    })
}
