//! What `s_getreg` and `s_setreg` reach, and the clocks.

use crate::Refusal;
use crate::wave::Wave;
use wavesmith_ir::scalar_slot::{FLAT_SCRATCH, GPR_ALLOC, HW_ID, LDS_ALLOC, MODE, SCC, TRAPSTS};
use wavesmith_ir::{Service, Val};
use wavesmith_isa::{Features, REALTIME_MEGAHERTZ, hardware_register_name};

/// What `hwreg(register, offset, bits)` encodes.
struct Field {
    register: &'static str,
    offset: u32,
    bits: u32,
}

impl Field {
    fn new(wave: &Wave, code: u32) -> Result<Self, Refusal> {
        let register = hardware_register_name(wave.machine.target, code & 63);
        Ok(Self {
            register: register.ok_or(Refusal::BadOperand("there is no such hardware register"))?,
            offset: code >> 6 & 31,
            bits: (code >> 11 & 31) + 1,
        })
    }

    /// The slot of a register that holds what a kernel writes to it.
    fn writable_slot(&self) -> Option<u8> {
        Some(match self.register {
            "MODE" => MODE,
            "TRAPSTS" | "EXCP_FLAG_USER" => TRAPSTS,
            "FLAT_SCR_LO" | "SCRATCH_BASE_LO" => FLAT_SCRATCH,
            "FLAT_SCR_HI" | "SCRATCH_BASE_HI" => FLAT_SCRATCH + 1,
            _ => return None,
        })
    }
}

pub(crate) fn read<'b>(wave: &mut Wave<'b>, code: u32) -> Result<Val<'b>, Refusal> {
    let (field, apertures) = (Field::new(wave, code)?, wave.machine.apertures);
    let whole = match (field.register, field.writable_slot()) {
        (_, Some(slot)) => wave.scalar(slot),
        // SCC, EXECZ, VCCZ and VALID.
        ("STATUS", _) => {
            let execz = wave.exec().equals(0).select(1 << 9, 0);
            let vccz = wave.vcc().equals(0).select(1 << 10, 0);
            let has_scc = !wave.machine.target.has(Features::FIXED_IEEE_MODE);
            (wave.scalar(SCC) & wave.b.bool(has_scc)).to_b32() | execz | vccz | (1 << 16)
        }
        ("STATE_PRIV", _) => wave.scalar(SCC).select(1 << 9, 0),
        ("HW_ID" | "HW_ID1", _) => wave.scalar(HW_ID),
        ("GPR_ALLOC", _) => wave.scalar(GPR_ALLOC),
        ("LDS_ALLOC", _) => wave.scalar(LDS_ALLOC),
        // IB_STS has the wait counters, and nothing is ever outstanding.
        ("IB_STS" | "HW_ID2" | "XCC_ID" | "SCHED_MODE" | "TRAP_CTRL", _) => wave.b.b32(0),
        ("SH_MEM_BASES", _) => {
            let bases = apertures.shared >> 48 << 16 | apertures.private >> 48;
            wave.b.b32(bases as u32)
        }
        ("SHADER_CYCLES", _) => shader_time(wave).low().field(0, 20),
        ("SHADER_CYCLES_LO", _) => shader_time(wave).low(),
        ("SHADER_CYCLES_HI", _) => shader_time(wave).high(),
        _ => return Err(Refusal::Privileged),
    };
    Ok(whole.field(field.offset, field.bits))
}

pub(crate) fn write<'b>(wave: &mut Wave<'b>, code: u32, value: Val<'b>) -> Result<(), Refusal> {
    let field = Field::new(wave, code)?;
    let mask = (u32::MAX >> (32 - field.bits)) << field.offset;
    match field.writable_slot() {
        Some(slot) => replace_bits(wave, slot, mask, value << field.offset),
        // It only changes which dependences the hardware tracks.
        None if field.register == "SCHED_MODE" => {}
        None => return Err(Refusal::BadOperand("a kernel cannot write that register")),
    }
    Ok(())
}

pub(crate) fn replace_bits<'b>(wave: &mut Wave<'b>, slot: u8, mask: u32, bits: Val<'b>) {
    let merged = (wave.scalar(slot) & !mask) | (bits & mask);
    wave.set_scalar(slot, merged);
}

/// Its rate is nominal.
pub(crate) fn shader_time<'b>(wave: &Wave<'b>) -> Val<'b> {
    wave.b.service(Service::Clock { megahertz: 1000 }, 0)
}

pub(crate) fn real_time<'b>(wave: &Wave<'b>) -> Val<'b> {
    let megahertz = REALTIME_MEGAHERTZ;
    wave.b.service(Service::Clock { megahertz }, 0)
}
