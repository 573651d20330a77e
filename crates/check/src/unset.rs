//! Reads of registers that hold nothing.
//!
//! Compilers copy, spill and merge undefined values, and leave registers unset on paths that no
//! wave takes. So a register is suspect only if, on every path, it is unset or was computed from
//! one that is; and to move such a value is no finding. That still catches a sum that starts from
//! nothing, although its loop writes it. Hand-written kernels also compute values that they never
//! use, so a result counts only if it can reach memory or a branch.

use super::{Finding, Kind, MOST_FINDINGS};
use wavesmith_flow::{
    Access, Control, File, Mode, Place, Queue, Register, RegisterSet, Registers, Step, unset_reads,
};
use wavesmith_inspect::{Program, Routine};
use wavesmith_isa::{Features, Format, Logic, Op, OpClass, Traits, role};

pub(super) fn check(program: &Program, routine: &Routine, mut unset: RegisterSet) -> Vec<Finding> {
    let Routine { steps, graph, .. } = routine;
    let mut findings = m0_for_lds(program, routine);
    if routine.extent.target.has(Features::LDS_LIMIT_IN_M0) {
        unset.remove(Register::M0.span(1));
    }
    // A computed jump may come back, having set anything.
    if routine
        .reachable()
        .any(|(_, step)| step.is(Traits::JUMPS) && step.control == Control::Leave)
    {
        return findings;
    }
    let matters = steps_that_matter(routine);
    let starts = graph.solve_forward(
        unset,
        |block, unset| {
            steps[block.steps.clone()]
                .iter()
                .for_each(|step| _ = follow(step, unset))
        },
        |known, more| {
            let both = known.intersection(more);
            std::mem::replace(known, both) != *known
        },
    );
    // What follows from a finding is not another.
    let mut reported = RegisterSet::default();
    for &block in &graph.order {
        let mut unset = starts[block as usize].clone().unwrap_or_default();
        for index in graph.blocks[block as usize].steps.clone() {
            let step = &steps[index];
            let Some(registers) = follow(step, &mut unset) else {
                continue;
            };
            let is_known = reported.contains(registers.first);
            if !matters[index] || !is_known && only_moves(step) {
                continue;
            }
            reported.insert(registers);
            step.writes()
                .for_each(|write| reported.insert(write.registers));
            if !is_known && findings.len() < MOST_FINDINGS {
                let message = format!("{registers} is read, and no path gives it a value");
                let finding = Finding::new(Kind::UnsetRegister, routine.extent.name, message);
                findings.push(
                    (finding.with("at", routine.site(program, index)))
                        .fix("set it first, or have the descriptor ask for it as an input"),
                );
            }
        }
    }
    findings
}

/// For each step, whether it does more than to write registers that have no bearing on anything.
fn steps_that_matter(Routine { steps, graph, .. }: &Routine) -> Vec<bool> {
    let mut matters = vec![true; steps.len()];
    let hides_reads = |step: &Step| {
        step.control == Control::Call
            || step.is(Traits::INDEXED_SRC)
            || step.op == Some(Op::s_set_gpr_idx_on)
    };
    if steps.iter().any(hides_reads) {
        return matters;
    }
    let follow_back = |block: usize, needed: &mut RegisterSet| {
        for index in graph.blocks[block].steps.clone().rev() {
            let step = &steps[index];
            let is_needed = |write: &Access| {
                write
                    .registers
                    .iter()
                    .any(|register| needed.contains(register))
            };
            let only_computes = step.queue.is_none() && step.writes().next().is_some();
            matters[index] = !only_computes || step.writes().any(is_needed);
            let whole = step.writes().filter(|write| write.mode == Mode::Write);
            whole.for_each(|write| needed.remove(write.registers));
            if matters[index] {
                step.reads().for_each(|read| needed.insert(read.registers));
            }
        }
    };
    graph.solve_backward(follow_back, |known, more| {
        let either = known.union(more);
        std::mem::replace(known, either) != *known
    });
    matters
}

