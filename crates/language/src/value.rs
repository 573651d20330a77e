//! What an expression can be: something known now, or a description of something at run time.

use crate::condition::Condition;
use crate::evaluate::Function;
use crate::failure::{Failure, Result, fail};
use crate::formula::{Formula, Sum};
use crate::limits;
use crate::tile::Tile;
use crate::types::{Class, Data, Space, Type};
use std::ops::Range;
use std::rc::Rc;
use wavesmith_flow::{File, Register, Registers};

#[derive(Clone, Default)]
pub enum Value {
    /// What a function without `return` gives.
    #[default]
    Nothing,
    /// What a failed statement left. It spreads without further messages.
    Invalid,
    Integer(i64),
    Float(f64),
    Text(Rc<str>),
    List(Rc<List>),
    Function(Rc<Function>),
    Held(Held),
    /// Arithmetic on registers.
    Formula(Rc<Formula>),
    /// An array's element, chosen at run time.
    Chosen(Rc<(Held, Formula)>),
    /// An LDS array or a table.
    Array(Rc<MemoryPlace>),
    /// An LDS array of several dimensions, or a part or an element of one.
    Tile(Rc<Tile>),
    Place(Rc<MemoryPlace>),
    Condition(Rc<Condition>),
    /// No expression gives one of these.
    Internal(Internal),
}

/// An operand that a form needs for an instruction of its own.
#[derive(Clone)]
pub enum Internal {
    /// VCC or M0, where the source has not named it and so cannot count on its value afterwards.
    Scratch(Registers),
    Off,
    Null,
    /// The assembler's expression for a part of an address.
    Address(Rc<str>),
}

impl From<Internal> for Value {
    fn from(operand: Internal) -> Self {
        Self::Internal(operand)
    }
}

#[derive(Clone, Default)]
pub struct List {
    pub items: Vec<Value>,
    /// Its elements and theirs. An inner list counts each time that it occurs, although its memory is
    /// shared, because going through the whole takes that long.
    size: usize,
    depth: u32,
    /// It has, or once had, something other than numbers and strings.
    has_variable: bool,
}

/// Registers, with the type of what they hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Held {
    pub registers: Registers,
    pub ty: Type,
    /// For an array, the registers of one element; `ty` is then the element's.
    pub stride: Option<u16>,
}

#[derive(Clone)]
pub enum Base {
    /// A pointer or a buffer.
    Pointer(Held),
    /// A fixed address.
    Lds(u32),
    /// A table's label.
    Table(Rc<str>),
}

/// Somewhere in memory: `base + index * scale + offset`, in bytes.
#[derive(Clone)]
pub struct MemoryPlace {
    pub base: Base,
    pub index: Option<Sum>,
    pub offset: i64,
    /// Set once the index counts bytes and not elements, which hides its alignment.
    pub known_alignment: Option<u32>,
    /// `None` takes the type of the registers that are loaded or stored.
    pub element: Option<Data>,
    /// The bytes that `base` has, where that is known.
    pub extent: Option<u32>,
}

impl MemoryPlace {
    pub fn array(base: Base, element: Data, bytes: u32) -> Self {
        Self {
            element: Some(element),
            extent: Some(bytes),
            ..Self::of(base)
        }
    }

    pub fn of(base: Base) -> Self {
        Self {
            base,
            index: None,
            offset: 0,
            known_alignment: None,
            element: None,
            extent: None,
        }
    }

    /// The place that is `index` elements on from this start. `None` counts bytes.
    pub fn indexed(self, index: &Formula, element: Option<Data>) -> Result<Self> {
        let (mut index, place) = (Sum::of(index, index.data()), Self { element, ..self });
        // Without its constant, an unsigned difference could wrap, although the whole index does not.
        let may_wrap =
            index.data.class == Class::Unsigned && index.terms.iter().any(|term| term.1 < 0);
        let constant = if may_wrap {
            0
        } else {
            std::mem::take(&mut index.constant)
        };
        match constant
            .checked_mul(place.scale())
            .filter(|bytes| bytes.unsigned_abs() < 1 << 62)
        {
            Some(offset) => Ok(Self {
                offset,
                index: (!index.terms.is_empty()).then_some(index),
                ..place
            }),
            None => fail("this index is too large"),
        }
    }

    /// The bytes that one step of the index stands for.
    pub fn scale(&self) -> i64 {
        self.element
            .filter(|_| self.known_alignment.is_none())
            .map_or(1, Data::size)
            .into()
    }

    /// The highest power of two that its address is known to be a multiple of. A pointer is taken to be
    /// aligned to its elements.
    pub fn alignment(&self) -> u32 {
        let base = match self.base {
            Base::Lds(address) => address,
            _ => self.element.map_or(4, Data::size),
        };
        let index = self.index.as_ref().map_or(u32::BITS, |index| {
            index.zeros() + self.scale().trailing_zeros()
        });
        let zeros = (i64::from(base) | self.offset).trailing_zeros().min(index);
        self.known_alignment
            .unwrap_or(1 << zeros.min(u32::BITS - 1))
    }

