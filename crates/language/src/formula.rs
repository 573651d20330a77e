//! Arithmetic on registers. A formula makes no code until something needs its value.
//!
//! Integer sums are kept as lists of terms. So constants fold, and an access can take its offset and its
//! alignment from its index. Float operations stay exactly as they are written.

use crate::failure::{Result, fail};
use crate::limits;
use crate::types::{Class, Data};
use crate::value::{Held, Value};
use std::rc::Rc;
use wavesmith_asm::dialect::Operator;

#[derive(Clone, PartialEq)]
pub enum Formula {
    Integer(i64),
    Float(f64),
    Held(Held),
    /// One byte of a dword.
    Byte(Held, u8),
    Sum(Rc<Sum>),
    Binary(Operation, Data, Rc<[Formula; 2]>),
    /// To a number, or from two numbers to a pair.
    Convert(Data, Rc<[Formula]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// This and the next are for floats. Integers make a [`Sum`].
    Add,
    Subtract,
    Multiply,
    /// The upper 32 bits of an unsigned product.
    MultiplyHigh,
    /// By a constant.
    Divide,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Min,
    Max,
}

/// Integers, each times a constant, plus a constant.
#[derive(Clone, PartialEq)]
pub struct Sum {
    pub data: Data,
    pub terms: Vec<(Formula, i64)>,
    pub constant: i64,
}

impl Sum {
    /// A narrower formula stays one term, since it wraps at its own width.
    pub fn of(formula: &Formula, data: Data) -> Self {
        let (terms, constant) = match formula {
            Formula::Integer(number) => (Vec::new(), *number),
            Formula::Sum(sum) if sum.data.size() == data.size() => {
                (sum.terms.clone(), sum.constant)
            }
            other => (vec![(other.clone(), 1)], 0),
        };
        Self {
            data,
            terms,
            constant,
        }
    }

    pub fn times(mut self, factor: i64) -> Self {
        self.terms.retain_mut(|(_, own)| {
            *own = own.wrapping_mul(factor);
            *own != 0
        });
        self.constant = self.constant.wrapping_mul(factor);
        self
    }

    fn plus(mut self, other: Self) -> Self {
        for (term, factor) in other.terms {
            match self.terms.iter_mut().find(|own| own.0 == term) {
                Some(own) => own.1 = own.1.wrapping_add(factor),
                None => self.terms.push((term, factor)),
            }
        }
        self.constant = self.constant.wrapping_add(other.constant);
        self.times(1)
    }

    /// How many of its lowest bits are known to be zero.
    pub fn zeros(&self) -> u32 {
        let terms = self.terms.iter().map(Self::zeros_of);
        terms.fold(self.constant.trailing_zeros(), u32::min)
    }

    fn zeros_of((term, factor): &(Formula, i64)) -> u32 {
        term.zeros() + factor.trailing_zeros()
    }
}

impl From<Sum> for Formula {
    fn from(sum: Sum) -> Self {
        match &sum.terms[..] {
            [(only, 1)] if sum.constant == 0 && only.data() == sum.data => only.clone(),
            _ => Self::Sum(sum.into()),
        }
    }
}

impl From<Formula> for Value {
    fn from(formula: Formula) -> Self {
        match formula {
            Formula::Integer(number) => Self::Integer(number),
            Formula::Float(number) => Self::Float(number),
            Formula::Held(held) => Self::Held(held),
            other => Self::Formula(other.into()),
        }
    }
}

impl Formula {
    pub fn of(value: &Value) -> Result<Self> {
        match value {
            Value::Integer(number) => Ok(Self::Integer(*number)),
            Value::Float(number) => Ok(Self::Float(*number)),
            Value::Held(held) => Ok(Self::Held(*held)),
            Value::Formula(formula) => Ok(Self::clone(formula)),
            _ => value.mismatch("a number"),
        }
    }

    pub fn of_integer(value: &Value) -> Result<Self> {
        match Self::of(value) {
            Ok(formula) if !formula.data().is_float() => Ok(formula),
            _ => value.mismatch("an integer"),
        }
    }

    pub fn data(&self) -> Data {
        match self {
            Self::Integer(_) | Self::Byte(..) => Data::U32,
            Self::Float(_) => Data::F32,
            Self::Held(held) => held.number_type(),
            Self::Sum(sum) => sum.data,
            Self::Binary(_, data, _) | Self::Convert(data, _) => *data,
        }
    }

    fn is_constant(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Float(_))
    }

    fn parts(&self) -> impl Iterator<Item = &Self> {
        let (terms, operands): (&[_], &[_]) = match self {
            Self::Sum(sum) => (&sum.terms, &[]),
            Self::Binary(.., operands) => (&[], &operands[..]),
            Self::Convert(_, operands) => (&[], operands),
            _ => (&[], &[]),
        };
        terms.iter().map(|term| &term.0).chain(operands)
    }

