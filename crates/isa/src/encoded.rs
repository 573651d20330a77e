//! Machine code whose form is known, and its decoding.

use crate::field::{Bits, Field};
use crate::form::{Form, Kind, Role, Slot};
use crate::{
    Code, Element, Features, Format, Instruction, InstructionSet, Modifier, Op, Operand, Target,
    Traits, Type, codes, role, vreg,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("{0:#010x} is not an instruction of this target")]
    Unknown(u32),
}

/// The instruction at the start of `bytes`, and its length.
///
/// Like the hardware, it ignores unused bits and does not count constant bus reads. An operand or a
/// modifier that means nothing on `target` is an error, and so is a scalar where only a VGPR can be.
pub fn decode(target: Target, bytes: &[u8]) -> Result<(Instruction, usize), DecodeError> {
    let encoded = InstructionSet::of(target.with_all_operands()).fetch(bytes)?;
    match encoded.is_meaningful() {
        true => Ok((encoded.as_it_runs(), encoded.length())),
        false => Err(DecodeError::Unknown(encoded.word as u32)),
    }
}

/// One instruction's bits, from [`InstructionSet::fetch`]. Checking and printing work on these
/// directly, so that a disassembler need not build an [`Instruction`].
#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    pub(crate) set: &'a InstructionSet,
    pub(crate) form: &'a Form,
    pub(crate) word: Bits,
    pub(crate) literal: Option<u32>,
}

impl<'a> Encoded<'a> {
    /// From the next four dwords of code. A fifth is for the caller to add.
    #[inline]
    pub(crate) fn from_window(set: &'a InstructionSet, form: &'a Form, window: Bits) -> Self {
        let is_literal = |field: &Field| field.get(window) == codes::LITERAL.into();
        let has_literal = form.always_literal | form.literal_fields.iter().any(is_literal);
        Self {
            set,
            form,
            word: window & form.word_mask(),
            literal: has_literal.then_some(window.wrapping_shr(32 * u32::from(form.dwords)) as u32),
        }
    }

    pub fn op(&self) -> Op {
        self.form.op
    }

    /// In bytes.
    #[inline]
    pub fn length(&self) -> usize {
        4 * (usize::from(self.form.dwords) + usize::from(self.literal.is_some()))
    }

    #[inline(always)]
    pub fn code(&self) -> Code {
        // The literal is shifted into place, not stored at a computed index. A processor cannot
        // forward such a narrow store to the wide load that copies the result, and would stall.
        let (literal, dwords) = (self.literal.unwrap_or(0), u32::from(self.form.dwords));
        let first_four = self.word | Bits::from(literal).unbounded_shl(32 * dwords);
        let fifth = if dwords == 4 { literal } else { 0 };
        let mut bytes = [0; _];
        bytes[..16].copy_from_slice(&first_four.to_le_bytes());
        bytes[16..].copy_from_slice(&fifth.to_le_bytes());
        let length = self.length() as u8;
        Code { bytes, length }
    }

    /// Where a branch to a label goes, in bytes from the end of this instruction.
    #[inline]
    pub fn branch_offset(&self) -> Option<i32> {
        if !(self.form.traits).intersects(Traits::BRANCHES | Traits::JUMPS | Traits::CALLS) {
            return None;
        }
        let slot = self.form.slots.last().filter(|slot| slot.ty == Type::Label);
        Some(self.immediate(slot?) * 4)
    }

    /// For VGPRs, SGPRs and accumulation registers: one more than the highest that its text names.
    pub fn next_free_registers(&self) -> [u16; 3] {
        let mut ends = [0; 3];
        let mut add = |file: usize, first: u16, count: u8| {
            ends[file] = ends[file].max(first + u16::from(count));
        };
        for slot in &self.form.slots {
            match self.operand(slot) {
                _ if slot.kind == Kind::AddressList => {
                    let entries = self.address_entries(slot).into_iter().enumerate();
                    for (entry, count) in entries.filter(|&(_, count)| count != 0) {
                        add(0, self.address_register(entry).into(), count);
                    }
                }
                Operand::Vector { first, count } => match first.checked_sub(vreg::ACCUMULATORS) {
                    Some(first) => add(2, first, count),
                    None => add(0, first, count),
                },
                Operand::Scalar { first, count } if first < self.set.codes.sgprs => {
                    add(1, first.into(), count)
                }
                _ => {}
            }
        }
        ends
    }

    pub(crate) fn modifier(&self, modifier: Modifier) -> i32 {
        self.form.value(modifier, self.word)
    }

    /// How many registers a slot names. None is `off`.
    #[inline(always)]
    pub(crate) fn dwords(&self, slot: &Slot) -> u8 {
        match slot.kind {
            Kind::Code => slot.dwords,
            _ => self.varying_dwords(slot),
        }
    }

    fn varying_dwords(&self, slot: &Slot) -> u8 {
        match slot.kind {
            Kind::Growing => {
                let set = self.word & slot.grows;
                slot.dwords + u8::from(set != 0) + u8::from(set & set.wrapping_sub(1) != 0)
            }
            Kind::Enabled => (self.word & slot.grows == slot.grows).into(),
            Kind::ImageData => self.image_dwords(),
            Kind::ExactAddress => match self.address_dwords() {
                13.. => 16,
                count => count,
            },
            Kind::AddressList => self.address_entries(slot)[0],
            Kind::Chosen => {
                let choice = (self.word & slot.grows) >> slot.grows.trailing_zeros();
                Element::CHOICES
                    .get(choice as usize)
                    .map_or(8, |element| element.bits() as u8)
            }
            _ => slot.dwords,
        }
    }