/// Takes in a step, and gives the unset registers that its result depends on.
fn follow(step: &Step, unset: &mut RegisterSet) -> Option<Registers> {
    if unset.is_empty() {
        return None;
    }
    let may_write_any = step.control == Control::Call
        || step.is(Traits::INDEXED_DST)
        || step.op == Some(Op::s_set_gpr_idx_on);
    if may_write_any {
        *unset = RegisterSet::default();
    }
    let is_unset = |register: &Register| unset.contains(*register);
    let lacking = |read: &Access| {
        let first = read.registers.iter().find(is_unset)?;
        match step.queue.is_some() && read.place == Place::Src(role::ADDRESS as u8) {
            true => Some(first.span(1)),
            false => (read.registers.iter().all(|one| is_unset(&one))).then_some(read.registers),
        }
        .filter(|_| !may_ignore(step, read))
    };
    let found = step.reads().find_map(lacking);
    for write in step.writes() {
        match found.is_some() && step.queue.is_none() && !write.registers.contains(Register::EXEC) {
            true => unset.insert(write.registers),
            false => unset.remove(write.registers),
        }
    }
    found
}

/// Whether the result can be sound although this operand is not.
fn may_ignore(step: &Step, read: &Access) -> bool {
    use OpClass::{Bitwise, Compare, Merge, Subtract};
    let class = step.op.map_or(OpClass::Plain, Op::class);
    let cancels = matches!(class, Bitwise(Logic::Xor) | Subtract | Compare(..));
    let [first, second] = [0, 1].map(|source| step.operand(Place::Src(source)));
    let is_source = matches!(read.place, Place::Src(_));
    let is_selector = read.place == Place::Src(2) && read.registers.file() == File::Scalar;
    // A lane mask is built up from the lanes that are active in turn.
    let merges_masks = matches!(
        class,
        Bitwise(Logic::And | Logic::AndNotSecond | Logic::Or | Logic::OrNotSecond)
    ) && step.op.is_some_and(|op| op.format().is_scalar())
        && second.is_some_and(|mask| mask.first == Register::EXEC);
    // Two of these with opposite conditions set a register between them.
    let is_conditional_move = matches!(
        step.op,
        Some(Op::s_cmov_b32 | Op::s_cmov_b64 | Op::s_cmovk_i32)
    );
    // The two halves of a dual instruction are not told apart.
    let is_dual = step.op.is_some_and(|op| op.format() == Format::Vopd);
    is_source
        && (class == Merge && !is_selector
            || cancels && first == second
            || merges_masks
            || step.op == Some(Op::s_mul_i32) && step.constant == Some(0)
            || is_dual
            || step.is(Traits::INDEXED_SRC))
        || is_message(step)
        || is_conditional_move && read.place == Place::Dst(0)
}

/// Most messages take nothing from M0.
fn is_message(step: &Step) -> bool {
    step.queue == Some(Queue::Message)
}

fn only_moves(step: &Step) -> bool {
    let Some(op) = step.op else {
        return false;
    };
    let spills = op.is(Traits::STORES)
        && matches!(op.format(), Format::Scratch | Format::Mubuf)
        && step.operand(Place::Src(role::ADDRESS as u8)).is_none();
    spills || op.class() == OpClass::CopyRegister && !step.writes_any(Register::EXEC.span(2))
}

/// Where M0 bounds LDS, it must be set on every path.
fn m0_for_lds(program: &Program, routine: &Routine) -> Vec<Finding> {
    if !routine.extent.target.has(Features::LDS_LIMIT_IN_M0) {
        return Vec::new();
    }
    let mut m0 = RegisterSet::default();
    m0.insert(Register::M0.span(1));
    let finding = |(index, _): (usize, Register)| {
        let name = routine.extent.name;
        match routine.steps[index].op.map(Op::format) {
            Some(Format::Ds) => Finding::new(
                Kind::UnsetM0,
                name,
                "M0 bounds this access, and some path leaves it unset",
            )
            .fix("put `s_mov_b32 m0, -1` at the kernel's start"),
            _ => Finding::new(
                Kind::UnsetRegister,
                name,
                "m0 is read, and some path leaves it unset",
            )
            .fix("set it first"),
        }
        .with("at", routine.site(program, index))
    };
    let reads = unset_reads(&routine.steps, &routine.graph, m0).into_iter();
    let reads = reads.filter(|&(index, _)| !is_message(&routine.steps[index]));
    reads.take(MOST_FINDINGS).map(finding).collect()
}
