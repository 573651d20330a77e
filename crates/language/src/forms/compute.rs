//! The instructions that compute a [`Formula`].
//!
//! Integer parts that are the same in all lanes go to the scalar unit. Only the last instructions write the
//! result, so that may be one of the formula's own variables.

use crate::condition::Condition;
use crate::failure::{Result, fail};
use crate::formula::{Formula, Operation, Sum};
use crate::program::{Origin, Program};
use crate::types::{Class, Data, Type};
use crate::value::{Held, Value};
use wavesmith_asm::dialect::Operator;
use wavesmith_flow::File;
use wavesmith_isa::Op::{self, *};

/// No kernel has the registers for more.
const MOST_HOISTED: usize = 1024;

fn wrapped(number: i64, data: Data) -> i64 {
    match data.bytes {
        8 => number,
        _ => (number as i32).into(),
    }
}

fn number(value: i64) -> Formula {
    Formula::Integer(value)
}

fn high_product(a: Formula, b: Formula) -> Formula {
    Formula::Binary(Operation::MultiplyHigh, Data::U32, [a, b].into())
}

/// A division as a multiplication, after Granlund and Montgomery.
fn unsigned_quotient(dividend: Formula, divisor: u64) -> Result<Formula> {
    let (operate, log) = (Formula::operate, divisor.next_power_of_two().ilog2());
    let exact = (0..log).find_map(|shift| {
        let factor = (1u64 << (32 + shift)).div_ceil(divisor);
        (factor * divisor - (1 << (32 + shift)) <= 1 << shift).then_some((factor, shift))
    });
    if let Some((factor, shift)) = exact {
        return operate(
            Operator::ShiftRight,
            high_product(dividend, number(factor as i64)),
            number(shift.into()),
        );
    }
    // The factor has 33 bits, so its highest is added apart, by halves that cannot overflow.
    let factor = ((((1 << log) - divisor) << 32) / divisor + 1) as i64;
    let high = high_product(dividend.clone(), number(factor));
    let half = operate(
        Operator::ShiftRight,
        operate(Operator::Subtract, dividend, high.clone())?,
        number(1),
    )?;
    operate(
        Operator::ShiftRight,
        operate(Operator::Add, half, high)?,
        number(i64::from(log) - 1),
    )
}

impl Program {
    /// A formula's value, in registers. Any other value stays as it is.
    pub fn computed(&mut self, value: &Value) -> Result<Value> {
        match value {
            Value::Formula(formula) => self.in_registers(formula).map(Value::from),
            _ => Ok(value.clone()),
        }
    }

    pub(super) fn in_registers(&mut self, formula: &Formula) -> Result<Held> {
        let data = formula.data();
        if let Formula::Held(held) = *formula {
            return match held.ty {
                _ if data.size() > 8 || data.count > 1 && data.size() != 4 => {
                    Value::from(held).mismatch("one number")
                }
                Type::Pointer(..) => {
                    fail("a pointer has no arithmetic; `address` gives that of an element")
                }
                _ if held.registers.file() == File::Accumulator => {
                    self.in_vgprs(&held.into(), data)
                }
                _ => Ok(held.typed(data)),
            };
        }
        if !self.is_hoisted(formula) {
            return self.in_new_registers(formula);
        }
        if let Some(known) = self.hoisted.iter().find(|known| known.0 == *formula) {
            return Ok(known.1);
        }
        let held = self.in_prologue(|this| this.in_new_registers(formula))?;
        self.hoisted.push((formula.clone(), held));
        Ok(held)
    }

    /// Whether a loop gets it from the kernel's start. A sum's constant is added in the loop, since
    /// unrolled code would otherwise keep a register for each constant.
    fn is_hoisted(&self, formula: &Formula) -> bool {
        let is_given = |held: Held| {
            self.owner(held.first())
                .is_some_and(|owner| owner.origin == Origin::Given)
        };
        self.loop_depth > 0
            && self.header.is_some()
            && self.hoisted.len() < MOST_HOISTED
            && !matches!(formula, Formula::Sum(sum) if sum.constant != 0)
            && formula.reads_only(&is_given)
    }