    /// The LDS array, or the part of one, that it is meant to lie in.
    pub fn lds_range(&self) -> Option<Range<u32>> {
        match (&self.base, self.extent) {
            (&Base::Lds(start), Some(bytes)) => Some(start..start + bytes),
            _ => None,
        }
    }

    pub fn buffer(&self) -> Option<Held> {
        match self.base {
            Base::Pointer(
                held @ Held {
                    ty: Type::Buffer(_),
                    ..
                },
            ) => Some(held),
            _ => None,
        }
    }
    pub fn space(&self) -> Space {
        match self.base {
            Base::Pointer(Held {
                ty: Type::Pointer(space, _),
                ..
            }) => space,
            Base::Lds(_) => Space::Local,
            _ => Space::Global,
        }
    }
}

impl List {
    pub fn push(&mut self, item: Value) -> Result {
        self.weigh(&item)?;
        self.items.push(item);
        Ok(())
    }

    /// Returns what was there.
    pub fn replace(&mut self, index: usize, item: Value) -> Result<Value> {
        let old = std::mem::take(&mut self.items[index]);
        self.size -= Self::measure(&old).0;
        self.weigh(&item).inspect_err(|_| self.size += 1)?;
        self.items[index] = item;
        Ok(old)
    }

    fn measure(item: &Value) -> (usize, u32) {
        match item {
            Value::List(list) => (list.size + 1, list.depth + 1),
            _ => (1, 0),
        }
    }

    fn weigh(&mut self, item: &Value) -> Result {
        let (size, depth) = Self::measure(item);
        if self.size + size > limits::LIST_ELEMENTS || depth > limits::EXPRESSION_NESTING {
            return fail(format!(
                "a list may have only {} elements, and nest {} levels deep",
                limits::LIST_ELEMENTS,
                limits::EXPRESSION_NESTING
            ));
        }
        (self.size, self.depth) = (self.size + size, self.depth.max(depth));
        self.has_variable |= !item.is_constant();
        Ok(())
    }
}

impl Held {
    /// Registers that have no type of their own.
    pub fn plain(registers: Registers) -> Self {
        Self {
            registers,
            ty: Type::Data(Data::unsigned(registers.count.min(2))),
            stride: None,
        }
        .into_array_if(registers.count > 2)
    }

    fn into_array_if(self, is_array: bool) -> Self {
        match is_array {
            true => Self {
                ty: Type::U32,
                stride: Some(1),
                ..self
            },
            false => self,
        }
    }

    pub fn first(self) -> Register {
        self.registers.first
    }

    pub fn count(self) -> u32 {
        self.registers.count
    }

    /// Whether each lane has its own.
    pub fn is_vector(self) -> bool {
        self.registers.file() != File::Scalar
    }

    pub fn is_in_vgprs(self) -> bool {
        self.registers.file() == File::Vector
    }

    pub fn class(self) -> Class {
        match self.ty {
            Type::Data(data) => data.class,
            _ => Class::Unsigned,
        }
    }

    /// What it is in arithmetic. A narrow integer fills its register.
    pub fn number_type(self) -> Data {
        match self.ty {
            Type::Data(data) if self.count() > data.size().div_ceil(4) => Data {
                count: u8::MAX,
                ..data
            },
            Type::Data(data) if data.count == 1 && !data.is_float() => Data {
                bytes: data.bytes.max(4),
                ..data
            },
            Type::Data(data) => data,
            _ => Data::unsigned(self.count().min(4)),
        }
    }

    pub fn typed(self, data: Data) -> Self {
        Self {
            ty: Type::Data(data),
            stride: None,
            ..self
        }
    }

    /// What it takes of elements in memory, if that is less than a dword. A tuple takes as many as it has
    /// numbers, an array of dwords is filled, and any other dword takes one.
    pub fn narrow_part(self, element: Data) -> Option<Data> {
        let bytes = match self.ty {
            Type::Data(own) if own.count > 1 => own.size().max(element.size()),
            Type::Data(own) if own.bytes >= 4 && self.count() > 1 => 4,
            _ => element.size(),
        };
        (bytes < 4).then(|| Data {
            count: (bytes / u32::from(element.bytes)) as u8,
            ..element
        })
    }

    /// So many of its registers, from the one at `start`.
    pub fn part(self, start: u32, count: u32) -> Self {
        Self::plain(self.first().plus(start).span(count))
    }

    /// The type and the registers of what an index selects: an array's element, a tuple's number, or
    /// else a dword.
    pub fn element(self) -> (Type, u32) {
        match (self.stride, self.ty) {
            (Some(stride), ty) => (ty, stride.into()),
            (None, Type::Data(data)) if data.count > 1 && data.bytes >= 4 => (
                Type::Data(Data { count: 1, ..data }),
                u32::from(data.bytes) / 4,
            ),
            _ => (Type::U32, 1),
        }
    }

    pub fn length(self) -> u32 {
        self.count() / self.element().1
    }

