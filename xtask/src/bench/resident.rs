//! A round trip to a resident kernel, and an empty dispatch, against an empty launch on PoCL and
//! against two bare threads. Also a resident kernel when idle, and under ten million jobs.

use super::{Options, probe_command, probe_numbers};
use crate::{opencl::POCL, tools};
use anyhow::{Result, bail};

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(true)?;
    let folder = tools::work_folder("bench")?;
    let code = tools::assemble(&wavesmith, "benchmarks/echo.s", &options.target, &folder)?;
    let dispatcher = tools::compile("cc", "benchmarks/dispatch.c", &["-lhsa-runtime64"], &folder)?;

    let mut rust = tools::cargo();
    rust.args("bench --quiet --package wavesmith --bench resident --".split(' '));
    let numbers = probe_numbers(rust.arg(&options.target))?;
    let [bare, round_trip, rust_dispatch, idle, per_job, early, late] = numbers[..] else {
        bail!("benchmarks/resident.rs printed {numbers:?}");
    };
    let mut c = tools::exec(&wavesmith, &["--target", &options.target]);
    let c_dispatch = probe_numbers(c.arg(dispatcher).arg(code))?[0];
    let mut pocl = f64::MAX;
    for &threads in &options.threads {
        pocl = pocl.min(probe_numbers(probe_command(threads)?.args(["launch", POCL]))?[0]);
    }

    println!(
        "{:<44}{:>9}{:>12}{:>12}",
        "median", "ns", "PoCL / it", "it / bare"
    );
    for (name, time) in [
        ("two bare threads passing a flag", bare),
        ("a round trip to a resident kernel", round_trip),
        ("an empty dispatch, spinning, HSA C API", c_dispatch),
        ("an empty dispatch, spinning, Rust API", rust_dispatch),
        ("an empty launch on PoCL, best thread count", pocl),
    ] {
        println!(
            "{name:<44}{time:>9.0}{:>11.1}x{:>11.1}x",
            pocl / time,
            time / bare
        );
    }
    println!(
        "\nan idle resident kernel takes {:.1}% of a core",
        100.0 * idle
    );
    println!(
        "ten million jobs from four threads, each with its own reply: {per_job:.0} ns a job; \
         {early} KiB resident after one million, {late} KiB after ten"
    );
    Ok(())
}
