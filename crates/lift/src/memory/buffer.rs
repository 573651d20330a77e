//! Buffer instructions, which address memory through a resource descriptor.

use super::{Address, Transfer, lds, order_coherent_load};
use crate::Refusal;
use crate::wave::Wave;
use wavesmith_ir::{Space, Val};
use wavesmith_isa::{Features, Instruction, Modifier, Op::*, Operand, Type, role};

/// The four dwords of a buffer resource descriptor.
#[derive(Clone, Copy)]
pub(super) struct Resource<'b>([Val<'b>; 4]);

impl<'b> Resource<'b> {
    pub fn read(wave: &mut Wave<'b>, operand: Operand) -> Result<Self, Refusal> {
        let dwords = wave.read_dwords(operand).try_into();
        dwords
            .map(Self)
            .map_err(|_| Refusal::BadOperand("a buffer resource is four SGPRs"))
    }

    pub fn base(self) -> Val<'b> {
        self.0[0].pack(self.0[1] & 0xffff)
    }

    pub fn stride(self) -> Val<'b> {
        self.0[1].field(16, 14)
    }

    pub fn records(self) -> Val<'b> {
        self.0[2]
    }

    fn swizzles(self) -> Val<'b> {
        self.0[1].bit(31)
    }

    fn adds_lane(self) -> Val<'b> {
        self.0[3].bit(23)
    }
}

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, src, .. } = *instruction;
    match op {
        // There are no caches to manage.
        buffer_wbinvl1 | buffer_wbinvl1_vol | buffer_wbinvl1_sc => return Ok(()),
        buffer_store_lds_dword => return Err(Refusal::Undefined),
        _ if instruction.has(Modifier::Tfe) => return Err(Refusal::Graphics),
        _ => {}
    }
    let transfer = Transfer::of(instruction)?;
    let resource = Resource::read(wave, src[role::RESOURCE])?;
    let scalar_offset = wave.read(src[role::SCALAR_OFFSET], Type::B32)?;
    let data = transfer.data(wave, src[role::DATA]);
    let loaded = if instruction.has(Modifier::Addr64) {
        let address = wave.read(src[role::ADDRESS], Type::B64)?;
        let base = resource.base() + scalar_offset.zero_extend();
        let address = Address::wide(wave, Space::Global, base, address);
        order_coherent_load(wave, instruction);
        address.offset(instruction.offset()).access(transfer, &data)
    } else {
        let mut registers = wave.read_dwords(src[role::ADDRESS]).into_iter();
        let [index, offset] = [Modifier::Idxen, Modifier::Offen]
            .map(|enable| instruction.has(enable).then(|| registers.next()).flatten());
        let offset = offset.unwrap_or(wave.b.b32(0));
        order_coherent_load(wave, instruction);
        transfer.by_dword(&data, |dword| {
            let offset = offset + (instruction.offset() + dword);
            locate(wave, resource, index, offset, scalar_offset)
        })
    };
    lds::deliver_to_register_or_lds(wave, instruction, transfer, loaded)
}

/// A linear buffer is a swizzled one whose runs have one record and whose elements are bytes, so
/// one formula serves both.
fn locate<'b>(
    wave: &mut Wave<'b>,
    resource: Resource<'b>,
    given_index: Option<Val<'b>>,
    offset: Val<'b>,
    scalar_offset: Val<'b>,
) -> Address<'b> {
    let b = wave.b;
    let is_gfx9 = wave.machine.target.has(Features::GFX9_BUFFERS);
    let (swizzles, adds_lane, stride) =
        (resource.swizzles(), resource.adds_lane(), resource.stride());
    let index = given_index.unwrap_or(b.b32(0)) + (b.lane_id() & adds_lane.select(-1, 0));

    let element_log = if is_gfx9 {
        b.b32(2)
    } else {
        resource.0[3].field(19, 2) + 1
    };
    let element_log = swizzles.select(element_log, 0);
    let run_log = swizzles.select(resource.0[3].field(21, 2) + 3, 0);
    let [element_mask, run_mask] = [element_log, run_log].map(|log| (b.b32(1) << log) - 1);
    let of_index = (index & !run_mask) * stride + ((index & run_mask) << element_log);
    let of_offset = ((offset & !element_mask) << run_log) + (offset & element_mask);

    let records = resource.records();
    let is_indexed = b.bool(given_index.is_some());
    let is_scratch = adds_lane & !is_indexed;
    let in_range = if is_gfx9 {
        (is_indexed & stride.differs(0)).select(index.lt_u(records), offset.lt_u(records))
    } else {
        let in_bytes = offset.lt_u(records - scalar_offset.min_u(records));
        let in_record = index.lt_u(records) & (!is_indexed | offset.lt_u(stride));
        stride.equals(0).select(in_bytes, in_record)
    };
    let base = resource.base() + scalar_offset.zero_extend();
    Address {
        in_range: in_range | is_scratch,
        ..Address::lanes(wave, Space::Buffer, base, of_index + of_offset)
    }
}
