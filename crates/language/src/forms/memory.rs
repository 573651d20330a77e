//! Loads, stores and atomics: what all memory has in common, and LDS.

use super::Policy;
use super::abilities::ByteSelect;
use super::emit::Modifiers;
use crate::failure::{Result, fail};
use crate::formula::{Formula, Sum};
use crate::program::{Input, Program, When};
use crate::types::{Class, Data, Space};
use crate::value::{Base, Held, MemoryPlace, Value};
use wavesmith_flow::File;
use wavesmith_isa::{Features, Modifier, Op, Select, Unused};

/// The highest constant offset of an LDS instruction.
const LDS_OFFSET: i64 = 0xffff;

/// `scale * source` bytes, in exact arithmetic.
#[derive(Clone, Copy)]
pub struct Index {
    pub source: Held,
    /// Only this byte of the source counts.
    pub byte: Option<u8>,
    pub scale: i64,
}

/// A place's index, if that is one register or one byte, times a constant.
fn simple_index(place: &MemoryPlace) -> Option<Index> {
    let Sum {
        terms, constant: 0, ..
    } = place.index.as_ref()?
    else {
        return None;
    };
    let (source, byte, factor) = match terms[..] {
        [(Formula::Held(source), factor)] => (source, None, factor),
        [(Formula::Byte(source, byte), factor)] => (source, Some(byte), factor),
        _ => return None,
    };
    let scale = factor
        .checked_mul(place.scale())
        .filter(|scale| (1..=i32::MAX.into()).contains(scale))?;
    Some(Index {
        source,
        byte,
        scale,
    })
}

/// Part of an access that one instruction makes.
pub struct Piece {
    pub data: Held,
    /// From the place, in bytes.
    pub offset: i64,
    /// The element, if it is less than a dword.
    pub narrow: Option<Data>,
}

impl Piece {
    pub fn bytes(&self) -> u32 {
        self.narrow.map_or(4 * self.data.count(), Data::size)
    }

    /// Whether a load must extend its sign.
    pub fn is_signed(&self) -> bool {
        (self.narrow).is_some_and(|narrow| narrow.class == Class::Signed && narrow.count == 1)
    }
}

