//! Data share instructions.

use super::{Address, Transfer, transpose};
use crate::Refusal;
use crate::valu::lanes;
use crate::wave::Wave;
use wavesmith_ir::scalar_slot::M0;
use wavesmith_ir::{AccessKind, AtomicOp, Space, Val};
use wavesmith_isa::{
    Features, Generation, Instruction, Modifier, Op::*, OpClass, Traits, Type, role,
};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, dst, src, .. } = *instruction;
    let mut low = wave.read(src[role::ADDRESS], Type::B32)?;
    match op {
        ds_nop => return Ok(()),
        ds_swizzle_b32 => {
            let from = lanes::swizzle_source(wave, instruction.offset() as u32);
            wave.write(dst[0], lanes::gather(wave, low, from));
            return Ok(());
        }
        ds_permute_b32 | ds_bpermute_b32 | ds_bpermute_fi_b32 => {
            let mut lane = (low + instruction.offset()) >> 2;
            if wave.machine.target.has(Features::PERMUTES_WITHIN_32) {
                lane = (lane & 31) | (wave.b.lane_id() & 32);
            }
            let moved = match op {
                ds_permute_b32 => {
                    let value = wave.read(src[role::DATA], Type::B32)?;
                    lanes::scatter(wave, value, lane)
                }
                _ => lanes::fetch(wave, src[role::DATA], lane, op == ds_bpermute_fi_b32)?.0,
            };
            wave.write(dst[0], moved);
            return Ok(());
        }
        ds_append | ds_consume => {
            count_lanes(wave, instruction);
            return Ok(());
        }
        _ if op.is(Traits::ADDS_LANE) => low = place_for_each_lane(wave, 4),
        _ => {}
    }
    let transfer = Transfer::of(wave, instruction)?;
    if op.is(Traits::DATA_IN_LDS) {
        combine_two_places(wave, instruction, transfer, low);
        return Ok(());
    }
    let mut offset = instruction.offset();
    if op == ds_condxchg32_rtn_b64 {
        (low, offset) = ((low + offset) & 0xfff8, 0);
    }
    let address = locate(wave, instruction, low);
    let [first, second] = [role::DATA, role::DATA2].map(|role| transfer.data(wave, src[role]));
    let loaded = if op.is(Traits::TWO_OFFSETS) {
        let stride = i32::from(transfer.bytes) * if op.is(Traits::STRIDE_64) { 64 } else { 1 };
        let access = |(offset, data): (Modifier, Vec<_>)| {
            let offset = instruction.modifiers.get(offset) * stride;
            address.offset(offset).access(transfer, &data)
        };
        let parts = [(Modifier::Offset0, first), (Modifier::Offset1, second)];
        // Before RDNA3, equal offsets name one address, which gets only the first value.
        let [one, other] =
            [Modifier::Offset0, Modifier::Offset1].map(|at| instruction.modifiers.get(at));
        match one == other && wave.machine.target.generation() < Generation::Gfx11 {
            true => parts
                .into_iter()
                .take(1)
                .flat_map(access)
                .collect::<Vec<_>>()
                .repeat(2),
            false => parts.into_iter().flat_map(access).collect(),
        }
    } else {
        let data = match op {
            // Each dword's top bit says whether to store the rest of it.
            ds_condxchg32_rtn_b64 => [
                first.iter().map(|dword| dword.sar(31)).collect(),
                first
                    .iter()
                    .map(|&dword| dword & dword.sar(31) & i32::MAX)
                    .collect(),
            ],
            // Unlike other atomics, these give the value to compare with first.
            _ if op.is(Traits::COMPARAND_FIRST) => [second, first],
            _ => [first, second],
        };
        address.offset(offset).access(transfer, &data.concat())
    };
    let loaded = match op.class() {
        OpClass::Transpose(_, bits) => transpose::from_lds(wave, &loaded, bits.into()),
        _ => loaded,
    };
    transfer.deliver(wave, dst[0], loaded);
    Ok(())
}

