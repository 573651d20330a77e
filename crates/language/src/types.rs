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
    /// Of the two floats of its size, it is the one with the longer exponent: `bf16` or `bf8`.
    pub has_wide_range: bool,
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
    /// The descriptor of some global memory, whose bounds the hardware checks.
    Buffer(Data),
    Mask,
}

impl Data {
    pub const U32: Self = Self::unsigned(1);
    pub const I32: Self = Self {
        class: Class::Signed,
        ..Self::U32
    };
    pub const F32: Self = Self {
        class: Class::Float,
        ..Self::U32
    };
    pub const F64: Self = Self {
        bytes: 8,
        ..Self::F32
    };
    pub const F16: Self = Self {
        bytes: 2,
        ..Self::F32
    };
    pub const BF16: Self = Self {
        has_wide_range: true,
        ..Self::F16
    };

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
            has_wide_range: false,
        }
    }

    pub fn size(self) -> u32 {
        u32::from(self.bytes) * u32::from(self.count)
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn named(name: &str) -> Option<Self> {
        let (number, count) = name.split_once('x').unwrap_or((name, "1"));
        let (letters, bits) = number.split_at(number.find(|c: char| c.is_ascii_digit())?);
        let class = match (letters, bits) {
            ("u", _) => Class::Unsigned,
            ("i", _) => Class::Signed,
            ("f", "16" | "32" | "64") | ("bf", "16" | "8") | ("fp", "8") => Class::Float,
            _ => return None,
        };
        let exponent = |text, all: &[&str]| all.iter().position(|&one| one == text);
        Some(Self {
            class,
            bytes: 1 << exponent(bits, &["8", "16", "32", "64"])?,
            count: 1 << exponent(count, &["1", "2", "4", "8", "16"])?,
            has_wide_range: letters == "bf",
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
            Class::Float if self.has_wide_range => ["bf8", "__bf16", "", ""],
            Class::Float => ["fp8", "half", "float", "double"],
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

    /// `T`, `*T`, `*local T` or `buffer T`.
    pub fn parse(cursor: &mut Cursor) -> Result<Self> {
        if cursor.eat_word("buffer") {
            return Data::parse(cursor).map(Self::Buffer);
        }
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
            Self::Buffer(_) => Data::unsigned(4),
            Self::Mask => Data::unsigned(target.wave_lanes / 32),
        }
    }

    pub fn dwords(self, target: Target) -> u32 {
        self.data(target).size().div_ceil(4)
    }
}

impl fmt::Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = match self.class {
            Class::Unsigned => "u",
            Class::Signed => "i",
            Class::Float if self.has_wide_range => "bf",
            Class::Float if self.bytes == 1 => "fp",
            Class::Float => "f",
        };
        write!(f, "{letters}{}", 8 * self.bytes)?;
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
            Self::Buffer(data) => write!(f, "buffer {data}"),
            Self::Mask => f.write_str("mask"),
        }
    }
}
