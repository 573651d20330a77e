//! Clang's code for message passing, a lock and a global barrier must be clean at each scope. Each
//! wait, cache instruction and cache bit in it is then deleted in turn, and `check` must notice.

use super::Options;
use super::analysis::findings;
use super::mutations::{code_lines, with_lines};
use crate::tools;
use anyhow::{Result, ensure};
use std::path::Path;
use std::{fs, process::Command};

/// Each family, and each way in which it can spread a group over caches.
const BUILDS: [(&str, Option<&str>); 15] = [
    ("gfx942", None),
    ("gfx942", Some(SPLITS_GROUPS)),
    ("gfx950", None),
    ("gfx600", None),
    ("gfx700", None),
    ("gfx803", None),
    ("gfx900", None),
    ("gfx90a", None),
    ("gfx90a", Some(SPLITS_GROUPS)),
    ("gfx1010", None),
    ("gfx1030", None),
    ("gfx1100", None),
    ("gfx1100", Some("-mcumode")),
    ("gfx1201", None),
    ("gfx1201", Some("-mcumode")),
];
const SPLITS_GROUPS: &str = "-mtgsplit";
const SCOPES: [&str; 3] = ["WRKGRP", "DEVICE", "SYSTEM"];
const KERNELS: [&str; 3] = ["message", "lock", "meeting"];

struct Build {
    target: &'static str,
    flag: Option<&'static str>,
    scope: &'static str,
}

#[derive(Default)]
struct Tally {
    mutants: usize,
    found: usize,
    missed: Vec<String>,
}

fn is_cache_bit(word: &str) -> bool {
    ["glc", "dlc", "sc0", "sc1"].contains(&word) || word.starts_with("scope:")
}

/// What a line may be replaced with: nothing, or itself without one cache bit.
fn mutations(line: &str) -> Vec<String> {
    let mnemonic = line.split(' ').next().unwrap_or_default();
    let acts_on_cache =
        !line.starts_with('.') && ["_wb", "_inv"].iter().any(|part| mnemonic.contains(part));
    let waits =
        mnemonic.starts_with("s_wait") && mnemonic.contains("cnt") && !mnemonic.ends_with("depctr");
    // In an atomic, these two ask for the old value.
    let returns = |word| mnemonic.contains("atomic") && ["glc", "sc0"].contains(&word);
    let bits = line
        .split(' ')
        .filter(|word| is_cache_bit(word) && !returns(word));
    let weaker = bits.map(|bit| line.replace(&format!(" {bit}"), ""));
    weaker
        .chain((acts_on_cache || waits).then(String::new))
        .collect()
}

impl Build {
    fn is_in_group(&self) -> bool {
        self.scope == SCOPES[0]
    }

