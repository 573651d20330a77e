//! Finds the errata that depend on an access's address.

use super::{describe, instruction_at};
use crate::{Finding, Kind};
use rustc_hash::FxHashMap;
use wavesmith_cpu::SteppedWave;
use wavesmith_flow::{File, Register, has_run_time_errata, run_time_erratum};
use wavesmith_hsaco::Field;
use wavesmith_isa::{Format, Instruction};
use wavesmith_runtime::host::Launch;

pub(super) struct Errata<'a> {
    launch: &'a Launch<'a>,
    /// By address; `None` for an instruction that cannot have an erratum, or has shown one.
    suspects: FxHashMap<u64, Option<Box<Instruction>>>,
    pub findings: Vec<Finding>,
}

impl<'a> Errata<'a> {
    /// `None` for a target that has no such errata.
    pub fn new(launch: &'a Launch<'a>) -> Option<Self> {
        has_run_time_errata(launch.target).then(|| Self {
            launch,
            suspects: FxHashMap::default(),
            findings: Vec::new(),
        })
    }

    /// Looks at the instruction that a wave, with this index in its group, is about to run.
    pub fn watch(&mut self, wave: &SteppedWave, index: usize) {
        let (launch, pc) = (self.launch, wave.pc());
        let suspect = self.suspects.entry(pc).or_insert_with(|| {
            let instruction = instruction_at(launch, pc)?;
            matches!(instruction.op.format(), Format::Ds | Format::Scratch)
                .then(|| instruction.into())
        });
        let Some(instruction) = suspect else {
            return;
        };
        let is_wgp_mode = launch.descriptor.is_set(Field::WgpMode);
        let mut lanes =
            (0..launch.target.wave_lanes as usize).filter(|lane| wave.exec() >> lane & 1 != 0);
        let found = lanes.find_map(|lane| {
            let value = |register: Register| match (register.file(), register.number() as usize) {
                (File::Scalar, number) => wave.scalars()[number],
                (_, number) => wave.vector(number).map_or(0, |lanes| lanes[lane]),
            };
            Some((
                lane,
                run_time_erratum(launch.target, is_wgp_mode, instruction, value)?,
            ))
        });
        if let Some((lane, erratum)) = found {
            let who = format!("lane {lane} of {}", describe::waves(&[index], wave.group()));
            let finding = Finding::new(Kind::Erratum, launch.name, erratum.name);
            self.findings.push(
                finding
                    .with_waves("at", describe::site(launch, pc), who)
                    .fix(erratum.fix),
            );
            *suspect = None;
        }
    }
}
