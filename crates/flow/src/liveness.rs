//! Which registers hold a value that may still be read.
//!
//! A vector write changes only the active lanes, so it must not end the life of what the others
//! hold. So each lane mask has its own set: the VGPRs that are live in its lanes. Going backwards, a
//! vector read adds to EXEC's set and a write removes from it. An instruction that computes a mask
//! hands that mask's set to the masks that cover it: `s_mov_b64 exec, s[0:1]` parks EXEC's set with
//! `s[0:1]`, out of reach of writes, until the instruction that saved EXEC there. A mask of unknown
//! origin hands its set to that of all lanes, which no write reduces.
//!
//! A register that no path has written since it was forgotten is not live, whatever reads it.

use crate::{Control, File, Graph, Mode, Register, RegisterSet, Step, masks};
use smallvec::SmallVec;
use std::collections::HashMap;
use std::ops::Range;
use wavesmith_isa::Target;

#[derive(Clone, Default)]
struct State {
    /// Scalar registers, and VGPRs that are live in any lane.
    everywhere: RegisterSet,
    /// The first register of a mask, and the VGPRs that are live in its lanes.
    by_mask: Vec<(Register, RegisterSet)>,
}

impl State {
    fn in_lanes(&mut self, mask: Register) -> &mut RegisterSet {
        let found = self.by_mask.iter().position(|entry| entry.0 == mask);
        let index = found.unwrap_or_else(|| {
            self.by_mask.push((mask, RegisterSet::default()));
            self.by_mask.len() - 1
        });
        &mut self.by_mask[index].1
    }

    fn all(&self) -> RegisterSet {
        (self.by_mask.iter()).fold(self.everywhere.clone(), |all, (_, set)| all.union(set))
    }

    fn join(&mut self, other: &Self) -> bool {
        let add = |set: &mut RegisterSet, more| set.update(set.union(more));
        let mut has_changed = add(&mut self.everywhere, &other.everywhere);
        for (mask, set) in other.by_mask.iter().filter(|(_, set)| !set.is_empty()) {
            has_changed |= add(self.in_lanes(*mask), set);
        }
        has_changed
    }

    fn change_all(&mut self, change: impl Fn(&mut RegisterSet)) {
        change(&mut self.everywhere);
        self.by_mask.iter_mut().for_each(|(_, set)| change(set));
    }

    /// `first_written` has the registers that no path has written before the step.
    fn step_back(&mut self, target: Target, step: &Step, first_written: &[(usize, Register)]) {
        self.hand_over_masks(target, step);
        for access in &step.accesses {
            let registers = access.registers;
            match (access.mode, registers.file()) {
                (Mode::Forget, _) => self.change_all(|set| set.remove(registers)),
                (Mode::Write, File::Scalar) => self.everywhere.remove(registers),
                (Mode::Write, _) => self.in_lanes(Register::EXEC).remove(registers),
                _ => {}
            }
        }
        for (_, register) in first_written {
            self.change_all(|set| set.remove(register.span(1)));
        }
        for access in step.reads() {
            match (access.mode, access.registers.file()) {
                (Mode::Read, File::Vector | File::Accumulator) => self.in_lanes(Register::EXEC),
                _ => &mut self.everywhere,
            }
            .insert(access.registers);
        }
    }

    fn hand_over_masks(&mut self, target: Target, step: &Step) {
        let mut handed = SmallVec::<[_; 2]>::new();
        let changes = step.accesses.iter().filter(|access| !access.mode.reads());
        for change in changes.filter(|access| access.registers.file() == File::Scalar) {
            let is_changed = |mask: Register| mask.mask(target).overlaps(change.registers);
            for (mask, set) in self.by_mask.extract_if(.., |(mask, _)| is_changed(*mask)) {
                let is_whole = mask == change.registers.first && change.mode == Mode::Write;
                handed.push((masks::cover(target, step, change).filter(|_| is_whole), set));
            }
        }
        for (cover, set) in handed {
            match cover {
                Some(masks) => masks.into_iter().flatten().for_each(|mask| {
                    let covering = self.in_lanes(mask);
                    *covering = covering.union(&set);
                }),
                None => self.everywhere = self.everywhere.union(&set),
            }
        }
    }
}

/// A stretch in which a register must keep its place. Step `i` has two slots: it reads in slot `2i`,
/// and writes in slot `2i + 1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiveRange {
    pub register: Register,
    pub slots: Range<u32>,
}

