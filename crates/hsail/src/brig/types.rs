//! The types of values.

use crate::{Checked, malformed, unsupported};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    None,
    Unsigned,
    Signed,
    Float,
    Bits,
    Signal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// Of one element.
    pub bits: u32,
    /// More than 1 in a packed type.
    pub count: u32,
}

pub const ARRAY_BIT: u16 = 0x80;
pub const NO_IMAGES: &str = "images and samplers are not supported";

impl Type {
    pub const NONE: Self = Self::new(Kind::None, 0);
    pub const B1: Self = Self::new(Kind::Bits, 1);
    pub const U32: Self = Self::new(Kind::Unsigned, 32);
    pub const U64: Self = Self::new(Kind::Unsigned, 64);

    pub const fn new(kind: Kind, bits: u32) -> Self {
        Self {
            kind,
            bits,
            count: 1,
        }
    }

    pub(super) fn from_code(code: u16) -> Checked<Self> {
        let (base, packing) = (code & 31, code >> 5);
        let unknown = || malformed(format!("{code:#x} is no type"));
        let element = match base {
            0 => Self::NONE,
            1..=4 => Self::new(Kind::Unsigned, 8 << (base - 1)),
            5..=8 => Self::new(Kind::Signed, 8 << (base - 5)),
            9..=11 => Self::new(Kind::Float, 16 << (base - 9)),
            12 => Self::B1,
            13..=17 => Self::new(Kind::Bits, 8 << (base - 13)),
            18..=21 => return Err(unsupported(NO_IMAGES)),
            // Either kind of signal has a handle of 64 bits.
            22 | 23 => Self::new(Kind::Signal, 64),
            _ => return Err(unknown()),
        };
        match (packing, base) {
            (0, _) => Ok(element),
            (1..=3, 1..=11) if 16 << packing > element.bits => Ok(Self {
                count: (16 << packing) / element.bits,
                ..element
            }),
            _ => Err(unknown()),
        }
    }

    pub fn element(self) -> Self {
        Self { count: 1, ..self }
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.count
    }

    pub fn bytes(self) -> u32 {
        self.total_bits().div_ceil(8)
    }

    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    pub fn is_float(self) -> bool {
        self.kind == Kind::Float
    }

    pub fn is_packed(self) -> bool {
        self.count > 1
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.kind {
            Kind::None => return f.write_str("none"),
            Kind::Unsigned => "u",
            Kind::Signed => "s",
            Kind::Float => "f",
            Kind::Bits => "b",
            Kind::Signal => "sig",
        };
        match self.count {
            1 => write!(f, "{prefix}{}", self.bits),
            count => write!(f, "{prefix}{}x{count}", self.bits),
        }
    }
}

/// A set of types.
#[derive(Clone, Copy)]
pub struct Types(pub u32);

impl Types {
    pub const NONE: Self = Self(1);
    pub const B1: Self = Self(1 << 1);
    pub const B32: Self = Self(1 << 2);
    pub const B64: Self = Self(1 << 3);
    pub const B128: Self = Self(1 << 4);
    /// Integers of 8 and 16 bits.
    pub const NARROW: Self = Self(1 << 5);
    pub const INTEGER32: Self = Self(1 << 6);
    pub const INTEGER64: Self = Self(1 << 7);
    pub const F32: Self = Self(1 << 8);
    const OTHER_FLOAT: Self = Self(1 << 9);
    pub const SIGNAL: Self = Self(1 << 10);
    pub const U8X4: Self = Self(1 << 11);
    pub const U16X2: Self = Self(1 << 12);
    const OTHER_PACKED_INTEGER: Self = Self(1 << 13);
    pub const PACKED_FLOAT: Self = Self(1 << 14);

    pub const BITS: Self = Self(Self::B32.0 | Self::B64.0);
    pub const INTEGER: Self = Self(Self::INTEGER32.0 | Self::INTEGER64.0);
    pub const FLOAT: Self = Self(Self::F32.0 | Self::OTHER_FLOAT.0);
    pub const PACKED_INTEGER: Self =
        Self(Self::U8X4.0 | Self::U16X2.0 | Self::OTHER_PACKED_INTEGER.0);
    pub const PACKED: Self = Self(Self::PACKED_INTEGER.0 | Self::PACKED_FLOAT.0);

    pub fn contains(self, ty: Type) -> bool {
        let own = match (ty.kind, ty.bits, ty.count) {
            (Kind::None, ..) => Self::NONE,
            (Kind::Signal, ..) => Self::SIGNAL,
            (Kind::Bits, 1, _) => Self::B1,
            (Kind::Bits, 32, _) => Self::B32,
            (Kind::Bits, 64, _) => Self::B64,
            (Kind::Bits, 128, _) => Self::B128,
            (Kind::Bits, ..) => return false,
            (Kind::Float, 32, 1) => Self::F32,
            (Kind::Float, _, 1) => Self::OTHER_FLOAT,
            (Kind::Float, ..) => Self::PACKED_FLOAT,
            (_, 32, 1) => Self::INTEGER32,
            (_, 64, 1) => Self::INTEGER64,
            (_, _, 1) => Self::NARROW,
            (Kind::Unsigned, 8, 4) => Self::U8X4,
            (Kind::Unsigned, 16, 2) => Self::U16X2,
            _ => Self::OTHER_PACKED_INTEGER,
        };
        self.0 & own.0 != 0
    }
}
