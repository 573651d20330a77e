//! LDS arrays, and the places in those that have several dimensions.

use crate::failure::{Result, fail};
use crate::formula::Formula;
use crate::types::Data;
use crate::value::{Base, MemoryPlace, Value};
use std::ops::Range;
use std::rc::Rc;
use wavesmith_asm::dialect::Operator::{Add, Divide, Multiply, Remainder, Xor};

/// Spreads a column over the banks: runs of `run` elements change places within their row, in one
/// of `phases` ways. The way changes every `rows` rows. All three are powers of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Swizzle {
    pub run: u32,
    pub rows: u32,
    pub phases: u32,
}

/// Where an LDS array's elements lie.
#[derive(Clone, Debug)]
pub struct LdsArray {
    pub name: String,
    /// Of an element, as the source spells it.
    pub type_name: String,
    pub element_bytes: u32,
    pub start: u32,
    /// The outermost first.
    pub lengths: Vec<u32>,
    /// The unused elements after each row.
    pub padding: u32,
    pub swizzle: Option<Swizzle>,
}

impl LdsArray {
    /// The size of what so many subscripts select.
    pub(crate) fn bytes_at(&self, depth: usize) -> u64 {
        let last = self.lengths.len() - 1;
        let lengths = self.lengths.iter().enumerate().skip(depth);
        let padded = lengths.map(|(at, &length)| {
            u64::from(length) + u64::from(self.padding * u32::from(at == last))
        });
        padded.fold(self.element_bytes.into(), u64::saturating_mul)
    }

    pub fn addresses(&self) -> Range<u32> {
        self.start..self.start + self.bytes_at(0) as u32
    }

    /// The address of an element, which is counted row by row.
    pub fn address_of(&self, element: u32) -> u32 {
        let (columns, mut outer) = (
            self.lengths[self.lengths.len() - 1],
            self.lengths.iter().rev().skip(1),
        );
        let (row, column) = (element / columns, element % columns);
        let own_row = row % outer.next().unwrap_or(&1);
        let change = self
            .swizzle
            .map_or(0, |it| own_row / it.rows % it.phases * it.run);
        self.start + (row * (columns + self.padding) + (column ^ change)) * self.element_bytes
    }
}

/// An array of several dimensions, with the subscripts that it has been given so far.
#[derive(Clone)]
pub struct Tile {
    pub array: Rc<LdsArray>,
    pub element: Data,
    pub subscripts: Vec<Formula>,
}

impl Tile {
    /// `None` once it is an element.
    pub fn length(&self) -> Option<u32> {
        self.array.lengths.get(self.subscripts.len()).copied()
    }

    pub fn select(&self, index: &Value) -> Result<Self> {
        let Some(length) = self.length() else {
            return fail(format!(
                "`{}` has only {} dimensions",
                self.array.name,
                self.subscripts.len()
            ));
        };
        if let Value::Integer(_) = index {
            index.integer_in(0, i64::from(length) - 1, "an index")?;
        }
        let (mut tile, index) = (self.clone(), Formula::of_integer(index)?);
        if index.data().size() != 4 {
            return Value::from(index).mismatch("an index of 32 bits");
        }
        tile.subscripts.push(index);
        Ok(tile)
    }

    /// The part of the array that its first, constant subscripts select, and how many those are.
    fn known_part(&self) -> (MemoryPlace, usize) {
        let (array, mut start, mut depth) = (&self.array, self.array.start, 0);
        while let Some(&Formula::Integer(index)) = self
            .subscripts
            .get(depth)
            .filter(|_| depth + 1 < array.lengths.len())
        {
            depth += 1;
            start += index as u32 * array.bytes_at(depth) as u32;
        }
        (
            MemoryPlace::array(Base::Lds(start), self.element, array.bytes_at(depth) as u32),
            depth,
        )
    }

    /// As an array of one dimension, with its padding and without its swizzle.
    pub fn flattened(&self) -> Result<MemoryPlace> {
        match self.known_part() {
            (part, depth) if depth == self.subscripts.len() => Ok(part),
            _ => fail(
                "only `load`, `store`, `address` and the atomics take this; give the array, or a part with constant subscripts",
            ),
        }
    }

    /// The element that is so many columns further on.
    pub fn place(&self, further: u32) -> Result<MemoryPlace> {
        let (array, (part, known)) = (&self.array, self.known_part());
        let (number, operate) = (|it: u32| Formula::Integer(it.into()), Formula::operate);
        let ([outer @ .., column], None) = (&self.subscripts[..], self.length()) else {
            return fail(format!(
                "a place in `{}` needs {} subscripts",
                array.name,
                array.lengths.len()
            ));
        };
        let mut index = operate(Add, column.clone(), number(further))?;
        if let (Some(Swizzle { run, rows, phases }), Some(row)) = (array.swizzle, outer.last()) {
            let row = match row {
                Formula::Integer(_) => row.clone(),
                _ => Formula::convert(Data::U32, &[row.clone().into()])?,
            };
            let phase = operate(
                Divide,
                operate(Remainder, row, number(rows * phases))?,
                number(rows),
            )?;
            index = operate(Xor, index, operate(Multiply, phase, number(run))?)?;
        }
        for (depth, subscript) in outer.iter().enumerate().skip(known) {
            let pitch = array.bytes_at(depth + 1) as u32 / array.element_bytes;
            index = operate(
                Add,
                index,
                operate(Multiply, subscript.clone(), number(pitch))?,
            )?;
        }
        part.indexed(&index, Some(self.element))
    }
}
