//! Current ROCm, unchanged: Debian unstable's HIP, AMD's tools, and the test suites of its libraries.

mod libraries;
mod results;
mod system;

use super::{Options, docs, hsa, tuning};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{fs, path::Path, process::Command};
use system::System;

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(options.release)?;
    let system = System::open(&wavesmith)?;
    if options.chooses("exports") {
        exports(&system, &wavesmith).context("in exports")?;
    }
    if options.chooses("programs") {
        programs(&system, options).context("in programs")?;
    }
    if options.chooses("recipes") {
        recipes(&system).context("in recipes")?;
    }
    if options.chooses("captures") {
        captures(&system, &wavesmith, options).context("in captures")?;
    }
    libraries::run(&system, options)
}

/// The newest ROCr of any registry is in Debian's experimental suite. It is only read, never run.
fn exports(system: &System, wavesmith: &Path) -> Result<()> {
    let (mirror, folder) = (system.mirror()?, tools::work_folder("rocm/newest")?);
    let download = |path: &str, name: &str| {
        let mut curl = Command::new("curl");
        curl.args([
            "--fail",
            "--silent",
            "--show-error",
            "--location",
            "--output",
        ]);
        tools::run(curl.arg(folder.join(name)).arg(format!("{mirror}/{path}")))
    };
    download(
        "dists/experimental/main/binary-amd64/Packages.xz",
        "list.xz",
    )?;
    let list = tools::output(Command::new("xz").arg("-dc").arg(folder.join("list.xz")))?;
    let mut files = list
        .lines()
        .filter_map(|line| line.strip_prefix("Filename: "));
    let file = files.rfind(|file| file.contains("/libhsa-runtime64-1_"));
    let file = file.context("the experimental suite has no ROCr")?;
    download(file, "rocr.deb")?;
    tools::run(
        Command::new("dpkg-deb")
            .args(["--extract", "rocr.deb", "."])
            .current_dir(&folder),
    )?;
    eprintln!("exports: {file}");
    hsa::exports_all_of(
        wavesmith,
        &folder.join("usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1"),
    )
}

/// Our own HIP programs, built there, and the tools that look for a GPU.
fn programs(system: &System, options: &Options) -> Result<()> {
    let compiler = [
        "clang-21",
        "lld-21",
        "rocm-device-libs-21",
        "libamdhip64-dev",
        "libstdc++-15-dev",
    ];
    let tools = ["rocminfo", "rocm-smi", "librocblas4-bench"];
    eprintln!(
        "programs: {}",
        system.install(&[&compiler[..], &tools].concat())?
    );
    fs::create_dir_all(system.path("/tmp/hip"))?;
    for file in ["check.h", "hip/machine.hip"] {
        fs::copy(
            Path::new("tests").join(file),
            system.path("/tmp").join(file),
        )?;
    }
    for target in options.targets(&["gfx90a", "gfx1100"]) {
        let mut cc = system.wavesmith();
        cc.args([
            "cc",
            "--program",
            "/tmp/hip/machine.hip",
            "-o",
            "/tmp/machine",
        ]);
        tools::output(cc.args(["--target", target]))?;
        let exec = || system.exec(&[&["--target", target], &hsa::TWO_GPUS[..]].concat());
        hsa::expect(&mut exec(), &["/tmp/machine".as_ref()], hsa::PASSED)?;

        let bench = system.file_of("librocblas4-bench", "rocblas-bench")?;
        for (command, expected) in [
            (&["rocminfo"][..], target),
            (&["rocm_agent_enumerator"], target),
            (&["rocm-smi", "--showuniqueid"], "GPU[1]"),
            (
                &[&bench, "--function", "axpy", "-n", "1000"],
                "rocblas-Gflops",
            ),
        ] {
            let printed = tools::output(exec().args(command))?;
            ensure!(printed.contains(expected), "{command:?} printed {printed}");
        }
    }
    Ok(())
}

/// The first launch of each kernel in rocBLAS's tests of small products replays to the same bits.
fn captures(system: &System, wavesmith: &Path, options: &Options) -> Result<()> {
    const FOLDER: &str = "/tmp/captures";
    eprintln!("captures: {}", system.install(&["librocblas4-tests"])?);
    let program = system.file_of("librocblas4-tests", "rocblas-test")?;
    for target in options.targets(&["gfx90a"]) {
        let folder = tools::emptied(system.path(FOLDER))?;
        let mut exec = system.exec(&["--target", target, "--capture", FOLDER]);
        tools::output(exec.args([&program, "--gtest_filter=*quick*gemm_small*"]))?;
        tuning::replay_all(wavesmith, &folder)?;
    }
    Ok(())
}

/// The commands of the docs that need Debian unstable.
fn recipes(system: &System) -> Result<()> {
    let folder = tools::emptied(system.path("/tmp/recipes"))?;
    tools::run(Command::new("cp").args(["-R", "examples"]).arg(&folder))?;
    let run = |command: &str, _: &str, _| {
        let script = format!("set -e; cd /tmp/recipes; exec 2>&1; {command}");
        let output = system.command("bash").args(["-c", &script]).output()?;
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        ensure!(output.status.success(), "`{command}` failed:\n{printed}");
        Ok(printed)
    };
    for path in glob::glob("docs/**/*.md")? {
        for block in docs::Page::read(path?)?.blocks {
            match (block.comment("run"), &*block.language) {
                (Some("rocm"), "console") => docs::replay(&block.text, 0, run)?,
                (Some("rocm"), _) => drop(run(&block.text, "", 0)?),
                _ => {}
            }
        }
    }
    Ok(())
}
