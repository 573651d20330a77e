//! Compiled kernels give PoCL's output, bit for bit: on each target, at -O0 and -O3, from clang's
//! code object and from its text through our assembler, on the JIT and on the interpreter.
//!
//! To add a kernel, add a file to `tests/kernels`; [`crate::test_kernel`] gives its form.

use super::Options;
use crate::{
    opencl::{Client, POCL},
    test_kernel::{BENCHMARKS, Launch, TestKernel},
    tools,
};
use anyhow::{Context, Result, ensure};
use std::path::Path;

const TARGETS: [&str; 15] = [
    "gfx600", "gfx601", "gfx700", "gfx801", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a",
    "gfx942", "gfx950", "gfx1010", "gfx1030", "gfx1100", "gfx1201",
];
/// The cpu device as it runs once it has seen many groups, which these small grids do not have.
const WARM_CPU: &str = "warm cpu";
const DEVICES: [&str; 3] = ["interpreter", "cpu", WARM_CPU];

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(options.release)?;
    let pocl = Client::open(POCL)?;
    let (mut runs, mut failures) = (0, 0);
    let kernels = TestKernel::find(&[BENCHMARKS, "tests/kernels"], options.only.as_deref())?;
    for (index, kernel) in kernels.iter().enumerate() {
        let launch = kernel.launch("check")?;
        let (expected, _) = pocl.run(kernel, &launch, 1)?;
        let folder = tools::work_folder(&format!("kernels/{}", kernel.name))?;
        launch.write_inputs(&folder)?;

        let mut builds = Vec::new();
        for target in targets_for(kernel, index, options) {
            for optimisation in ["-O3", "-O0"] {
                builds.extend(["hsaco", "s"].map(|form| (target, optimisation, form)));
            }
        }
        let results = tools::parallel_map(&builds, |(target, optimisation, form)| {
            let code = folder.join(format!("{target}{optimisation}.{form}"));
            kernel.compile(target, optimisation, &code)?;
            Ok(DEVICES.map(|device| check(&wavesmith, &code, device, &launch, &expected)))
        });
        let results: Vec<_> = results.into_iter().collect::<Result<_>>()?;
        let errors: Vec<_> = results
            .iter()
            .flatten()
            .filter_map(|result| result.as_ref().err())
            .collect();
        let total = results.len() * DEVICES.len();
        eprintln!("{:<24}{} of {total}", kernel.name, total - errors.len());
        let shown = if options.only.is_some() {
            usize::MAX
        } else {
            2
        };
        errors
            .iter()
            .take(shown)
            .for_each(|error| eprintln!("    {error:#}"));
        runs += total;
        failures += errors.len();
    }
    ensure!(
        failures == 0,
        "{failures} of {runs} runs are wrong; `--only NAME` lists all of a kernel's"
    );
    eprintln!("{runs} runs agree with PoCL");
    Ok(())
}

/// A sample has one target for each kernel, by its `index`.
pub fn targets_for<'a>(kernel: &TestKernel, index: usize, options: &'a Options) -> Vec<&'a str> {
    let mut targets = options
        .target
        .as_deref()
        .map_or(TARGETS.to_vec(), |target| vec![target]);
    targets.retain(|target| kernel.compiles_for(target));
    if options.sample && !targets.is_empty() {
        targets = vec![targets[index % targets.len()]];
    }
    targets
}

pub fn check(
    wavesmith: &Path,
    code: &Path,
    device: &str,
    launch: &Launch,
    expected: &[Vec<u8>],
) -> Result<()> {
    let mut command = launch.run_command(
        wavesmith,
        code,
        code.parent().context("a file has a folder")?,
    );
    let device = match device {
        WARM_CPU => {
            command.env("WAVESMITH_WARM_UP", "0");
            "cpu"
        }
        _ => device,
    };
    tools::output(
        command
            .args(["--device", device, "--timeout", "30"])
            .args((device == "strict").then_some("--no-check")),
    )?;
    launch
        .compare_outputs(code, expected)
        .with_context(|| format!("`{}`", tools::show(&command)))
}
