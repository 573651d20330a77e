//! The facts of `flow` against clang's code for the test kernels:
//!
//! - No wait or wait state is found missing in it, and strict mode runs it.
//! - The occupancy is the one that clang reports.
//! - Without its waits and no-ops, strict mode stops it. With ours inserted, it gives PoCL's output.

use super::Options;
use super::kernels::{check, targets_for};
use crate::opencl::{Client, POCL};
use crate::test_kernel::{BENCHMARKS, TestKernel};
use crate::tools;
use anyhow::{Context, Result, bail, ensure};
use std::{fs, path::Path, process::Command};
use wavesmith_flow::{
    Function, Graph, Occupancy, Resources, Step, missing_wait_states, missing_waits,
};
use wavesmith_hsaco::{CodeObject, SymbolKind, SymbolPlace};

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(options.release)?;
    let pocl = Client::open(POCL)?;
    let folders = [BENCHMARKS, "tests/kernels"];
    let kernels = TestKernel::find(
        &folders[..if options.sample { 1 } else { 2 }],
        options.only.as_deref(),
    )?;
    let (mut builds, mut failures, mut waits) = (0, 0, [0; 2]);
    for (index, kernel) in kernels.iter().enumerate() {
        let launch = kernel.launch("check")?;
        let (expected, _) = pocl.run(kernel, &launch, 1)?;
        let folder = tools::work_folder(&format!("waits/{}", kernel.name))?;
        launch.write_inputs(&folder)?;
        let results = tools::parallel_map(&targets_for(kernel, index, options), |target| {
            let [source, stripped, ours] =
                ["s", "stripped.s", "ours.s"].map(|form| folder.join(format!("{target}.{form}")));
            let run = |code: &Path| check(&wavesmith, code, "strict", &launch, &expected);
            kernel.compile(target, "-O3", &source)?;
            let text = fs::read_to_string(&source)?;
            let assemble = |source: &Path, emit: &str| {
                let (mut command, output) =
                    (Command::new(&wavesmith), source.with_added_extension(emit));
                tools::output(
                    command
                        .arg("asm")
                        .arg(source)
                        .args(["--emit", emit, "-o"])
                        .arg(&output),
                )?;
                anyhow::Ok(fs::read(output)?)
            };
            check_facts(&assemble(&source, "hsaco")?, &text, &kernel.name)
                .with_context(|| source.display().to_string())?;
            run(&source)?;
            fs::write(&stripped, without_waits(&text, &kernel.name, ["", ""]))?;
            match run(&stripped) {
                Err(error) if format!("{error:#}").contains("missing wait") => {}
                other => bail!("strict mode gives {other:?} for {}", stripped.display()),
            }
            fs::write(
                &ours,
                without_waits(&text, &kernel.name, ["automatic {", "}"]),
            )?;
            run(&ours)?;
            Ok([text, String::from_utf8(assemble(&ours, "listing")?)?]
                .map(|text| text.matches("s_wait").count()))
        });
        for result in results {
            builds += 1;
            match result {
                Ok(counts) => waits = [waits[0] + counts[0], waits[1] + counts[1]],
                Err(error) => {
                    eprintln!("{}: {error:#}", kernel.name);
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} of {builds} builds fail");
    eprintln!(
        "{builds} builds pass; they have {} waits from clang, and {} from us",
        waits[0], waits[1]
    );
    Ok(())
}

/// Clang's text, with the kernel's code stripped and put between two lines.
fn without_waits(text: &str, kernel: &str, [opening, closing]: [&str; 2]) -> String {
    let (mut lines, mut is_inside, mut counts_bytes) = (Vec::new(), false, false);
    for line in text.lines() {
        // A relative address allows for the waits that come after its `s_getpc_b64`.
        counts_bytes = line.contains("s_getpc") || counts_bytes && !line.contains("@hi");
        match line.split_whitespace().next().unwrap_or_default() {
            word if is_inside
                && !counts_bytes
                && (word == "s_nop" || word.starts_with("s_wait")) => {}
            ".section" if is_inside => {
                is_inside = false;
                lines.extend([closing, line]);
            }
            word if word.strip_suffix(':') == Some(kernel) => {
                is_inside = true;
                lines.extend([line, opening]);
            }
            _ => lines.push(line),
        }
    }
    lines.join("\n")
}

/// Each function's name and code.
pub fn functions<'a>(object: &'a CodeObject) -> impl Iterator<Item = (&'a str, &'a [u8])> {
    object.symbols.iter().filter_map(|symbol| {
        let (SymbolKind::Function, SymbolPlace::Section(section)) = (symbol.kind, symbol.place)
        else {
            return None;
        };
        let section = &object.sections[section];
        let code = &section.data[(symbol.value - section.address) as usize..];
        Some((symbol.name, &code[..symbol.size as usize]))
    })
}

fn check_facts(file: &[u8], text: &str, kernel: &str) -> Result<()> {
    let object = CodeObject::parse(file)?;
    let mut target = object.target;
    let metadata = object.metadata()?;
    let entry = metadata
        .kernel(kernel)
        .context("the kernel has no metadata")?;
    target.wave_lanes = entry.wave_lanes;
    for (name, code) in functions(&object) {
        let Function { mut steps, offsets } = Function::decode(target, code)?;
        // Clang knows which of its flat accesses are to global memory.
        steps.iter_mut().for_each(Step::assume_global);
        (steps.iter_mut()).for_each(|step| step.is_judged_by_practice = true);
        let graph = Graph::of(&steps);
        if let Some((at, need)) = missing_waits(target, &steps, &graph).first() {
            bail!("{name}+{:#x} is said to lack {need:?}", offsets[*at]);
        }
        if let Some(hazard) = missing_wait_states(target, &steps, &graph).first() {
            bail!(
                "{name}+{:#x} is said to have {hazard:?}",
                offsets[hazard.second]
            );
        }
    }
    let most = entry
        .max_group_size
        .context("clang states the largest group")?;
    let resources = Resources {
        vgprs: entry.vgprs,
        sgprs: entry.sgprs,
        lds_bytes: entry.group_segment_size,
        group_sizes: entry.required_group_size.map_or(1, |_| most)..=most,
        is_cu_mode: false,
    };
    let stated = text
        .split_once("; Occupancy: ")
        .and_then(|(_, rest)| rest.lines().next());
    let ours = Occupancy::of(target, &resources).waves();
    // Where a callee's registers count, clang prints an expression.
    ensure!(
        stated
            .context("clang states the occupancy")?
            .parse()
            .unwrap_or(ours)
            == ours,
        "our occupancy is {ours}, and clang's {stated:?}"
    );
    Ok(())
}
