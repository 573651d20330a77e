//! What the hardware requires of an instruction. The assembler refuses code that breaks a rule, and
//! the disassembler shows it as data.

use crate::codes::{self, Class};
use crate::form::{Kind, Role, Slot, Style};
use crate::{DppControl, Encoded, Format, Modifier, Traits, symbolic};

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
        let mut scalars = 0;
        for (index, slot) in self.form.slots.iter().enumerate() {
            let meaning = self.set.codes.meaning(slot.code(self.word));
            let is_valid = match slot.kind {
                Kind::Code => {
                    meaning.class.intersects(slot.accepts) & meaning.can_span(slot.dwords)
                }
                _ => self.is_valid(slot),
            };
            if !is_valid {
                return Err(Violation::Operand(index));
            }
            let is_source = matches!(slot.role, Role::Src(_));
            scalars += u32::from(is_source & meaning.class.intersects(Class::ON_BUS));
        }
        let traits = self.form.traits;
        scalars += u32::from(traits.intersects(Traits::READS_VCC | Traits::READS_M0));
        if self.form.uses_constant_bus & (scalars > 1) {
            self.check_constant_bus()?;
        }
        if self.form.always_shows_modifiers | (self.form.format == Format::Mimg) {
            self.check_modifiers()?;
        }
        Ok(())
    }

    fn is_valid(&self, slot: &Slot) -> bool {
        match (slot.kind, self.dwords(slot)) {
            (Kind::Immediate, _) => symbolic::is_valid(slot.ty, self.immediate(slot) as u32),
            (Kind::Enabled, 0) => self.word & (slot.field.mask() | slot.grows) == 0,
            (_, 0) => self.word & slot.field.mask() == 0,
            (_, dwords) => (self.set.codes.meaning(slot.code(self.word))).can_span(dwords),
        }
    }

    /// A vector instruction can read one scalar value, however many times.
    fn check_constant_bus(&self) -> Result<(), Violation> {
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

    fn check_modifiers(&self) -> Result<(), Violation> {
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
