//! Which launches and copies are sure to have ended before another starts, for the checker.
//!
//! Each launch or copy takes the next number on a *track*, and all on one track are in order. A
//! [`Clock`] has a number for each track, and stands for the work up to those numbers. Queues and
//! signals pass clocks on. The host's threads share one, which grows when any of them sees that work
//! has ended. Whatever they submit afterwards comes after that work.

use super::{Region, space::AddressSpace};
use crate::{DeviceMemory, Error, Heap, Placement, process::variable};
use parking_lot::Mutex;
use std::{
    collections::{HashMap, HashSet, VecDeque},
    ops::Range,
    ptr::NonNull,
    sync::{Arc, Weak},
};

/// With more work than this side by side, some is taken to be in order, and its races are missed.
const MOST_TRACKS: usize = 256;

/// Where test runners say which test is running: ours, pytest's, nextest's, Bats's and Bazel's.
const TEST_VARIABLES: [&str; 5] = [
    "WAVESMITH_TEST",
    "PYTEST_CURRENT_TEST",
    "NEXTEST_TEST_NAME",
    "BATS_TEST_NAME",
    "TEST_TARGET",
];

/// A set of launches and copies that have ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clock(Vec<u64>);

/// The place of one launch or copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    track: usize,
    number: u64,
}

impl Clock {
    pub fn join(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (own, &other) in self.0.iter_mut().zip(&other.0) {
            *own = other.max(*own);
        }
    }

    pub fn has(&self, Tick { track, number }: Tick) -> bool {
        self.0.get(track).is_some_and(|&own| own >= number)
    }

    fn covers(&self, other: &Self) -> bool {
        let mut ticks = other.0.iter().enumerate();
        ticks.all(|(track, &number)| number == 0 || self.has(Tick { track, number }))
    }
}

/// What held when the host submitted some work.
#[derive(Clone)]
pub struct Submission {
    host: Arc<Clock>,
    test: Option<Arc<str>>,
}

impl Submission {
    pub fn clock(&self) -> &Clock {
        &self.host
    }
}

/// A launch or a copy that has started.
pub struct Moment {
    order: Arc<Order>,
    submission: Submission,
    pub tick: Tick,
    /// It, and all that it comes after.
    pub clock: Clock,
}

/// The memory that a copy or a fill has used, each kind as rising ranges.
#[derive(Debug, Default)]
pub struct Transfer {
    pub read: Vec<Range<u64>>,
    pub written: Vec<Range<u64>>,
}

type TransferListener = Box<dyn Fn(&Moment, Transfer) + Send + Sync>;

/// What an agent knows of the order of its work. The interfaces tell it what the host sees.
pub struct Order {
    space: Arc<AddressSpace>,
    on_transfer: TransferListener,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// All that has started.
    begun: Clock,
    host: Arc<Clock>,
    /// The host's earlier clocks, oldest first. Each lives while work that was submitted then does.
    earlier: VecDeque<Weak<Clock>>,
    /// By handle, what has changed each signal.
    signals: HashMap<u64, Clock>,
    /// The signals that the host can read without telling us.
    exposed: HashSet<u64>,
}

impl State {
    fn learn(&mut self, clock: &Clock) {
        if self.host.covers(clock) {
            return;
        }
        let mut next = Clock::clone(&self.host);
        next.join(clock);
        let old = std::mem::replace(&mut self.host, Arc::new(next));
        self.earlier.retain(|clock| clock.strong_count() > 0);
        self.earlier.push_back(Arc::downgrade(&old));
    }
}

impl Order {
    pub(super) fn new(space: Arc<AddressSpace>, on_transfer: TransferListener) -> Self {
        Self {
            space,
            on_transfer,
            state: Mutex::default(),
        }
    }

    /// To be called on the thread that submits: a test's name may change before its work runs.
    pub fn submit(&self) -> Submission {
        let test = TEST_VARIABLES.into_iter().find_map(variable);
        Submission {
            test: test.map(|test| test.to_string_lossy().into()),
            ..self.submit_unnamed()
        }
    }

    pub(super) fn submit_unnamed(&self) -> Submission {
        let host = self.state.lock().host.clone();
        Submission { host, test: None }
    }

    /// Starts work that has waited for `clock`.
    pub fn begin(self: &Arc<Self>, submission: Submission, mut clock: Clock) -> Moment {
        clock.join(&submission.host);
        let begun = &mut self.state.lock().begun.0;
        let is_over = |track: &usize| clock.0.get(*track) == Some(&begun[*track]);
        let track = (0..begun.len()).find(is_over).unwrap_or_else(|| {
            if begun.len() < MOST_TRACKS {
                begun.push(0);
            }
            begun.len() - 1
        });
        begun[track] += 1;
        let number = begun[track];
        clock.0.resize(begun.len(), 0);
        clock.0[track] = number;
        Moment {
            order: self.clone(),
            submission,
            tick: Tick { track, number },
            clock,
        }
    }

