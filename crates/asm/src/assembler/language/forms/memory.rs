//! Loads, stores and atomics: what all memory has in common, and LDS.

use super::Policy;
use super::abilities::ByteSelect;
use crate::assembler::Assembler;
use crate::assembler::language::fail;
use crate::assembler::language::program::When;
use crate::assembler::language::prologue::Input;
use crate::assembler::language::types::{Class, Data, Space};
use crate::assembler::language::value::{Base, Held, Index, Place, Value};
use crate::text::Result;
use wavesmith_flow::File;
use wavesmith_isa::{Features, Op};

/// The highest constant offset of an LDS instruction.
const LDS_OFFSET: i64 = 0xffff;

pub fn place(value: &Value) -> Result<&Place> {
    match value {
        Value::Place(place) => Ok(place),
        _ => value.mismatch("a place in memory, such as `pointer[index]`"),
    }
}

/// Lets LDS instructions reach all of LDS, where M0 bounds them.
pub fn open_lds(assembler: &mut Assembler, when: When) -> Result {
    if assembler.program()?.abilities.has_lds_limit {
        assembler
            .emit("s_mov_b32", &["m0".into(), (-1).into()])?
            .when = when;
    }
    Ok(())
}

/// Part of an access that one instruction makes.
pub struct Piece {
    pub data: Held,
    /// From the place, in bytes.
    pub offset: i64,
    /// The element, if it is less than a dword.
    pub narrow: Option<Data>,
}

/// Splits an access into pieces of powers of two, up to `widest` dwords.
pub fn pieces(data: Held, place: &Place, widest: u32) -> Result<Vec<Piece>> {
    let element = place.element.unwrap_or(Data::U32);
    let narrow = (element.size() < 4).then_some(element);
    let bytes = narrow.map_or(4 * data.count(), Data::size);
    if narrow.is_some() && data.count() != 1 || !bytes.is_multiple_of(element.size()) {
        return fail(format!(
            "{} does not hold whole elements of {element}",
            data.describe()
        ));
    }
    let limit = place
        .extent
        .filter(|_| place.index.is_none())
        .map(i64::from);
    if let Some(extent) =
        limit.filter(|&extent| place.offset < 0 || place.offset + i64::from(bytes) > extent)
    {
        return fail(format!(
            "{bytes} bytes at offset {} are not all within the array's {extent}",
            place.offset
        ));
    }
    let (mut pieces, mut done) = (Vec::new(), 0);
    while done < data.count() {
        let count = widest.min(1 << (data.count() - done).ilog2());
        pieces.push(Piece {
            data: data.part(done, count),
            offset: 4 * i64::from(done),
            narrow,
        });
        done += count;
    }
    Ok(pieces)
}

/// Whether a load of several pieces would overwrite its own address before the last.
pub fn spoils(pieces: &[Piece], address: Held) -> bool {
    let earlier = &pieces[..pieces.len() - 1];
    earlier
        .iter()
        .any(|piece| piece.data.registers.overlaps(address.registers))
}

pub fn offset_modifier(offset: i64) -> String {
    if offset == 0 {
        String::new()
    } else {
        format!(" offset:{offset}")
    }
}