    fn in_new_registers(&mut self, formula: &Formula) -> Result<Held> {
        let data = formula.data();
        if let Formula::Convert(_, operands) = formula
            && let [only] = &operands[..]
            && !only.data().is_float()
            && (!data.is_float() || data.count > 1)
            && data.size() <= only.data().size()
        {
            return Ok(self.bits_of(only)?.part(0, data.size() / 4).typed(data));
        }
        let is_scalar = formula.is_uniform() && !data.is_float();
        let file = if is_scalar {
            File::Scalar
        } else {
            File::Vector
        };
        let result = self.temporary(file, data.size().div_ceil(4))?.typed(data);
        self.compute_into(result, formula).map(|()| result)
    }

    /// The same as [`Self::in_registers`], but a pointer is a number too.
    fn bits_of(&mut self, formula: &Formula) -> Result<Held> {
        match *formula {
            Formula::Held(held) => self.in_registers(&Formula::Held(held.typed(formula.data()))),
            _ => self.in_registers(formula),
        }
    }

    /// A constant stays one. `data` is the type of the operation that takes it.
    pub(super) fn operand(&mut self, formula: &Formula, data: Data) -> Result<Value> {
        match formula {
            Formula::Integer(constant) if !data.is_float() => Ok(wrapped(*constant, data).into()),
            Formula::Sum(sum)
                if sum.terms.is_empty() && sum.data.bytes == data.bytes && !data.is_float() =>
            {
                Ok(wrapped(sum.constant, data).into())
            }
            Formula::Integer(_) | Formula::Float(_) => Ok(formula.clone().into()),
            _ => self.in_registers(formula).map(Value::from),
        }
    }

    /// `mov RESULT, FORMULA`
    pub(super) fn assign_formula(&mut self, result: Held, formula: &Formula) -> Result {
        if result.stride.is_some() {
            self.assign_formula(result.at(0), formula)?;
            return (1..result.length())
                .try_for_each(|index| self.mov(result.at(index), &result.at(0).into()));
        }
        let (own, wanted) = (formula.data(), result.ty.data(self.target));
        let are_integers = !own.is_float() && !wanted.is_float() && wanted.count == 1;
        let is_untyped = !result.first().is_virtual() || own.count > 1 && wanted == Data::U32;
        let has_same_size = own.size().div_ceil(4) == result.count();
        if !(own == wanted
            || are_integers && own.bytes <= wanted.bytes
            || is_untyped && has_same_size)
        {
            let (name, found) = (
                self.name_of(result.registers),
                Value::from(formula.clone()).describe(),
            );
            return fail(format!(
                "`{name}` is {}, and this is {found}; convert it, as in `{wanted}(x)`",
                result.describe()
            ));
        }
        if !result.is_vector() && !formula.is_uniform() {
            return fail("a scalar result cannot come from a vector");
        }
        let is_direct = match result.registers.file() {
            File::Scalar => true,
            File::Vector => !formula.is_uniform() || own.is_float(),
            File::Accumulator => false,
        };
        if is_direct && has_same_size && !self.is_hoisted(formula) {
            return self.compute_into(result.typed(own), formula);
        }
        let value = self.in_registers(formula)?;
        self.copy(result, value)
    }

    /// A scalar takes a vector that is known to be the same in all lanes.
    fn copy(&mut self, result: Held, value: Held) -> Result {
        if result.is_vector() || !value.is_vector() {
            return self.mov(result, &value.into());
        }
        (0..result.count()).try_for_each(|dword| {
            self.emit(
                v_readfirstlane_b32,
                &[result, value].map(|held| held.part(dword, 1).into()),
            )
            .map(drop)
        })
    }

    fn has_scalar_instruction(&self, formula: &Formula) -> bool {
        match formula {
            Formula::Binary(Operation::MultiplyHigh, ..) => self.has(s_mul_hi_u32),
            Formula::Convert(data, operands) => !data.is_float() && !operands[0].data().is_float(),
            _ => !formula.data().is_float(),
        }
    }

