//! Test inputs, and floats of any format by a software library.

use fastrand::Rng;
use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use wavesmith_isa::Type;

#[derive(Clone, Copy)]
pub struct Format {
    pub fraction_bits: u32,
    pub exponent_bits: u32,
}

pub const F16: Format = Format::new(10, 5);
pub const F32: Format = Format::new(23, 8);
pub const F64: Format = Format::new(52, 11);

impl Format {
    const fn new(fraction_bits: u32, exponent_bits: u32) -> Self {
        Self {
            fraction_bits,
            exponent_bits,
        }
    }

    pub fn of(ty: Type) -> Option<Self> {
        match ty {
            Type::F16 => Some(F16),
            Type::F32 => Some(F32),
            Type::F64 => Some(F64),
            _ => None,
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.fraction_bits + self.exponent_bits)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    pub fn quiet_bit(self) -> u64 {
        1 << (self.fraction_bits - 1)
    }

    pub fn is_signaling(self, bits: u64) -> bool {
        self.decode(bits).is_nan() && bits & self.quiet_bit() == 0
    }

    pub fn smallest_normal(self) -> f64 {
        self.decode(1 << self.fraction_bits)
    }

    pub fn flushed(self, bits: u64) -> u64 {
        match bits & self.infinity() {
            0 => bits & self.sign(),
            _ => bits,
        }
    }

    /// Its rounding bits of MODE, with its denormal bits at 4 and 5.
    fn settings(self, mode: u64) -> u64 {
        if self.fraction_bits == 23 {
            mode
        } else {
            mode >> 2
        }
    }

    pub fn rounding(self, mode: u64) -> Round {
        use Round::*;
        let directions = [
            NearestTiesToEven,
            TowardPositive,
            TowardNegative,
            TowardZero,
        ];
        directions[self.settings(mode) as usize & 3]
    }

    pub fn source(self, bits: u64, mode: u64) -> u64 {
        match self.settings(mode) & 0x10 {
            0 => self.flushed(bits),
            _ => bits,
        }
    }

    pub fn result(self, bits: u64, mode: u64) -> u64 {
        match self.settings(mode) & 0x20 {
            0 => self.flushed(bits),
            _ => bits,
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self.fraction_bits {
            10 => f64::from_bits(convert::<Half, Double>(bits & 0xffff, Round::TowardZero)),
            23 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    pub fn encode(self, value: f64, round: Round) -> u64 {
        match self.fraction_bits {
            10 => convert::<Double, Half>(value.to_bits(), round),
            23 => convert::<Double, Single>(value.to_bits(), round),
            _ => value.to_bits(),
        }
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.encode(value, Round::NearestTiesToEven)
    }

    pub fn rounded(self, value: f64) -> f64 {
        self.decode(self.nearest(value))
    }

    /// `a * b + c`, rounded once.
    pub fn fma(self, sources: [f64; 3], round: Round) -> f64 {
        fn fused<F: Float>(sources: [u64; 3], round: Round) -> u64 {
            let [a, b, c] = sources.map(|bits| F::from_bits(bits.into()));
            a.mul_add_r(b, c, round).value.to_bits() as u64
        }
        let sources = sources.map(|source| self.nearest(source));
        self.decode(match self.fraction_bits {
            10 => fused::<Half>(sources, round),
            23 => fused::<Single>(sources, round),
            _ => fused::<Double>(sources, round),
        })
    }

    /// The gap between neighbours near a value.
    pub fn ulp(self, value: f64) -> f64 {
        let power = value.abs().max(self.smallest_normal()).to_bits() & F64.infinity();
        f64::from_bits(power) * 0.5f64.powi(self.fraction_bits as i32)
    }

    pub fn sample(self, rng: &mut Rng) -> u64 {
        let (normal, infinity) = (1 << self.fraction_bits, self.infinity());
        let edges = [0, 0, 1, normal - 1, normal, infinity - 1, infinity];
        let nans = [infinity + 1, infinity | self.quiet_bit()];
        let limits = [1.0, 256.0, 32768.0, 65520.0, 2f64.powi(31), 2f64.powi(32)];
        let magnitude = match rng.u8(..16) {
            0..3 => rng.choice(edges).unwrap(),
            3 => rng.choice(nans).unwrap(),
            4 => self.nearest(rng.choice(limits).unwrap()) - rng.u64(..2),
            5..7 => self.nearest(f64::from(rng.u8(..24)) / 4.0),
            7 => rng.u64(..4 * normal) >> rng.u32(..self.fraction_bits),
            8..12 => self.nearest(rng.f64() * 2f64.powi(rng.i32(-4..10))),
            _ => rng.u64(..infinity),
        };
        magnitude | rng.u64(..) & self.sign()
    }
}

fn convert<From: FloatConvert<Into>, Into: Float>(bits: u64, round: Round) -> u64 {
    let converted = From::from_bits(bits.into()).convert_r(round, &mut false);
    converted.value.to_bits() as u64
}

pub fn to_whole(value: f64, round: Round) -> f64 {
    match round {
        Round::TowardPositive => value.ceil(),
        Round::TowardNegative => value.floor(),
        Round::TowardZero => value.trunc(),
        _ => value.round_ties_even(),
    }
}

/// `a * 2^power`, rounded once.
pub fn scaled(a: f64, power: i32, round: Round) -> f64 {
    let a = Double::from_bits(a.to_bits().into());
    f64::from_bits(a.scalbn_r(power, round).to_bits() as u64)
}

fn integer(bits: u32, rng: &mut Rng) -> u64 {
    let value = match rng.u8(..8) {
        0 => rng.i64(-2..3) as u64,
        1 => (1u64 << (bits - 1)) - rng.u64(..2),
        2 => (1u64 << rng.u32(..bits)) - rng.u64(..2),
        3 => rng.i64(-70..70) as u64,
        4 => {
            u64::from_le_bytes([(); 8].map(|()| rng.choice([0, 0, 1, 5, 9, 12, 128, 255]).unwrap()))
        }
        _ => rng.u64(..),
    };
    value & u64::MAX >> (64 - bits)
}

/// A narrow operand comes with another in its register's high half.
pub fn sample(ty: Type, rng: &mut Rng) -> u64 {
    match ty {
        Type::F16 | Type::PackedF16 | Type::Mixed => F16.sample(rng) | F16.sample(rng) << 16,
        Type::B16 | Type::PackedB16 => integer(16, rng) | integer(16, rng) << 16,
        Type::F32 => F32.sample(rng),
        Type::F64 => F64.sample(rng),
        Type::B64 | Type::I64 => integer(64, rng),
        _ => integer(32, rng),
    }
}
