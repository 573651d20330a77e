//! Flat, global and scratch instructions.

use super::{Address, Transfer, lds, order_coherent_load};
use crate::Refusal;
use crate::wave::Wave;
use wavesmith_ir::Space;
use wavesmith_ir::scalar_slot::FLAT_SCRATCH;
use wavesmith_isa::{Format, Instruction, Operand, Type, role};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, src, .. } = *instruction;
    let (vector, scalar) = (src[role::ADDRESS], src[role::SCALAR_BASE]);
    let transfer = Transfer::of(wave, instruction)?;
    let data = transfer.data(wave, src[role::DATA]);
    let loaded = if op.format() == Format::Scratch {
        let offset = wave.read(vector, Type::B32)? + wave.read(scalar, Type::B32)?;
        let base = wave.scalar_pair(FLAT_SCRATCH);
        let (lane, lanes) = (wave.b.lane_id(), wave.b.wave_lanes());
        order_coherent_load(wave, instruction);
        transfer.by_dword(&data, |dword| {
            let offset = offset + (instruction.offset() + dword);
            let interleaved = (offset & !3) * lanes + (offset & 3) + (lane << 2);
            Address::lanes(wave, Space::Buffer, base, interleaved)
        })
    } else {
        let space = match op.format() {
            Format::Flat => Space::Flat,
            _ => Space::Global,
        };
        let address = if scalar == Operand::None {
            let address = wave.read(vector, Type::B64)?;
            Address::wide(wave, space, wave.b.b64(0), address)
        } else {
            let (base, low) = (wave.read(scalar, Type::B64)?, wave.read(vector, Type::B32)?);
            Address::lanes(wave, space, base, low)
        };
        order_coherent_load(wave, instruction);
        address.offset(instruction.offset()).access(transfer, &data)
    };
    lds::deliver_to_register_or_lds(wave, instruction, transfer, loaded);
    Ok(())
}
