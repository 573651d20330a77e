//! Each wait, no-op and barrier of clang's code is deleted or weakened in turn, and `check` must
//! notice: a wait whenever strict mode does, a no-op unless it is needless, and a barrier always.
//! A wait or a no-op is noticed if there is a finding, or a warning that clang's own code does not get.

use super::analysis::{findings, findings_and_warnings};
use super::kernels::targets_for;
use super::{Options, matrix_hazards};
use crate::test_kernel::{BENCHMARKS, TestKernel};
use crate::tools;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, process::Command};

const MATRIX_TARGETS: [&str; 4] = ["gfx90a", "gfx942", "gfx1100", "gfx1201"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Wait,
    Nop,
    Barrier,
    MatrixNop,
}

#[derive(Default)]
struct Tally {
    mutants: usize,
    /// Those that are known to be wrong.
    wrong: usize,
    found: usize,
    missed: Vec<String>,
}

type Tallies = BTreeMap<Subject, Tally>;

impl Tally {
    fn add(&mut self, is_wrong: bool, is_found: bool, describe: impl FnOnce() -> String) {
        self.mutants += 1;
        self.wrong += usize::from(is_wrong);
        self.found += usize::from(is_found);
        self.missed.extend((is_wrong && !is_found).then(describe));
    }
}

/// What a line may be replaced with: nothing, and itself with one count changed by one.
fn mutations(line: &str) -> Option<(Subject, Vec<String>)> {
    let line = line.split(';').next()?.trim();
    let (mnemonic, operands) = line.split_once(' ').unwrap_or((line, ""));
    let (subject, change) = match mnemonic {
        "s_nop" | "v_nop" => (Subject::Nop, -1),
        "s_barrier" | "s_barrier_wait" => return Some((Subject::Barrier, vec![String::new()])),
        _ if mnemonic.starts_with("s_wait")
            && mnemonic.contains("cnt")
            && !mnemonic.ends_with("depctr") =>
        {
            (Subject::Wait, 1)
        }
        _ => return None,
    };
    let mut all = vec![String::new()];
    let mut start = mnemonic.len() + 1;
    for word in operands.split(['(', ')', ' ', ',']) {
        let count = word
            .strip_prefix("0x")
            .map_or(word.parse(), |digits| i64::from_str_radix(digits, 16));
        let changes = [change, change << 8]
            .into_iter()
            .take(1 + usize::from(mnemonic.ends_with("cnt_dscnt")));
        let counts = count
            .into_iter()
            .flat_map(|count| changes.clone().map(move |change| count + change));
        all.extend(
            counts
                .filter(|&count| count >= 0)
                .map(|count| format!("{}{count}{}", &line[..start], &line[start + word.len()..])),
        );
        start += word.len() + 1;
    }
    Some((subject, all))
}

/// Each line with its number and its function. Clang's second copy of each kernel, which nothing
/// calls, is left out.
pub fn code_lines(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    let mut function = "";
    text.lines().enumerate().filter_map(move |(number, line)| {
        function = line.split_once("; @").map_or(function, |label| label.1);
        (!function.starts_with("__clang_ocl_kern_imp")).then_some((number, function, line))
    })
}

/// Whether a no-op is one of those that LLVM inserts, and that protect nothing.
fn is_needless(text: &str, line: usize) -> bool {
    let lines: Vec<_> = text.lines().map(str::trim).take(line + 2).collect();
    let [earlier @ .., last, _, _] = &lines[..] else {
        return false;
    };
    // CDNA3's manual asks no wait state after a result that fills its registers.
    let is_free = last.starts_with("v_pk_mul_f32");
    // A load has overwritten an operand of a store in its clause, and to end the clause now is too late.
    let does = |line: &str, access| {
        let (segment, rest) = line.split_once('_').unwrap_or_default();
        ["buffer", "flat", "global"].contains(&segment) && rest.starts_with(access)
    };
    let result = vgprs(last).next().filter(|_| does(last, "load"));
    let stores = earlier.iter().rev().take_while(|line| does(line, "store"));
    let mut stored = stores.flat_map(|store| vgprs(store));
    is_free
        || result.is_some_and(|(first, last)| stored.any(|(from, to)| from <= last && first <= to))
}

