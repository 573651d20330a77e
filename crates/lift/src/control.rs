//! Branches, calls, waits and the hardware registers.

use crate::mode::Mode;
use crate::trace::Flow;
use crate::wave::Wave;
use crate::{Refusal, fork};
use wavesmith_ir::scalar_slot::{GPR_ALLOC, HW_ID, LDS_ALLOC, M0, MODE, SCC, TRAPSTS, VCC};
use wavesmith_ir::{self as ir, Exit, Service, Val};
use wavesmith_isa::{Instruction, Op::*, Operand, Type};

/// The trap that `llvm.debugtrap` raises. With no debugger attached, the wave goes on.
const DEBUG_TRAP: u32 = 3;

/// `None` if the instruction is plain arithmetic.
pub(crate) fn execute(
    wave: &mut Wave,
    instruction: &Instruction,
    pc: u64,
    next: u64,
) -> Result<Option<Flow>, Refusal> {
    let b = wave.b;
    let Instruction { op, dst, src, .. } = *instruction;
    let label = || next.wrapping_add_signed(instruction.branch_offset().unwrap_or(0).into());
    let branch = |condition: Val| match condition.constant() {
        Some(0) => Flow::Next,
        Some(_) => Flow::Jump(label()),
        None => Flow::Leave(Exit::Branch {
            condition: b.detached(condition).value(),
            taken: label(),
            not_taken: next,
        }),
    };
    let is_relocatable = wave.is_relocatable;
    let jump = |target: Val| match target.constant().filter(|_| !is_relocatable) {
        Some(target) => Flow::Jump(target),
        None => Flow::Leave(Exit::Indirect(b.detached(target).value())),
    };
    Ok(Some(match op {
        s_endpgm | s_endpgm_saved | s_endpgm_ordered_ps_done => Flow::Leave(Exit::End),
        s_branch => Flow::Jump(label()),
        s_cbranch_scc0 => branch(!wave.scalar(SCC)),
        s_cbranch_scc1 => branch(wave.scalar(SCC)),
        s_cbranch_vccz => branch(wave.scalar_pair(VCC).equals(0)),
        s_cbranch_vccnz => branch(wave.scalar_pair(VCC).differs(0)),
        s_cbranch_execz => branch(wave.exec().equals(0)),
        s_cbranch_execnz => branch(wave.exec().differs(0)),
        s_call_b64 => {
            wave.write(dst[0], wave.code_address(next));
            Flow::Jump(label())
        }
        s_setpc_b64 | s_swappc_b64 => {
            let target = wave.read(src[0], Type::B64)?;
            wave.write(dst[0], wave.code_address(next));
            jump(target)
        }
        s_cbranch_i_fork | s_cbranch_g_fork => {
            let condition = wave.read(src[0], Type::B64)?;
            let target = match op {
                s_cbranch_i_fork => wave.code_address(label()),
                _ => wave.read(src[1], Type::B64)?,
            };
            let next = wave.code_address(next);
            jump(fork::fork(wave, condition, target, next))
        }
        s_cbranch_join => {
            let depth = wave.read(src[0], Type::B32)?;
            let next = wave.code_address(next);
            jump(fork::join(wave, depth, next))
        }
        s_barrier => Flow::Leave(Exit::Barrier(next)),
        s_sleep => Flow::Leave(Exit::Sleep(next)),
        s_trap if immediate(src[0]) & 0xff != DEBUG_TRAP => Flow::Leave(Exit::Trap(pc)),
        s_rfe_b64 | s_rfe_restore_b64 | s_sethalt | s_setkill | s_sendmsghalt => {
            return Err(Refusal::Privileged);
        }
        _ => return Ok(without_jump(wave, instruction, next)?.then_some(Flow::Next)),
    }))
}

