//! The number types of `--arg`.

use anyhow::{Context, Result, anyhow};
use half::f16;
use std::{fmt, str::FromStr};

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
}

/// Evaluates `$body` with `$T` as the Rust type of a [`Scalar`].
macro_rules! with_type {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_type!(@ $scalar, $T, $body, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32,
            I64 i64, U64 u64, F16 half::f16, F32 f32, F64 f64)
    };
    (@ $scalar:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}
pub(super) use with_type;

/// Each with our name and OpenCL C's.
const NAMES: [(Scalar, &str, &str); 11] = [
    (Scalar::I8, "i8", "char"),
    (Scalar::U8, "u8", "uchar"),
    (Scalar::I16, "i16", "short"),
    (Scalar::U16, "u16", "ushort"),
    (Scalar::I32, "i32", "int"),
    (Scalar::U32, "u32", "uint"),
    (Scalar::I64, "i64", "long"),
    (Scalar::U64, "u64", "ulong"),
    (Scalar::F16, "f16", "half"),
    (Scalar::F32, "f32", "float"),
    (Scalar::F64, "f64", "double"),
];

impl Scalar {
    /// The type that metadata spells `f32`, `float` or `float4`.
    pub fn of_metadata(name: &str) -> Option<Self> {
        let name = name.replace("unsigned ", "u");
        let element = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let found = NAMES
            .iter()
            .find(|(_, ours, opencl)| name == *ours || element == *opencl);
        found.map(|(scalar, ..)| *scalar)
    }

    /// The type of this size in which to read `text`, where nothing names one.
    pub fn guess(bytes: usize, text: &str) -> Option<Self> {
        let is_float = integer(text).is_err();
        let mut types = NAMES.iter().map(|(scalar, ..)| *scalar);
        types.find(|scalar| {
            scalar.bytes() == bytes
                && scalar.is_float() == is_float
                && (is_float || scalar.is_signed() == text.starts_with('-'))
        })
    }

    pub fn bytes(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    /// Whether a kernel that takes this type reads the numbers of a buffer of `other` rightly.
    /// Signs do not count, and bytes stand for anything.
    pub fn suits(self, other: Self) -> bool {
        self.bytes() == 1
            || other == Self::U8
            || (self.bytes(), self.is_float()) == (other.bytes(), other.is_float())
    }

    fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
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
        let width = self.bytes() as u32 * 8;
        Some(match self {
            Self::F16 => f16::from_f64(text.parse().ok()?).to_bits().into(),
            Self::F32 => text.parse::<f32>().ok()?.to_bits().into(),
            Self::F64 => text.parse::<f64>().ok()?.to_bits(),
            _ => {
                // Hexadecimal spells bits, so it may set a signed type's top one.
                let range = match (self.is_signed(), is_hexadecimal(text)) {
                    (true, false) => -1 << (width - 1)..1 << (width - 1),
                    _ => 0..1 << width,
                };
                integer(text).ok().filter(|value| range.contains(value))? as u64
            }
        })
    }

    /// The bytes of 0, 1, 2 and so on. Integers wrap.
    pub fn range(self, count: usize) -> Vec<u8> {
        let bits = |index: usize| match self {
            Self::F16 => f16::from_f64(index as f64).to_bits().into(),
            Self::F32 => (index as f32).to_bits().into(),
            Self::F64 => (index as f64).to_bits(),
            _ => index as u64,
        };
        (0..count)
            .flat_map(|index| bits(index).to_le_bytes().into_iter().take(self.bytes()))
            .collect()
    }

    /// Each number in `bytes`, in the fewest digits that read back the same.
    pub fn decode(self, bytes: &[u8]) -> impl Iterator<Item = String> {
        let text = move |bytes| with_type!(self, T => format!("{:?}", bytemuck::pod_read_unaligned::<T>(bytes)));
        bytes.chunks_exact(self.bytes()).map(text)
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
        f.write_str(NAMES[*self as usize].1)
    }
}
