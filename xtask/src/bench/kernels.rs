//! clang's code for each benchmark kernel on our CPU device, against the same source on the
//! faster peer and against the hand-vectorised version in `benchmarks/limits`. All must give the same bits.

use super::{Options, Vectors, geometric_mean, peers::Peer, probe_numbers};
use crate::{
    opencl::Client,
    test_kernel::{BENCHMARKS, TestKernel, output_path},
    tools,
};
use anyhow::{Context, Result};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// A small input takes microseconds, so its best time needs this many times the repeats.
const MORE_REPEATS_IF_SMALL: u32 = 10;

impl Vectors {
    fn build_limits(self) -> Result<PathBuf> {
        let folder = tools::work_folder(&format!("bench/limits-{}", self.name()))?;
        let mut cargo = tools::cargo();
        cargo.args("rustc --quiet --release --package limits --target-dir".split(' '));
        cargo.arg(&folder).env("CARGO_INCREMENTAL", "0");
        // With one unit, the vector operations are inlined before loops are optimised.
        cargo.args(["--", "-Ccodegen-units=1"]);
        // The forms that are scalar on purpose must stay so.
        tools::run(cargo.arg("-Cno-vectorize-slp").arg(match self {
            Self::Avx512 => "-Ctarget-cpu=x86-64-v4",
            Self::Avx2 => "-Ctarget-cpu=x86-64-v3",
        }))?;
        Ok(folder.join("release/limits"))
    }
}

/// The best time of each side, in ns per work-item.
struct Times {
    peer: f64,
    limit: f64,
    /// For each target.
    ours: Vec<f64>,
}

/// For each instruction set and thread count, a row for each kernel.
type Tables = BTreeMap<(Vectors, u32), Vec<Times>>;

struct Bench<'a> {
    options: &'a Options,
    wavesmith: PathBuf,
    targets: Vec<&'a str>,
    limits: Vec<(Vectors, PathBuf)>,
}

pub fn run(options: &Options) -> Result<()> {
    let with_limits = |vectors: Vectors| Ok((vectors, vectors.build_limits()?));
    let bench = Bench {
        options,
        wavesmith: options.wavesmith()?,
        targets: options.targets(&["gfx803", "gfx900", "gfx1100"]),
        limits: (options.vectors()?)
            .into_iter()
            .map(with_limits)
            .collect::<Result<_>>()?,
    };
    let kernels = TestKernel::find(&[BENCHMARKS], options.only.as_deref())?;
    println!(
        "ns per work-item. After each of ours: the faster peer's time over it, it over the hand-vectorised \
         time, and the gain from more threads"
    );
    for size in &options.size {
        let mut tables = Tables::new();
        for kernel in &kernels {
            (bench.measure(kernel, size, &mut tables))
                .with_context(|| format!("in {}, {size}", kernel.name))?;
        }
        for (&(vectors, threads), rows) in &tables {
            println!("\n{size} inputs, {}, threads: {threads}", vectors.name());
            let alone = tables.get(&(vectors, 1)).filter(|_| threads > 1);
            bench.print(&kernels, rows, alone.map(Vec::as_slice));
        }
    }
    Ok(())
}

