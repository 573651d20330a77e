//! Branches, calls, barriers, waits and messages.

use crate::hardware_register::{self, replace_bits};
use crate::mode::Mode;
use crate::trace::Flow;
use crate::wave::Wave;
use crate::{Refusal, fork};
use wavesmith_ir::scalar_slot::{EXEC, HW_ID, M0, MODE, SCC};
use wavesmith_ir::{self as ir, Exit, Service, Val};
use wavesmith_isa::{Generation, Instruction, Op::*, OpClass, Operand, Type};

/// The trap that `llvm.debugtrap` raises. With no debugger attached, the wave goes on.
const DEBUG_TRAP: u32 = 3;
const GROUP_BARRIER: i16 = -1;

const MSG_INTERRUPT: u32 = 1;
const MSG_DEALLOC_VGPRS: u32 = 3;
const MSG_RTN_GET_REALTIME: u32 = 131;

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
        s_cbranch_vccz => branch(wave.vcc().equals(0)),
        s_cbranch_vccnz => branch(wave.vcc().differs(0)),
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
        s_subvector_loop_begin => {
            let (low, high) = (wave.scalar(EXEC), wave.scalar(EXEC + 1));
            let (is_empty, old) = ((low | high).equals(0), wave.read(dst[0], Type::B32)?);
            wave.write(
                dst[0],
                low.equals(0).select(is_empty.select(old, low), high),
            );
            wave.set_scalar(EXEC + 1, low.equals(0).select(high, 0));
            branch(is_empty)
        }
        s_subvector_loop_end => {
            let (low, high) = (wave.scalar(EXEC), wave.scalar(EXEC + 1));
            let saved = wave.read(dst[0], Type::B32)?;
            let repeats = high.equals(0) & saved.differs(0);
            wave.write(dst[0], repeats.select(low, saved));
            let low = high.equals(0).select(repeats.select(0, low), saved);
            wave.set_scalar(EXEC, low.pack(repeats.select(saved, high)));
            branch(repeats)
        }
        // A split barrier's wave counts as having arrived once it waits.
        s_barrier_wait if immediate(src[0]) as i16 != GROUP_BARRIER => Flow::Next,
        s_barrier | s_barrier_wait => Flow::Leave(Exit::Barrier(next)),
        s_sleep | s_sleep_var => Flow::Leave(Exit::Sleep(next)),
        s_code_end => return Err(Refusal::Forbidden),
        s_get_barrier_state | s_barrier_init | s_barrier_join | s_barrier_leave | s_alloc_vgpr => {
            return Err(Refusal::Undefined);
        }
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
        | s_cbranch_cdbgsys_and_user
        | s_ttracedata_imm
        | s_version
        | s_clause
        | s_inst_prefetch
        | s_delay_alu
        | s_waitcnt_depctr
        | s_barrier_signal => {}
        s_barrier_signal_isfirst => {
            let is_first = wave.scalar(HW_ID).equals(0);
            wave.set_scalar(SCC, is_first);
        }
        // From RDNA on, stores have a counter of their own.
        s_waitcnt_vscnt | s_wait_storecnt | s_wait_storecnt_dscnt => b.marker(ir::Op::Wait(0)),
        _ if op != s_waitcnt && op.class() == OpClass::Wait => {}
        s_waitcnt => b.marker(ir::Op::Wait(immediate(src[0]) as u16)),
        s_sendmsg => match immediate(src[0]) & 15 {
            MSG_INTERRUPT => _ = b.service(Service::Interrupt, wave.scalar(M0)),
            MSG_DEALLOC_VGPRS if wave.machine.target.generation() >= Generation::Gfx11 => {}
            _ => return Err(Refusal::Graphics),
        },
        s_sendmsg_rtn_b32 | s_sendmsg_rtn_b64 => {
            if immediate(src[0]) != MSG_RTN_GET_REALTIME {
                return Err(Refusal::Privileged);
            }
            let time = hardware_register::real_time(wave);
            wave.write(
                dst[0],
                if op == s_sendmsg_rtn_b32 {
                    time.low()
                } else {
                    time
                },
            );
        }
        s_getpc_b64 => wave.write(dst[0], wave.code_address(next)),
        s_getreg_b32 => {
            let value = hardware_register::read(wave, immediate(src[0]))?;
            wave.write(dst[0], value);
        }
        s_setreg_b32 | s_setreg_imm32_b32 => {
            let value = wave.read(src[1], Type::B32)?;
            hardware_register::write(wave, immediate(src[0]), value)?;
        }
        s_round_mode => replace_bits(wave, MODE, 0x0f, b.b32(immediate(src[0]))),
        s_denorm_mode => replace_bits(wave, MODE, 0xf0, b.b32(immediate(src[0]) << 4)),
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
