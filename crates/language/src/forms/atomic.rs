//! Atomic operations, in LDS and in global memory.

use super::abilities::GlobalAccess;
use super::global::GlobalOps;
use super::memory::{offset_modifier, pieces};
use crate::failure::{Result, fail};
use crate::program::{Program, When};
use crate::types::{Class, Data, Space, Type};
use crate::value::{Base, Held, MemoryPlace, Value};
use wavesmith_flow::File;
use wavesmith_isa::Op;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Atomic {
    Add,
    Subtract,
    And,
    Or,
    Xor,
    Min,
    Max,
    Swap,
    CompareSwap,
}

#[rustfmt::skip]
impl Atomic {
    fn in_global(self, element: Data) -> GlobalOps {
        use Op::*;
        let is_signed = element.class == Class::Signed;
        let by_width = match self {
            Self::Add => [[global_atomic_add, flat_atomic_add, buffer_atomic_add], [global_atomic_add_x2, flat_atomic_add_x2, buffer_atomic_add_x2]],
            Self::Subtract => [[global_atomic_sub, flat_atomic_sub, buffer_atomic_sub], [global_atomic_sub_x2, flat_atomic_sub_x2, buffer_atomic_sub_x2]],
            Self::And => [[global_atomic_and, flat_atomic_and, buffer_atomic_and], [global_atomic_and_x2, flat_atomic_and_x2, buffer_atomic_and_x2]],
            Self::Or => [[global_atomic_or, flat_atomic_or, buffer_atomic_or], [global_atomic_or_x2, flat_atomic_or_x2, buffer_atomic_or_x2]],
            Self::Xor => [[global_atomic_xor, flat_atomic_xor, buffer_atomic_xor], [global_atomic_xor_x2, flat_atomic_xor_x2, buffer_atomic_xor_x2]],
            Self::Min if is_signed => [[global_atomic_smin, flat_atomic_smin, buffer_atomic_smin], [global_atomic_smin_x2, flat_atomic_smin_x2, buffer_atomic_smin_x2]],
            Self::Min => [[global_atomic_umin, flat_atomic_umin, buffer_atomic_umin], [global_atomic_umin_x2, flat_atomic_umin_x2, buffer_atomic_umin_x2]],
            Self::Max if is_signed => [[global_atomic_smax, flat_atomic_smax, buffer_atomic_smax], [global_atomic_smax_x2, flat_atomic_smax_x2, buffer_atomic_smax_x2]],
            Self::Max => [[global_atomic_umax, flat_atomic_umax, buffer_atomic_umax], [global_atomic_umax_x2, flat_atomic_umax_x2, buffer_atomic_umax_x2]],
            Self::Swap => [[global_atomic_swap, flat_atomic_swap, buffer_atomic_swap], [global_atomic_swap_x2, flat_atomic_swap_x2, buffer_atomic_swap_x2]],
            Self::CompareSwap => [[global_atomic_cmpswap, flat_atomic_cmpswap, buffer_atomic_cmpswap], [global_atomic_cmpswap_x2, flat_atomic_cmpswap_x2, buffer_atomic_cmpswap_x2]],
        };
        by_width[usize::from(element.bytes == 8)]
    }

    /// The instruction that returns nothing, and the one that returns the old value.
    fn in_lds(self, element: Data, is_renamed: bool) -> [Op; 2] {
        use Op::*;
        let is_signed = element.class == Class::Signed;
        let by_width = match self {
            Self::Add => [[ds_add_u32, ds_add_rtn_u32], [ds_add_u64, ds_add_rtn_u64]],
            Self::Subtract => [[ds_sub_u32, ds_sub_rtn_u32], [ds_sub_u64, ds_sub_rtn_u64]],
            Self::And => [[ds_and_b32, ds_and_rtn_b32], [ds_and_b64, ds_and_rtn_b64]],
            Self::Or => [[ds_or_b32, ds_or_rtn_b32], [ds_or_b64, ds_or_rtn_b64]],
            Self::Xor => [[ds_xor_b32, ds_xor_rtn_b32], [ds_xor_b64, ds_xor_rtn_b64]],
            Self::Min if is_signed => [[ds_min_i32, ds_min_rtn_i32], [ds_min_i64, ds_min_rtn_i64]],
            Self::Min => [[ds_min_u32, ds_min_rtn_u32], [ds_min_u64, ds_min_rtn_u64]],
            Self::Max if is_signed => [[ds_max_i32, ds_max_rtn_i32], [ds_max_i64, ds_max_rtn_i64]],
            Self::Max => [[ds_max_u32, ds_max_rtn_u32], [ds_max_u64, ds_max_rtn_u64]],
            // These two forms always have a result.
            Self::Swap => [[ds_wrxchg_rtn_b32; 2], [ds_wrxchg_rtn_b64; 2]],
            Self::CompareSwap if is_renamed => [[ds_cmpstore_rtn_b32; 2], [ds_cmpstore_rtn_b64; 2]],
            Self::CompareSwap => [[ds_cmpst_rtn_b32; 2], [ds_cmpst_rtn_b64; 2]],
        };
        by_width[usize::from(element.bytes == 8)]
    }
}

