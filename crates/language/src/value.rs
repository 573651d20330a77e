//! What an expression can be: something known now, or a description of something at run time.

use crate::condition::Condition;
use crate::evaluate::Function;
use crate::failure::{Failure, Result, fail};
use crate::limits;
use crate::types::{Class, Data, Space, Type};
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
    Index(Rc<Index>),
    /// An array's element, chosen at run time.
    Chosen(Rc<(Held, Index)>),
    /// An LDS array or a table.
    Array(Rc<MemoryPlace>),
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

/// `scale * source + offset`, in exact arithmetic.
#[derive(Clone, Copy)]
pub struct Index {
    pub source: Held,
    /// Only this byte of the source counts.
    pub byte: Option<u8>,
    pub scale: i64,
    pub offset: i64,
}

#[derive(Clone)]
pub enum Base {
    Pointer(Held),
    /// A fixed address.
    Lds(u32),
    /// A table's label.
    Table(Rc<str>),
}

/// Somewhere in memory: `base + index + offset`, in bytes.
#[derive(Clone)]
pub struct MemoryPlace {
    pub base: Base,
    /// Its own offset is zero.
    pub index: Option<Index>,
    pub offset: i64,
    /// `None` takes the type of the registers that are loaded or stored.
    pub element: Option<Data>,
    /// The bytes that `base` has, where that is known.
    pub extent: Option<u32>,
}

impl MemoryPlace {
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
        matches!(self, Self::Held(held) if held.is_vector())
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
            Self::Index(_) => "arithmetic on a register, which only an index can have",
            Self::Chosen(_) => "an element with a run-time index, which only `mov` can take",
            Self::Array(_) => "an array in memory",
            Self::Place(_) => "a place in memory",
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

    /// As a run-time number.
    pub fn index(&self) -> Result<Index> {
        match *self {
            Self::Index(ref index) => Ok(**index),
            Self::Held(source) if source.class() != Class::Float => Ok(Index {
                source,
                byte: None,
                scale: 1,
                offset: 0,
            }),
            _ => self.mismatch("an integer"),
        }
    }

    /// The bits of a constant, as one number of type `data`.
    pub fn bits(&self, data: Data) -> Result<u64> {
        let bits = 8 * u32::from(data.bytes);
        Ok(match (self, data.class, bits) {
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
