//! Timing, for the benchmarks of the Rust API.

use anyhow::Result;
use std::time::Instant;

/// Of one call, in nanoseconds. Reading the clock for each would cost as much as the call.
/// The calls are numbered from 1.
pub fn median_time(
    rounds: u32,
    calls: u32,
    mut call: impl FnMut(u32) -> Result<()>,
) -> Result<f64> {
    let mut times = Vec::new();
    for round in 0..rounds {
        let start = Instant::now();
        (1..=calls).try_for_each(|index| call(round * calls + index))?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_nanos() as f64 / f64::from(calls))
}
