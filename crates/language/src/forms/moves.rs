//! `mov` and `select`, and registers that are indexed at run time.

use super::MaskOp;
use super::emit::INLINE;
use crate::condition::Condition;
use crate::failure::{Result, fail};
use crate::formula::{Formula, Sum};
use crate::program::{INDEXED_RESULT, Program, When};
use crate::types::{Data, Type};
use crate::value::{Held, Value};
use wavesmith_flow::File;
use wavesmith_isa::Op;

/// A bit of `s_set_gpr_idx_on`'s mode.
const INDEXED_FIRST_SOURCE: i32 = 1;

impl Program {
    /// The type of a destination's registers, taken as one value.
    pub(super) fn data_of(&mut self, held: Held) -> Result<Data> {
        let data = held.ty.data(self.target);
        Ok(match held.stride {
            Some(stride) if u32::from(stride) != held.count() => {
                Data::unsigned(held.count().min(u8::MAX.into()))
            }
            _ => data,
        })
    }

    /// `VARIABLE = VALUE`. Unlike `mov`, it does not take a float's bits for an integer, or the reverse.
    pub fn set(&mut self, variable: &Value, value: &Value) -> Result {
        match (variable, value) {
            (&Value::Held(result), &Value::Held(source))
                if source.first().is_virtual()
                    && result.number_type().count == 1
                    && result.number_type().is_float() != source.number_type().is_float() =>
            {
                self.assign_formula(result, &Formula::Held(source))
            }
            _ => self.assign_value(variable, value),
        }
    }

    pub(super) fn assign_value(&mut self, result: &Value, value: &Value) -> Result {
        match result {
            Value::Chosen(chosen) => {
                let data = self.data_of(chosen.0.at(0))?;
                let value = self.computed(value)?;
                let mut dwords = self.dwords(&value, data)?;
                // An indexed move reads its index from M0. That uses up the one scalar operand that a vector
                // instruction may have, so the value must be in VGPRs.
                for dword in dwords.iter_mut().filter(|_| chosen.0.is_vector()) {
                    *dword = self.in_vgprs(dword, Data::U32)?.into();
                }
                self.indexed(true, chosen, &dwords)
            }
            _ => self.mov(result.held()?, value),
        }
    }

    pub fn mov(&mut self, result: Held, value: &Value) -> Result {
        let is_mask = result.ty == Type::Mask && result.stride.is_none();
        match value {
            Value::Condition(condition) if is_mask => {
                self.test_lanes(condition, &result.into(), true).map(drop)
            }
            Value::Formula(formula) => self.assign_formula(result, formula),
            Value::Chosen(chosen) => {
                if (result.registers.file(), result.count())
                    != (chosen.0.registers.file(), chosen.0.element().1)
                {
                    return Value::from(result).mismatch(&chosen.0.at(0).describe());
                }
                let dwords: Vec<_> = (0..result.count())
                    .map(|dword| result.part(dword, 1).into())
                    .collect();
                self.indexed(false, chosen, &dwords)
            }
            Value::List(list) if list.items.len() == result.length() as usize => (0..)
                .zip(&list.items)
                .try_for_each(|(index, item)| self.mov(result.at(index), item)),
            Value::List(_) => fail(format!("expected a list of {} values", result.length())),
            Value::Integer(_) | Value::Float(_) if result.stride.is_some() => {
                (0..result.length()).try_for_each(|index| self.mov(result.at(index), value))
            }
            Value::Held(source) if source.is_vector() && !result.is_vector() => {
                fail("a scalar cannot hold a vector; `v_readfirstlane_b32` takes one lane's value")
            }
            Value::Held(source) if is_mask && source.count() == result.count() => {
                self.emit_mask(MaskOp::Move, &[result.into(), value.clone()])
            }
            Value::Integer(number) if is_mask && INLINE.contains(number) => {
                self.emit_mask(MaskOp::Move, &[result.into(), value.clone()])
            }
            _ => {
                let data = self.data_of(result)?;
                let mut dwords: Vec<_> = match *value {
                    Value::Held(source) if source.count() == result.count() => (0..source.count())
                        .map(|dword| (dword, source.part(dword, 1).into()))
                        .collect(),
                    _ => (0..).zip(self.dwords(value, data)?).collect(),
                };
                if matches!(value, Value::Held(source) if source.first() < result.first() && source.registers.overlaps(result.registers))
                {
                    dwords.reverse();
                }
                (dwords.into_iter())
                    .try_for_each(|(index, dword)| self.move_dword(result.part(index, 1), dword))
            }
        }
    }