    /// `result` has the formula's type.
    fn compute_into(&mut self, result: Held, formula: &Formula) -> Result {
        let data = formula.data();
        if !result.is_vector() && !self.has_scalar_instruction(formula) {
            let lanes = self.temporary(File::Vector, result.count())?.typed(data);
            self.compute_into(lanes, formula)?;
            return self.copy(result, lanes);
        }
        match formula {
            Formula::Sum(sum) => self.sum_into(result, sum),
            Formula::Byte(held, byte) => self.extract_byte(result, *held, *byte),
            Formula::Convert(_, operands) => self.convert_into(result, data, operands),
            Formula::Binary(operation, _, operands) => {
                let sources = [
                    self.operand(&operands[0], data)?,
                    self.operand(&operands[1], data)?,
                ];
                match data.is_float() {
                    true => self.float_operation(*operation, result, data, sources),
                    false => self.integer_operation(*operation, result, data, sources),
                }
            }
            _ => {
                let value = self.operand(formula, data)?;
                self.mov(result, &value)
            }
        }
    }

    /// Adds one term to the sum of the others. The term is the one that varies most, so that the others
    /// may be uniform, or be known from the kernel's start.
    fn sum_into(&mut self, result: Held, sum: &Sum) -> Result {
        let (data, mut rest) = (sum.data, sum.clone());
        let rank = |(term, factor): &(Formula, i64)| {
            (
                !term.is_uniform() && !self.is_hoisted(term),
                !term.is_uniform(),
                wrapped(*factor, data) < 0,
            )
        };
        let Some(last) = (0..sum.terms.len()).max_by_key(|&index| rank(&sum.terms[index])) else {
            return self.mov(result, &wrapped(sum.constant, data).into());
        };
        let has_later_part =
            sum.constant != 0 || sum.terms.iter().any(|term| !self.is_hoisted(&term.0));
        if has_later_part && matches!(rank(&sum.terms[last]), (false, true, _)) {
            let terms = rest
                .terms
                .extract_if(.., |term| self.is_hoisted(&term.0))
                .collect();
            let early = self.operand(
                &Sum {
                    data,
                    terms,
                    constant: 0,
                }
                .into(),
                data,
            )?;
            let later = self.operand(&rest.into(), data)?;
            return self.add_or_subtract(false, result, &later, &early);
        }
        let (term, factor) = rest.terms.remove(last);
        let factor = wrapped(factor, data);
        let (is_alone, size) = (
            rest.terms.is_empty() && rest.constant == 0,
            factor.wrapping_abs(),
        );
        if is_alone && factor != -1 {
            let term = Value::from(self.in_registers(&term)?);
            return match factor {
                1 => self.mov(result, &term),
                2.. if factor.count_ones() == 1 => {
                    self.shift(true, result, &term, &i64::from(factor.ilog2()).into())
                }
                _ => {
                    self.integer_operation(Operation::Multiply, result, data, [term, factor.into()])
                }
            };
        }
        let rest = self.operand(&rest.into(), data)?;
        if factor > 1
            && factor.count_ones() == 1
            && data.bytes == 4
            && !term.is_uniform()
            && self.has(v_lshl_add_u32)
        {
            let sources = [
                self.operand(&term, data)?,
                i64::from(factor.ilog2()).into(),
                rest,
            ];
            return self.emit_vector(v_lshl_add_u32, &[result.into()], &sources);
        }
        let product = match size {
            1 => term,
            _ => Sum {
                data,
                terms: vec![(term, size)],
                constant: 0,
            }
            .into(),
        };
        let product = self.in_registers(&product)?;
        self.add_or_subtract(factor < 0, result, &rest, &product.into())
    }

