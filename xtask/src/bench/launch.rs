//! The cost of an empty launch and wait, and of moving buffers, through each interface.

use super::{Options, probe_command, probe_numbers};
use crate::{
    opencl::{Client, POCL, WAVESMITH},
    tools,
};
use anyhow::{Context, Result};
use std::{fs, hint::black_box, process::Command, time::Instant};

const EMPTY: &str = "kernel void empty() {}";
const LAUNCHES: usize = 20_000;

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(true)?;
    let source = tools::work_folder("bench")?.join("empty.cl");
    fs::write(&source, EMPTY)?;
    let our_probe = |threads: &str| -> Result<Command> {
        let mut command = tools::exec(
            &wavesmith,
            &["--target", &options.target, "--threads", threads],
        );
        command.arg(std::env::current_exe()?).arg("probe");
        Ok(command)
    };

    println!("empty launch and wait, median of {LAUNCHES} in µs; ratio is PoCL's time over ours");
    println!(
        "{:<10}{:>10}{:>10}{:>8}{:>10}{:>8}",
        "threads", "PoCL", "OpenCL", "ratio", "AQL", "ratio"
    );
    for &threads in &options.threads {
        let pocl = probe_numbers(probe_command(threads)?.args(["launch", POCL]))?[0] / 1e3;
        let threads = threads.to_string();
        let opencl = probe_numbers(our_probe(&threads)?.args(["launch", WAVESMITH]))?[0] / 1e3;
        let mut run = Command::new(&wavesmith);
        run.arg("run")
            .arg(&source)
            .args(["--target", &options.target, "--grid", "1", "--json"]);
        run.args(["--threads", &threads, "--repeat", &LAUNCHES.to_string()]);
        let aql = median(super::kernel_times(&mut run)?).context("no times")? / 1e3;
        println!(
            "{threads:<10}{pocl:>10.2}{opencl:>10.2}{:>7.1}x{aql:>10.2}{:>7.1}x",
            pocl / opencl,
            pocl / aql
        );
    }

    println!("\nOpenCL's blocking transfers, as a share of memcpy's speed");
    println!(
        "{:<10}{:>12}{:>8}{:>8}{:>8}",
        "KiB", "memcpy GB/s", "write", "read", "copy"
    );
    for bytes in [256usize << 10, 4 << 20, 128 << 20] {
        let times =
            probe_numbers(our_probe("1")?.args(["transfers", WAVESMITH, &bytes.to_string()]))?;
        print!("{:<10}{:>12.1}", bytes >> 10, bytes as f64 / times[0]);
        times[1..]
            .iter()
            .for_each(|time| print!("{:>7.0}%", 100.0 * times[0] / time));
        println!();
    }
    Ok(())
}

fn median(mut times: Vec<f64>) -> Option<f64> {
    times.sort_by(f64::total_cmp);
    times.get(times.len() / 2).copied()
}

/// In nanoseconds.
fn median_time(runs: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        run().map(|()| start.elapsed().as_nanos() as f64)
    };
    median((0..runs).map(time).collect::<Result<_>>()?).context("no runs")
}

pub fn probe_launch(platform: &str) -> Result<()> {
    let client = Client::open(platform)?;
    let kernel = client.kernel(EMPTY, "", "empty")?;
    println!(
        "{}",
        median_time(LAUNCHES, || client.launch(&kernel, &[1], &[1]))?
    );
    Ok(())
}

/// Prints the times of memcpy, a write, a read and a copy.
pub fn probe_transfers(platform: &str, bytes: usize) -> Result<()> {
    let client = Client::open(platform)?;
    let runs = ((1 << 30) / bytes).max(9);
    let (from, mut to) = (vec![1u8; bytes], vec![2u8; bytes]);
    let (mut first, mut second) = (client.buffer(&from)?, client.buffer(&from)?);
    let memcpy = median_time(runs, || {
        black_box(&mut to).copy_from_slice(black_box(&from));
        Ok(())
    })?;
    let write = median_time(runs, || client.write(&mut first, &from))?;
    let read = median_time(runs, || client.read(&first, &mut to))?;
    let copy = median_time(runs, || {
        // SAFETY: both buffers have this size.
        unsafe {
            client
                .queue
                .enqueue_copy_buffer(&first, &mut second, 0, 0, bytes, &[])
        }?;
        Ok(client.queue.finish()?)
    })?;
    println!("{memcpy} {write} {read} {copy}");
    Ok(())
}