impl Bench<'_> {
    fn measure(&self, kernel: &TestKernel, size: &str, tables: &mut Tables) -> Result<()> {
        let folder = tools::work_folder(&format!("bench/{}/{size}", kernel.name))?;
        let code = |target: &str| folder.join(format!("{target}.hsaco"));
        for target in &self.targets {
            kernel.compile(target, "-O3", &code(target))?;
        }
        let launch = kernel.launch(size)?;
        launch.write_inputs(&folder)?;
        let items = launch.items() as f64;
        let more = (size == "small").then_some(MORE_REPEATS_IF_SMALL);
        let repeat = (self.options.repeat * more.unwrap_or(1)).to_string();

        for &threads in &self.options.threads {
            for (vectors, limits) in &self.limits {
                let [intel, pocl] = Peer::each(threads, *vectors, |peer, side| {
                    side.arg(std::env::current_exe()?).args(["probe", "kernel"]);
                    side.arg(&kernel.path).args([size, &repeat]);
                    Ok(probe_numbers(side.arg(folder.join(peer.name())))?[0])
                })?;
                let expected = launch.read_outputs(&folder.join(Peer::Pocl.name()))?;

                let (mut limit, by_hand) = (Command::new(limits), folder.join("limit"));
                limit.arg(&kernel.name).arg(&folder);
                limit.args([launch.grid[0].to_string(), threads.to_string()]);
                let limit = probe_numbers(limit.arg(&repeat).arg(output_path(&by_hand, 0)))?[0];
                (launch.compare_outputs(&by_hand, &expected)).context("vectorised by hand")?;

                let ours = |target: &&str| {
                    let mut run = launch.run_command(&self.wavesmith, &code(target), &folder);
                    run.args(["--json", "--repeat", &repeat]);
                    run.args(["--threads", &threads.to_string()]);
                    let command = folder.join(format!("{target}-{threads}.command"));
                    fs::write(command, tools::show(&run) + "\n")?;
                    let times = super::kernel_times(run.env("WAVESMITH_VECTORS", vectors.name()))?;
                    (launch.compare_outputs(&code(target), &expected))
                        .with_context(|| format!("on {target}, with {}", vectors.name()))?;
                    Ok(times.into_iter().fold(f64::MAX, f64::min) / items)
                };
                tables.entry((*vectors, threads)).or_default().push(Times {
                    peer: intel.min(pocl) / items,
                    limit: limit / items,
                    ours: self.targets.iter().map(ours).collect::<Result<_>>()?,
                });
            }
        }
        Ok(())
    }

    /// `alone` has the same rows for one thread.
    fn print(&self, kernels: &[TestKernel], rows: &[Times], alone: Option<&[Times]>) {
        let ratios = |row: usize, target: usize| {
            let Times { peer, limit, ours } = &rows[row];
            let mut ratios = vec![peer / ours[target], ours[target] / limit];
            ratios.extend(alone.map(|alone| alone[row].ours[target] / ours[target]));
            ratios
        };
        print!("{:<16}{:>8}{:>8}", "", "peer", "by hand");
        let headings = &["peer/", "/hand", "gain"][..ratios(0, 0).len()];
        for target in &self.targets {
            print!(" |{target:>8}");
            headings.iter().for_each(|heading| print!("{heading:>8}"));
        }
        for (row, (kernel, Times { peer, limit, ours })) in kernels.iter().zip(rows).enumerate() {
            print!("\n{:<16}{peer:>8.2}{limit:>8.3}", kernel.name);
            for (target, time) in ours.iter().enumerate() {
                print!(" |{time:>8.3}");
                (ratios(row, target).iter()).for_each(|ratio| print!("{ratio:>7.2}x"));
            }
        }
        print!("\n{:<32}", "geometric mean");
        for target in 0..self.targets.len() {
            print!(" |{:>8}", "");
            for column in 0..headings.len() {
                let mean = geometric_mean((0..rows.len()).map(|row| ratios(row, target)[column]));
                print!("{mean:>7.2}x");
            }
        }
        println!();
    }
}

/// Runs a kernel on the only OpenCL driver, writes its outputs beside `stem`, and prints its best time.
pub fn probe(file: &Path, size: &str, repeat: u32, stem: &Path) -> Result<()> {
    let kernel = TestKernel::read(file)?;
    let launch = kernel.launch(size)?;
    // A driver may compile during the first launch.
    let (outputs, best) = Client::open_any()?.run(&kernel, &launch, repeat + 1)?;
    for ((index, _), output) in launch.outputs().zip(outputs) {
        fs::write(output_path(stem, index), output)?;
    }
    println!("{}", best.as_nanos());
    Ok(())
}