    fn integer_operation(
        &mut self,
        operation: Operation,
        result: Held,
        data: Data,
        [a, b]: [Value; 2],
    ) -> Result {
        let (is_signed, is_wide) = (data.class == Class::Signed, data.bytes == 8);
        let [scalar, vector] = match operation {
            Operation::ShiftLeft | Operation::ShiftRight => {
                let count = match b {
                    Value::Integer(count) => (count & (8 * i64::from(data.bytes) - 1)).into(),
                    other => other.held()?.part(0, 1).into(),
                };
                return self.shift(operation == Operation::ShiftLeft, result, &a, &count);
            }
            Operation::Divide => return self.divide(result, data, &a, b.integer()? as u64),
            Operation::Multiply if is_wide => return self.wide_product(result, data, [a, b]),
            Operation::Min | Operation::Max if is_wide => {
                return fail("`min` and `max` take integers of 32 bits");
            }
            Operation::Multiply => [s_mul_i32, v_mul_lo_u32],
            Operation::MultiplyHigh => [s_mul_hi_u32, v_mul_hi_u32],
            Operation::And => [s_and_b32, v_and_b32],
            Operation::Or => [s_or_b32, v_or_b32],
            Operation::Xor => [s_xor_b32, v_xor_b32],
            Operation::Min if is_signed => [s_min_i32, v_min_i32],
            Operation::Max if is_signed => [s_max_i32, v_max_i32],
            Operation::Min => [s_min_u32, v_min_u32],
            Operation::Max => [s_max_u32, v_max_u32],
            Operation::Add | Operation::Subtract => {
                return self.add_or_subtract(operation == Operation::Subtract, result, &a, &b);
            }
        };
        let pairs = self
            .dwords(&a, data)?
            .into_iter()
            .zip(self.dwords(&b, data)?);
        (0..)
            .zip(pairs)
            .try_for_each(|(dword, (a, b))| match result.part(dword, 1) {
                part if part.is_vector() => self.commuted([vector; 2], &[part.into()], &[a, b]),
                part => self.emit_scalar(scalar, part, [a, b]),
            })
    }

    fn wide_product(&mut self, result: Held, data: Data, factors: [Value; 2]) -> Result {
        let mut halves = Vec::new();
        for factor in &factors {
            for dword in self.dwords(factor, data)? {
                halves.push(Formula::of(&dword)?);
            }
        }
        let product = |a: usize, b: usize| {
            Formula::operate(Operator::Multiply, halves[a].clone(), halves[b].clone())
        };
        let crossed = Formula::operate(Operator::Add, product(0, 3)?, product(1, 2)?)?;
        let high = Formula::operate(
            Operator::Add,
            high_product(halves[0].clone(), halves[2].clone()),
            crossed,
        )?;
        let high = self.in_registers(&high)?;
        self.compute_into(result.part(0, 1), &product(0, 2)?)?;
        self.mov(result.part(1, 1), &high.into())
    }

    /// A signed quotient is rounded towards zero.
    fn divide(&mut self, result: Held, data: Data, dividend: &Value, divisor: u64) -> Result {
        let (operate, dividend) = (Formula::operate, Formula::of(dividend)?);
        if data.class == Class::Unsigned {
            return self.compute_into(result, &unsigned_quotient(dividend, divisor)?);
        }
        let dividend = Formula::Held(self.in_registers(&dividend)?.typed(data));
        let sign = self.in_registers(&operate(
            Operator::ShiftRight,
            dividend.clone(),
            number(31),
        )?)?;
        let sign = Formula::Held(sign.typed(Data::U32));
        let with_sign = |value| {
            operate(
                Operator::Subtract,
                operate(Operator::Xor, value, sign.clone())?,
                sign.clone(),
            )
        };
        let size = Formula::Held(self.in_registers(&with_sign(dividend)?)?.typed(Data::U32));
        let quotient = with_sign(operate(Operator::Divide, size, number(divisor as i64))?)?;
        self.compute_into(result.typed(Data::U32), &quotient)
    }

    fn float_operation(
        &mut self,
        operation: Operation,
        result: Held,
        data: Data,
        [a, b]: [Value; 2],
    ) -> Result {
        let column = match (data.bytes, data.count, data.has_wide_range) {
            (4, 1, _) => 0,
            (8, 1, _) => 1,
            (2, 1, false) => 2,
            (2, 2, false) => 3,
            _ => {
                return fail(format!(
                    "{data} has no arithmetic; convert it, as in `f32(x)`"
                ));
            }
        };
        let ops = match operation {
            Operation::Subtract if column == 0 => {
                return self.add_or_subtract(true, result, &a, &b);
            }
            // Negating is exact, so the difference is rounded once.
            Operation::Subtract => {
                let negated = match b {
                    Value::Held(held) => {
                        Formula::operate(Operator::Multiply, Formula::Held(held), number(-1))?
                    }
                    _ => Formula::Float(-b.float()?),
                };
                let negated = self.operand(&negated, data)?;
                return self.float_operation(Operation::Add, result, data, [a, negated]);
            }
            Operation::Multiply => [v_mul_f32, v_mul_f64, v_mul_f16, v_pk_mul_f16],
            Operation::Min => [v_min_f32, v_min_f64, v_min_f16, v_pk_min_f16],
            Operation::Max => [v_max_f32, v_max_f64, v_max_f16, v_pk_max_f16],
            _ => [v_add_f32, v_add_f64, v_add_f16, v_pk_add_f16],
        };
        // Families differ in which halves an inline constant fills.
        let mut source = |value: &Value| match value {
            Value::Integer(_) | Value::Float(_) if data.bytes == 2 => {
                self.in_vgprs(value, data).map(Value::from)
            }
            _ => self.number(value, data),
        };
        let sources = [source(&a)?, source(&b)?];
        self.commuted([ops[column]; 2], &[result.into()], &sources)
    }

