//! Chooses which wave runs next, the same way in every run.
//!
//! A group's waves take turns in their order. The group goes on until it ends, sleeps or has run for
//! long; then another starts, up to what the chip would hold.

use rustc_hash::FxHasher;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{fmt, thread, time::Duration};
use wavesmith_cpu::{Backend, CpuEngine, SteppedWave, Stepper, Yield};
use wavesmith_hsaco::KernelAbi;
use wavesmith_isa::{Target, vreg};
use wavesmith_runtime::host::{Engine, HostDevice, Launch, LaunchReport};
use wavesmith_runtime::{Fault, FaultKind};

/// How often a group's waves run out of fuel before another group gets a turn.
const PATIENCE: u32 = 64;
/// The same for a sample, which is meant to run few groups, and so gives way only to one that is stuck.
const SAMPLING_PATIENCE: u32 = 4096;
/// A group that has not polled gives way after so many barriers for each of those times. One that
/// has may be waiting for another in a loop with a barrier, and counts each.
const BARRIERS_FOR_FUEL: u32 = 256;
const HOST_POLL: Duration = Duration::from_micros(100);

/// A device whose launches go to `run`.
pub fn device(
    name: &str,
    target: Target,
    run: impl Fn(&CpuEngine, &Launch) -> Result<(), Fault> + Send + Sync + 'static,
) -> HostDevice {
    HostDevice::new(name, target, 1, engine(run))
}

/// The engine of such a device.
pub fn engine(
    run: impl Fn(&CpuEngine, &Launch) -> Result<(), Fault> + Send + Sync + 'static,
) -> impl Engine {
    struct Tool<F>(CpuEngine, F);

    impl<F: Fn(&CpuEngine, &Launch) -> Result<(), Fault> + Send + Sync> Engine for Tool<F> {
        fn run(&self, launch: &Launch) -> Result<LaunchReport, Fault> {
            self.1(&self.0, launch).map(|()| LaunchReport::default())
        }

        fn gds(&self) -> Vec<u8> {
            self.0.gds()
        }

        fn set_gds(&self, bytes: &[u8]) {
            self.0.set_gds(bytes);
        }
    }

    Tool(CpuEngine::new(Backend::Interpreter, 1), run)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WaveId {
    /// The group's number in the grid.
    pub group: u64,
    pub index: usize,
}

impl fmt::Display for WaveId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.group, self.index)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// At the barrier with this address.
    Waiting(u64),
    /// At the instruction with this address.
    Ended(u64),
}

impl State {
    pub fn address(self) -> Option<u64> {
        match self {
            Self::Ready => None,
            Self::Waiting(address) | Self::Ended(address) => Some(address),
        }
    }
}

/// Notices that a wave yields in a state that it has had before, by Brent's method.
#[derive(Clone, Default)]
struct Spin {
    /// The machine's count of changes, for which the rest holds.
    changes: u64,
    yields: u64,
    remembered: u64,
    is_stuck: bool,
    is_at_global_barrier: bool,
}

pub struct Group {
    pub waves: Vec<SteppedWave>,
    pub states: Vec<State>,
    spins: Vec<Spin>,
    impatience: u32,
    barriers: u32,
    /// The wave with which each round of turns starts.
    leader: usize,
    /// Whether a new round starts, whichever wave has run last.
    has_passed_barrier: bool,
}

pub enum Halt {
    Fault(Box<Fault>),
    /// No wave can ever go on.
    Deadlock,
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(Box::new(fault))
    }
}

impl From<Halt> for Fault {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Fault(fault) => *fault,
            Halt::Deadlock => FaultKind::Deadlock("every wave waits for another".into()).into(),
        }
    }
}

pub struct Machine<'s, 'a> {
    pub stepper: &'s mut Stepper<'a>,
    /// With those that have ended, until they are [forgotten](Self::forget).
    pub groups: BTreeMap<u64, Group>,
    /// Those that have started and not ended.
    pub live: BTreeSet<u64>,
    next_group: u64,
    /// The number after that of its last group.
    end: u64,
    /// Those from `next_group` on that were started out of turn.
    early: BTreeSet<u64>,
    most_live: u64,
    /// The rows of vector registers that a wave has.
    rows: usize,
    /// Counts what could free a wave that polls.
    changes: u64,
    host_may_write: bool,
    is_sampling: bool,
    /// Whether a group that runs for long may be waiting for another.
    may_poll: bool,
    /// The leader of a group that has passed a barrier.
    leader_after_barrier: usize,
}

impl<'s, 'a> Machine<'s, 'a> {
    /// Starts the first group, so that the default [`WaveId`] can run.
    pub fn new(stepper: &'s mut Stepper<'a>, host_may_write: bool) -> Self {
        let mut machine = Self::idle(stepper, host_may_write);
        machine.start(0);
        machine
    }

