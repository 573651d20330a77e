//! Inserts `s_delay_alu`, from RDNA3 on. It changes no result. It tells the sequencer that an instruction needs a
//! recent result, so that other waves can use the ALU meanwhile.

use crate::insert::Inserted;
use std::collections::VecDeque;
use wavesmith_flow::{Place, Step};
use wavesmith_isa::{Op, Target, Traits};

/// How many vector instructions back, and how many transcendental ones, a delay can refer to.
const VECTOR_REACH: usize = 4;
const TRANSCENDENTAL_REACH: usize = 3;
/// How many instructions later the second of its two conditions may apply.
const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

fn feeds(earlier: &Step, later: &Step) -> bool {
    let mut named = later.reads().filter(|read| read.place != Place::Implicit);
    named.any(|read| earlier.writes_any(read.registers))
}

/// A kernel that has any delay of its own gets none.
pub fn insert(target: Target, steps: &[Step], inserted: &mut [Inserted]) {
    if !Op::s_delay_alu.exists_on(target)
        || steps.iter().any(|step| step.op == Some(Op::s_delay_alu))
    {
        return;
    }
    let (mut vector, mut transcendental) = (VecDeque::<&Step>::new(), VecDeque::<&Step>::new());
    let mut scalar = None;
    // The item whose delay has room for a second condition, and how many instructions back it is.
    let mut open: Option<(usize, usize)> = None;
    for (index, step) in steps.iter().enumerate() {
        let has_others = !inserted[index].counts.is_empty() || !inserted[index].cures.is_empty();
        // What has no operation may be a label, and a delay does not reach across one.
        open.take_if(|open| {
            has_others || step.op.is_none() && step.accesses.is_empty() || open.1 >= SKIPS.len()
        });
        let Some(op) = step.op else {
            continue;
        };
        if op.format().is_vector_alu() {
            let nearest = |recent: &VecDeque<&Step>, name: &str| {
                recent
                    .iter()
                    .position(|earlier| feeds(earlier, step))
                    .map(|back| format!("{name}_DEP_{}", back + 1))
            };
            let follows_scalar = scalar.is_some_and(|earlier| feeds(earlier, step));
            let conditions = [
                nearest(&transcendental, "TRANS32"),
                nearest(&vector, "VALU"),
                follows_scalar.then(|| "SALU_CYCLE_1".into()),
            ];
            for condition in conditions
                .into_iter()
                .flatten()
                .take(2)
                .filter(|_| !step.is_manual)
            {
                match open.take() {
                    Some((at, back)) => {
                        inserted[at].delay +=
                            &format!(" | instskip({}) | instid1({condition})", SKIPS[back])
                    }
                    None => {
                        (inserted[index].delay, open) =
                            (format!("instid0({condition})"), Some((index, 0)))
                    }
                }
            }
            let (recent, reach) = match step.is(Traits::TRANSCENDENTAL) {
                true => (&mut transcendental, TRANSCENDENTAL_REACH),
                false => (&mut vector, VECTOR_REACH),
            };
            recent.push_front(step);
            recent.truncate(reach);
        }
        scalar = (op.format().is_scalar() && step.queue.is_none()).then_some(step);
        open = open
            .map(|(at, back)| (at, back + 1))
            .filter(|_| !step.is(Traits::BRANCHES));
    }
}
