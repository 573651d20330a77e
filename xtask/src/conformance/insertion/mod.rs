//! What an `automatic` block inserts, against what `llc` inserts into the same random sequences.
//!
//! Wherever LLVM has a wait, a no-op or another cure, we must have one as strong. An earlier
//! insertion of ours can make a later one of LLVM's needless. So a sequence that seems to lack
//! something goes to `llc` again, now with our insertions, and what `llc` still adds must have an excuse.

mod excuses;
mod listing;
mod sequence;

use super::Options;
use crate::tools;
use anyhow::{Context, Result, ensure};
use excuses::{Case, EXCUSES};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};
use wavesmith_isa::{Features, Setting, Target};

/// Each target, with its family in `classes.txt`.
const TARGETS: [(&str, &str); 19] = [
    ("gfx600", "gcn1"),
    ("gfx700", "gcn2"),
    ("gfx803", "gcn3"),
    ("gfx801", "gcn3"),
    ("gfx900", "gcn5"),
    ("gfx906:xnack-", "gcn5"),
    ("gfx908", "cdna1"),
    ("gfx90a", "cdna2"),
    ("gfx942", "cdna3"),
    ("gfx950", "cdna4"),
    ("gfx1010", "rdna1"),
    ("gfx1010:wave64", "rdna1"),
    ("gfx1030", "rdna2"),
    ("gfx1100", "rdna3"),
    ("gfx1100:wave64", "rdna3"),
    ("gfx1150", "rdna3"),
    ("gfx1150:wave64", "rdna3"),
    ("gfx1201", "rdna4"),
    ("gfx1201:wave64", "rdna4"),
];

/// For each target.
const SEQUENCES: usize = 6000;
const SAMPLE_SEQUENCES: usize = 400;
const LISTED_FAILURES: usize = 6;

struct Trial<'a> {
    wavesmith: &'a Path,
    name: &'a str,
    target: Target,
    folder: PathBuf,
}

#[derive(Default)]
struct Tally {
    /// The sequences into which LLVM inserts something.
    protected: usize,
    excused: BTreeMap<&'static str, usize>,
    failures: Vec<String>,
}

