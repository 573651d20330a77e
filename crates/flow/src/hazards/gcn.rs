//! The table of wait states in AMD's Vega manual, on the generations for which LLVM applies them.

use super::{
    Look, OPEN, Rule, Verdict, feeds, is_salu, is_scalar_memory, is_valu, is_vector_memory,
    path_rule, rule, valu_feeds,
};
use crate::family::Gaps;
use crate::{File, Mode, Place, Queue, Register, Registers, Step};
use wavesmith_isa::{Format, Op, Traits, role};

/// How far back a clause is followed.
const CLAUSE_LENGTH: u8 = 64;
const MODE: i32 = 1;
const TRAPSTS: i32 = 3;
const VSKIP_BIT: i32 = 28;

#[rustfmt::skip]
pub(super) static RULES: &[Rule] = &[
    rule("s_setreg, then s_getreg", 2, Gaps::GCN,
        |second| second.op == Some(Op::s_getreg_b32),
        |first, second| sets(first, hardware_register(second))
            || first.op == Some(Op::s_setvskip) && hardware_register(second) == Some(MODE)),
    rule("s_setreg, then s_setreg", 1, Gaps::GCN, is_setreg,
        |first, second| sets(first, hardware_register(second))),
    rule("s_setreg, then s_setreg", 2, Gaps::SLOW_SETREG, is_setreg,
        |first, second| sets(first, hardware_register(second))),
    rule("s_setreg of VSKIP, then a vector instruction", 2, Gaps::GCN,
        |second| second.op.is_some_and(|op| !op.format().is_scalar()),
        |first, _| sets(first, Some(MODE)) && first.constant.is_some_and(|field| {
            let (offset, size) = (field >> 6 & 31, (field >> 11 & 31) + 1);
            (offset..offset + size).contains(&VSKIP_BIT)
        })),
    rule("s_setreg of TRAPSTS, then s_rfe", 1, Gaps::TRAP_RETURN,
        |second| matches!(second.op, Some(Op::s_rfe_b64 | Op::s_rfe_restore_b64)),
        |first, _| sets(first, Some(TRAPSTS))),
    rule("VALU writes VCC or EXEC, then VALU reads VCCZ or EXECZ", 5, Gaps::GCN,
        |second| is_valu(second) && second.operand(Place::Flag).is_some(),
        |first, second| valu_feeds(first, second, |read| read.place == Place::Flag)),
    rule("VALU writes an SGPR, then it selects a lane", 4, Gaps::GCN,
        |second| second.is(Traits::LANE_SELECT),
        |first, second| valu_feeds(first, second, |read| read.place == Place::Src(1))),
    rule("VALU writes VCC, then v_div_fmas", 4, Gaps::GCN,
        |second| is_valu(second) && second.is(Traits::READS_VCC),
        |first, _| is_valu(first) && first.writes_any(Register::VCC.span(2))),
    rule("a wide store, then VALU overwrites its data", 1, Gaps::WIDE_STORE_DATA, is_valu, overwrites_wide_data),
    rule("a wide store, then VALU overwrites its data", 2, Gaps::VALU_FORWARDING, is_valu, overwrites_wide_data),
    rule("VALU writes an SGPR, then vector memory reads it", 5, Gaps::VECTOR_MEMORY_OPERANDS,
        is_vector_memory,
        |first, second| valu_feeds(first, second, |read| {
            read.registers.file() == File::Scalar && read.place != Place::Implicit
        })),
    rule("VALU writes an SGPR, then scalar memory reads it", 4, Gaps::SCALAR_LOAD_OPERANDS,
        is_scalar_memory,
        |first, second| valu_feeds(first, second, |_| true)),
    rule("SALU writes an SGPR, then s_buffer_load reads it", 4, Gaps::SCALAR_LOAD_OPERANDS,
        |second| is_scalar_memory(second)
            && second.operand(Place::Src(role::ADDRESS as u8)).is_some_and(|base| base.count == 4),
        |first, second| is_salu(first) && feeds(first, second, |_| true)),
    rule("a VGPR is written, then DPP reads it", 2, Gaps::GCN,
        |second| second.is_dpp,
        |first, second| is_valu(first) && second.accesses.iter().any(|access| {
            access.mode != Mode::Write
                && (access.place == Place::Src(0) || !second.is_judged_by_practice)
                && access.registers.file() == File::Vector
                && first.writes_any(access.registers)
        })),
    rule("VALU writes EXEC, then DPP", 5, Gaps::GCN,
        |second| second.is_dpp,
        |first, _| is_valu(first) && first.writes_any(Register::EXEC.span(2))),
    rule("SALU writes M0, then GDS or a message", 1, Gaps::M0_FOR_MESSAGES,
        |second| matches!(second.queue, Some(Queue::Gds | Queue::Message))
            || second.op == Some(Op::s_ttracedata),
        salu_writes_m0),
    rule("SALU writes M0, then it is an address or an index", 1, Gaps::M0_FOR_ADDRESSES,
        |second| second.is_lds_direct
            || second.is(Traits::INDEXED_SRC | Traits::INDEXED_DST)
            || second.is(Traits::READS_M0) && second.op.is_some_and(|op| !op.format().is_scalar()),
        salu_writes_m0),
    path_rule("a scalar memory clause that cannot be replayed", CLAUSE_LENGTH, Gaps::REPLAY,
        is_scalar_memory, |look| clause(look, is_scalar_memory)),
    path_rule("a vector memory clause that cannot be replayed", CLAUSE_LENGTH, Gaps::REPLAY.union(Gaps::GCN),
        is_vector_memory, |look| clause(look, is_vector_memory)),
];