fn locate<'b>(wave: &mut Wave<'b>, instruction: &Instruction, low: Val<'b>) -> Address<'b> {
    let target = wave.machine.target;
    let address = if instruction.has(Modifier::Gds) {
        // M0 holds the base of the wave's part of GDS above its size.
        let (base, size) = (wave.scalar(M0) >> 16, wave.scalar(M0) & 0xffff);
        Address::lanes(wave, Space::Gds, (base + size).zero_extend(), base + low)
    } else if target.has(Features::LDS_LIMIT_IN_M0) {
        let limit = wave.scalar(M0).zero_extend();
        Address::lanes(wave, Space::Lds, limit, low)
    } else {
        unlimited(wave, low)
    };
    let aligns = !target.has(Features::UNALIGNED_LDS);
    Address { aligns, ..address }
}

fn unlimited<'b>(wave: &mut Wave<'b>, low: Val<'b>) -> Address<'b> {
    Address::lanes(wave, Space::Lds, wave.b.b64(u32::MAX.into()), low)
}

/// One lane adds or subtracts the number of active lanes, and all get the old count.
fn count_lanes(wave: &mut Wave, instruction: &Instruction) {
    let op = match instruction.op {
        ds_append => AtomicOp::Add,
        _ => AtomicOp::Sub,
    };
    let leader = lanes::first_active(wave);
    let mut address = locate(wave, instruction, wave.b.b32(0)).offset(instruction.offset() & !3);
    address.active = address.active & wave.b.lane_id().equals(leader);
    let count = wave.exec().count_ones();
    let old = address.access(Transfer::plain(AccessKind::Atomic(op), 4), &[count]);
    wave.write(instruction.dst[0], old[0].read_lane(leader));
}

/// A `src2` instruction takes its data from memory, a signed number of dwords from its destination.
/// That distance is in the offset, or, if the offset's top bit is set, above each lane's address.
fn combine_two_places<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    transfer: Transfer,
    low: Val<'b>,
) {
    let offset = low.like(instruction.offset());
    let per_lane = offset.bit(15);
    let distance = per_lane.select(low.sar(17), offset.signed_field(0, 15)) << 2;
    let address = locate(wave, instruction, per_lane.select(low & 0x1_ffff, low));
    let address = Address {
        aligns: true,
        ..address
    };
    let source = Address {
        low: address.low + distance,
        ..address
    };
    let data = source.access(Transfer::plain(AccessKind::Load, transfer.bytes), &[]);
    address.access(transfer, &data);
}

/// The `lds_direct` operand. M0 holds its address, and above that its size and signedness.
pub(crate) fn read_directly<'b>(wave: &mut Wave<'b>) -> Val<'b> {
    let m0 = wave.scalar(M0);
    let dword = unlimited(wave, m0 & 0xfffc).access(Transfer::plain(AccessKind::Load, 4), &[])[0];
    let spare = m0.like(32) - (m0.like(8) << m0.field(16, 2).min_u(2));
    let raised = dword << spare;
    m0.bit(18).select(raised.sar(spare), raised >> spare)
}

fn place_for_each_lane<'b>(wave: &mut Wave<'b>, bytes: u32) -> Val<'b> {
    let reach = wave
        .machine
        .target
        .processor
        .lds_bytes
        .max(64 << 10)
        .next_power_of_two();
    (wave.scalar(M0) & (reach - 1)) + wave.b.lane_id() * bytes
}

/// The dwords that take a register's place in an instruction with the `lds` modifier.
pub(super) fn in_place_of_register<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    kind: AccessKind,
    data: &[Val<'b>],
) -> Vec<Val<'b>> {
    let bytes = 4 * data.len().max(1) as u8;
    let low = place_for_each_lane(wave, bytes.next_power_of_two().into());
    let address = unlimited(wave, low).offset(instruction.offset());
    address.access(Transfer::plain(kind, bytes), data)
}

/// Finishes an instruction that may have the `lds` modifier.
pub(super) fn deliver_to_register_or_lds<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    transfer: Transfer,
    loaded: Vec<Val<'b>>,
) {
    let goes_to_lds = instruction.has(Modifier::Lds) || instruction.op.is(Traits::ONLY_TO_LDS);
    match goes_to_lds && !loaded.is_empty() {
        true => _ = in_place_of_register(wave, instruction, AccessKind::Store, &loaded),
        false => transfer.deliver(wave, instruction.dst[0], loaded),
    }
}
