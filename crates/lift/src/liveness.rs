//! Which registers may be read again.
//!
//! A VGPR write leaves inactive lanes as they were, so it ends a value's life only in the active
//! ones. Each lane mask in the scalar registers therefore has its own set, of the VGPRs that are live
//! in its lanes. A read adds to EXEC's set, and a write removes from it. Going backward, a block
//! that computes a mask hands the mask's set to those masks on entry that have all its lanes. For
//! example, `exec |= saved` gives the set to both, and the branch above it can then empty EXEC's.
//!
//! Its facts come from the lifted code, so they cannot disagree with the semantics.

use crate::loops::Loops;
use crate::trace::{Reach, Trace};
use crate::{Code, Facts, Machine, Optimisations, Register};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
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

impl FromIterator<u16> for RegisterSet {
    fn from_iter<T: IntoIterator<Item = u16>>(registers: T) -> Self {
        let mut set = Self::default();
        registers
            .into_iter()
            .for_each(|register| set.insert(register));
        set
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Live {
    pub(crate) scalars: RegisterSet,
    pub(crate) in_any_lane: RegisterSet,
    /// The first slot of a mask, and the VGPRs that are live in its lanes. It is sorted, and has no
    /// empty set.
    by_mask: SmallVec<[(u8, RegisterSet); 1]>,
}

impl Live {
    pub(crate) fn everything() -> Self {
        Self {
            scalars: RegisterSet::ALL,
            in_any_lane: RegisterSet::ALL,
            by_mask: SmallVec::new(),
        }
    }

    pub fn has_scalar(&self, slot: u8) -> bool {
        self.scalars.contains(slot) || matches!(slot & !1, EXEC | CODE_BASE) || slot == MODE
    }

    pub fn has_vector(&self, register: u16) -> bool {
        self.in_any_lane.contains(register) || self.masks_of(register).next().is_some()
    }

    /// The masks in whose lanes a VGPR is live.
    pub(crate) fn masks_of(&self, register: u16) -> impl Iterator<Item = u8> {
        let sets = self.by_mask.iter();
        sets.filter_map(move |&(mask, set)| set.contains(register).then_some(mask))
    }

    pub(crate) fn add(&mut self, mask: u8, more: RegisterSet) {
        match self.by_mask.binary_search_by_key(&mask, |&(own, _)| own) {
            Ok(place) => self.by_mask[place].1 = self.by_mask[place].1 | more,
            Err(_) if more == RegisterSet::default() => {}
            Err(place) => self.by_mask.insert(place, (mask, more)),
        }
    }
}

/// The masks on a block's entry that together have all the lanes of a mask at its exit. Each is its
/// first slot, with the VGPRs that the block writes in all the lanes that come from it.
pub(crate) type Cover = Vec<(u8, RegisterSet)>;

/// A scalar register, or a pair, as a block leaves it.
pub(crate) struct MaskSummary {
    pub slot: u8,
    /// `None` if it may have any lane.
    pub cover: Option<Cover>,
    /// The VGPRs that the block writes in all of its lanes.
    pub kills: RegisterSet,
}

#[derive(Clone, Copy)]
pub(crate) struct Successor {
    pub entry: Entry,
    /// Whether a wave goes there only when no lane is active.
    pub is_idle: bool,
}

/// What a block does to liveness.
pub(crate) struct Summary {
    /// What it reads before it writes.
    pub reads: Live,
    pub written_scalars: RegisterSet,
    /// In some lanes, and in every lane.
    pub written_vectors: RegisterSet,
    pub replaced_vectors: RegisterSet,
    /// EXEC, and the masks that it may change.
    pub masks: Vec<MaskSummary>,
    /// `None` if it may go anywhere.
    pub successors: Option<SmallVec<[Successor; 2]>>,
}

impl Summary {
    pub fn next_entries(&self) -> impl Iterator<Item = Entry> {
        self.successors.iter().flatten().map(|next| next.entry)
    }

    pub fn live_before(&self, after: &Live) -> Live {
        let mut live = self.reads.clone();
        live.scalars = live.scalars | (after.scalars - self.written_scalars);
        live.in_any_lane = live.in_any_lane | (after.in_any_lane - self.replaced_vectors);
        for &(slot, set) in &after.by_mask {
            let set = set - self.replaced_vectors;
            let Some(mask) = self.masks.iter().find(|mask| mask.slot == slot) else {
                live.add(slot, set);
                continue;
            };
            let set = set - mask.kills;
            match &mask.cover {
                Some(cover) => {
                    (cover.iter()).for_each(|&(slot, kills)| live.add(slot, set - kills))
                }
                None => live.in_any_lane = live.in_any_lane | set,
            }
        }
        live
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
        let mut pending = Vec::from_iter(block.next_entries());
        let mut found = Vec::new();
        while let Some(entry) = pending.pop() {
            if self.before.contains_key(&entry) || found.len() == MAX_BLOCKS_AT_ONCE {
                continue;
            }
            let builder = machine.builder();
            let trace = Trace::follow(&builder, machine, code, entry, Reach::Far(&self.cuts));
            let (summary, is_cut_off) = (trace.summary(), trace.is_cut_off());
            drop(trace);
            if is_cut_off {
                self.cuts.extend(summary.next_entries());
            }
            pending.extend(summary.next_entries());
            self.before.insert(entry, Live::default());
            found.push((entry, summary));
        }
        self.loops.add(&found);
        found.sort_by_key(|(entry, _)| std::cmp::Reverse(entry.pc));
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (entry, summary) in &found {
                let before = summary.live_before(&self.known_after(summary));
                let known = self.before.get_mut(entry).expect("it has been found");
                changed |= *known != before;
                *known = before;
            }
        }
        match machine.uses(Optimisations::LIVENESS) {
            true => self.known_after(block),
            false => Live::everything(),
        }
    }

    /// The facts about live registers, less those that a loop which the edge enters would soon
    /// outdate. Each further set of facts costs another translation.
    pub fn worth_keeping(&self, facts: &Facts, from: u64, to: Entry) -> Facts {
        let live = self.before.get(&to).cloned().unwrap_or_default();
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
            return Live::everything();
        };
        let mut live = Live::default();
        for next in successors {
            let Some(before) = self.before.get(&next.entry) else {
                return Live::everything();
            };
            live.scalars = live.scalars | before.scalars;
            live.in_any_lane = live.in_any_lane | before.in_any_lane;
            for &(mask, set) in &before.by_mask {
                if mask != EXEC || !next.is_idle {
                    live.add(mask, set);
                }
            }
        }
        live
    }
}
