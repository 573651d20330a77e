//! `analyze` gives clang's own figures, and `check` finds nothing in clang's code: for the test
//! kernels, piglit's programs and rocRAND.

use super::Options;
use super::kernels::targets_for;
use crate::test_kernel::{BENCHMARKS, TestKernel};
use crate::tools;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

const PIGLIT: &str = "/usr/lib/x86_64-linux-gnu/piglit";
const PIGLIT_TARGETS: [&str; 4] = ["gfx803", "gfx600", "gfx700", "gfx900"];
const ROCRAND: &str = "/usr/lib/x86_64-linux-gnu/librocrand.so.1";
/// A sample has one of so many of piglit's programs.
const SAMPLE_STEP: usize = 60;

/// Each key of ours, and clang's names for it, the most inclusive first.
const FIGURES: [(&str, &[&str]); 5] = [
    ("vgprs", &["TotalNumVgprs", "NumVgprs"]),
    ("sgprs", &["TotalNumSgprs", "NumSgprs"]),
    ("scratch_bytes", &["ScratchSize"]),
    ("lds_bytes", &["LDSByteSize"]),
    ("waves_per_simd", &["Occupancy"]),
];

/// What a `wavesmith check --json` finds.
pub fn findings(check: &mut Command) -> Result<Vec<Value>> {
    findings_and_warnings(check).map(|[findings, _]| findings)
}

pub fn findings_and_warnings(check: &mut Command) -> Result<[Vec<Value>; 2]> {
    let output = check.arg("--json").output()?;
    let said = || {
        format!(
            "`{}` said: {}",
            tools::show(check),
            String::from_utf8_lossy(&output.stderr)
        )
    };
    let mut report: Value = serde_json::from_slice(&output.stdout).with_context(said)?;
    let findings: Vec<Value> = serde_json::from_value(report["findings"].take())?;
    ensure!(output.status.success() == findings.is_empty(), said());
    Ok([findings, serde_json::from_value(report["warnings"].take())?])
}

fn is_silent(check: &mut Command) -> Result<()> {
    match &findings(check)?[..] {
        [] => Ok(()),
        all => bail!(
            "`{}` has {} findings, such as {}",
            tools::show(check),
            all.len(),
            all[0]
        ),
    }
}

fn check_command(wavesmith: &Path, code: &Path) -> Command {
    let mut command = Command::new(wavesmith);
    command.arg("check").arg(code);
    command
}

/// Returns how many kernels clang's text has, and of how many of them the code alone gives the VGPRs.
fn agrees(wavesmith: &Path, source: &Path) -> Result<[usize; 2]> {
    is_silent(&mut check_command(wavesmith, source))?;
    let text = fs::read_to_string(source)?;
    let parts: Vec<_> = text.split(".amdhsa_kernel ").skip(1).collect();
    let report = tools::output(
        Command::new(wavesmith)
            .args(["analyze", "--json"])
            .arg(source),
    )?;
    let report: Value = serde_json::from_str(&report)?;
    let mut counted = 0;
    for part in &parts {
        let name = part.lines().next().unwrap_or_default();
        let mut kernels = report["kernels"].as_array().into_iter().flatten();
        let ours = kernels
            .find(|kernel| kernel["name"] == name)
            .with_context(|| format!("{name} is left out"))?;
        let notes = part
            .split("; Kernel info:")
            .nth(1)
            .and_then(|rest| rest.split("; WaveLimiterHint").next());
        let stated = |key: &&str| {
            notes?
                .split_once(&format!("; {key}: "))?
                .1
                .split_whitespace()
                .next()
        };
        for (key, names) in FIGURES {
            let theirs = names
                .iter()
                .find_map(stated)
                .with_context(|| format!("clang gives {name} no {key}"))?;
            // Where a callee's registers count, clang 22 prints an expression.
            let is_equal = theirs
                .parse::<u64>()
                .ok()
                .is_none_or(|theirs| ours[key] == theirs);
            ensure!(
                is_equal,
                "{}: {name} has {key} {}, and clang says {theirs}",
                source.display(),
                ours[key]
            );
        }
        counted += usize::from(stated(&"NumVgprs") == Some(&ours["named_vgprs"].to_string()));
    }
    Ok([parts.len(), counted])
}

/// Prints the sums and the errors, and returns how many errors there are.
fn tally(what: &str, results: Vec<Result<[usize; 2]>>) -> usize {
    let (total, mut sums, mut errors) = (results.len(), [0; 2], 0);
    for result in results {
        match result {
            Ok(counts) => sums = [sums[0] + counts[0], sums[1] + counts[1]],
            Err(error) => {
                errors += 1;
                eprintln!("    {error:#}");
            }
        }
    }
    let [kernels, counted] = sums;
    eprintln!(
        "{what}: {} of {total} builds pass, with {kernels} kernels; {counted} name all their VGPRs themselves",
        total - errors
    );
    errors
}

fn programs_in(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        match entry?.path() {
            path if path.is_dir() => programs_in(&path, found)?,
            path if path
                .extension()
                .is_some_and(|end| end == "cl" || end == "program_test") =>
            {
                found.push(path)
            }
            _ => {}
        }
    }
    Ok(())
}