impl Trial<'_> {
    /// The text that `llc` gives, running its passes from one on.
    fn llc(&self, file: &str, sequences: &[Vec<String>], first_pass: &str) -> Result<String> {
        let (target, path) = (self.target, self.folder.join(file));
        fs::write(&path, sequence::module(sequences))?;
        let mut llc = Command::new("llc-22");
        llc.args(["-mtriple=amdgcn", "-O0", "-asm-verbose=false", "-o", "-"]);
        llc.arg(format!("-mcpu={}", target.processor.name));
        llc.args((target.xnack == Setting::Off).then_some("-mattr=-xnack"));
        llc.args(
            target
                .has(Features::WAVE32)
                .then(|| format!("-mattr=+wavefrontsize{}", target.wave_lanes)),
        );
        tools::output(llc.arg(format!("-start-before={first_pass}")).arg(path))
    }

    /// Our listing of the functions, each in an `automatic` block.
    fn assemble(&self, functions: &[Vec<&str>]) -> Result<String> {
        let [source, listing] = ["ours.s", "ours.listing"].map(|name| self.folder.join(name));
        let block = |(number, lines): (usize, &Vec<&str>)| {
            format!("f{number}:\nautomatic {{\n{}\n}}\n", lines.join("\n"))
        };
        fs::write(
            &source,
            String::from_iter(functions.iter().enumerate().map(block)),
        )?;
        let mut asm = Command::new(self.wavesmith);
        tools::output(
            asm.arg("asm")
                .arg(source)
                .args(["--target", self.name, "--emit", "listing", "-o"])
                .arg(&listing),
        )?;
        Ok(fs::read_to_string(listing)?)
    }

    /// For each thing that our text lacks, its excuse or else a description.
    fn compare(&self, ours: &[&str], theirs: &[&str]) -> Result<Vec<Result<&'static str, String>>> {
        let (gaps, instructions): (Vec<_>, Vec<_>) =
            listing::read(self.target, ours)?.into_iter().unzip();
        let wanted = listing::read(self.target, theirs)?;
        let both = || {
            format!(
                "  ours: {}\n  LLVM: {}",
                Vec::from_iter(
                    ours.iter()
                        .map(|line| line.split("//").next().unwrap_or_default().trim())
                )
                .join("; "),
                theirs.join("; ")
            )
        };
        ensure!(
            wanted
                .iter()
                .map(|pair| pair.1.op)
                .eq(instructions.iter().map(|own| own.op)),
            "the instructions differ:\n{}",
            both()
        );
        let mut found = Vec::new();
        for (index, (gap, (wanted, _))) in gaps.iter().zip(&wanted).enumerate() {
            for lack in gap.lacks(wanted) {
                let case = Case {
                    target: self.target,
                    lack,
                    gaps: &gaps[..=index],
                    before: &instructions[..index],
                    next: &instructions[index],
                };
                let excuse = EXCUSES.iter().find(|excuse| (excuse.covers)(&case));
                found.push(
                    excuse
                        .map(|excuse| excuse.reason)
                        .ok_or_else(|| format!("{lack:?} before {:?}\n{}", case.next.op, both())),
                );
            }
        }
        Ok(found)
    }

    /// A sequence with what we have inserted into it.
    fn with_insertions(&self, sequence: &[String], ours: &[&str]) -> Result<Vec<String>> {
        let (mut own, mut mended) = (sequence.iter(), Vec::new());
        for line in ours {
            match listing::parse(self.target, line)? {
                Some(cure) if line.contains("// inserted") => mended.push(listing::as_mir(&cure)?),
                Some(_) => mended.extend(own.next().cloned()),
                None => {}
            }
        }
        Ok(mended)
    }

    fn run(&self, sequences: &[Vec<String>]) -> Result<Tally> {
        let bare = self.llc("bare.mir", sequences, "branch-relaxation")?;
        let theirs = self.llc("bare.mir", sequences, "si-insert-waitcnts")?;
        let (bare, theirs) = (listing::functions(&bare), listing::functions(&theirs));
        let ours = self.assemble(&bare)?;
        let ours = listing::functions(&ours);
        ensure!(
            [bare.len(), theirs.len(), ours.len()] == [sequences.len(); 3],
            "some functions are lost"
        );
        let (mut tally, mut doubtful, mut mended) = (Tally::default(), Vec::new(), Vec::new());
        for (index, sequence) in sequences.iter().enumerate() {
            tally.protected += usize::from(theirs[index] != bare[index]);
            if !self.compare(&ours[index], &theirs[index])?.is_empty() {
                doubtful.push(&ours[index]);
                mended.push(self.with_insertions(sequence, &ours[index])?);
            }
        }
        ensure!(tally.protected > 0, "LLVM inserts nothing");
        if mended.is_empty() {
            return Ok(tally);
        }
        let again = self.llc("mended.mir", &mended, "si-insert-waitcnts")?;
        let again = listing::functions(&again);
        ensure!(again.len() == mended.len(), "some functions are lost");
        for (ours, theirs) in doubtful.into_iter().zip(again) {
            for lack in self.compare(ours, &theirs)? {
                match lack {
                    Ok(reason) => *tally.excused.entry(reason).or_default() += 1,
                    Err(failure) => tally.failures.push(failure),
                }
            }
        }
        tally.failures.sort_by_key(String::len);
        Ok(tally)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = &tools::build_wavesmith(options.release)?;
    let seed = match env::var("WAVESMITH_SEED") {
        Ok(seed) => seed.parse().context("WAVESMITH_SEED is no number")?,
        Err(_) if options.sample => 0,
        Err(_) => fastrand::u64(..1_000_000),
    };
    eprintln!("WAVESMITH_SEED={seed}");
    let count = if options.sample {
        SAMPLE_SEQUENCES
    } else {
        SEQUENCES
    };
    let is_chosen = |(_, (name, _)): &(u64, (&str, &str))| {
        options.target.as_ref().is_none_or(|chosen| chosen == name)
    };
    let targets = Vec::from_iter((0..).zip(TARGETS).filter(is_chosen));
    ensure!(!targets.is_empty(), "this suite does not have that target");
    let tallies = tools::parallel_map(&targets, |&(number, (name, family))| {
        let (target, folder): (Target, _) = (
            name.parse()?,
            tools::work_folder(&format!("insertion/{name}"))?,
        );
        let (mut rng, classes) = (
            fastrand::Rng::with_seed(seed << 8 | number),
            sequence::classes(family, target.wave_lanes),
        );
        let sequences = Vec::from_iter(
            (0..count).map(|_| sequence::random(&mut rng, target.wave_lanes, &classes)),
        );
        Trial {
            wavesmith,
            name,
            target,
            folder,
        }
        .run(&sequences)
    });
    let (mut failures, mut excused) = (
        0,
        BTreeMap::from_iter(EXCUSES.iter().map(|excuse| (excuse.reason, 0))),
    );
    for ((_, (name, _)), tally) in targets.iter().zip(tallies) {
        let tally = tally.unwrap_or_else(|error| Tally {
            failures: vec![format!("{error:#}")],
            ..Tally::default()
        });
        eprintln!(
            "{name:<16}{count} sequences; LLVM inserts into {}; we lack {}",
            tally.protected,
            tally.failures.len()
        );
        (tally.failures.iter().take(LISTED_FAILURES)).for_each(|failure| eprintln!("{failure}"));
        tally
            .excused
            .into_iter()
            .for_each(|(reason, times)| *excused.entry(reason).or_default() += times);
        failures += tally.failures.len();
    }
    excused
        .iter()
        .for_each(|(reason, times)| eprintln!("{times:>6} excused: {reason}"));
    ensure!(
        failures == 0,
        "we insert less than LLVM in {failures} places"
    );
    Ok(())
}
