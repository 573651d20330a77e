//! RDNA needs no wait states. Its hazards last until a certain kind of instruction comes, and each
//! is cured by inserting one of that kind.

use super::{
    Look, Rule, Verdict, erratum, feeds, is_data_share, is_export, is_salu, is_scalar_memory,
    is_transcendental, is_valu, is_vector, is_vector_memory, path_rule, precaution, rule, uses,
    uses_vector_memory, verdict,
};
use crate::family::Gaps;
use crate::marks::Marks;
use crate::{Access, Counter, File, Graph, Place, Queue, Register, Registers, Step};
use wavesmith_isa::{Format, Op, OpClass, Target, Traits, Type, Update};

/// The counters of `s_waitcnt_depctr`.
const SALU_WRITES: &str = "depctr_sa_sdst";
const VALU_WRITES: &str = "depctr_va_vdst";
const VALU_SGPR_WRITES: &str = "depctr_va_sdst";
const VALU_VCC_WRITES: &str = "depctr_va_vcc";
const MEMORY_READS: &str = "depctr_vm_vsrc";

const RELEASE_VGPRS: i32 = 3;

#[rustfmt::skip]
pub(super) static RULES: &[Rule] = &[
    erratum("vector memory reads an SGPR, then the scalar unit overwrites it", Gaps::RDNA1,
        |second| !is_valu(second) && second.writes().any(|write| is_scalar_result(second, write)),
        |look| {
            let Look { first, second, .. } = *look;
            let reads = |write: &Access| first.reads().any(|read| read.registers.overlaps(write.registers));
            verdict(
                (uses_vector_memory(first) || is_data_share(first)) && second.writes().any(|write| is_scalar_result(second, write) && reads(write)),
                is_valu(first) || waits_for_all(first) || awaits(look, MEMORY_READS),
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
        exec_read_outside_valu,
        |target, _| wait(target, SALU_WRITES)),
    erratum("LDS and vector memory, with a branch between", Gaps::RDNA1, |second| segment(second, !second.is_judged_by_practice).is_some(),
        branch_between_segments, |_, _| "s_waitcnt_vscnt null, 0".into()),
    rule("a long list of image addresses, then a buffer access", 1, Gaps::RDNA1,
        |second| second.marks.contains(Marks::ODD_OFFSET), |first, _| first.marks.contains(Marks::LONG_ADDRESS_LIST)),
    erratum("v_cmpx, then v_permlane", Gaps::CMPX_PERMLANE, |second| second.is(Traits::PERMUTES),
        |look| verdict(is_cmpx(look.first), is_valu(look.first) && look.first.op != Some(Op::v_nop)),
        |_, second| {
            let source = second.operand(Place::Src(0)).unwrap_or(Register::new(File::Vector, 0).span(1));
            format!("v_mov_b32 {source}, {source}")
        }),
    path_rule("a float atomic, then s_denorm_mode", 3, Gaps::FLOAT_ATOMIC_MODE, |second| second.op == Some(Op::s_denorm_mode),
        |look| match look.first.op.filter(|op| is_vector_memory(look.first) && compares_floats(*op)) {
            Some(_) => Verdict::Needs(3),
            None => verdict(false, is_valu(look.first) || !look.first.waits.is_empty()),
        }),

    erratum("a transcendental, then VALU reads its result", Gaps::TRANSCENDENTAL_RESULTS, is_valu,
        transcendental_result, |target, _| wait(target, VALU_WRITES)),
    erratum("VALU reads VGPRs that were written on both sides of a change of EXEC", Gaps::WAVE64_FORWARDING,
        |second| is_valu(second) && uses(second).filter(|read| is_vector(read)).count() > 1,
        partial_forwarding, |target, _| wait(target, VALU_WRITES)),
    erratum("VALU reads a mask, then SALU overwrites it, then it is read", Gaps::WAVE64_FORWARDING,
        reads_sgpr, overwritten_mask, |target, _| wait(target, SALU_WRITES)),
    // LLVM waits straight after any such write, whatever reads it later.
    precaution(erratum("VALU reads a mask, then SALU overwrites it", Gaps::WAVE64_FORWARDING, is_instruction,
        |look| mask_just_overwritten(look, SALU_WRITES), |target, _| wait(target, SALU_WRITES))),
    precaution(erratum("VALU reads a mask, then overwrites it", Gaps::WAVE64_FORWARDING, is_instruction,
        |look| mask_just_overwritten(look, VALU_SGPR_WRITES), |target, _| wait(target, VALU_SGPR_WRITES))),
    precaution(erratum("VALU reads VCC as a mask, then overwrites it", Gaps::WAVE64_FORWARDING, is_instruction,
        |look| mask_just_overwritten(look, VALU_VCC_WRITES), |target, _| wait(target, VALU_VCC_WRITES))),
    erratum("a dual instruction reads two VGPRs of one parity, and one has just been written", Gaps::DUAL_PARITY,
        |second| sources_of_one_parity(second).next().is_some(), dual_parity, |target, _| wait(target, VALU_WRITES)),
    erratum("VALU uses a VGPR, then a parameter load overwrites it", Gaps::PARAMETER_LOADS,
        |second| is_parameter_load(second) && second.valu_wait > 0, parameter_after_valu, |target, _| wait(target, VALU_WRITES)),
    erratum("a memory instruction uses a VGPR, then a parameter load overwrites it", Gaps::PARAMETER_LOADS,
        |second| is_parameter_load(second) && !second.marks.contains(Marks::AWAITS_MEMORY_READS),
        |look| verdict(
            (is_vector_memory(look.first) || is_data_share(look.first)) && overwrites_operand(look),
            is_valu(look.first) || is_export(look.first) || awaits(look, MEMORY_READS) || waits_for_all(look.first)
                || look.first.marks.contains(Marks::AWAITS_MEMORY_READS),
        ),
        |target, _| wait(target, MEMORY_READS)),
    precaution(rule("the message that releases the VGPRs has no s_nop before it", 1, Gaps::VGPR_RELEASE,
        |second| second.op == Some(Op::s_sendmsg) && second.constant == Some(RELEASE_VGPRS),
        |first, _| first.op != Some(Op::s_nop))),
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

fn wait(target: Target, counter: &str) -> String {
    let mnemonic = Op::s_waitcnt_depctr
        .spelling(target)
        .unwrap_or(Op::s_waitcnt_depctr.name());
    format!("{mnemonic} {counter}(0)")
}

fn is_awaiting(target: Target, step: &Step, counter: &str) -> bool {
    let operand = step
        .constant
        .filter(|_| step.op == Some(Op::s_waitcnt_depctr));
    operand.and_then(|operand| wavesmith_isa::wait_count(target, operand as u32, counter))
        == Some(0)
}

fn awaits(look: &Look, counter: &str) -> bool {
    is_awaiting(look.target, look.first, counter)
}

fn waits_for_all(step: &Step) -> bool {
    [Counter::Vm, Counter::Exp, Counter::Lgkm].map(|counter| step.waits.get(counter))
        == [Some(0); 3]
}

/// LLVM overlooks the EXEC that a `saveexec` instruction writes, so its code cannot be held to that.
fn is_scalar_result(step: &Step, write: &Access) -> bool {
    let is_seen = write.place != Place::Implicit || !step.is_judged_by_practice;
    !is_vector(write) && is_seen && write.registers.first != Register::SCC
}

fn exec_read_outside_valu(look: &mut Look) -> Verdict {
    let (first, is_cautious) = (look.first, !look.second.is_judged_by_practice);
    // LLVM takes a message to read EXEC, and does not count on a lane read to cure this.
    let reads_exec = first
        .reads()
        .any(|read| read.registers.overlaps(Register::EXEC.span(2)))
        || is_cautious && first.queue == Some(Queue::Message);
    let cures = is_valu_with_scalar_result(first) && !(is_cautious && first.is(Traits::SCALAR_DST));
    verdict(
        !is_valu(first) && reads_exec,
        cures || awaits(look, SALU_WRITES),
    )
}

fn is_instruction(step: &Step) -> bool {
    step.op.is_some()
}

fn is_parameter_load(step: &Step) -> bool {
    step.queue == Some(Queue::ParameterLoad)
}

fn overwrites_operand(look: &Look) -> bool {
    (look.first.accesses.iter()).any(|access| look.second.writes_any(access.registers))
}

/// The load's own wait must leave no more VALU results unwritten than have come since. The state's
/// low byte counts those, and its high byte the transcendentals, which finish out of order.
fn parameter_after_valu(look: &mut Look) -> Verdict {
    const FURTHEST: u8 = 15;
    if !is_valu(look.first) {
        return verdict(false, drains_valu(look));
    }
    look.state += u16::from_le_bytes([1, is_transcendental(look.first).into()]);
    let [count, slow] = look.state.to_le_bytes();
    let is_awaited = slow == 0 && look.second.valu_wait < count;
    match overwrites_operand(look) {
        true => verdict(!is_awaited, true),
        false => verdict(false, count >= FURTHEST),
    }
}

/// The first sources of a dual instruction, or its second, if they differ and are both even or both odd.
fn sources_of_one_parity(step: &Step) -> impl Iterator<Item = Registers> {
    let is_dual = step.op.is_some_and(|op| op.format() == Format::Vopd);
    let pair = move |source| {
        let mut reads = step
            .reads()
            .filter(|read| read.place == Place::Src(source) && is_vector(read));
        let (x, y) = (reads.next()?.registers, reads.next()?.registers);
        (x != y && x.first.number() % 2 == y.first.number() % 2).then_some([x, y])
    };
    (0..2 * u8::from(is_dual)).filter_map(pair).flatten()
}

/// LLVM no longer forms such pairs at all. The wrong results that were seen on a chip came straight
/// after a DPP instruction. The state counts VALU instructions.
fn dual_parity(look: &mut Look) -> Verdict {
    let (first, is_cautious) = (look.first, !look.second.is_judged_by_practice);
    let (furthest, counts) = match is_cautious {
        true => (12, is_valu(first)),
        false => (4, first.is_dpp),
    };
    look.state += u16::from(is_valu(first));
    verdict(
        counts && sources_of_one_parity(look.second).any(|source| first.writes_any(source)),
        look.state >= furthest || drains_valu(look),
    )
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

/// `true` for an instruction that reaches memory, and `false` for one of LDS. Earlier versions of
/// LLVM left out flat accesses, and took a load to LDS for one of memory.
fn segment(step: &Step, is_cautious: bool) -> Option<bool> {
    if is_data_share(step) || is_cautious && step.fills_lds() {
        return Some(false);
    }
    let is_buffer = step.op.is_some_and(|op| op.format() == Format::Mubuf);
    (is_buffer || is_vector_memory(step) && (is_cautious || !step.is_flat)).then_some(true)
}

/// The state says whether a branch has been passed.
fn branch_between_segments(look: &mut Look) -> Verdict {
    look.state |= u16::from(look.first.is(Traits::BRANCHES | Traits::JUMPS));
    let segment = |step| segment(step, !look.second.is_judged_by_practice);
    let own = segment(look.first);
    verdict(
        look.state == 1 && own.is_some() && own != segment(look.second),
        own.is_some() || look.first.waits.get(Counter::Vs) == Some(0),
    )
}

/// Whether all earlier VALU results are in their registers after it.
fn drains_valu(look: &Look) -> bool {
    let first = look.first;
    uses_vector_memory(first)
        || is_data_share(first)
        || is_export(first)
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
    let sources = uses(look.second).filter(|read| is_vector(read)).enumerate();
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

/// For each of the second's reads, the state's low byte has a bit once SALU's write has been passed,
/// and its high byte a bit once an earlier write has hidden what came before.
fn overwritten_mask(look: &mut Look) -> Verdict {
    let (first, mask) = (look.first, mask_of(look.first));
    let [mut written, mut hidden] = look.state.to_le_bytes();
    let (mut is_unsafe, mut all) = (false, 0);
    for (index, read) in (0..u8::BITS).zip(look.second.reads().filter(|read| is_sgpr(read))) {
        let bit = 1 << index;
        let is_open = written & !hidden & bit != 0;
        is_unsafe |= is_open && mask.is_some_and(|mask| mask.overlaps(read.registers));
        let covers = |write: &Access| {
            read.registers
                .iter()
                .all(|register| write.registers.contains(register))
        };
        if written & bit == 0 && is_salu(first) && first.writes_any(read.registers) {
            written |= bit;
        } else if first.writes().any(covers) || written & bit == 0 && awaits(look, SALU_WRITES) {
            hidden |= bit;
        }
        all |= bit;
    }
    look.state = u16::from_le_bytes([written, hidden]);
    verdict(is_unsafe, hidden == all)
}

/// The instruction before the second, or before the waits that precede it, has written a mask that
/// VALU read earlier. The state then has the first SGPR's number, and above it a bit for each of the
/// two dwords that no other write has hidden.
fn mask_just_overwritten(look: &mut Look, counter: &str) -> Verdict {
    let first = look.first;
    if look.state == 0 {
        if is_awaiting(look.target, look.second, counter) || awaits(look, counter) {
            return Verdict::Safe;
        }
        let write = first
            .writes()
            .find(|write| is_writer(first, counter) && is_counted(write, counter));
        if let Some(Registers { first, count }) = write.map(|write| write.registers) {
            look.state =
                u16::from_le_bytes([first.number() as u8, if count == 1 { 0b01 } else { 0b11 }]);
        }
        let is_wait = first.op == Some(Op::s_waitcnt_depctr) || !first.waits.is_empty();
        return verdict(false, write.is_none() && !is_wait);
    }
    let [number, mut open] = look.state.to_le_bytes();
    let mut is_unsafe = false;
    for dword in 0..2 {
        let register = Register::new(File::Scalar, u32::from(number) + dword);
        is_unsafe |=
            mask_of(first).is_some_and(|mask| mask.contains(register)) && open >> dword & 1 != 0;
        open &= !(u8::from(first.writes_any(register.span(1))) << dword);
    }
    look.state = u16::from_le_bytes([number, open]);
    verdict(is_unsafe, open == 0)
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
    // LLVM counts on SALU's wait only where it reads SGPRs that VALU has read too.
    let is_seen = |read: &Access| {
        look.second.is_judged_by_practice || pairs(read) & look.pairs_read_by_valu != 0
    };
    let salu_reads = is_salu(first)
        && first
            .reads()
            .any(|read| is_counted(read, counter) && is_seen(read));
    verdict(
        is_writer(first, counter) && first.writes().any(is_fed),
        drains || awaits(look, counter) || counter != SALU_WRITES && salu_reads,
    )
}

/// RDNA1's only float atomics outside LDS.
fn compares_floats(op: Op) -> bool {
    use Update::{FloatCompareSwap, FloatMax, FloatMin};
    matches!(
        op.class(),
        OpClass::Atomic(FloatMin | FloatMax | FloatCompareSwap, _)
    )
}
