//! The places that a form has for operands and for modifiers.

use crate::codes::{self, Class, Meaning};
use crate::field::{Bits, Field};
use crate::symbolic::cache::Access;
use crate::{DppControl, Modifier, Type};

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
    /// A code, for VGPRs that may start at an odd one on any target.
    Unaligned,
    /// One VGPR if the bits of `grows` are set, else `off`.
    Enabled,
    /// As many VGPRs as the image's modifiers ask for.
    ImageData,
    /// `dwords` VGPRs or more: the image's descriptor decides, not the instruction.
    ImageAddress,
    /// As many VGPRs as the image's dimensions ask for.
    ExactAddress,
    /// The same as a list, with `dwords` places, which are the bits of `grows`.
    AddressList,
    /// A code, and if that is a VGPR, its high half when the bit of `grows` is set. The bit may be
    /// the top one of the register's number.
    Half,
    /// A matrix whose element type, and so its size, is in the three bits of `grows`.
    Chosen,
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
    pub grows: Bits,
    pub neg: Bit,
    pub abs: Bit,
    pub sext: Bit,
}

/// The position of a source modifier's bit. No layout has one at bit 0, which means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Bit(u8);

impl Bit {
    pub(super) fn of(field: Field) -> Self {
        Self((field.mask().trailing_zeros() % 128) as u8)
    }

    #[inline]
    pub fn is_set(self, word: Bits) -> bool {
        (word & !1) >> self.0 & 1 != 0
    }

    #[inline]
    pub fn mask(self) -> Bits {
        1 << self.0 & !1
    }
}

impl Slot {
    /// The code that `word` holds here.
    #[inline]
    pub fn code(&self, word: Bits) -> u16 {
        (self.field.get(word) << self.scale) as u16 ^ self.flip
    }

    /// The numbers that an immediate takes. Most 16-bit ones take either sign.
    pub fn range(&self) -> std::ops::RangeInclusive<i64> {
        let max = i64::from(self.field.max());
        match self.ty {
            Type::Signed16
            | Type::Label
            | Type::Number16
            | Type::Hex16
            | Type::Counters
            | Type::Dependencies
            | Type::Delay
            | Type::Version => -(max + 1) / 2..=max,
            _ if self.signed => -(max + 1) / 2..=max / 2,
            _ => 0..=max,
        }
    }

    /// Whether so many registers can start at `code`.
    #[inline]
    pub fn can_span(&self, meaning: Meaning, code: u16, dwords: u8) -> bool {
        meaning.can_span(dwords)
            || self.kind == Kind::Unaligned && code % 256 + u16::from(dwords) <= 256
    }

    pub fn op_sel_bit(&self) -> usize {
        match self.role {
            Role::Src(index) => index.into(),
            _ => 3,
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

    /// Takes accumulation registers in place of VGPRs.
    pub(super) fn accumulating(&mut self) {
        self.flip ^= codes::FIRST_AGPR - codes::FIRST_VGPR;
        self.accepts = Class::AGPR;
    }

    pub(super) fn growing(&mut self, grows: Bits) {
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
    Unsigned,
    AlwaysUnsigned,
    /// Eight bits, which the field holds rotated left by two.
    TruthTable,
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
    /// `dpp8:[…]`
    Octet,
    Hint(Access),
    Scope,
    Dimension,
    BufferFormat,
    Swizzle,
}

impl Style {
    #[inline]
    pub fn is_always_shown(self) -> bool {
        use Style::*;
        matches!(
            self,
            AlwaysHex
                | AlwaysSignedHex
                | Select
                | Unused
                | DppControl
                | Octet
                | Dimension
                | AlwaysUnsigned
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ModifierSlot {
    pub modifier: Modifier,
    pub style: Style,
    pub field: Field,
    pub default: u8,
    /// The bits of the value that the instruction cannot change.
    pub frozen: u8,
}

impl ModifierSlot {
    #[inline]
    pub fn get(&self, word: Bits) -> i32 {
        match self.style {
            Style::Signed | Style::AlwaysSignedHex => self.field.get_signed(word),
            Style::TruthTable => (self.field.get(word) as u8).rotate_right(2).into(),
            Style::Octet => self.field.get(word) as i32 | DppControl::OCTET,
            _ => self.field.get(word) as i32,
        }
    }

    #[inline]
    pub fn place(&self, value: u32) -> Bits {
        self.field.place(match self.style {
            Style::TruthTable => (value as u8).rotate_left(2).into(),
            _ => value,
        })
    }

    pub fn range(&self) -> std::ops::RangeInclusive<i64> {
        let max = i64::from(self.field.max());
        match self.style {
            Style::Signed | Style::AlwaysSignedHex => -(max + 1) / 2..=max / 2,
            Style::Octet => DppControl::OCTET.into()..=i64::from(DppControl::OCTET) + max,
            _ => 0..=max,
        }
    }
}
