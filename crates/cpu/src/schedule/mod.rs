//! Hands a dispatch's work-groups to threads.
//!
//! Threads claim groups in batches from one counter, and run each to its end. A group that takes
//! long, or sleeps, is parked on a shared queue and a new one starts, until as many are resident as
//! the chip would hold. So groups that wait for each other make progress on any number of threads.

mod fault;
mod group;
mod pool;
mod start;

pub(crate) use pool::Pool;

use crate::interpreter::Interpreter;
use crate::memory::Surroundings;
use crate::wave::{Pause, Wave};
use crate::{Backend, CpuEngine};
use group::{Group, GroupFault, Progress, Waves};
use parking_lot::Mutex;
use start::{GroupShape, Start};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use wavesmith_runtime::host::{Launch, LaunchReport, WAVES_PER_COMPUTE_UNIT};
use wavesmith_runtime::{BRIEF_SPIN, Fault, FaultKind};

/// A batch grows until it takes this long.
const BATCH_TIME: Duration = Duration::from_micros(25);
/// A shorter dispatch wakes no helper. By then a host thread that waits for it has stopped
/// spinning, so a helper finds that core idle.
const SOLO_TIME: Duration = BRIEF_SPIN.saturating_add(BATCH_TIME);
/// How long a group runs before others get a turn.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// As many as the largest GCN chips have.
const COMPUTE_UNITS: u64 = 64;

/// Runs waves on one thread.
pub(crate) trait Runner {
    fn run(&mut self, wave: &mut Wave) -> Pause;

    /// Where a wave that has paused will go on.
    fn next_pc(&self, wave: &Wave) -> u64 {
        wave.pc
    }

    /// How long it has spent translating.
    fn translation_time(&self) -> Duration;
}

/// What a thread keeps from one dispatch to the next.
#[derive(Default)]
pub(crate) struct Workspace {
    storage: Storage,
    #[cfg(all(target_arch = "x86_64", unix))]
    native: crate::x86::ThreadState,
}

#[derive(Default)]
struct Storage {
    spare_waves: Waves,
    group: Group,
    /// Groups at the grid's edge may be smaller.
    whole_shape: GroupShape,
    edge_shape: GroupShape,
}

/// Spare waves past this many, left by groups that were resident together, are freed.
const SPARE_WAVES_KEPT: usize = 32;

pub(crate) struct Dispatch<'a> {
    engine: &'a CpuEngine,
    launch: &'a Launch<'a>,
    start: Start,
    group_counts: [u32; 3],
    groups: u64,
    next_group: AtomicU64,
    parked: Mutex<VecDeque<Group>>,
    max_parked: usize,
    has_failed: AtomicBool,
    fault: Mutex<Option<Fault>>,
    translation_ns: AtomicU64,
}

impl<'a> Dispatch<'a> {
    pub fn new(engine: &'a CpuEngine, launch: &'a Launch<'a>) -> Self {
        let start = Start::new(launch);
        let group_counts = launch.grid.group_counts();
        let waves = launch
            .grid
            .group_items()
            .div_ceil(start.abi.wave_lanes.into());
        let by_lds = launch.target.processor.lds_bytes / launch.packet.group_segment_size.max(1);
        let per_compute_unit = (u64::from(WAVES_PER_COMPUTE_UNIT) / waves).min(by_lds.into());
        Self {
            engine,
            launch,
            start,
            group_counts,
            groups: group_counts
                .into_iter()
                .map(u64::from)
                .fold(1, u64::saturating_mul),
            next_group: AtomicU64::new(0),
            parked: Mutex::default(),
            max_parked: (COMPUTE_UNITS * per_compute_unit) as usize,
            has_failed: AtomicBool::new(false),
            fault: Mutex::default(),
            translation_ns: AtomicU64::new(0),
        }
    }

    pub fn run(self) -> Result<LaunchReport, Fault> {
        self.engine
            .pool
            .lend(&|| self.work(None), |recruit| self.work(Some(recruit)));
        match self.fault.into_inner() {
            Some(fault) => Err(fault),
            None => Ok(LaunchReport {
                compile_ns: self.translation_ns.into_inner(),
            }),
        }
    }

    fn work(&self, recruit: Option<&mut dyn FnMut(u64)>) {
        let mut workspace = self.engine.workspaces.lock().pop().unwrap_or_default();
        let surroundings = Surroundings {
            launch: self.launch,
            gds: self.engine.gds.range(),
            wave_lanes: self.start.abi.wave_lanes,
            private_element: self.start.abi.private_element_size,
        };
        let worker = Worker {
            dispatch: self,
            storage: &mut workspace.storage,
            recruit,
            batch: 0..0,
            batch_size: 1,
            batch_start: None,
            time_worked: Duration::ZERO,
        };
        let outcome = match self.engine.backend {
            #[cfg(all(target_arch = "x86_64", unix))]
            Backend::Jit(vectors) => worker.run(crate::x86::Jit::new(
                vectors,
                &surroundings,
                &mut workspace.native,
            )),
            _ => worker.run(Interpreter::new(&surroundings)),
        };
        if let Err(fault) = outcome {
            self.fault.lock().get_or_insert(fault);
            self.has_failed.store(true, Relaxed);
            workspace.storage.group = Group::default();
        }
        workspace.storage.spare_waves.truncate(SPARE_WAVES_KEPT);
        self.engine.workspaces.lock().push(workspace);
    }

