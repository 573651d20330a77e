//! Chooses how a number is encoded for an operand's type: inline, or as a literal.

use crate::codes::Codes;
use crate::{InlineFloat, Operand, Type};
use half::{bf16, f16};

/// Why a number cannot be an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unfit {
    /// It needs more than this many bits.
    TooWide(u8),
    /// An f64 whose low half is not zero.
    Inexact,
    /// A float that is not inline, for a 64-bit integer.
    NotInteger,
}

/// The width of one element.
pub(crate) fn width(ty: Type) -> u8 {
    match ty {
        Type::B16 | Type::F16 | Type::Bf16 | Type::K16 | Type::Mixed => 16,
        Type::B64 | Type::I64 | Type::F64 | Type::Mask => 64,
        _ => 32,
    }
}

/// Whether `value` fits, as a signed or as an unsigned number.
pub(crate) fn fits(value: i64, bits: u8) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&value)
}

fn inline_integer(value: i64) -> Option<Operand> {
    (-16..=64)
        .contains(&value)
        .then_some(Operand::Integer(value as i8))
}

#[inline]
fn inline_float(codes: &Codes, bits: u64, ty: Type) -> Option<Operand> {
    let mut floats = InlineFloat::ALL.into_iter().map(Operand::Float);
    floats
        .find(|float| float.constant_bits(ty) == Some(bits))
        .filter(|&float| codes.code(float).is_some())
}

/// The literal dword that holds an integer, with no search for an inline constant.
pub(crate) fn integer_literal(value: i64, ty: Type) -> Result<u32, Unfit> {
    match ty {
        Type::F64 if !fits(value, 32) => match value as u32 {
            0 => Ok((value >> 32) as u32),
            _ => Err(Unfit::Inexact),
        },
        _ if !fits(value, width(ty).min(32)) => Err(Unfit::TooWide(width(ty).min(32))),
        Type::F16 | Type::Bf16 | Type::K16 | Type::Mixed => Ok((value as u16).into()),
        _ => Ok(value as u32),
    }
}

/// An integer is a bit pattern; for an f64 that is not inline, its high half.
#[inline]
pub(crate) fn integer(codes: &Codes, value: i64, ty: Type) -> Result<Operand, Unfit> {
    if let Some(inline) = inline_integer(value) {
        return Ok(inline);
    }
    if width(ty) == 64
        && let Some(inline) = inline_float(codes, value as u64, ty)
    {
        return Ok(inline);
    }
    let literal = integer_literal(value, ty)?;
    let inline = match ty {
        Type::F64 => inline_float(codes, u64::from(literal) << 32, ty),
        Type::B16 | Type::B64 | Type::I64 | Type::Mask => None,
        Type::LooseF16 => inline_integer((literal as i32).into()),
        Type::F16 | Type::Bf16 | Type::Mixed => inline_integer((literal as i16).into())
            .or_else(|| inline_float(codes, literal.into(), ty)),
        _ => inline_integer((literal as i32).into())
            .or_else(|| inline_float(codes, literal.into(), ty)),
    };
    Ok(inline.unwrap_or(Operand::Literal(literal)))
}

/// A float's bits at the precision of `ty`.
pub(crate) fn float_bits(value: f64, ty: Type) -> Result<i64, Unfit> {
    let (bits, rounded, width) = match (ty, width(ty)) {
        (_, 64) => return Ok(value.to_bits() as i64),
        (Type::Bf16 | Type::PackedBf16, _) => {
            // LLVM takes 1/(2π) for the inline constant, which is truncated.
            let truncated = (value as f32).to_bits() >> 16;
            let half = match value as f32 == 0.159_154_94 {
                true => bf16::from_bits(truncated as u16),
                false => bf16::from_f64(value),
            };
            (half.to_bits().into(), half.to_f64(), 16)
        }
        (Type::PackedF16 | Type::LooseF16, _) | (_, 16) => {
            let half = f16::from_f64(value);
            (half.to_bits().into(), half.to_f64(), 16)
        }
        _ => ((value as f32).to_bits().into(), f64::from(value as f32), 32),
    };
    match rounded.is_finite() == value.is_finite() && (rounded == 0.0) == (value == 0.0) {
        true => Ok(bits),
        false => Err(Unfit::TooWide(width)),
    }
}

/// The literal dword that holds a float, with no search for an inline constant.
pub(crate) fn float_literal(value: f64, ty: Type) -> Result<u32, Unfit> {
    let bits = float_bits(value, ty)?;
    match ty {
        Type::F64 if bits as u32 == 0 => Ok((bits >> 32) as u32),
        Type::F64 => Err(Unfit::Inexact),
        _ if width(ty) == 64 => Err(Unfit::NotInteger),
        _ => Ok(bits as u32),
    }
}

pub(crate) fn float(codes: &Codes, value: f64, ty: Type) -> Result<Operand, Unfit> {
    // A 16-bit integer operation sees an inline float as an f32.
    let inline_type = if ty == Type::B16 { Type::B32 } else { ty };
    let bits = float_bits(value, inline_type)?;
    match inline_integer(bits).or_else(|| inline_float(codes, bits as u64, inline_type)) {
        Some(inline) => Ok(inline),
        None => float_literal(value, ty).map(Operand::Literal),
    }
}
