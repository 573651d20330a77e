//! What comes before a kernel's first instruction: the whole of a small `wavesmith run`, and the
//! translation of a long kernel. The peer is LLVM's assembler, which does only the first step.
//! Then each other command, on a small input.

use super::Options;
use crate::tools;
use anyhow::{Context, Result};
use std::{fs, path::Path, process::Command, time::Instant};

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = options.wavesmith()?;
    let object = tools::work_folder("bench/startup")?.join("peer.o");
    println!("ms of wall time, best of {}", options.repeat);
    println!(
        "{:<34}{:>10}{:>13}{:>12}{:>8}",
        "", "whole run", "translation", "llvm-mc-22", "ratio"
    );
    for (source, arguments) in [
        (
            "examples/reduce.s",
            "--grid 1024 --arg out:u32x4 --arg range:u32x1024",
        ),
        (
            "xtask/src/bench/long_kernel.s",
            "--grid 64 --arg out:u32x256",
        ),
    ] {
        let mut ours = Command::new(&wavesmith);
        ours.args(["run", source, "--json"])
            .args(arguments.split(' '));
        let mut peer = tools::llvm_mc(22, "gfx900", Path::new(source), &object);
        peer.args(source.starts_with("examples").then_some("-mattr=-xnack"));
        let mut best = [f64::MAX; 3];
        for _ in 0..options.repeat {
            let (whole, report) = timed(&mut ours)?;
            let report: serde_json::Value = serde_json::from_str(&report)?;
            let translation = report["compile_ns"].as_f64().context("no compile_ns")? / 1e6;
            let times = [whole, translation, timed(&mut peer)?.0];
            best = std::array::from_fn(|column| best[column].min(times[column]));
        }
        let [whole, translation, peer] = best;
        println!(
            "{source:<34}{whole:>10.1}{translation:>13.1}{peer:>12.1}{:>7.2}x",
            peer / whole
        );
    }
    other_commands(&wavesmith, options)
}

fn other_commands(wavesmith: &Path, options: &Options) -> Result<()> {
    let folder = tools::work_folder("bench/startup")?;
    for file in [
        "examples/reduce.s",
        "benchmarks/streaming.cl",
        "benchmarks/portable.h",
    ] {
        fs::copy(
            file,
            folder.join(Path::new(file).file_name().unwrap_or_default()),
        )?;
    }
    println!();
    for line in [
        "asm reduce.s -o reduce.hsaco",
        "disasm reduce.hsaco",
        "info reduce.hsaco",
        "cc streaming.cl --target gfx900 -o streaming.hsaco",
        "exec -- true",
        "devices",
    ] {
        let mut command = Command::new(wavesmith);
        command.args(line.split(' ')).current_dir(&folder);
        let mut best = f64::MAX;
        for _ in 0..options.repeat {
            best = best.min(timed(&mut command)?.0);
        }
        println!("{line:<52}{best:>8.1}");
    }
    Ok(())
}

fn timed(command: &mut Command) -> Result<(f64, String)> {
    let start = Instant::now();
    let output = tools::output(command)?;
    Ok((start.elapsed().as_secs_f64() * 1e3, output))
}
