//! Instructions that some chips get wrong, and that nothing put before them can cure. They come from
//! the bug features of LLVM's AMDGPU back end. Errata that have a cure are among the hazards.

use crate::family::Gaps;
use crate::marks::Marks;
use crate::{File, Place, Register, Registers, Step};
use wavesmith_isa::{
    Encoding, Features, Format, Instruction, Modifier, Op, Operand, Target, Traits, Type, role,
};

#[derive(Debug, PartialEq, Eq)]
pub struct Erratum {
    pub name: &'static str,
    pub fix: &'static str,
    /// LLVM avoids it, and yet the code may well work.
    pub is_precaution: bool,
}

const fn erratum(name: &'static str, fix: &'static str) -> Erratum {
    Erratum {
        name,
        fix,
        is_precaution: false,
    }
}

const fn precaution(name: &'static str, fix: &'static str) -> Erratum {
    Erratum {
        name,
        fix,
        is_precaution: true,
    }
}

const ADD_OFFSET: &str = "add the offset to the address register";

static PREFETCH: Erratum = erratum("`s_inst_prefetch` can hang this chip", "remove it");
static BRANCH_3F: Erratum = erratum(
    "this chip mishandles a branch of 0x3f dwords",
    "put `s_nop 0` after the branch",
);
static FLAT_OFFSET: Erratum = erratum(
    "this chip ignores a flat instruction's offset in global memory",
    ADD_OFFSET,
);
static NEGATIVE_SCRATCH: Erratum = erratum(
    "a negative offset from an SGPR makes a scratch access fault on this chip",
    ADD_OFFSET,
);
static UNALIGNED_SCRATCH: Erratum = erratum(
    "a negative offset from a VGPR must be a multiple of 4 in a scratch access on this chip",
    ADD_OFFSET,
);
static CONSTANT_ADDEND: Erratum = erratum(
    "this chip's matrix unit cannot add to a constant",
    "put the constant into accumulation registers",
);
static FP8_VOP1: Erratum = precaution(
    "this form of the conversion is unreliable on this chip",
    "use the SDWA form, with `src0_sel:BYTE_0`",
);
static DOT_OP_SEL: Erratum = erratum(
    "this chip's dot products cannot choose halves with `op_sel`",
    "move the halves into place first",
);
static LONG_CLAUSE: Erratum = precaution(
    "this clause is longer than is safe on this chip",
    "split it: RDNA1 and RDNA2 allow 63 instructions, and later chips 32",
);
static LIST_IN_CLAUSE: Erratum = erratum(
    "a list of image addresses is unpredictable in a clause on this chip",
    "end the clause before it",
);
static IGNORED_TRAP: Erratum = precaution(
    "`s_trap 2` may do nothing on this chip",
    "follow it with code that interrupts the queue and halts, as clang does",
);
static OVERWRITTEN_FACTOR: Erratum = erratum(
    "this chip may write the product before it has read a factor in the same register",
    "give the result registers of its own",
);
static OVERWRITTEN_ADDEND: Erratum = precaution(
    "this chip may write the result before it has read the addend in the same registers",
    "give the result registers of its own",
);
const MORE_VGPRS: &str = "use lower registers for that operand, or give the kernel more VGPRs";
static LAST_SHIFT_COUNT: Erratum = erratum(
    "a 64-bit shift misreads its count from the wave's last VGPR on this chip",
    MORE_VGPRS,
);
static D16_IMAGE: Erratum = erratum(
    "this chip counts a whole VGPR for each `d16` channel, and that goes past the wave's last",
    MORE_VGPRS,
);
static NEGATIVE_LDS_BASE: Erratum = erratum(
    "this chip drops an LDS access whose address register is negative, whatever its offset",
    ADD_OFFSET,
);
static MISALIGNED_LDS: Erratum = erratum(
    "in WGP mode, this chip needs an LDS access of several dwords to be aligned to its size",
    "align it, split it, or turn `.amdhsa_workgroup_processor_mode` off",
);
static SCRATCH_CARRY: Erratum = erratum(
    "this chip misplaces a scratch access whose VGPR and SGPR parts carry out of their lowest two bits",
    "add the two parts in a VGPR",
);