    /// Why the waves of this test do not need what a mutant lacks, by LLVM's *User Guide for AMDGPU Backend*.
    fn excuse(&self, line: &str, mutant: &str, before: &str) -> Option<&'static str> {
        let lacks = |word| line.contains(word) && !mutant.contains(word);
        let is_on_host_side = match self.target {
            "gfx942" | "gfx950" if line.contains("atomic") => lacks("sc1"),
            "gfx942" | "gfx950" => lacks("sc0") && mutant.contains("sc1"),
            _ => ["global_wb", "buffer_wbl2", "buffer_invl2"]
                .iter()
                .any(|op| line.starts_with(op)),
        };
        let shares_cache =
            self.flag == Some("-mcumode") || self.target.starts_with("gfx9") && self.flag.is_none();
        if line == "s_waitcnt expcnt(0)" {
            Some("it guards a register, and is no part of the memory model")
        } else if self.scope == "SYSTEM" && is_on_host_side {
            Some("only the host and other GPUs need it")
        } else if self.is_in_group() && shares_cache && !line.starts_with("s_wait") {
            Some("the waves share the cache that it would pass")
        } else if self.is_in_group() && shares_cache && before.contains("_store") {
            Some("the waves share a cache, which keeps their accesses in order")
        } else if self.is_in_group() && line.contains("_store") && lacks("sc0") {
            Some("a compute unit's cache writes through")
        } else {
            None
        }
    }

    fn run(&self, wavesmith: &Path) -> Result<Tally> {
        let name = format!(
            "{}{}-{}",
            self.target,
            self.flag.unwrap_or_default(),
            self.scope
        );
        let folder = tools::work_folder(&format!("memory-model/{name}"))?;
        let [source, mutant] = ["clang.s", "mutant.s"].map(|name| folder.join(name));
        let mut clang = Command::new("clang-22");
        clang.args([
            "-cl-std=CL2.0",
            "-target",
            "amdgcn-amd-amdhsa",
            "-nogpulib",
            "-O3",
            "-S",
        ]);
        clang.arg(format!("-mcpu={}", self.target)).args(self.flag);
        clang.arg(format!("-DSCOPE=__MEMORY_SCOPE_{}", self.scope));
        clang.args(self.is_in_group().then_some("-DIN_GROUP"));
        let kernels = tools::root().join("xtask/src/conformance/memory_model.cl");
        tools::output(clang.arg(kernels).arg("-o").arg(&source))?;
        let check = |file: &Path, kernel: &str| {
            let group = if self.is_in_group() { "192" } else { "64" };
            let mut check = Command::new(wavesmith);
            check
                .arg("check")
                .arg(file)
                .args(["--kernel", kernel, "--grid", "192", "--group", group]);
            findings(check.args([
                "--arg",
                "out:u32x128",
                "--arg",
                "out:u32x3",
                "--timeout",
                "20",
            ]))
        };
        for kernel in KERNELS {
            let found = check(&source, kernel)?;
            ensure!(
                found.is_empty(),
                "`{kernel}` of {} has {found:?}",
                source.display()
            );
        }
        let (text, mut tally, mut before) = (fs::read_to_string(&source)?, Tally::default(), "");
        for (number, kernel, line) in
            code_lines(&text).filter(|(_, kernel, _)| KERNELS.contains(kernel))
        {
            let line = line.split(';').next().unwrap_or_default().trim();
            for replacement in mutations(line) {
                fs::write(
                    &mutant,
                    with_lines(&text, &[(number, &*replacement)].into()),
                )?;
                let is_found = !check(&mutant, kernel)?.is_empty();
                (tally.mutants, tally.found) =
                    (tally.mutants + 1, tally.found + usize::from(is_found));
                if !is_found && self.excuse(line, &replacement, before).is_none() {
                    tally.missed.push(format!(
                        "{}:{}: `{replacement}` for `{line}`",
                        source.display(),
                        number + 1
                    ));
                }
            }
            if ["buffer_", "flat_", "global_"]
                .iter()
                .any(|start| line.starts_with(start))
            {
                before = line;
            }
        }
        Ok(tally)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = &tools::build_wavesmith(options.release)?;
    let is_chosen = |target: &str| match &options.target {
        Some(chosen) => chosen == target,
        None => !options.sample || ["gfx942", "gfx1030"].contains(&target),
    };
    let chosen = BUILDS.into_iter().filter(|(target, _)| is_chosen(target));
    let builds = Vec::from_iter(chosen.flat_map(|(target, flag)| {
        SCOPES.map(|scope| Build {
            target,
            flag,
            scope,
        })
    }));
    let mut all = Tally::default();
    for tally in tools::parallel_map(&builds, |build| build.run(wavesmith)) {
        let tally = tally?;
        (all.mutants, all.found) = (all.mutants + tally.mutants, all.found + tally.found);
        all.missed.extend(tally.missed);
    }
    let Tally {
        mutants,
        found,
        missed,
    } = all;
    eprintln!(
        "{} builds are clean; {found} of {mutants} mutants are found, and {} are excused",
        builds.len(),
        mutants - found - missed.len()
    );
    ensure!(
        found > 0 && missed.is_empty(),
        "these mutants are missed:\n{}",
        missed.join("\n")
    );
    Ok(())
}
