//! The waits, no-ops and other cures that go between a program's instructions.

use crate::allocate::Placement;
use crate::program::Program;
use crate::types::{Space, Type};
use wavesmith_flow::{Control, Counts, Graph, Step, missing_wait_states, missing_waits};
use wavesmith_isa::Target;

/// What goes before an item.
#[derive(Clone, Default)]
pub struct Inserted {
    pub counts: Counts,
    /// The item that the wait is for.
    pub awaited: usize,
    /// Each instruction that cures a hazard, with the hazard's name.
    pub cures: Vec<(String, &'static str)>,
    /// The operand of an `s_delay_alu`, or nothing.
    pub delay: String,
}

/// Gives a program's steps their real registers.
pub fn placed(program: &Program, mut steps: Vec<Step>, placement: &Placement) -> Vec<Step> {
    let is_local = |ty| matches!(ty, Type::Pointer(Space::Local, _));
    let has_no_lds = program.lds_bytes == 0
        && (program.header.as_ref()).is_some_and(|header| {
            !header
                .arguments
                .iter()
                .any(|argument| is_local(argument.ty))
        });
    for (step, item) in steps.iter_mut().zip(&program.items) {
        step.accesses.retain(|access| {
            access.registers.first = placement.place(access.registers.first);
            item.instruction().is_some()
        });
        if has_no_lds || item.instruction().is_some_and(|line| line.given.is_some()) {
            step.assume_global();
        }
    }
    steps
}

/// For each of the [`placed`] steps.
pub fn insertions(target: Target, steps: &[Step], graph: &Graph) -> Vec<Inserted> {
    let mut inserted = vec![Inserted::default(); steps.len()];
    for (index, need) in missing_waits(target, steps, graph) {
        inserted[index].counts.require(need.counter, need.count);
        inserted[index].awaited = need.source;
    }
    // The waits are wait states too.
    let (mut padded, mut positions) = (Vec::new(), Vec::new());
    for (step, inserted) in steps.iter().cloned().zip(&inserted) {
        padded.extend((!inserted.counts.is_empty()).then(|| Step::waiting(inserted.counts)));
        positions.push(padded.len());
        padded.push(step);
    }
    for step in &mut padded {
        if let Control::Branch(label) | Control::Jump(label) = step.control {
            step.aim(positions[label as usize] as u32);
        }
    }
    for hazard in missing_wait_states(target, &padded, &Graph::of(&padded)) {
        let inserted =
            &mut inserted[positions.partition_point(|&position| position < hazard.second)];
        let cure = hazard.cure(target, &padded[hazard.second]).into_iter();
        inserted
            .cures
            .extend(cure.map(|text| (text, hazard.rule.name)));
    }
    inserted
}
