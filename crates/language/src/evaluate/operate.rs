//! What operators and subscripts do to values.

use super::Evaluator;
use crate::condition::Condition;
use crate::failure::{Result, fail};
use crate::limits;
use crate::types::{Data, Type};
use crate::value::{Base, Held, Index, MemoryPlace, Value};
use std::cmp::Ordering;
use wavesmith_asm::dialect::Operator::{self, *};

/// What making one element of a list costs, in bytes of expanded text.
pub const ELEMENT_COST: usize = 16;

pub fn is_comparison(operator: Operator) -> bool {
    matches!(
        operator,
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual
    )
}

fn compare(operator: Operator, order: Option<Ordering>) -> Value {
    let holds = order.map_or(operator == NotEqual, |order| {
        operator.apply(order as i64, 0) != Some(0)
    });
    Value::truth(holds)
}

impl Value {
    fn is_run_time(&self) -> bool {
        matches!(self, Self::Held(_) | Self::Index(_) | Self::Condition(_))
    }

    pub(super) fn prefixed(self, operator: u8) -> Result<Self> {
        Ok(match (operator, &self) {
            (_, Self::Invalid) | (b'+', _) => self,
            (b'-', Self::Float(value)) => Self::Float(-value),
            (b'-', _) => Self::Integer(self.integer()?.wrapping_neg()),
            (b'~', _) => Self::Integer(!self.integer()?),
            _ if self.is_run_time() => Condition::of(&self)?.negated().into(),
            _ => Self::Integer((self.integer()? == 0).into()),
        })
    }

    /// `.lo` for 0, and `.hi` for 1.
    pub(super) fn half(&self, half: u32) -> Result<Self> {
        match *self {
            Self::Invalid => Ok(Self::Invalid),
            Self::Integer(value) => Ok(Self::Integer(value >> (32 * half) & 0xffff_ffff)),
            Self::Held(held) if held.count() == 2 => Ok(held.part(half, 1).into()),
            _ => self.mismatch("64 bits"),
        }
    }

    /// What `for` goes through.
    pub(super) fn elements(&self) -> Result<Vec<Self>> {
        match self {
            Self::List(list) => Ok(list.items.clone()),
            Self::Text(text) => Ok(text
                .bytes()
                .map(|byte| Self::Integer(byte.into()))
                .collect()),
            Self::Held(held) => Ok((0..held.length())
                .map(|index| held.at(index).into())
                .collect()),
            _ => self.mismatch("a list, a string or an array"),
        }
    }

    pub(super) fn length(&self) -> Result<usize> {
        Ok(match self {
            Self::List(list) => list.items.len(),
            Self::Text(text) => text.len(),
            Self::Held(held) => held.length() as usize,
            Self::Array(array) => (array.extent.zip(array.element))
                .map_or(0, |(bytes, element)| (bytes / element.size()) as usize),
            _ => return self.mismatch("a list, a string or an array"),
        })
    }

    /// The place that is `index` elements on from a pointer or an array's start. `None` counts bytes.
    pub fn place(&self, index: &Self, element: Option<Data>) -> Result<MemoryPlace> {
        let mut place = match *self {
            Self::Array(ref array) => MemoryPlace::clone(array),
            Self::Held(held) if matches!(held.ty, Type::Pointer(..)) || held.count() == 2 => {
                MemoryPlace {
                    base: Base::Pointer(held),
                    index: None,
                    offset: 0,
                    element: None,
                    extent: None,
                }
            }
            _ => return self.mismatch("a pointer, an LDS array or a table"),
        };
        let size = element.map_or(1, Data::size).into();
        place.element = element;
        match *index {
            Self::Integer(index) => place.offset = exact(index.checked_mul(size))?,
            _ => {
                let index = index.index()?.times(size)?;
                (place.offset, place.index) = (index.offset, Some(Index { offset: 0, ..index }));
            }
        }
        Ok(place)
    }
}

/// The result of checked arithmetic on an index, if it is small enough that adding a size cannot overflow.
fn exact(number: Option<i64>) -> Result<i64> {
    let number = number.filter(|number| number.unsigned_abs() < 1 << 62);
    number.map_or_else(|| fail("this index is too large"), Ok)
}

impl Index {
    fn times(self, factor: i64) -> Result<Self> {
        let scale = self.scale.checked_mul(factor);
        let Some(scale) = scale.filter(|scale| (1..=i32::MAX.into()).contains(scale)) else {
            return fail("a run-time index can be multiplied only by 1 to 2147483647 bytes");
        };
        let offset = exact(self.offset.checked_mul(factor))?;
        Ok(Self {
            scale,
            offset,
            ..self
        })
    }

    fn operate(self, operator: Operator, number: i64) -> Result<Self> {
        let offset = match operator {
            Add => self.offset.checked_add(number),
            Subtract => self.offset.checked_sub(number),
            Multiply => return self.times(number),
            ShiftLeft if (0..32).contains(&number) => return self.times(1 << number),
            _ => return fail(RUN_TIME_ARITHMETIC),
        };
        Ok(Self {
            offset: exact(offset)?,
            ..self
        })
    }
}

const RUN_TIME_ARITHMETIC: &str = "a register can be compared, or in an index be multiplied by and \
     added to constants; all else takes an instruction";

