//! Triton's f16 matrix product on our CPU device, against OpenBLAS's SGEMM as NumPy has it.

use super::{Options, probe_numbers};
use crate::conformance::triton;
use anyhow::Result;

/// Of a product of two matrices with 1,024 rows and columns.
const GIGA_OPERATIONS: f64 = 2.0 * 1024.0 * 1024.0 * 1024.0 / 1e9;

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = options.wavesmith()?;
    println!(
        "{:<10}{:>8}{:>10}{:>10}{:>8}",
        "GFLOP/s", "threads", "ours", "OpenBLAS", "share"
    );
    for target in options.targets(&["gfx942", "gfx1100"]) {
        for threads in options.threads.iter().map(u32::to_string) {
            let mut script = triton::script("kernels.py", &wavesmith)?;
            script.env("OPENBLAS_NUM_THREADS", &threads);
            let seconds = probe_numbers(script.args([
                "time",
                target,
                &threads,
                &options.repeat.to_string(),
            ]))?;
            let [ours, peer] = [0, 1].map(|side| GIGA_OPERATIONS / seconds[side]);
            println!(
                "{target:<10}{threads:>8}{ours:>10.1}{peer:>10.1}{:>8.2}",
                ours / peer
            );
        }
    }
    Ok(())
}
