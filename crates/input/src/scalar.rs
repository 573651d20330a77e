//! The number types of kernels' arguments.

use super::float8::Float8;
use anyhow::{Context, Result, anyhow};
use half::{bf16, f16};
use std::{fmt, str::FromStr};
use wavesmith_hsaco::Argument;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
    Bf16,
    F8(Float8),
}

/// Evaluates `$body` with `$T` as the Rust type in which NumPy holds a [`Scalar`].
#[macro_export]
macro_rules! with_type {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_type!(@ $scalar, $T, $body, Scalar::I8 => i8, Scalar::U8 | Scalar::F8(_) => u8,
            Scalar::I16 => i16, Scalar::U16 | Scalar::Bf16 => u16, Scalar::I32 => i32,
            Scalar::U32 => u32, Scalar::I64 => i64, Scalar::U64 => u64, Scalar::F16 => half::f16,
            Scalar::F32 => f32, Scalar::F64 => f64)
    };
    (@ $scalar:expr, $T:ident, $body:expr, $($variants:pat => $type:ty),*) => {
        match $scalar {
            $($variants => {
                type $T = $type;
                $body
            })*
        }
    };
}

/// Each with our name and OpenCL C's.
const NAMES: [(Scalar, &str, Option<&str>); 16] = [
    (Scalar::I8, "i8", Some("char")),
    (Scalar::U8, "u8", Some("uchar")),
    (Scalar::I16, "i16", Some("short")),
    (Scalar::U16, "u16", Some("ushort")),
    (Scalar::I32, "i32", Some("int")),
    (Scalar::U32, "u32", Some("uint")),
    (Scalar::I64, "i64", Some("long")),
    (Scalar::U64, "u64", Some("ulong")),
    (Scalar::F16, "f16", Some("half")),
    (Scalar::F32, "f32", Some("float")),
    (Scalar::F64, "f64", Some("double")),
    (Scalar::Bf16, "bf16", None),
    (Scalar::F8(Float8::E4M3), "f8e4m3", None),
    (Scalar::F8(Float8::E5M2), "f8e5m2", None),
    (Scalar::F8(Float8::E4M3Fnuz), "f8e4m3fnuz", None),
    (Scalar::F8(Float8::E5M2Fnuz), "f8e5m2fnuz", None),
];

/// A value of any [`Scalar`], exactly.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Two NaNs have none between them, and a NaN is infinitely far from any number.
    pub fn distance(self, other: Self) -> f64 {
        if let (Self::Integer(a), Self::Integer(b)) = (self, other) {
            return a.abs_diff(b) as f64;
        }
        match (self.to_f64(), other.to_f64()) {
            (a, b) if a == b || (a.is_nan() && b.is_nan()) => 0.0,
            (a, b) if a.is_nan() || b.is_nan() => f64::INFINITY,
            (a, b) => (a - b).abs(),
        }
    }
}

impl Scalar {
    /// The type that metadata spells `f32`, `float` or `float4`.
    pub fn of_metadata(name: &str) -> Option<Self> {
        let name = name.replace("unsigned ", "u");
        let element = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let found = NAMES
            .iter()
            .find(|(_, ours, opencl)| name == *ours || Some(element) == *opencl);
        found.map(|(scalar, ..)| *scalar)
    }

    /// The type of an argument's value, or of its elements, if the metadata says.
    pub fn of_value(parameter: &Argument) -> Option<Self> {
        let mut names = [&parameter.type_name, &parameter.value_type]
            .into_iter()
            .flatten();
        names.find_map(|name| Self::of_metadata(name))
    }

    /// What an argument points to, if the metadata says.
    pub fn of_pointee(parameter: &Argument) -> Option<Self> {
        Self::of_metadata(parameter.type_name.as_deref()?.strip_suffix('*')?.trim())
    }

    /// NumPy lacks the smallest floats, so a file holds their bits.
    pub fn in_numpy(self) -> Self {
        match self {
            Self::Bf16 => Self::U16,
            Self::F8(_) => Self::U8,
            other => other,
        }
    }

    /// The type of this size in which to read `text`, where nothing names one.
    pub fn guess(bytes: usize, text: &str) -> Option<Self> {
        Self::of_size(bytes, integer(text).is_err(), text.starts_with('-'))
    }

    /// Of those that NumPy has. A float's sign does not count.
    pub fn of_size(bytes: usize, is_float: bool, is_signed: bool) -> Option<Self> {
        let mut types = NAMES.iter().map(|(scalar, ..)| *scalar);
        types.find(|scalar| {
            scalar.bytes() == bytes
                && scalar.in_numpy() == *scalar
                && scalar.is_float() == is_float
                && (is_float || scalar.is_signed() == is_signed)
        })
    }