    /// Whether all the registers that it reads pass a test.
    pub fn reads_only(&self, passes: &impl Fn(Held) -> bool) -> bool {
        match self {
            Self::Held(held) | Self::Byte(held, _) => passes(*held),
            _ => self.parts().all(|part| part.reads_only(passes)),
        }
    }

    pub fn is_uniform(&self) -> bool {
        self.reads_only(&|held| !held.is_vector())
    }

    /// A part counts each time that it occurs, since it is computed that often.
    pub fn size(&self) -> usize {
        1 + self.parts().map(Self::size).sum::<usize>()
    }

    /// How many of its lowest bits are known to be zero.
    pub fn zeros(&self) -> u32 {
        match self {
            Self::Integer(number) => number.trailing_zeros(),
            Self::Sum(sum) => sum.zeros().min(i64::BITS),
            Self::Binary(operation, _, operands) => {
                let [a, b] = operands.each_ref().map(Self::zeros);
                match operation {
                    Operation::And => a.max(b),
                    Operation::Or | Operation::Xor | Operation::Min | Operation::Max => a.min(b),
                    Operation::Multiply => (a + b).min(i64::BITS),
                    Operation::ShiftLeft => a,
                    _ => 0,
                }
            }
            _ => 0,
        }
    }

    /// `left operator right`, for any operator that gives a number.
    pub fn operate(operator: Operator, left: Self, right: Self) -> Result<Self> {
        let data = match operator {
            Operator::ShiftLeft | Operator::ShiftRight => {
                common_type(&left, &right).map(|both| {
                    if left.is_constant() {
                        both
                    } else {
                        left.data()
                    }
                })?
            }
            _ => common_type(&left, &right)?,
        };
        let formula = match (data.is_float(), &left, &right) {
            (true, ..) => Self::of_floats(operator, data, [left, right])?,
            (_, Self::Integer(a), Self::Integer(b)) => operator
                .apply(*a, *b)
                .map_or_else(|| fail("division by zero"), |it| Ok(Self::Integer(it)))?,
            _ => Self::of_integers(operator, data, left, right)?,
        };
        formula.within_limit()
    }

    fn within_limit(self) -> Result<Self> {
        match self.size() <= limits::FORMULA_PARTS {
            true => Ok(self),
            false => fail(format!(
                "an expression on registers may have only {} parts; put some of it in a variable",
                limits::FORMULA_PARTS
            )),
        }
    }

    fn of_floats(operator: Operator, data: Data, operands: [Self; 2]) -> Result<Self> {
        let operation = match operator {
            Operator::Add => Operation::Add,
            Operator::Subtract => Operation::Subtract,
            Operator::Multiply => Operation::Multiply,
            Operator::Min => Operation::Min,
            Operator::Max => Operation::Max,
            Operator::Divide => {
                return fail(
                    "no one instruction divides floats; multiply by a constant, or by what `v_rcp_f32` gives",
                );
            }
            _ => return fail("this operator takes integers only"),
        };
        Ok(Self::Binary(operation, data, operands.into()))
    }

    fn of_integers(operator: Operator, data: Data, left: Self, right: Self) -> Result<Self> {
        use {Formula::Integer, Operator::*};
        let sum = |formula| Sum::of(formula, data);
        let count =
            |bits: i64| Value::from(bits).integer_in(0, 8 * i64::from(data.bytes) - 1, "a count");
        let operation = match (operator, &left, &right) {
            (Add, ..) => return Ok(sum(&left).plus(sum(&right)).into()),
            (Subtract, ..) => return Ok(sum(&left).plus(sum(&right).times(-1)).into()),
            (Multiply, other, &Integer(factor)) | (Multiply, &Integer(factor), other) => {
                return Ok(sum(other).times(factor).into());
            }
            (ShiftLeft, _, &Integer(bits)) => {
                return Ok(sum(&left).times(1 << count(bits)?).into());
            }
            (ShiftRight, _, &Integer(bits)) if count(bits)? == 0 => return Ok(left),
            (Or | Xor, other, Integer(0)) | (Or | Xor, Integer(0), other) => {
                return Ok(other.clone());
            }
            (And, other, &Integer(mask)) | (And, &Integer(mask), other) => {
                return Ok(Self::masked(sum(other), mask));
            }
            (Divide | Remainder, _, &Integer(divisor)) => return left.divided(operator, divisor),
            (Divide | Remainder, ..) => {
                return fail("a register can be divided only by a constant");
            }
            (OrNot, ..) => return Self::operate(Or, left, Self::operate(Xor, right, Integer(-1))?),
            (Multiply, ..) => Operation::Multiply,
            (ShiftLeft, ..) => Operation::ShiftLeft,
            (ShiftRight, ..) => Operation::ShiftRight,
            (And, ..) => Operation::And,
            (Or, ..) => Operation::Or,
            (Xor, ..) => Operation::Xor,
            (Min, ..) => Operation::Min,
            (Max, ..) => Operation::Max,
            _ => return fail("this operator takes no registers"),
        };
        Ok(Self::Binary(operation, data, [left, right].into()))
    }

