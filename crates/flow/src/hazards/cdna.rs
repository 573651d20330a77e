//! The wait states that CDNA adds to GCN's: most are for the matrix unit, whose results come late.

use super::{
    Look, OPEN, Rule, Verdict, crossing_lanes, feeds, is_data_share, is_salu, is_transcendental,
    is_valu, is_vector, is_vector_memory, path_rule, precaution, rule, valu_feeds, verdict,
};
use crate::family::Gaps;
use crate::marks::Marks;
use crate::{Access, File, Mode, Place, Register, Step};
use wavesmith_isa::{Element, Features, Instruction, Modifier, Op, Target, Traits, Type};

/// No matrix instruction needs more.
const LONGEST: u8 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    /// The manuals' XDL, which before CDNA3 also has f32.
    Narrow,
    Single,
    Double,
}

/// Where a matrix instruction runs, and for how many passes of four cycles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pipeline {
    unit: Unit,
    pub passes: u8,
}

impl Pipeline {
    pub fn of(target: Target, instruction: &Instruction) -> Option<Self> {
        let matrix = instruction.op.matrix()?;
        let is_fast = target.has(Features::CDNA3);
        // The first two choices have eight bits, and take twice as long as the others.
        let has_bytes = matrix.a == Element::Chosen
            && [Modifier::Cbsz, Modifier::Blgp]
                .iter()
                .any(|&format| instruction.modifiers.get(format) < 2);
        let (unit, passes) = match matrix.a {
            Element::F64 if matrix.size == 4 || target.has(Features::CDNA4) => {
                (Unit::Double, matrix.size)
            }
            Element::F64 => (Unit::Double, matrix.size / 2),
            Element::F32 if is_fast => (Unit::Single, matrix.size / 2),
            _ if is_fast && matrix.blocks == 1 && !has_bytes => (Unit::Narrow, matrix.size / 4),
            _ => (Unit::Narrow, matrix.size / 2),
        };
        Some(Self {
            unit,
            passes: passes as u8,
        })
    }

    /// The wait states until its result is in its registers.
    fn latency(self, chip: Features) -> u8 {
        match self.unit {
            Unit::Single => self.passes + 2,
            Unit::Double if self.passes == 4 => 6,
            Unit::Narrow if chip.contains(Features::CDNA4) && self.passes > 2 => self.passes + 4,
            _ => self.passes + 3,
        }
    }

    /// The wait states until `next` may add to its result, or to a part of it.
    fn before_sum(self, next: Self, is_whole: bool, chip: Features) -> u8 {
        let (is_cdna3, is_cdna4) = (
            chip.contains(Features::CDNA3),
            chip.contains(Features::CDNA4),
        );
        match (self.unit, next.unit) {
            (Unit::Double, Unit::Double) if self.passes == 4 && (!is_whole || next.passes == 4) => {
                4
            }
            _ if is_whole => 2 * u8::from(is_cdna3 && self.passes == 2),
            (Unit::Double | Unit::Single, Unit::Narrow) => 0,
            (Unit::Double, _) => self.passes + u8::from(self.passes > 4),
            (Unit::Single, _) => self.passes,
            (_, unit) if !is_cdna3 => self.passes + u8::from(unit == Unit::Double),
            (_, unit) => {
                self.passes + 1 + u8::from(is_cdna4 && (unit == Unit::Narrow || self.passes > 2))
            }
        }
    }
}