    pub fn bytes(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    /// Whether a kernel that takes this type reads the numbers of a buffer of `other` rightly.
    /// Signs do not count, bytes stand for anything, and a float that OpenCL C lacks goes by its bits.
    pub fn suits(self, other: Self) -> bool {
        let (own, other) = (self.in_numpy(), other.in_numpy());
        own.bytes() == 1
            || other == Self::U8
            || (own.bytes(), own.is_float()) == (other.bytes(), other.is_float())
    }

    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::F16 | Self::F32 | Self::F64 | Self::Bf16 | Self::F8(_)
        )
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The bytes of numbers that commas separate.
    pub fn encode(self, list: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for text in list.split(',').map(str::trim) {
            let bits = self
                .bits(text)
                .with_context(|| format!("`{text}` is not a number of type {self}"))?;
            bytes.extend(&bits.to_le_bytes()[..self.bytes()]);
        }
        Ok(bytes)
    }

    fn bits(self, text: &str) -> Option<u64> {
        if self == Self::F32 {
            return Some(text.parse::<f32>().ok()?.to_bits().into());
        }
        if self.is_float() {
            return self.nearest_float(text.parse().ok()?);
        }
        // Hexadecimal spells bits, so it may set a signed type's top one.
        let is_signed = self.is_signed() && !is_hexadecimal(text);
        Self::of_size(self.bytes(), false, is_signed)?.bits_of(Number::Integer(integer(text).ok()?))
    }

    /// The nearest float's bits, or those of an integer. `None` if an integer type lacks the number.
    pub fn bits_of(self, number: Number) -> Option<u64> {
        let width = self.bytes() as u32 * 8;
        let range = match self.is_signed() {
            true => -1 << (width - 1)..1 << (width - 1),
            false => 0..1 << width,
        };
        match number {
            Number::Integer(value) if !self.is_float() => {
                range.contains(&value).then_some(value as u64)
            }
            _ => self.nearest_float(number.to_f64()),
        }
    }

    /// `None` for an integer type.
    fn nearest_float(self, value: f64) -> Option<u64> {
        Some(match self {
            Self::F8(format) => format.encode(value).into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            _ => return None,
        })
    }

    /// The bytes of 0, 1, 2 and so on. Integers wrap.
    pub fn range(self, count: usize) -> Vec<u8> {
        let bits = |index: usize| self.nearest_float(index as f64).unwrap_or(index as u64);
        (0..count)
            .flat_map(|index| bits(index).to_le_bytes().into_iter().take(self.bytes()))
            .collect()
    }

    /// The number that has these bytes.
    pub fn value(self, bytes: &[u8]) -> Number {
        let bits = (bytes.iter()).rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * bytes.len();
        match self {
            Self::F8(format) => Number::Float(format.decode(bits as u8)),
            Self::Bf16 => Number::Float(bf16::from_bits(bits as u16).into()),
            Self::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
            _ if self.is_signed() => Number::Integer(((bits << unused) as i64 >> unused).into()),
            _ => Number::Integer(bits.into()),
        }
    }

    /// The same as text, in few digits that read back the same.
    pub fn text(self, bytes: &[u8]) -> String {
        match self.value(bytes) {
            Number::Integer(value) => value.to_string(),
            Number::Float(value) if self == Self::F64 => format!("{value:?}"),
            Number::Float(value) => format!("{:?}", value as f32),
        }
    }

    /// The text of each number in `bytes`.
    pub fn decode(self, bytes: &[u8]) -> impl Iterator<Item = String> {
        (bytes.chunks_exact(self.bytes())).map(move |bytes| self.text(bytes))
    }
}

fn is_hexadecimal(text: &str) -> bool {
    text.starts_with("0x") || text.starts_with("0X")
}

fn integer(text: &str) -> Result<i128, std::num::ParseIntError> {
    match is_hexadecimal(text) {
        true => i128::from_str_radix(&text[2..], 16),
        false => text.parse(),
    }
}

/// Whether `text` could be a number of some type.
pub fn is_number(text: &str) -> bool {
    integer(text).is_ok() || text.parse::<f64>().is_ok()
}

impl FromStr for Scalar {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES
            .iter()
            .find(|(_, name, _)| name.eq_ignore_ascii_case(text));
        found.map(|(scalar, ..)| *scalar).ok_or_else(|| {
            anyhow!(
                "`{text}` is not a type; the types are {}",
                NAMES.map(|(_, name, _)| name).join(", ")
            )
        })
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own = NAMES.iter().find(|(scalar, ..)| scalar == self);
        f.write_str(own.map_or("", |(_, name, _)| name))
    }
}
