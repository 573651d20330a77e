//! Benchmarks. Each reports ratios to a peer that it measures in the same run. One file for each.

pub mod assembler;
mod disassembler;
mod kernels;
mod language;
mod launch;
mod matrix;
mod resident;
mod startup;

use crate::tools;
use anyhow::Result;
use std::{path::PathBuf, process::Command};

type Benchmark = fn(&Options) -> Result<()>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("assembler", assembler::run),
    ("disassembler", disassembler::run),
    ("kernels", kernels::run),
    ("language", language::run),
    ("launch", launch::run),
    ("matrix", matrix::run),
    ("resident", resident::run),
    ("startup", startup::run),
];

#[derive(clap::Args)]
pub struct Options {
    /// The benchmark to run; all of them by default
    #[arg(value_parser = BENCHMARKS.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    pub benchmark: Option<String>,
    /// Run only the cases whose names contain this
    pub only: Option<String>,
    /// The target of the kernels
    #[arg(long, default_value = "gfx900")]
    pub target: String,
    /// The thread counts at which to run kernels
    #[arg(long, value_delimiter = ',', default_value = "1,2")]
    pub threads: Vec<u32>,
    /// How many runs to take the best of
    #[arg(long, default_value_t = 5)]
    pub repeat: u32,
}

pub fn run(options: &Options) -> Result<()> {
    for (name, benchmark) in BENCHMARKS {
        if options
            .benchmark
            .as_ref()
            .is_none_or(|chosen| chosen == name)
        {
            println!("== {name}");
            benchmark(options)?;
        }
    }
    Ok(())
}

/// Each prints numbers, separated by spaces.
#[derive(clap::Subcommand)]
pub enum Probe {
    Launch {
        platform: String,
    },
    Transfers {
        platform: String,
        bytes: usize,
    },
    Process {
        command: Vec<String>,
    },
    Kernel {
        file: PathBuf,
        repeat: u32,
        folder: PathBuf,
    },
}

impl Probe {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Launch { platform } => launch::probe_launch(&platform),
            Self::Transfers { platform, bytes } => launch::probe_transfers(&platform, bytes),
            Self::Process { command } => assembler::probe(&command),
            Self::Kernel {
                file,
                repeat,
                folder,
            } => kernels::probe(&file, repeat, &folder),
        }
    }
}

/// The start of a probe's command line, with PoCL set to use `threads`.
fn probe_command(threads: u32) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .env("POCL_MAX_PTHREAD_COUNT", threads.to_string())
        .arg("probe");
    Ok(command)
}

fn probe_numbers(command: &mut Command) -> Result<Vec<f64>> {
    tools::output(command)?
        .split_whitespace()
        .map(|word| Ok(word.parse()?))
        .collect()
}

/// The `kernel_ns` of a `wavesmith run --json`.
fn kernel_times(run: &mut Command) -> Result<Vec<f64>> {
    let mut report: serde_json::Value = serde_json::from_str(&tools::output(run)?)?;
    Ok(serde_json::from_value(report["kernel_ns"].take())?)
}