impl Erratum {
    /// One that follows from the instruction alone, whatever its registers are.
    pub(crate) fn of(
        target: Target,
        gaps: Gaps,
        instruction: &Instruction,
    ) -> Option<&'static Self> {
        let (op, offset, is_rdna1) = (
            instruction.op,
            instruction.offset(),
            gaps.contains(Gaps::RDNA1),
        );
        let has = |role: usize| instruction.src[role] != Operand::None;
        let is_negative_scratch = op.format() == Format::Scratch && offset < 0;
        let chooses_halves = || {
            let is_packed = |&source: &usize| {
                matches!(
                    op.src_types()[source],
                    Type::PackedF16 | Type::PackedB16 | Type::PackedBf16
                )
            };
            (0..2).filter(is_packed).any(|source| {
                instruction.source_has(source, Modifier::OpSel)
                    || !instruction.source_has(source, Modifier::OpSelHi)
            })
        };
        Some(match op {
            Op::s_inst_prefetch if is_rdna1 => &PREFETCH,
            Op::v_cvt_f32_fp8 | Op::v_cvt_f32_bf8
                if target.has(Features::FP8_VOP1_BUG)
                    && instruction.encoding == Encoding::Native =>
            {
                &FP8_VOP1
            }
            _ if is_rdna1 && instruction.branch_offset() == Some(4 * 0x3f) => &BRANCH_3F,
            _ if is_rdna1 && op.format() == Format::Flat && offset != 0 => &FLAT_OFFSET,
            _ if is_rdna1 && is_negative_scratch && has(role::ADDRESS) && offset % 4 != 0 => {
                &UNALIGNED_SCRATCH
            }
            _ if gaps.contains(Gaps::NEGATIVE_SCRATCH_OFFSET)
                && is_negative_scratch
                && has(role::SCALAR_BASE) =>
            {
                &NEGATIVE_SCRATCH
            }
            _ if gaps.contains(Gaps::SEPARATE_ACCUMULATORS)
                && op.is(Traits::MATRIX)
                && Registers::of(instruction.src[2]).is_none() =>
            {
                &CONSTANT_ADDEND
            }
            _ if gaps.contains(Gaps::DOT_OP_SEL)
                && op.is(Traits::DOT_PRODUCT)
                && op.format() == Format::Vop3p
                && chooses_halves() =>
            {
                &DOT_OP_SEL
            }
            _ => return None,
        })
    }
}

/// How many VGPRs a wave must have for a step to work, where an erratum makes that more than it names.
pub fn vgprs_needed(target: Target, step: &Step) -> Option<(u32, &'static Erratum)> {
    let is_d16 = step.marks.contains(Marks::D16);
    let (place, erratum) = match step.op? {
        Op::v_lshlrev_b64 | Op::v_lshrrev_b64 | Op::v_ashrrev_i64
            if target.has(Features::WIDE_SHIFT_BUG) =>
        {
            (Place::Src(0), &LAST_SHIFT_COUNT)
        }
        op if is_d16
            && op.is(Traits::GATHERS)
            && target.has(Features::PACKED_D16)
            && Gaps::of(target).contains(Gaps::D16_GATHER) =>
        {
            (Place::Dst(0), &D16_IMAGE)
        }
        op if is_d16 && op.is(Traits::STORES) && target.has(Features::D16_IMAGE_STORE_BUG) => {
            (Place::Src(role::DATA as u8), &D16_IMAGE)
        }
        _ => return None,
    };
    // In each case the chip takes the operand to be twice as long as it is.
    let operand = step
        .operand(place)
        .filter(|operand| operand.file() == File::Vector)?;
    Some((operand.first.number() + 2 * operand.count, erratum))
}