/// The first and the last register of each vector operand.
fn vgprs(line: &str) -> impl Iterator<Item = (u16, u16)> {
    line.split([' ', ',']).filter_map(|word| {
        let numbers = word.strip_prefix('v')?.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        first.parse().ok().zip(last.parse().ok())
    })
}

/// How many findings and warnings of a kind each function of a file has.
fn remarks(wavesmith: &Path, file: &Path, kind: &str) -> Result<BTreeMap<String, usize>> {
    let mut counts = BTreeMap::new();
    let all = findings_and_warnings(Command::new(wavesmith).arg("check").arg(file))?;
    for remark in all.iter().flatten().filter(|remark| remark["kind"] == kind) {
        *counts
            .entry(remark["function"].as_str().unwrap_or_default().into())
            .or_default() += 1;
    }
    Ok(counts)
}

pub fn with_lines(text: &str, changes: &BTreeMap<usize, &str>) -> String {
    let lines = text
        .lines()
        .enumerate()
        .map(|(number, line)| changes.get(&number).copied().unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}

fn mutate_kernel(wavesmith: &Path, kernel: &TestKernel, target: &str) -> Result<Tallies> {
    let (launch, folder) = (
        kernel.launch("check")?,
        tools::work_folder(&format!("mutations/{}-{target}", kernel.name))?,
    );
    let [source, mutant] = ["clang.s", "mutant.s"].map(|name| folder.join(name));
    launch.write_inputs(&folder)?;
    kernel.compile(target, "-O3", &source)?;
    let (text, mut tallies) = (fs::read_to_string(&source)?, Tallies::new());
    // The benchmarks have few no-ops, so the other kernels lend theirs.
    let is_wanted = |(subject, _): &(Subject, _)| {
        *subject == Subject::Nop || kernel.path.starts_with(BENCHMARKS)
    };
    let [usual_waits, usual_hazards] =
        ["missing wait", "hazard"].map(|kind| remarks(wavesmith, &source, kind));
    let (usual_waits, usual_hazards) = (usual_waits?, usual_hazards?);
    for (number, function, line) in code_lines(&text) {
        let Some((subject, replacements)) = mutations(line).filter(is_wanted) else {
            continue;
        };
        for replacement in &replacements {
            fs::write(
                &mutant,
                with_lines(&text, &[(number, &**replacement)].into()),
            )?;
            let has = |check: &mut Command, kind: &str| {
                anyhow::Ok(
                    findings(check)?
                        .iter()
                        .any(|found| found["kind"].to_string().contains(kind)),
                )
            };
            let statically = |kind, usual: &BTreeMap<String, usize>| {
                anyhow::Ok(remarks(wavesmith, &mutant, kind)?.get(function) > usual.get(function))
            };
            let (is_wrong, is_found) = match subject {
                Subject::Wait => {
                    let mut run = launch.run_command(wavesmith, &mutant, &folder);
                    let is_wrong =
                        match tools::output(run.args(["--device", "strict", "--no-check"])) {
                            Err(error) if !error.to_string().contains("missing wait") => {
                                return Err(error);
                            }
                            outcome => outcome.is_err(),
                        };
                    (is_wrong, statically("missing wait", &usual_waits)?)
                }
                Subject::Barrier => (
                    true,
                    has(
                        &mut launch.command(wavesmith, "check", &mutant, &folder),
                        "race",
                    )?,
                ),
                Subject::Nop | Subject::MatrixNop => (
                    !is_needless(&text, number),
                    statically("hazard", &usual_hazards)?,
                ),
            };
            let describe = || {
                format!(
                    "{}:{}: `{replacement}` for `{}`",
                    source.display(),
                    number + 1,
                    line.trim()
                )
            };
            tallies
                .entry(subject)
                .or_default()
                .add(is_wrong, is_found, describe);
        }
    }
    Ok(tallies)
}

/// There is a small kernel for each pair of instructions, so each round deletes a no-op from all.
fn mutate_matrices(wavesmith: &Path, target: &str) -> Result<Tallies> {
    let folder = tools::work_folder(&format!("mutations/matrices-{target}"))?;
    let [path, source, mutant] =
        ["matrices.cl", "clang.s", "mutant.s"].map(|name| folder.join(name));
    fs::write(&path, matrix_hazards::source(target)?)?;
    TestKernel::read(&path)?.compile(target, "-O3", &source)?;
    let check = |file: &Path| findings(Command::new(wavesmith).arg("check").arg(file));
    ensure!(
        check(&source)?.is_empty(),
        "`check` has findings in {}",
        source.display()
    );
    let (text, mut by_kernel) = (fs::read_to_string(&source)?, BTreeMap::<_, Vec<_>>::new());
    for (number, kernel, line) in code_lines(&text) {
        if let Some((Subject::Nop, _)) = mutations(line) {
            by_kernel.entry(kernel).or_default().push(number);
        }
    }
    let (mut tally, usual) = (Tally::default(), remarks(wavesmith, &source, "hazard")?);
    for round in 0..by_kernel.values().map(Vec::len).max().unwrap_or(0) {
        let deleted = || {
            by_kernel
                .iter()
                .filter_map(|(&kernel, lines)| Some((kernel, *lines.get(round)?)))
        };
        fs::write(
            &mutant,
            with_lines(&text, &deleted().map(|(_, line)| (line, "")).collect()),
        )?;
        let found = remarks(wavesmith, &mutant, "hazard")?;
        for (kernel, line) in deleted() {
            let is_found = found.get(kernel) > usual.get(kernel);
            tally.add(true, is_found, || {
                format!("{}:{}", source.display(), line + 1)
            });
        }
    }
    Ok([(Subject::MatrixNop, tally)].into())
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = &tools::build_wavesmith(options.release)?;
    let only = options
        .only
        .as_deref()
        .or(options.sample.then_some("reduction"));
    let kernels = TestKernel::find(&[BENCHMARKS, "tests/kernels"], only)?;
    let mut builds = Vec::new();
    for kernel in &kernels {
        builds.extend(
            targets_for(kernel, 3, options)
                .into_iter()
                .map(|target| (Some(kernel), target)),
        );
    }
    let is_chosen = |target: &&str| {
        only.is_none()
            && options
                .target
                .as_ref()
                .is_none_or(|chosen| chosen == target)
    };
    builds.extend(
        MATRIX_TARGETS
            .into_iter()
            .filter(is_chosen)
            .map(|target| (None, target)),
    );
    let results = tools::parallel_map(&builds, |&(kernel, target)| match kernel {
        Some(kernel) => mutate_kernel(wavesmith, kernel, target),
        None => mutate_matrices(wavesmith, target),
    });
    let (mut sums, mut missed) = (BTreeMap::<_, [usize; 3]>::new(), Vec::new());
    for (&(_, target), tallies) in builds.iter().zip(results) {
        for (subject, tally) in tallies? {
            for row in [target, "~all"] {
                let sum = sums.entry((subject, row)).or_default();
                *sum = [
                    sum[0] + tally.mutants,
                    sum[1] + tally.wrong,
                    sum[2] + tally.found,
                ];
            }
            missed.extend(tally.missed);
        }
    }
    eprintln!("{:<20}{:>8}{:>8}{:>8}", "", "mutants", "wrong", "found");
    for ((subject, target), [mutants, wrong, found]) in sums {
        eprintln!(
            "{:<10}{:<10}{mutants:>8}{wrong:>8}{found:>8}",
            format!("{subject:?}"),
            target.trim_start_matches('~')
        );
    }
    ensure!(
        missed.is_empty(),
        "{} wrong mutants are missed, such as:\n{}",
        missed.len(),
        missed[..missed.len().min(40)].join("\n")
    );
    Ok(())
}
