//! Seeded random programs leave the same registers and memory on every back end.
//!
//! `WAVESMITH_SEEDS=first..last` runs other seeds than the usual ones.

use crate::generator::{DATA_DWORDS, Generator, STATE_DWORDS};
use crate::{assemble, backends, bind, open};
use wavesmith_cpu::Backend;
use wavesmith_isa::Target;
use wavesmith_runtime::Grid;

const TARGETS: [&str; 5] = ["gfx600", "gfx700", "gfx803", "gfx900", "gfx906"];

fn run(
    target: Target,
    backend: Backend,
    code: &[u8],
    inputs: &[Vec<u32>; 2],
) -> Result<Vec<u32>, String> {
    let agent = open(target, backend, 1);
    let buffers = inputs
        .each_ref()
        .map(|input| agent.buffer_from(input).unwrap());
    // The second group finds the JIT's caches of address ranges filled, and so takes its fast paths.
    let dispatch = bind(&agent, code, Grid::new([128], [64]), &buffers);
    let ran = agent.create_queue(4).unwrap().run(&dispatch);
    ran.map_err(|error| error.to_string())?;
    Ok(buffers
        .iter()
        .flat_map(|buffer| buffer.to_vec::<u32>())
        .collect())
}

/// How some back end differs from the interpreter, or why the interpreter failed.
fn difference(
    target: Target,
    text: &str,
    inputs: &[Vec<u32>; 2],
) -> Result<Option<String>, String> {
    let code = assemble(target, text);
    let expected = run(target, Backend::Interpreter, &code, inputs)?;
    Ok(backends().skip(1).find_map(|backend| {
        let actual = match run(target, backend, &code, inputs) {
            Ok(actual) => actual,
            Err(error) => return Some(format!("{backend:?}: {error}")),
        };
        let at = (0..expected.len()).find(|&at| expected[at] != actual[at])?;
        Some(format!(
            "row {}, lane {} is {:#x} on {backend:?}, and {:#x} on the interpreter",
            at / 64,
            at % 64,
            actual[at],
            expected[at],
        ))
    }))
}

/// Drops the lines that the difference does not need, except those that make loops end.
fn shrink(body: &str, difference: impl Fn(&str) -> Option<String>) -> String {
    let mut lines: Vec<_> = body.lines().collect();
    for index in (0..lines.len()).rev() {
        if [
            "top", "end", "s80", "s81", "s82", "v30", "v31", "m0", "gpr_idx",
        ]
        .iter()
        .any(|word| lines[index].contains(word))
            && !lines[index].contains("offset")
        {
            continue;
        }
        let line = lines.remove(index);
        if difference(&lines.join("\n")).is_none() {
            lines.insert(index, line);
        }
    }
    let body = lines.join("\n");
    format!("{body}\n{}", difference(&body).unwrap_or_default())
}

#[test]
fn jit_agrees_with_interpreter() {
    let seeds = std::env::var("WAVESMITH_SEEDS").unwrap_or("0..300".into());
    let (first, last) = seeds.split_once("..").expect("a range of seeds");
    for seed in first.parse::<u64>().unwrap()..last.parse().unwrap() {
        let target: Target = TARGETS[seed as usize % TARGETS.len()].parse().unwrap();
        let mut generator = Generator::new(target, seed);
        let inputs = [STATE_DWORDS, DATA_DWORDS].map(|dwords| generator.values(dwords));
        let [prologue, body, epilogue] = generator.program();
        let with =
            |body: &str| difference(target, &[&prologue, body, &epilogue].join("\n"), &inputs);
        match with(&body) {
            Ok(None) => {}
            Ok(Some(_)) => panic!(
                "{}\nseed {seed}, {target}",
                shrink(&body, |body| with(body).ok()?)
            ),
            Err(error) => panic!("{body}\nseed {seed}, {target}: {error}"),
        }
    }
}
