//! What the hardware requires of an instruction. The assembler refuses code that breaks a rule, and
//! the disassembler shows it as data.

use crate::codes::{self, Class};
use crate::form::{Kind, Role, Slot, Style};
use crate::{Encoded, Format, Generation, Modifier, Op, Target, Traits, Type, symbolic};

/// A broken rule. Slots are counted in the order of the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Violation {
    /// The wrong kind of operand, or registers that are misaligned or out of range.
    Operand(usize),
    /// This slot is the second to need the constant bus.
    ConstantBus(usize),
    Modifier(Modifier, &'static str),
    /// This slot does not go with another, for this reason.
    Clash(usize, &'static str),
}

/// For each source of a dual instruction, how many banks of VGPRs its halves can read from.
pub(crate) fn dual_banks(target: Target, ops: [Op; 2]) -> &'static [u16] {
    match ops == [Op::v_dual_mov_b32; 2] && target.generation() >= Generation::Gfx12 {
        true => &[],
        false => &[4, 4, 2],
    }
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
            let vector = Class::VGPR | Class::AGPR;
            let lacks_vector = !slot.accepts.is_empty()
                && vector.contains(slot.accepts)
                && !meaning.class.intersects(vector);
            slot.kind == Kind::Immediate
                || dwords == 0
                || slot.can_span(meaning, slot.code(self.word), dwords)
                    && !lacks_literal
                    && !lacks_vector
        };
        // The hardware runs a dual instruction whose sources share a bank.
        let is_dual = self.form.format == Format::Vopd;
        self.form.slots.iter().all(exists) && (is_dual || self.check_modifiers().is_ok())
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
        if scalars > self.form.bus_width {
            self.check_constant_bus()?;
        }
        self.check_modifiers()
    }

    /// If the slot may hold what it does, whether that is a scalar source.
    #[inline(always)]
    pub(crate) fn check_operand(&self, slot: &Slot) -> Option<bool> {
        let meaning = self.set.codes.meaning(slot.code(self.word));
        let is_valid = match (slot.kind, self.dwords(slot)) {
            (Kind::Immediate, _) => {
                return symbolic::is_valid(self.set, slot.ty, self.immediate(slot) as u32)
                    .then_some(false);
            }
            (Kind::Enabled, 0) => self.word & (slot.field.mask() | slot.grows) == 0,
            (Kind::AddressList, _) => self.is_valid_list(slot),
            (Kind::Half, _) if self.code_and_half(slot).1 => self.set.target.true16,
            // `.h` is a bit of a VGPR's number. The high half of a scalar could only be chosen by
            // `op_sel`.
            (Kind::Half, _)
                if self.word & slot.grows & !slot.field.mask() & !self.form.modifier_bits != 0 =>
            {
                false
            }
            (_, 0) => self.word & slot.field.mask() == 0,
            (_, dwords) => {
                meaning.class.intersects(slot.accepts)
                    & slot.can_span(meaning, slot.code(self.word), dwords)
            }
        };
        is_valid
            .then_some(matches!(slot.role, Role::Src(_)) & meaning.class.intersects(Class::ON_BUS))
    }

    /// A vector instruction can read one or two scalar values, however many times.
    pub(crate) fn check_constant_bus(&self) -> Result<(), Violation> {
        let (traits, m0) = (self.form.traits, self.set.codes.m0);
        let mut on_bus = [None; 2];
        if traits.contains(Traits::READS_VCC) {
            on_bus[0] = Some((codes::VCC, Type::Mask.dwords(self.set.target)));
        } else if traits.contains(Traits::READS_M0) {
            on_bus[0] = Some((m0, 1));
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
                || selects_lane && code == m0
            {
                continue;
            }
            let is_register = class.intersects(Class::SCALAR);
            let value = (code, if is_register { slot.dwords } else { 1 });
            // In a wave of 32 lanes, the whole pair brings the half that is implied.
            if traits.contains(Traits::READS_VCC) && value == (codes::VCC, 2) {
                continue;
            }
            let mut places = on_bus[..self.form.bus_width.into()].iter_mut();
            if !places.any(|place| *place.get_or_insert(value) == value) {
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
                (_, Modifier::DstSel)
                    if value != 6
                        && traits.contains(Traits::READS_DST)
                        && self.form.op != Op::v_pk_fmac_f16 =>
                {
                    "must be DWORD, because the destination is also a source"
                }
                (Style::Select, _) if value > 6 => "has no such value",
                (Style::Unused, _) if value > 2 => "has no such value",
                (Style::DppControl, _) if !symbolic::dpp::exists(self.set, value) => {
                    "has no such value"
                }
                (Style::DppControl, _)
                    if value >> 4 != 0x15
                        && self
                            .form
                            .slots
                            .iter()
                            .any(|slot| slot.dwords > 1 && slot.ty != Type::Mask)
                        && self.set.target.has(crate::Features::CDNA2) =>
                {
                    "can only be `row_newbcast` for 64-bit operands"
                }
                (Style::Dimension, _) if value < 6 && self.form.op == Op::image_msaa_load => {
                    "must be one with several samples"
                }
                (_, Modifier::Dmask) if self.gathers() => match value {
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
        match self.form.format {
            Format::Vopd => self.check_banks(),
            Format::Vop3p | Format::Vop3px if self.form.slots[1].kind != Kind::Chosen => {
                self.check_overlap()
            }
            Format::Ds if self.form.slots[0].code(self.word) % 2 == 1 => Err(Violation::Clash(
                0,
                "on this target, this must be an even register",
            )),
            _ => Ok(()),
        }
    }

    /// The halves of a dual instruction share a port to each bank, for each kind of source.
    fn check_banks(&self) -> Result<(), Violation> {
        let ops = [self.form.op, self.form.partner.unwrap_or(self.form.op)];
        for (source, &banks) in (0..).zip(dual_banks(self.set.target, ops)) {
            let read = |half: u8| {
                let role = match source == 2 && ops[usize::from(half)].is(Traits::READS_DST) {
                    true => Role::Dst(half),
                    false => Role::Src(3 * half + source),
                };
                let index = self.form.slots.iter().position(|slot| slot.role == role)?;
                let code = self.form.slots[index].code(self.word);
                (code >= codes::FIRST_VGPR).then_some((index, code % banks))
            };
            if let (Some((_, first)), Some((index, second))) = (read(0), read(1))
                && first == second
            {
                return Err(Violation::Clash(
                    index,
                    match banks {
                        4 => {
                            "both halves read this source from one bank: their VGPRs must differ modulo 4"
                        }
                        _ => {
                            "both halves read a third source from one bank: one VGPR must be even, and one odd"
                        }
                    },
                ));
            }
        }
        Ok(())
    }

    /// A long result is written while C is still being read.
    fn check_overlap(&self) -> Result<(), Violation> {
        let [result, addend] = [0, 3].map(|index| &self.form.slots[index]);
        let distance = result.code(self.word).abs_diff(addend.code(self.word));
        match addend.dwords > 4 && (1..addend.dwords.into()).contains(&distance) {
            true => Err(Violation::Clash(
                3,
                "this must be the destination, or not overlap it",
            )),
            false => Ok(()),
        }
    }
}