impl Assembler<'_> {
    pub(in crate::assembler::language) fn load(
        &mut self,
        result: Held,
        place: &Place,
        policy: Policy,
    ) -> Result {
        match (place.space(), result.is_vector()) {
            (Space::Global, true) => self.global_transfer(true, result, place, policy),
            (Space::Global, false) => self.scalar_load(result, place, policy),
            (Space::Local, true) => self.lds_transfer(true, result, place, policy),
            (Space::Local, false) => fail("only a vector can be loaded from LDS"),
        }
    }

    pub(super) fn store(&mut self, place: &Place, value: &Value, policy: Policy) -> Result {
        if matches!(place.base, Base::Table(_)) {
            return fail("a table can only be read");
        }
        let is_unified = self.program()?.target.has(Features::UNIFIED_REGISTERS);
        let data = match *value {
            Value::Held(held) if held.is_in_vgprs() || held.is_vector() && is_unified => held,
            Value::Held(held) => {
                let copy = self.temporary(File::Vector, held.count())?;
                self.mov(copy, value).map(|()| copy)?
            }
            _ => self.in_vgprs(value, place.element.unwrap_or(Data::U32))?,
        };
        match place.space() {
            Space::Global => self.global_transfer(false, data, place, policy),
            Space::Local => self.lds_transfer(false, data, place, policy),
        }
    }

    /// The operands are an optional result, a place, and `values` values.
    pub(super) fn atomic(&mut self, operation: &str, operands: &[Value], values: usize) -> Result {
        let (front, values) = operands.split_at(operands.len() - values);
        let place = self::place(&front[front.len() - 1])?;
        let element = place
            .element
            .unwrap_or(Data::unsigned(values[0].held().map_or(1, Held::count)));
        let is_exchange = operation.ends_with("swap");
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
            return self.global_atomic(operation, element, old, place, values);
        }
        let mut values: Vec<_> = values
            .iter()
            .map(|value| self.in_vgprs(value, element))
            .collect::<Result<_>>()?;
        pieces(values[0], place, 2)?;
        let (stem, letter) = match operation {
            "swap" => ("wrxchg", 'b'),
            "cmpswap" if self.has(Op::ds_cmpst_b32)? => ("cmpst", 'b'),
            "cmpswap" => {
                values.reverse();
                ("cmpstore", 'b')
            }
            "min" | "max" => (operation, element.class.letter()),
            "add" | "sub" => (operation, 'u'),
            _ => (operation, 'b'),
        };
        let name = format!(
            "ds_{stem}{}_{letter}{}",
            old.map_or("", |_| "_rtn"),
            8 * element.bytes
        );
        let (address, offset) = self.lds_address(place, element.size().into())?;
        let operands: Vec<_> = old
            .into_iter()
            .chain([address])
            .chain(values)
            .map(Value::from)
            .collect();
        open_lds(self, When::SourceWritesM0)?;
        self.emit_with(&name, &operands, &offset_modifier(offset))
            .map(drop)
    }

    pub(super) fn address_of(&mut self, result: Held, place: &Place) -> Result {
        if place.space() == Space::Global {
            return self.global_address_of(result, place);
        }
        let (address, offset) = self.lds_address(place, 0)?;
        match offset {
            0 => self.mov(result, &address.into()),
            _ => self.add_or_subtract(false, result, &address.into(), &offset.into()),
        }
    }

    fn lds_transfer(&mut self, loads: bool, data: Held, place: &Place, policy: Policy) -> Result {
        if policy != Policy::default() {
            return fail("LDS has no cache to control");
        }
        let base_alignment: i64 = match place.base {
            Base::Lds(address) => address.into(),
            _ => place.element.map_or(4, Data::size).into(),
        };
        let scale = place.index.map_or(0, |index| index.scale);
        let pieces = pieces(
            data,
            place,
            if (base_alignment | scale | place.offset) % 8 == 0 {
                2
            } else {
                1
            },
        )?;
        let (mut address, offset) = self.lds_address(place, 4 * i64::from(data.count()))?;
        if loads && spoils(&pieces, address) {
            let copy = self.temporary(File::Vector, 1)?;
            self.mov(copy, &address.into())?;
            address = copy;
        }
        open_lds(self, When::SourceWritesM0)?;
        for piece in pieces {
            let bits = 8 * piece.narrow.map_or(4 * piece.data.count(), Data::size);
            let (name, operands) = match piece.narrow {
                _ if !loads => (format!("ds_write_b{bits}"), [address, piece.data]),
                Some(Data {
                    class: Class::Signed,
                    count: 1,
                    ..
                }) => (format!("ds_read_i{bits}"), [piece.data, address]),
                Some(_) => (format!("ds_read_u{bits}"), [piece.data, address]),
                None => (format!("ds_read_b{bits}"), [piece.data, address]),
            };
            self.emit_with(
                &name,
                &operands.map(Value::from),
                &offset_modifier(offset + piece.offset),
            )?;
        }
        Ok(())
    }

    /// A VGPR, and a constant offset that leaves room for so many bytes.
    fn lds_address(&mut self, place: &Place, bytes: i64) -> Result<(Held, i64)> {
        let mut terms = Vec::new();
        terms.extend(
            place
                .index
                .map(|index| self.scaled(index))
                .transpose()?
                .map(Value::from),
        );
        let mut offset = place.offset;
        match place.base {
            Base::Lds(address) => offset += i64::from(address),
            Base::Pointer(pointer) => terms.push(pointer.into()),
            Base::Table(_) => {}
        }
        if !(0..=LDS_OFFSET + 1 - bytes.max(1)).contains(&offset) {
            terms.push(std::mem::take(&mut offset).into());
        }
        let mut address = terms.pop().unwrap_or(0.into());
        for term in terms {
            let sum = self.temporary(File::Vector, 1)?;
            self.add_or_subtract(false, sum, &address, &term)?;
            address = sum.into();
        }
        Ok((self.in_vgprs(&address, Data::U32)?, offset))
    }

    /// An index's source, or the byte of it that counts.
    pub(super) fn unscaled(&mut self, index: Index) -> Result<Held> {
        let Some(byte) = index.byte else {
            return Ok(index.source);
        };
        let (result, low) = (
            self.temporary(index.source.registers.file(), 1)?,
            8 * i64::from(byte),
        );
        match result.is_vector() {
            true => self.emit(
                "v_bfe_u32",
                &[result.into(), index.source.into(), low.into(), 8.into()],
            )?,
            false => self.emit(
                "s_bfe_u32",
                &[result.into(), index.source.into(), (8 << 16 | low).into()],
            )?,
        };
        Ok(result)
    }

    /// An index in bytes, for an address of at most 24 bits.
    fn scaled(&mut self, index: Index) -> Result<Held> {
        let shift = (index.scale as u64)
            .is_power_of_two()
            .then(|| index.scale.ilog2() as u8);
        let select = self.program()?.abilities.byte_select;
        if let (Some(byte), Some(shift @ 1..), true) = (
            index.byte,
            shift,
            index.source.is_vector() && select != ByteSelect::None,
        ) {
            let count = match select {
                ByteSelect::BesideVgpr => self.input(Input::Constant(shift))?,
                _ => Value::Integer(shift.into()),
            };
            let result = self.temporary(File::Vector, 1)?;
            let modifiers = format!(" dst_sel:DWORD dst_unused:UNUSED_PAD src1_sel:BYTE_{byte}");
            self.emit_with(
                "v_lshlrev_b32",
                &[result.into(), count, index.source.into()],
                &modifiers,
            )?;
            return Ok(result);
        }
        let source = self.unscaled(index)?.part(0, 1);
        if shift == Some(0) {
            return Ok(source);
        }
        let result = self.temporary(File::Vector, 1)?;
        match shift {
            Some(shift) => self.shift(true, result, &source.into(), &i64::from(shift).into())?,
            None => self.emit_vector(
                "v_mul_i32_i24",
                &[result.into()],
                &[index.scale.into(), source.into()],
            )?,
        }
        Ok(result)
    }
}
