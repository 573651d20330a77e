//! RDNA needs no wait states. Its hazards last until a certain kind of instruction comes, and each
//! is cured by inserting one of that kind.

use super::{
    Look, OPEN, Rule, Verdict, feeds, is_data_share, is_salu, is_scalar_memory, is_transcendental,
    is_valu, is_vector, is_vector_memory, path_rule,
};
use crate::family::Gaps;
use crate::{Access, Counter, File, Graph, Place, Queue, Register, Registers, Step};
use wavesmith_isa::{Format, Op, Target, Traits, Type};

/// The counters of `s_waitcnt_depctr`.
const SALU_WRITES: &str = "depctr_sa_sdst";
const VALU_WRITES: &str = "depctr_va_vdst";
const VALU_SGPR_WRITES: &str = "depctr_va_sdst";
const VALU_VCC_WRITES: &str = "depctr_va_vcc";
const MEMORY_READS: &str = "depctr_vm_vsrc";

/// A first instruction is taken to have left the pipeline after 255 others.
const fn erratum(
    name: &'static str,
    on: Gaps,
    is_second: fn(&Step) -> bool,
    judge: fn(&mut Look) -> Verdict,
    cure: fn(Target, &Step) -> String,
) -> Rule {
    Rule {
        cure: Some(cure),
        ..path_rule(name, u8::MAX, on, is_second, judge)
    }
}

#[rustfmt::skip]
pub(super) static RULES: &[Rule] = &[
    erratum("vector memory reads an SGPR, then the scalar unit overwrites it", Gaps::RDNA1,
        |second| !is_valu(second) && second.writes().any(|write| !is_vector(write) && write.place != Place::Implicit),
        |look| {
            let Look { first, second, .. } = *look;
            let is_named = |write: &Access| write.place != Place::Implicit;
            let drains = [Counter::Vm, Counter::Exp, Counter::Lgkm].map(|counter| first.waits.get(counter)) == [Some(0); 3];
            let reads = |write: &Access| first.reads().any(|read| read.registers.overlaps(write.registers));
            verdict(
                (is_vector_memory(first) || is_data_share(first)) && second.writes().any(|write| is_named(write) && reads(write)),
                is_valu(first) || drains || awaits(look, MEMORY_READS),
            )
        },
        |target, _| wait(target, MEMORY_READS)),
    erratum("scalar memory reads an SGPR, then VALU overwrites it", Gaps::RDNA1, is_valu_with_scalar_result,
        |look| verdict(
            is_scalar_memory(look.first) && feeds(look.second, look.first, |_| true),
            look.first.waits.get(Counter::Lgkm) == Some(0)
                || is_salu(look.first) && look.first.waits.is_empty() && look.first.op.is_some_and(|op| op.format() != Format::Sopp),
        ),
        |_, _| "s_mov_b32 null, 0".into()),
    erratum("EXEC is read outside VALU, then VALU overwrites it", Gaps::RDNA1, is_cmpx,
        |look| verdict(
            !is_valu(look.first) && look.first.reads().any(|read| read.registers.overlaps(Register::EXEC.span(2))),
            is_valu_with_scalar_result(look.first) || awaits(look, SALU_WRITES),
        ),
        |target, _| wait(target, SALU_WRITES)),
    erratum("LDS and vector memory, with a branch between", Gaps::RDNA1, |second| segment(second).is_some(),
        branch_between_segments, |_, _| "s_waitcnt_vscnt null, 0".into()),
    erratum("v_cmpx, then v_permlane", Gaps::CMPX_PERMLANE, |second| second.is(Traits::PERMUTES),
        |look| verdict(is_cmpx(look.first), is_valu(look.first) && look.first.op != Some(Op::v_nop)),
        |_, second| {
            let source = second.operand(Place::Src(0)).unwrap_or(Register::new(File::Vector, 0).span(1));
            format!("v_mov_b32 {source}, {source}")
        }),
    path_rule("a float atomic, then s_denorm_mode", 3, Gaps::FLOAT_ATOMIC_MODE, |second| second.op == Some(Op::s_denorm_mode),
        |look| match look.first.op.filter(|op| is_vector_memory(look.first) && op.name().contains("atomic_f")) {
            Some(_) => Verdict::Needs(3),
            None => verdict(false, is_valu(look.first) || !look.first.waits.is_empty()),
        }),

    erratum("a transcendental, then VALU reads its result", Gaps::TRANSCENDENTAL_RESULTS, is_valu,
        transcendental_result, |target, _| wait(target, VALU_WRITES)),
    erratum("VALU reads VGPRs that were written on both sides of a change of EXEC", Gaps::WAVE64_FORWARDING,
        |second| is_valu(second) && second.reads().filter(|read| is_vector(read)).count() > 1,
        partial_forwarding, |target, _| wait(target, VALU_WRITES)),
    erratum("VALU reads a mask, then SALU overwrites it, then it is read", Gaps::WAVE64_FORWARDING,
        reads_sgpr, |look| overwritten_mask(look, SALU_WRITES), |target, _| wait(target, SALU_WRITES)),
    erratum("VALU reads a mask, then overwrites it, then reads it", Gaps::WAVE64_FORWARDING, is_valu_with_sgpr,
        |look| overwritten_mask(look, VALU_SGPR_WRITES), |target, _| wait(target, VALU_SGPR_WRITES)),
    erratum("VALU reads VCC as a mask, then overwrites it, then reads it", Gaps::WAVE64_FORWARDING, is_valu_with_sgpr,
        |look| overwritten_mask(look, VALU_VCC_WRITES), |target, _| wait(target, VALU_VCC_WRITES)),
    erratum("a matrix result is the next one's factor", Gaps::MATRIX_FACTORS, |second| second.is(Traits::MATRIX),
        |look| {
            let is_factor = |read: &Access| match read.place {
                Place::Src(2) => look.second.is(Traits::READS_DST),
                place => matches!(place, Place::Src(_)),
            };
            verdict(look.first.is(Traits::MATRIX) && feeds(look.first, look.second, is_factor), is_valu(look.first))
        },
        |_, _| "v_nop".into()),

    erratum("SALU writes an SGPR that VALU has read, then it is read", Gaps::SCALAR_FORWARDING, reads_sgpr,
        |look| scalar_forwarding(look, SALU_WRITES), |target, _| wait(target, SALU_WRITES)),
    erratum("VALU writes an SGPR that it has read, then reads it", Gaps::SCALAR_FORWARDING, is_valu_with_sgpr,
        |look| scalar_forwarding(look, VALU_SGPR_WRITES), |target, _| wait(target, VALU_SGPR_WRITES)),
    erratum("VALU writes VCC, which it has read, then reads it", Gaps::SCALAR_FORWARDING, is_valu_with_sgpr,
        |look| scalar_forwarding(look, VALU_VCC_WRITES), |target, _| wait(target, VALU_VCC_WRITES)),
];

