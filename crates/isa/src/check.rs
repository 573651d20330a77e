//! What the hardware requires of an instruction. The assembler refuses code that breaks a rule, and
//! the disassembler shows it as data.

use crate::codes::{self, Class};
use crate::form::{Kind, Role, Slot, Style};
use crate::{DppControl, Encoded, Modifier, Traits, symbolic};

/// A broken rule. Slots are counted in the order of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Violation {
    /// The wrong kind of operand, or registers that are misaligned or out of range.
    Operand(usize),
    /// This slot is the second to need the constant bus.
    ConstantBus(usize),
    Modifier(Modifier, &'static str),
}

impl Encoded<'_> {
    /// Whether its text assembles to these very bytes.
    #[inline]
    pub fn is_canonical(&self) -> bool {
        (self.word ^ self.form.template) & !self.form.variable == 0 && self.check().is_ok()
    }

    /// Whether every operand and modifier names something.
    pub(crate) fn is_meaningful(&self) -> bool {
        let exists = |slot: &Slot| {
            let meaning = self.set.codes.meaning(slot.code(self.word));
            let dwords = self.dwords(slot);
            let lacks_literal = meaning.class == Class::LITERAL && self.literal.is_none();
            slot.kind == Kind::Immediate
                || dwords == 0
                || meaning.can_span(dwords) && !lacks_literal
        };
        self.form.slots.iter().all(exists) && self.check_modifiers().is_ok()
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<(), Violation> {
        let mut scalars = self.form.implied_scalars;
        for (index, slot) in self.form.slots.iter().enumerate() {
            scalars += u8::from(self.check_operand(slot).ok_or(Violation::Operand(index))?);
        }
        self.check_whole(scalars)
    }

    /// The rules that are not about one operand, given how many are scalar sources.
    #[inline]
    pub(crate) fn check_whole(&self, scalars: u8) -> Result<(), Violation> {
        if self.form.uses_constant_bus & (scalars > 1) {
            self.check_constant_bus()?;
        }
        self.check_modifiers()
    }

    /// If the slot may hold what it does, whether that is a scalar source.
    #[inline]
    pub(crate) fn check_operand(&self, slot: &Slot) -> Option<bool> {
        let meaning = self.set.codes.meaning(slot.code(self.word));
        let is_valid = match (slot.kind, self.dwords(slot)) {
            (Kind::Immediate, _) => {
                return symbolic::is_valid(slot.ty, self.immediate(slot) as u32).then_some(false);
            }
            (Kind::Enabled, 0) => self.word & (slot.field.mask() | slot.grows) == 0,
            (_, 0) => self.word & slot.field.mask() == 0,
            (_, dwords) => meaning.class.intersects(slot.accepts) & meaning.can_span(dwords),
        };
        is_valid
            .then_some(matches!(slot.role, Role::Src(_)) & meaning.class.intersects(Class::ON_BUS))
    }

    /// A vector instruction can read one scalar value, however many times.
    pub(crate) fn check_constant_bus(&self) -> Result<(), Violation> {
        let traits = self.form.traits;
        let mut on_bus = None;
        if traits.contains(Traits::READS_VCC) {
            on_bus = Some((codes::VCC, 2));
        } else if traits.contains(Traits::READS_M0) {
            on_bus = Some((codes::M0, 1));
        }
        // An implied `vcc` goes first, so that the blame falls on an operand that can change.
        let slots = self.form.slots.iter().enumerate();
        let implied = slots.clone().filter(|(_, slot)| slot.is_implied());
        for (index, slot) in implied.chain(slots) {
            let code = slot.code(self.word);
            let class = self.set.codes.meaning(code).class;
            let selects_lane = traits.contains(Traits::LANE_SELECT) && slot.role == Role::Src(1);
            if slot.kind == Kind::Immediate
                || !matches!(slot.role, Role::Src(_))
                || !class.intersects(Class::ON_BUS)
                || selects_lane && code == codes::M0
            {
                continue;
            }
            let is_register = class.intersects(Class::SCALAR);
            let value = (code, if is_register { slot.dwords } else { 1 });
            if *on_bus.get_or_insert(value) != value {
                return Err(Violation::ConstantBus(index));
            }
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn check_modifiers(&self) -> Result<(), Violation> {
        match self.form.has_restricted_modifiers {
            true => self.check_restricted_modifiers(),
            false => Ok(()),
        }
    }

    fn check_restricted_modifiers(&self) -> Result<(), Violation> {
        let traits = self.form.traits;
        for slot in &self.form.modifiers {
            let value = slot.field.get(self.word) as i32;
            let broken = match (slot.style, slot.modifier) {
                (_, Modifier::DstSel) if value != 6 && traits.contains(Traits::READS_DST) => {
                    "must be DWORD, because the destination is also a source"
                }
                (Style::Select, _) if value > 6 => "has no such value",
                (Style::Unused, _) if value > 2 => "has no such value",
                (Style::DppControl, _) if DppControl::from_field(value).is_none() => {
                    "has no such value"
                }
                (_, Modifier::Dmask) if traits.contains(Traits::GATHERS) => match value {
                    1 | 2 | 4 | 8 => continue,
                    _ => "must select one channel for a gather",
                },
                (_, Modifier::Dmask) if traits.contains(Traits::COMPARES) => match value {
                    3 | 0xf => continue,
                    _ => "must be 0x3, or 0xf for 64 bits",
                },
                (_, Modifier::Dmask) if traits.contains(Traits::ATOMIC) => match value {
                    1 | 3 => continue,
                    _ => "must be 0x1, or 0x3 for 64 bits",
                },
                _ => continue,
            };
            return Err(Violation::Modifier(slot.modifier, broken));
        }
        Ok(())
    }
}
