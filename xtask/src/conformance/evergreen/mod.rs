//! The VLIW chips, against clang's r600 back end, PoCL and piglit.

mod known;
mod round_trip;

use super::{Options, kernels, piglit};
use crate::{
    opencl::{Client, POCL},
    test_kernel::{BENCHMARKS, TestKernel},
    tools,
};
use anyhow::{Context, Result, ensure};
use known::{KnownFailures, is_kernel};
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

const KERNELS: [&str; 3] = [BENCHMARKS, "tests/evergreen", "tests/kernels"];
const RUN_TARGETS: [&str; 2] = ["palm", "cayman"];
const PIGLIT_TARGET: &str = "cedar";
const PIGLIT_SAMPLE: &str =
    "^program@execute@(atomic_add-(local|global)|loops|get-global-id|switch-case)$";

struct Suite<'a> {
    options: &'a Options,
    wavesmith: PathBuf,
    folder: PathBuf,
    known: KnownFailures,
}

pub fn run(options: &Options) -> Result<()> {
    let suite = Suite {
        options,
        wavesmith: tools::build_wavesmith(options.release)?,
        folder: tools::work_folder("evergreen")?,
        known: KnownFailures::read()?,
    };
    type Part = fn(&Suite) -> Result<()>;
    let parts: [(&str, Part); _] = [
        ("example", example),
        ("kernels", compiled_kernels),
        ("round-trip", round_trip::run),
        ("piglit", piglit_profile),
    ];
    let only = options.only.as_deref().unwrap_or_default();
    let chosen: Vec<_> = parts
        .iter()
        .filter(|(name, _)| name.contains(only))
        .collect();
    ensure!(
        !chosen.is_empty(),
        "`--only` takes one of {:?}",
        parts.map(|(name, _)| name)
    );
    let errors = chosen
        .into_iter()
        .filter_map(|(name, part)| part(&suite).err().map(|error| format!("{name}: {error:#}")));
    let errors: Vec<_> = errors.collect();
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}

impl Suite<'_> {
    fn command(&self, name: &str, file: &Path, target: &str) -> Command {
        let mut command = Command::new(&self.wavesmith);
        command.arg(name).arg(file).args(["--target", target]);
        command
    }

    fn compile(&self, source: &Path, target: &str, flags: &[&str], object: &Path) -> Result<()> {
        // LLVM's r600 back end does not finish some programs.
        let mut command = Command::new("timeout");
        command
            .arg("60")
            .arg(&self.wavesmith)
            .arg("cc")
            .arg(source)
            .args(["--target", target]);
        tools::output(command.arg("-o").arg(object).args(["--", "-w"]).args(flags)).map(drop)
    }
}

/// Packed or not, the example gives PoCL's result, and packed it needs no more bundles than clang.
fn example(suite: &Suite) -> Result<()> {
    let twin = TestKernel::read(Path::new("examples/evergreen/chacha20.cl"))?;
    let launch = twin.launch("check")?;
    let (expected, _) = Client::open(POCL)?.run(&twin, &launch, 1)?;
    launch.write_inputs(&suite.folder)?;
    for target in RUN_TARGETS {
        let objects =
            ["0", "1", "clang"].map(|it| suite.folder.join(format!("chacha20-{target}-{it}.o")));
        for (packs, object) in objects[..2].iter().enumerate() {
            let mut command = suite.command("asm", &twin.path.with_extension("s"), target);
            tools::run(command.arg(format!("-DPACK={packs}")).arg("-o").arg(object))?;
        }
        suite.compile(&twin.path, target, &[], &objects[2])?;
        let [sequential, packed, clang] = objects.map(|object| {
            kernels::check(&suite.wavesmith, &object, "cpu", &launch, &expected)?;
            let report = tools::output(suite.command("analyze", &object, target).arg("--json"))?;
            let report: serde_json::Value = serde_json::from_str(&report)?;
            (report["kernels"][0]["bundles"].as_u64()).context("the report counts no bundles")
        });
        let (sequential, packed, clang) = (sequential?, packed?, clang?);
        eprintln!(
            "chacha20 on {target}: {sequential} bundles in sequence, {packed} packed, {clang} from clang"
        );
        ensure!(packed <= clang, "clang needs fewer bundles");
    }
    Ok(())
}

fn compiled_kernels(suite: &Suite) -> Result<()> {
    let all = TestKernel::find(&KERNELS[..if suite.options.sample { 2 } else { 3 }], None)?;
    let (pocl, mut outcomes) = (Client::open(POCL)?, BTreeMap::new());
    for (index, kernel) in all.iter().enumerate() {
        let launch = kernel.launch("check")?;
        let (expected, _) = pocl.run(kernel, &launch, 1)?;
        launch.write_inputs(&suite.folder)?;
        let targets = match suite.options.sample {
            true => &RUN_TARGETS[index % 2..][..1],
            false => &RUN_TARGETS,
        };
        outcomes.extend(tools::parallel_map(targets, |target| {
            let object = suite.folder.join(format!("{}-{target}.o", kernel.name));
            let outcome = suite
                .compile(&kernel.path, target, &kernel.flags(), &object)
                .and_then(|()| {
                    let check = |device| {
                        kernels::check(&suite.wavesmith, &object, device, &launch, &expected)
                    };
                    ["cpu", "interpreter"].into_iter().try_for_each(check)
                });
            (format!("{} on {target}", kernel.name), outcome)
        }));
    }
    let passed = outcomes
        .iter()
        .filter(|(_, outcome)| outcome.is_ok())
        .count();
    eprintln!(
        "{passed} of {} builds of kernels agree with PoCL",
        outcomes.len()
    );
    let should_have_run = |case: &str| !suite.options.sample && is_kernel(case);
    suite.known.judge(&outcomes, should_have_run)
}

fn piglit_profile(suite: &Suite) -> Result<()> {
    let results = piglit::piglit(
        tools::exec(&suite.wavesmith, &["--target", PIGLIT_TARGET]).arg("piglit"),
        if suite.options.sample {
            PIGLIT_SAMPLE
        } else {
            "."
        },
        &suite.folder.join("piglit"),
    )?;
    let passed = piglit::print_counts(PIGLIT_TARGET, &results);
    ensure!(passed > 0, "no test has passed");
    let outcomes = results.into_iter().map(|(name, outcome)| {
        let is_fine = matches!(&*outcome.result, "pass" | "skip");
        (name, is_fine.then_some(()).context(outcome.account))
    });
    let should_have_run = |case: &str| !suite.options.sample && !is_kernel(case);
    suite.known.judge(&outcomes.collect(), should_have_run)
}
