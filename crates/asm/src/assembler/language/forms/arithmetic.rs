//! Sums, shifts and rotations of 32 and 64 bits. The result's type says which.

use crate::assembler::Assembler;
use crate::assembler::language::fail;
use crate::assembler::language::types::{Class, Data, Type};
use crate::assembler::language::value::{Held, Value};
use crate::text::Result;
use wavesmith_flow::File;
use wavesmith_isa::Op;

impl Assembler<'_> {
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

    pub(in crate::assembler::language) fn add_or_subtract(
        &mut self,
        subtracts: bool,
        result: Held,
        a: &Value,
        b: &Value,
    ) -> Result {
        let data = self.arithmetic_type(result, &[a, b])?;
        let stem = if subtracts { "sub" } else { "add" };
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
                (8, true) => fail("there is no `v_sub_f64`: write `v_add_f64 RESULT, A, -B`"),
                (8, false) => self.emit_vector("v_add_f64", &[result.into()], &sources),
                _ => self.commuted(&format!("v_{stem}_f32"), &[result.into()], &sources),
            };
        }
        let pairs = self.dwords(a, data)?.into_iter().zip(self.dwords(b, data)?);
        let vcc = self.scratch_vcc()?;
        for (dword, (a, b)) in (0..).zip(pairs) {
            let part = result.part(dword, 1);
            if !result.is_vector() {
                let name = [["s_add_u32", "s_addc_u32"], ["s_sub_u32", "s_subb_u32"]]
                    [usize::from(subtracts)];
                self.emit_scalar(name[dword as usize], part, [a, b])?;
            } else if data.bytes == 4 && self.has(Op::v_add_u32)? {
                self.commuted(&format!("v_{stem}_u32"), &[part.into()], &[a, b])?;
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
        let names = [
            ["v_add_co_u32", "v_addc_co_u32"],
            ["v_sub_co_u32", "v_subb_co_u32"],
        ];
        self.commuted(
            names[usize::from(subtracts)][sources.len() - 2],
            results,
            sources,
        )
    }

    /// A sum or a difference, with a VGPR as its second source if it has one, as the short encoding needs.
    fn commuted(&mut self, name: &str, results: &[Value], sources: &[Value]) -> Result {
        if !sources[0].is_vector() || sources[1].is_vector() {
            return self.emit_vector(name, results, sources);
        }
        let mut sources = sources.to_vec();
        sources.swap(0, 1);
        self.emit_vector(
            &name.replace("subb_", "subbrev_").replace("sub_", "subrev_"),
            results,
            &sources,
        )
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
        let (stem, letter) = match data.class {
            _ if is_left => ("lshl", 'b'),
            Class::Signed => ("ashr", 'i'),
            _ => ("lshr", 'b'),
        };
        if !result.is_vector() {
            self.emit_scalar(&format!("s_{stem}_{letter}{width}"), result, [value, bits])
        } else if width == 32 || self.has(Op::v_lshlrev_b64)? {
            self.emit_vector(
                &format!("v_{stem}rev_{letter}{width}"),
                &[result.into()],
                &[bits, value],
            )
        } else {
            self.emit_vector(
                &format!("v_{stem}_{letter}{width}"),
                &[result.into()],
                &[value, bits],
            )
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
            let name = if result.is_vector() {
                "v_or_b32"
            } else {
                "s_or_b32"
            };
            return (0..result.count()).try_for_each(|dword| {
                self.emit(
                    name,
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
            self.emit_vector("v_alignbit_b32", &[part.into()], &sources)?;
        }
        match is_in_place {
            true => self.mov(result.part(0, 1), &low.into()),
            false => Ok(()),
        }
    }
}
