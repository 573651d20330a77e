//! Global memory. Addresses are computed in 64 bits, so an index is right for a buffer of any size.

use super::abilities::GlobalAccess;
use super::buffer::BUFFER_OFFSET;
use super::caches::{Policy, Transfer};
use super::emit::Modifiers;
use super::memory::{Index, Piece, offset_modifier, pieces, spoils};
use crate::failure::{Result, fail};
use crate::program::Program;
use crate::types::{Class, Data};
use crate::value::{Base, Held, Internal, MemoryPlace, Value};
use wavesmith_flow::File;
use wavesmith_isa::{Modifier, Op};

/// The last dword of a buffer resource: its data format is not zero, which would unbind it.
const RESOURCE_FORMAT: i64 = 0xf000;
const WIDEST_VECTOR: u32 = 4;
const WIDEST_SCALAR: u32 = 16;

/// The operands by which a vector instruction reaches a place.
pub struct Address {
    pub access: GlobalAccess,
    pub vector: Option<Held>,
    /// A base address, or a buffer resource.
    pub scalar: Option<Held>,
    pub offset: i64,
    /// For a buffer instruction, what its VGPRs are, and the operand that adds nothing.
    pub buffer_mode: Modifier,
    pub no_scalar_offset: Value,
}

/// One operation as a global, a flat and a buffer instruction, in the order of [`GlobalAccess`].
pub type GlobalOps = [Op; 3];

impl Address {
    /// The instruction's operation, operands and modifiers.
    pub fn instruction(
        &self,
        ops: GlobalOps,
        result: Option<Held>,
        data: Option<Held>,
    ) -> (Op, Vec<Value>, Modifiers) {
        let or_off = |held: Option<Held>| held.map_or(Internal::Off.into(), Value::from);
        let (vector, scalar) = (or_off(self.vector), or_off(self.scalar));
        let [result, data] = [result, data].map(|held| held.map(Value::from));
        let mut modifiers = offset_modifier(self.offset);
        let operands = match self.access {
            GlobalAccess::Global => [result, Some(vector), data, Some(scalar)],
            GlobalAccess::Flat => [result, Some(vector), data, None],
            GlobalAccess::Buffer => {
                modifiers.extend(self.vector.map(|_| (self.buffer_mode, 1)));
                [
                    data.or(result),
                    Some(vector),
                    Some(scalar),
                    Some(self.no_scalar_offset.clone()),
                ]
            }
        };
        (
            ops[self.access as usize],
            operands.into_iter().flatten().collect(),
            modifiers,
        )
    }
}

#[rustfmt::skip]
fn transfer_ops(loads: bool, piece: &Piece) -> GlobalOps {
    use Op::*;
    match (loads, piece.bytes(), piece.is_signed()) {
        (true, 1, true) => [global_load_sbyte, flat_load_sbyte, buffer_load_sbyte],
        (true, 1, false) => [global_load_ubyte, flat_load_ubyte, buffer_load_ubyte],
        (true, 2, true) => [global_load_sshort, flat_load_sshort, buffer_load_sshort],
        (true, 2, false) => [global_load_ushort, flat_load_ushort, buffer_load_ushort],
        (true, 4, _) => [global_load_dword, flat_load_dword, buffer_load_dword],
        (true, 8, _) => [global_load_dwordx2, flat_load_dwordx2, buffer_load_dwordx2],
        (true, ..) => [global_load_dwordx4, flat_load_dwordx4, buffer_load_dwordx4],
        (false, 1, _) => [global_store_byte, flat_store_byte, buffer_store_byte],
        (false, 2, _) => [global_store_short, flat_store_short, buffer_store_short],
        (false, 4, _) => [global_store_dword, flat_store_dword, buffer_store_dword],
        (false, 8, _) => [global_store_dwordx2, flat_store_dwordx2, buffer_store_dwordx2],
        (false, ..) => [global_store_dwordx4, flat_store_dwordx4, buffer_store_dwordx4],
    }
}

impl Program {
    fn sum(&mut self, a: Held, b: &Value) -> Result<Held> {
        if matches!(b, Value::Integer(0)) {
            return Ok(a);
        }
        let sum = self.temporary(
            if b.is_vector() {
                File::Vector
            } else {
                a.registers.file()
            },
            2,
        )?;
        self.add_or_subtract(false, sum, &a.into(), b).map(|()| sum)
    }