/// Compiles one of piglit's programs to text, unless an earlier run has. `None` if the target
/// cannot have it.
fn compile_program(
    wavesmith: &Path,
    program: &Path,
    target: &str,
    folder: &Path,
) -> Result<Option<PathBuf>> {
    let text = String::from_utf8_lossy(&fs::read(program)?).into_owned();
    let setting = |key: &str| {
        let value = text
            .lines()
            .find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(':'));
        Some(value?.split('#').next()?.trim())
    };
    let needs_flat = setting("clc_version_min") == Some("20");
    let is_too_old = match &target[..4] {
        // Its inline assembly is GCN3's.
        "gfx6" | "gfx7" if program.ends_with("calls.cl") => true,
        generation => needs_flat && generation == "gfx6",
    };
    if is_too_old {
        return Ok(None);
    }
    let name = program.file_name().unwrap_or_default().display();
    let [source, output] = ["cl", "s"].map(|form| folder.join(format!("{name}-{target}.{form}")));
    if !output.exists() {
        fs::copy(
            setting("program_source_file")
                .map_or(program.into(), |name| program.with_file_name(name)),
            &source,
        )?;
        let mut cc = Command::new(wavesmith);
        cc.arg("cc")
            .arg(source)
            .args(["--target", target, "-S", "-o"])
            .arg(&output)
            .args(["--", "-w"]);
        cc.args(
            setting("build_options")
                .unwrap_or_default()
                .split_whitespace(),
        );
        tools::output(cc.args(needs_flat.then_some("-cl-std=CL2.0")))?;
    }
    Ok(Some(output))
}

/// A program for piglit, in which each work-item reads what one of the other wave has stored.
const MIRROR: &str = "/*!
[config]
dimensions: 1
global_size: 128 0 0
local_size: 128 0 0
[test]
kernel_name: mirror
arg_out: 0 buffer int[128] repeat 7
!*/
kernel void mirror(global int *out) {
    volatile local int tile[128];
    tile[get_local_id(0)] = 7;
    BARRIER;
    out[get_local_id(0)] = tile[127 - get_local_id(0)] | 7;
}";

fn whole_program(wavesmith: &Path) -> Result<()> {
    let source = tools::work_folder("inspect")?.join("mirror.cl");
    let run = |barrier| {
        fs::write(&source, MIRROR.replace("BARRIER", barrier))?;
        tools::output(
            tools::exec(wavesmith, &["--check"])
                .arg(format!("{PIGLIT}/bin/cl-program-tester"))
                .arg(&source),
        )
    };
    run("barrier(CLK_LOCAL_MEM_FENCE)")?;
    match run("") {
        Err(error) if error.to_string().contains("LDS race in `mirror`") => Ok(()),
        other => bail!("without its barrier, a program under `exec --check` gives {other:?}"),
    }
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = &tools::build_wavesmith(options.release)?;
    let is_chosen = |name: &str| name.contains(options.only.as_deref().unwrap_or_default());
    let mut errors = 0;

    let mut kernels = TestKernel::find(
        &[BENCHMARKS, "tests/kernels"][..if options.sample { 1 } else { 2 }],
        None,
    )?;
    kernels.retain(|kernel| is_chosen(&kernel.path.to_string_lossy()));
    let mut builds = Vec::new();
    for (index, kernel) in kernels.iter().enumerate() {
        let folder = tools::work_folder(&format!("inspect/{}", kernel.name))?;
        kernel.launch("check")?.write_inputs(&folder)?;
        builds.extend(
            targets_for(kernel, 2 * index, options)
                .into_iter()
                .map(|target| (kernel, folder.clone(), target)),
        );
    }
    let results = tools::parallel_map(&builds, |(kernel, folder, target)| {
        let source = folder.join(format!("{target}.s"));
        kernel.compile(target, "-O3", &source)?;
        is_silent(
            &mut kernel
                .launch("check")?
                .command(wavesmith, "check", &source, folder),
        )?;
        agrees(wavesmith, &source)
    });
    errors += tally("test kernels, which are also run", results);

    let (mut programs, folder) = (Vec::new(), tools::work_folder("inspect/piglit")?);
    for part in ["tests/cl/program/execute", "generated_tests/cl"] {
        programs_in(&Path::new(PIGLIT).join(part), &mut programs)?;
    }
    programs.retain(|path| is_chosen(&path.to_string_lossy()));
    programs.sort();
    let programs: Vec<_> = programs
        .iter()
        .step_by(if options.sample { SAMPLE_STEP } else { 1 })
        .collect();
    let targets = &PIGLIT_TARGETS[..if options.sample {
        1
    } else {
        PIGLIT_TARGETS.len()
    }];
    for target in options
        .target
        .as_deref()
        .map_or(targets.to_vec(), |target| vec![target])
    {
        let results = tools::parallel_map(&programs, |program| {
            let source = compile_program(wavesmith, program, target, &folder)?;
            source.map(|source| agrees(wavesmith, &source)).transpose()
        });
        errors += tally(
            &format!("piglit on {target}"),
            results.into_iter().filter_map(Result::transpose).collect(),
        );
    }

    if is_chosen(ROCRAND) {
        let folder = tools::work_folder("inspect/rocrand")?;
        tools::output(
            Command::new(wavesmith)
                .args(["info", ROCRAND, "--extract"])
                .arg(&folder),
        )?;
        let mut objects: Vec<_> = fs::read_dir(&folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<_>>()?;
        objects.sort();
        objects.truncate(if options.sample { 1 } else { usize::MAX });
        let results = tools::parallel_map(&objects, |object| {
            is_silent(&mut check_command(wavesmith, object))
        });
        let failed = results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .inspect(|error| eprintln!("    {error:#}"))
            .count();
        eprintln!(
            "rocRAND: {} of {} objects have no finding",
            objects.len() - failed,
            objects.len()
        );
        errors += failed + usize::from(objects.is_empty());
    }
    if is_chosen("exec") {
        whole_program(wavesmith)?;
    }
    ensure!(errors == 0, "{errors} builds fail");
    Ok(())
}
