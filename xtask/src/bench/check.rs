//! A checked launch against a plain one and against Oclgrind's race detection, and the static check
//! on a million instructions.

use super::Options;
use super::assembler::measure;
use crate::opencl::Client;
use crate::test_kernel::{BENCHMARKS, CORPUS, Launch, TestKernel};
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

/// The times of the corpus's large launches after the first, plain and checked.
fn cost(options: &Options, wavesmith: &Path, folder: &Path) -> Result<()> {
    println!(
        "{:<20}{:>12}{:>12}{:>8}{:>14}",
        "one thread, µs", "plain", "checked", "cost", "gain of two"
    );
    let (mut costs, mut gains) = (Vec::new(), Vec::new());
    for kernel in TestKernel::find(&[BENCHMARKS, CORPUS], options.only.as_deref())? {
        let time = |mode: &[&str]| {
            let mut exec =
                tools::exec(wavesmith, &[&["--target", options.target()], mode].concat());
            exec.arg(std::env::current_exe()?)
                .args(["probe", "kernel"])
                .arg(&kernel.path);
            exec.args(["large", &options.repeat.to_string()])
                .arg(folder.join("output"));
            anyhow::Ok(super::probe_numbers(&mut exec)?[0] / 1e3)
        };
        let plain = time(&["--threads", "1"])?;
        let [one, two] = ["1", "2"].map(|threads| time(&["--check", "--threads", threads]));
        let (one, two) = (one?, two?);
        let (cost, gain) = (*costs.push_mut(one / plain), *gains.push_mut(one / two));
        println!(
            "{:<20}{plain:>12.0}{one:>12.0}{cost:>7.1}x{gain:>13.2}x",
            kernel.name
        );
    }
    for (name, mut ratios) in [("cost", costs), ("gain of two threads", gains)] {
        ratios.sort_by(f64::total_cmp);
        if let [least, .., most] = ratios[..] {
            let (median, mean) = (ratios[ratios.len() / 2], super::geometric_mean(ratios));
            println!(
                "{name}: geometric mean {mean:.2}x, median {median:.2}x, from {least:.2}x to {most:.2}x"
            );
        }
    }
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, folder) = (options.wavesmith()?, tools::work_folder("bench/check")?);
    if options.only.as_deref() != Some("static") {
        cost(options, &wavesmith, &folder)?;
    }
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
    println!("from launch to completion; both have all cores");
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
