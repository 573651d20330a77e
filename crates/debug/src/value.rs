//! What an expression gives in one lane.

use half::{bf16, f16};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Unsigned,
    Signed,
    Hexadecimal,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub class: Class,
    /// Zero leaves a value its own width.
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Integer(i128),
    Float(f64),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Datum {
    /// Of registers or memory. `None` is a byte of a variable that is not live.
    Bytes(Vec<Option<u8>>, Type),
    Computed(Number),
}

impl Type {
    pub const U32: Self = Self::new(Class::Unsigned, 4);
    pub const ADDRESS: Self = Self::new(Class::Hexadecimal, 8);

    pub const fn new(class: Class, bytes: usize) -> Self {
        Self { class, bytes }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (letters, bits) = name.split_at(
            name.find(|c: char| c.is_ascii_digit())
                .unwrap_or(name.len()),
        );
        let class = match (letters, bits) {
            ("x", "") => return Some(Self::new(Class::Hexadecimal, 0)),
            ("u", "8" | "16" | "32" | "64") => Class::Unsigned,
            ("i", "8" | "16" | "32" | "64") => Class::Signed,
            ("x", "8" | "16" | "32" | "64") => Class::Hexadecimal,
            ("f", "16" | "32" | "64") => Class::Float,
            ("bf", "16") => Class::BrainFloat,
            _ => return None,
        };
        Some(Self::new(class, bits.parse::<usize>().ok()? / 8))
    }

    /// Of the numbers in one of the kernel language's types, such as `f32x4`.
    pub fn of_numbers(type_name: &str) -> Option<Self> {
        Self::named(type_name.split('x').next()?)
    }

    pub fn bits(self, number: Number) -> Result<u64, String> {
        Ok(match (self.class, self.bytes) {
            (Class::BrainFloat, _) => bf16::from_f64(number.float()).to_bits().into(),
            (Class::Float, 2) => f16::from_f64(number.float()).to_bits().into(),
            (Class::Float, 4) => (number.float() as f32).to_bits().into(),
            (Class::Float, _) => number.float().to_bits(),
            _ => number.integer()? as u64,
        })
    }

    fn number(self, bytes: &[Option<u8>]) -> Option<Number> {
        let bits = bytes
            .iter()
            .rev()
            .try_fold(0, |bits, &byte| Some(bits << 8 | u64::from(byte?)))?;
        let unused = 64 - 8 * self.bytes as u32;
        Some(match (self.class, self.bytes) {
            (Class::Unsigned | Class::Hexadecimal, _) => Number::Integer(bits.into()),
            (Class::Signed, _) => Number::Integer(((bits << unused) as i64 >> unused).into()),
            (Class::BrainFloat, _) => Number::Float(bf16::from_bits(bits as u16).into()),
            (Class::Float, 2) => Number::Float(f16::from_bits(bits as u16).into()),
            (Class::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Class::Float, _) => Number::Float(f64::from_bits(bits)),
        })
    }

    fn show(self, bytes: &[Option<u8>]) -> String {
        match self.number(bytes) {
            None => "-".into(),
            Some(Number::Integer(value)) if self.class == Class::Hexadecimal => {
                format!("{value:#0width$x}", width = 2 + 2 * self.bytes)
            }
            Some(Number::Float(value)) if self.bytes < 8 => format!("{:?}", value as f32),
            Some(number) => number.to_string(),
        }
    }
}

impl Number {
    pub fn float(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn integer(self) -> Result<i128, String> {
        match self {
            Self::Integer(value) => Ok(value),
            Self::Float(value) => Err(format!("expected an integer, found {value:?}")),
        }
    }

    pub fn is_true(self) -> bool {
        self.float() != 0.0
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

impl Datum {
    pub fn integer(value: impl Into<i128>) -> Self {
        Self::Computed(Number::Integer(value.into()))
    }

    pub fn number(&self) -> Result<Number, String> {
        match self {
            Self::Computed(number) => Ok(*number),
            Self::Bytes(bytes, ty) if bytes.len() == ty.bytes => {
                ty.number(bytes).ok_or("it is not live here".into())
            }
            Self::Bytes(bytes, ty) => Err(format!(
                "expected one number, found {}; choose one with `[N]`",
                bytes.len() / ty.bytes
            )),
        }
    }

    /// Bytes and integers keep their bits.
    pub fn cast(self, ty: Type) -> Result<Self, String> {
        let bytes = match self {
            Self::Computed(Number::Float(_)) => return Ok(self),
            Self::Computed(Number::Integer(value)) => {
                let width = if ty.bytes == 0 {
                    4 << usize::from(u32::try_from(value).is_err())
                } else {
                    ty.bytes
                };
                return Ok(Self::Bytes(
                    value.to_le_bytes().map(Some)[..width].into(),
                    Type::new(ty.class, width),
                ));
            }
            Self::Bytes(bytes, own) if ty.bytes == 0 => {
                return Ok(Self::Bytes(bytes, Type::new(ty.class, own.bytes)));
            }
            Self::Bytes(bytes, _) => bytes,
        };
        match bytes.len().is_multiple_of(ty.bytes) {
            true => Ok(Self::Bytes(bytes, ty)),
            false => Err(format!(
                "{} bytes are no whole number of elements of {}",
                bytes.len(),
                ty.bytes
            )),
        }
    }

    /// An element is so many of its numbers.
    pub fn element(self, index: i128, numbers: usize) -> Result<Self, String> {
        let Self::Bytes(bytes, ty) = self else {
            return Err("a number has no elements".into());
        };
        let found = usize::try_from(index)
            .ok()
            .and_then(|index| bytes.chunks(ty.bytes * numbers).nth(index));
        let count = bytes.len() / (ty.bytes * numbers);
        (found.map(|element| Self::Bytes(element.into(), ty))).ok_or(format!(
            "there are {count} elements, so none is number {index}"
        ))
    }

    /// The text of each element.
    pub fn texts(&self) -> Vec<String> {
        match self {
            Self::Computed(number) => vec![number.to_string()],
            Self::Bytes(bytes, ty) => bytes
                .chunks(ty.bytes)
                .map(|element| ty.show(element))
                .collect(),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.texts()[..] {
            [only] => f.write_str(only),
            all => write!(f, "[{}]", all.join(", ")),
        }
    }
}
