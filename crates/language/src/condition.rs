//! Conditions that are decided at run time.

use crate::failure::{Result, fail};
use crate::limits;
use crate::types::Type;
use crate::value::{Held, Value};
use std::rc::Rc;
use wavesmith_asm::dialect::Operator;

#[derive(Clone)]
pub enum Test {
    Compare(Operator, [Value; 2]),
    Mask(Held),
    Scc,
    /// With `true`, both must hold; else either.
    Join(bool, Rc<[Condition; 2]>),
    Any(Rc<Condition>),
}

#[derive(Clone)]
pub struct Condition {
    pub test: Test,
    pub is_negated: bool,
    /// Whether it is the same in all lanes.
    pub is_uniform: bool,
    size: u32,
}

impl From<Condition> for Value {
    fn from(condition: Condition) -> Self {
        Self::Condition(condition.into())
    }
}

impl Condition {
    pub fn new(test: Test, is_uniform: bool) -> Self {
        Self {
            test,
            is_negated: false,
            is_uniform,
            size: 1,
        }
    }

    /// A mask holds in its lanes, and a number where it is not zero.
    pub fn of(value: &Value) -> Result<Self> {
        match *value {
            Value::Condition(ref condition) => Ok(Self::clone(condition)),
            Value::Held(held) if held.ty == Type::Mask && held.stride.is_none() => {
                Ok(Self::new(Test::Mask(held), false))
            }
            Value::Held(_) | Value::Formula(_) => {
                Self::compare(Operator::NotEqual, value.clone(), 0.into())
            }
            _ => value.mismatch("a condition"),
        }
    }

    pub fn scc() -> Self {
        Self::new(Test::Scc, true)
    }

    pub fn compare(operator: Operator, left: Value, right: Value) -> Result<Self> {
        let sides = [left, right];
        for side in &sides {
            match side {
                Value::Held(held) if held.count() <= 2 => {}
                Value::Integer(_) | Value::Float(_) | Value::Formula(_) => {}
                _ => return side.mismatch("32 or 64 bits to compare"),
            }
        }
        let is_uniform = !sides.iter().any(Value::is_vector);
        Ok(Self::new(Test::Compare(operator, sides), is_uniform))
    }

    pub fn join(needs_both: bool, parts: [Self; 2]) -> Result<Self> {
        let (size, is_uniform) = (
            parts[0].size + parts[1].size,
            parts[0].is_uniform && parts[1].is_uniform,
        );
        Self::new(Test::Join(needs_both, parts.into()), is_uniform).with_size(size)
    }

    pub fn any(self) -> Result<Self> {
        let size = self.size + 1;
        Self::new(Test::Any(self.into()), true).with_size(size)
    }

    fn with_size(self, size: u32) -> Result<Self> {
        match size <= limits::EXPRESSION_NESTING {
            true => Ok(Self { size, ..self }),
            false => fail(format!(
                "a condition may have only {} parts",
                limits::EXPRESSION_NESTING
            )),
        }
    }

    pub fn negated(self) -> Self {
        Self {
            is_negated: !self.is_negated,
            ..self
        }
    }

    /// For a join, whether both parts must hold, and the parts, with the negation moved into them.
    pub fn parts(&self) -> Option<(bool, [Self; 2])> {
        let Test::Join(needs_both, parts) = &self.test else {
            return None;
        };
        let parts = <[Self; 2]>::clone(parts).map(|part| {
            if self.is_negated {
                part.negated()
            } else {
                part
            }
        });
        Some((*needs_both != self.is_negated, parts))
    }
}