    fn must_stop(&self) -> bool {
        self.launch.stop.load(Relaxed) || self.has_failed.load(Relaxed)
    }

    fn group_id(&self, number: u64) -> [u32; 3] {
        let [x, y, _] = self.group_counts.map(u64::from);
        match number < x {
            true => [number as u32, 0, 0],
            false => [number % x, number / x % y, number / x / y].map(|id| id as u32),
        }
    }
}

/// One thread's share of a dispatch.
struct Worker<'a, 'r> {
    dispatch: &'a Dispatch<'a>,
    storage: &'a mut Storage,
    /// The first worker calls for the others, once it is clear that there is enough work.
    recruit: Option<&'a mut (dyn FnMut(u64) + 'r)>,
    batch: Range<u64>,
    batch_size: u64,
    batch_start: Option<Instant>,
    time_worked: Duration,
}

impl Worker<'_, '_> {
    fn run(mut self, mut runner: impl Runner) -> Result<(), Fault> {
        let outcome = self.run_groups(&mut runner);
        let translation_ns = runner.translation_time().as_nanos() as u64;
        self.dispatch
            .translation_ns
            .fetch_add(translation_ns, Relaxed);
        outcome
    }

    fn run_groups(&mut self, runner: &mut impl Runner) -> Result<(), Fault> {
        let dispatch = self.dispatch;
        let mut may_admit = true;
        loop {
            match may_admit.then(|| self.claim()).flatten() {
                Some(number) => self
                    .start_group(number, runner)
                    .map_err(|fault| self.explain(fault))?,
                None => match dispatch.parked.lock().pop_front() {
                    Some(group) => self.storage.group = group,
                    None if may_admit => return Ok(()),
                    None => {}
                },
            }
            may_admit = match self.run_group(runner)? {
                // A group that has not ended notices a stop itself, and can say where it was.
                true if dispatch.must_stop() => return Err(FaultKind::Stopped.into()),
                true => true,
                false => self.park(),
            };
        }
    }

    fn claim(&mut self) -> Option<u64> {
        let dispatch = self.dispatch;
        if self.batch.is_empty() && dispatch.next_group.load(Relaxed) < dispatch.groups {
            let now = (dispatch.groups > 1).then(Instant::now);
            if let Some(time) = self.batch_start.zip(now).map(|(start, now)| now - start) {
                if time < BATCH_TIME {
                    self.batch_size *= 2;
                } else if time > 4 * BATCH_TIME {
                    self.batch_size = self.batch_size.div_ceil(2);
                }
                self.time_worked += time;
                if self.time_worked > SOLO_TIME {
                    self.recruit();
                }
            }
            self.batch_start = now;
            let first = dispatch.next_group.fetch_add(self.batch_size, Relaxed);
            self.batch = first..(first + self.batch_size).min(dispatch.groups);
        }
        self.batch.next()
    }

    fn recruit(&mut self) {
        if let Some(recruit) = self.recruit.take() {
            recruit(self.dispatch.groups - 1);
        }
    }

    fn start_group(&mut self, number: u64, runner: &mut impl Runner) -> Result<(), GroupFault> {
        let Dispatch { launch, start, .. } = self.dispatch;
        let Storage {
            spare_waves,
            group,
            whole_shape,
            edge_shape,
        } = self.storage;
        group.id = self.dispatch.group_id(number);
        group.size = std::array::from_fn(|axis| {
            let whole = launch.grid.group[axis];
            whole.min(launch.grid.size[axis] - group.id[axis] * whole)
        });
        let shape = if group.size == launch.grid.group {
            whole_shape
        } else {
            edge_shape
        };
        shape.resize(group.size, start.abi.wave_lanes);
        let lds = group.lds.take(launch.packet.group_segment_size.into());
        for index in 0..shape.waves() {
            let mut wave = spare_waves.pop().unwrap_or_else(Wave::new);
            start.apply(&mut wave, group.id, shape, index, lds);
            group.give_turn(wave, runner, spare_waves)?;
        }
        Ok(())
    }

    /// Runs the current group for up to a time slice, and says whether it has ended.
    fn run_group(&mut self, runner: &mut impl Runner) -> Result<bool, Fault> {
        let mut slice_start = None;
        loop {
            let progress = self
                .storage
                .group
                .run(runner, &mut self.storage.spare_waves);
            match progress.map_err(|fault| self.explain(fault))? {
                Progress::Done => return Ok(true),
                _ if self.dispatch.must_stop() => {
                    return Err(self.explain(self.storage.group.stop(runner)));
                }
                Progress::Asleep => std::thread::yield_now(),
                Progress::Busy
                    if slice_start.get_or_insert_with(Instant::now).elapsed() < TIME_SLICE =>
                {
                    self.recruit();
                    continue;
                }
                Progress::Busy => {}
            }
            self.recruit();
            return Ok(false);
        }
    }

    /// Sets the current group aside, and says whether another may become resident.
    fn park(&mut self) -> bool {
        let mut parked = self.dispatch.parked.lock();
        parked.push_back(std::mem::take(&mut self.storage.group));
        parked.len() < self.dispatch.max_parked
    }

    fn explain(&self, fault: GroupFault) -> Fault {
        fault::explain(self.dispatch.launch, &self.storage.group, fault)
    }
}