    /// Starts no group, until it [takes some on](Self::take_on).
    pub fn idle(stepper: &'s mut Stepper<'a>, host_may_write: bool) -> Self {
        Self {
            host_may_write,
            is_sampling: false,
            may_poll: true,
            ..Self::for_sampling(stepper)
        }
    }

    /// From now on it runs only these groups, of which there is at least one. Gives the first wave.
    pub fn take_on(&mut self, groups: Range<u64>) -> WaveId {
        (self.next_group, self.end) = (groups.start, groups.end);
        self.start(groups.start);
        WaveId {
            group: groups.start,
            index: 0,
        }
    }

    /// Starts no group. One that the caller starts runs alone, unless it turns out to wait for others.
    pub fn for_sampling(stepper: &'s mut Stepper<'a>) -> Self {
        let launch = stepper.launch();
        Self {
            most_live: stepper.residency().groups().max(1),
            rows: KernelAbi::new(launch.descriptor, launch.target).vgprs as usize,
            stepper,
            groups: BTreeMap::new(),
            live: BTreeSet::new(),
            next_group: 0,
            end: launch.grid.groups(),
            early: BTreeSet::new(),
            changes: 1,
            host_may_write: false,
            is_sampling: true,
            may_poll: false,
            leader_after_barrier: 0,
        }
    }

    /// From now on, a group's first wave leaves a barrier last, as on the cpu device. So a kernel
    /// with a race gives the results that it gives there.
    pub fn let_first_wave_go_last(&mut self) {
        self.leader_after_barrier = 1;
    }

    /// From now on, a sampled group that runs for very long gives way to others.
    pub fn suspect_polling(&mut self) {
        self.may_poll = true;
    }

    fn patience(&self) -> u32 {
        match self.is_sampling {
            true => SAMPLING_PATIENCE,
            false => PATIENCE,
        }
    }

    /// A wave of the first group that has not ended.
    pub fn first_ready(&self) -> Option<WaveId> {
        self.ready(*self.live.first()?, None)
    }

    /// The first wave that can run in this round, or the first that comes after a wave.
    fn ready(&self, group: u64, after: Option<usize>) -> Option<WaveId> {
        let Group { states, leader, .. } = self.groups.get(&group)?;
        let mut round = (*leader..states.len()).chain(0..*leader);
        if let Some(after) = after {
            round.find(|&index| index == after)?;
        }
        let index = round.find(|&index| states[index] == State::Ready)?;
        Some(WaveId { group, index })
    }

    /// Starts a group, unless it has been started or the chip is full. Says whether it did.
    pub fn start(&mut self, number: u64) -> bool {
        let is_new = (self.next_group..self.end).contains(&number);
        if !is_new || self.live.len() as u64 >= self.most_live || !self.early.insert(number) {
            return false;
        }
        while self.early.remove(&self.next_group) {
            self.next_group += 1;
        }
        self.stepper.launch().groups_taken.fetch_add(1, Relaxed);
        let waves = self.stepper.start_group(number);
        let group = Group {
            states: vec![State::Ready; waves.len()],
            spins: vec![Spin::default(); waves.len()],
            waves,
            impatience: 0,
            barriers: 0,
            leader: 0,
            has_passed_barrier: false,
        };
        self.groups.insert(number, group);
        self.live.insert(number)
    }

    pub fn has_unstarted_groups(&self) -> bool {
        self.next_group < self.end
    }

    pub fn wave(&self, id: WaveId) -> &SteppedWave {
        &self.groups[&id.group].waves[id.index]
    }

    pub fn state(&self, id: WaveId) -> State {
        self.groups[&id.group].states[id.index]
    }

    pub fn parts(&mut self, id: WaveId) -> (&mut Stepper<'a>, &mut SteppedWave) {
        let group = self.groups.get_mut(&id.group).expect("the group is kept");
        (self.stepper, &mut group.waves[id.index])
    }

