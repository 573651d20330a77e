//! Floats of 16 bits and fewer, to and from f32.

use crate::mode::Mode;
use crate::valu::float::{frexp, ldexp};
use crate::valu::format::Float;
use wavesmith_ir::{FloatEnv, Rounding, Val, Width};
use wavesmith_isa::{Element, Features, Target};

const INFINITY: u32 = 0x7f80_0000;
const NAN: u32 = 0xffc0_0000;

#[derive(Clone, Copy)]
pub(crate) struct Minifloat {
    exponent_bits: u32,
    fraction_bits: u32,
    specials: Specials,
}

/// Which codes are not numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    None,
    /// The largest magnitude is NaN.
    LargestIsNan,
    /// Minus zero is NaN, and the bias is one more than usual.
    MinusZeroIsNan,
    Ieee,
}

/// What an f32 goes through on its way to a smaller format.
#[derive(Clone, Copy)]
pub(crate) struct Narrowing<'b> {
    /// The value is divided by this power of two.
    pub power: Val<'b>,
    /// For stochastic rounding. Without it, rounding is to nearest.
    pub seed: Option<Val<'b>>,
    pub mode: Mode,
}

impl Minifloat {
    pub fn of(element: Element, target: Target) -> Option<Self> {
        let (exponent_bits, fraction_bits, specials) = match element {
            Element::F16 => (5, 10, Specials::Ieee),
            Element::Bf16 => (8, 7, Specials::Ieee),
            Element::Fp8 if target.has(Features::OCP_FP8) => (4, 3, Specials::LargestIsNan),
            Element::Bf8 if target.has(Features::OCP_FP8) => (5, 2, Specials::Ieee),
            Element::Fp8 => (4, 3, Specials::MinusZeroIsNan),
            Element::Bf8 => (5, 2, Specials::MinusZeroIsNan),
            Element::Fp6 => (2, 3, Specials::None),
            Element::Bf6 => (3, 2, Specials::None),
            Element::Fp4 => (2, 1, Specials::None),
            _ => return None,
        };
        Some(Self {
            exponent_bits,
            fraction_bits,
            specials,
        })
    }

    fn sign_bit(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }

    fn sign(self) -> u32 {
        1 << self.sign_bit()
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - i32::from(self.specials != Specials::MinusZeroIsNan)
    }

    fn largest(self) -> u32 {
        match self.specials {
            Specials::None | Specials::MinusZeroIsNan => self.sign() - 1,
            Specials::LargestIsNan => self.sign() - 2,
            Specials::Ieee => self.sign() - 1 - (1 << self.fraction_bits),
        }
    }

    /// `bits` has nothing above its sign.
    pub fn decode(self, bits: Val<'_>) -> Val<'_> {
        match (self.exponent_bits, self.fraction_bits) {
            (8, _) => return from_bf16(bits),
            (_, 10) => return bits.half_to_float(),
            _ => {}
        }
        let magnitude = bits & (self.sign() - 1);
        let normal = (magnitude << (23 - self.fraction_bits)) + ((127 - self.bias()) << 23);
        let least = 2f64.powi(1 - self.bias() - self.fraction_bits as i32);
        let steps = magnitude.int_to_float(Width::B32, Rounding::NearestEven);
        let is_denormal = magnitude.lt_s(1 << self.fraction_bits);
        let mut value = is_denormal.select(steps.fmul(least, FloatEnv::NORMAL), normal);
        let past_largest = magnitude - self.largest();
        let is_nan = match self.specials {
            Specials::None => bits.builder().bool(false),
            Specials::LargestIsNan => past_largest.gt_s(0),
            Specials::MinusZeroIsNan => bits.equals(self.sign()),
            Specials::Ieee => {
                value = past_largest.equals(1).select(INFINITY, value);
                past_largest.gt_s(1)
            }
        };
        is_nan.select(NAN, value | (bits >> self.sign_bit() << 31))
    }

    pub fn encode<'b>(self, value: Val<'b>, narrowing: Narrowing<'b>) -> Val<'b> {
        let single = Float::single(narrowing.mode);
        let magnitude = self.rounded(single.flushed_source(value), narrowing);
        let is_infinite = single.is_infinite(value);
        let overflows = magnitude.gt_s(self.largest()) | is_infinite;
        let sign = value >> 31 << self.sign_bit();
        let nan = match self.specials {
            Specials::MinusZeroIsNan => value.like(self.sign()),
            Specials::Ieee => sign | (self.largest() + 1) | (1 << (self.fraction_bits - 1)),
            _ => sign | (self.sign() - 1),
        };
        let limit = sign | self.largest();
        let beyond = match (self.specials, narrowing.mode.saturates_halves()) {
            // A 16-bit format keeps a true infinity.
            (Specials::Ieee, true) if self.sign_bit() == 15 => limit + is_infinite.to_b32(),
            (Specials::None, _) | (_, true) => limit,
            (Specials::Ieee, false) => limit + 1,
            _ => nan,
        };
        let within = match self.specials {
            Specials::MinusZeroIsNan => magnitude.equals(0).select(0, sign | magnitude),
            _ => sign | magnitude,
        };
        value.is_nan().select(nan, overflows.select(beyond, within))
    }

    /// The code of a finite value's magnitude, as if the exponent had no upper limit.
    fn rounded<'b>(
        self,
        value: Val<'b>,
        Narrowing { power, seed, mode }: Narrowing<'b>,
    ) -> Val<'b> {
        let (fraction, own_power) = frexp(Float::single(mode).keeping_denormals(), value);
        let exponent = own_power - power + (self.bias() - 1);
        let digits = fraction.field(0, 23) | (1 << 23);
        let dropped = 23 - self.fraction_bits;
        let below_normal = (exponent.like(1) - exponent).max_s(0);
        let kept = match seed {
            Some(seed) => {
                let aligned = digits >> below_normal.min_s(31);
                (aligned + (seed >> (32 - dropped))) >> dropped
            }
            None => {
                let below_normal = below_normal.min_s(31 - dropped);
                let is_odd = (digits >> dropped >> below_normal) & 1;
                let half = value.like(1 << (dropped - 1)) << below_normal;
                (digits + half - 1 + is_odd) >> dropped >> below_normal
            }
        };
        let code = ((exponent.max_s(1) - 1) << self.fraction_bits) + kept;
        value.fabs().equals(0).select(0, code)
    }
}

pub(crate) fn from_bf16(bits: Val<'_>) -> Val<'_> {
    bits << 16
}

/// Rounds to nearest.
pub(crate) fn to_bf16(value: Val<'_>) -> Val<'_> {
    let rounded = (value + 0x7fff + value.field(16, 1)) >> 16;
    value.is_nan().select((value >> 16) | 0x40, rounded)
}

/// `value` times the power of two that an E8M0 `scale` stands for, or several of them.
pub(crate) fn scaled<'b>(value: Val<'b>, scales: &[Val<'b>], mode: Mode) -> Val<'b> {
    let single = Float::single(mode)
        .keeping_denormals()
        .rounding(Rounding::NearestEven);
    let power = scales
        .iter()
        .fold(value.like(0), |sum, &scale| sum + scale - 127);
    let product = ldexp(single, value, power);
    scales.iter().fold(product, |product, scale| {
        scale.equals(255).select(NAN, product)
    })
}