    /// All work that has started. It stands in where something waits, and we cannot tell for what.
    pub fn everything(&self) -> Clock {
        self.state.lock().begun.clone()
    }

    /// The host has seen that this work has ended.
    pub fn learn(&self, clock: &Clock) {
        self.state.lock().learn(clock);
    }

    /// The host has read a signal.
    pub fn learn_from(&self, signal: u64) {
        self.learn(&self.behind(signal));
    }

    /// The host is about to change a signal.
    pub fn pass_from_host(&self, signal: u64) {
        self.pass_to(signal, &self.submit_unnamed().host);
    }

    /// The host has a pointer to a signal's value.
    pub fn expose(&self, signal: u64) {
        self.state.lock().exposed.insert(signal);
        self.learn_from(signal);
    }

    pub(super) fn is_exposed(&self, signal: u64) -> bool {
        self.state.lock().exposed.contains(&signal)
    }

    /// The host has destroyed a signal, whose handle another may get.
    pub fn forget(&self, signal: u64) {
        let mut state = self.state.lock();
        state.signals.remove(&signal);
        state.exposed.remove(&signal);
    }

    /// To be called before the end of this work changes a signal.
    pub fn pass_to(&self, signal: u64, clock: &Clock) {
        let mut state = self.state.lock();
        state.signals.entry(signal).or_default().join(clock);
        if state.exposed.contains(&signal) {
            state.learn(clock);
        }
    }

    /// The work that has changed a signal.
    pub fn behind(&self, signal: u64) -> Clock {
        let signals = &self.state.lock().signals;
        signals.get(&signal).cloned().unwrap_or_default()
    }
}

impl Moment {
    /// The test that submitted it.
    pub fn test(&self) -> Option<&str> {
        self.submission.test.as_deref()
    }

    /// What all work comes after that is running, waiting or yet to be submitted.
    pub fn settled(&self) -> Arc<Clock> {
        let state = self.order.state.lock();
        (state.earlier.iter().find_map(Weak::upgrade)).unwrap_or_else(|| state.host.clone())
    }

    /// All work that has started.
    pub fn everything(&self) -> Clock {
        self.order.everything()
    }

    /// How many regions of memory the agent has had so far.
    pub fn regions(&self) -> u64 {
        self.order.space.additions()
    }

    /// Whether one of the agent's first so many regions still holds `address`.
    pub fn is_among_first(&self, regions: u64, address: u64) -> bool {
        (self.order.space.region_at(address)).is_some_and(|(serial, _)| serial <= regions)
    }

    pub fn region_at(&self, address: u64) -> Option<Region> {
        Some(self.order.space.region_at(address)?.1)
    }

    /// Has `work` copy or fill memory as this moment's work, through the heap that it is given.
    pub fn transfer<T>(&self, work: impl FnOnce(&dyn Heap) -> T) -> T {
        let recorder = Recorder(&self.order.space, Mutex::default());
        let outcome = work(&recorder);
        let mut transfer = recorder.1.into_inner();
        for ranges in [&mut transfer.read, &mut transfer.written] {
            ranges.sort_unstable_by_key(|range| range.start);
        }
        if !transfer.written.is_empty() {
            (self.order.on_transfer)(self, transfer);
        }
        outcome
    }
}

struct Recorder<'a>(&'a dyn Heap, Mutex<Transfer>);

fn add(ranges: &mut Vec<Range<u64>>, start: u64, bytes: usize) {
    match ranges.last_mut() {
        _ if bytes == 0 => {}
        Some(last) if last.end == start => last.end += bytes as u64,
        _ => ranges.push(start..start + bytes as u64),
    }
}

impl Heap for Recorder<'_> {
    fn allocate(&self, bytes: usize, placement: Placement) -> Result<Box<dyn DeviceMemory>, Error> {
        self.0.allocate(bytes, placement)
    }

    unsafe fn register(&self, memory: NonNull<[u8]>) -> Result<Box<dyn DeviceMemory>, Error> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.0.register(memory) }
    }

    unsafe fn copy(&self, to: u64, from: u64, bytes: usize) -> Result<(), Error> {
        add(&mut self.1.lock().read, from, bytes);
        add(&mut self.1.lock().written, to, bytes);
        // SAFETY: as above.
        unsafe { self.0.copy(to, from, bytes) }
    }

    unsafe fn fill(&self, to: u64, pattern: &[u8], bytes: usize) -> Result<(), Error> {
        add(&mut self.1.lock().written, to, bytes);
        // SAFETY: as above.
        unsafe { self.0.fill(to, pattern, bytes) }
    }
}