fn is_setreg(step: &Step) -> bool {
    matches!(step.op, Some(Op::s_setreg_b32 | Op::s_setreg_imm32_b32))
}

fn hardware_register(step: &Step) -> Option<i32> {
    step.constant.map(|field| field & 63)
}

fn sets(step: &Step, register: Option<i32>) -> bool {
    is_setreg(step) && hardware_register(step) == register
}

fn salu_writes_m0(first: &Step, _: &Step) -> bool {
    is_salu(first) && first.writes_any(Register::M0.span(1))
}

/// The data of a store of more than 64 bits. A buffer store with an SGPR offset reads it in time.
fn wide_data(step: &Step) -> Option<Registers> {
    if !is_vector_memory(step) || step.op?.format() == Format::Mimg {
        return None;
    }
    let has_offset = step
        .operand(Place::Src(role::SCALAR_OFFSET as u8))
        .is_some();
    step.data().filter(|data| data.count > 2 && !has_offset)
}

/// A clause is issued again as a whole, so it must leave its own operands and memory as they were.
fn spoils_replay(first: &Step, second: &Step) -> bool {
    let pairs = [
        (second, first),
        (first, second),
        (first, first),
        (second, second),
    ];
    second.is(Traits::STORES | Traits::ATOMIC)
        || (pairs.iter()).any(|(writer, reader)| feeds(writer, reader, |_| true))
}

/// How many instructions LLVM remembers.
const LLVM_LOOK_BACK: u8 = 5;

/// Stores at a clause's start count once a load has followed them.
fn clause(look: &mut Look, is_member: fn(&Step) -> bool) -> Verdict {
    look.state |= u16::from(look.first.writes().next().is_some());
    let is_out_of_sight = look.second.is_judged_by_practice && look.between >= LLVM_LOOK_BACK;
    match is_member(look.first) && !is_out_of_sight {
        false => Verdict::Safe,
        true if look.state != 0 && spoils_replay(look.first, look.second) => Verdict::Unsafe,
        true => OPEN,
    }
}

fn overwrites_wide_data(first: &Step, second: &Step) -> bool {
    wide_data(first).is_some_and(|data| second.writes_any(data))
}
