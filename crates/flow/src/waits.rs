//! Which unfinished memory accesses an instruction must wait for.
//!
//! Each register that is in flight has an age: how much later work finishes in order behind it. A
//! counter that is down to that age shows that it has arrived, whatever else the counter counts.
//! Where paths join the least age holds, so the wait that follows is the weakest that is right on all.

use crate::family::{Family, Gaps, Tracking};
use crate::{Control, Counter, Counts, File, Graph, Queue, Registers, Step};
use wavesmith_isa::{Target, Traits};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It reads registers that are being loaded.
    Reads(Registers),
    /// It writes registers that are being loaded, or that a store has yet to read.
    Overwrites(Registers),
    /// It uses LDS that a load is filling.
    ReadsLds,
    /// It is a barrier or a fence, and others must see what came before.
    Orders,
}

/// A wait that an instruction lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need<Source = usize> {
    /// The instruction that it must wait for.
    pub source: Source,
    pub reason: Reason,
    pub counter: Counter,
    /// The weakest that is enough.
    pub count: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    Result(Registers),
    /// Registers that the instruction has yet to read.
    Operand(Registers),
    Lds,
    /// The newest work of the queue.
    Work,
}

#[derive(Clone, Copy, Debug)]
struct Entry<Source> {
    subject: Subject,
    queue: Queue,
    age: u8,
    source: Source,
}

/// A wave's unfinished work, on one path or on any of several. `Source` names an instruction.
#[derive(Clone, Debug)]
pub struct Pending<Source> {
    tracking: fn(Queue) -> Tracking,
    target: Target,
    entries: Vec<Entry<Source>>,
}

impl<Source: Copy> Pending<Source> {
    pub fn new(target: Target) -> Self {
        Self {
            tracking: Family::of(target).tracking,
            target,
            entries: Vec::new(),
        }
    }

    /// What `step` must wait for: for each counter, the need with the lowest count.
    pub fn needs(&self, step: &Step) -> impl Iterator<Item = Need<Source>> + use<Source> {
        let mut needs: [Option<Need<Source>>; Counter::ALL.len()] = [None; _];
        for entry in &self.entries {
            let Some(reason) = self.conflict(entry, step) else {
                continue;
            };
            for &counter in (self.tracking)(entry.queue).counters {
                let most = counter.highest(self.target) - 1;
                let (count, need) = (entry.age.min(most), &mut needs[counter as usize]);
                if need.is_none_or(|need| count < need.count) {
                    *need = Some(Need {
                        source: entry.source,
                        reason,
                        counter,
                        count,
                    });
                }
            }
        }
        needs.into_iter().flatten()
    }

    #[inline]
    fn conflict(&self, entry: &Entry<Source>, step: &Step) -> Option<Reason> {
        let order = |queue| (self.tracking)(queue).order;
        match entry.subject {
            Subject::Result(registers) => {
                // Reads are listed before writes.
                let mut accesses = step.accesses.iter();
                let mode = accesses
                    .find(|access| access.registers.overlaps(registers))?
                    .mode;
                let follows = || {
                    let may_pass = step.queue == Some(Queue::VectorLoad)
                        && Gaps::of(self.target).contains(Gaps::LOAD_ORDER);
                    step.queue == Some(entry.queue) && order(entry.queue).is_some() && !may_pass
                };
                match mode.reads() {
                    true => Some(Reason::Reads(registers)),
                    false => (mode.writes() && !follows()).then_some(Reason::Overwrites(registers)),
                }
            }
            Subject::Operand(registers) => {
                (step.writes_any(registers)).then_some(Reason::Overwrites(registers))
            }
            Subject::Lds => (step.queue == Some(Queue::Lds) && step.is(Traits::LOADS))
                .then_some(Reason::ReadsLds),
            Subject::Work => {
                let is_shared = matches!(entry.queue, Queue::Lds | Queue::Flat);
                (step.is_fence || is_shared && step.is_barrier()).then_some(Reason::Orders)
            }
        }
    }

