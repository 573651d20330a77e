//! One work-group, whose waves take turns on one thread.

use super::Runner;
use crate::memory::SharedBytes;
use crate::wave::{Cause, FUEL, Pause, Wave, WaveFault};

/// Waves are large and move between lists, so they stay boxed.
pub(super) type Waves = Vec<Box<Wave>>;

#[derive(Default)]
pub(super) struct Group {
    pub id: [u32; 3],
    pub size: [u32; 3],
    pub lds: SharedBytes,
    /// Those that can run.
    ready: Waves,
    /// Those that wait at a barrier.
    waiting: Waves,
    /// Those that gave up their turn in this round.
    paused: Waves,
    ran_out_of_fuel: bool,
}

/// A fault, and the index of its wave.
pub(super) type GroupFault = (Box<WaveFault>, u32);

pub(super) enum Progress {
    Done,
    /// Some wave has more to do.
    Busy,
    /// Every wave that could run chose to sleep.
    Asleep,
}

impl Group {
    /// Runs a wave until it pauses. One that ends goes to `spare`, where the next wave finds it
    /// still in the cache.
    #[inline]
    pub fn give_turn(
        &mut self,
        mut wave: Box<Wave>,
        runner: &mut impl Runner,
        spare: &mut Waves,
    ) -> Result<(), GroupFault> {
        match runner.run(&mut wave) {
            Pause::End => spare.push(wave),
            Pause::Barrier => self.waiting.push(wave),
            Pause::Sleep => self.paused.push(wave),
            Pause::OutOfFuel => {
                wave.fuel = FUEL;
                self.ran_out_of_fuel = true;
                self.paused.push(wave);
            }
            Pause::Fault(fault) => return Err((fault, wave.index)),
        }
        Ok(())
    }

    /// Runs rounds until all waves have ended, or one has given up its turn. As on the hardware,
    /// a barrier does not wait for waves that have ended.
    #[inline]
    pub fn run(
        &mut self,
        runner: &mut impl Runner,
        spare: &mut Waves,
    ) -> Result<Progress, GroupFault> {
        loop {
            while let Some(wave) = self.ready.pop() {
                self.give_turn(wave, runner, spare)?;
            }
            if !self.paused.is_empty() {
                Self::make_ready(&mut self.ready, &mut self.paused);
                return Ok(match std::mem::take(&mut self.ran_out_of_fuel) {
                    true => Progress::Busy,
                    false => Progress::Asleep,
                });
            }
            if self.waiting.is_empty() {
                return Ok(Progress::Done);
            }
            Self::make_ready(&mut self.ready, &mut self.waiting);
        }
    }

    /// The fault for a group that is stopped between rounds.
    pub fn stop(&self, runner: &impl Runner) -> GroupFault {
        let wave = self
            .ready
            .last()
            .expect("a group that has not ended has a wave to run");
        let (pc, cause) = (runner.next_pc(wave), Cause::Stopped);
        (Box::new(WaveFault { pc, cause }), wave.index)
    }

    /// `ready` is empty, and is taken from its end.
    #[inline]
    fn make_ready(ready: &mut Waves, waves: &mut Waves) {
        std::mem::swap(ready, waves);
        ready.reverse();
    }
}
