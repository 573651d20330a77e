//! Finds the first form that a statement fits, and encodes it.

use super::mnemonic::Mnemonic;
use super::operand::{Argument, Content, Registers, Wrappers};
use super::statement::Statement;
use super::{Fixup, FixupKind, Parsed, Value};
use crate::check::Violation;
use crate::codes::{self, Class};
use crate::constant::{self, Unfit};
use crate::encode::{Encoder, Misfit};
use crate::form::{Form, Kind, Role, Slot, Style};
use crate::{Encoding, Features, Format, InstructionSet, Modifier, Operand, Target, Type};

const CLAMP_IGNORED: &str =
    "`clamp` has no effect: on this target the carry's register takes its place in the encoding";
const ZERO_EXTENDED: &str =
    "this 64-bit operand zero-extends its 32-bit literal, so the value will not be negative";

/// Why a statement is not of some form, in the order in which that is found.
#[derive(Clone, Copy, Debug)]
pub(super) enum Refusal {
    /// The set of modifiers that the form does not take.
    Unexpected(u64),
    OperandCount,
    /// The set of modifiers that the form must have.
    Missing(u64),
    Constant(usize, Unfit),
    /// This slot cannot wait for a value.
    Deferred(usize),
    Misfit(Misfit),
}

impl From<Misfit> for Refusal {
    fn from(misfit: Misfit) -> Self {
        Self::Misfit(misfit)
    }
}

#[inline]
pub(super) fn assemble(
    set: &InstructionSet,
    mnemonic: &Mnemonic,
    statement: &Statement,
) -> Option<Parsed> {
    let forms = mnemonic.forms.iter();
    let mut admitted =
        forms.filter(|form| mnemonic.suffix.admits(form) && form.partner == statement.partner);
    admitted.find_map(|form| fit(set, form, statement).ok())
}

/// Which slot each written operand belongs to.
#[derive(Clone, Copy)]
pub(super) enum Placement {
    Exact,
    /// A bit for each slot that is not written. It is left at zero, unless it is an implied `vcc`.
    Omitting(u8),
    /// Older assemblers had a load to LDS name a register, which it does not write.
    FirstIgnored,
}

impl Placement {
    #[inline]
    pub fn of(set: &InstructionSet, form: &Form, statement: &Statement) -> Option<Self> {
        match statement.arguments().len() == form.slots.len() {
            true => Some(Self::Exact),
            false => Self::inexact(set, form, statement.arguments()),
        }
    }

    fn inexact(set: &InstructionSet, form: &Form, arguments: &[Argument]) -> Option<Self> {
        if arguments.len() == form.slots.len() + 1 {
            let starts_with_vgpr = matches!(
                arguments[0].content,
                Content::Registers(Registers {
                    code: codes::FIRST_VGPR..,
                    count: 1,
                    ..
                })
            );
            let is_old = form.format == Format::Mubuf && form.required & Modifier::Lds.bit() != 0;
            return (is_old && starts_with_vgpr).then_some(Self::FirstIgnored);
        }
        let omitting = |is_optional: fn(&Slot) -> bool| {
            let slots = form.slots.iter().rev();
            let omitted = slots.fold(0u8, |bits, slot| bits << 1 | u8::from(is_optional(slot)));
            let count = omitted.count_ones() as usize;
            (arguments.len() + count == form.slots.len()).then_some(Self::Omitting(omitted))
        };
        let is_optional_number = |slot: &Slot| {
            slot.ty == Type::Optional16 || slot.role == Role::Offset && slot.kind == Kind::Immediate
        };
        omitting(is_optional_number)
            .or_else(|| omitting(Slot::is_implied).filter(|_| may_omit_vcc(set.target, form)))
    }

    /// The operand for a slot, unless that is omitted.
    #[inline]
    pub fn argument(self, statement: &Statement, index: usize) -> Option<&Argument> {
        let position = match self {
            Self::Exact => index,
            Self::FirstIgnored => index + 1,
            Self::Omitting(slots) if slots >> index & 1 != 0 => return None,
            Self::Omitting(slots) => index - (slots & ((1 << index) - 1)).count_ones() as usize,
        };
        statement.arguments().get(position)
    }
}

/// Whether the text may leave out the `vcc` operands that an encoding implies, as it may for LLVM.
fn may_omit_vcc(target: Target, form: &Form) -> bool {
    if target.has(Features::RDNA) {
        return form.encoding != Encoding::Sdwa || form.op.format() != Format::Vopc;
    }
    // GCN3's `v_add_u32` writes a carry and GCN5's does not. Under such a name, a `vcc` that the
    // author forgot would be overwritten unseen.
    let has_own_name = form.op.spelling(target) == Some(form.op.name());
    let implied = form.slots.iter().filter(|slot| slot.is_implied());
    has_own_name && form.encoding == Encoding::Native && implied.count() == 1
}