#[rustfmt::skip]
pub(super) static RULES: &[Rule] = &[
    rule("VALU writes a VGPR, then the matrix unit reads it", 2, Gaps::SEPARATE_ACCUMULATORS, enters_accumulators,
        |first, second| valu_feeds(first, second, |read| read.registers.file() == File::Vector)),
    path_rule("VALU writes EXEC, then the matrix unit runs", 4, Gaps::SEPARATE_ACCUMULATORS, enters_accumulators, late_exec),
    path_rule("an accumulator is still in use", LONGEST, Gaps::SEPARATE_ACCUMULATORS,
        |second| second.accesses.iter().any(|access| access.registers.file() == File::Accumulator),
        separate_accumulators),
    precaution(rule("v_accvgpr_write, then another to the same register", 3, Gaps::SEPARATE_ACCUMULATORS,
        |second| second.op == Some(Op::v_accvgpr_write_b32),
        |first, second| first.op == second.op && uses_result(first, second))),
    // Only LLVM has these two, and MIOpen's kernels go without.
    precaution(rule("v_accvgpr_read, then memory reads its result", 2, Gaps::SEPARATE_ACCUMULATORS, is_memory,
        |first, second| first.op == Some(Op::v_accvgpr_read_b32) && feeds(first, second, is_vector))),
    precaution(path_rule("VALU writes a VGPR, then v_accvgpr, then memory reads it", 2, Gaps::SEPARATE_ACCUMULATORS, is_memory,
        |look| across(look, |between| between.is(Traits::ACC_DST | Traits::ACC_SRC)))),

    rule("VALU writes a VGPR, then the matrix unit reads it", 2, Gaps::UNIFIED_MATRICES, is_matrix,
        |first, second| !is_matrix(first) && !is_dot(first) && valu_feeds(first, second, is_vector)),
    path_rule("VALU writes EXEC, then the matrix unit runs", 4, Gaps::UNIFIED_MATRICES, is_matrix, late_exec),
    path_rule("a matrix instruction is still using the register", LONGEST, Gaps::UNIFIED_MATRICES,
        |second| second.accesses.iter().any(is_vector), unified_matrices),
    rule("a dot product, then another use of its result", 3, Gaps::UNIFIED_MATRICES,
        |second| !is_matrix(second) && second.accesses.iter().any(is_vector),
        |first, second| second.accesses.iter().any(|access| {
            let is_sum = first.op == second.op && is_addend(second, access);
            is_vector(access) && first.writes_any(access.registers) && !is_sum && is_dot(first)
        })),
    // The manuals ask for these, and LLVM does not.
    precaution(rule("a dot product, then the matrix unit reads its result", 3, Gaps::UNIFIED_MATRICES, is_matrix,
        |first, second| is_dot(first) && feeds(first, second, is_vector))),
    rule("an f64 matrix instruction, then an f64 FMA", 2, Gaps::UNIFIED_MATRICES,
        |second| matches!(second.op, Some(Op::v_fma_f64 | Op::v_fmac_f64)),
        |first, _| is_double(first)),
    path_rule("VALU writes a VGPR, then an f64 matrix instruction, then memory reads it", 2, Gaps::DOUBLE_MATRIX_GAP, is_memory,
        |look| across(look, is_double)),

    rule("a transcendental, then other VALU reads its result", 1, Gaps::VALU_FORWARDING, is_valu,
        |first, second| valu_feeds(first, second, is_vector) && is_transcendental(first) && !is_transcendental(second)),
    rule("VALU writes the upper part of a VGPR, then VALU reads it", 1, Gaps::VALU_FORWARDING, is_valu,
        |first, second| first.marks.contains(Marks::MOVES_RESULT) && feeds(first, second, |read| is_vector(read) && read.place != Place::Dst(0))),
    // A write that merges with the result reads it too. AMD's kernels chain their conversions so without a wait state.
    precaution(rule("VALU writes a part of a VGPR, then VALU uses that VGPR", 1, Gaps::VALU_FORWARDING, is_valu,
        |first, second| (first.marks.contains(Marks::MOVES_RESULT) || is_mixed_half(first)) && uses_result(first, second))),
    precaution(rule("a late VALU result, then a load to LDS reads it", 1, Gaps::VALU_FORWARDING, Step::fills_lds,
        |first, second| (is_transcendental(first) || first.marks.contains(Marks::MOVES_RESULT) || is_mixed_half(first))
            && feeds(first, second, is_vector))),
    // The manual asks for none before a carry, and most of AMD's kernels have none in some other place.
    precaution(rule("VALU writes an SGPR, then VALU reads it", 2, Gaps::VALU_FORWARDING, is_valu,
        |first, second| valu_feeds(first, second, |read| !is_vector(read) && read.place != Place::Implicit))),
    rule("VALU writes a VGPR, then a lane of it is read", 1, Gaps::VALU_FORWARDING,
        |second| second.is(Traits::SCALAR_DST), |first, second| valu_feeds(first, second, is_vector)),
    rule("VALU writes EXEC, then a lane is read or written", 4, Gaps::VALU_FORWARDING,
        |second| second.is(Traits::SCALAR_DST | Traits::LANE_SELECT | Traits::PERMUTES), writes_exec),
    path_rule("VALU writes a VGPR, then v_permlane reads it", 2, Gaps::VALU_FORWARDING,
        |second| second.is(Traits::PERMUTES), |look| crossing_lanes(look, is_vector)),
];

