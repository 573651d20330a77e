//! A round trip to a resident kernel, against an empty launch on the faster peer
//! and against two bare threads. Also a resident kernel when idle, and under ten million jobs.

use super::{Options, probe_numbers};
use anyhow::{Result, bail};

pub fn run(options: &Options) -> Result<()> {
    let numbers = probe_numbers(&mut super::rust_benchmark("resident", options.target()))?;
    let [bare, round_trip, idle, per_job, early, late] = numbers[..] else {
        bail!("benchmarks/resident.rs printed {numbers:?}");
    };
    let [peer, ..] = super::launch::on_peers(options)?;

    println!(
        "{:<44}{:>9}{:>12}{:>12}",
        "median", "ns", "peer / it", "it / bare"
    );
    for (name, time) in [
        ("two bare threads passing a flag", bare),
        ("a round trip to a resident kernel", round_trip),
        ("an empty launch on the faster peer", peer),
    ] {
        println!(
            "{name:<44}{time:>9.0}{:>11.1}x{:>11.1}x",
            peer / time,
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
