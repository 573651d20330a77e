//! Data share instructions.

use super::{Address, Transfer};
use crate::Refusal;
use crate::valu::lanes;
use crate::wave::Wave;
use wavesmith_ir::scalar_slot::M0;
use wavesmith_ir::{AccessKind, AtomicOp, Space, Val};
use wavesmith_isa::{Features, Instruction, Modifier, Op::*, Traits, Type, role};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, dst, src, .. } = *instruction;
    let mut low = wave.read(src[role::ADDRESS], Type::B32)?;
    match op {
        ds_nop => return Ok(()),
        ds_swizzle_b32 => {
            let from = lanes::swizzle_source(wave.b.lane_id(), instruction.offset() as u32);
            wave.write(dst[0], lanes::gather(wave, low, from));
            return Ok(());
        }
        ds_permute_b32 | ds_bpermute_b32 => {
            let value = wave.read(src[role::DATA], Type::B32)?;
            let lane = (low + instruction.offset()) >> 2;
            let moved = match op {
                ds_permute_b32 => lanes::scatter(wave, value, lane),
                _ => lanes::gather(wave, value, lane),
            };
            wave.write(dst[0], moved);
            return Ok(());
        }
        ds_read_addtid_b32 | ds_write_addtid_b32 => low = dword_for_each_lane(wave),
        _ => {}
    }
    let transfer = Transfer::of(instruction)?;
    let address = match instruction.has(Modifier::Gds) {
        true => gds(wave, low),
        false => lds(wave, low),
    };
    let [first, second] = [role::DATA, role::DATA2].map(|role| transfer.data(wave, src[role]));
    let loaded = if op.is(Traits::TWO_OFFSETS) {
        let stride = i32::from(transfer.bytes) * if op.name().contains("st64") { 64 } else { 1 };
        let access = |(offset, data): (Modifier, Vec<_>)| {
            let offset = instruction.modifiers.get(offset) * stride;
            address.offset(offset).access(transfer, &data)
        };
        let parts = [(Modifier::Offset0, first), (Modifier::Offset1, second)];
        parts.into_iter().flat_map(access).collect()
    } else {
        // Unlike other atomics, these give the value to compare with first.
        let data = match transfer.kind {
            AccessKind::Atomic(AtomicOp::CompareSwap | AtomicOp::FloatCompareSwap) => {
                [second, first]
            }
            _ => [first, second],
        };
        address
            .offset(instruction.offset())
            .access(transfer, &data.concat())
    };
    transfer.deliver(wave, dst[0], loaded)
}

fn lds<'b>(wave: &mut Wave<'b>, low: Val<'b>) -> Address<'b> {
    let limit = match wave.machine.target.has(Features::LDS_LIMIT_IN_M0) {
        true => wave.scalar(M0),
        false => wave.b.b32(u32::MAX),
    };
    Address::lanes(wave, Space::Lds, limit.zero_extend(), low)
}

/// M0 holds the base of the wave's part of GDS above its size.
fn gds<'b>(wave: &mut Wave<'b>, low: Val<'b>) -> Address<'b> {
    let (base, size) = (wave.scalar(M0) >> 16, wave.scalar(M0) & 0xffff);
    Address::lanes(wave, Space::Gds, (base + size).zero_extend(), base + low)
}

fn dword_for_each_lane<'b>(wave: &mut Wave<'b>) -> Val<'b> {
    (wave.scalar(M0) & 0xffff) + (wave.b.lane_id() << 2)
}

/// Finishes an instruction that may have the `lds` modifier.
pub(super) fn deliver_to_register_or_lds<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    transfer: Transfer,
    loaded: Vec<Val<'b>>,
) -> Result<(), Refusal> {
    if !instruction.has(Modifier::Lds) || loaded.len() != 1 {
        return transfer.deliver(wave, instruction.dst[0], loaded);
    }
    let store = Transfer {
        kind: AccessKind::Store,
        bytes: 4,
        ..transfer
    };
    let low = dword_for_each_lane(wave);
    let address = Address::lanes(wave, Space::Lds, wave.b.b64(u32::MAX.into()), low);
    address.offset(instruction.offset()).access(store, &loaded);
    Ok(())
}