    /// A place's base, with its index added if that is uniform. Returns the index that is left.
    fn base(&mut self, place: &MemoryPlace) -> Result<(Held, Option<Index>)> {
        let base = match &place.base {
            _ if place.buffer().is_some() => {
                return fail("a buffer serves only accesses of vectors");
            }
            Base::Pointer(pointer) => Held::plain(pointer.registers),
            Base::Lds(_) => return fail("expected a place in global memory"),
            Base::Table(label) => {
                let base = self.temporary(File::Scalar, 2)?;
                self.emit(Op::s_getpc_b64, &[base.into()])?;
                let (high, mut distance) = (Value::from(base.part(1, 1)), 4);
                if self.abilities.has_unsigned_pc {
                    self.emit(Op::s_sext_i32_i16, &[high.clone(), high])?;
                    distance += 4;
                }
                // `@rel32` measures from the literal itself, but the sum needs a distance from the address that
                // `s_getpc_b64` gave. The addend is the gap between the two.
                for (dword, (op, half)) in
                    (0..).zip([(Op::s_add_u32, "lo"), (Op::s_addc_u32, "hi")])
                {
                    let part = base.part(dword, 1);
                    let literal = format!("{label}@rel32@{half}+{}", distance + 8 * dword);
                    self.emit(
                        op,
                        &[
                            part.into(),
                            part.into(),
                            Internal::Address(literal.into()).into(),
                        ],
                    )?;
                }
                base
            }
        };
        match self.index_of(place)? {
            Some(index) if index.source.count() > 2 => {
                Value::from(index.source).mismatch("an index of 32 or 64 bits")
            }
            Some(index) if !index.source.is_vector() || index.source.count() == 2 => {
                Ok((self.add_by_shifts(base, index)?, None))
            }
            index => Ok((base, index)),
        }
    }

    /// Adds a shifted copy of the index for each bit of its scale.
    fn add_by_shifts(&mut self, mut sum: Held, index: Index) -> Result<Held> {
        let source = Value::from(self.unscaled(index)?);
        let wide = if index.scale == 1 {
            source
        } else {
            self.number(&source, Data::unsigned(2))?
        };
        for bit in (0..32).filter(|bit| index.scale >> bit & 1 != 0) {
            let mut term = wide.clone();
            if bit > 0 {
                let shifted = self.temporary(index.source.registers.file(), 2)?;
                self.shift(true, shifted, &wide, &bit.into())?;
                term = shifted.into();
            }
            sum = self.sum(sum, &term)?;
        }
        Ok(sum)
    }

    /// `base + index` in two new VGPRs, for an index of one VGPR.
    fn add_product(&mut self, base: Option<Held>, index: Index) -> Result<Held> {
        let (source, product) = (self.unscaled(index)?, self.temporary(File::Vector, 2)?);
        let scale = Value::from(index.scale);
        let [multiply_add, multiply_high] = match source.class() {
            Class::Signed => [Op::v_mad_i64_i32, Op::v_mul_hi_i32],
            _ => [Op::v_mad_u64_u32, Op::v_mul_hi_u32],
        };
        if self.has(multiply_add) {
            let results = [product.into(), self.scratch_vcc()];
            let sources = [source.into(), scale, base.map_or(0.into(), Value::from)];
            return self
                .emit_vector(multiply_add, &results, &sources)
                .map(|()| product);
        }
        for (dword, op) in (0..).zip([Op::v_mul_lo_u32, multiply_high]) {
            self.emit_vector(
                op,
                &[product.part(dword, 1).into()],
                &[source.into(), scale.clone()],
            )?;
        }
        base.map_or(Ok(product), |base| self.sum(base, &product.into()))
    }

    pub(super) fn global_address_of(&mut self, result: Held, place: &MemoryPlace) -> Result {
        let (base, index) = self.base(place)?;
        let mut address = self.sum(base, &place.offset.into())?;
        if let Some(index) = index {
            address = self.add_product(Some(address), index)?;
        }
        match result.count() {
            2 => self.mov(result, &address.into()),
            _ => Value::from(result).mismatch("64 bits"),
        }
    }

