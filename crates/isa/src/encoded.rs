//! Machine code whose form is known, and its decoding.

use crate::form::{Form, Kind, Role, Slot};
use crate::{
    Code, Features, Instruction, InstructionSet, Modifier, Op, Operand, Target, Traits, Type,
    codes, role,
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
/// modifier that means nothing on `target` is an error.
pub fn decode(target: Target, bytes: &[u8]) -> Result<(Instruction, usize), DecodeError> {
    let encoded = InstructionSet::of(target).fetch(bytes)?;
    match encoded.is_meaningful() {
        true => Ok((encoded.instruction(), encoded.length())),
        false => Err(DecodeError::Unknown(encoded.word as u32)),
    }
}

/// One instruction's bits, from [`InstructionSet::fetch`]. Checking and printing work on these
/// directly, so that a disassembler need not build an [`Instruction`].
#[derive(Clone, Copy)]
pub struct Encoded<'a> {
    pub(crate) set: &'a InstructionSet,
    pub(crate) form: &'a Form,
    pub(crate) word: u64,
    pub(crate) literal: Option<u32>,
}

impl<'a> Encoded<'a> {
    /// From the next eight bytes of code. Only 32-bit formats take a literal.
    #[inline]
    pub(crate) fn from_window(set: &'a InstructionSet, form: &'a Form, window: u64) -> Self {
        let [first, second] = form.literal_fields.map(|field| field.get(window));
        let literal = u32::from(codes::LITERAL);
        let has_literal = form.always_literal | (first == literal) | (second == literal);
        Self {
            set,
            form,
            word: window & form.word_mask(),
            literal: has_literal.then_some((window >> 32) as u32),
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

    pub fn code(&self) -> Code {
        let literal = u128::from(self.literal.unwrap_or(0)) << (32 * self.form.dwords);
        let all = (u128::from(self.word) | literal).to_le_bytes();
        Code {
            bytes: *all.first_chunk().expect("12 of 16 bytes"),
            length: self.length() as u8,
        }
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

    pub(crate) fn modifier(&self, modifier: Modifier) -> i32 {
        self.form.value(modifier, self.word)
    }

    /// How many registers a slot names. None is `off`.
    #[inline]
    pub(crate) fn dwords(&self, slot: &Slot) -> u8 {
        match slot.kind {
            Kind::Growing => {
                let set = self.word & slot.grows;
                slot.dwords + u8::from(set != 0) + u8::from(set & set.wrapping_sub(1) != 0)
            }
            Kind::Enabled => (self.word & slot.grows == slot.grows).into(),
            Kind::ImageData => self.image_dwords(),
            _ => slot.dwords,
        }
    }

    fn image_dwords(&self) -> u8 {
        let fields = &self.set.layout.mimg;
        let channels = match self.form.traits.contains(Traits::GATHERS) {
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

    fn operand(&self, slot: &Slot) -> Operand {
        match (slot.kind, self.dwords(slot)) {
            (Kind::Immediate, _) => Operand::Immediate(self.immediate(slot)),
            (_, 0) => Operand::None,
            (_, count) => {
                let (code, literal) = (slot.code(self.word), self.literal.unwrap_or(0));
                self.set.codes.operand(code, count, literal)
            }
        }
    }

    pub fn instruction(&self) -> Instruction {
        let mut instruction = Instruction::new(self.form.op, self.form.encoding);
        let modifiers = &mut instruction.modifiers;
        for slot in &self.form.modifiers {
            modifiers.set(slot.modifier, slot.get(self.word));
        }
        for slot in &self.form.slots {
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
}

/// With `glc`, a scalar, buffer or image atomic returns the old value over its data.
fn returned_in_data(instruction: &Instruction) -> Operand {
    if !instruction.op.is(Traits::ATOMIC) || !instruction.has(Modifier::Glc) {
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
