//! Start-up, launches and copies through each interface, against the peers'. The programs are in
//! `benchmarks/calls`.

use super::{Options, peers::Peer, probe_numbers};
use crate::{conformance::hsa::hipcc, tools};
use anyhow::{Result, ensure};
use std::{path::Path, process::Command};

/// In ns, as `calls.h` lists them: a repeated launch, start-up, the first launch and two copies.
pub type Times = [f64; 5];

/// The best of each over several processes. The first of those fills any cache of compiled code.
fn times(command: &mut Command, repeat: u32) -> Result<Times> {
    let mut best = [f64::MAX; 5];
    for _ in 0..repeat.clamp(2, 3) {
        let times = probe_numbers(command)?;
        ensure!(
            times.len() == best.len(),
            "`{}` printed {times:?}",
            tools::show(command)
        );
        best = std::array::from_fn(|column| best[column].min(times[column]));
    }
    Ok(best)
}

fn opencl(start: &mut Command, repeat: u32, folder: &Path) -> Result<Times> {
    let program = tools::compile("cc", "benchmarks/calls/opencl.c", &["-lOpenCL"], folder)?;
    times(start.arg(program), repeat)
}

/// The better peer's time for each, on one thread, where their launches are quickest.
pub fn on_peers(options: &Options) -> Result<Times> {
    let folder = tools::work_folder("bench")?;
    let [intel, pocl] = Peer::each(1, options.vectors()?[0], |_, side| {
        opencl(side, options.repeat, &folder)
    })?;
    Ok(std::array::from_fn(|at| intel[at].min(pocl[at])))
}

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, target) = (options.wavesmith()?, options.target());
    let (folder, repeat) = (tools::work_folder("bench")?, options.repeat);
    let exec = || tools::exec(&wavesmith, &["--target", target]);
    let rust = || times(&mut super::rust_benchmark("calls", target), repeat);
    let hsa = || {
        let code = tools::assemble(&wavesmith, "benchmarks/echo.s", target, &folder)?;
        let program = tools::compile(
            "cc",
            "benchmarks/calls/hsa.c",
            &["-lhsa-runtime64"],
            &folder,
        )?;
        times(exec().arg(program).arg(code), repeat)
    };
    let hip = || {
        let program = hipcc("benchmarks/calls/hip.hip", &[target], &[], &folder)?;
        times(exec().arg(program), repeat)
    };

    println!(
        "{:<8}{:>18}{:>18}{:>18}{:>18}{:>18}",
        "µs", "repeated launch", "start-up", "first launch", "4 KiB copy", "16 MiB copy"
    );
    let peer = on_peers(options)?;
    let interfaces: [(&str, &dyn Fn() -> Result<Times>); _] = [
        ("peer", &|| Ok(peer)),
        ("Rust", &rust),
        ("HSA", &hsa),
        ("OpenCL", &|| opencl(&mut exec(), repeat, &folder)),
        ("HIP", &hip),
    ];
    for (name, measure) in interfaces {
        if name == "peer" || options.wants(name) {
            print!("{name:<8}");
            for (time, peer) in measure()?.into_iter().zip(peer) {
                print!("{:>10.2}{:>7.1}x", time / 1e3, peer / time);
            }
            println!();
        }
    }
    Ok(())
}
