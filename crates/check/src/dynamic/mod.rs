//! Runs kernels, and watches what their waves do to each other.

mod arrays;
mod describe;
mod errata;
mod order;
mod races;
mod shadow;

pub use races::MOST_SHADOW_BYTES;

use super::Finding;
use arrays::Arrays;
use errata::Errata;
use races::Races;
use std::collections::BTreeMap;
use wavesmith_cpu::{CpuEngine, Touch, Yield};
use wavesmith_inspect::machine::{Halt, Machine, State, WaveId};
use wavesmith_isa::Instruction;
use wavesmith_language::KernelMap;
use wavesmith_runtime::Fault;
use wavesmith_runtime::host::Launch;

/// The states of a group's waves at a barrier, by the instructions at which they were.
type Mismatches = BTreeMap<Vec<u64>, ([u32; 3], Vec<State>)>;

#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    pub maps: &'a [KernelMap],
    pub host_may_write: bool,
    /// Whether the check of the kernel's code has found a missing wait.
    pub lacks_wait: bool,
}

/// What a launch has shown.
pub(crate) struct Seen {
    pub findings: Vec<Finding>,
    pub outcome: Result<(), Fault>,
    pub has_forgotten: bool,
}

pub(crate) fn run(engine: &CpuEngine, launch: &Launch, settings: Settings) -> Seen {
    let mut findings = Vec::new();
    let (mut races, mut mismatches) = (Races::new(launch), Mismatches::new());
    let (mut errata, mut arrays) = (Errata::new(launch), Arrays::new(launch, settings.maps));
    // Strict mode sees through flat addresses and calls, but stops at the first missing wait.
    let outcome = engine.step_through(launch, !settings.lacks_wait, |stepper| {
        stepper.allow_unfinished_stores();
        let mut machine = Machine::new(stepper, settings.host_may_write);
        let outcome = watch(
            &mut machine,
            &mut races,
            &mut errata,
            &mut arrays,
            &mut mismatches,
        );
        let mut seen = errata.map_or(Vec::new(), |errata| errata.findings);
        seen.extend(arrays.findings);
        seen.extend(
            races
                .incidents
                .values()
                .map(|incident| describe::incident(launch, incident)),
        );
        seen.extend(
            mismatches
                .values()
                .map(|(group, states)| describe::mismatch(launch, *group, states)),
        );
        seen.extend(matches!(outcome, Err(Halt::Deadlock)).then(|| describe::deadlock(&machine)));
        findings.extend(seen);
        outcome.map_err(Fault::from)
    });
    Seen {
        findings,
        outcome,
        has_forgotten: races.has_forgotten,
    }
}

fn instruction_at(launch: &Launch, pc: u64) -> Option<Instruction> {
    let image = launch.memory.image_at(pc)?;
    let decoded = wavesmith_isa::decode(launch.target, image.code_at(pc)?);
    Some(decoded.ok()?.0)
}

fn watch(
    machine: &mut Machine,
    races: &mut Races,
    errata: &mut Option<Errata>,
    arrays: &mut Arrays,
    mismatches: &mut Mismatches,
) -> Result<(), Halt> {
    let mut next = Some(WaveId::default());
    while let Some(id) = next {
        races.ensure_group(id.group, &machine.groups[&id.group].waves);
        let (stepper, wave) = machine.parts(id);
        let (why, pc) = loop {
            let pc = wave.pc();
            if let Some(errata) = errata {
                errata.watch(wave, id.index);
            }
            let group = wave.group();
            let observe = |touch: &mut Touch| {
                arrays.touch((group, id.index), pc, touch);
                races.touch((id.group, id.index), pc, touch);
            };
            if let Some(why) = stepper.step(wave, observe)? {
                break (why, pc);
            }
        };
        if why == Yield::Barrier {
            races.reach_barrier((id.group, id.index), wave);
        }
        if let Some(states) = machine.settle(id, why, pc) {
            races.pass_barrier(id.group);
            if states.iter().any(|&state| state != states[0])
                && mismatches.len() < super::MOST_FINDINGS
            {
                let mut places: Vec<_> =
                    states.iter().filter_map(|state| state.address()).collect();
                places.sort_unstable();
                places.dedup();
                mismatches
                    .entry(places)
                    .or_insert((machine.wave(id).group(), states));
            }
        }
        if machine.forget(id.group) {
            races.end_group(id.group);
        }
        next = machine.successor(id)?;
    }
    Ok(())
}