/// Each step that has an erratum. `vgprs` is how many the wave has, if that is known.
pub fn errata(
    target: Target,
    steps: &[Step],
    vgprs: Option<u32>,
) -> Vec<(usize, &'static Erratum)> {
    let gaps = Gaps::of(target);
    let longest_clause = if gaps.contains(Gaps::SHORT_CLAUSES) {
        32
    } else {
        63
    };
    let (mut found, mut left_of_clause) = (Vec::new(), 0);
    let mut instructions = steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.op.is_some())
        .peekable();
    while let Some((index, step)) = instructions.next() {
        let next = instructions.peek().and_then(|(_, next)| next.op);
        let is_in_clause = left_of_clause > 0;
        left_of_clause = match step.op {
            Some(Op::s_clause) => (step.constant.unwrap_or(0) & 63) + 1,
            _ => (left_of_clause - 1).max(0),
        };
        let overwrites = |source| {
            step.operand(Place::Src(source))
                .is_some_and(|source| source.file() == File::Vector && step.writes_any(source))
        };
        let erratum = match step.op {
            Some(Op::s_clause) if left_of_clause > longest_clause => Some(&LONG_CLAUSE),
            Some(Op::s_trap)
                if gaps.contains(Gaps::IGNORED_TRAP)
                    && step.constant == Some(2)
                    && next != Some(Op::s_sendmsg_rtn_b32) =>
            {
                Some(&IGNORED_TRAP)
            }
            Some(Op::v_mad_u64_u32 | Op::v_mad_i64_i32)
                if gaps.contains(Gaps::WIDE_MULTIPLY_OVERLAP) =>
            {
                match overwrites(0) || overwrites(1) {
                    true => Some(&OVERWRITTEN_FACTOR),
                    false => overwrites(2).then_some(&OVERWRITTEN_ADDEND),
                }
            }
            _ if is_in_clause
                && gaps.contains(Gaps::RDNA1)
                && step.marks.contains(Marks::ADDRESS_LIST) =>
            {
                Some(&LIST_IN_CLAUSE)
            }
            _ => match vgprs_needed(target, step) {
                Some((needed, erratum)) if vgprs.is_some_and(|given| needed > given) => {
                    Some(erratum)
                }
                _ => step.erratum,
            },
        };
        found.extend(
            erratum
                .filter(|_| !step.is_manual)
                .map(|erratum| (index, erratum)),
        );
    }
    found
}

/// Whether [`run_time_erratum`] can find anything.
pub fn has_run_time_errata(target: Target) -> bool {
    target.has(Features::NEGATIVE_LDS_BASE_BUG)
        || Gaps::of(target).intersects(Gaps::RDNA1 | Gaps::SCRATCH_CARRY)
}

/// An erratum that depends on an instruction's address. `value` gives a register in one active lane.
pub fn run_time_erratum(
    target: Target,
    is_wgp_mode: bool,
    instruction: &Instruction,
    value: impl Fn(Register) -> u32,
) -> Option<&'static Erratum> {
    let (op, gaps, offset) = (
        instruction.op,
        Gaps::of(target),
        instruction.offset() as u32,
    );
    let source = |role: usize| Some(value(Registers::of(instruction.src[role])?.first));
    if !op.is(Traits::LOADS | Traits::STORES | Traits::ATOMIC) {
        return None;
    }
    match op.format() {
        Format::Ds if target.has(Features::NEGATIVE_LDS_BASE_BUG) => {
            let has_offset = [Modifier::Offset, Modifier::Offset0, Modifier::Offset1]
                .into_iter()
                .any(|it| instruction.has(it));
            (has_offset && source(role::ADDRESS)?.cast_signed() < 0).then_some(&NEGATIVE_LDS_BASE)
        }
        Format::Ds if is_wgp_mode && gaps.contains(Gaps::RDNA1) => {
            let dwords = match op.is(Traits::LOADS) {
                true => {
                    Registers::of(instruction.dst[0])?.count
                        / (1 + u32::from(op.is(Traits::TWO_OFFSETS)))
                }
                false => Registers::of(instruction.src[role::DATA])?.count,
            };
            let address = source(role::ADDRESS)?.wrapping_add(offset);
            (dwords > 1 && !address.is_multiple_of(4 * dwords.next_power_of_two()))
                .then_some(&MISALIGNED_LDS)
        }
        Format::Scratch if gaps.contains(Gaps::SCRATCH_CARRY) => {
            let uniform = source(role::SCALAR_BASE)?.wrapping_add(offset);
            (source(role::ADDRESS)? % 4 + uniform % 4 > 3).then_some(&SCRATCH_CARRY)
        }
        _ => None,
    }
}