fn is_matrix(step: &Step) -> bool {
    step.pipeline.is_some()
}

fn is_double(step: &Step) -> bool {
    step.pipeline
        .is_some_and(|pipeline| pipeline.unit == Unit::Double)
}

fn is_dot(step: &Step) -> bool {
    step.is(Traits::DOT_PRODUCT)
}

fn is_memory(step: &Step) -> bool {
    is_vector_memory(step) || is_data_share(step)
}

fn enters_accumulators(step: &Step) -> bool {
    is_matrix(step) || step.op == Some(Op::v_accvgpr_write_b32)
}

fn writes_exec(first: &Step, _: &Step) -> bool {
    is_valu(first) && first.writes_any(Register::EXEC.span(2))
}

/// Kernels that restore EXEC before the matrix instruction work without the wait states.
fn late_exec(look: &mut Look) -> Verdict {
    let restores = is_salu(look.first) && look.first.writes_any(Register::EXEC.span(2));
    match writes_exec(look.first, look.second) {
        true => Verdict::Needs(4),
        false => verdict(false, restores && look.second.is_judged_by_practice),
    }
}

/// `v_fma_mixlo_f16` and `v_fma_mixhi_f16`.
fn is_mixed_half(step: &Step) -> bool {
    step.is(Traits::READS_DST) && step.op.is_some_and(|op| op.src_types()[0] == Type::Mixed)
}

fn uses_result(first: &Step, second: &Step) -> bool {
    (second.accesses.iter()).any(|access| is_vector(access) && first.writes_any(access.registers))
}

/// Whether it is a product's result, or what the product is added to.
fn is_addend(step: &Step, access: &Access) -> bool {
    access.place == Place::Dst(0) || access.place == Place::Src(2) && !step.is(Traits::READS_DST)
}

/// A write and a read with one instruction between, which hides the one from the other.
fn across(look: &mut Look, hides: fn(&Step) -> bool) -> Verdict {
    let is_vgpr = |read: &Access| read.registers.file() == File::Vector;
    match look.between {
        0 if hides(look.first) => OPEN,
        1 if !is_matrix(look.first) && valu_feeds(look.first, look.second, is_vgpr) => {
            Verdict::Needs(2)
        }
        _ => Verdict::Safe,
    }
}

/// The most that any of the second's accesses needs: by `after_write` if the first writes its
/// registers, and by `after_sum` if it overwrites what the first adds to. Only the latest matrix
/// instruction to write all of an access counts, so the state has a bit for each that has met one.
fn operands(look: &mut Look, after_write: impl Fn(&Access, bool) -> u8, after_sum: u8) -> Verdict {
    let [result, addend] = [Place::Dst(0), Place::Src(2)].map(|place| look.first.operand(place));
    let addend = addend.filter(|_| !look.first.is(Traits::READS_DST) && !is_matrix(look.second));
    let mut most = 0;
    for (bit, access) in (0..u16::BITS).zip(&look.second.accesses) {
        let registers = access.registers;
        if let Some(result) = result.filter(|result| result.overlaps(registers))
            && look.state >> bit & 1 == 0
        {
            most = most.max(after_write(access, result == registers));
            let is_covered = registers.iter().all(|register| result.contains(register));
            look.state |= u16::from(is_covered) << bit;
        }
        if access.mode.writes() && addend.is_some_and(|addend| addend.overlaps(registers)) {
            most = most.max(after_sum);
        }
    }
    Verdict::Needs(most)
}