impl Evaluator<'_, '_> {
    pub(super) fn operate(
        &mut self,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        use Value::{Float, Integer, Invalid, List, Text};
        match (&left, &right) {
            (Integer(a), Integer(b)) => match operator.apply(*a, *b) {
                Some(value) => Ok(Integer(value)),
                None => fail("division by zero"),
            },
            (Invalid, _) | (_, Invalid) => Ok(Invalid),
            _ if left.is_run_time() || right.is_run_time() => run_time(operator, left, right),
            (Text(a), Text(b)) if is_comparison(operator) => {
                self.spend(a.len())?;
                Ok(compare(operator, Some(a.cmp(b))))
            }
            (Text(a), Text(b)) if operator == Add => {
                if (a.len() + b.len()) > limits::LIST_ELEMENTS {
                    return fail(format!(
                        "a string may have only {} bytes",
                        limits::LIST_ELEMENTS
                    ));
                }
                self.spend(a.len() + b.len())?;
                Ok(format!("{a}{b}").as_str().into())
            }
            (List(a), List(b)) if operator == Add => {
                self.new_list(a.items.iter().chain(&b.items).cloned())
            }
            (List(list), Integer(count @ 0..)) if operator == Multiply => {
                let length = list.items.len().saturating_mul(*count as usize);
                self.new_list(list.items.iter().cycle().take(length).cloned())
            }
            _ => {
                let (a, b) = (left.float()?, right.float()?);
                Ok(Float(match operator {
                    Add => a + b,
                    Subtract => a - b,
                    Multiply => a * b,
                    Divide => a / b,
                    Remainder => a % b,
                    _ if is_comparison(operator) => {
                        return Ok(compare(operator, a.partial_cmp(&b)));
                    }
                    _ => return fail("this operator takes integers only"),
                }))
            }
        }
    }

    pub(super) fn new_list(&mut self, items: impl IntoIterator<Item = Value>) -> Result<Value> {
        let list = Value::list(items)?;
        self.spend(ELEMENT_COST * list.length()?)?;
        Ok(list)
    }

    /// `value[first]` or `value[first:last]`
    pub(super) fn select(
        &mut self,
        value: &Value,
        first: &Value,
        last: Option<&Value>,
    ) -> Result<Value> {
        let position = |index: &Value, low| {
            index
                .integer_in(low, value.length()? as i64 - 1, "an index")
                .map(|index| index as usize)
        };
        if [value, first]
            .into_iter()
            .chain(last)
            .any(|part| matches!(part, Value::Invalid))
        {
            return Ok(Value::Invalid);
        }
        if let Some(last) = last {
            let first = position(first, 0)?;
            let range = first..position(last, first as i64)? + 1;
            return match value {
                Value::List(list) => self.new_list(list.items[range].iter().cloned()),
                Value::Text(text) => {
                    self.spend(range.len())?;
                    Ok((*String::from_utf8_lossy(&text.as_bytes()[range])).into())
                }
                Value::Held(held)
                    if !matches!((held.ty, held.stride), (Type::Pointer(..), None)) =>
                {
                    let (ty, stride) = held.element();
                    let part = held.part(first as u32 * stride, range.len() as u32 * stride);
                    Ok(Held {
                        ty,
                        stride: Some(stride as u16),
                        ..part
                    }
                    .into())
                }
                _ => value.mismatch("a list, a string or an array of registers"),
            };
        }
        Ok(match *value {
            Value::List(ref list) => list.items[position(first, 0)?].clone(),
            Value::Text(ref text) => Value::Integer(text.as_bytes()[position(first, 0)?].into()),
            Value::Array(ref array) => {
                if !first.is_run_time() {
                    position(first, 0)?;
                }
                Value::Place(value.place(first, array.element)?.into())
            }
            Value::Held(Held {
                ty: Type::Pointer(_, element),
                stride: None,
                ..
            }) => Value::Place(value.place(first, Some(element))?.into()),
            Value::Held(held) if first.is_run_time() => {
                Value::Chosen((held, first.index()?).into())
            }
            Value::Held(held) => held.at(position(first, 0)? as u32).into(),
            _ => return value.mismatch("a list, a string, an array or a pointer"),
        })
    }
}

fn run_time(operator: Operator, left: Value, right: Value) -> Result<Value> {
    let index = match (operator, &left, &right) {
        _ if is_comparison(operator) => {
            return Ok(Condition::compare(operator, left, right)?.into());
        }
        (LogicalAnd | LogicalOr, Value::Integer(known), other)
        | (LogicalAnd | LogicalOr, other, Value::Integer(known)) => {
            return Ok(match (*known != 0) == (operator == LogicalOr) {
                true => Value::Integer((*known != 0).into()),
                false => Condition::of(other)?.into(),
            });
        }
        (LogicalAnd | LogicalOr, ..) => {
            let parts = [Condition::of(&left)?, Condition::of(&right)?];
            return Ok(Condition::join(operator == LogicalAnd, parts)?.into());
        }
        (_, index, Value::Integer(number)) | (Add | Multiply, Value::Integer(number), index) => {
            index.index()?.operate(operator, *number)?
        }
        _ => return fail(RUN_TIME_ARITHMETIC),
    };
    Ok(Value::Index(index.into()))
}
