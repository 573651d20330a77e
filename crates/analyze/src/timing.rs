//! Which unit an instruction goes to, and an estimate of how long it holds its wave.
//!
//! GCN's cycles are those that the CLRX project has measured and published (`GcnTimings.md`). They
//! leave out the time that memory takes to answer. CDNA is taken to be GCN with fast doubles, and
//! RDNA to do in one cycle for 32 lanes what GCN does in four.

use wavesmith_flow::{Control, File, Place, Queue, Step};
use wavesmith_isa::{Features, Format, Instruction, Op, OpClass, Target, Traits, Type};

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

    pub(crate) fn of(step: &Step) -> Self {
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

pub(super) fn issue_cycles(target: Target, step: &Step, instruction: &Instruction) -> u32 {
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
            Some(matrix) => return matrix.size * matrix.size * matrix.depth / 128,
            None => 4 * u32::from(step.matrix_passes().unwrap_or(1)),
        },
        Unit::VectorAlu => vector_alu(target, op),
        Unit::ScalarAlu if matches!(op.class(), OpClass::SaveExec(_)) => 8,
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

fn vector_alu(target: Target, op: Op) -> u32 {
    let factor = target.processor.f64_slowdown;
    let is_wide = op
        .src_types()
        .iter()
        .chain(&op.dst_types())
        .any(|ty| matches!(ty, Type::F64 | Type::B64 | Type::I64));
    let is_transcendental = op.is(Traits::TRANSCENDENTAL);
    match op {
        _ if op.class() == OpClass::QuarterRate => 16,
        _ if is_wide && (is_transcendental || op.class() == OpClass::DoubleMultiply) => 8 * factor,
        _ if is_wide => 4 * factor,
        _ if is_transcendental => 16,
        Op::v_fma_f32 if !target.has(Features::FAST_FMA) => 16,
        Op::v_swap_b32 => 8,
        _ => 4,
    }
}
