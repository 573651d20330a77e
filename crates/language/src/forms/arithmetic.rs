//! Sums, shifts and rotations of 32 and 64 bits. The result's type says which.

use crate::failure::{Result, fail};
use crate::program::Program;
use crate::types::{Class, Data, Type};
use crate::value::{Held, Value};
use wavesmith_flow::File;
use wavesmith_isa::Op;

impl Program {
    /// The type of one number of 32 or 64 bits.
    fn arithmetic_type(&mut self, result: Held, sources: &[&Value]) -> Result<Data> {
        let data = self.data_of(result)?;
        if data.count != 1 || data.bytes < 4 {
            return Value::from(result).mismatch("a result that is one number of 32 or 64 bits");
        }
        if !result.is_vector() && sources.iter().any(|source| source.is_vector()) {
            return fail("a scalar result cannot come from a vector");
        }
        Ok(data)
    }

    pub fn add_or_subtract(
        &mut self,
        subtracts: bool,
        result: Held,
        a: &Value,
        b: &Value,
    ) -> Result {
        let data = self.arithmetic_type(result, &[a, b])?;
        let is_float = |value: &Value| {
            matches!(value, Value::Float(_))
                || matches!(value, Value::Held(held) if held.class() == Class::Float)
        };
        let is_integer = |value: &Value| matches!(value, Value::Held(held) if held.class() != Class::Float && held.first().is_virtual());
        if let Some(other) = [a, b].into_iter().find(|value| {
            if data.class == Class::Float {
                is_integer(value)
            } else {
                is_float(value)
            }
        }) {
            return other.mismatch(&format!("a {data}, like the result"));
        }
        if data.class == Class::Float {
            let sources = [self.number(a, data)?, self.number(b, data)?];
            return match (data.bytes, subtracts) {
                (8, true) => fail(
                    "there is no `v_sub_f64`: write `v_add_f64 RESULT, A, -B`, or `RESULT = A - B`",
                ),
                (8, false) => self.emit_vector(Op::v_add_f64, &[result.into()], &sources),
                (_, true) => self.commuted(
                    [Op::v_sub_f32, Op::v_subrev_f32],
                    &[result.into()],
                    &sources,
                ),
                _ => self.commuted([Op::v_add_f32; 2], &[result.into()], &sources),
            };
        }
        let pairs = self.dwords(a, data)?.into_iter().zip(self.dwords(b, data)?);
        let vcc = self.scratch_vcc();
        for (dword, (a, b)) in (0..).zip(pairs) {
            let part = result.part(dword, 1);
            if !result.is_vector() {
                let ops = [
                    [Op::s_add_u32, Op::s_addc_u32],
                    [Op::s_sub_u32, Op::s_subb_u32],
                ][usize::from(subtracts)];
                self.emit_scalar(ops[dword as usize], part, [a, b])?;
            } else if data.bytes == 4 && self.has(Op::v_add_u32) {
                let ops = if subtracts {
                    [Op::v_sub_u32, Op::v_subrev_u32]
                } else {
                    [Op::v_add_u32; 2]
                };
                self.commuted(ops, &[part.into()], &[a, b])?;
            } else {
                self.with_carry(
                    subtracts,
                    &[part.into(), vcc.clone()],
                    &[a, b, vcc.clone()][..2 + dword as usize],
                )?;
            }
        }
        Ok(())
    }

    /// `results` are the sum and the carry; a third source is the carry in.
    pub(super) fn with_carry(
        &mut self,
        subtracts: bool,
        results: &[Value],
        sources: &[Value],
    ) -> Result {
        let ops = match (subtracts, sources.len()) {
            (false, 2) => [Op::v_add_co_u32; 2],
            (false, _) => [Op::v_addc_co_u32; 2],
            (true, 2) => [Op::v_sub_co_u32, Op::v_subrev_co_u32],
            (true, _) => [Op::v_subb_co_u32, Op::v_subbrev_co_u32],
        };
        self.commuted(ops, results, sources)
    }

    /// The short encoding needs a VGPR as its second source. If only the first is one, the two are
    /// swapped, and `reversed` takes the place of `op`.
    pub(super) fn commuted(
        &mut self,
        [op, reversed]: [Op; 2],
        results: &[Value],
        sources: &[Value],
    ) -> Result {
        if !sources[0].is_vector() || sources[1].is_vector() {
            return self.emit_vector(op, results, sources);
        }
        let mut sources = sources.to_vec();
        sources.swap(0, 1);
        self.emit_vector(reversed, results, &sources)
    }

