//! One work-group, whose waves take turns on one thread.

use super::Runner;
use crate::memory::SharedBytes;
use crate::wave::{Cause, FUEL, PATIENCE, Pause, Wave, WaveFault};
use wavesmith_ir::{scalar_slot::SYNC_TICKET, sync};

/// Waves are large and move between lists, so they stay boxed.
pub(super) type Waves = Vec<Box<Wave>>;

/// How many waves run side by side. More would gain nothing, and leave the cache.
const TOGETHER: usize = 4;

#[derive(Default)]
pub(super) struct Group {
    pub id: [u32; 3],
    pub size: [u32; 3],
    pub lds: SharedBytes,
    /// The number of the era that its thread holds.
    pub era: u64,
    /// Those that can run.
    ready: Waves,
    /// Those that have proved to be in a loop, and wait to run side by side.
    looping: Waves,
    /// Those that wait at a barrier.
    waiting: Waves,
    /// Those that gave up their turn in this round.
    paused: Waves,
    ran_out_of_fuel: bool,
    has_written: bool,
    /// How many of the waves that gave up their turn in the last round wait at a GWS barrier.
    at_global_barrier: usize,
}

/// A fault, and the index of its wave.
pub(super) type GroupFault = (Box<WaveFault>, u32);

pub(super) enum Progress {
    Done,
    /// Some wave has more to do. Unless one has polled, the group cannot be waiting for another.
    Busy {
        has_polled: bool,
    },
    /// Every wave that could run sleeps or waits, and some have polled. The group is idle if none
    /// has written anything since it was last asleep.
    Asleep {
        is_idle: bool,
    },
}

impl Group {
    /// Runs a wave until it pauses. One that ends goes to `spare`, where the next wave finds it
    /// still in the cache.
    #[inline(always)]
    pub fn give_turn(
        &mut self,
        mut wave: Box<Wave>,
        runner: &mut impl Runner,
        spare: &mut Waves,
    ) -> Result<(), GroupFault> {
        wave.enter_era(self.era);
        let reserve = (wave.fuel - PATIENCE).max(0);
        wave.fuel -= reserve;
        let pause = runner.run(&mut wave);
        wave.fuel += reserve;
        self.end_turn(wave, pause, runner, spare)
    }

    /// Takes all waves past their barrier, and past as many more as it can.
    fn pass_barrier(
        &mut self,
        runner: &mut impl Runner,
        spare: &mut Waves,
    ) -> Result<(), GroupFault> {
        let fuel = self.waiting[0].fuel;
        // A chip's waves leave a barrier together, so all have read a value in LDS before the first
        // work-item replaces it. rocPRIM and rocSOLVER rely on that, so the first wave goes last.
        if let Some(first) = self.waiting.iter().position(|wave| wave.index == 0) {
            self.waiting[first..].rotate_left(1);
        }
        if fuel <= PATIENCE {
            self.waiting.iter_mut().for_each(|wave| wave.fuel = FUEL);
            self.ran_out_of_fuel = true;
            std::mem::swap(&mut self.paused, &mut self.waiting);
            return Ok(());
        }
        for wave in &mut self.waiting {
            wave.enter_era(self.era);
            wave.fuel = PATIENCE;
        }
        let mut turns = fuel;
        let (index, pause) = runner.run_in_rounds(&mut self.waiting, &mut turns);
        for wave in &mut self.waiting {
            wave.fuel = turns - 1;
            self.has_written |= std::mem::take(&mut wave.has_written);
        }
        self.ready.extend(self.waiting.drain(index..).rev());
        let wave = self.ready.pop().expect("that is the one which paused");
        self.end_turn(wave, pause, runner, spare)
    }

    #[inline(always)]
    fn end_turn(
        &mut self,
        wave: Box<Wave>,
        pause: Pause,
        runner: &mut impl Runner,
        spare: &mut Waves,
    ) -> Result<(), GroupFault> {
        if !matches!(pause, Pause::OutOfFuel) || wave.fuel < 0 {
            return self.set_aside(wave, pause, spare);
        }
        self.looping.push(wave);
        match self.looping.len() {
            TOGETHER => self.finish_loops(runner, spare),
            _ => Ok(()),
        }
    }

    #[inline(never)]
    fn finish_loops(
        &mut self,
        runner: &mut impl Runner,
        spare: &mut Waves,
    ) -> Result<(), GroupFault> {
        while !self.looping.is_empty() {
            let (index, pause) = runner.run_together(&mut self.looping);
            let wave = self.looping.remove(index);
            self.set_aside(wave, pause, spare)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn set_aside(
        &mut self,
        mut wave: Box<Wave>,
        pause: Pause,
        spare: &mut Waves,
    ) -> Result<(), GroupFault> {
        self.has_written |= std::mem::take(&mut wave.has_written);
        match pause {
            Pause::End => spare.push(wave),
            Pause::Barrier => self.waiting.push(wave),
            Pause::Sleep | Pause::Blocked => {
                let ticket = wave.scalars[usize::from(SYNC_TICKET)];
                if matches!(pause, Pause::Blocked) && ticket & sync::AT_BARRIER != 0 {
                    self.at_global_barrier += 1;
                }
                wave.fuel = FUEL;
                self.paused.push(wave);
            }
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
        self.at_global_barrier = 0;
        loop {
            while let Some(wave) = self.ready.pop() {
                self.give_turn(wave, runner, spare)?;
            }
            if !self.looping.is_empty() {
                self.finish_loops(runner, spare)?;
            }
            if !self.paused.is_empty() {
                Self::make_ready(&mut self.ready, &mut self.paused);
                return Ok(self.end_round());
            }
            if self.waiting.is_empty() {
                return Ok(Progress::Done);
            }
            self.pass_barrier(runner, spare)?;
        }
    }

    fn end_round(&mut self) -> Progress {
        let polled = |wave: &mut Box<Wave>| std::mem::take(&mut wave.has_polled);
        let has_polled = self.ready.iter_mut().map(polled).fold(false, |a, b| a | b);
        // Waves that sleep without polling only let time pass. To park them for each sleep would
        // hold up the groups that really wait for them.
        if std::mem::take(&mut self.ran_out_of_fuel) || !has_polled {
            return Progress::Busy { has_polled };
        }
        let is_idle = !std::mem::take(&mut self.has_written);
        Progress::Asleep { is_idle }
    }

    pub fn is_at_global_barrier(&self) -> bool {
        self.at_global_barrier == self.ready.len()
    }

    /// The fault for a group that is ended between rounds.
    pub fn end(&self, runner: &impl Runner, cause: Cause) -> GroupFault {
        let wave = self
            .ready
            .last()
            .expect("a group that has not ended has a wave to run");
        let pc = runner.next_pc(wave);
        (Box::new(WaveFault { pc, cause }), wave.index)
    }

    /// `ready` is empty, and is taken from its end.
    #[inline]
    fn make_ready(ready: &mut Waves, waves: &mut Waves) {
        std::mem::swap(ready, waves);
        ready.reverse();
    }
}