/// CDNA1, whose accumulators only `v_accvgpr_read` and `v_accvgpr_write` reach.
fn separate_accumulators(look: &mut Look) -> Verdict {
    let second = look.second;
    let Some(Pipeline { passes, .. }) = look.first.pipeline else {
        let is_fed = |read: &&Access| {
            read.registers.file() == File::Accumulator && look.first.writes_any(read.registers)
        };
        let needs = second
            .reads()
            .filter(is_fed)
            .map(|read| if is_addend(second, read) { 1 } else { 3 });
        return Verdict::Needs(needs.max().unwrap_or(0));
    };
    let after_write =
        |access: &Access, is_whole: bool| match (is_matrix(second), access.mode.reads()) {
            (false, true) => passes + 2,
            (false, false) => passes - 1,
            (true, true) if !is_addend(second, access) => 4,
            (true, reads) => 2 * u8::from(reads && !is_whole),
        };
    operands(look, after_write, passes.saturating_sub(3))
}

/// How many wait states an instruction can take beyond the one that the manuals count for it. AMD's
/// kernels rely on these between a matrix instruction and the use of its result.
fn further_wait_states(step: &Step) -> u8 {
    let is_wide = |op: Op| matches!(op.dst_types()[0], Type::PackedF32 | Type::F64);
    match step.pipeline {
        Some(pipeline) => pipeline.passes - 1,
        None if step.is_barrier() => LONGEST,
        None if is_transcendental(step) => 3,
        None => u8::from(step.op.is_some_and(is_wide)),
    }
}

fn unified_matrices(look: &mut Look) -> Verdict {
    let (second, mut chip) = (look.second, look.target.processor.features);
    let is_cautious = !second.is_judged_by_practice;
    if !is_cautious {
        look.between += further_wait_states(look.first);
    }
    let Some(mut first) = look.first.pipeline else {
        return OPEN;
    };
    // Generic code for CDNA3 also runs on CDNA4, whose results come later.
    if is_cautious && chip.contains(Features::GENERIC) {
        chip |= Features::CDNA4;
        if first.unit == Unit::Double && first.passes > 4 {
            first.passes *= 2;
        }
    }
    let after_write = |access: &Access, is_whole: bool| match (
        second.pipeline,
        access.mode.reads() || is_cautious && access.mode == Mode::Merge,
    ) {
        (Some(_), false) => 0,
        // The CDNA3 manual asks for these, and LLVM does not.
        (
            Some(Pipeline {
                unit: Unit::Narrow, ..
            }),
            _,
        ) if is_cautious
            && first.unit == Unit::Single
            && !is_whole
            && is_addend(second, access) =>
        {
            first.passes
        }
        (Some(next), _) if is_addend(second, access) => first.before_sum(next, is_whole, chip),
        (None, true) if first.unit == Unit::Double && !is_valu(second) => {
            if first.passes == 4 {
                9
            } else {
                18
            }
        }
        (None, false) if first.unit == Unit::Double => first.latency(chip).min(11),
        _ => first.latency(chip),
    };
    let after_sum = if first.unit == Unit::Narrow {
        first.passes - 1
    } else {
        0
    };
    // From CDNA3 on, the inner loops of AMD's own products leave VALU little more than half the time.
    let is_halved =
        !is_cautious && chip.contains(Features::CDNA3) && is_valu(second) && !is_matrix(second);
    let shift = u8::from(is_halved);
    operands(
        look,
        |access, is_whole| after_write(access, is_whole) >> shift,
        after_sum >> shift,
    )
}