fn verdict(is_unsafe: bool, is_safe: bool) -> Verdict {
    match (is_unsafe, is_safe) {
        (true, _) => Verdict::Unsafe,
        (_, true) => Verdict::Safe,
        _ => OPEN,
    }
}

fn wait(target: Target, counter: &str) -> String {
    let mnemonic = Op::s_waitcnt_depctr.spelling(target).unwrap_or_default();
    format!("{mnemonic} {counter}(0)")
}

fn awaits(look: &Look, counter: &str) -> bool {
    let operand = look
        .first
        .constant
        .filter(|_| look.first.op == Some(Op::s_waitcnt_depctr));
    operand.and_then(|operand| wavesmith_isa::wait_count(look.target, operand as u32, counter))
        == Some(0)
}

fn is_cmpx(step: &Step) -> bool {
    is_valu(step) && step.writes_any(Register::EXEC.span(2))
}

fn is_valu_with_scalar_result(step: &Step) -> bool {
    is_valu(step) && step.writes().any(|write| !is_vector(write))
}

/// The numbered SGPRs, VCC and the trap registers.
fn is_sgpr(access: &Access) -> bool {
    access.registers.first < Register::M0
}

fn reads_sgpr(step: &Step) -> bool {
    (is_valu(step) || is_salu(step)) && step.reads().any(is_sgpr)
}

fn is_valu_with_sgpr(step: &Step) -> bool {
    is_valu(step) && reads_sgpr(step)
}

/// Whether a counter is the one for writes of these registers.
fn is_counted(access: &Access, counter: &str) -> bool {
    let is_vcc = access.registers.overlaps(Register::VCC.span(2));
    is_sgpr(access) && (counter == SALU_WRITES || is_vcc == (counter == VALU_VCC_WRITES))
}

/// Whether a counter is the one for this instruction's writes.
fn is_writer(step: &Step, counter: &str) -> bool {
    match counter {
        SALU_WRITES => is_salu(step),
        _ => is_valu(step),
    }
}

/// `true` for an instruction that can only reach memory, and `false` for one of LDS.
fn segment(step: &Step) -> Option<bool> {
    let is_buffer = step.op.is_some_and(|op| op.format() == Format::Mubuf);
    let is_global = is_buffer || is_vector_memory(step) && !step.is_flat;
    (is_global || is_data_share(step)).then_some(is_global)
}

/// The state says whether a branch has been passed.
fn branch_between_segments(look: &mut Look) -> Verdict {
    look.state |= u16::from(look.first.is(Traits::BRANCHES | Traits::JUMPS));
    let own = segment(look.first);
    verdict(
        look.state == 1 && own.is_some() && own != segment(look.second),
        own.is_some() || look.first.waits.get(Counter::Vs) == Some(0),
    )
}

/// Whether all earlier VALU results are in their registers after it.
fn drains_valu(look: &Look) -> bool {
    let first = look.first;
    is_vector_memory(first)
        || is_data_share(first)
        || first.late_read == Some(Queue::ExportData)
        || awaits(look, VALU_WRITES)
}

