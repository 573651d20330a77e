//! Buffers: parts of global memory whose bounds the hardware checks.

use super::abilities::GlobalAccess;
use super::global::Address;
use crate::failure::{Result, fail};
use crate::formula::{Formula, Sum};
use crate::program::{Program, When};
use crate::types::{Data, Type};
use crate::value::{Base, Held, MemoryPlace, Value};
use wavesmith_asm::dialect::Operator;
use wavesmith_isa::{Modifier, Op};

/// The highest constant offset that every family's buffer instructions have.
pub const BUFFER_OFFSET: i64 = 0xfff;
/// The bits of a descriptor's second dword that belong to the address. The stride above them is zero.
const ADDRESS_HIGH_BITS: i64 = 0xffff;

impl Program {
    /// `bound BUFFER, PLACE, COUNT`
    pub(super) fn bound(&mut self, buffer: Held, first: &Value, count: &Value) -> Result {
        let (Type::Buffer(element), None, false) = (buffer.ty, buffer.stride, buffer.is_vector())
        else {
            return Value::from(buffer).mismatch("a scalar of a type such as `buffer f32`");
        };
        let bytes = Formula::operate(
            Operator::Multiply,
            Formula::of_integer(count)?,
            Formula::Integer(element.size().into()),
        )?;
        self.mov(buffer.part(2, 1), &bytes.into())?;
        let first = self.place_of(first)?;
        self.global_address_of(buffer.part(0, 2), &first)?;
        let high = buffer.part(1, 1);
        self.emit_scalar(Op::s_and_b32, high, [high.into(), ADDRESS_HIGH_BITS.into()])?;
        self.mov(buffer.part(3, 1), &self.abilities.buffer_format.into())
    }

    /// `reach` is how much the caller will add to the offset. `None` leaves none in the instruction.
    pub(super) fn buffer_address(
        &mut self,
        buffer: Held,
        place: &MemoryPlace,
        reach: Option<i64>,
    ) -> Result<Address> {
        let mut bytes = match &place.index {
            Some(index) if index.data.size() != 4 => return fail("a buffer's index has 32 bits"),
            Some(index) => index.clone().times(place.scale()),
            None => Sum::of(&Formula::Integer(0), Data::U32),
        };
        let fits = reach.is_some_and(|reach| (0..=BUFFER_OFFSET - reach).contains(&place.offset));
        let offset = if fits { place.offset } else { 0 };
        bytes.constant = bytes.constant.wrapping_add(place.offset - offset);
        let bytes = self.operand(&bytes.into(), Data::U32)?;
        Ok(Address {
            access: GlobalAccess::Buffer,
            vector: Some(self.in_vgprs(&bytes, Data::U32)?),
            scalar: Some(buffer),
            offset,
            buffer_mode: Modifier::Offen,
            no_scalar_offset: self.no_scalar_offset(),
        })
    }

    /// `fill LDS_PLACE, BUFFER_PLACE`: the lanes' dwords go to LDS one after the other.
    pub(super) fn fill(&mut self, to: &Value, from: &Value) -> Result {
        let (to, from) = (self.place_of(to)?, self.place_of(from)?);
        let (Base::Lds(start), Some(buffer)) = (&to.base, from.buffer()) else {
            return fail("expected a place in an LDS array, and then one in a buffer");
        };
        if !self.abilities.can_fill_lds {
            return fail(format!(
                "{} cannot load straight to LDS; `load` and then `store`",
                self.target
            ));
        }
        let first = i64::from(*start) + to.offset;
        let (mut address, reached) = match &to.index {
            Some(index) => (index.clone().times(to.scale()), to.lds_range()),
            None => {
                let (first, bytes) = (first as u32, 4 * self.target.wave_lanes);
                (
                    Sum::of(&Formula::Integer(0), Data::U32),
                    Some(first..first.saturating_add(bytes)),
                )
            }
        };
        address.constant = address.constant.wrapping_add(first);
        let address = Formula::from(address);
        if !address.is_uniform() {
            return fail(
                "the place in LDS is that of the wave's first lane, so it must be the same in all lanes",
            );
        }
        let (source, address) = (
            self.buffer_address(buffer, &from, None)?,
            self.operand(&address, Data::U32)?,
        );
        self.emit(Op::s_mov_b32, &[self.scratch_m0(), address])?;
        let (op, operands, mut modifiers) =
            source.instruction([Op::buffer_load_dword; 3], None, None);
        modifiers.push((Modifier::Lds, 1));
        self.emit_with(op, &operands, &modifiers)?.lds = reached;
        self.open_lds(When::LdsIsUsed)
    }
}