    /// `sum & mask`. Terms that cannot reach the mask's bits are left out, so that rows of a tile which
    /// are a constant apart share one address.
    fn masked(mut sum: Sum, mask: i64) -> Self {
        let (data, bits) = (sum.data, i64::BITS - mask.leading_zeros());
        sum.terms.retain(|term| Sum::zeros_of(term) < bits);
        sum.constant &= u64::MAX.unbounded_shr(mask.leading_zeros()) as i64;
        if sum.terms.is_empty() {
            sum.constant &= mask;
            return sum.into();
        }
        Self::Binary(
            Operation::And,
            data,
            [sum.into(), Self::Integer(mask)].into(),
        )
    }

    fn divided(self, operator: Operator, divisor: i64) -> Result<Self> {
        let (data, number) = (self.data(), Self::Integer);
        Value::from(divisor).integer_in(1, i32::MAX.into(), "a divisor")?;
        let is_shift = divisor == 1 || divisor.count_ones() == 1 && data.class == Class::Unsigned;
        match (operator == Operator::Divide, is_shift) {
            (true, true) => {
                Self::operate(Operator::ShiftRight, self, number(divisor.ilog2().into()))
            }
            (false, true) => Self::operate(Operator::And, self, number(divisor - 1)),
            _ if data.bytes == 8 => {
                fail("of 64 bits, only a `u64` can be divided, and only by a power of two")
            }
            (true, false) => Ok(Self::Binary(
                Operation::Divide,
                data,
                [self, number(divisor)].into(),
            )),
            (false, false) => {
                let quotient = self.clone().divided(Operator::Divide, divisor)?;
                Self::operate(
                    Operator::Subtract,
                    self,
                    Sum::of(&quotient, data).times(divisor).into(),
                )
            }
        }
    }

    /// `TYPE(VALUE)`, or `PAIR(LOW, HIGH)`.
    pub fn convert(to: Data, values: &[Value]) -> Result<Self> {
        let operands: Vec<_> = values.iter().map(Self::of).collect::<Result<_>>()?;
        let is_half = to.is_float() && to.bytes == 2;
        if to.bytes < 4 && !is_half || to.count > 1 + u8::from(is_half) {
            return fail(format!("nothing converts to {to}"));
        }
        Ok(match (&operands[..], to.count) {
            ([Self::Integer(_) | Self::Float(_)], 1) if to.is_float() => {
                Self::Float(values[0].float()?)
            }
            ([Self::Float(number)], 1) => Self::Integer(*number as i64),
            ([Self::Integer(_)], 1) => Sum::of(&operands[0], to).into(),
            ([only], _) if only.data() == to => only.clone(),
            ([only], 1) if only.data().count == 1 => {
                Self::Convert(to, operands.into()).within_limit()?
            }
            // The bits of a dword, such as one of a longer tuple.
            ([only], 2) if only.data() == Data::U32 => {
                Self::Convert(to, operands.into()).within_limit()?
            }
            ([_, _], 2) => {
                let half =
                    |value| Self::convert(Data { count: 1, ..to }, std::slice::from_ref(value));
                Self::Convert(to, values.iter().map(half).collect::<Result<_>>()?).within_limit()?
            }
            (_, 1) => return fail(format!("`{to}` takes one number")),
            _ => return fail(format!("`{to}` takes two numbers, or the bits of a u32")),
        })
    }
}

/// A constant takes the other side's type. Of two integers, the wider counts, and else the signed one.
fn common_type(left: &Formula, right: &Formula) -> Result<Data> {
    let (a, b) = (left.data(), right.data());
    let takes = |constant: &Formula, data: Data| match constant {
        Formula::Integer(_) => true,
        Formula::Float(_) => data.is_float(),
        _ => false,
    };
    match () {
        _ if takes(right, a) || a == b => Ok(a),
        _ if takes(left, b) => Ok(b),
        _ if a.is_float() || b.is_float() || a.count > 1 || b.count > 1 => {
            let [left, right] = [left, right].map(|side| Value::from(side.clone()).describe());
            fail(format!(
                "this mixes {left} with {right}; convert one, as in `f32(x)`"
            ))
        }
        _ => Ok(std::cmp::max_by_key(a, b, |data| {
            (data.bytes, data.class == Class::Signed)
        })),
    }
}
