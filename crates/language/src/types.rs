//! The types of variables, arguments and memory.

use std::fmt;
use wavesmith_asm::dialect::{Cursor, Result};
use wavesmith_isa::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Unsigned,
    Signed,
    Float,
}

/// A number, or a tuple of numbers: `u32`, `f32x4`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data {
    pub class: Class,
    /// Of one number.
    pub bytes: u8,
    pub count: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Data(Data),
    Pointer(Space, Data),
    Mask,
}

impl Class {
    /// As in the names of types and instructions.
    pub fn letter(self) -> char {
        ['u', 'i', 'f'][self as usize]
    }
}

impl Data {
    pub const U32: Self = Self::unsigned(1);

    /// Of so many dwords.
    pub const fn unsigned(dwords: u32) -> Self {
        let (bytes, count) = if dwords == 2 {
            (8, 1)
        } else {
            (4, dwords as u8)
        };
        Self {
            class: Class::Unsigned,
            bytes,
            count,
        }
    }

    pub fn size(self) -> u32 {
        u32::from(self.bytes) * u32::from(self.count)
    }

    fn named(name: &str) -> Option<Self> {
        let (number, count) = name.split_once('x').unwrap_or((name, "1"));
        let (class, bits) = match number.split_at_checked(1)? {
            ("u", bits) => (Class::Unsigned, bits),
            ("i", bits) => (Class::Signed, bits),
            ("f", bits) if bits != "8" => (Class::Float, bits),
            _ => return None,
        };
        let exponent = |text, all: &[&str]| all.iter().position(|&one| one == text);
        Some(Self {
            class,
            bytes: 1 << exponent(bits, &["8", "16", "32", "64"])?,
            count: 1 << exponent(count, &["1", "2", "4", "8", "16"])?,
        })
    }

    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        let before = *cursor;
        let name = String::from_utf8_lossy(cursor.word()).to_ascii_lowercase();
        Self::named(&name).ok_or_else(|| before.expected("a type such as `u32`, `i64` or `f32x4`"))
    }

    /// As OpenCL C spells it, which is what runtimes expect in metadata.
    pub fn opencl_name(self) -> String {
        let names = match self.class {
            Class::Float => ["", "half", "float", "double"],
            _ => ["char", "short", "int", "long"],
        };
        let sign = if self.class == Class::Unsigned {
            "u"
        } else {
            ""
        };
        let name = names[self.bytes.ilog2() as usize];
        match self.count {
            1 => format!("{sign}{name}"),
            count => format!("{sign}{name}{count}"),
        }
    }
}

impl Type {
    pub const U32: Self = Self::Data(Data::U32);

    /// `T`, `*T` or `*local T`.
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        if !cursor.eat(b'*') {
            return Data::parse(cursor).map(Self::Data);
        }
        let space = match cursor.eat_word("local") {
            true => Space::Local,
            false => Space::Global,
        };
        Ok(Self::Pointer(space, Data::parse(cursor)?))
    }

    /// What it is as a number.
    pub fn data(self, target: Target) -> Data {
        match self {
            Self::Data(data) => data,
            Self::Pointer(Space::Global, _) => Data::unsigned(2),
            Self::Pointer(Space::Local, _) => Data::U32,
            Self::Mask => Data::unsigned(target.wave_lanes / 32),
        }
    }

    pub fn dwords(self, target: Target) -> u32 {
        self.data(target).size().div_ceil(4)
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.class.letter(), 8 * self.bytes)?;
        match self.count {
            1 => Ok(()),
            count => write!(f, "x{count}"),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(data) => data.fmt(f),
            Self::Pointer(Space::Global, data) => write!(f, "*{data}"),
            Self::Pointer(Space::Local, data) => write!(f, "*local {data}"),
            Self::Mask => f.write_str("mask"),
        }
    }
}
