//! What waits and hazards need to know of an instruction besides its registers.

use crate::Counter;
use crate::family::{Family, Gaps};
use wavesmith_isa::{Format, Instruction, Modifier, Op, Operand, Select, Target, Traits};

bitflags::bitflags! {
    /// What some hazard needs to know of an instruction's encoding and modifiers.
    #[derive(Clone, Copy, Debug, Default)]
    pub(crate) struct Marks: u8 {
        /// Its result goes to the upper part of a register, or to a byte of one.
        const MOVES_RESULT = 1 << 0;
        /// An image instruction whose address is a list of registers, and one whose list takes
        /// more than one dword to encode.
        const ADDRESS_LIST = 1 << 1;
        const LONG_ADDRESS_LIST = 1 << 2;
        /// A buffer instruction whose offset has bit 1 or bit 2 set.
        const ODD_OFFSET = 1 << 3;
        /// An image instruction with a resource of 128 bits.
        const SHORT_RESOURCE = 1 << 4;
        const D16 = 1 << 5;
        /// A parameter load that waits until earlier memory instructions have read their operands.
        const AWAITS_MEMORY_READS = 1 << 6;
    }
}

pub(crate) fn marks(target: Target, instruction: &Instruction) -> Marks {
    let op = instruction.op;
    let selects = |bit| instruction.source_has(bit, Modifier::OpSel);
    // Where a conversion writes one byte, bits 2 and 3 of `op_sel` choose it.
    let writes_byte = op.is(Traits::READS_DST) && op.is(Traits::BYTE_SEL | Traits::SCALES);
    let moves_result = match instruction.sdwa() {
        Some(sdwa) => sdwa.dst != Select::Dword,
        None if op.format() != Format::Vop3 => false,
        None => selects(3) || writes_byte && selects(2) || op.is(Traits::WRITES_NIBBLES),
    };
    let is_buffer = matches!(op.format(), Format::Mubuf | Format::Mtbuf);
    let listed = instruction
        .more_address_sizes
        .iter()
        .filter(|&&size| size > 0)
        .count();
    let can_await_reads = op.format() == Format::Ldsdir && Family::of(target).has_split_waits;
    let marks = [
        (Marks::MOVES_RESULT, moves_result),
        (Marks::ADDRESS_LIST, listed > 0),
        (Marks::LONG_ADDRESS_LIST, listed > 4),
        (
            Marks::ODD_OFFSET,
            is_buffer && instruction.offset() & 6 != 0,
        ),
        (Marks::SHORT_RESOURCE, instruction.has(Modifier::R128)),
        (Marks::D16, instruction.has(Modifier::D16)),
        (
            Marks::AWAITS_MEMORY_READS,
            can_await_reads && !instruction.has(Modifier::WaitVmVsrc),
        ),
    ];
    marks
        .into_iter()
        .filter(|mark| mark.1)
        .map(|mark| mark.0)
        .collect()
}

/// The counters that LLVM empties before an instruction, whatever its registers are.
pub(crate) fn drains(gaps: Gaps, instruction: &Instruction) -> &'static [Counter] {
    use {Counter::*, Op::*};
    const SYSTEM_SCOPE: i32 = 3;
    const GEOMETRY_DONE: i32 = 3;
    match (instruction.op, instruction.src[0]) {
        (
            buffer_wbinvl1 | buffer_wbinvl1_sc | buffer_wbinvl1_vol | buffer_gl0_inv
            | buffer_gl1_inv,
            _,
        ) => &[Vm],
        (s_barrier, _) if gaps.contains(Gaps::BARRIER_FAULTS) => &[Vm, Exp, Lgkm],
        // Later families use that number to release their VGPRs.
        (s_sendmsg | s_sendmsghalt, Operand::Immediate(message))
            if message & 15 == GEOMETRY_DONE && !gaps.contains(Gaps::VGPR_RELEASE) =>
        {
            &[Vm]
        }
        (op, _) if op.is(Traits::GDS_ONLY) => &[Lgkm],
        (op, _)
            if gaps.contains(Gaps::SYSTEM_STORES)
                && op.is(Traits::STORES)
                && instruction.modifiers.get(Modifier::Scope) == SYSTEM_SCOPE =>
        {
            &[Load, Store, Sample, Bvh, Km]
        }
        _ => &[],
    }
}
