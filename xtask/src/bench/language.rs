//! Assembling the kernel language, against LLVM on the finished listing; and the analyses alone.

use super::Options;
use super::assembler::{measure, print_peer, varied_source};
use crate::tools;
use anyhow::Result;
use std::{fs, path::Path, process::Command, time::Instant};
use wavesmith_flow::{
    Function, Graph, Liveness, RegisterSet, missing_wait_states, missing_waits, unset_reads,
};

const ANALYSED: usize = 1_000_000;

/// Each pass has a divergent `if`, a loop and a few variables, and comes to about 20 instructions.
fn branching_source(passes: usize) -> String {
    format!(
        "kernel branching(data: *u32) {{
            vector state[32] = 1
            for pass in range({passes}) {{
                let x = state[pass * 7 % 32]
                vector loaded
                load loaded, data[x]
                if loaded < state[pass % 32] {{
                    while x > pass {{
                        shr x, x, 1
                    }}
                }} else {{
                    add x, x, loaded
                }}
            }}
            store data[32 * global_id.x], state
        }}"
    )
}

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, folder) = (options.wavesmith()?, tools::work_folder("bench/language")?);
    let assemble = |source: &Path, target: &str, emit: &str| {
        let (mut command, output) = (Command::new(&wavesmith), source.with_extension(emit));
        command
            .arg("asm")
            .arg(source)
            .args(["--target", target, "--emit", emit, "-o"])
            .arg(output);
        command
    };
    println!(
        "CPU time, best of {}; LLVM is given the listing, and does not link",
        options.repeat
    );
    println!(
        "{:<16}{:>10}{:>8}{:>10}{:>8}{:>8}",
        "", "ours ms", "MiB", "LLVM ms", "MiB", "ratio"
    );
    for (name, text) in [
        (
            "vector_add",
            fs::read_to_string("examples/language/vector_add.s")?,
        ),
        ("groestl", fs::read_to_string("examples/groestl.s")?),
        ("branching", branching_source(1000)),
        ("branching-x10", branching_source(10_000)),
    ] {
        let source = folder.join(name).with_extension("s");
        fs::write(&source, text)?;
        let (time, memory) = measure(
            &assemble(&source, options.target(), "hsaco"),
            options.repeat,
        )?;
        tools::run(&mut assemble(&source, options.target(), "listing"))?;
        let llvm = tools::llvm_mc(
            22,
            options.target(),
            &source.with_extension("listing"),
            &source.with_extension("o"),
        );
        print!("{name:<16}{:>10.1}{memory:>8.1}", time * 1e3);
        print_peer(measure(&llvm, options.repeat.min(3))?, time);
        println!();
    }

    let source = folder.join("varied.s");
    fs::write(&source, varied_source(ANALYSED)?)?;
    tools::run(&mut assemble(&source, "gfx803", "raw"))?;
    let (code, target) = (fs::read(source.with_extension("raw"))?, "gfx803".parse()?);
    println!("{ANALYSED} random instructions, in the profile that xtask is built with:");
    let mut start = Instant::now();
    let mut lap = |what: &str, count: usize| {
        println!(
            "{what:<16}{:>10.1} ms{count:>10}",
            start.elapsed().as_secs_f64() * 1e3
        );
        start = Instant::now();
    };
    let steps = Function::decode(target, &code)?.steps;
    let graph = Graph::of(&steps);
    lap("blocks", graph.blocks.len());
    lap("missing waits", missing_waits(target, &steps, &graph).len());
    lap("hazards", missing_wait_states(target, &steps, &graph).len());
    lap(
        "unset reads",
        unset_reads(&steps, &graph, RegisterSet::default()).len(),
    );
    lap(
        "live ranges",
        Liveness::new(target, &steps, &graph, RegisterSet::default())
            .ranges()
            .len(),
    );
    Ok(())
}
