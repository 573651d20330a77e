//! Seeded random programs leave the same registers and memory on every back end.
//!
//! `WAVESMITH_SEEDS=first..last` runs other seeds than the usual ones.

use crate::{Setup, assemble, backends, bind, open};
use std::time::Duration;
use wavesmith_cpu::Backend;
use wavesmith_isa::Target;
use wavesmith_runtime::{Grid, Waiting};
use wavesmith_testing::{DATA_DWORDS, Generator, LATER_TARGETS, STATE_DWORDS, TARGETS, shrink};

fn run(
    target: Target,
    backend: Setup,
    code: &[u8],
    inputs: &[Vec<u32>; 2],
) -> Result<Vec<u32>, String> {
    let agent = open(target, backend, 1);
    let buffers = inputs
        .each_ref()
        .map(|input| agent.buffer_from(input).unwrap());
    // The second group finds the JIT's caches of address ranges filled, and so takes its fast paths.
    let dispatch = bind(
        &agent,
        code,
        Grid::new([2 * target.wave_lanes], [target.wave_lanes]),
        &buffers,
    );
    let queue = agent.create_queue(4).unwrap();
    let completion = queue.submit(&dispatch).unwrap();
    // Shrinking can drop the line that made a loop end.
    if matches!(
        completion.wait_with(Some(Duration::from_secs(5)), Waiting::Sleep),
        Ok(false)
    ) {
        queue.stop();
    }
    completion.wait().map_err(|error| error.to_string())?;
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
    let expected = run(target, Backend::Interpreter.into(), &code, inputs)?;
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

pub fn seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("WAVESMITH_SEEDS").unwrap_or("0..300".into());
    let (first, last) = seeds.split_once("..").expect("a range of seeds");
    first.parse().unwrap()..last.parse().unwrap()
}

/// Seeds take all targets in turn.
pub fn target_of(seed: u64) -> Target {
    let targets = [&TARGETS[..], &LATER_TARGETS].concat();
    targets[seed as usize % targets.len()].parse().unwrap()
}

#[test]
fn jit_agrees_with_interpreter() {
    for seed in seeds() {
        let target = target_of(seed);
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
