//! Which registers may be read again.
//!
//! A VGPR write leaves inactive lanes as they were, so on its own it never makes a register dead.
//! The analysis therefore tells apart registers that are live only in the lanes active at that
//! point, which a write does kill, from those live in any lane. Going backward, the first kind
//! becomes the second wherever EXEC may grow.
//!
//! Its facts come from the lifted code, so they cannot disagree with the semantics.

use crate::loops::Loops;
use crate::trace::{Reach, Trace};
use crate::{Code, Facts, Machine, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::{BitOr, Sub};
use wavesmith_ir::scalar_slot::{CODE_BASE, EXEC, MODE};
use wavesmith_ir::{Entry, VECTOR_REGISTERS};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct RegisterSet([u64; VECTOR_REGISTERS / 64]);

impl RegisterSet {
    pub const ALL: Self = Self([u64::MAX; _]);

    pub fn insert(&mut self, register: impl Into<u16>) {
        let register = register.into();
        self.0[usize::from(register / 64)] |= 1 << (register % 64);
    }

    pub fn contains(self, register: impl Into<u16>) -> bool {
        let register = register.into();
        self.0[usize::from(register / 64)] >> (register % 64) & 1 != 0
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] | other.0[i]))
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] & !other.0[i]))
    }
}

/// The registers that may be read again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    pub(crate) scalars: RegisterSet,
    pub(crate) in_active_lanes: RegisterSet,
    pub(crate) in_any_lane: RegisterSet,
}

impl Live {
    pub(crate) const EVERYTHING: Self = Self {
        scalars: RegisterSet::ALL,
        in_active_lanes: RegisterSet::ALL,
        in_any_lane: RegisterSet::ALL,
    };

    pub fn has_scalar(&self, slot: u8) -> bool {
        self.scalars.contains(slot) || matches!(slot & !1, EXEC | CODE_BASE) || slot == MODE
    }

    pub fn has_vector(&self, register: u16) -> bool {
        self.in_active_lanes.contains(register) || self.in_any_lane.contains(register)
    }
}

impl BitOr for Live {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            scalars: self.scalars | other.scalars,
            in_active_lanes: self.in_active_lanes | other.in_active_lanes,
            in_any_lane: self.in_any_lane | other.in_any_lane,
        }
    }
}

/// What a block does to liveness.
pub(crate) struct Summary {
    /// What it reads before it writes.
    pub reads: Live,
    /// What it overwrites: in all lanes that were active on entry, and in every lane.
    pub kills: Live,
    /// In any lanes.
    pub written_vectors: RegisterSet,
    pub exec_may_grow: bool,
    /// `None` if it may go anywhere.
    pub successors: Option<Vec<Entry>>,
}

impl Summary {
    pub fn live_before(&self, after: Live) -> Live {
        let in_any_lane = match self.exec_may_grow {
            true => after.in_any_lane | after.in_active_lanes,
            false => after.in_any_lane,
        };
        self.reads
            | Live {
                scalars: after.scalars - self.kills.scalars,
                in_active_lanes: after.in_active_lanes - self.kills.in_active_lanes,
                in_any_lane: in_any_lane - self.kills.in_any_lane,
            }
    }
}

/// Past this many new blocks, code counts as reading everything. It bounds the work that a first
/// launch spends on code that it may never reach.
const MAX_BLOCKS_AT_ONCE: usize = 4096;

#[derive(Default)]
pub(crate) struct Liveness {
    before: FxHashMap<Entry, Live>,
    /// Where blocks were cut off for their size. A specialised block can end anywhere in a long
    /// stretch of code. The blocks that follow it stop at these places, and so soon meet known
    /// ones, where otherwise the whole rest of the stretch would be lifted again each time.
    cuts: FxHashSet<Entry>,
    pub loops: Loops,
}

impl Liveness {
    /// What is live when a block leaves.
    pub fn after(&mut self, machine: Machine, code: &dyn Code, block: &Summary) -> Live {
        let mut pending = block.successors.clone().unwrap_or_default();
        let mut found = Vec::new();
        while let Some(entry) = pending.pop() {
            if self.before.contains_key(&entry) || found.len() == MAX_BLOCKS_AT_ONCE {
                continue;
            }
            let builder = machine.builder();
            let trace = Trace::follow(&builder, machine, code, entry, Reach::Far(&self.cuts));
            let summary = trace.summary();
            if trace.is_cut_off() {
                self.cuts.extend(summary.successors.iter().flatten());
            }
            pending.extend(summary.successors.iter().flatten());
            self.before.insert(entry, Live::default());
            found.push((entry, summary));
        }
        self.loops.add(&found);
        found.sort_by_key(|(entry, _)| std::cmp::Reverse(entry.pc));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (entry, summary) in &found {
                let before = summary.live_before(self.known_after(summary));
                changed |= self.before.insert(*entry, before) != Some(before);
            }
        }
        self.known_after(block)
    }

    /// The facts about live registers, less those that a loop which the edge enters would soon
    /// outdate. Each further set of facts costs another translation.
    pub fn worth_keeping(&self, facts: &Facts, from: u64, to: Entry) -> Facts {
        let live = self.before.get(&to).copied().unwrap_or_default();
        let [scalars, vectors] = self.loops.written_after(from, to.pc);
        facts.filter_map(|register, fact| match register {
            Register::Scalar(slot) => (live.scalars - scalars).contains(slot).then_some(fact),
            Register::Vector(register) if !live.has_vector(register) => None,
            Register::Vector(register) if vectors.contains(register) => facts.lasting(register),
            Register::Vector(_) => Some(fact),
        })
    }

    fn known_after(&self, block: &Summary) -> Live {
        let Some(successors) = &block.successors else {
            return Live::EVERYTHING;
        };
        let before = |entry| self.before.get(entry).copied().unwrap_or(Live::EVERYTHING);
        let live = successors.iter().map(before);
        live.fold(Live::default(), Live::bitor)
    }
}