    pub fn wait(&mut self, counts: Counts) {
        if counts.is_empty() {
            return;
        }
        let is_done = |queue, age| {
            let mut counters = (self.tracking)(queue).counters.iter();
            counters.all(|&counter| counts.get(counter).is_some_and(|count| count <= age))
        };
        self.entries.retain(|entry| {
            // An instruction that has finished has read its operands.
            let has_finished = match entry.queue {
                Queue::StoreData => is_done(Queue::VectorStore, 0),
                Queue::GdsData => is_done(Queue::Gds, 0),
                _ => false,
            };
            !has_finished && !is_done(entry.queue, entry.age)
        });
        // Work that two counters count may be waited for on one at a time.
        for entry in (self.entries.iter_mut()).filter(|entry| entry.queue == Queue::Flat) {
            if is_done(Queue::Scalar, 0) {
                entry.queue = Queue::VectorLoad;
            } else if is_done(Queue::VectorLoad, 0) {
                entry.queue = Queue::Lds;
            }
        }
    }

    /// Takes in what `step` waits for and what it starts.
    pub fn issue(&mut self, step: &Step, source: Source) {
        self.wait(step.waits);
        if step.control == Control::Call {
            self.entries.clear();
        }
        if let Some(queue) = step.queue {
            let results = step.writes().map(|write| Subject::Result(write.registers));
            let lds = (step.is_lds_direct && step.is(Traits::LOADS)).then_some(Subject::Lds);
            let subjects = results.chain(lds).chain([Subject::Work]);
            if step.is_flat && Family::of(self.target).has_ordered_flat {
                let shared = subjects.clone().filter(|_| queue == Queue::Flat);
                self.start(Queue::Lds, source, shared);
                self.start(step.global_queue(), source, subjects);
            } else {
                self.start(queue, source, subjects);
            }
        }
        if let Some(queue) = step.late_read {
            let read = step.reads().map(|read| read.registers);
            let late = read.filter(|&registers| match queue {
                Queue::StoreData => step.data() == Some(registers),
                _ => registers.file() == File::Vector,
            });
            self.start(queue, source, late.map(Subject::Operand));
        }
    }

    fn start(&mut self, queue: Queue, source: Source, subjects: impl Iterator<Item = Subject>) {
        let tracking = (self.tracking)(queue);
        let full = (tracking.stalls_when_full).then(|| tracking.counters[0].highest(self.target));
        if tracking.order.is_some() {
            self.entries.retain_mut(|entry| {
                let is_followed = (self.tracking)(entry.queue).order == tracking.order;
                if is_followed {
                    entry.age = entry.age.saturating_add(1);
                }
                !is_followed || Some(entry.age) != full
            });
        }
        for subject in subjects {
            self.add(Entry {
                subject,
                queue,
                age: 0,
                source,
            });
        }
    }

    /// Says whether that asks for more than before.
    fn add(&mut self, new: Entry<Source>) -> bool {
        let is_same = |old: &&mut Entry<_>| (old.subject, old.queue) == (new.subject, new.queue);
        match self.entries.iter_mut().find(is_same) {
            Some(old) if old.age <= new.age => return false,
            Some(old) => *old = new,
            None => self.entries.push(new),
        }
        true
    }
}

/// The waits that the code lacks, each with the step that it belongs before, in the code's order.
/// Each is taken to be there for the rest, so inserting them all leaves none missing.
pub fn missing_waits(target: Target, steps: &[Step], graph: &Graph) -> Vec<(usize, Need)> {
    let follow = |range: std::ops::Range<usize>, pending: &mut Pending<_>, found: &mut Vec<_>| {
        for (index, step) in range.clone().zip(&steps[range]) {
            if !step.is_manual && !pending.entries.is_empty() {
                let mut counts = Counts::default();
                for need in pending.needs(step) {
                    counts.require(need.counter, need.count);
                    found.push((index, need));
                }
                pending.wait(counts);
            }
            pending.issue(step, index);
        }
    };
    let starts = graph.solve_forward(
        Pending::new(target),
        |block, pending| follow(block.steps.clone(), pending, &mut Vec::new()),
        |known, more| (more.entries.iter()).fold(false, |changed, &new| known.add(new) | changed),
    );
    let mut found = Vec::new();
    for (block, start) in graph.blocks.iter().zip(starts) {
        if let Some(mut pending) = start {
            follow(block.steps.clone(), &mut pending, &mut found);
        }
    }
    found
}
