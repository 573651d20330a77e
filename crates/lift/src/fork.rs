//! Fork and join: divergent control flow on a stack of paths that wait in the first SGPRs.
//!
//! The stack pointer is part of MODE, so a block knows which registers its top entry is in.

use crate::mode::Mode;
use crate::wave::Wave;
use wavesmith_ir::Val;
use wavesmith_ir::scalar_slot::MODE;

const ONE_ENTRY: u32 = 1 << Mode::STACK_SHIFT;

/// Sends the lanes of `condition` to `target` and the others to `next`. Where there are both, the
/// larger set waits. Returns where the wave goes.
pub(crate) fn fork<'b>(
    wave: &mut Wave<'b>,
    condition: Val<'b>,
    target: Val<'b>,
    next: Val<'b>,
) -> Val<'b> {
    let (pass, fail) = (condition & wave.exec(), !condition & wave.exec());
    let diverges = pass.differs(0) & fail.differs(0);
    let fail_is_smaller = fail.count_ones().lt_u(pass.count_ones());
    let jumps = diverges.select(!fail_is_smaller, fail.equals(0));

    let entry = 4 * wave.mode().stack_depth();
    let waiting = [jumps.select(fail, pass), jumps.select(next, target)];
    for (slot, value) in [entry, entry + 2].into_iter().zip(waiting) {
        let old = wave.scalar_pair(slot);
        wave.set_scalar(slot, diverges.select(value, old));
    }
    let mode = wave.scalar(MODE);
    wave.set_scalar(MODE, diverges.select(mode + ONE_ENTRY, mode));
    wave.set_exec(jumps.select(pass, fail));
    jumps.select(target, next)
}

/// Resumes the last path that waits, unless the stack is back at `depth`.
pub(crate) fn join<'b>(wave: &mut Wave<'b>, depth: Val<'b>, next: Val<'b>) -> Val<'b> {
    let is_done = depth.equals(u32::from(wave.mode().stack_depth()));
    let popped = Mode(wave.mode().0.wrapping_sub(ONE_ENTRY));
    let entry = 4 * popped.stack_depth();
    let (lanes, address) = (wave.scalar_pair(entry), wave.scalar_pair(entry + 2));
    wave.set_exec(is_done.select(wave.exec(), lanes));
    wave.set_scalar(MODE, is_done.select(wave.mode().0, popped.0));
    is_done.select(next, address)
}
