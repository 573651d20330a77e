//! Suites that compare Wavesmith with outside programs. One file for each.

mod analysis;
mod clients;
mod differences;
mod docs;
mod evergreen;
mod front_ends;
pub mod hsa;
mod hsail;
mod insertion;
mod install;
mod instructions;
mod kernels;
mod language;
pub mod libraries;
mod machine;
mod matrix_hazards;
mod memory_model;
mod mutations;
mod objects;
mod opencl;
mod piglit;
mod planted;
pub mod ptx;
pub mod python;
mod rocm;
mod spellings;
pub mod triton;
mod tuning;
mod waits;

use anyhow::{Result, ensure};
use std::time::Instant;

type Suite = fn(&Options) -> Result<()>;

const SUITES: &[(&str, Suite)] = &[
    ("instructions", instructions::run),
    ("kernels", kernels::run),
    ("language", language::run),
    ("waits", waits::run),
    ("insertion", insertion::run),
    ("matrix-hazards", matrix_hazards::run),
    ("analysis", analysis::run),
    ("mutations", mutations::run),
    ("memory-model", memory_model::run),
    ("planted", planted::run),
    ("front-ends", front_ends::run),
    ("libraries", libraries::run),
    ("objects", objects::run),
    ("opencl", opencl::run),
    ("ptx", ptx::run),
    ("piglit", piglit::run),
    ("evergreen", evergreen::run),
    ("clients", clients::run),
    ("hsa", hsa::run),
    ("machine", machine::run),
    ("hsail", hsail::run),
    ("triton", triton::run),
    ("python", python::run),
    ("tuning", tuning::run),
    ("docs", docs::run),
    ("install", install::run),
    ("rocm", rocm::run),
];

/// It installs tens of gigabytes, so a sample of all suites leaves it out.
const TOO_LARGE_FOR_CI: &str = "rocm";

#[derive(clap::Args, Default)]
pub struct Options {
    /// The suite to run; all of them by default
    #[arg(value_parser = SUITES.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    pub suite: Option<String>,
    /// Run a quick part of each suite, as CI does
    #[arg(long)]
    pub sample: bool,
    /// Run only the cases whose names contain this
    #[arg(long)]
    pub only: Option<String>,
    /// Run only this target
    #[arg(long)]
    pub target: Option<String>,
    /// Test the release build, not the one with overflow checks and assertions
    #[arg(long)]
    pub release: bool,
}

impl Options {
    /// Whether `--only` lets the case with this name run.
    pub fn chooses(&self, case: &str) -> bool {
        case.contains(self.only.as_deref().unwrap_or_default())
    }

    /// The target that was asked for, or else the usual ones. A sample has only the first.
    pub fn targets<'a>(&'a self, usual: &[&'a str]) -> Vec<&'a str> {
        match &self.target {
            Some(target) => vec![target],
            None => usual[..if self.sample { 1 } else { usual.len() }].to_vec(),
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let mut failed = Vec::new();
    for (name, suite) in SUITES {
        let is_chosen = match &options.suite {
            Some(chosen) => chosen == name,
            None => !options.sample || *name != TOO_LARGE_FOR_CI,
        };
        if !is_chosen {
            continue;
        }
        eprintln!("== conformance {name}");
        let start = Instant::now();
        match suite(options) {
            Ok(()) => eprintln!("{name} passed in {:.0?}", start.elapsed()),
            Err(error) => {
                eprintln!("{name} FAILED: {error:#}");
                failed.push(*name);
            }
        }
    }
    ensure!(failed.is_empty(), "failed suites: {}", failed.join(", "));
    Ok(())
}