/// Safe after six VALU instructions or two transcendentals, which the state's two bytes count.
fn transcendental_result(look: &mut Look) -> Verdict {
    let is_slow = is_transcendental(look.first);
    look.state += u16::from_le_bytes([is_valu(look.first).into(), is_slow.into()]);
    let [all, slow] = look.state.to_le_bytes();
    verdict(
        is_slow && feeds(look.first, look.second, is_vector),
        all > 5 || slow > 1 || drains_valu(look),
    )
}

/// Going back: up to four VALU instructions, a write of one source, SALU's write of EXEC, and a
/// write of another source, with at most two VALU instructions between the two writes.
fn partial_forwarding(look: &mut Look) -> Verdict {
    const FOUND_WRITE: u16 = 1 << 3;
    const FOUND_EXEC: u16 = 1 << 4;
    const FIRST_SOURCE: usize = 5;
    let (first, state) = (look.first, look.state);
    if !is_valu(first) {
        let sets_exec = is_salu(first) && first.writes_any(Register::EXEC.span(2));
        look.state |= FOUND_EXEC * u16::from(sets_exec && state & FOUND_WRITE != 0);
        return verdict(false, drains_valu(look));
    }
    let sources = look
        .second
        .reads()
        .filter(|read| is_vector(read))
        .enumerate();
    let written = sources.filter(|(_, read)| first.writes_any(read.registers));
    let new = written.fold(0, |bits, (index, _)| bits | 1 << (FIRST_SOURCE + index)) & !state;
    // The count is in the low bits. A source's write that is nearer to EXEC's starts it again.
    let (count, has_write) = (state % FOUND_WRITE, state & FOUND_WRITE != 0);
    let is_late = count >= if has_write { 2 } else { 4 };
    look.state = match new {
        0 => state + 1,
        _ => (state - count) | new | FOUND_WRITE,
    };
    verdict(new != 0 && state & FOUND_EXEC != 0, new == 0 && is_late)
}

fn mask_of(step: &Step) -> Option<Registers> {
    match step.op.filter(|_| is_valu(step))? {
        op if op.is(Traits::READS_VCC) => Some(Register::VCC.span(2)),
        op => step
            .operand(Place::Src(2))
            .filter(|_| op.src_types()[2] == Type::Mask),
    }
}

/// The state has a bit for each of the second's reads whose write has been passed.
fn overwritten_mask(look: &mut Look, counter: &str) -> Verdict {
    let (first, mask, written) = (look.first, mask_of(look.first), look.state);
    let mut is_unsafe = false;
    for (bit, read) in (look.second.reads().filter(|read| is_counted(read, counter))).enumerate() {
        is_unsafe |=
            written >> bit & 1 != 0 && mask.is_some_and(|mask| mask.overlaps(read.registers));
        look.state |=
            u16::from(is_writer(first, counter) && first.writes_any(read.registers)) << bit;
    }
    let reads_other = is_valu(first) && (first.has_literal || first.reads().any(is_sgpr));
    verdict(
        is_unsafe,
        awaits(look, counter) || written != 0 && reads_other,
    )
}

fn pairs(access: &Access) -> u64 {
    let registers = access.registers.iter().filter(|_| is_sgpr(access));
    registers.fold(0, |pairs, register| pairs | 1 << (register.number() / 2))
}

/// For each step, [`Look::pairs_read_by_valu`].
pub(super) fn pairs_read_by_valu(steps: &[Step], graph: &Graph) -> Vec<u64> {
    let mut all = vec![0; steps.len()];
    let follow = |block: &crate::Block, known: &mut u64| {
        for index in block.steps.clone() {
            let reads = steps[index].reads().filter(|_| is_valu(&steps[index]));
            *known = reads.fold(*known, |known, read| known | pairs(read));
            all[index] = *known;
        }
    };
    graph.solve_forward(0, follow, |known, more| {
        std::mem::replace(known, *known | more) != *known
    });
    all
}

/// Section 5.7 of the RDNA4 manual, for the writes that `counter` counts. Buffer, image and scalar
/// memory instructions wait for them all, and SALU waits for VALU's before it reads. Only VCC's latest
/// write counts, so the state says whether the other unit's has been passed.
fn scalar_forwarding(look: &mut Look, counter: &str) -> Verdict {
    let (first, vcc) = (look.first, Register::VCC.span(2));
    look.state |= u16::from(!is_writer(first, counter) && first.writes_any(vcc));
    let is_fed = |write: &Access| {
        is_counted(write, counter)
            && pairs(write) & look.pairs_read_by_valu != 0
            && !(look.state == 1 && write.registers.overlaps(vcc))
            && (look.second.reads()).any(|read| read.registers.overlaps(write.registers))
    };
    let drains = first.op.is_some_and(|op| {
        use Format::*;
        matches!(op.format(), Smem | Mubuf | Mtbuf | Mimg | Vsample)
    });
    let salu_reads = is_salu(first) && first.reads().any(|read| is_counted(read, counter));
    verdict(
        is_writer(first, counter) && first.writes().any(is_fed),
        drains || awaits(look, counter) || counter != SALU_WRITES && salu_reads,
    )
}
