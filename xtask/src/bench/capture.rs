//! What `exec --capture` costs a launch, against writing the same bytes to a file. The program is
//! `benchmarks/capture.c`.

use super::{Options, probe_numbers};
use crate::tools;
use anyhow::Result;
use std::fs;

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, folder) = (options.wavesmith()?, tools::work_folder("bench")?);
    let program = tools::compile("cc", "benchmarks/capture.c", &["-lOpenCL"], &folder)?;
    let files = folder.join("captures");
    let capture = format!("--capture={}", files.display());
    let sides = [&[][..], &[&capture, "--kernel=large", "--launch=2"]];
    let mut best = [[f64::MAX; 3]; 2];
    for _ in 0..options.repeat {
        for (side, best) in sides.iter().zip(&mut best) {
            let copy = tools::emptied(files.clone())?.join("copy");
            let common = ["--target", options.target(), "--threads=1"];
            let mut exec = tools::exec(&wavesmith, &[&common, *side].concat());
            let times = probe_numbers(exec.arg(&program).arg(copy))?;
            *best = std::array::from_fn(|column| best[column].min(times[column]));
        }
    }
    fs::remove_dir_all(files)?;
    let [[plain, write, plain_empty], [captured, _, unchosen]] = best;
    let cost = captured - plain;
    println!(
        "capturing 512 MiB adds {:.0} ms, and writing them takes {:.0} ms: {:.2} copies",
        cost / 1e6,
        write / 1e6,
        cost / write
    );
    println!(
        "an empty launch takes {plain_empty:.0} ns, and {unchosen:.0} ns if another kernel is to be captured"
    );
    Ok(())
}
