//! Flat, global and scratch instructions.

use super::{Address, Transfer, lds, order_coherent_load, transpose};
use crate::Refusal;
use crate::wave::Wave;
use wavesmith_ir::scalar_slot::{FLAT_SCRATCH, M0};
use wavesmith_ir::{self as ir, AccessKind, Space, Val};
use wavesmith_isa::{Format, Instruction, Modifier, Op::*, OpClass, Operand, Traits, Type, role};

const DEVICE_SCOPE: i32 = 2;

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, dst, src, .. } = *instruction;
    match op {
        // A wave needs no fence to see its own group's writes.
        global_inv if instruction.modifiers.get(Modifier::Scope) < DEVICE_SCOPE => return Ok(()),
        // There are no caches, but these are how a wave releases and acquires.
        global_inv | global_wb | global_wbinv => {
            wave.b.marker(ir::Op::Fence);
            return Ok(());
        }
        global_atomic_ordered_add_b64 => return Err(Refusal::OrderedWaves),
        _ => {}
    }
    let place = Location::read(wave, instruction)?;
    if op.class() == OpClass::RegisterBlock {
        move_block(wave, instruction, place);
        return Ok(());
    }
    let transfer = Transfer::of(wave, instruction)?;
    let data = transfer.data(wave, src[role::DATA]);
    order_coherent_load(wave, instruction);
    if let OpClass::Transpose(_, bits) = op.class() {
        let loaded = transpose::from_global(wave, place.address(0), transfer, bits.into());
        wave.write_dwords(dst[0], &loaded);
        return Ok(());
    }
    let loaded = match place {
        Location::Scratch(_) => transfer.by_dword(&data, |byte| place.address(byte)),
        Location::Linear(address) => address.access(transfer, &data),
    };
    lds::deliver_to_register_or_lds(wave, instruction, transfer, loaded);
    Ok(())
}

/// What each lane of an instruction addresses.
#[derive(Clone, Copy)]
enum Location<'b> {
    Linear(Address<'b>),
    /// `low` is the offset in the lane's own part of scratch memory.
    Scratch(Address<'b>),
}

impl<'b> Location<'b> {
    fn read(wave: &mut Wave<'b>, instruction: &Instruction) -> Result<Self, Refusal> {
        let Instruction { op, src, .. } = *instruction;
        let (vector, scalar) = (src[role::ADDRESS], src[role::SCALAR_BASE]);
        let space = match op.format() {
            Format::Scratch => {
                let offset = wave.read(vector, Type::B32)? + wave.read(scalar, Type::B32)?;
                let (base, offset) = (
                    wave.scalar_pair(FLAT_SCRATCH),
                    offset + instruction.offset(),
                );
                return Ok(Self::Scratch(Address::lanes(
                    wave,
                    Space::Buffer,
                    base,
                    offset,
                )));
            }
            Format::Flat => Space::Flat,
            _ => Space::Global,
        };
        let address = if op.is(Traits::ADDS_LANE) {
            let base = wave.read(scalar, Type::B64)?;
            Address::lanes(wave, space, base, wave.b.lane_id() << 2)
        } else if scalar == Operand::None {
            let address = wave.read(vector, Type::B64)?;
            Address::wide(wave, space, wave.b.b64(0), address)
        } else {
            let (base, low) = (wave.read(scalar, Type::B64)?, wave.read(vector, Type::B32)?);
            Address::lanes(wave, space, base, low)
        };
        Ok(Self::Linear(address.offset(instruction.offset())))
    }

    /// Where the dword at `byte` lies.
    fn address(self, byte: i32) -> Address<'b> {
        match self {
            Self::Linear(address) => address.offset(byte),
            Self::Scratch(address) => {
                let (offset, b) = (address.low + byte, address.low.builder());
                let low = (offset & !3) * b.wave_lanes() + (offset & 3) + (b.lane_id() << 2);
                Address { low, ..address }
            }
        }
    }
}

/// Moves those of 32 registers whose bits are set in M0.
fn move_block<'b>(wave: &mut Wave<'b>, instruction: &Instruction, place: Location<'b>) {
    let (kind, registers) = match instruction.op.is(Traits::STORES) {
        true => (AccessKind::Store, instruction.src[role::DATA]),
        false => (AccessKind::Load, instruction.dst[0]),
    };
    let m0 = wave.scalar(M0);
    order_coherent_load(wave, instruction);
    let access = |(number, old): (u32, Val<'b>)| {
        let mut address = place.address(4 * number as i32);
        address.active = address.active & m0.bit(number);
        let loaded = address.access(Transfer::plain(kind, 4), &[old]).pop();
        loaded.map(|new| m0.bit(number).select(new, old))
    };
    let loaded: Vec<_> = (0..)
        .zip(wave.read_dwords(registers))
        .filter_map(access)
        .collect();
    wave.write_dwords(instruction.dst[0], &loaded);
}
