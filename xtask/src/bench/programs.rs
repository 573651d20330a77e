//! OpenCL programs that were written elsewhere, on our driver and on the faster peer.

use super::{Options, peers::Peer, probe_numbers, rates::Rates};
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{path::Path, process::Command};

/// CLBlast has one kernel for small matrices, and another for large ones.
const SGEMM_SIZES: [&str; 2] = ["256", "1024"];

/// Each with the bytes of its largest buffer, which set the size of its grid.
const CLPEAK_TESTS: [(&str, usize); 4] = [
    ("compute-sp", 32 << 10),
    ("compute-dp", 64 << 10),
    ("compute-integer", 32 << 10),
    ("global-bandwidth", 32 << 20),
];

const HASHCAT_MODES: [(&str, &str); 3] = [("md5", "0"), ("sha512", "1700"), ("md5crypt", "500")];

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = options.wavesmith()?;
    let folder = tools::work_folder("bench/programs")?;
    let build = |source: &str, flags: &[&str]| {
        tools::compile(
            "cc",
            &format!("benchmarks/programs/{source}"),
            flags,
            &folder,
        )
    };
    let sgemm = build("sgemm.c", &["-lclblast", "-lOpenCL"])?;
    let largest_buffer = build("largest_buffer.c", &["-shared", "-fPIC"])?;

    let vectors = options.vectors()?[0];
    for &threads in &options.threads {
        let mut rates = Rates::new(options, &threads.to_string(), "peer");
        let on_all = |rate: &dyn Fn(&mut Command) -> Result<f64>| {
            let mut ours = options.exec(&wavesmith, &threads.to_string());
            let [intel, pocl] = Peer::each(threads, vectors, |_, side| rate(side))?;
            let ours = rate(ours.env("WAVESMITH_VECTORS", vectors.name()))?;
            Ok([ours, intel.max(pocl)])
        };
        for size in SGEMM_SIZES {
            rates.add(&format!("clblast sgemm {size}"), "GFLOP/s", || {
                // A peer may take seconds for one product.
                let repeat = options.repeat.min(2).to_string();
                on_all(&|side| Ok(probe_numbers(side.arg(&sgemm).args([size, &repeat]))?[0]))
            })?;
        }
        for (test, bytes) in CLPEAK_TESTS {
            let unit = if test.starts_with("compute") {
                "Gop/s"
            } else {
                "GB/s"
            };
            rates.add(&format!("clpeak {test}"), unit, || {
                on_all(&|side| {
                    side.env("LD_PRELOAD", &largest_buffer);
                    clpeak(side.env("LARGEST_BUFFER", bytes.to_string()), test)
                })
            })?;
        }
        for (name, mode) in HASHCAT_MODES {
            rates.add(&format!("hashcat {name}"), "kH/s", || {
                on_all(&|side| hashcat(side, mode, &folder))
            })?;
        }
        rates.print_mean();
    }
    Ok(())
}

/// The geometric mean over the vector widths from 1 to 16.
fn clpeak(side: &mut Command, test: &str) -> Result<f64> {
    let printed = tools::output(side.args(["clpeak", &format!("--{test}")]))?;
    let rate = |line: &str| {
        let (name, rate) = line.trim().split_once(':')?;
        let types = ["float", "double", "int"];
        let is_rate = types.iter().any(|element| name.starts_with(element));
        rate.trim().parse().ok().filter(|_| is_rate)
    };
    let rates: Vec<f64> = printed.lines().filter_map(rate).collect();
    ensure!(rates.len() == 5, "clpeak printed:\n{printed}");
    Ok(super::geometric_mean(rates))
}

/// hashcat's own benchmark, which begins with a self-test.
fn hashcat(side: &mut Command, mode: &str, cache: &Path) -> Result<f64> {
    side.env("XDG_CACHE_HOME", cache).arg("hashcat");
    side.args("--benchmark --machine-readable --quiet --force".split(' '));
    side.args("--backend-ignore-hip --backend-ignore-cuda --opencl-device-types 1,2".split(' '));
    let printed = tools::output(side.args(["-m", mode]))?;
    let rate = |line: &str| line.split(':').nth(5)?.parse::<f64>().ok();
    let rate = printed.lines().find_map(rate);
    Ok(rate.with_context(|| format!("hashcat printed:\n{printed}"))? / 1e3)
}
