//! Control flow, and the branch stack.
//!
//! An entry of the stack is the lanes that were active. Lanes that leave a loop are parked, and no
//! pop brings them back. The hardware also jumps where no lane is left at a break or at a loop's
//! start; to go on with none gives the same result, and keeps the stack's depth known.

use super::state::{MAX_DEPTH, Position, slot};
use super::{HALF, Kernel, OUT_OF_BOUNDS};
use crate::Refusal;
use crate::trace::Flow;
use wavesmith_ir::{Exit, Val};
use wavesmith_vliw::field::{ADDRESS, CONDITION, POP};
use wavesmith_vliw::{MAX_CONTROL_BYTES, Op, Shape, Word};

const NEEDS_CONSTANTS: Refusal = Refusal::BadOperand(
    "it needs loop or condition constants, which a compute kernel is not given",
);

impl<'b> Kernel<'_, 'b> {
    pub(super) fn control(
        &mut self,
        word: Word,
        offset: usize,
        is_second_half: bool,
    ) -> Result<Flow, Refusal> {
        let (target, pops) = (8 * word.get(ADDRESS) as usize, word.get(POP));
        let shape = word.op.shape();
        if matches!(shape, Shape::Branch | Shape::Plain) && word.get(CONDITION) != 0 {
            return Err(NEEDS_CONSTANTS);
        }
        let second_half = self.at + HALF;
        let is_empty = self.wave.exec().equals(0);
        match word.op {
            Op::jump | Op::r#else if is_second_half => {
                self.pop(pops)?;
                return self.jump(target, offset);
            }
            Op::jump if self.only_moves_masks(offset + 8, target, pops) => {}
            Op::jump | Op::r#else => {
                if word.op == Op::r#else {
                    self.invert()?;
                }
                let (is_empty, next) = (self.wave.exec().equals(0), offset + 8);
                return Ok(self.branch(is_empty, second_half, self.control_address(next)?));
            }
            Op::loop_end if is_second_half => {
                let entered = self.top()?;
                let parked = self.mask(slot::PARKED) & !entered;
                self.wave.set_scalar(slot::PARKED, parked);
                self.wave.set_exec(entered);
                self.state.depth -= 1;
            }
            Op::loop_end => {
                let goes_on = match self.has_continue(target, offset) {
                    true => self.resume_continued()?.differs(0),
                    false => !is_empty,
                };
                return Ok(self.branch(goes_on, self.control_address(target)?, second_half));
            }
            Op::push | Op::loop_start_dx10 | Op::alu_push_before => self.push(self.wave.exec())?,
            Op::pop => self.pop(pops)?,
            Op::loop_break | Op::loop_continue => {
                self.park(self.wave.exec(), word.op == Op::loop_continue);
            }
            Op::call => {
                self.push(self.wave.b.mask(offset as u64 + 8))?;
                return self.jump(target, offset);
            }
            Op::ret => {
                let offset = self.top_dword()? & (MAX_CONTROL_BYTES as u32 - 8);
                self.state.depth -= 1;
                let address = offset.zero_extend() + self.state.start;
                return Ok(Flow::Leave(match address.constant() {
                    Some(address) => Exit::Jump(address),
                    None => Exit::Indirect(self.wave.b.detached(address).value()),
                }));
            }
            Op::mem_rat | Op::mem_rat_cacheless => self.write_global(word)?,
            // Accesses complete at once.
            Op::nop | Op::cf_end | Op::wait_ack | Op::lds_dealloc | Op::set_priority => {}
            _ if word.clause().is_some() => {}
            Op::loop_start | Op::loop_start_no_al | Op::jumptable => return Err(NEEDS_CONSTANTS),
            Op::halt => return Err(Refusal::Privileged),
            Op::call_fs | Op::emit_vertex | Op::emit_cut_vertex | Op::cut_vertex | Op::kill => {
                return Err(Refusal::Graphics);
            }
            _ if shape == Shape::Export => return Err(Refusal::Graphics),
            _ => return Err(Refusal::Undefined),
        }
        if word.clause().is_none() {
            return self.go_on(word, offset);
        }
        if self.updates_exec(word) {
            self.wave.set_scalar(slot::STAYING, self.wave.exec());
        }
        self.state.position = Position::Clause(0);
        Ok(Flow::Next)
    }

    pub(super) fn end_clause(&mut self, word: Word, offset: usize) -> Result<Flow, Refusal> {
        if self.updates_exec(word) {
            let (exec, staying) = (self.wave.exec(), self.mask(slot::STAYING));
            match word.op {
                Op::alu_break | Op::alu_continue => {
                    self.park(exec & !staying, word.op == Op::alu_continue);
                }
                _ => self.wave.set_exec(exec & staying),
            }
        }
        match word.op {
            Op::alu_pop_after => self.pop(1)?,
            Op::alu_pop2_after => self.pop(2)?,
            Op::alu_else_after => self.invert()?,
            _ => {}
        }
        (self.state.position, self.state.queued) = (Position::Control, [0; 2]);
        self.go_on(word, offset)
    }

    fn go_on(&self, word: Word, offset: usize) -> Result<Flow, Refusal> {
        Ok(match word.ends_kernel(self.wave.machine.target) {
            true => Flow::Leave(Exit::End),
            false => Flow::Jump(self.control_address(offset + 8)?),
        })
    }

    /// A loop has to leave its block, so that its wave can be made to yield.
    fn jump(&self, target: usize, from: usize) -> Result<Flow, Refusal> {
        let address = self.control_address(target)?;
        Ok(match target <= from {
            true => Flow::Leave(Exit::Jump(address)),
            false => Flow::Jump(address),
        })
    }

    pub(super) fn branch(&self, condition: Val, taken: u64, not_taken: u64) -> Flow {
        match condition.constant() {
            Some(0) => Flow::Jump(not_taken),
            Some(_) if taken > self.at => Flow::Jump(taken),
            Some(_) => Flow::Leave(Exit::Jump(taken)),
            None => Flow::Leave(Exit::Branch {
                condition: condition.builder().detached(condition).value(),
                taken,
                not_taken,
            }),
        }
    }

    /// Whether a jump skips only breaks and as many pops as it makes itself. Then it need not be
    /// taken, and a loop with a break is one block.
    fn only_moves_masks(&self, from: usize, to: usize, pops: u32) -> bool {
        let popped = (from..to).step_by(8).map(|offset| {
            let word = self.control_at(offset).ok()?;
            let is_plain = word.get(CONDITION) == 0 && !word.ends_kernel(self.wave.machine.target);
            match word.op {
                Op::pop if offset + 8 == to && is_plain => Some(word.get(POP)),
                Op::loop_break | Op::loop_continue if is_plain => Some(0),
                _ => None,
            }
        });
        from <= to && popped.sum::<Option<u32>>() == Some(pops)
    }

    fn has_continue(&self, from: usize, to: usize) -> bool {
        let mut body = (from..to).step_by(8).flat_map(|at| self.control_at(at));
        body.any(|word| matches!(word.op, Op::loop_continue | Op::alu_continue))
    }

    fn resume_continued(&mut self) -> Result<Val<'b>, Refusal> {
        let resumed = self.mask(slot::CONTINUED) & self.top()?;
        for slot in [slot::PARKED, slot::CONTINUED] {
            let rest = self.mask(slot) & !resumed;
            self.wave.set_scalar(slot, rest);
        }
        self.wave.set_exec(self.wave.exec() | resumed);
        Ok(self.wave.exec())
    }

    fn park(&mut self, lanes: Val<'b>, continues: bool) {
        for &slot in &[slot::PARKED, slot::CONTINUED][..1 + usize::from(continues)] {
            let more = self.mask(slot) | lanes;
            self.wave.set_scalar(slot, more);
        }
        self.wave.set_exec(self.wave.exec() & !lanes);
    }

    fn push(&mut self, entry: Val<'b>) -> Result<(), Refusal> {
        if self.state.depth >= MAX_DEPTH {
            return Err(OUT_OF_BOUNDS);
        }
        (self.wave).set_scalar(slot::STACK + 2 * self.state.depth, entry);
        self.state.depth += 1;
        Ok(())
    }

    fn top_slot(&self) -> Result<u8, Refusal> {
        Ok(slot::STACK + 2 * self.state.depth.checked_sub(1).ok_or(OUT_OF_BOUNDS)?)
    }

    fn top(&mut self) -> Result<Val<'b>, Refusal> {
        Ok(self.mask(self.top_slot()?))
    }

    fn top_dword(&mut self) -> Result<Val<'b>, Refusal> {
        let slot = self.top_slot()?;
        Ok(self.wave.scalar(slot))
    }

    /// The lanes that were active at the last push, and have not left a loop since.
    fn restorable(&mut self) -> Result<Val<'b>, Refusal> {
        Ok(self.top()? & !self.mask(slot::PARKED))
    }

    fn pop(&mut self, count: u32) -> Result<(), Refusal> {
        for _ in 0..count {
            let lanes = self.restorable()?;
            self.wave.set_exec(lanes);
            self.state.depth -= 1;
        }
        Ok(())
    }

    fn invert(&mut self) -> Result<(), Refusal> {
        let others = self.restorable()? & !self.wave.exec();
        self.wave.set_exec(others);
        Ok(())
    }
}