    fn move_dword(&mut self, result: Held, mut value: Value) -> Result {
        let source = value.held().ok().map(|held| held.registers.file());
        let op = match (result.registers.file(), source == Some(File::Accumulator)) {
            (File::Scalar, _) => Op::s_mov_b32,
            (File::Vector, false) => Op::v_mov_b32,
            (File::Vector, true) => Op::v_accvgpr_read_b32,
            (File::Accumulator, true) if self.has(Op::v_accvgpr_mov_b32) => Op::v_accvgpr_mov_b32,
            (File::Accumulator, _) => {
                if !matches!(value, Value::Integer(number) if INLINE.contains(&number)) {
                    value = self.in_vgprs(&value, Data::U32)?.into();
                }
                Op::v_accvgpr_write_b32
            }
        };
        self.emit(op, &[result.into(), value]).map(drop)
    }

    /// Reads or writes the dwords of an element that an SGPR chooses.
    fn indexed(
        &mut self,
        writes: bool,
        (array, index): &(Held, Formula),
        others: &[Value],
    ) -> Result {
        if !index.is_uniform() || index.data().size() != 4 {
            return fail(
                "registers are indexed by one SGPR, for the whole wave; an `lds` array can be indexed by lane",
            );
        }
        let number = Sum::of(index, index.data()).times(array.element().1.into());
        let number = Value::from(self.in_registers(&number.into())?);
        let by_mode = array.is_vector() && !self.has(Op::v_movrels_b32);
        if by_mode {
            let mode = if writes {
                INDEXED_RESULT
            } else {
                INDEXED_FIRST_SOURCE
            };
            self.emit(Op::s_set_gpr_idx_on, &[number, i64::from(mode).into()])?;
        } else {
            self.emit(Op::s_mov_b32, &[self.scratch_m0(), number])?;
        }
        let op = match (array.is_vector(), writes) {
            _ if by_mode => Op::v_mov_b32,
            (true, true) => Op::v_movreld_b32,
            (true, false) => Op::v_movrels_b32,
            (false, true) => Op::s_movreld_b32,
            (false, false) => Op::s_movrels_b32,
        };
        for (dword, other) in (0..).zip(others) {
            let mut operands = [other.clone(), array.part(dword, 1).into()];
            operands.rotate_left(writes.into());
            self.emit(op, &operands)?;
        }
        if by_mode {
            self.emit(Op::s_set_gpr_idx_off, &[])?;
        }
        self.open_lds(When::LdsIsUsed)
    }

    pub(super) fn choose_value(
        &mut self,
        result: Held,
        condition: &Value,
        mut choices: [&Value; 2],
    ) -> Result {
        if let Value::Integer(known) = condition {
            return self.mov(result, choices[usize::from(*known == 0)]);
        }
        let (condition, data) = (Condition::of(condition)?, self.data_of(result)?);
        if !result.is_vector() && !condition.is_uniform {
            return fail("a scalar needs a condition that is the same in all lanes");
        }
        choices.reverse();
        let (clear, set) = (
            self.dwords(choices[0], data)?,
            self.dwords(choices[1], data)?,
        );
        let mut pairs = (0..)
            .zip(clear.into_iter().zip(set))
            .map(|(dword, pair)| (result.part(dword, 1), pair));
        if result.is_vector() {
            let vcc = self.scratch_vcc();
            let lanes = self.test_lanes(&condition, &vcc, false)?;
            return pairs.try_for_each(|(part, (clear, set))| {
                self.emit_vector(
                    Op::v_cndmask_b32,
                    &[part.into()],
                    &[clear, set, lanes.clone()],
                )
            });
        }
        let holds = self.test_uniform(&condition)?;
        pairs.try_for_each(|(part, (clear, set))| {
            self.emit_scalar(
                Op::s_cselect_b32,
                part,
                if holds { [set, clear] } else { [clear, set] },
            )
        })
    }
}
