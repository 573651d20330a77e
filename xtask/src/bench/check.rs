//! The dynamic check against Oclgrind's race detection, and the static check on a million instructions.

use super::Options;
use super::assembler::measure;
use crate::opencl::Client;
use crate::test_kernel::{BENCHMARKS, Launch, TestKernel};
use crate::tools;
use anyhow::{Context, Result};
use std::{fs, path::Path, process::Command};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// Oclgrind would take hours over whole grids, so both tools get one part in so many.
const GRID_DIVISOR: usize = 256;

fn shortened_launch(kernel: &TestKernel) -> Result<Launch> {
    let mut launch = kernel.launch("large")?;
    let mut divisor = GRID_DIVISOR;
    for (size, group) in launch.grid.iter_mut().zip(&launch.group).rev() {
        let part = divisor.min(*size / group);
        (*size, divisor) = (*size / part, divisor / part);
    }
    Ok(launch)
}

/// Runs a kernel on Oclgrind, and prints its time.
pub fn probe(file: &Path) -> Result<()> {
    let kernel = TestKernel::read(file)?;
    let (_, time) = Client::open("Oclgrind")?.run(&kernel, &shortened_launch(&kernel)?, 1)?;
    println!("{}", time.as_nanos());
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, folder) = (options.wavesmith()?, tools::work_folder("bench/check")?);
    if options.wants("static") {
        let [source, code] = ["s", "hsaco"].map(|form| folder.join("million").with_extension(form));
        fs::write(
            &source,
            include_str!("long_kernel.s").replace(".rept 400", ".rept 40000"),
        )?;
        tools::run(
            Command::new(&wavesmith)
                .arg("asm")
                .arg(source)
                .arg("-o")
                .arg(&code),
        )?;
        let (time, memory) = measure(
            Command::new(&wavesmith).arg("check").arg(code),
            options.repeat,
        )?;
        println!(
            "a kernel of a million instructions: {:.0} ms of CPU time, {memory:.0} MiB",
            time * 1e3
        );
    }
    println!("from launch to completion; ours has one thread, and Oclgrind all cores");
    println!(
        "{:<16}{:>12}{:>10}{:>14}{:>8}",
        "", "work-items", "ours ms", "Oclgrind ms", "ratio"
    );
    for kernel in TestKernel::find(&[BENCHMARKS], None)?
        .iter()
        .filter(|kernel| options.wants(&kernel.name))
    {
        let (launch, code) = (shortened_launch(kernel)?, folder.join("kernel.hsaco"));
        kernel.compile(options.target(), "-O3", &code)?;
        launch.write_inputs(&folder)?;
        let times = super::kernel_times(
            launch
                .command(&wavesmith, "check", &code, &folder)
                .arg("--json"),
        )?;
        let ours = *times.first().context("no time")?;
        let mut oclgrind = super::probe_command()?;
        oclgrind
            .envs([("OCL_ICD_VENDORS", OCLGRIND), ("OCLGRIND_DATA_RACES", "1")])
            .arg("races");
        // Oclgrind lacks the rotation that its optimiser makes.
        let needs_plain_build = kernel.name == "integer_alu";
        oclgrind.envs(needs_plain_build.then_some(("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable")));
        let theirs = super::probe_numbers(oclgrind.arg(&kernel.path))?[0];
        println!(
            "{:<16}{:>12}{:>10.1}{:>14.1}{:>7.0}x",
            kernel.name,
            launch.items(),
            ours / 1e6,
            theirs / 1e6,
            theirs / ours
        );
    }
    Ok(())
}
