//! Runs a wave for a [`Watcher`].

use super::{SteppedWave, Stepper, Yield};
use crate::memory::Surroundings;
use crate::schedule::Workspace;
use crate::watch::{Follower, Journaling, Reader, Watcher};
use crate::wave::{Cause, Pause};
use crate::{Backend, CpuEngine};
use wavesmith_isa::Features;
use wavesmith_lift::journal::Ending;
use wavesmith_runtime::Fault;

pub(super) struct Watching<'a> {
    follower: Follower,
    reader: Reader,
    jit: Option<Box<dyn Journaling + 'a>>,
}

impl<'a> Watching<'a> {
    pub fn new(
        engine: &CpuEngine,
        surroundings: &'a Surroundings<'a>,
        workspace: &'a mut Workspace,
    ) -> Self {
        let jit: Option<Box<dyn Journaling>> = match engine.backend {
            _ if surroundings.launch.target.has(Features::VLIW) => None,
            #[cfg(all(target_arch = "x86_64", unix))]
            Backend::Jit(vectors) => {
                let jit = crate::x86::Jit::new(
                    vectors,
                    engine.optimisations,
                    surroundings,
                    &mut workspace.native,
                );
                Some(Box::new(jit.keeping_journals()))
            }
            _ => None,
        };
        Self {
            follower: Follower::new(),
            reader: Reader::new(),
            jit,
        }
    }
}

impl Stepper<'_> {
    /// Runs one instruction. If the wave yields, says why, and at which address.
    pub fn step_watched(
        &mut self,
        stepped: &mut SteppedWave,
        watcher: &mut impl Watcher,
    ) -> Result<Option<(Yield, u64)>, Fault> {
        let wave = &mut *stepped.wave;
        let entry = wave.entry();
        (wave.link, stepped.is_new) = (0, false);
        watcher.issue(entry.pc);
        let pause = self.interpreter.step(wave, &mut |touch| {
            touch.wave.has_written |= crate::memory::changes_lds(touch.site.access)
        });
        let cause = match &pause {
            Some(Pause::Fault(fault)) => Some(&fault.cause),
            _ => None,
        };
        if matches!(cause, None | Some(Cause::Stray(_)))
            && let Some(ran) = self.interpreter.last_run(entry)
        {
            let state = (wave, &mut stepped.unset);
            (self.watching.follower).follow(
                ran,
                cause.is_some(),
                state,
                self.surroundings,
                watcher,
            );
        }
        let why = pause
            .map(|pause| self.end_turn(stepped, pause))
            .transpose()?;
        Ok(why.map(|why| (why, entry.pc)))
    }

    /// The same, but runs translated code for as long as it can. A wave that has done so is no longer strict.
    pub fn run_watched(
        &mut self,
        stepped: &mut SteppedWave,
        watcher: &mut impl Watcher,
    ) -> Result<Option<(Yield, u64)>, Fault> {
        let Watching {
            reader,
            jit: Some(jit),
            ..
        } = &mut self.watching
        else {
            return self.step_watched(stepped, watcher);
        };
        if stepped.holds_unset() {
            return self.step_watched(stepped, watcher);
        }
        let SteppedWave { wave, unset, .. } = stepped;
        if std::mem::take(&mut stepped.is_new) {
            self.shape.resize(stepped.group_size, &self.start.abi);
            jit.begin(wave, self.start, &self.shape);
        }
        wave.pending = None;
        let (mut is_long, mut last) = (false, None);
        let pause = loop {
            let pause = jit.run(wave);
            let Some(journal) = jit.take_journal(wave) else {
                break Some(pause);
            };
            // A block that faults may not have written all that its journal names.
            if matches!(pause, Pause::Fault(_)) {
                break Some(pause);
            }
            reader.read(journal, (wave, unset), self.surroundings, watcher);
            is_long = journal.ending == Ending::CutBeforeLong;
            match journal.ending {
                Ending::Own => {
                    last = journal.notes.last().map(|note| note.pc);
                    break Some(pause);
                }
                Ending::CutInLoop | Ending::CutBeforeLong if wave.burn_fuel() => {
                    break Some(Pause::OutOfFuel);
                }
                _ if is_long || !unset.is_empty() => break None,
                _ => {}
            }
        };
        jit.rest();
        wave.pc = jit.next_pc(wave);
        let pc = last.unwrap_or(wave.pc);
        match pause {
            Some(pause) => Ok(Some((self.end_turn(stepped, pause)?, pc))),
            None if is_long => self.step_watched(stepped, watcher),
            None => Ok(None),
        }
    }
}
