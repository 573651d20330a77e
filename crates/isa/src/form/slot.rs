//! The places that a form has for operands and for modifiers.

use crate::codes::Class;
use crate::field::Field;
use crate::{Modifier, Type};

/// Where an operand goes in an [`Instruction`](crate::Instruction).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Dst(u8),
    Src(u8),
    /// Scalar memory's constant offset, which the text has as an operand.
    Offset,
}

/// How a slot's field is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// A code, for `dwords` registers.
    Code,
    /// A code, for one more register for each bit of `grows` that is set. No registers is `off`.
    Growing,
    /// One VGPR if the bits of `grows` are set, else `off`.
    Enabled,
    /// As many VGPRs as the image's modifiers ask for.
    ImageData,
    /// `dwords` VGPRs or more: the image's descriptor decides, not the instruction.
    ImageAddress,
    /// A number, whose meaning is the slot's type.
    Immediate,
    /// The literal dword itself.
    Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    pub kind: Kind,
    pub role: Role,
    pub ty: Type,
    pub field: Field,
    /// A code is `field << scale ^ flip`. For `Role::Offset`, the unit is `1 << scale` bytes.
    pub scale: u8,
    pub flip: u16,
    pub dwords: u8,
    pub accepts: Class,
    /// Whether an immediate's top bit is a sign.
    pub signed: bool,
    pub grows: u64,
    pub neg: Bit,
    pub abs: Bit,
    pub sext: Bit,
}

/// The position of a source modifier's bit. No layout has one at bit 0, which means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Bit(u8);

impl Bit {
    pub(super) fn of(field: Field) -> Self {
        Self((field.mask().trailing_zeros() % 64) as u8)
    }

    #[inline]
    pub fn mask(self) -> u64 {
        1 << self.0 & !1
    }
}

impl Slot {
    /// The code that `word` holds here.
    #[inline]
    pub fn code(&self, word: u64) -> u16 {
        (self.field.get(word) << self.scale) as u16 ^ self.flip
    }

    /// The numbers that an immediate takes. Most 16-bit ones take either sign.
    pub fn range(&self) -> std::ops::RangeInclusive<i64> {
        let max = i64::from(self.field.max());
        match self.ty {
            Type::Signed16 | Type::Label | Type::Number16 | Type::Counters => -(max + 1) / 2..=max,
            _ if self.signed => -(max + 1) / 2..=max / 2,
            _ => 0..=max,
        }
    }

    pub fn source_modifiers(&self) -> [(Modifier, Bit); 3] {
        [
            (Modifier::Neg, self.neg),
            (Modifier::Abs, self.abs),
            (Modifier::Sext, self.sext),
        ]
    }

    /// Whether it is the `vcc` that a 32-bit encoding implies.
    pub fn is_implied(&self) -> bool {
        self.accepts == Class::VCC
    }

    pub(super) fn scaled(&mut self, scale: u8) -> &mut Self {
        self.scale = scale;
        self
    }

    pub(super) fn growing(&mut self, grows: u64) {
        (self.kind, self.grows) = (Kind::Growing, grows);
    }

    pub(super) fn with_neg_abs(&mut self, neg: Field, abs: Field) -> &mut Self {
        (self.neg, self.abs) = (Bit::of(neg), Bit::of(abs));
        self
    }
}

/// How a modifier is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Style {
    /// Its name, when set.
    Flag,
    /// A flag that this form must have.
    Required,
    Unsigned,
    Signed,
    Hex,
    /// Shown even when it has its default.
    AlwaysHex,
    AlwaysSignedHex,
    /// `[0,1,0]`, with this many entries.
    List(u8),
    /// The same, and then the destination's bit.
    ListWithDst(u8),
    Omod,
    Select,
    Unused,
    DppControl,
    BufferFormat,
    Swizzle,
}

impl Style {
    #[inline]
    pub fn is_always_shown(self) -> bool {
        use Style::*;
        matches!(
            self,
            Required | AlwaysHex | AlwaysSignedHex | Select | Unused | DppControl
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ModifierSlot {
    pub modifier: Modifier,
    pub style: Style,
    pub field: Field,
    pub default: u8,
}

impl ModifierSlot {
    #[inline]
    pub fn get(&self, word: u64) -> i32 {
        match self.style {
            Style::Signed | Style::AlwaysSignedHex => self.field.get_signed(word),
            _ => self.field.get(word) as i32,
        }
    }

    pub fn range(&self) -> std::ops::RangeInclusive<i64> {
        let max = i64::from(self.field.max());
        match self.style {
            Style::Signed | Style::AlwaysSignedHex => -(max + 1) / 2..=max / 2,
            _ => 0..=max,
        }
    }
}
