//! A small launch from Python and the package's import, against NumPy's `add` and NumPy's import.

use super::{Options, probe_numbers};
use crate::conformance::python::Package;
use anyhow::Result;

pub fn run(options: &Options) -> Result<()> {
    let mut python = Package::build(true)?.python()?;
    let seconds = probe_numbers(python.args(["benchmarks/python/calls.py", options.target()]))?;
    println!("{:<16}{:>12}{:>12}{:>8}", "µs", "ours", "NumPy", "share");
    for (name, pair) in ["repeated launch", "import"].iter().zip(seconds.chunks(2)) {
        let (ours, peer) = (pair[0] * 1e6, pair[1] * 1e6);
        println!("{name:<16}{ours:>12.1}{peer:>12.1}{:>8.2}", peer / ours);
    }
    Ok(())
}