#[inline(always)]
pub(super) fn fit(
    set: &InstructionSet,
    form: &Form,
    statement: &Statement,
) -> Result<Parsed, Refusal> {
    let unexpected = statement.given & !(form.allowed | form.ignored);
    if unexpected != 0 && !is_zero_flat_offset(form, statement, unexpected) {
        return Err(Refusal::Unexpected(unexpected));
    }
    let placement = Placement::of(set, form, statement).ok_or(Refusal::OperandCount)?;
    if form.required & !statement.given != 0 {
        return Err(Refusal::Missing(form.required & !statement.given));
    }

    let mut encoder = Encoder::new(set, form);
    for given in statement.modifiers() {
        let Some(slot) = form.modifier(given.modifier) else {
            continue;
        };
        let value = match slot.style {
            Style::List(count) => given.value & ((1 << count) - 1),
            Style::Hint(access) => access
                .hint(given.value)
                .ok_or(Misfit::ModifierRange(slot.modifier))?,
            Style::ListWithDst(count) => {
                given.value & ((1 << count) - 1) | given.value >> count << 3
            }
            _ => given.value,
        };
        encoder.modifier(slot, value)?;
    }

    let mut fitting = Fitting {
        set,
        form,
        encoder,
        fixup: None,
        warning: (statement.given & form.ignored != 0).then_some(CLAMP_IGNORED),
    };
    let (mut next_free, mut next_free_sgpr) = ([0; 4], 0);
    for (index, slot) in form.slots.iter().enumerate() {
        let Some(argument) = placement.argument(statement, index) else {
            if slot.is_implied() {
                fitting.encoder.code(index, slot, codes::VCC, slot.dwords)?;
            }
            continue;
        };
        match argument.content {
            Content::Addresses if slot.kind == Kind::AddressList => {
                fitting.encoder.list(index, slot, &statement.addresses)?;
                for &(first, count) in &statement.addresses {
                    next_free[1] = next_free[1].max(u16::from(first) + u16::from(count));
                }
            }
            Content::Addresses => return Err(Misfit::Rule(Violation::Operand(index)).into()),
            Content::Registers(Registers { code, count, half }) => {
                let count = if count == 0 { slot.dwords } else { count };
                let is_half = slot.kind == Kind::Half && code >= codes::FIRST_VGPR;
                let hides_half = is_half
                    && half.is_none()
                    && statement.given & Modifier::OpSel.bit() != 0
                    && !takes_op_sel_alone(set, form);
                if hides_half || half.is_some() && !(is_half && set.target.true16) {
                    return Err(Misfit::Half(index).into());
                }
                if is_half {
                    fitting.encoder.half(index, slot, code, half)?;
                }
                fitting.encoder.code(index, slot, code, count)?;
                fitting.wrap(index, argument.wrappers)?;
                let (end, file) = (code % 256 + u16::from(count), usize::from(code >> 8) % 4);
                next_free[file] = next_free[file].max(end);
                let end = code + u16::from(count);
                next_free_sgpr = next_free_sgpr.max(end * u16::from(end <= set.codes.sgprs.into()));
            }
            Content::Off => {
                fitting.encoder.operand(index, slot, Operand::None)?;
                fitting.wrap(index, argument.wrappers)?;
            }
            Content::Value(value) => fitting.value(index, slot, value, argument.wrappers)?,
        }
    }
    Ok(Parsed {
        code: fitting.encoder.finish()?.code(),
        fixup: fitting.fixup,
        next_free_vgpr: next_free[usize::from(codes::FIRST_VGPR >> 8)],
        next_free_agpr: next_free[usize::from(codes::FIRST_AGPR >> 8)],
        next_free_sgpr,
        warning: fitting.warning,
    })
}

/// Whether the notation without `.l` and `.h` has `op_sel` for this instruction.
#[cold]
fn takes_op_sel_alone(set: &InstructionSet, form: &Form) -> bool {
    let whole = InstructionSet::of(Target {
        true16: false,
        ..set.target
    });
    whole
        .forms(form.op)
        .iter()
        .any(|form| form.allowed & Modifier::OpSel.bit() != 0)
}

/// Sources for several generations write `offset:0` where flat instructions have no offset.
fn is_zero_flat_offset(form: &Form, statement: &Statement, unexpected: u64) -> bool {
    let mut modifiers = statement.modifiers().iter();
    form.format == Format::Flat
        && unexpected == Modifier::Offset.bit()
        && modifiers.any(|given| given.modifier == Modifier::Offset && given.value == 0)
}

struct Fitting<'a> {
    set: &'a InstructionSet,
    form: &'a Form,
    encoder: Encoder<'a>,
    fixup: Option<Fixup>,
    warning: Option<&'static str>,
}