    fn convert_into(&mut self, result: Held, to: Data, operands: &[Formula]) -> Result {
        let operate = Formula::operate;
        if let [low, high] = operands {
            let half = Data { count: 1, ..to };
            let mut bits = |formula| match self.operand(formula, half)? {
                Value::Held(held) => Ok(Formula::Held(held.typed(Data::U32))),
                constant => constant.bits(half).map(|bits| number(bits as i64)),
            };
            let (low, high) = (
                operate(Operator::And, bits(low)?, number(0xffff))?,
                bits(high)?,
            );
            let pair = operate(
                Operator::Add,
                low,
                operate(Operator::ShiftLeft, high, number(16))?,
            )?;
            return self.compute_into(result.typed(Data::U32), &pair);
        }
        let source = self.bits_of(&operands[0])?;
        let (from, bits) = (source.number_type(), Formula::Held(source.part(0, 1)));
        let op: Op = match (from, to) {
            _ if !from.is_float() && (!to.is_float() || to.count > 1) => {
                let kept = if to.size() < from.size() {
                    source.part(0, 1)
                } else {
                    source
                };
                return self.mov(result, &kept.into());
            }
            (Data::BF16, Data::F32) => {
                return self.compute_into(
                    result.typed(Data::U32),
                    &operate(Operator::ShiftLeft, bits, number(16))?,
                );
            }
            (Data::F32, Data::BF16) => {
                let is_odd = operate(
                    Operator::And,
                    operate(Operator::ShiftRight, bits.clone(), number(16))?,
                    number(1),
                )?;
                let rounded = operate(
                    Operator::Add,
                    operate(Operator::Add, bits, number(0x7fff))?,
                    is_odd,
                )?;
                let rounded =
                    self.in_registers(&operate(Operator::ShiftRight, rounded, number(16))?)?;
                let is_nan = Condition::compare(Operator::NotEqual, source.into(), source.into())?;
                return self.choose_value(
                    result.typed(Data::U32),
                    &is_nan.into(),
                    [&0x7fc0.into(), &rounded.into()],
                );
            }
            (Data::F16, Data::F32) => v_cvt_f32_f16,
            (Data::F16 | Data::BF16, _) => {
                let single = Formula::convert(Data::F32, &[source.into()])?;
                return self.convert_into(result, to, &[single]);
            }
            (Data::F32, Data::F16) => v_cvt_f16_f32,
            (Data::U32, Data::F32) => v_cvt_f32_u32,
            (Data::I32, Data::F32) => v_cvt_f32_i32,
            (Data::F64, Data::F32) => v_cvt_f32_f64,
            (Data::U32, Data::F64) => v_cvt_f64_u32,
            (Data::I32, Data::F64) => v_cvt_f64_i32,
            (Data::F32, Data::F64) => v_cvt_f64_f32,
            (Data::F32, Data::U32) => v_cvt_u32_f32,
            (Data::F32, Data::I32) => v_cvt_i32_f32,
            (Data::F64, Data::U32) => v_cvt_u32_f64,
            (Data::F64, Data::I32) => v_cvt_i32_f64,
            _ => return fail(format!("no one instruction converts {from} to {to}")),
        };
        self.emit_vector(op, &[result.into()], &[source.into()])
    }
}
