//! Scalar memory.

use super::buffer::Resource;
use super::{Address, Transfer, order_coherent_load};
use crate::wave::Wave;
use crate::{Refusal, hardware_register};
use wavesmith_ir::scalar_slot::HW_ID;
use wavesmith_isa::{Instruction, Op::*, Traits, Type, role};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, dst, src, .. } = *instruction;
    match op {
        // Where scalar loads have no `glc`, this is how a wave reads what others write.
        s_dcache_inv | s_dcache_inv_vol | s_gl1_inv => {
            wave.b.marker(wavesmith_ir::Op::Fence);
            return Ok(());
        }
        // There are no caches to manage.
        s_dcache_wb | s_dcache_wb_vol | s_dcache_discard | s_dcache_discard_x2 | s_atc_probe
        | s_atc_probe_buffer => return Ok(()),
        _ if op.is(Traits::PREFETCHES) => return Ok(()),
        s_memtime | s_memrealtime | s_get_waveid_in_workgroup => {
            let value = match op {
                s_memtime => hardware_register::shader_time(wave),
                s_memrealtime => hardware_register::real_time(wave),
                _ => wave.scalar(HW_ID),
            };
            wave.write(dst[0], value);
            return Ok(());
        }
        _ => {}
    }
    let transfer = Transfer::of(wave, instruction)?;
    let mut offset = wave.read(src[role::SCALAR_OFFSET], Type::B32)?;
    if op.is(Traits::SCALAR_SCRATCH) {
        offset = offset << 6;
    }
    let data = transfer.data(wave, src[role::DATA]);
    // Each part of an address loses the bits below the size of an element.
    let aligned = !(i32::from(transfer.bytes.min(4)) - 1);
    let (offset, constant) = (offset & aligned, instruction.offset() & aligned);
    let resource = match op.src_types()[role::ADDRESS] {
        Type::B128 => Some(Resource::read(wave, src[role::ADDRESS])?),
        _ => None,
    };
    let base = match resource {
        Some(resource) => resource.base(),
        None => wave.read(src[role::ADDRESS], Type::B64)?,
    };
    let start = (base & aligned) + offset.zero_extend();
    let in_range = |byte: i32| match resource {
        Some(resource) => {
            (offset + (constant + byte)).lt_u(resource.records() * resource.stride().max_u(1))
        }
        None => start.builder().bool(true),
    };
    order_coherent_load(wave, instruction);
    let loaded = if transfer.bytes < 4 {
        // Back ends load whole dwords.
        let start = start + constant;
        let address = Address {
            in_range: in_range(0),
            ..Address::uniform(start & !3)
        };
        let dword = address.access(Transfer::plain(transfer.kind, 4), &[])[0];
        vec![(dword >> (start.low() << 3)).field(0, 8 * u32::from(transfer.bytes))]
    } else if resource.is_some() {
        transfer.by_dword(&data, |byte| Address {
            in_range: in_range(byte),
            ..Address::uniform(start).offset(constant + byte)
        })
    } else {
        Address::uniform(start)
            .offset(constant)
            .access(transfer, &data)
    };
    transfer.deliver(wave, dst[0], loaded);
    Ok(())
}
