//! Where the lanes of a mask come from.

use crate::{Access, Place, Register, Registers, Step};
use wavesmith_isa::OpClass::{Bitwise, SaveExec};
use wavesmith_isa::{Logic::*, Op::*, Target, Traits, Type};

/// Masks that together have every lane of another. With none, it has no lanes.
pub(crate) type Cover = [Option<Register>; 2];

/// The masks, as they are before `step`, that cover what it writes through `write`. `None` if that
/// may have any lane.
pub(crate) fn cover(target: Target, step: &Step, write: &Access) -> Option<Cover> {
    let (op, exec) = (step.op?, Register::EXEC.mask(target));
    if write.registers.count != exec.count {
        return None;
    }
    let only = |mask: Registers| Some([Some(mask.first), None]);
    let source = |index| (step.operand(Place::Src(index))).filter(|mask| mask.count == exec.count);
    let either = |a: Registers, b: Registers| Some([Some(a.first), Some(b.first)]);
    if op.format().is_vector_alu() {
        // A compare or a carry gives zero in inactive lanes.
        let is_mask = match write.place {
            Place::Dst(index) => op.dst_types()[usize::from(index)] == Type::Mask,
            _ => true,
        };
        return only(exec).filter(|_| is_mask);
    }
    if op.is(Traits::WRITES_EXEC) && write.place != Place::Implicit {
        return only(exec).filter(|_| matches!(op.class(), SaveExec(_)));
    }
    let is_move = matches!(op, s_mov_b32 | s_mov_b64);
    match op.class() {
        _ if is_move && step.constant == Some(0) => Some([None; 2]),
        _ if is_move => only(source(0)?),
        _ if matches!(op, s_cselect_b32 | s_cselect_b64) => either(source(0)?, source(1)?),
        Bitwise(And) if source(1) == Some(exec) => only(exec),
        Bitwise(And) => only(source(0).or(source(1))?),
        Bitwise(AndNotSecond) | SaveExec(AndNotSecond) => only(source(0)?),
        Bitwise(Or | Xor) => either(source(0)?, source(1)?),
        SaveExec(And | AndNotFirst) => only(exec),
        SaveExec(Or | Xor) => either(source(0)?, exec),
        _ => None,
    }
}

impl Step {
    /// Whether it may turn on a lane that was off.
    pub fn may_widen_exec(&self, target: Target) -> bool {
        let exec = Register::EXEC.mask(target);
        let is_within_exec = |cover: Cover| cover.iter().flatten().all(|&mask| mask == exec.first);
        self.writes().any(|write| {
            write.registers.overlaps(exec)
                && !cover(target, self, write).is_some_and(is_within_exec)
        })
    }
}
