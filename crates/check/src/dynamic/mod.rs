//! Runs kernels, and watches what their waves do to each other.

mod arrays;
mod describe;
mod errata;
mod order;
mod races;
mod shadow;

pub use races::MOST_SHADOW_BYTES;

use super::{Finding, Kind, check};
use arrays::Arrays;
use errata::Errata;
use parking_lot::Mutex;
use races::Races;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use wavesmith_cpu::{CpuEngine, Touch, Yield};
use wavesmith_inspect::Program;
use wavesmith_inspect::machine::{self, Halt, Machine, State, WaveId};
use wavesmith_isa::{Instruction, Target};
use wavesmith_language::KernelMap;
use wavesmith_runtime::host::{HostDevice, Launch};
use wavesmith_runtime::{Fault, FaultKind};

/// What one launch has shown.
#[derive(Debug, Default)]
pub struct Report {
    /// Those that no earlier launch has had, with those of the kernel's code.
    pub findings: Vec<Finding>,
    /// Whether it ended in a fault that is not among those, and that its queue reports.
    pub is_fault_unlisted: bool,
    /// Whether the history of accesses reached [`MOST_SHADOW_BYTES`].
    pub has_forgotten: bool,
}

impl Report {
    /// What to tell the user if it [has forgotten](Self::has_forgotten).
    pub const FORGOTTEN: &str =
        "the history of accesses reached its limit, so races far apart in time may be missed";
}

/// Checks each kernel's code, and each launch as it runs.
pub struct Checker {
    host_may_write: bool,
    maps: Vec<KernelMap>,
    /// By image and kernel, whether the code lacks a wait.
    checked: Mutex<FxHashMap<(u64, String), bool>>,
    reported: Mutex<FxHashSet<(Kind, String, Vec<u64>)>>,
}

/// The states of a group's waves at a barrier, by the instructions at which they were.
type Mismatches = BTreeMap<Vec<u64>, ([u32; 3], Vec<State>)>;

impl Checker {
    /// Unless the host may write to memory while a kernel runs, waves that only poll are deadlocked.
    pub fn device(
        target: Target,
        host_may_write: bool,
        report: impl Fn(Report) + Send + Sync + 'static,
    ) -> HostDevice {
        Self::device_for(Vec::new(), target, host_may_write, report)
    }

    /// The same for a source in the kernel language, whose maps give the bounds of its LDS arrays.
    pub fn device_for(
        maps: Vec<KernelMap>,
        target: Target,
        host_may_write: bool,
        report: impl Fn(Report) + Send + Sync + 'static,
    ) -> HostDevice {
        let checker = Self {
            host_may_write,
            maps,
            checked: Mutex::default(),
            reported: Mutex::default(),
        };
        machine::device("checker", target, move |engine, launch| {
            let (found, outcome) = checker.run(engine, launch);
            report(found);
            outcome
        })
    }

    fn run(&self, engine: &CpuEngine, launch: &Launch) -> (Report, Result<(), Fault>) {
        let mut findings = Vec::new();
        let key = (launch.image.id(), launch.name.to_owned());
        let lacks_wait = *self.checked.lock().entry(key).or_insert_with(|| {
            if let Ok(program) = Program::parse(launch.image.file()) {
                findings = check(&program, Some(launch.name));
            }
            findings
                .iter()
                .any(|finding| finding.kind == Kind::MissingWait)
        });
        let (mut races, mut mismatches) = (Races::new(launch), Mismatches::new());
        let (mut errata, mut arrays) = (Errata::new(launch), Arrays::new(launch, &self.maps));
        // Strict mode sees through flat addresses and calls, but stops at the first missing wait.
        let outcome = engine.step_through(launch, !lacks_wait, |stepper| {
            stepper.allow_unfinished_stores();
            let mut machine = Machine::new(stepper, self.host_may_write);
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
            seen.extend(
                matches!(outcome, Err(Halt::Deadlock)).then(|| describe::deadlock(&machine)),
            );
            findings.extend(seen);
            outcome.map_err(Fault::from)
        });
        findings.retain(|finding| {
            let mut sites: Vec<_> = finding
                .parties
                .iter()
                .map(|party| party.site.address)
                .collect();
            sites.sort_unstable();
            sites.is_empty()
                || (self.reported.lock()).insert((finding.kind, finding.function.clone(), sites))
        });
        let report = Report {
            findings,
            is_fault_unlisted: outcome.as_ref().is_err_and(|fault| {
                !matches!(fault.kind, FaultKind::Stopped | FaultKind::Deadlock(_))
            }),
            has_forgotten: races.has_forgotten,
        };
        (report, outcome)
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
