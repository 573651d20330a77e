//! Puts operands and modifiers into a form's fields.

use crate::check::Violation;
use crate::codes::{self, Class};
use crate::field::Bits;
use crate::form::{Form, Kind, ModifierSlot, Role, Slot};
use crate::{Code, Encoded, Instruction, InstructionSet, Modifier, Operand, Target};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct EncodeError(String);

/// Why operands and modifiers do not make an instruction of some form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misfit {
    Rule(Violation),
    /// This slot needs so many registers.
    Size(usize, u8),
    /// This slot's number is too large or too small.
    Range(usize),
    /// This slot has a second, different literal.
    SecondLiteral(usize),
    /// This slot shares its field with an earlier one, and differs from it.
    Unpaired(usize),
    SourceModifier(usize, Modifier),
    /// This slot's register has a `.l` or `.h` that it cannot have, or no room for one.
    Half(usize),
    ModifierRange(Modifier),
}

/// Fills in a form: first the modifiers, which decide the sizes of operands, and then those.
pub(crate) struct Encoder<'a> {
    encoded: Encoded<'a>,
    /// The shared fields that a slot has filled.
    filled: Bits,
    /// How many sources are scalar.
    scalars: u8,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub fn new(set: &'a InstructionSet, form: &'a Form) -> Self {
        let encoded = Encoded {
            set,
            form,
            word: form.template,
            literal: None,
        };
        Self {
            encoded,
            filled: 0,
            scalars: form.implied_scalars,
        }
    }

    #[inline]
    pub fn modifier(&mut self, slot: &ModifierSlot, value: i64) -> Result<(), Misfit> {
        let form = self.encoded.form;
        let word = self.encoded.word & !slot.field.mask() | slot.place(value as u32);
        let frozen = form.identifying | !form.modifier_bits;
        if !slot.range().contains(&value) || (word ^ self.encoded.word) & frozen != 0 {
            return Err(Misfit::ModifierRange(slot.modifier));
        }
        self.encoded.word = word;
        Ok(())
    }

    /// For a VGPR in a [`Kind::Half`] slot. Without `.l` or `.h`, `op_sel` decides.
    pub fn half(
        &mut self,
        index: usize,
        slot: &Slot,
        code: u16,
        high: Option<bool>,
    ) -> Result<(), Misfit> {
        let is_too_far = slot.field.place((code ^ slot.flip).into()) & slot.grows != 0;
        if is_too_far || high == Some(false) && self.encoded.word & slot.grows != 0 {
            return Err(Misfit::Half(index));
        }
        self.encoded.word |= slot.grows * Bits::from(high == Some(true));
        Ok(())
    }

    /// Each entry is a first register and a count.
    pub fn list(&mut self, index: usize, slot: &Slot, entries: &[(u8, u8)]) -> Result<(), Misfit> {
        let wanted = self
            .encoded
            .address_entries(slot)
            .into_iter()
            .filter(|&count| count != 0);
        if !wanted.eq(entries.iter().map(|entry| entry.1)) {
            return Err(Misfit::Size(index, self.encoded.address_dwords()));
        }
        for (entry, &(first, _)) in entries.iter().enumerate() {
            self.encoded.set_address_register(entry, first);
        }
        match self.encoded.is_valid_list(slot) {
            true => Ok(()),
            false => Err(Misfit::Size(index, self.encoded.address_dwords())),
        }
    }

    pub fn has_literal(&self) -> bool {
        self.encoded.literal.is_some()
    }

    pub fn source_modifier(&mut self, index: usize, modifier: Modifier) -> Result<(), Misfit> {
        let bits = self.encoded.form.slots[index].source_modifiers();
        match bits.iter().find(|entry| entry.0 == modifier) {
            Some((_, bit)) if bit.mask() != 0 => {
                self.encoded.word |= bit.mask();
                Ok(())
            }
            _ => Err(Misfit::SourceModifier(index, modifier)),
        }
    }

    pub fn immediate(&mut self, index: usize, slot: &Slot, value: i64) -> Result<(), Misfit> {
        if !slot.range().contains(&value) {
            return Err(Misfit::Range(index));
        }
        self.encoded.word |= slot.field.place(value as u32);
        let is_valid = self.encoded.check_operand(slot).is_some();
        is_valid
            .then_some(())
            .ok_or(Misfit::Rule(Violation::Operand(index)))
    }

    #[inline(always)]
    pub fn operand(&mut self, index: usize, slot: &Slot, operand: Operand) -> Result<(), Misfit> {
        let wrong = Misfit::Rule(Violation::Operand(index));
        let count = match operand {
            Operand::Scalar { count, .. } | Operand::Vector { count, .. } => count,
            Operand::None => return self.off(index, slot),
            Operand::Immediate(value) if slot.kind == Kind::Immediate => {
                return self.immediate(index, slot, value.into());
            }
            Operand::Literal(value) if slot.accepts.contains(Class::LITERAL) => {
                if *self.encoded.literal.get_or_insert(value) != value {
                    return Err(Misfit::SecondLiteral(index));
                }
                slot.dwords
            }
            _ => slot.dwords,
        };
        let code = self.encoded.set.codes.code(operand).ok_or(wrong)?;
        self.code(index, slot, code, count)
    }

    #[inline(always)]
    pub fn code(&mut self, index: usize, slot: &Slot, code: u16, count: u8) -> Result<(), Misfit> {
        let wrong = Misfit::Rule(Violation::Operand(index));
        let meaning = self.encoded.set.codes.meaning(code);
        if !meaning.class.intersects(slot.accepts) {
            return Err(wrong);
        }
        if slot.kind == Kind::AddressList {
            return self.list(index, slot, &[(code as u8, count)]);
        }
        let placed = slot.field.place(((code ^ slot.flip) >> slot.scale).into());
        if slot.kind == Kind::Enabled || self.encoded.form.partner.is_some() {
            self.share(index, slot, placed | slot.grows)?;
        }
        self.encoded.word |= placed;
        self.scalars +=
            u8::from(matches!(slot.role, Role::Src(_)) & meaning.class.intersects(Class::ON_BUS));
        let needed = self.encoded.dwords(slot);
        let is_generous = match slot.kind {
            Kind::ImageAddress => count > needed,
            // Older assemblers had no runs of five to seven registers.
            Kind::ExactAddress => count == 8 && (5..8).contains(&needed),
            _ => false,
        };
        if count != needed && !is_generous {
            return Err(Misfit::Size(index, needed));
        }
        let is_held = slot.kind == Kind::Constant || slot.code(placed) == code;
        match is_held && slot.can_span(meaning, code, count) {
            true => Ok(()),
            false => Err(wrong),
        }
    }

    fn off(&mut self, index: usize, slot: &Slot) -> Result<(), Misfit> {
        match (slot.kind, self.encoded.dwords(slot)) {
            (Kind::Enabled, _) => self.share(index, slot, 0),
            (Kind::Growing, 0) => Ok(()),
            (Kind::Growing, needed) => Err(Misfit::Size(index, needed)),
            _ => Err(Misfit::Rule(Violation::Operand(index))),
        }
    }

    fn share(&mut self, index: usize, slot: &Slot, bits: Bits) -> Result<(), Misfit> {
        let mask = slot.field.mask() | slot.grows;
        if (self.encoded.word ^ bits) & mask & self.filled != 0 {
            return Err(Misfit::Unpaired(index));
        }
        self.filled |= mask;
        self.encoded.word |= bits;
        Ok(())
    }

    #[inline]
    pub fn finish(&self) -> Result<&Encoded<'a>, Misfit> {
        self.encoded
            .check_whole(self.scalars)
            .map_err(Misfit::Rule)?;
        Ok(&self.encoded)
    }
}