    /// An address from which offsets up to `reach` can be added in the instruction, if it has any.
    pub(super) fn vector_address(&mut self, place: &MemoryPlace, reach: i64) -> Result<Address> {
        if let Some(buffer) = place.buffer() {
            return self.buffer_address(buffer, place, Some(reach));
        }
        let abilities = self.abilities;
        let ((mut base, index), mut offset) = (self.base(place)?, place.offset);
        if offset < 0 || offset + reach > abilities.global_offset {
            base = self.sum(base, &std::mem::take(&mut offset).into())?;
        }
        let (access, is_uniform) = (abilities.global_access, !base.is_vector());
        let (vector, scalar) = match (access, index) {
            (GlobalAccess::Global, None) if is_uniform => {
                (Some(self.in_vgprs(&0.into(), Data::U32)?), Some(base))
            }
            (GlobalAccess::Global, Some(index))
                if is_uniform && index.scale == 1 && index.source.class() == Class::Unsigned =>
            {
                (Some(self.unscaled(index)?), Some(base))
            }
            (GlobalAccess::Buffer, _) if is_uniform => (
                index
                    .map(|index| self.add_product(None, index))
                    .transpose()?,
                Some(base),
            ),
            (_, Some(index)) => (Some(self.add_product(Some(base), index)?), None),
            (_, None) => (Some(self.in_vgprs(&base.into(), Data::unsigned(2))?), None),
        };
        let mut address = Address {
            access,
            vector,
            scalar,
            offset,
            buffer_mode: Modifier::Addr64,
            no_scalar_offset: self.no_scalar_offset(),
        };
        if access == GlobalAccess::Buffer {
            let resource = self.temporary(File::Scalar, 4)?;
            self.emit(
                Op::s_mov_b64,
                &[
                    resource.part(0, 2).into(),
                    scalar.map_or(0.into(), Value::from),
                ],
            )?;
            self.mov(resource.part(2, 1), &(-1).into())?;
            self.mov(resource.part(3, 1), &RESOURCE_FORMAT.into())?;
            address.scalar = Some(resource);
        }
        Ok(address)
    }

    pub(super) fn global_transfer(
        &mut self,
        loads: bool,
        data: Held,
        place: &MemoryPlace,
        policy: Policy,
    ) -> Result {
        let pieces = pieces(data, place, WIDEST_VECTOR)?;
        if place.buffer().is_some() && 4 * i64::from(data.count()) > BUFFER_OFFSET {
            return fail("one access to a buffer must be less than 4 KiB");
        }
        let abilities = self.abilities;
        let transfer = if loads {
            Transfer::Load
        } else {
            Transfer::Store
        };
        let (highest, flags) = (
            place
                .buffer()
                .map_or(abilities.global_offset, |_| BUFFER_OFFSET),
            abilities.caches.modifiers(policy, transfer),
        );
        let mut address =
            self.vector_address(place, pieces[pieces.len() - 1].offset.min(highest))?;
        if let Some(vector) = address
            .vector
            .filter(|&vector| loads && spoils(&pieces, vector))
        {
            let copy = self.temporary(File::Vector, vector.count())?;
            self.mov(copy, &vector.into())?;
            address.vector = Some(copy);
        }
        let mut reached = 0;
        for piece in pieces {
            address.offset += piece.offset - std::mem::replace(&mut reached, piece.offset);
            if let Some(vector) = address.vector.filter(|_| address.offset > highest) {
                address.vector =
                    Some(self.sum(vector, &std::mem::take(&mut address.offset).into())?);
            }
            let (ops, data) = (transfer_ops(loads, &piece), Some(piece.data));
            let (op, operands, mut modifiers) = match loads {
                true => address.instruction(ops, data, None),
                false => address.instruction(ops, None, data),
            };
            modifiers.extend(&flags);
            self.emit_with(op, &operands, &modifiers)?;
        }
        Ok(())
    }

    pub(super) fn scalar_load(
        &mut self,
        result: Held,
        place: &MemoryPlace,
        policy: Policy,
    ) -> Result {
        let (pieces, abilities) = (pieces(result, place, WIDEST_SCALAR)?, self.abilities);
        let ((mut base, index), mut offset) = (self.base(place)?, place.offset);
        if base.is_vector() || index.is_some() {
            return fail(
                "a scalar can be loaded only from an address that is the same in all lanes",
            );
        }
        if pieces[0].narrow.is_some() || offset % 4 != 0 {
            return fail("a scalar load takes whole, aligned dwords");
        }
        if offset < 0 || offset + pieces[pieces.len() - 1].offset > abilities.scalar_offset {
            base = self.sum(base, &std::mem::take(&mut offset).into())?;
        } else if spoils(&pieces, base) {
            let copy = self.temporary(File::Scalar, 2)?;
            self.mov(copy, &base.into())?;
            base = copy;
        }
        for piece in pieces {
            let units = (offset + piece.offset) / abilities.scalar_offset_unit;
            let op = match piece.data.count() {
                1 => Op::s_load_dword,
                2 => Op::s_load_dwordx2,
                4 => Op::s_load_dwordx4,
                8 => Op::s_load_dwordx8,
                _ => Op::s_load_dwordx16,
            };
            self.emit_with(
                op,
                &[piece.data.into(), base.into(), units.into()],
                &abilities.caches.modifiers(policy, Transfer::ScalarLoad),
            )?;
        }
        Ok(())
    }
}