impl Program {
    /// The operands are an optional result, a place, and one or two values.
    pub(super) fn atomic(&mut self, atomic: Atomic, operands: &[Value]) -> Result {
        let (front, values) =
            operands.split_at(operands.len() - 1 - usize::from(atomic == Atomic::CompareSwap));
        let place = &self.place_of(&front[front.len() - 1])?;
        let element = place
            .element
            .unwrap_or(Data::unsigned(values[0].held().map_or(1, Held::count)));
        let is_exchange = matches!(atomic, Atomic::Swap | Atomic::CompareSwap);
        if element.count != 1
            || element.bytes < 4
            || element.class == Class::Float && !is_exchange
            || matches!(place.base, Base::Table(_))
        {
            return fail(
                "an atomic needs an integer of 32 or 64 bits, in memory that can be written",
            );
        }
        let old = (front.len() == 2).then(|| front[0].held()).transpose()?;
        if let Some(old) = old.filter(|old| !old.is_vector() || 4 * old.count() != element.size()) {
            return Value::from(old).mismatch(&format!("a vector {element}"));
        }
        if place.space() == Space::Global {
            return self.global_atomic(atomic, element, old, place, values);
        }
        let mut values: Vec<_> = values
            .iter()
            .map(|value| self.in_vgprs(value, element))
            .collect::<Result<_>>()?;
        pieces(values[0], place, 2)?;
        // RDNA3 renamed the instruction, and swapped its two values.
        let is_renamed = atomic == Atomic::CompareSwap && !self.has(Op::ds_cmpst_b32);
        if is_renamed {
            values.reverse();
        }
        let op = atomic.in_lds(element, is_renamed)[usize::from(old.is_some())];
        let (address, offset) = self.lds_address(place, element.size().into())?;
        let operands: Vec<_> = old
            .into_iter()
            .chain([address])
            .chain(values)
            .map(Value::from)
            .collect();
        self.open_lds(When::SourceWritesM0)?;
        self.emit_with(op, &operands, &offset_modifier(offset))?.lds = place.lds_range();
        Ok(())
    }

    fn global_atomic(
        &mut self,
        atomic: Atomic,
        element: Data,
        old: Option<Held>,
        place: &MemoryPlace,
        values: &[Value],
    ) -> Result {
        let (address, dwords) = (self.vector_address(place, 0)?, element.size() / 4);
        // A buffer atomic returns the old value over its data.
        let returns_in_data = old.filter(|_| address.access == GlobalAccess::Buffer);
        let data = match values {
            [value] if returns_in_data.is_none() => self.in_vgprs(value, element)?,
            _ => {
                let data = self.temporary(File::Vector, dwords * values.len() as u32)?;
                for (index, value) in (0..).zip(values.iter().rev()) {
                    let part = data.part(index * dwords, dwords);
                    self.mov(
                        Held {
                            ty: Type::Data(element),
                            ..part
                        },
                        value,
                    )?;
                }
                data
            }
        };
        let (op, operands, mut modifiers) =
            address.instruction(atomic.in_global(element), old, Some(data));
        modifiers.extend(self.abilities.caches.atomic_modifiers(old.is_some()));
        self.emit_with(op, &operands, &modifiers)?;
        returns_in_data.map_or(Ok(()), |old| self.mov(old, &data.part(0, dwords).into()))
    }
}
