//! Run-time conditions, and the instructions that test them.

use super::program::Kind;
use super::types::{Class, Data, Type};
use super::value::{Held, Value};
use super::{Assembler, fail};
use crate::expression::Operator;
use crate::limits;
use crate::text::Result;
use std::rc::Rc;
use wavesmith_flow::{Access, File, Mode, Place, Register, Step};

#[derive(Clone)]
enum Test {
    Compare(Operator, [Value; 2]),
    Mask(Held),
    Scc,
    /// With `true`, both must hold; else either.
    Join(bool, Rc<[Condition; 2]>),
    Any(Rc<Condition>),
}

#[derive(Clone)]
pub struct Condition {
    test: Test,
    is_negated: bool,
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
    fn new(test: Test, is_uniform: bool) -> Self {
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
            Value::Held(_) => Self::compare(Operator::NotEqual, value.clone(), 0.into()),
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
                Value::Integer(_) | Value::Float(_) => {}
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
    fn parts(&self) -> Option<(bool, [Self; 2])> {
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

/// The type in which two sides are compared: that of the registers among them.
fn compared_as(sides: &[Value; 2]) -> Result<Data> {
    let mut held = sides.iter().filter_map(|side| side.held().ok());
    let (Some(first), second) = (held.next(), held.next()) else {
        return fail("expected a register to compare");
    };
    let is_float = |held: Held| held.class() == Class::Float;
    let second = second.unwrap_or(first);
    let is_half = |held: Held| matches!(held.ty, Type::Data(data) if data.class == Class::Float && data.bytes == 2);
    if first.count() != second.count()
        || is_float(first) != is_float(second)
        || is_half(first)
        || is_half(second)
    {
        return fail(format!(
            "cannot compare {} with {}",
            first.describe(),
            second.describe()
        ));
    }
    if !is_float(first) && sides.iter().any(|side| matches!(side, Value::Float(_))) {
        return fail(format!("cannot compare {} with a float", first.describe()));
    }
    let class = if second.class() == Class::Signed {
        Class::Signed
    } else {
        first.class()
    };
    Ok(Data {
        class,
        ..Data::unsigned(first.count())
    })
}

/// The part of a compare's name that says what it tests.
fn relation(operator: Operator, is_swapped: bool, is_negated: bool, class: Class) -> &'static str {
    let index = match (operator, is_swapped) {
        (Operator::Equal, _) => 0,
        (Operator::NotEqual, _) => 1,
        (Operator::Less, false) | (Operator::Greater, true) => 2,
        (Operator::GreaterOrEqual, false) | (Operator::LessOrEqual, true) => 3,
        (Operator::Greater, false) | (Operator::Less, true) => 4,
        _ => 5,
    };
    match (class, is_negated) {
        (Class::Float, false) => ["eq", "neq", "lt", "ge", "gt", "le"][index],
        // With NaN, the opposite of "less" is not "greater or equal".
        (Class::Float, true) => ["neq", "eq", "nlt", "nge", "ngt", "nle"][index],
        _ => ["eq", "ne", "lt", "ge", "gt", "le"][index ^ usize::from(is_negated)],
    }
}

impl Assembler<'_> {
    /// Sets SCC from a uniform condition. Returns the value of SCC that means that it holds.
    pub(super) fn test_uniform(&mut self, condition: &Condition) -> Result<bool> {
        if let Some((needs_both, parts)) = condition.parts() {
            let mut flags = Vec::new();
            for part in &parts {
                let (holds, flag) = (self.test_uniform(part)?, self.temporary(File::Scalar, 1)?);
                self.emit(
                    "s_cselect_b32",
                    &[
                        flag.into(),
                        i64::from(holds).into(),
                        i64::from(!holds).into(),
                    ],
                )?;
                flags.push(Value::from(flag));
            }
            let name = if needs_both { "s_and_b32" } else { "s_or_b32" };
            self.emit(
                name,
                &[flags[0].clone(), flags[0].clone(), flags[1].clone()],
            )?;
            return Ok(true);
        }
        match &condition.test {
            Test::Compare(operator, sides) => {
                let data = compared_as(sides)?;
                if data.bytes == 4 && data.class != Class::Float {
                    let relation =
                        relation(*operator, false, false, data.class).replace("ne", "lg");
                    let sides = [self.number(&sides[0], data)?, self.number(&sides[1], data)?];
                    self.emit(&format!("s_cmp_{relation}_{data}"), &sides)?;
                } else {
                    self.test_any(&Condition::new(condition.test.clone(), false))?;
                }
            }
            Test::Any(inner) => self.test_any(inner)?,
            _ => {
                let read = Access {
                    registers: Register::SCC.span(1),
                    mode: Mode::Read,
                    place: Place::Flag,
                };
                self.push_item(Kind::Marker, Step::default())?
                    .step
                    .accesses
                    .push(read);
            }
        }
        Ok(!condition.is_negated)
    }

    fn test_any(&mut self, condition: &Condition) -> Result {
        let (vcc, exec) = (self.scratch_vcc()?, self.exec()?);
        let lanes = self.test_lanes(condition, &vcc, false)?;
        self.emit_mask("s_and", &[vcc, lanes, exec])
    }

    /// The mask of the lanes in which a condition holds: in `room`, or in a variable that has it
    /// already. Inactive lanes are zero in it only if `is_exact`.
    pub(super) fn test_lanes(
        &mut self,
        condition: &Condition,
        room: &Value,
        is_exact: bool,
    ) -> Result<Value> {
        let exec = self.exec()?;
        match (&condition.test, condition.parts()) {
            _ if condition.is_uniform => {
                let mut choices = [exec, 0.into()];
                if !self.test_uniform(condition)? {
                    choices.reverse();
                }
                let [set, clear] = choices;
                self.emit_mask("s_cselect", &[room.clone(), set, clear])?;
            }
            (_, Some((needs_both, parts))) => {
                let mut operands = vec![room.clone()];
                for part in &parts {
                    let own = self.temporary_mask("condition")?;
                    operands.push(self.test_lanes(part, &own, is_exact)?);
                }
                self.emit_mask(if needs_both { "s_and" } else { "s_or" }, &operands)?;
            }
            (Test::Compare(operator, sides), _) => {
                let data = compared_as(sides)?;
                // The short encoding needs a VGPR as its second source.
                let is_swapped = sides[0].is_vector() && !sides[1].is_vector();
                let mut sources = [self.number(&sides[0], data)?, self.number(&sides[1], data)?];
                sources.rotate_left(is_swapped.into());
                let relation = relation(*operator, is_swapped, condition.is_negated, data.class);
                self.emit_vector(
                    &format!("v_cmp_{relation}_{data}"),
                    std::slice::from_ref(room),
                    &sources,
                )?;
            }
            (&Test::Mask(mask), _) if condition.is_negated || is_exact => {
                let name = if condition.is_negated {
                    "s_andn2"
                } else {
                    "s_and"
                };
                self.emit_mask(name, &[room.clone(), exec, mask.into()])?;
            }
            (&Test::Mask(mask), _) => return Ok(mask.into()),
            _ => return fail("expected a condition that differs between lanes"),
        }
        Ok(room.clone())
    }
}
