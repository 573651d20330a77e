//! Scalar memory.

use super::buffer::Resource;
use super::{Address, Transfer, order_coherent_load};
use crate::Refusal;
use crate::wave::Wave;
use wavesmith_ir::Service;
use wavesmith_isa::{Instruction, Op::*, Type, role};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, dst, src, .. } = *instruction;
    match op {
        // Where scalar loads have no `glc`, this is how a wave reads what others write.
        s_dcache_inv | s_dcache_inv_vol => {
            wave.b.marker(wavesmith_ir::Op::Fence);
            return Ok(());
        }
        // There are no caches to manage.
        s_dcache_wb | s_dcache_wb_vol | s_dcache_discard | s_dcache_discard_x2 | s_atc_probe
        | s_atc_probe_buffer => return Ok(()),
        s_memtime | s_memrealtime => {
            // The shader clock's rate is nominal.
            let megahertz = if op == s_memtime {
                1000
            } else {
                wavesmith_isa::REALTIME_MEGAHERTZ
            };
            wave.write(dst[0], wave.b.service(Service::Clock { megahertz }, 0));
            return Ok(());
        }
        _ => {}
    }
    let transfer = Transfer::of(wave, instruction)?;
    let mut offset = wave.read(src[role::SCALAR_OFFSET], Type::B32)?;
    if op.name().starts_with("s_scratch") {
        offset = offset << 6;
    }
    let data = transfer.data(wave, src[role::DATA]);
    // Each part of an address loses its two low bits.
    let (offset, constant) = (offset & !3, instruction.offset() & !3);
    let loaded = if op.src_types()[role::ADDRESS] == Type::B128 {
        let resource = Resource::read(wave, src[role::ADDRESS])?;
        let size = resource.records() * resource.stride().max_u(1);
        let address = Address::uniform((resource.base() & !3) + offset.zero_extend());
        order_coherent_load(wave, instruction);
        transfer.by_dword(&data, |dword| Address {
            in_range: (offset + (constant + dword)).lt_u(size),
            ..address.offset(constant + dword)
        })
    } else {
        let base = wave.read(src[role::ADDRESS], Type::B64)?;
        let address = Address::uniform((base & !3) + offset.zero_extend());
        order_coherent_load(wave, instruction);
        address.offset(constant).access(transfer, &data)
    };
    transfer.deliver(wave, dst[0], loaded);
    Ok(())
}