    /// Takes in that a wave has yielded at `pc`. If that completes a barrier, gives the states in
    /// which the group's waves were.
    pub fn settle(&mut self, id: WaveId, why: Yield, pc: u64) -> Option<Vec<State>> {
        let patience = self.patience();
        let group = self.groups.get_mut(&id.group).expect("the group is kept");
        let (wave, spin) = (&mut group.waves[id.index], &mut group.spins[id.index]);
        self.changes += u64::from(wave.take_has_written());
        match why {
            Yield::End => group.states[id.index] = State::Ended(pc),
            Yield::Barrier => group.states[id.index] = State::Waiting(pc),
            _ => {
                spin.observe(self.changes, fingerprint(wave, self.rows));
                spin.is_at_global_barrier = why == Yield::GlobalBarrier;
                group.impatience += match why {
                    _ if spin.is_stuck => patience,
                    Yield::OutOfFuel => self.may_poll.into(),
                    Yield::Sleep if self.is_sampling => 1,
                    _ => patience,
                };
            }
        }
        if group.states.contains(&State::Ready) {
            return None;
        }
        self.changes += 1;
        let arrivals = group.states.clone();
        for state in &mut group.states {
            if let State::Waiting(_) = state {
                *state = State::Ready;
            }
        }
        if group.states.contains(&State::Ready) {
            let polls = group.waves.iter_mut().map(SteppedWave::take_has_polled);
            let has_polled = polls.fold(false, |any, own| any | own);
            (group.leader, group.has_passed_barrier) = (self.leader_after_barrier, true);
            group.barriers = (group.barriers + 1) % BARRIERS_FOR_FUEL;
            group.impatience += u32::from(self.may_poll && (has_polled || group.barriers == 0));
            return Some(arrivals);
        }
        self.live.remove(&id.group);
        None
    }

    /// Puts a group's waves back into earlier states.
    pub fn restore(&mut self, number: u64, states: Vec<State>) {
        self.groups
            .entry(number)
            .and_modify(|group| group.states = states);
        self.live.insert(number);
        self.changes += 1;
    }

    /// Drops a group if it has ended. Says whether it did.
    pub fn forget(&mut self, number: u64) -> bool {
        let has_ended = !self.live.contains(&number);
        if has_ended && let Some(group) = self.groups.remove(&number) {
            self.stepper.recycle(group.waves);
        }
        has_ended
    }

    /// The wave to run after one that has yielded; `None` when all have ended.
    pub fn successor(&mut self, last: WaveId) -> Result<Option<WaveId>, Halt> {
        let next = self.choose(last);
        let Some(id) = next else {
            return Ok(None);
        };
        if self.stepper.launch().stop.load(Relaxed) {
            return Err(self.stepper.stopped(self.wave(id)).into());
        }
        let is_stuck = |spin: &Spin| spin.is_stuck && spin.changes == self.changes;
        if is_stuck(&self.groups[&id.group].spins[id.index]) && self.ready_spins().all(is_stuck) {
            let can_start =
                self.has_unstarted_groups() && (self.live.len() as u64) < self.most_live;
            if can_start {
                return Ok(next);
            } else if !self.host_may_write
                || self.ready_spins().all(|spin| spin.is_at_global_barrier)
            {
                return Err(Halt::Deadlock);
            }
            thread::sleep(HOST_POLL);
            self.changes += 1;
        }
        Ok(next)
    }

    fn ready_spins(&self) -> impl Iterator<Item = &Spin> {
        let groups = self.live.iter().map(|number| &self.groups[number]);
        let waves = groups.flat_map(|group| group.states.iter().zip(&group.spins));
        waves
            .filter(|(state, _)| **state == State::Ready)
            .map(|(_, spin)| spin)
    }

    fn choose(&mut self, last: WaveId) -> Option<WaveId> {
        let patience = self.patience();
        let group = self.groups.get_mut(&last.group);
        let is_new_round = group.is_some_and(|group| std::mem::take(&mut group.has_passed_barrier));
        if !is_new_round && let Some(later) = self.ready(last.group, Some(last.index)) {
            return Some(later);
        }
        if self.live.contains(&last.group) {
            let group = self.groups.get_mut(&last.group)?;
            if group.impatience < patience {
                return self.ready(last.group, None);
            }
            group.impatience = 0;
        }
        let new = self.next_group;
        let group = match self.start(new) {
            true => new,
            false => *(self.live.range(last.group + 1..).next()).or(self.live.first())?,
        };
        self.ready(group, None)
    }
}

impl Spin {
    fn observe(&mut self, changes: u64, fingerprint: u64) {
        if self.changes != changes {
            *self = Self {
                changes,
                ..Self::default()
            };
        }
        self.is_stuck |= self.yields > 0 && self.remembered == fingerprint;
        self.yields += 1;
        if self.yields.is_power_of_two() {
            self.remembered = fingerprint;
        }
    }
}

fn fingerprint(wave: &SteppedWave, rows: usize) -> u64 {
    let (mut hasher, accumulators) = (FxHasher::default(), usize::from(vreg::ACCUMULATORS));
    (wave.pc(), wave.scalars()).hash(&mut hasher);
    for row in 0..rows.min(accumulators) {
        [wave.vector(row), wave.vector(accumulators + row)].hash(&mut hasher);
    }
    hasher.finish()
}