/// Splits an access into pieces of powers of two, up to `widest` dwords.
pub fn pieces(data: Held, place: &MemoryPlace, widest: u32) -> Result<Vec<Piece>> {
    let element = place.element.unwrap_or(Data::U32);
    let narrow = data.narrow_part(element);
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
    if narrow.is_none()
        && place.space() == Space::Local
        && place.index.is_none()
        && place.alignment() < 4
        && place.extent.is_some()
        && element.size() < 4
    {
        return fail("in LDS, several elements must start at a multiple of 4 bytes");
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

pub fn offset_modifier(offset: i64) -> Modifiers {
    Vec::from_iter((offset != 0).then_some((Modifier::Offset, offset as i32)))
}

impl Program {
    /// Lets LDS instructions reach all of LDS, where M0 bounds them.
    pub fn open_lds(&mut self, when: When) -> Result {
        if self.abilities.has_lds_limit {
            self.emit(Op::s_mov_b32, &[self.scratch_m0(), (-1).into()])?
                .when = when;
        }
        Ok(())
    }

    pub fn load(&mut self, result: Held, place: &Value, policy: Policy) -> Result {
        if let (Value::Tile(tile), true) = (place, result.is_vector()) {
            return self.tile_transfer(true, result, tile, policy);
        }
        let place = &self.place_of(place)?;
        match (place.space(), result.is_vector()) {
            (Space::Global, true) => self.global_transfer(true, result, place, policy),
            (Space::Global, false) => self.scalar_load(result, place, policy),
            (Space::Local, true) => self.lds_transfer(true, result, place, policy),
            (Space::Local, false) => fail("only a vector can be loaded from LDS"),
        }
    }

    pub(super) fn store(&mut self, to: &Value, value: &Value, policy: Policy) -> Result {
        let place = &self.place_of(to)?;
        if matches!(place.base, Base::Table(_)) {
            return fail("a table can only be read");
        }
        let is_unified = self.target.has(Features::UNIFIED_REGISTERS);
        let data = match *value {
            Value::Held(held) if held.is_in_vgprs() || held.is_vector() && is_unified => held,
            Value::Held(held) => {
                let copy = self.temporary(File::Vector, held.count())?;
                self.mov(copy, value).map(|()| Held {
                    registers: copy.registers,
                    ..held
                })?
            }
            _ => self.in_vgprs(value, place.element.unwrap_or(Data::U32))?,
        };
        match (place.space(), to) {
            (_, Value::Tile(tile)) => self.tile_transfer(false, data, tile, policy),
            (Space::Global, _) => self.global_transfer(false, data, place, policy),
            (Space::Local, _) => self.lds_transfer(false, data, place, policy),
        }
    }

    pub(super) fn address_of(&mut self, result: Held, place: &Value) -> Result {
        let place = &self.place_of(place)?;
        if place.space() == Space::Global {
            return self.global_address_of(result, place);
        }
        let (address, offset) = self.lds_address(place, 0)?;
        match offset {
            0 => self.mov(result, &address.into()),
            _ => self.add_or_subtract(false, result, &address.into(), &offset.into()),
        }
    }

    pub(super) fn lds_transfer(
        &mut self,
        loads: bool,
        data: Held,
        place: &MemoryPlace,
        policy: Policy,
    ) -> Result {
        if policy != Policy::default() {
            return fail("LDS has no cache to control");
        }
        let widest = place.alignment().clamp(4, self.abilities.widest_lds_access);
        let pieces = pieces(data, place, widest / 4)?;
        let (mut address, offset) = self.lds_address(place, 4 * i64::from(data.count()))?;
        if loads && spoils(&pieces, address) {
            let copy = self.temporary(File::Vector, 1)?;
            self.mov(copy, &address.into())?;
            address = copy;
        }
        self.open_lds(When::SourceWritesM0)?;
        for piece in pieces {
            let op = match (loads, piece.bytes(), piece.is_signed()) {
                (true, 1, true) => Op::ds_read_i8,
                (true, 1, false) => Op::ds_read_u8,
                (true, 2, true) => Op::ds_read_i16,
                (true, 2, false) => Op::ds_read_u16,
                (true, 4, _) => Op::ds_read_b32,
                (true, 8, _) => Op::ds_read_b64,
                (true, ..) => Op::ds_read_b128,
                (false, 1, _) => Op::ds_write_b8,
                (false, 2, _) => Op::ds_write_b16,
                (false, 4, _) => Op::ds_write_b32,
                (false, 8, _) => Op::ds_write_b64,
                (false, ..) => Op::ds_write_b128,
            };
            let operands = if loads {
                [piece.data, address]
            } else {
                [address, piece.data]
            };
            self.emit_with(
                op,
                &operands.map(Value::from),
                &offset_modifier(offset + piece.offset),
            )?
            .lds = place.lds_range();
        }
        Ok(())
    }

    /// A VGPR, and a constant offset that leaves room for so many bytes.
    pub(super) fn lds_address(&mut self, place: &MemoryPlace, bytes: i64) -> Result<(Held, i64)> {
        let (mut terms, simple) = (Vec::new(), simple_index(place));
        match (simple, &place.index) {
            (Some(index), _) => terms.push(self.scaled(index)?.into()),
            (None, Some(index)) => {
                let bytes = self.in_registers(&index.clone().times(place.scale()).into())?;
                terms.push(bytes.part(0, 1).into());
            }
            (None, None) => {}
        }
        let mut offset = place.offset;
        match place.base {
            Base::Lds(address) => offset += i64::from(address),
            Base::Pointer(pointer) => terms.push(pointer.into()),
            Base::Table(_) => {}
        }
        // In `array[i + 1]`, `i` may be negative although the element is within the array.
        let has_sign = place.index.is_some() && simple.is_none_or(|index| index.byte.is_none());
        let is_pointer = matches!(place.base, Base::Pointer(_));
        let may_be_negative = place.offset > 0 && (is_pointer || has_sign);
        let needs_sum = may_be_negative && self.target.has(Features::NEGATIVE_LDS_BASE_BUG);
        if needs_sum || !(0..=LDS_OFFSET + 1 - bytes.max(1)).contains(&offset) {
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

    /// A place's index as one register, which is computed first if need be.
    pub(super) fn index_of(&mut self, place: &MemoryPlace) -> Result<Option<Index>> {
        let (None, Some(sum)) = (simple_index(place), &place.index) else {
            return Ok(simple_index(place));
        };
        let source = self.in_registers(&sum.clone().into())?;
        Ok(Some(Index {
            source,
            byte: None,
            scale: place.scale(),
        }))
    }

    /// An index's source, or the byte of it that counts.
    pub(super) fn unscaled(&mut self, index: Index) -> Result<Held> {
        let Some(byte) = index.byte else {
            return Ok(index.source);
        };
        let result = self.temporary(index.source.registers.file(), 1)?;
        self.extract_byte(result, index.source, byte)
            .map(|()| result)
    }

    pub(super) fn extract_byte(&mut self, result: Held, dword: Held, byte: u8) -> Result {
        let low = 8 * i64::from(byte);
        match result.is_vector() {
            true => self.emit(
                Op::v_bfe_u32,
                &[result.into(), dword.into(), low.into(), 8.into()],
            ),
            false => self.emit(
                Op::s_bfe_u32,
                &[result.into(), dword.into(), (8 << 16 | low).into()],
            ),
        }
        .map(drop)
    }

    /// An index in bytes, for an address of at most 24 bits.
    fn scaled(&mut self, index: Index) -> Result<Held> {
        let shift = (index.scale as u64)
            .is_power_of_two()
            .then(|| index.scale.ilog2() as u8);
        let select = self.abilities.byte_select;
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
            let modifiers = [
                (Modifier::DstUnused, Unused::Pad as i32),
                (Modifier::Src1Sel, Select::Byte(byte).field()),
            ];
            self.emit_with(
                Op::v_lshlrev_b32,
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
                Op::v_mul_i32_i24,
                &[result.into()],
                &[index.scale.into(), source.into()],
            )?,
        }
        Ok(result)
    }
}
