//! What all forms are made of: instructions from values, and temporaries.

use crate::failure::{Result, fail};
use crate::program::{Item, Origin, Program, StandIns, VirtualInstruction};
use crate::types::{Class, Data, Type};
use crate::value::{Base, Held, Internal, Value};
use std::ops::RangeInclusive;
use wavesmith_flow::{File, Register};
use wavesmith_isa::{Generation, Modifier, Op, Operand, Special, Wanted};

/// The integers that need no literal.
pub const INLINE: RangeInclusive<i64> = -16..=64;

/// Modifiers, each with the value of its field.
pub type Modifiers = Vec<(Modifier, i32)>;

/// A scalar operation on lane masks, which has one instruction for each size of wave.
#[derive(Clone, Copy)]
pub enum MaskOp {
    Move,
    And,
    AndNot,
    Or,
    AndSaveExec,
    Select,
}

fn wanted(operand: &Value, stand_ins: &StandIns) -> Result<Wanted> {
    use wavesmith_isa::Value::{Deferred, Float, Integer};
    Ok(match operand {
        Value::Held(held) => Wanted::Registers(stand_ins.real(held.registers).operand()),
        Value::Integer(number) => Wanted::Number(Integer(*number)),
        Value::Float(number) => Wanted::Number(Float(*number)),
        Value::Array(array) if let Base::Lds(address) = array.base => {
            Wanted::Number(Integer(address.into()))
        }
        Value::Internal(Internal::Scratch(registers)) => Wanted::Registers(registers.operand()),
        Value::Internal(Internal::Off) => Wanted::Off,
        Value::Internal(Internal::Null) => Wanted::Registers(Operand::Special(Special::Null)),
        Value::Internal(Internal::Address(_)) => Wanted::Number(Deferred(0)),
        _ => return operand.mismatch("a number or a register"),
    })
}

impl Program {
    pub(super) fn has(&self, op: Op) -> bool {
        op.exists_on(self.target)
    }

    /// `operands` are in the order of the instruction's text.
    fn build(
        &self,
        op: Op,
        operands: &[Value],
        modifiers: &[(Modifier, i32)],
    ) -> Result<VirtualInstruction> {
        let target = self.target;
        let Some(spelling) = op.spelling(target) else {
            return fail(format!("this needs `{}`, which {target} lacks", op.name()));
        };
        let named = operands.iter().filter_map(|operand| match operand {
            Value::Held(held) => Some(held.registers),
            _ => None,
        });
        let stand_ins = StandIns::choose(named.clone())?;
        let wanted: Result<Vec<_>> = operands.iter().map(|it| wanted(it, &stand_ins)).collect();
        let instruction =
            wavesmith_isa::build(target, op, &wanted?, modifiers).map_err(|mut error| {
                if let Some([Value::Held(held)]) = operands.get(error.span.clone()) {
                    error.help = self.describe_variable(*held).or(error.help);
                }
                (error.span, error.message) = (
                    0..0,
                    format!("this becomes `{spelling}`: {}", error.message),
                );
                Box::new(error)
            })?;
        Ok(VirtualInstruction {
            instruction,
            stand_ins,
            symbolic: operands.iter().find_map(|operand| match operand {
                Value::Internal(Internal::Address(expression)) => Some(expression.to_string()),
                _ => None,
            }),
            given: Some(
                named
                    .filter(|registers| !registers.first.is_general())
                    .collect(),
            ),
        })
    }

    pub(super) fn emit_with(
        &mut self,
        op: Op,
        operands: &[Value],
        modifiers: &[(Modifier, i32)],
    ) -> Result<&mut Item> {
        self.push_instruction(self.build(op, operands, modifiers)?)
    }

    pub fn emit(&mut self, op: Op, operands: &[Value]) -> Result<&mut Item> {
        self.emit_with(op, operands, &[])
    }

    pub fn emit_mask(&mut self, op: MaskOp, operands: &[Value]) -> Result {
        let [narrow, wide] = match op {
            MaskOp::Move => [Op::s_mov_b32, Op::s_mov_b64],
            MaskOp::And => [Op::s_and_b32, Op::s_and_b64],
            MaskOp::AndNot => [Op::s_andn2_b32, Op::s_andn2_b64],
            MaskOp::Or => [Op::s_or_b32, Op::s_or_b64],
            MaskOp::AndSaveExec => [Op::s_and_saveexec_b32, Op::s_and_saveexec_b64],
            MaskOp::Select => [Op::s_cselect_b32, Op::s_cselect_b64],
        };
        let op = if self.target.wave_lanes == 32 {
            narrow
        } else {
            wide
        };
        self.emit(op, operands).map(drop)
    }

    /// A vector instruction. A literal or an SGPR that it cannot take goes through a VGPR.
    pub fn emit_vector(&mut self, op: Op, results: &[Value], sources: &[Value]) -> Result {
        let mut operands = [results, sources].concat();
        loop {
            let mistake = match self.build(op, &operands, &[]) {
                Ok(instruction) => return self.push_instruction(instruction).map(drop),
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
    pub(super) fn emit_scalar(&mut self, op: Op, result: Held, mut sources: [Value; 2]) -> Result {
        if let [Value::Integer(a), Value::Integer(b)] = sources
            && ![a, b].iter().any(|number| INLINE.contains(number))
        {
            let first = self.temporary(File::Scalar, 1)?;
            self.mov(first, &sources[0])?;
            sources[0] = first.into();
        }
        self.emit(op, &[&[result.into()], &sources[..]].concat())
            .map(drop)
    }

    pub fn temporary(&mut self, file: File, dwords: u32) -> Result<Held> {
        let length = (dwords > 2).then_some(dwords);
        let ty = Type::Data(Data::unsigned(dwords / length.unwrap_or(1)));
        self.fresh_variable("(temporary)", (file, ty, length), Origin::Generated)
    }

    pub fn temporary_mask(&mut self, purpose: &str) -> Result<Value> {
        let shape = (File::Scalar, Type::Mask, None);
        self.fresh_variable(&format!("({purpose})"), shape, Origin::Generated)
            .map(Value::Held)
    }

    pub fn scratch_vcc(&self) -> Value {
        Internal::Scratch(Register::VCC.mask(self.target)).into()
    }

    pub(super) fn scratch_m0(&self) -> Value {
        Internal::Scratch(Register::M0.span(1)).into()
    }

    /// RDNA4's buffer instructions take no constant there.
    pub(super) fn no_scalar_offset(&self) -> Value {
        match self.target.generation() {
            Generation::Gfx12 => Internal::Null.into(),
            _ => 0.into(),
        }
    }

    pub fn exec(&self) -> Value {
        let registers = Register::EXEC.mask(self.target);
        Value::Held(Held {
            ty: Type::Mask,
            ..Held::plain(registers)
        })
    }

    /// A value as one operand of type `data`.
    pub fn number(&mut self, value: &Value, data: Data) -> Result<Value> {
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
