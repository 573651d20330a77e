//! Recognises a load that waits for another wave's store.
//!
//! Within a group, an atomic load often has the same encoding as a plain one. But only an atomic one
//! is left in a loop that reads one address again and again, and stores nothing.

use super::instruction_at;
use wavesmith_flow::{Register, Step};
use wavesmith_isa::{Op, Traits};
use wavesmith_runtime::host::Launch;

/// A loop that polls is shorter than this.
const LONGEST_LOOP: usize = 32;
/// How many instructions one search may look at.
const MOST_STEPS: usize = 200;

pub(super) fn polls(launch: &Launch, load: u64) -> bool {
    let mut search = Search {
        launch,
        load,
        path: Vec::new(),
        steps_left: MOST_STEPS,
    };
    search.comes_back_from(load)
}

struct Search<'a> {
    launch: &'a Launch<'a>,
    load: u64,
    /// From the load on.
    path: Vec<Step>,
    steps_left: usize,
}

impl Search<'_> {
    fn comes_back_from(&mut self, pc: u64) -> bool {
        if pc == self.load && !self.path.is_empty() {
            return read_by(&self.path[0]).all(|register| self.is_invariant(register));
        }
        if self.path.len() == LONGEST_LOOP || self.steps_left == 0 {
            return false;
        }
        self.steps_left -= 1;
        let Some((instruction, length)) = instruction_at(self.launch, pc) else {
            return false;
        };
        let step = Step::new(self.launch.target, &instruction);
        let stores = step.is(Traits::STORES | Traits::ATOMIC) && pc != self.load;
        if stores || step.is(Traits::ENDS | Traits::CALLS) || step.is_barrier() {
            return false;
        }
        let next = pc + length as u64;
        let taken =
            (instruction.branch_offset()).map(|offset| next.wrapping_add_signed(offset.into()));
        let successors = [taken, Some(next).filter(|_| !step.is(Traits::JUMPS))];
        self.path.push(step);
        let found = successors
            .into_iter()
            .flatten()
            .any(|pc| self.comes_back_from(pc));
        self.path.pop();
        found
    }

    /// Whether the path leaves a register alone, or last gives it a copy of something that it leaves alone.
    fn is_invariant(&self, register: Register) -> bool {
        let writer = |register: Register| {
            self.path
                .iter()
                .rfind(|step| step.writes_any(register.span(1)))
        };
        writer(register).is_none_or(|step| {
            matches!(
                step.op,
                Some(Op::v_mov_b32 | Op::v_mov_b64 | Op::s_mov_b32 | Op::s_mov_b64)
            ) && read_by(step).all(|source| writer(source).is_none())
        })
    }
}

fn read_by(step: &Step) -> impl Iterator<Item = Register> {
    let registers = step.reads().flat_map(|read| read.registers.iter());
    registers.filter(|&register| !Register::EXEC.span(2).contains(register))
}
