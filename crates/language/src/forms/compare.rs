//! The instructions that test a [`Condition`].

use super::MaskOp;
use crate::condition::{Condition, Test};
use crate::failure::{Result, fail};
use crate::program::{ItemKind, LabelId, LanePath, Program};
use crate::types::{Class, Data, Type};
use crate::value::{Held, Value};
use wavesmith_asm::dialect::Operator;
use wavesmith_flow::{Access, File, Mode, Place, Register, Step};
use wavesmith_isa::Op::{self, *};

/// The type in which two sides are compared: that of the registers among them.
fn compared_as(sides: &[Value; 2]) -> Result<Data> {
    let mut held = sides.iter().filter_map(|side| side.held().ok());
    let (Some(first), second) = (held.next(), held.next()) else {
        return fail("expected a register to compare");
    };
    let is_float = |held: Held| held.class() == Class::Float;
    let second = second.unwrap_or(first);
    let is_half =
        |held: Held| matches!(held.ty, Type::Data(data) if data.is_float() && data.bytes < 4);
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

/// Compares for `==`, `!=`, `<`, `>=`, `>` and `<=`. Each is beside its opposite.
type Relations = [Op; 6];

fn relation(relations: Relations, operator: Operator, is_swapped: bool, is_negated: bool) -> Op {
    let index = match (operator, is_swapped) {
        (Operator::Equal, _) => 0,
        (Operator::NotEqual, _) => 1,
        (Operator::Less, false) | (Operator::Greater, true) => 2,
        (Operator::GreaterOrEqual, false) | (Operator::LessOrEqual, true) => 3,
        (Operator::Greater, false) | (Operator::Less, true) => 4,
        _ => 5,
    };
    relations[index ^ usize::from(is_negated)]
}

#[rustfmt::skip]
fn scalar_relations(class: Class) -> Relations {
    match class {
        Class::Signed => [s_cmp_eq_i32, s_cmp_lg_i32, s_cmp_lt_i32, s_cmp_ge_i32, s_cmp_gt_i32, s_cmp_le_i32],
        _ => [s_cmp_eq_u32, s_cmp_lg_u32, s_cmp_lt_u32, s_cmp_ge_u32, s_cmp_gt_u32, s_cmp_le_u32],
    }
}

/// With a NaN, the opposite of "less" is not "greater or equal" but "not less". So a negated
/// compare of floats takes the relations that hold for a NaN.
#[rustfmt::skip]
fn vector_relations(data: Data, is_negated: bool) -> Relations {
    match (data.class, data.bytes, is_negated) {
        (Class::Unsigned, 4, _) => [v_cmp_eq_u32, v_cmp_ne_u32, v_cmp_lt_u32, v_cmp_ge_u32, v_cmp_gt_u32, v_cmp_le_u32],
        (Class::Unsigned, ..) => [v_cmp_eq_u64, v_cmp_ne_u64, v_cmp_lt_u64, v_cmp_ge_u64, v_cmp_gt_u64, v_cmp_le_u64],
        (Class::Signed, 4, _) => [v_cmp_eq_i32, v_cmp_ne_i32, v_cmp_lt_i32, v_cmp_ge_i32, v_cmp_gt_i32, v_cmp_le_i32],
        (Class::Signed, ..) => [v_cmp_eq_i64, v_cmp_ne_i64, v_cmp_lt_i64, v_cmp_ge_i64, v_cmp_gt_i64, v_cmp_le_i64],
        (Class::Float, 4, false) => [v_cmp_eq_f32, v_cmp_neq_f32, v_cmp_lt_f32, v_cmp_ge_f32, v_cmp_gt_f32, v_cmp_le_f32],
        (Class::Float, 4, true) => [v_cmp_eq_f32, v_cmp_neq_f32, v_cmp_nge_f32, v_cmp_nlt_f32, v_cmp_nle_f32, v_cmp_ngt_f32],
        (Class::Float, _, false) => [v_cmp_eq_f64, v_cmp_neq_f64, v_cmp_lt_f64, v_cmp_ge_f64, v_cmp_gt_f64, v_cmp_le_f64],
        (Class::Float, _, true) => [v_cmp_eq_f64, v_cmp_neq_f64, v_cmp_nge_f64, v_cmp_nlt_f64, v_cmp_nle_f64, v_cmp_ngt_f64],
    }
}

impl Program {
    pub fn branch(&mut self, op: Op, label: LabelId, lane_path: LanePath) -> Result {
        let item = self.emit(op, &[0.into()])?;
        (item.destination, item.lane_path) = (Some(label), lane_path);
        Ok(())
    }

    /// For a uniform condition.
    pub fn branch_if(&mut self, condition: &Condition, label: LabelId) -> Result {
        let op = if self.test_uniform(condition)? {
            s_cbranch_scc1
        } else {
            s_cbranch_scc0
        };
        self.branch(op, label, LanePath::AsWave)
    }

    /// Sets SCC from a uniform condition. Returns the value of SCC that means that it holds.
    pub fn test_uniform(&mut self, condition: &Condition) -> Result<bool> {
        if let Some((needs_both, parts)) = condition.parts() {
            let mut flags = Vec::new();
            for part in &parts {
                let (holds, flag) = (self.test_uniform(part)?, self.temporary(File::Scalar, 1)?);
                self.emit(
                    s_cselect_b32,
                    &[
                        flag.into(),
                        i64::from(holds).into(),
                        i64::from(!holds).into(),
                    ],
                )?;
                flags.push(Value::from(flag));
            }
            let op = if needs_both { s_and_b32 } else { s_or_b32 };
            self.emit(op, &[flags[0].clone(), flags[0].clone(), flags[1].clone()])?;
            return Ok(true);
        }
        match &condition.test {
            Test::Compare(operator, sides) => {
                let sides = &[self.computed(&sides[0])?, self.computed(&sides[1])?];
                let data = compared_as(sides)?;
                if data.bytes == 4 && data.class != Class::Float {
                    let op = relation(scalar_relations(data.class), *operator, false, false);
                    let sides = [self.number(&sides[0], data)?, self.number(&sides[1], data)?];
                    self.emit(op, &sides)?;
                } else {
                    self.test_any(&Condition::new(
                        Test::Compare(*operator, sides.clone()),
                        false,
                    ))?;
                }
            }
            Test::Any(inner) => self.test_any(inner)?,
            _ => {
                let read = Access {
                    half: None,
                    registers: Register::SCC.span(1),
                    mode: Mode::Read,
                    place: Place::Flag,
                };
                self.push_item(ItemKind::Marker, Step::default())?
                    .step
                    .accesses
                    .push(read);
            }
        }
        Ok(!condition.is_negated)
    }

    fn test_any(&mut self, condition: &Condition) -> Result {
        let (vcc, exec) = (self.scratch_vcc(), self.exec());
        let lanes = self.test_lanes(condition, &vcc, false)?;
        self.emit_mask(MaskOp::And, &[vcc, lanes, exec])
    }

    /// The mask of the lanes in which a condition holds: in `room`, or in a variable that has it
    /// already. Inactive lanes are zero in it only if `is_exact`.
    pub fn test_lanes(
        &mut self,
        condition: &Condition,
        room: &Value,
        is_exact: bool,
    ) -> Result<Value> {
        let exec = self.exec();
        match (&condition.test, condition.parts()) {
            _ if condition.is_uniform => {
                let mut choices = [exec, 0.into()];
                if !self.test_uniform(condition)? {
                    choices.reverse();
                }
                let [set, clear] = choices;
                self.emit_mask(MaskOp::Select, &[room.clone(), set, clear])?;
            }
            (_, Some((needs_both, parts))) => {
                let mut operands = vec![room.clone()];
                for part in &parts {
                    let own = self.temporary_mask("condition")?;
                    operands.push(self.test_lanes(part, &own, is_exact)?);
                }
                self.emit_mask(if needs_both { MaskOp::And } else { MaskOp::Or }, &operands)?;
            }
            (Test::Compare(operator, sides), _) => {
                let sides = &[self.computed(&sides[0])?, self.computed(&sides[1])?];
                let data = compared_as(sides)?;
                // The short encoding needs a VGPR as its second source.
                let is_swapped = sides[0].is_vector() && !sides[1].is_vector();
                let mut sources = [self.number(&sides[0], data)?, self.number(&sides[1], data)?];
                sources.rotate_left(is_swapped.into());
                let relations = vector_relations(data, condition.is_negated);
                let op = relation(relations, *operator, is_swapped, condition.is_negated);
                self.emit_vector(op, std::slice::from_ref(room), &sources)?;
            }
            (&Test::Mask(mask), _) if condition.is_negated || is_exact => {
                let op = if condition.is_negated {
                    MaskOp::AndNot
                } else {
                    MaskOp::And
                };
                self.emit_mask(op, &[room.clone(), exec, mask.into()])?;
            }
            (&Test::Mask(mask), _) => return Ok(mask.into()),
            _ => return fail("expected a condition that differs between lanes"),
        }
        Ok(room.clone())
    }
}