    pub fn at(self, index: u32) -> Self {
        let (ty, stride) = self.element();
        Self {
            ty,
            stride: None,
            ..self.part(index * stride, stride)
        }
    }

    pub fn describe(self) -> String {
        let kind = ["a scalar", "a vector", "an accumulator"][self.registers.file() as usize];
        match (self.ty, self.stride) {
            (_, Some(_)) => format!("{kind} array of {} registers", self.count()),
            (Type::Mask, _) => "a lane mask".into(),
            (ty, _) => format!("{kind} {ty}"),
        }
    }
}

impl From<Held> for Value {
    fn from(held: Held) -> Self {
        Self::Held(held)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl Value {
    pub fn list(items: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut list = List::default();
        items.into_iter().try_for_each(|item| list.push(item))?;
        Ok(Self::List(list.into()))
    }

    /// As the assembler's comparisons have it.
    pub fn truth(holds: bool) -> Self {
        Self::Integer(if holds { -1 } else { 0 })
    }

    pub fn is_constant(&self) -> bool {
        match self {
            Self::List(list) => !list.has_variable,
            _ => matches!(
                self,
                Self::Integer(_) | Self::Float(_) | Self::Text(_) | Self::Invalid
            ),
        }
    }

    pub fn is_vector(&self) -> bool {
        match self {
            Self::Held(held) => held.is_vector(),
            Self::Formula(formula) => !formula.is_uniform(),
            _ => false,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Held(held) => return held.describe(),
            Self::Nothing | Self::Invalid | Self::Internal(_) => "no value",
            Self::Integer(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a string",
            Self::List(_) => "a list",
            Self::Function(_) => "a function",
            Self::Formula(formula) => return format!("{} arithmetic on registers", formula.data()),
            Self::Tile(tile) if tile.length().is_some() => "an array in memory",
            Self::Chosen(_) => "an element with a run-time index, which only `mov` can take",
            Self::Array(_) => "an array in memory",
            Self::Place(_) | Self::Tile(_) => "a place in memory",
            Self::Condition(_) => "a run-time condition",
        }
        .into()
    }

    #[cold]
    pub fn mismatch<T>(&self, expected: &str) -> Result<T> {
        match self {
            Self::Invalid => Err(Failure::Reported),
            _ => fail(format!("expected {expected}, found {}", self.describe())),
        }
    }

    pub fn integer(&self) -> Result<i64> {
        match *self {
            Self::Integer(value) => Ok(value),
            _ => self.mismatch("an integer that is known now"),
        }
    }

    pub fn integer_in(&self, low: i64, high: i64, what: &str) -> Result<i64> {
        match self.integer()? {
            value if (low..=high).contains(&value) => Ok(value),
            _ if high < low => fail(format!("expected {what}, but there is none to choose")),
            value => fail(format!(
                "expected {what} from {low} to {high}, found {value}"
            )),
        }
    }

    pub fn float(&self) -> Result<f64> {
        match *self {
            Self::Integer(value) => Ok(value as f64),
            Self::Float(value) => Ok(value),
            _ => self.mismatch("a number that is known now"),
        }
    }

    pub fn held(&self) -> Result<Held> {
        match *self {
            Self::Held(held) => Ok(held),
            _ => self.mismatch("a variable or a register"),
        }
    }

    /// The bits of a constant, as one number of type `data`.
    pub fn bits(&self, data: Data) -> Result<u64> {
        let bits = 8 * u32::from(data.bytes);
        Ok(match (self, data.class, bits) {
            (_, Class::Float, 8) if self.float()?.to_bits() == 0 => 0,
            (_, Class::Float, 8) => {
                return fail(
                    "families differ in their floats of 8 bits, so give the bits in a `u8`",
                );
            }
            (_, Class::Float, 16) if data.has_wide_range => {
                half::bf16::from_f64(self.float()?).to_bits().into()
            }
            (_, Class::Float, 16) => half::f16::from_f64(self.float()?).to_bits().into(),
            (_, Class::Float, 32) | (Self::Float(_), _, 32) => {
                (self.float()? as f32).to_bits().into()
            }
            (_, Class::Float, _) | (Self::Float(_), _, 64) => self.float()?.to_bits(),
            (_, _, 64) => self.integer()? as u64,
            _ => self.integer_in(-1 << (bits - 1), (1 << bits) - 1, "a number")? as u64,
        })
    }

    /// The text of what is known now. A list's elements have commas between them.
    pub fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Integer(value) => *out += &value.to_string(),
            Self::Float(value) => *out += &format!("{value:?}"),
            Self::Text(text) => *out += text,
            Self::List(list) => {
                for (index, item) in list.items.iter().enumerate() {
                    *out += if index == 0 { "" } else { ", " };
                    item.write(out)?;
                    if out.len() as u64 > limits::CALL_BYTES {
                        return fail(format!(
                            "this is longer than {} MiB",
                            limits::CALL_BYTES >> 20
                        ));
                    }
                }
            }
            _ => return self.mismatch("a number, a string or a list"),
        }
        Ok(())
    }
}
