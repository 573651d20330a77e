//! Reads of registers that hold nothing.
//!
//! Compilers copy, spill and merge undefined values, and leave registers unset on paths that no
//! wave takes. So a register is suspect only if, on every path, it is unset or was computed from
//! one that is; and to move such a value is no finding. That still catches a sum that starts from
//! nothing, although its loop writes it.

use super::{Finding, Kind, MOST_FINDINGS};
use crate::program::{Program, Routine};
use wavesmith_flow::{
    Access, Control, File, Place, Queue, Register, RegisterSet, Registers, Step, unset_reads,
};
use wavesmith_isa::{Features, Format, Op, Traits, role};

pub(super) fn check(program: &Program, routine: &Routine, mut unset: RegisterSet) -> Vec<Finding> {
    let Routine { steps, graph, .. } = routine;
    let mut findings = m0_for_lds(program, routine);
    if routine.extent.target.has(Features::LDS_LIMIT_IN_M0) {
        unset.remove(Register::M0.span(1));
    }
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
            if !is_known && only_moves(step) {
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

fn has_prefix(step: &Step, prefixes: &[&str]) -> bool {
    let name = step.op.map_or("", Op::name);
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the result can be sound although this operand is not.
fn may_ignore(step: &Step, read: &Access) -> bool {
    const MERGES: [&str; 8] = [
        "v_cndmask",
        "s_cselect",
        "v_bfi",
        "v_perm_",
        "v_align",
        "v_pack",
        "s_pack",
        "v_writelane",
    ];
    const CANCELS: [&str; 6] = ["v_xor", "s_xor", "v_sub", "s_sub", "v_cmp", "s_cmp"];
    let [first, second] = [0, 1].map(|source| step.operand(Place::Src(source)));
    let is_source = matches!(read.place, Place::Src(_));
    let is_selector = read.place == Place::Src(2) && read.registers.file() == File::Scalar;
    // A lane mask is built up from the lanes that are active in turn.
    let merges_masks = has_prefix(step, &["s_and", "s_or"])
        && !step.is(Traits::WRITES_EXEC)
        && second.is_some_and(|mask| mask.first == Register::EXEC);
    // The two halves of a dual instruction are not told apart.
    let is_dual = step.op.is_some_and(|op| op.format() == Format::Vopd);
    is_source
        && (has_prefix(step, &MERGES) && !is_selector
            || has_prefix(step, &CANCELS) && first == second
            || merges_masks
            || is_dual
            || step.is(Traits::INDEXED_SRC))
        || is_message(step)
}

/// Most messages take nothing from M0.
fn is_message(step: &Step) -> bool {
    step.queue == Some(Queue::Message)
}

fn only_moves(step: &Step) -> bool {
    const MOVES: [&str; 7] = [
        "v_mov_b",
        "s_mov_b",
        "v_pk_mov",
        "v_accvgpr",
        "v_readlane",
        "v_readfirstlane",
        "v_swap",
    ];
    let spills = has_prefix(step, &["scratch_store", "buffer_store"])
        && step.operand(Place::Src(role::ADDRESS as u8)).is_none();
    spills || has_prefix(step, &MOVES) && !step.writes_any(Register::EXEC.span(2))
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
