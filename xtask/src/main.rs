//! `cargo xtask`: the project's own checks and benchmarks.

mod bench;
mod ci;
mod conformance;
mod dist;
mod gpu;
mod opencl;
mod test_kernel;
mod tools;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Formatting, lints, tests and a sample of each conformance suite
    Ci,
    /// Compare with outside programs; a missing one is a failure
    Conformance(conformance::Options),
    /// Time against peers, in the same run
    Bench(bench::Options),
    /// Make an archive with the command, its library, completions and man pages
    Dist(dist::Options),
    /// Test and time the cuda device, on an NVIDIA GPU
    Gpu(gpu::Options),
    /// The part of a benchmark that needs a process of its own, with its own OpenCL driver
    #[command(hide = true, subcommand)]
    Probe(bench::Probe),
}

fn main() -> anyhow::Result<()> {
    let task = Task::parse();
    std::env::set_current_dir(match &task {
        Task::Gpu(gpu::Options {
            packed: Some(folder),
            ..
        }) => folder,
        _ => tools::root(),
    })?;
    match task {
        Task::Gpu(options) => gpu::run(&options),
        Task::Ci => ci::run(),
        Task::Conformance(options) => conformance::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Dist(options) => dist::run(&options),
        Task::Probe(probe) => probe.run(),
    }
}
