//! Runs instructions so that they can be taken back.

use std::collections::VecDeque;
use wavesmith_cpu::{Undo, Yield};
use wavesmith_inspect::machine::{Machine, State, WaveId};
use wavesmith_ir::AccessKind;
use wavesmith_runtime::Fault;

/// The most memory that steps are kept in. The oldest are dropped first.
pub const MOST_HISTORY_BYTES: usize = 256 << 20;
/// What the registers of a wave take.
const WAVE_BYTES: usize = 140 << 10;

/// An instruction that has run.
#[derive(Clone, Copy)]
pub(super) struct Taken {
    pub id: WaveId,
    pub pc: u64,
    pub has_written: bool,
    pub why: Option<Yield>,
}

struct Record {
    taken: Taken,
    /// Boxed, so that the spare room of the history stays small.
    undo: Box<Undo>,
    /// Those of its group's waves before, if it yielded.
    states: Option<Vec<State>>,
    /// With the group, if this step ended it.
    bytes: usize,
    has_ended_group: bool,
}

#[derive(Default)]
pub(super) struct History {
    records: VecDeque<Record>,
    bytes: usize,
    pub has_dropped: bool,
}

impl History {
    /// An instruction that faults leaves all as it was.
    pub fn advance(&mut self, machine: &mut Machine, id: WaveId) -> Result<Taken, Fault> {
        let ((stepper, wave), mut has_written) = (machine.parts(id), false);
        let (outcome, undo) = stepper.step_reversibly(wave, |touch| {
            has_written |= touch.kind() != AccessKind::Load
        });
        let (why, pc) = match outcome {
            Ok(why) => (why, undo.pc()),
            Err(fault) => {
                stepper.undo(wave, undo);
                return Err(fault);
            }
        };
        let states = why.map(|why| {
            let before = machine.groups[&id.group].states.clone();
            machine.settle(id, why, pc);
            before
        });
        let has_ended_group = why.is_some() && !machine.live.contains(&id.group);
        let mut bytes = size_of::<Record>() + undo.bytes();
        if has_ended_group {
            let launch = machine.stepper.launch();
            let scratch =
                launch.packet.private_segment_size as usize * launch.target.wave_lanes as usize;
            bytes += machine.groups[&id.group].waves.len() * (WAVE_BYTES + scratch)
                + launch.packet.group_segment_size as usize;
        }
        while self.bytes + bytes > MOST_HISTORY_BYTES
            && let Some(oldest) = self.records.pop_front()
        {
            (self.bytes, self.has_dropped) = (self.bytes - oldest.bytes, true);
            if oldest.has_ended_group {
                machine.forget(oldest.taken.id.group);
            }
        }
        let taken = Taken {
            id,
            pc,
            has_written,
            why,
        };
        self.bytes += bytes;
        self.records.push_back(Record {
            taken,
            undo: undo.into(),
            states,
            bytes,
            has_ended_group,
        });
        Ok(taken)
    }

    /// Takes back the last instruction of any wave.
    pub fn retreat(&mut self, machine: &mut Machine) -> Option<Taken> {
        let Record {
            taken,
            undo,
            states,
            bytes,
            ..
        } = self.records.pop_back()?;
        self.bytes -= bytes;
        let (stepper, wave) = machine.parts(taken.id);
        stepper.undo(wave, *undo);
        if let Some(states) = states {
            machine.restore(taken.id.group, states);
        }
        Some(taken)
    }

    /// After this, nothing that has run can be taken back.
    pub fn clear(&mut self, machine: &mut Machine) {
        (self.bytes, self.has_dropped) = (0, self.has_dropped || !self.records.is_empty());
        for record in self
            .records
            .drain(..)
            .filter(|record| record.has_ended_group)
        {
            machine.forget(record.taken.id.group);
        }
    }

    pub fn has_step_of(&self, id: WaveId) -> bool {
        self.records
            .iter()
            .rev()
            .any(|record| record.taken.id == id)
    }
}
