//! The cuda device against native CUDA. Both sides are timed by the host's clock, from the launch
//! until the wait returns, and must give the same bits.

use super::case::{self, Build, Case, finish, require_same};
use super::native::{self, Native};
use super::pack::{KERNELS, TARGET};
use super::{agreement, behaviour, open};
use crate::conformance::ptx::translate;
use crate::test_kernel::{BENCHMARKS, Launch};
use anyhow::{Result, ensure};
use std::{fs, path::Path, time::Instant};
use wavesmith_cuda::{Mapping, Options};
use wavesmith_runtime::{Buffer, Word};

const KERNEL_REPEATS: usize = 21;
const LATENCY_REPEATS: usize = 20_000;
const HASHES: usize = 1 << 21;

pub fn run(only: &str) -> Result<()> {
    println!(
        "{}, {TARGET} code",
        open(TARGET.parse()?, Options::default())?.info().name
    );
    type Part = fn() -> Result<()>;
    let parts: [(&str, Part); 3] = [
        ("kernels", kernels),
        ("groestl", groestl),
        ("latency", latency),
    ];
    let mut chosen = parts.into_iter().filter(|(name, _)| name.contains(only));
    chosen.try_for_each(|(_, part)| part())
}

/// In microseconds, after a tenth as many runs to warm up.
fn median(repeats: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let start = Instant::now();
        run().map(|()| start.elapsed().as_secs_f64() * 1e6)
    };
    let mut times = (0..repeats + repeats / 10)
        .map(time)
        .collect::<Result<Vec<_>>>()?
        .split_off(repeats / 10);
    times.sort_by(f64::total_cmp);
    Ok(times[repeats / 2])
}

fn time_ours(case: &Case, options: Options, expected: &[Vec<u8>]) -> Result<f64> {
    let agent = open(case.target, options)?;
    let ((dispatch, outputs), queue) = (case.bind(&agent)?, agent.create_queue(64)?);
    let time = median(KERNEL_REPEATS, || finish(&queue, &dispatch))?;
    let outputs: Vec<_> = outputs.iter().map(Buffer::to_vec).collect();
    require_same(&outputs, expected).map(|()| time)
}

fn time_native(binary: &Path, name: &str, launch: &Launch) -> Result<(f64, Vec<Vec<u8>>)> {
    let native = Native::load(binary, name, launch)?;
    Ok((median(KERNEL_REPEATS, || native.run())?, native.outputs()?))
}

/// The default, the exact mapping, and the default where each address has to be checked.
const SETTINGS: [Options; 3] = [
    Options {
        mapping: None,
        checks_addresses: false,
    },
    Options {
        mapping: Some(Mapping::Wave),
        checks_addresses: false,
    },
    Options {
        mapping: None,
        checks_addresses: true,
    },
];

fn mapping(case: &Case) -> Result<String> {
    let mapping = translate(case, Options::default(), Default::default())?.mapping();
    Ok(format!("{mapping:?}").to_lowercase())
}

fn kernels() -> Result<()> {
    let mut builds = Build::all()?;
    builds.retain(|build| {
        build.kernel.path.starts_with(BENCHMARKS)
            && (build.target, build.optimisation) == (TARGET, "-O3")
    });
    let binaries = crate::tools::parallel_map(&builds, |build| {
        native::build(&build.kernel.name, &build.kernel.source)
    });
    let binaries = binaries.into_iter().collect::<Result<Vec<_>>>()?;
    for line in ["gpu", "large"] {
        println!("\nsizes of the `{line}` lines; median µs, then our time over native");
        println!(
            "{:<16}{:>9}{:>9}{:>9}{:>9}{:>9}{:>9}",
            "", "mapping", "native", "ours", "default", "by wave", "checked"
        );
        let mut logarithms = [0.0; SETTINGS.len()];
        for (build, binary) in builds.iter().zip(&binaries) {
            let (name, case) = (&build.kernel.name, build.case(Path::new(KERNELS), line)?);
            let (native, expected) = time_native(binary, name, &case.launch)?;
            print!(
                "{name:<16}{:>9}{native:>9.1}",
                mapping(&build.case(Path::new(KERNELS), "check")?)?
            );
            for (options, sum) in SETTINGS.into_iter().zip(&mut logarithms) {
                let ours = time_ours(&case, options, &expected)?;
                if options == Options::default() {
                    print!("{ours:>9.1}");
                }
                print!("{:>8.2}x", ours / native);
                *sum += (ours / native).ln();
            }
            println!();
        }
        print!("{:<43}", "geometric mean");
        (logarithms.iter()).for_each(|sum| print!("{:>8.2}x", (sum / builds.len() as f64).exp()));
        println!();
    }
    Ok(())
}

fn groestl() -> Result<()> {
    let binary = native::build("groestl", &fs::read_to_string("examples/groestl.cl")?)?;
    let (native, expected) = time_native(&binary, "groestlcoin", &case::groestl_launch(HASHES)?)?;
    let rate = |time: f64| HASHES as f64 / time;
    println!("\nGroestl, million hashes a second: default, by wave, checked");
    println!("{:<28}{:>9.1}", "groestl.cl, by nvcc", rate(native));
    for case in [
        case::groestl(TARGET, HASHES)?,
        agreement::compiled_groestl(HASHES)?,
    ] {
        print!("{:<22}{:>6}", case.name, mapping(&case)?);
        for options in SETTINGS {
            print!("{:>9.1}", rate(time_ours(&case, options, &expected)?));
        }
        println!();
    }
    Ok(())
}

fn latency() -> Result<()> {
    let launch = Launch::parse(&[
        "grid",
        "64",
        "group",
        "64",
        "args",
        "out:u32x1",
        "out:u32x1",
    ])?;
    let binary = native::build(
        "empty",
        "kernel void empty(global int *a, global int *b) {}",
    )?;
    let native = Native::load(&binary, "empty", &launch)?;
    let native = median(LATENCY_REPEATS, || native.run())?;

    let target = TARGET.parse()?;
    let case = Case::new(
        "empty".into(),
        wavesmith_testing::assemble(target, ""),
        launch,
    )?;
    let agent = open(target, Options::default())?;
    let ((dispatch, _), queue) = (case.bind(&agent)?, agent.create_queue(64)?);
    let ours = median(LATENCY_REPEATS, || Ok(queue.run(&dispatch)?))?;
    println!(
        "\nlaunch and wait: {ours:.2} µs, {:.2}x CUDA's own {native:.2} µs",
        ours / native
    );
    drop(queue);

    let (resident, mut job) = (behaviour::word_tripler(&agent, 1)?, 0);
    let of_word = median(LATENCY_REPEATS, || {
        job += 1;
        ensure!(
            resident.call(&Word(job))? == Word(3 * job),
            "a reply is wrong"
        );
        Ok(())
    })?;
    resident.finish()?;
    let resident = behaviour::tripler(&agent, 1)?;
    let of_any = median(LATENCY_REPEATS, || {
        job += 1;
        ensure!(resident.call(&job)? == 3 * job, "a reply is wrong");
        Ok(())
    })?;
    println!(
        "round trip through a work queue: {of_word:.2} µs for a Word, {of_any:.2} µs for any other job"
    );
    Ok(resident.finish()?)
}