    /// Whether an image instruction returns one channel of four texels or samples.
    pub(crate) fn gathers(&self) -> bool {
        let loads_one_sample =
            self.form.op == Op::image_msaa_load && !self.image_fields().last_address_is_run;
        self.form.traits.contains(Traits::GATHERS) && !loads_one_sample
    }

    fn image_dwords(&self) -> u8 {
        let fields = self.image_fields();
        let channels = match self.gathers() {
            true => 4,
            false => fields.dmask.get(self.word).count_ones().max(1),
        };
        let packed = self.set.target.has(Features::PACKED_D16) && self.modifier(Modifier::D16) != 0;
        (channels.div_ceil(1 + u32::from(packed)) + fields.tfe.get(self.word)) as u8
    }

    /// The number in a slot that holds no code.
    pub(crate) fn immediate(&self, slot: &Slot) -> i32 {
        match slot.kind {
            Kind::Constant => self.literal.unwrap_or(0) as i32,
            _ if slot.signed => slot.field.get_signed(self.word),
            _ => slot.field.get(self.word) as i32,
        }
    }

    /// The code in a slot, and whether it names the high half of a VGPR.
    #[inline]
    pub(crate) fn code_and_half(&self, slot: &Slot) -> (u16, bool) {
        let is_vgpr = slot.code(self.word) >= codes::FIRST_VGPR;
        match slot.kind == Kind::Half && is_vgpr {
            true => (
                slot.code(self.word & !slot.grows),
                self.word & slot.grows != 0,
            ),
            false => (slot.code(self.word), false),
        }
    }

    fn operand(&self, slot: &Slot) -> Operand {
        match (slot.kind, self.dwords(slot)) {
            (Kind::Immediate, _) => Operand::Immediate(self.immediate(slot)),
            (_, 0) => Operand::None,
            (_, count) => {
                let (code, literal) = (self.code_and_half(slot).0, self.literal.unwrap_or(0));
                self.set.codes.operand(code, count, literal)
            }
        }
    }

    pub fn instruction(&self) -> Instruction {
        let mut instruction = Instruction::new(self.form.op, self.form.encoding);
        instruction.partner = self.form.partner;
        let modifiers = &mut instruction.modifiers;
        modifiers.set(Modifier::Lds, self.form.op.is(Traits::ONLY_TO_LDS).into());
        for slot in &self.form.modifiers {
            modifiers.set(slot.modifier, slot.get(self.word));
        }
        for slot in &self.form.slots {
            if self.code_and_half(slot).1 {
                modifiers.set(
                    Modifier::OpSel,
                    modifiers.get(Modifier::OpSel) | 1 << slot.op_sel_bit(),
                );
            }
            if slot.kind == Kind::AddressList {
                for entry in 1..slot.dwords.into() {
                    instruction.more_addresses[entry - 1] = self.address_register(entry);
                    instruction.more_address_sizes[entry - 1] = self.address_entries(slot)[entry];
                }
            }
            match slot.role {
                Role::Offset => modifiers.set(Modifier::Offset, self.immediate(slot) << slot.scale),
                Role::Dst(index) => instruction.dst[usize::from(index)] = self.operand(slot),
                Role::Src(index) => {
                    instruction.src[usize::from(index)] = self.operand(slot);
                    for (modifier, bit) in slot.source_modifiers() {
                        let set = i32::from(self.word & bit.mask() != 0);
                        modifiers.set(modifier, modifiers.get(modifier) | set << index);
                    }
                }
            }
        }
        if instruction.dst[0] == Operand::None {
            instruction.dst[0] = returned_in_data(&instruction);
        }
        instruction
    }

    /// The hardware applies VOP3's `neg` and `abs` to integers too, for which the text has neither.
    fn as_it_runs(&self) -> Instruction {
        let mut instruction = self.instruction();
        if self.form.format == Format::Vop3 {
            let (fields, stray) = (&self.set.layout.vop3, self.word & !self.form.variable);
            for (modifier, field) in [(Modifier::Neg, fields.neg), (Modifier::Abs, fields.abs)] {
                let types = instruction.op.src_types();
                let takes = |source: &usize| !matches!(types[*source], Type::Absent | Type::Mask);
                let sources: u32 = (0..3).filter(takes).map(|source| 1 << source).sum();
                let bits = (field.get(stray) & sources) as i32;
                instruction
                    .modifiers
                    .set(modifier, instruction.modifiers.get(modifier) | bits);
            }
        }
        instruction
    }
}

/// With `glc`, a scalar, buffer or image atomic returns the old value over its data.
fn returned_in_data(instruction: &Instruction) -> Operand {
    if !instruction.op.is(Traits::ATOMIC) || !instruction.returns_old_value() {
        return Operand::None;
    }
    let mut data = instruction.src[role::DATA];
    if let Operand::Scalar { count, .. } | Operand::Vector { count, .. } = &mut data
        && instruction.op.is(Traits::COMPARES)
    {
        *count /= 2;
    }
    data
}
