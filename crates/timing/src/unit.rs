//! Which unit an instruction goes to, and an estimate of how long it holds its wave.
//!
//! GCN's cycles are those that the CLRX project has measured and published (`GcnTimings.md`). They
//! leave out the time that memory takes to answer. From CDNA2 on, doubles and integer products are as
//! fast as the rest. RDNA does in one cycle for 32 lanes what GCN does in four, but for its wide
//! arithmetic, whose cycles are those of Mesa's `aco_statistics.cpp`.

use wavesmith_flow::{Control, File, Place, Queue, Step};
use wavesmith_isa::{
    Features, Format, Generation, Instruction, Matrix, Op, OpClass, Target, Traits, Type,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    VectorAlu,
    Matrix,
    ScalarAlu,
    VectorMemory,
    ScalarMemory,
    Lds,
    Branch,
    /// Waits, no-ops, barriers, messages and exports.
    Other,
}

impl Unit {
    pub const ALL: [Self; 8] = {
        use Unit::*;
        [
            VectorAlu,
            Matrix,
            ScalarAlu,
            VectorMemory,
            ScalarMemory,
            Lds,
            Branch,
            Other,
        ]
    };

    pub fn name(self) -> &'static str {
        [
            "valu", "matrix", "salu", "vmem", "smem", "lds", "branch", "other",
        ][self as usize]
    }

    pub fn of(step: &Step) -> Self {
        match step.op.map(Op::format) {
            _ if step.is(Traits::MATRIX) => Self::Matrix,
            _ if step.is(Traits::BRANCHES | Traits::JUMPS | Traits::CALLS) => Self::Branch,
            None | Some(Format::Sopp | Format::Exp) => Self::Other,
            _ if !step.waits.is_empty() => Self::Other,
            Some(Format::Smem) => Self::ScalarMemory,
            Some(Format::Ds | Format::Ldsdir) => Self::Lds,
            Some(format) if format.is_scalar() => Self::ScalarAlu,
            Some(format) if format.is_vector_alu() => Self::VectorAlu,
            Some(_) => Self::VectorMemory,
        }
    }
}

/// How long it holds its pipe, or its wave if it has none.
pub fn issue_cycles(target: Target, step: &Step, instruction: &Instruction) -> u32 {
    let (op, is_rdna) = (instruction.op, target.has(Features::RDNA));
    let dwords = |file: File, is_result: bool| {
        let accesses = step.accesses.iter().filter(|access| {
            access.registers.file() == file
                && access.mode.writes() == is_result
                && access.place != Place::Implicit
        });
        accesses.map(|access| access.registers.count).sum::<u32>()
    };
    let on_gcn = match Unit::of(step) {
        Unit::Matrix => match op.matrix().filter(|_| is_rdna) {
            Some(matrix) => return wave_product(target, matrix),
            None => 4 * u32::from(step.matrix_passes().unwrap_or(1)),
        },
        Unit::VectorAlu if takes_both_halves(target, instruction) => return 1,
        Unit::VectorAlu => vector_alu(target, op),
        Unit::ScalarAlu if op.dst_types()[0] == Type::F32 => 12,
        Unit::ScalarAlu if matches!(op.class(), OpClass::SaveExec(_)) && !is_rdna => 8,
        Unit::ScalarAlu if matches!(op, Op::s_setreg_b32 | Op::s_setreg_imm32_b32) => 8,
        Unit::ScalarMemory => dwords(File::Scalar, true).max(4),
        Unit::Lds if step.is(Traits::LOADS) => 4 * dwords(File::Vector, true).next_power_of_two(),
        Unit::Lds if step.is(Traits::STORES | Traits::ATOMIC) => {
            4 * dwords(File::Vector, false).max(1)
        }
        Unit::VectorMemory if step.is(Traits::COMPARES) => 32,
        Unit::VectorMemory if step.is(Traits::LOADS) && dwords(File::Vector, true) == 1 => 8,
        Unit::VectorMemory if step.queue.is_some_and(|queue| queue != Queue::Message) => 16,
        Unit::Branch if !matches!(step.control, Control::Branch(_)) => 20,
        _ if op == Op::s_nop => {
            4 * (1 + (instruction.src[0].constant_bits(Type::B32).unwrap_or(0) as u32 & 15))
        }
        _ => 4,
    };
    match (is_rdna, op.format().is_scalar()) {
        (false, _) => on_gcn,
        (true, true) => on_gcn / 4,
        (true, false) => on_gcn / 4 * target.wave_lanes / 32,
    }
}

/// RDNA3 does 256 multiply-adds of 16 or 8 bits in two cycles. RDNA4 is twice as fast for each
/// halving of the bits from 32, and skips the zeros of a sparse matrix.
fn wave_product(target: Target, matrix: Matrix) -> u32 {
    let per_cycle = match target.generation() {
        Generation::Gfx11 => 128 * (8 / matrix.a.bits()).max(1),
        _ => (256 * 16 / matrix.a.bits()) << u32::from(matrix.is_sparse),
    };
    matrix.size * matrix.size * matrix.depth / per_cycle
}

/// From RDNA3 on, a second ALU does simple float arithmetic for the other half of a wave of 64.
fn takes_both_halves(target: Target, instruction: &Instruction) -> bool {
    use Op::*;
    target.generation() >= Generation::Gfx11
        && instruction.dpp().is_none()
        && matches!(
            instruction.op,
            v_fma_f32
                | v_fmac_f32
                | v_fmaak_f32
                | v_fmamk_f32
                | v_mul_f32
                | v_add_f32
                | v_sub_f32
                | v_subrev_f32
                | v_max_f32
                | v_min_f32
                | v_mov_b32
                | v_cndmask_b32
        )
}

fn vector_alu(target: Target, op: Op) -> u32 {
    let factor = target.processor.f64_slowdown;
    let has = |wanted| op.src_types().contains(&wanted) || op.dst_types().contains(&wanted);
    let is_wide = has(Type::F64) || has(Type::B64) || has(Type::I64);
    let is_transcendental = op.is(Traits::TRANSCENDENTAL);
    match op {
        _ if target.has(Features::CDNA2) && is_transcendental => 16,
        Op::v_swap_b32 => 8,
        _ if target.has(Features::CDNA2) => 4,
        _ if op.class() == OpClass::QuarterRate => 16,
        _ if has(Type::F64) && target.generation() >= Generation::Gfx11 => 128,
        _ if has(Type::F64) && target.has(Features::RDNA) => 64,
        _ if is_wide && target.has(Features::RDNA) => 8,
        _ if is_wide && (is_transcendental || op.class() == OpClass::DoubleMultiply) => 8 * factor,
        _ if is_wide => 4 * factor,
        _ if is_transcendental => 16,
        Op::v_fma_f32 if !target.has(Features::FAST_FMA) => 16,
        _ => 4,
    }
}