    fn shift_count(bits: &Value, data: Data) -> Result<Value> {
        match bits {
            Value::Held(held) if held.count() == 1 => Ok(bits.clone()),
            Value::Held(_) => bits.mismatch("32 bits"),
            _ => bits
                .integer_in(0, 8 * i64::from(data.bytes) - 1, "a count")
                .map(Value::Integer),
        }
    }

    /// To the right, a signed result keeps the sign.
    pub(super) fn shift(
        &mut self,
        is_left: bool,
        result: Held,
        value: &Value,
        bits: &Value,
    ) -> Result {
        let data = self.arithmetic_type(result, &[value, bits])?;
        let (value, bits, width) = (
            self.number(value, data)?,
            Self::shift_count(bits, data)?,
            8 * data.bytes,
        );
        // For scalars; for vectors, with the count first; and for vectors before GCN3, with it last.
        let [scalar, reversed, plain] = match (is_left, data.class == Class::Signed, width) {
            (true, _, 32) => [Op::s_lshl_b32, Op::v_lshlrev_b32, Op::v_lshl_b32],
            (true, ..) => [Op::s_lshl_b64, Op::v_lshlrev_b64, Op::v_lshl_b64],
            (_, true, 32) => [Op::s_ashr_i32, Op::v_ashrrev_i32, Op::v_ashr_i32],
            (_, true, _) => [Op::s_ashr_i64, Op::v_ashrrev_i64, Op::v_ashr_i64],
            (.., 32) => [Op::s_lshr_b32, Op::v_lshrrev_b32, Op::v_lshr_b32],
            _ => [Op::s_lshr_b64, Op::v_lshrrev_b64, Op::v_lshr_b64],
        };
        if !result.is_vector() {
            self.emit_scalar(scalar, result, [value, bits])
        } else if self.has(reversed) {
            self.emit_vector(reversed, &[result.into()], &[bits, value])
        } else {
            self.emit_vector(plain, &[result.into()], &[value, bits])
        }
    }

    pub(super) fn rotate(
        &mut self,
        is_left: bool,
        result: Held,
        value: &Value,
        bits: &Value,
    ) -> Result {
        let data = Data {
            class: Class::Unsigned,
            ..self.arithmetic_type(result, &[value, bits])?
        };
        let (result, width) = (
            Held {
                ty: Type::Data(data),
                ..result
            },
            8 * i64::from(data.bytes),
        );
        let (value, bits) = (self.number(value, data)?, Self::shift_count(bits, data)?);
        let is_one_step = result.is_vector() && (width == 32 || matches!(bits, Value::Integer(_)));
        // Shifts take their count modulo the width, so this is the count for the other way.
        let opposite = match bits {
            Value::Integer(bits) => Value::Integer((width - bits) % width),
            _ if is_one_step && !is_left => Value::Nothing,
            _ => {
                let negated = self.temporary(
                    if bits.is_vector() {
                        File::Vector
                    } else {
                        File::Scalar
                    },
                    1,
                )?;
                self.add_or_subtract(true, negated, &0.into(), &bits)?;
                negated.into()
            }
        };
        let (left, mut right) = if is_left {
            (bits, opposite)
        } else {
            (opposite, bits)
        };
        if !is_one_step {
            let high = self.temporary(result.registers.file(), result.count())?;
            let low = self.temporary(result.registers.file(), result.count())?;
            self.shift(true, high, &value, &left)?;
            self.shift(false, low, &value, &right)?;
            let op = if result.is_vector() {
                Op::v_or_b32
            } else {
                Op::s_or_b32
            };
            return (0..result.count()).try_for_each(|dword| {
                self.emit(
                    op,
                    &[result, high, low].map(|held| held.part(dword, 1).into()),
                )
                .map(drop)
            });
        }
        let mut dwords = self.dwords(&value, data)?;
        if let Value::Integer(bits @ 32..) = &mut right {
            *bits -= 32;
            dwords.reverse();
        }
        let is_in_place = width == 64
            && matches!(value, Value::Held(held) if held.registers.overlaps(result.registers));
        let low = if is_in_place {
            self.temporary(File::Vector, 1)?
        } else {
            result.part(0, 1)
        };
        for (dword, part) in [low, result.part(1, 1)]
            .into_iter()
            .enumerate()
            .take(dwords.len())
        {
            let sources = [
                dwords[(dword + 1) % dwords.len()].clone(),
                dwords[dword].clone(),
                right.clone(),
            ];
            self.emit_vector(Op::v_alignbit_b32, &[part.into()], &sources)?;
        }
        match is_in_place {
            true => self.mov(result.part(0, 1), &low.into()),
            false => Ok(()),
        }
    }
}