fn without_jump(wave: &mut Wave, instruction: &Instruction, next: u64) -> Result<bool, Refusal> {
    let b = wave.b;
    let Instruction { op, dst, src, .. } = *instruction;
    match op {
        // Hints, and branches on a debugger that is never there.
        s_nop
        | s_wakeup
        | s_setprio
        | s_icache_inv
        | s_incperflevel
        | s_decperflevel
        | s_ttracedata
        | s_trap
        | s_cbranch_cdbgsys
        | s_cbranch_cdbguser
        | s_cbranch_cdbgsys_or_user
        | s_cbranch_cdbgsys_and_user => {}
        s_waitcnt => b.marker(ir::Op::Wait(immediate(src[0]) as u16)),
        s_sendmsg => match immediate(src[0]) & 15 {
            1 => _ = b.service(Service::Interrupt, wave.scalar(M0)),
            _ => return Err(Refusal::Graphics),
        },
        s_getpc_b64 => wave.write(dst[0], wave.code_address(next)),
        s_getreg_b32 => {
            let field = HardwareField::new(src[0]);
            let whole = hardware_register(wave, field.register)?;
            wave.write(dst[0], whole.field(field.offset, field.bits));
        }
        s_setreg_b32 | s_setreg_imm32_b32 => {
            let field = HardwareField::new(src[0]);
            let value = wave.read(src[1], Type::B32)?;
            let mask = (u32::MAX >> (32 - field.bits)) << field.offset;
            match field.register {
                1 => replace_bits(wave, MODE, mask, value << field.offset),
                3 => replace_bits(wave, TRAPSTS, mask, value << field.offset),
                _ => return Err(Refusal::BadOperand("a kernel cannot write that register")),
            }
        }
        s_setvskip => {
            let bit = wave.read(src[0], Type::B32)? >> wave.read(src[1], Type::B32)?;
            replace_bits(wave, MODE, Mode::VSKIP, bit << Mode::VSKIP.ilog2());
        }
        s_set_gpr_idx_on => {
            let index = wave.read(src[0], Type::B32)? & 0xff;
            replace_bits(wave, M0, 0xf0ff, index | (immediate(src[1]) << 12));
            replace_bits(wave, MODE, Mode::GPR_INDEXING, b.b32(u32::MAX));
        }
        s_set_gpr_idx_off => replace_bits(wave, MODE, Mode::GPR_INDEXING, b.b32(0)),
        s_set_gpr_idx_idx => {
            let index = wave.read(src[0], Type::B32)?;
            replace_bits(wave, M0, 0xff, index);
        }
        s_set_gpr_idx_mode => replace_bits(wave, M0, 0xf000, b.b32(immediate(src[0]) << 12)),
        _ => return Ok(false),
    }
    Ok(true)
}

fn immediate(operand: Operand) -> u32 {
    operand.constant_bits(Type::B32).unwrap_or(0) as u32
}

fn replace_bits<'b>(wave: &mut Wave<'b>, slot: u8, mask: u32, bits: Val<'b>) {
    let merged = (wave.scalar(slot) & !mask) | (bits & mask);
    wave.set_scalar(slot, merged);
}

/// What `hwreg(register, offset, bits)` encodes.
struct HardwareField {
    register: u32,
    offset: u32,
    bits: u32,
}

impl HardwareField {
    fn new(operand: Operand) -> Self {
        let code = immediate(operand);
        Self {
            register: code & 63,
            offset: code >> 6 & 31,
            bits: (code >> 11 & 31) + 1,
        }
    }
}

fn hardware_register<'b>(wave: &mut Wave<'b>, register: u32) -> Result<Val<'b>, Refusal> {
    let apertures = wave.machine.apertures;
    Ok(match register {
        1 => wave.scalar(MODE),
        // STATUS: SCC, EXECZ, VCCZ and VALID.
        2 => {
            let execz = wave.exec().equals(0).select(1 << 9, 0);
            let vccz = wave.scalar_pair(VCC).equals(0).select(1 << 10, 0);
            wave.scalar(SCC).to_b32() | execz | vccz | (1 << 16)
        }
        3 => wave.scalar(TRAPSTS),
        4 => wave.scalar(HW_ID),
        5 => wave.scalar(GPR_ALLOC),
        6 => wave.scalar(LDS_ALLOC),
        // IB_STS: the wait counters, and nothing is ever outstanding.
        7 => wave.b.b32(0),
        // SH_MEM_BASES
        15 => wave
            .b
            .b32((apertures.shared >> 48 << 16 | apertures.private >> 48) as u32),
        // The trap handler's addresses.
        16..=19 => return Err(Refusal::Privileged),
        _ => return Err(Refusal::BadOperand("there is no such hardware register")),
    })
}