pub fn encode(target: Target, instruction: &Instruction) -> Result<Code, EncodeError> {
    Ok(InstructionSet::of(target.with_all_operands())
        .encode(instruction)?
        .code())
}

impl InstructionSet {
    pub fn encode(&self, instruction: &Instruction) -> Result<Encoded<'_>, EncodeError> {
        let forms = self.forms(instruction.op).iter();
        let mut reason = format!("it has no such encoding on {}", self.target);
        for form in forms.filter(|form| {
            (form.encoding, form.partner) == (instruction.encoding, instruction.partner)
        }) {
            match self.encode_as(form, instruction) {
                Ok(encoded) if encoded.instruction() == *instruction => return Ok(encoded),
                Ok(_) => reason = "it has no place for some operand or modifier".into(),
                Err(misfit) => reason = misfit.explain(self, form).0,
            }
        }
        let name = instruction.op.name();
        Err(EncodeError(format!("cannot encode {name}: {reason}")))
    }

    fn encode_as<'a>(
        &'a self,
        form: &'a Form,
        instruction: &Instruction,
    ) -> Result<Encoded<'a>, Misfit> {
        let mut encoder = Encoder::new(self, form);
        for slot in &form.modifiers {
            encoder.modifier(slot, instruction.modifiers.get(slot.modifier).into())?;
        }
        for (index, slot) in form.slots.iter().enumerate() {
            let operand = match slot.role {
                Role::Dst(dst) => instruction.dst[usize::from(dst)],
                Role::Src(src) => {
                    for (modifier, bit) in slot.source_modifiers() {
                        if bit.mask() != 0 && instruction.source_has(src.into(), modifier) {
                            encoder.source_modifier(index, modifier)?;
                        }
                    }
                    instruction.src[usize::from(src)]
                }
                Role::Offset if slot.kind == Kind::Constant => {
                    Operand::Literal(instruction.offset() as u32 >> slot.scale)
                }
                Role::Offset => Operand::Immediate(instruction.offset() >> slot.scale),
            };
            match (slot.kind, operand) {
                (Kind::AddressList, Operand::Vector { first, .. }) => {
                    let registers = [first as u8].into_iter().chain(instruction.more_addresses);
                    let entries = registers.zip(encoder.encoded.address_entries(slot));
                    let entries: Vec<_> = entries.filter(|entry| entry.1 != 0).collect();
                    encoder.list(index, slot, &entries)?;
                    continue;
                }
                (Kind::Half, Operand::Vector { first, .. }) => {
                    let high = instruction.source_has(slot.op_sel_bit(), Modifier::OpSel);
                    encoder.half(index, slot, codes::FIRST_VGPR + first, Some(high))?;
                }
                _ => {}
            }
            encoder.operand(index, slot, operand)?;
        }
        encoder.finish().copied()
    }
}
