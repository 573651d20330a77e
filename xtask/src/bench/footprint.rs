//! What a huge library and a larger grid cost, in the CPU time and peak memory of a whole process.

use super::{Options, assembler::measure, libraries::build_rocsparse};
use crate::{
    conformance::{hsa::hipcc, libraries::ROCSPARSE},
    tools,
};
use anyhow::Result;
use std::process::Command;

const COUNTING_KERNEL: &str = "_ZL15identity_kernelILj512EiEvT0_PS0_";

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, target) = (options.wavesmith()?, options.target());
    let folder = tools::work_folder("bench/programs")?;
    println!("{:<52}{:>10}{:>8}", "CPU time and peak memory", "ms", "MiB");
    let row = |name: &str, command: &Command| -> Result<()> {
        let (time, memory) = measure(command, options.repeat.min(3))?;
        println!("{name:<52}{:>10.1}{memory:>8.1}", time * 1e3);
        Ok(())
    };

    let mut bare = options.exec(&wavesmith, "1");
    bare.arg(hipcc("benchmarks/calls/hip.hip", &[target], &[], &folder)?);
    row("a HIP program with one empty kernel", bare.arg("once"))?;
    let mut product = options.exec(&wavesmith, "1");
    product
        .arg(build_rocsparse(&folder)?)
        .args(["general", "1", "0", "4"]);
    row("a HIP program with one small rocSPARSE product", &product)?;

    let mut run = Command::new(&wavesmith);
    run.args([
        "run",
        ROCSPARSE,
        "--target",
        target,
        "--kernel",
        COUNTING_KERNEL,
    ]);
    run.args("--grid 512 --group 512 --arg 512 --arg out:i32x512".split(' '));
    row("`wavesmith run` of one kernel in rocSPARSE", &run)?;

    let code = tools::assemble(&wavesmith, "benchmarks/echo.s", target, &folder)?;
    for grid in ["10000000", "100000000"] {
        let mut run = Command::new(&wavesmith);
        run.arg("run")
            .arg(&code)
            .args(["--kernel", "empty", "--grid", grid]);
        row(
            &format!("a grid of {grid} work-items, with no buffers"),
            &run,
        )?;
    }
    Ok(())
}
