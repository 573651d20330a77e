//! What all forms are made of: instructions from values, and temporaries.

use crate::assembler::Assembler;
use crate::assembler::language::line::Line;
use crate::assembler::language::program::{Item, Origin};
use crate::assembler::language::splice::{Content, Splice};
use crate::assembler::language::types::{Class, Data, Type};
use crate::assembler::language::value::{Held, Value};
use crate::assembler::language::{fail, give_up};
use crate::text::Result;
use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;
use wavesmith_flow::{File, Register};
use wavesmith_isa::Op;

/// The integers that need no literal.
pub const INLINE: RangeInclusive<i64> = -16..=64;

/// By the names of the instruction table, which each target may spell in its own way.
static OPS: LazyLock<FxHashMap<&str, Op>> =
    LazyLock::new(|| Op::ALL.iter().map(|&op| (op.name(), op)).collect());

impl Assembler<'_> {
    pub(super) fn has(&mut self, op: Op) -> Result<bool> {
        Ok(op.exists_on(self.program()?.target))
    }

    fn generated_line(&mut self, name: &str, operands: &[Value], modifiers: &str) -> Result<Line> {
        let target = self.program()?.target;
        let Some(spelling) = OPS.get(name).and_then(|op| op.spelling(target)) else {
            return fail(format!("this needs `{name}`, which {target} lacks"));
        };
        let (mut text, mut splices) = (spelling.to_owned(), Vec::new());
        for operand in operands {
            text += if splices.is_empty() { " _" } else { ", _" };
            splices.push(Splice {
                span: text.len() - 1..text.len(),
                content: Content::of(operand)?,
            });
        }
        text += modifiers;
        let mut line = match self.parse_line(text.as_bytes(), 0, &splices) {
            Ok(line) => line,
            Err(mistake) if mistake.message.is_empty() => return give_up(),
            Err(mut mistake) => {
                (mistake.span, mistake.message) = (
                    0..0,
                    format!("this becomes `{spelling}`: {}", mistake.message),
                );
                return Err(mistake);
            }
        };
        let named = operands.iter().filter_map(|operand| match operand {
            Value::Held(held) if !held.first().is_general() => Some(held.registers),
            _ => None,
        });
        line.given = Some(named.collect());
        Ok(line)
    }

    /// `modifiers` is empty, or starts with a space.
    pub(super) fn emit_with(
        &mut self,
        name: &str,
        operands: &[Value],
        modifiers: &str,
    ) -> Result<&mut Item> {
        let line = self.generated_line(name, operands, modifiers)?;
        self.push_line(line)
    }

    pub(in crate::assembler::language) fn emit(
        &mut self,
        name: &str,
        operands: &[Value],
    ) -> Result<&mut Item> {
        self.emit_with(name, operands, "")
    }

    /// A scalar instruction on lane masks, named without its width.
    pub(in crate::assembler::language) fn emit_mask(
        &mut self,
        stem: &str,
        operands: &[Value],
    ) -> Result {
        let lanes = self.program()?.target.wave_lanes;
        self.emit(&format!("{stem}_b{lanes}"), operands).map(drop)
    }

    /// A vector instruction. A literal or an SGPR that it cannot take goes through a VGPR.
    pub(in crate::assembler::language) fn emit_vector(
        &mut self,
        name: &str,
        results: &[Value],
        sources: &[Value],
    ) -> Result {
        let mut operands = [results, sources].concat();
        loop {
            let mistake = match self.generated_line(name, &operands, "") {
                Ok(line) => return self.push_line(line).map(drop),
                Err(mistake) => mistake,
            };
            let sources = &mut operands[results.len()..];
            let is_literal = |source: &Value| matches!(source, Value::Integer(number) if !INLINE.contains(number));
            let is_scalar = |source: &Value| matches!(source, Value::Held(held) if !held.is_vector() && held.ty != Type::Mask);
            let Some(index) = sources
                .iter()
                .rposition(is_literal)
                .or(sources.iter().rposition(is_scalar))
            else {
                return Err(mistake);
            };
            let dwords = sources[index].held().map_or(1, Held::count);
            sources[index] = self
                .in_vgprs(&sources[index], Data::unsigned(dwords))?
                .into();
        }
    }

    /// A scalar instruction. Of two different literals, one goes through an SGPR.
    pub(super) fn emit_scalar(
        &mut self,
        name: &str,
        result: Held,
        mut sources: [Value; 2],
    ) -> Result {
        if let [Value::Integer(a), Value::Integer(b)] = sources
            && ![a, b].iter().any(|number| INLINE.contains(number))
        {
            let first = self.temporary(File::Scalar, 1)?;
            self.mov(first, &sources[0])?;
            sources[0] = first.into();
        }
        self.emit(name, &[&[result.into()], &sources[..]].concat())
            .map(drop)
    }

    pub(in crate::assembler::language) fn temporary(
        &mut self,
        file: File,
        dwords: u32,
    ) -> Result<Held> {
        let length = (dwords > 2).then_some(dwords);
        let ty = Type::Data(Data::unsigned(dwords / length.unwrap_or(1)));
        self.fresh_variable("(temporary)", (file, ty, length), Origin::Generated)
    }

    pub(in crate::assembler::language) fn temporary_mask(
        &mut self,
        purpose: &str,
    ) -> Result<Value> {
        let shape = (File::Scalar, Type::Mask, None);
        self.fresh_variable(&format!("({purpose})"), shape, Origin::Generated)
            .map(Value::Held)
    }

    /// As text, so that it does not count as given by the source.
    pub(in crate::assembler::language) fn scratch_vcc(&mut self) -> Result<Value> {
        Ok(Register::VCC
            .mask(self.program()?.target)
            .to_string()
            .as_str()
            .into())
    }

    pub(in crate::assembler::language) fn exec(&mut self) -> Result<Value> {
        let registers = Register::EXEC.mask(self.program()?.target);
        Ok(Held {
            ty: Type::Mask,
            ..Held::plain(registers)
        }
        .into())
    }

    /// A value as one operand of type `data`.
    pub(in crate::assembler::language) fn number(
        &mut self,
        value: &Value,
        data: Data,
    ) -> Result<Value> {
        let dwords = data.size().div_ceil(4);
        let file = match *value {
            Value::Held(held) if held.count() == dwords => return Ok(value.clone()),
            Value::Held(held) => held.registers.file(),
            Value::Integer(number) if data.class != Class::Float && INLINE.contains(&number) => {
                return Ok(value.clone());
            }
            _ if dwords == 1 => return Ok(self.dwords(value, data)?.remove(0)),
            _ => File::Scalar,
        };
        let copy = self.temporary(file, dwords)?;
        self.mov(
            Held {
                ty: Type::Data(data),
                ..copy
            },
            value,
        )?;
        Ok(copy.into())
    }

    /// A value in VGPRs: its own, or else new ones.
    pub(super) fn in_vgprs(&mut self, value: &Value, data: Data) -> Result<Held> {
        let dwords = data.size().div_ceil(4);
        match *value {
            Value::Held(held) if held.is_in_vgprs() && held.count() == dwords => Ok(held),
            _ => {
                let copy = Held {
                    ty: Type::Data(data),
                    stride: None,
                    ..self.temporary(File::Vector, dwords)?
                };
                self.mov(copy, value).map(|()| copy)
            }
        }
    }

    /// The dwords of a value of type `data`. A 32-bit integer is extended to 64 bits by its own sign.
    pub(super) fn dwords(&mut self, value: &Value, data: Data) -> Result<Vec<Value>> {
        let count = data.size().div_ceil(4);
        match *value {
            Value::Held(held) if held.count() == count => {
                Ok((0..count).map(|dword| held.part(dword, 1).into()).collect())
            }
            Value::Held(held)
                if held.count() == 1
                    && data.bytes == 8
                    && count == 2
                    && ![held.class(), data.class].contains(&Class::Float) =>
            {
                if held.class() == Class::Unsigned {
                    return Ok(vec![value.clone(), 0.into()]);
                }
                let sign = self.temporary(held.registers.file(), 1)?;
                self.shift(
                    false,
                    Held {
                        ty: Type::Data(Data {
                            class: Class::Signed,
                            ..Data::U32
                        }),
                        ..sign
                    },
                    value,
                    &31.into(),
                )?;
                Ok(vec![value.clone(), sign.into()])
            }
            Value::Held(_) => value.mismatch(&format!("{} bits", 32 * count)),
            _ => {
                // Each number of a tuple gets the value.
                let bytes = value.bits(data)?.to_le_bytes();
                let all = bytes[..data.bytes.into()].repeat(data.count.into());
                Ok(match all.as_chunks().0 {
                    [] if data.count == 1 => vec![Value::Integer(value.bits(data)? as i64)],
                    [] => vec![Value::Integer(u16::from_le_bytes([all[0], all[1]]).into())],
                    dwords => dwords
                        .iter()
                        .map(|&dword| Value::Integer(i32::from_le_bytes(dword).into()))
                        .collect(),
                })
            }
        }
    }
}
