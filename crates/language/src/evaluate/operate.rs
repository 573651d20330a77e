//! What operators and subscripts do to values.

use super::Evaluator;
use crate::condition::Condition;
use crate::failure::{Result, fail};
use crate::formula::Formula;
use crate::limits;
use crate::types::{Data, Type};
use crate::value::{Base, Held, MemoryPlace, Value};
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
    pub(super) fn is_run_time(&self) -> bool {
        matches!(self, Self::Held(_) | Self::Formula(_) | Self::Condition(_))
    }

    pub(super) fn prefixed(self, operator: u8) -> Result<Self> {
        Ok(match (operator, &self) {
            (_, Self::Invalid) | (b'+', _) => self,
            (b'-', Self::Float(value)) => Self::Float(-value),
            (b'-', _) if self.is_run_time() => run_time(Multiply, self, (-1).into())?,
            (b'~', _) if self.is_run_time() => run_time(Xor, self, (-1).into())?,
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
            Self::Tile(tile) if let Some(length) = tile.length() => length as usize,
            Self::Array(array) => (array.extent.zip(array.element))
                .map_or(0, |(bytes, element)| (bytes / element.size()) as usize),
            _ => return self.mismatch("a list, a string or an array"),
        })
    }

    /// The place that is `index` elements on from a pointer or an array's start. `None` counts bytes.
    pub fn place(&self, index: &Self, element: Option<Data>) -> Result<MemoryPlace> {
        let start = match *self {
            Self::Array(ref array) => MemoryPlace::clone(array),
            Self::Tile(ref tile) => tile.flattened()?,
            Self::Held(held)
                if matches!(held.ty, Type::Pointer(..) | Type::Buffer(_)) || held.count() == 2 =>
            {
                MemoryPlace::of(Base::Pointer(held))
            }
            _ => return self.mismatch("a pointer, a buffer, an LDS array or a table"),
        };
        start.indexed(&Formula::of_integer(index)?, element)
    }
}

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
            _ if left.is_run_time() || right.is_run_time() => {
                let value = run_time(operator, left, right)?;
                if let Value::Formula(formula) = &value {
                    self.spend(formula.size())?;
                }
                Ok(value)
            }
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
                ty: Type::Pointer(_, element) | Type::Buffer(element),
                stride: None,
                ..
            }) => Value::Place(value.place(first, Some(element))?.into()),
            Value::Tile(ref tile) => Value::Tile(tile.select(first)?.into()),
            Value::Held(held) if first.is_run_time() => {
                Value::Chosen((held, Formula::of_integer(first)?).into())
            }
            Value::Held(held) => held.at(position(first, 0)? as u32).into(),
            _ => return value.mismatch("a list, a string, an array or a pointer"),
        })
    }
}

fn run_time(operator: Operator, left: Value, right: Value) -> Result<Value> {
    Ok(match (operator, &left, &right) {
        _ if is_comparison(operator) => Condition::compare(operator, left, right)?.into(),
        (LogicalAnd | LogicalOr, Value::Integer(known), other)
        | (LogicalAnd | LogicalOr, other, Value::Integer(known)) => {
            match (*known != 0) == (operator == LogicalOr) {
                true => Value::Integer((*known != 0).into()),
                false => Condition::of(other)?.into(),
            }
        }
        (LogicalAnd | LogicalOr, ..) => {
            let parts = [Condition::of(&left)?, Condition::of(&right)?];
            Condition::join(operator == LogicalAnd, parts)?.into()
        }
        _ => Formula::operate(operator, Formula::of(&left)?, Formula::of(&right)?)?.into(),
    })
}
