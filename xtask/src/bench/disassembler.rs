//! `wavesmith disasm` against `llvm-objdump-22 -d`, as whole processes, on gfx803 objects.

use super::Options;
use super::assembler::{measure, print_peer, varied_source};
use crate::tools;
use anyhow::{Context, Result};
use std::{fs, path::Path, process::Command};
use wavesmith_hsaco::bundle::Bundles;

const INSTRUCTIONS: usize = 500_000;

/// Every recorded form equally often and in no order: the worst case for branch prediction.
fn shuffled_vectors() -> Result<String> {
    let vectors = tools::output(Command::new("xz").args(["-dc", "tests/vectors/gfx803.tsv.xz"]))?;
    let texts: Vec<_> = vectors
        .lines()
        .filter_map(|line| line.split('\t').next())
        .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let lines = (0..INSTRUCTIONS).flat_map(|_| [texts[random.usize(..texts.len())], "\n"]);
    Ok(lines.collect())
}

fn rocrand() -> Result<Vec<u8>> {
    let library = fs::read("/usr/lib/x86_64-linux-gnu/librocrand.so.1")?;
    let mut largest = Vec::new();
    for bundle in Bundles::find(&library).context("rocRAND has no fat binary")? {
        for entry in bundle?.entries()? {
            if entry.target() == Some("gfx803") && entry.data.len() > largest.len() {
                largest = entry.data.to_vec();
            }
        }
    }
    Ok(largest)
}

fn build(name: &str, wavesmith: &Path, object: &Path) -> Result<()> {
    let source = match name {
        "small" => fs::read_to_string("examples/vector_add.s")?,
        "varied" => varied_source(INSTRUCTIONS)?,
        "varied-x10" => varied_source(10 * INSTRUCTIONS)?,
        "shuffled" => shuffled_vectors()?,
        _ => return Ok(fs::write(object, rocrand()?)?),
    };
    let path = object.with_extension("s");
    fs::write(&path, source)?;
    let mut command = Command::new(wavesmith);
    tools::run(
        command
            .arg("asm")
            .arg(&path)
            .args(["--target", "gfx803", "-o"])
            .arg(object),
    )
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = options.wavesmith()?;
    let folder = tools::work_folder("bench/disassembler")?;
    println!(
        "CPU time, best of {}; LLVM prints only the code, with addresses and bytes",
        options.repeat
    );
    println!(
        "{:<12}{:>10}{:>8}{:>10}{:>8}{:>8}",
        "", "ours ms", "MiB", "LLVM ms", "MiB", "ratio"
    );
    for name in ["small", "varied", "varied-x10", "shuffled", "rocrand"] {
        if !options.wants(name) {
            continue;
        }
        let object = folder.join(format!("{name}.hsaco"));
        build(name, &wavesmith, &object)?;
        let (time, memory) = measure(
            Command::new(&wavesmith).arg("disasm").arg(&object),
            options.repeat,
        )?;
        print!("{name:<12}{:>10.1}{memory:>8.1}", time * 1e3);
        if name != "varied-x10" {
            let mut objdump = Command::new("llvm-objdump-22");
            let peer = measure(objdump.arg("-d").arg(&object), options.repeat.min(3))?;
            print_peer(peer, time);
        }
        println!();
    }
    Ok(())
}
