//! Real OpenCL programs run unmodified on our driver, with right results.

use super::Options;
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{fs, path::Path, process::Command};

/// MD5, SHA-1, md5crypt, MD4, NTLM, SHA-224, SHA-256, SHA-512, RIPEMD-160 and SHA3-256.
const HASHCAT_MODES: [&str; 10] = [
    "0", "100", "500", "900", "1000", "1300", "1400", "1700", "6000", "17400",
];

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(options.release)?;
    let folder = tools::work_folder("clients")?;
    let exec = || {
        tools::exec(
            &wavesmith,
            &["--target", options.target.as_deref().unwrap_or("gfx803")],
        )
    };
    let wanted = |name: &str| {
        let wanted = name.contains(options.only.as_deref().unwrap_or_default());
        wanted.then(|| eprintln!("{name}")).is_some()
    };

    if wanted("clinfo") {
        let printed = tools::output(exec().arg("clinfo"))?;
        ensure!(
            printed.contains("Preferred work group size multiple") && !printed.contains("error"),
            "clinfo printed:\n{printed}"
        );
    }
    if wanted("pyopencl") {
        // Debian's packages are for Debian's Python.
        tools::output(
            exec()
                .args(["/usr/bin/python3", "tests/opencl/arrays.py"])
                .env("PYOPENCL_NO_CACHE", "1"),
        )?;
    }
    if wanted("clblast") {
        let sgemm = folder.join("sgemm");
        tools::run(
            Command::new("cc")
                .args(["-O2", "tests/opencl/sgemm.c", "-lclblast", "-lOpenCL", "-o"])
                .arg(&sgemm),
        )?;
        tools::output(exec().arg(sgemm))?;
    }
    if !options.sample && wanted("clpeak") {
        let printed = tools::output(exec().arg("clpeak"))?;
        eprintln!("{printed}");
        ensure!(
            printed.contains("Kernel launch latency") && !printed.contains("skipped"),
            "clpeak left tests out"
        );
    }
    // hashcat's own cache of compiled kernels must not outlive a change to our compiler's flags.
    let cache = tempfile::tempdir()?;
    for mode in &HASHCAT_MODES[..if options.sample {
        1
    } else {
        HASHCAT_MODES.len()
    }] {
        if wanted(&format!("hashcat {mode}")) {
            hashcat(exec(), mode, &folder, cache.path())
                .with_context(|| format!("in hashcat's mode {mode}"))?;
        }
    }
    Ok(())
}

/// hashcat passes its self-test, then finds the password of its own example hash.
fn hashcat(mut exec: Command, mode: &str, folder: &Path, cache: &Path) -> Result<()> {
    let example = tools::output(Command::new("hashcat").args(["--hash-info", "-m", mode]))?;
    let field = |name: &str| {
        let line = example
            .lines()
            .find(|line| line.trim_start().starts_with(name));
        Some(line?.split_once(": ")?.1)
    };
    let (hash, password) = field("Example.Hash..")
        .zip(field("Example.Pass"))
        .context("it has no example")?;
    let words = folder.join("words.txt");
    fs::write(&words, format!("first\n{password}\nlast\n"))?;
    exec.args([
        "hashcat",
        "--backend-ignore-hip",
        "--backend-ignore-cuda",
        "--potfile-disable",
        "--quiet",
        "--optimized-kernel-enable",
        "-m",
        mode,
        hash,
    ]);

    let printed = tools::output(
        exec.arg(words)
            .env("XDG_CACHE_HOME", cache)
            .env("WAVESMITH_CACHE", folder),
    )?;
    ensure!(
        printed.trim() == format!("{hash}:{password}"),
        "it printed:\n{printed}"
    );
    Ok(())
}
