//! The kernels inside ROCm's libraries, through HIP, against native code for the same job.

use super::{Options, probe_numbers, rates::Rates};
use crate::{conformance::hsa::hipcc, tools};
use anyhow::Result;
use std::path::{Path, PathBuf};

const ROCRAND_CASES: [&str; 4] = ["philox", "philox-normal", "mrg32k3a", "xorwow"];
const ROCSPARSE_CASES: [&str; 2] = ["general", "adaptive"];

pub fn build_rocsparse(folder: &Path) -> Result<PathBuf> {
    let flags = "-O3 -march=native -ffast-math -D__HIP_PLATFORM_AMD__ -lrocsparse -lamdhip64";
    let flags: Vec<_> = flags.split(' ').collect();
    tools::compile("c++", "benchmarks/programs/rocsparse.cpp", &flags, folder)
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = options.wavesmith()?;
    let folder = tools::work_folder("bench/programs")?;
    let flags = ["-O3", "-march=native", "-std=c++17", "-lrocrand"];
    let source = "benchmarks/programs/rocrand.hip";
    let rocrand = hipcc(source, &[options.target()], &flags, &folder)?;
    let rocsparse = build_rocsparse(&folder)?;

    for threads in options.threads.iter().map(u32::to_string) {
        let mut rates = Rates::new(options, &threads, "host");
        for (library, program, cases) in [
            ("rocrand", &rocrand, &ROCRAND_CASES[..]),
            ("rocsparse csrmv", &rocsparse, &ROCSPARSE_CASES),
        ] {
            for case in cases {
                rates.add(&format!("{library} {case}"), "M/s", || {
                    let mut command = options.exec(&wavesmith, &threads);
                    command.arg(program).args([case, &*threads]);
                    let rates = probe_numbers(command.arg(options.repeat.to_string()))?;
                    Ok([rates[0], rates[1]])
                })?;
            }
        }
        rates.print_mean();
    }
    Ok(())
}