pub struct Liveness<'a> {
    target: Target,
    steps: &'a [Step],
    graph: &'a Graph,
    /// For each block, at its end: what may be read later, and what no path has written.
    ends: Vec<State>,
    unwritten: Vec<RegisterSet>,
    /// In the order of the steps.
    first_writes: Vec<(usize, Register)>,
}

impl<'a> Liveness<'a> {
    /// `unset` has the registers that hold nothing at the entry. Nothing is live at the end.
    pub fn new(target: Target, steps: &'a [Step], graph: &'a Graph, unset: RegisterSet) -> Self {
        let follow = |range: Range<usize>, unwritten: &mut RegisterSet, found: &mut Vec<_>| {
            for index in range {
                for access in &steps[index].accesses {
                    let registers = access.registers;
                    if access.mode == Mode::Forget {
                        unwritten.insert(registers);
                    } else if access.mode.writes() && !unwritten.is_empty() {
                        let first = registers.iter().filter(|&one| unwritten.contains(one));
                        found.extend(first.map(|register| (index, register)));
                        unwritten.remove(registers);
                    }
                }
                if steps[index].control == Control::Call {
                    *unwritten = RegisterSet::default();
                }
            }
        };
        let starts = graph.solve_forward(
            unset,
            |block, unwritten| follow(block.steps.clone(), unwritten, &mut Vec::new()),
            |known, more| known.update(known.intersection(more)),
        );
        let mut first_writes = Vec::new();
        let unwritten = graph.blocks.iter().zip(starts).map(|(block, start)| {
            let mut unwritten = start.unwrap_or_default();
            follow(block.steps.clone(), &mut unwritten, &mut first_writes);
            unwritten
        });
        let mut liveness = Self {
            target,
            steps,
            graph,
            ends: Vec::new(),
            unwritten: unwritten.collect(),
            first_writes,
        };
        liveness.ends = graph.solve_backward(
            |block, state| liveness.walk_back(block, state, |_, _| {}),
            State::join,
        );
        liveness
    }

    /// Takes the state at a block's end to that at its start. `visit` gets each slot's state.
    fn walk_back(&self, block: usize, state: &mut State, mut visit: impl FnMut(usize, &State)) {
        let (steps, unwritten) = (&self.graph.blocks[block].steps, &self.unwritten[block]);
        if !unwritten.is_empty() {
            state.change_all(|set| *set = set.difference(unwritten));
        }
        let count = (self.first_writes).partition_point(|write| write.0 < steps.end);
        let mut writes = &self.first_writes[..count];
        for index in steps.clone().rev() {
            let own = writes.iter().rev().take_while(|write| write.0 == index);
            let (earlier, own) = writes.split_at(writes.len() - own.count());
            visit(2 * index + 1, state);
            state.step_back(self.target, &self.steps[index], own);
            visit(2 * index, state);
            writes = earlier;
        }
    }

    /// Gives the registers that are taken in each [slot](LiveRange), from the last to the first.
    /// A result takes its register even if nothing reads it.
    pub fn for_each_slot(&self, mut visit: impl FnMut(u32, RegisterSet)) {
        for (block, end) in self.ends.iter().enumerate().rev() {
            self.walk_back(block, &mut end.clone(), |slot, state| {
                let (step, mut taken) = (&self.steps[slot / 2], state.all());
                if slot % 2 == 1 || step.is_early_clobber {
                    step.writes()
                        .for_each(|write| taken.insert(write.registers));
                }
                visit(slot as u32, taken);
            });
        }
    }

    /// Sorted by register, and then by slot.
    pub fn ranges(&self) -> Vec<LiveRange> {
        let (mut ranges, mut ends) = (Vec::new(), HashMap::new());
        let mut later = RegisterSet::default();
        let mut pass = |boundary: u32, taken: RegisterSet| {
            for register in later.difference(&taken).iter() {
                let slots = boundary..ends.remove(&register).unwrap_or(boundary);
                ranges.push(LiveRange { register, slots });
            }
            ends.extend(taken.difference(&later).iter().map(|new| (new, boundary)));
            later = taken;
        };
        self.for_each_slot(|slot, taken| pass(slot + 1, taken));
        pass(0, RegisterSet::default());
        ranges.sort_unstable_by_key(|range| (range.register, range.slots.start));
        ranges
    }
}
