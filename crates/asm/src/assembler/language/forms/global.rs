//! Global memory. Addresses are computed in 64 bits, so an index is right for a buffer of any size.

use super::abilities::GlobalAccess;
use super::caches::{Policy, Transfer};
use super::memory::{offset_modifier, pieces, spoils};
use crate::assembler::Assembler;
use crate::assembler::language::fail;
use crate::assembler::language::types::{Class, Data, Type};
use crate::assembler::language::value::{Base, Held, Index, Place, Value};
use crate::text::Result;
use wavesmith_flow::File;
use wavesmith_isa::Op;

/// The last dword of a buffer resource: its data format is not zero, which would unbind it.
const RESOURCE_FORMAT: i64 = 0xf000;
const WIDEST_VECTOR: u32 = 4;
const WIDEST_SCALAR: u32 = 16;

/// The operands by which a vector instruction reaches a place.
struct Address {
    access: GlobalAccess,
    vector: Option<Held>,
    /// A base address, or a buffer resource.
    scalar: Option<Held>,
    offset: i64,
}

impl Address {
    fn instruction(
        &self,
        operation: &str,
        result: Option<Held>,
        data: Option<Held>,
    ) -> (String, Vec<Value>, String) {
        let or_off = |held: Option<Held>| held.map_or("off".into(), Value::from);
        let (vector, scalar) = (or_off(self.vector), or_off(self.scalar));
        let [result, data] = [result, data].map(|held| held.map(Value::from));
        let (prefix, operands, mode) = match self.access {
            GlobalAccess::Global => ("global", [result, Some(vector), data, Some(scalar)], ""),
            GlobalAccess::Flat => ("flat", [result, Some(vector), data, None], ""),
            GlobalAccess::Buffer => (
                "buffer",
                [data.or(result), Some(vector), Some(scalar), Some(0.into())],
                self.vector.map_or("", |_| " addr64"),
            ),
        };
        let modifiers = mode.to_owned() + &offset_modifier(self.offset);
        (
            format!("{prefix}_{operation}"),
            operands.into_iter().flatten().collect(),
            modifiers,
        )
    }
}

fn dwords_name(count: u32) -> String {
    if count == 1 {
        "dword".into()
    } else {
        format!("dwordx{count}")
    }
}

impl Assembler<'_> {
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
    fn base(&mut self, place: &Place) -> Result<(Held, Option<Index>)> {
        let base = match &place.base {
            Base::Pointer(pointer) => Held::plain(pointer.registers),
            Base::Lds(_) => return fail("expected a place in global memory"),
            Base::Table(label) => {
                let base = self.temporary(File::Scalar, 2)?;
                self.emit("s_getpc_b64", &[base.into()])?;
                let (high, mut distance) = (Value::from(base.part(1, 1)), 4);
                if self.program()?.abilities.has_unsigned_pc {
                    self.emit("s_sext_i32_i16", &[high.clone(), high])?;
                    distance += 4;
                }
                // Each literal lies so far from the address that `s_getpc_b64` gives.
                for (dword, (name, half)) in (0..).zip([("s_add_u32", "lo"), ("s_addc_u32", "hi")])
                {
                    let part = base.part(dword, 1);
                    let literal = format!("{label}@rel32@{half}+{}", distance + 8 * dword);
                    self.emit(name, &[part.into(), part.into(), literal.as_str().into()])?;
                }
                base
            }
        };
        match place.index {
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
        let (letter, scale) = (source.class().letter(), Value::from(index.scale));
        if self.has(Op::v_mad_u64_u32)? {
            let results = [product.into(), self.scratch_vcc()?];
            let sources = [source.into(), scale, base.map_or(0.into(), Value::from)];
            return self
                .emit_vector(&format!("v_mad_{letter}64_{letter}32"), &results, &sources)
                .map(|()| product);
        }
        for (dword, name) in (0..).zip(["v_mul_lo_u32".into(), format!("v_mul_hi_{letter}32")]) {
            self.emit_vector(
                &name,
                &[product.part(dword, 1).into()],
                &[source.into(), scale.clone()],
            )?;
        }
        base.map_or(Ok(product), |base| self.sum(base, &product.into()))
    }

    pub(super) fn global_address_of(&mut self, result: Held, place: &Place) -> Result {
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
    fn vector_address(&mut self, place: &Place, reach: i64) -> Result<Address> {
        let abilities = self.program()?.abilities;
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
        };
        if access == GlobalAccess::Buffer {
            let resource = self.temporary(File::Scalar, 4)?;
            self.emit(
                "s_mov_b64",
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
        place: &Place,
        policy: Policy,
    ) -> Result {
        let pieces = pieces(data, place, WIDEST_VECTOR)?;
        let abilities = self.program()?.abilities;
        let transfer = if loads {
            Transfer::Load
        } else {
            Transfer::Store
        };
        let (highest, flags) = (
            abilities.global_offset,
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
            let size = match piece.narrow {
                None => dwords_name(piece.data.count()),
                Some(narrow) => {
                    let sign = if narrow.class == Class::Signed && narrow.count == 1 {
                        "s"
                    } else {
                        "u"
                    };
                    format!(
                        "{}{}",
                        if loads { sign } else { "" },
                        if narrow.size() == 1 { "byte" } else { "short" }
                    )
                }
            };
            let (name, operands, modifiers) = match loads {
                true => address.instruction(&format!("load_{size}"), Some(piece.data), None),
                false => address.instruction(&format!("store_{size}"), None, Some(piece.data)),
            };
            self.emit_with(&name, &operands, &(modifiers + &flags))?;
        }
        Ok(())
    }

    pub(super) fn global_atomic(
        &mut self,
        operation: &str,
        element: Data,
        old: Option<Held>,
        place: &Place,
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
        let sign = match (operation, element.class) {
            ("min" | "max", Class::Signed) => "s",
            ("min" | "max", _) => "u",
            _ => "",
        };
        let operation = format!(
            "atomic_{sign}{operation}{}",
            if dwords == 2 { "_x2" } else { "" }
        );
        let (name, operands, modifiers) = address.instruction(&operation, old, Some(data));
        let flags = self
            .program()?
            .abilities
            .caches
            .atomic_modifiers(old.is_some());
        self.emit_with(&name, &operands, &(modifiers + flags))?;
        returns_in_data.map_or(Ok(()), |old| self.mov(old, &data.part(0, dwords).into()))
    }

    pub(super) fn scalar_load(&mut self, result: Held, place: &Place, policy: Policy) -> Result {
        let (pieces, abilities) = (
            pieces(result, place, WIDEST_SCALAR)?,
            self.program()?.abilities,
        );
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
            let name = format!("s_load_{}", dwords_name(piece.data.count()));
            self.emit_with(
                &name,
                &[piece.data.into(), base.into(), units.into()],
                &abilities.caches.modifiers(policy, Transfer::ScalarLoad),
            )?;
        }
        Ok(())
    }
}