impl Fitting<'_> {
    #[inline]
    fn wrap(&mut self, index: usize, wrappers: Wrappers) -> Result<(), Misfit> {
        if wrappers.is_empty() {
            return Ok(());
        }
        if wrappers.contains(Wrappers::LIT) {
            return Err(Misfit::Rule(Violation::Operand(index)));
        }
        for (wrapper, modifier) in [
            (Wrappers::NEG, Modifier::Neg),
            (Wrappers::ABS, Modifier::Abs),
            (Wrappers::SEXT, Modifier::Sext),
        ] {
            if wrappers.contains(wrapper) {
                self.encoder.source_modifier(index, modifier)?;
            }
        }
        Ok(())
    }

    fn value(
        &mut self,
        index: usize,
        slot: &Slot,
        mut value: Value,
        mut wrappers: Wrappers,
    ) -> Result<(), Refusal> {
        if slot.kind == Kind::Immediate {
            self.wrap(index, wrappers)?;
            return match value {
                Value::Integer(value) => Ok(self.encoder.immediate(index, slot, value)?),
                Value::Deferred(id) if slot.ty == Type::Label => {
                    self.defer(index, FixupKind::Branch, 0, id)
                }
                Value::Deferred(_) => Err(Refusal::Deferred(index)),
                Value::Float(_) => Err(Misfit::Range(index).into()),
            };
        }
        if !slot.accepts.intersects(Class::INLINE | Class::LITERAL) {
            return Err(Misfit::Rule(Violation::Operand(index)).into());
        }
        let is_forced = wrappers.contains(Wrappers::LIT);
        let needs_literal = is_forced || slot.kind == Kind::Constant;
        wrappers.remove(Wrappers::LIT);
        if slot.accepts.contains(Class::LITERAL)
            && slot.ty.is_float()
            && slot.neg.mask() == 0
            && !wrappers.is_empty()
        {
            (value, wrappers) = fold_sign(value, wrappers, slot.ty);
        }
        self.wrap(index, wrappers)?;

        let (codes, ty) = (&self.set.codes, slot.ty);
        let operand = match value {
            Value::Integer(value @ 0..=0xffff_ffff) if is_forced => {
                Ok(Operand::Literal(value as u32))
            }
            Value::Integer(..0) | Value::Float(_) if slot.role == Role::Offset => {
                Err(Unfit::TooWide(32))
            }
            Value::Integer(value) if needs_literal => {
                constant::integer_literal(value, ty).map(Operand::Literal)
            }
            Value::Float(value) if needs_literal => {
                constant::float_literal(value, ty).map(Operand::Literal)
            }
            Value::Integer(value) => constant::integer(codes, value, ty),
            Value::Float(value) => constant::float(codes, value, ty),
            Value::Deferred(id) if slot.accepts.contains(Class::LITERAL) => {
                self.defer(index, FixupKind::Literal, 4 * self.form.dwords, id)?;
                Ok(Operand::Literal(0))
            }
            Value::Deferred(_) => return Err(Refusal::Deferred(index)),
        };
        let operand = operand.map_err(|unfit| Refusal::Constant(index, unfit))?;
        if ty == Type::B64 && matches!((value, operand), (Value::Integer(..0), Operand::Literal(_)))
        {
            self.warning = Some(ZERO_EXTENDED);
        }
        // The zero that stands in for a deferred value must not pass for another literal.
        let is_known_literal =
            matches!(operand, Operand::Literal(_)) && !matches!(value, Value::Deferred(_));
        if is_known_literal && self.fixup.is_some() {
            return Err(Misfit::SecondLiteral(index).into());
        }
        Ok(self.encoder.operand(index, slot, operand)?)
    }

    fn defer(&mut self, index: usize, kind: FixupKind, offset: u8, id: u32) -> Result<(), Refusal> {
        if self.fixup.is_some() || self.encoder.has_literal() {
            return Err(Misfit::SecondLiteral(index).into());
        }
        self.fixup = Some(Fixup { kind, offset, id });
        Ok(())
    }
}

/// A 32-bit encoding has no `neg` or `abs`, so they are applied to the constant's sign bit.
fn fold_sign(value: Value, wrappers: Wrappers, ty: Type) -> (Value, Wrappers) {
    let (neg, abs) = (
        wrappers.contains(Wrappers::NEG),
        wrappers.contains(Wrappers::ABS),
    );
    let width = constant::width(ty);
    let folded = match value {
        Value::Float(value) => {
            let value = if abs { value.abs() } else { value };
            Value::Float(if neg { -value } else { value })
        }
        Value::Integer(value) if width < 64 && constant::fits(value, width) => {
            let sign = 1 << (width - 1);
            let kept = if abs { sign - 1 } else { 2 * sign - 1 };
            Value::Integer(value & kept ^ (sign * i64::from(neg)))
        }
        _ => return (value, wrappers),
    };
    (folded, wrappers - Wrappers::NEG - Wrappers::ABS)
}
