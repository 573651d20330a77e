//! `info --extract` gives back what Clang's bundler was given.

use super::{Suite, processor};
use crate::tools;
use anyhow::{Result, ensure};
use std::{fs, path::Path, process::Command};

const TARGETS: [&str; 2] = ["gfx803", "gfx906"];

pub fn run(suite: &Suite) -> Result<()> {
    let object = |target: &str| suite.folder.join(format!("bundled-{target}.hsaco"));
    for target in TARGETS {
        let source = Path::new("crates/asm/tests/kernels/kernel.s");
        suite.assemble(source, processor(target)?, &[], &object(target))?;
    }
    let ids = TARGETS
        .map(|target| format!("hipv4-amdgcn-amd-amdhsa--{target}"))
        .join(",");
    for format in [None, Some("2"), Some("3")] {
        let bundle = suite.folder.join("bundle");
        let mut bundler = Command::new("clang-offload-bundler-22");
        bundler.args([
            "--type=o",
            "--input=/dev/null",
            &format!("--targets=host-x86_64-unknown-linux-gnu,{ids}"),
        ]);
        bundler.args(TARGETS.map(|target| format!("--input={}", object(target).display())));
        if let Some(format) = format {
            bundler
                .arg("--compress")
                .env("COMPRESSED_BUNDLE_FORMAT_VERSION", format);
        }
        tools::output(bundler.arg(format!("--output={}", bundle.display())))?;
        ensure!(
            fs::read(&bundle)?.starts_with(b"CCOB") == format.is_some(),
            "the bundler did not compress"
        );

        let folder = tempfile::tempdir()?;
        tools::output(
            Command::new(&suite.wavesmith)
                .arg("info")
                .arg(&bundle)
                .arg("--extract")
                .arg(folder.path()),
        )?;
        for target in TARGETS {
            let extracted = fs::read(folder.path().join(format!("0-{target}.hsaco")))?;
            ensure!(
                extracted == fs::read(object(target))?,
                "{target} differs in format {format:?}"
            );
        }
    }
    Ok(())
}
