//! The float formats, each under its part of MODE.
//!
//! Arithmetic on f16 is done in f32, which is wide enough that rounding twice changes nothing.
//! [`Float::source`] and [`Float::result`] go between a format's bits and that working form.

use crate::mode::{FloatMode, Mode};
use wavesmith_ir::{Denormals, FloatEnv, Relation, Rounding, Val};
use wavesmith_isa::{Features, Omod, Target, Type};

#[derive(Clone, Copy)]
pub(crate) struct Float {
    pub fraction_bits: u32,
    pub exponent_bits: u32,
    pub settings: FloatMode,
    pub mode: Mode,
}

impl Float {
    pub fn half(mode: Mode) -> Self {
        Self::new(10, 5, mode.double(), mode)
    }

    pub fn single(mode: Mode) -> Self {
        Self::new(23, 8, mode.single(), mode)
    }

    pub fn double(mode: Mode) -> Self {
        Self::new(52, 11, mode.double(), mode)
    }

    fn new(fraction_bits: u32, exponent_bits: u32, settings: FloatMode, mode: Mode) -> Self {
        Self {
            fraction_bits,
            exponent_bits,
            settings,
            mode,
        }
    }

    pub fn of(ty: Type, mode: Mode) -> Option<Self> {
        match ty {
            Type::F16 => Some(Self::half(mode)),
            Type::F32 => Some(Self::single(mode)),
            Type::F64 => Some(Self::double(mode)),
            _ => None,
        }
    }

    /// For instructions that flush denormals whatever MODE says.
    pub fn flushing(mut self) -> Self {
        self.settings.flushes_sources = true;
        self.settings.flushes_results = true;
        self
    }

    pub fn keeping_denormals(mut self) -> Self {
        self.settings.flushes_sources = false;
        self.settings.flushes_results = false;
        self
    }

    pub fn rounding(mut self, rounding: Rounding) -> Self {
        self.settings.rounding = rounding;
        self
    }

    /// Whether it rounds to nearest and keeps denormals.
    pub fn is_ieee(self) -> bool {
        let flushes = self.settings.flushes_sources || self.settings.flushes_results;
        self.env() == FloatEnv::IEEE && !flushes
    }

    pub fn is_half(self) -> bool {
        self.fraction_bits == 10
    }

    pub fn is_double(self) -> bool {
        self.fraction_bits == 52
    }

    /// The format of the working form.
    pub fn working(self) -> Self {
        match self.is_half() {
            true => Self::new(23, 8, self.settings, self.mode),
            false => self,
        }
    }

    /// For arithmetic on the working form.
    pub fn env(self) -> FloatEnv {
        match self.is_half() {
            true => self.settings.env().with_denormals(Denormals::Either),
            false => self.settings.env(),
        }
    }

    pub fn sign(self) -> u64 {
        1 << (self.fraction_bits + self.exponent_bits)
    }

    pub fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits
    }

    pub fn infinity(self) -> u64 {
        self.sign() - self.smallest_normal()
    }

    pub fn largest(self) -> u64 {
        self.infinity() - 1
    }

    pub fn quiet_bit(self) -> u64 {
        self.smallest_normal() >> 1
    }

    pub fn default_nan(self) -> u64 {
        self.sign() | self.infinity() | self.quiet_bit()
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub fn one(self) -> u64 {
        (self.bias() as u64) << self.fraction_bits
    }

    pub fn magnitude(self, bits: Val<'_>) -> Val<'_> {
        bits & (self.sign() - 1)
    }

    /// The biased exponent, in 32 bits.
    pub fn exponent(self, bits: Val<'_>) -> Val<'_> {
        let top = if self.is_double() { bits.high() } else { bits };
        top.field(self.fraction_bits % 32, self.exponent_bits)
    }

    /// 2 to a power within the normal range.
    pub fn power_of_two(self, power: Val<'_>) -> Val<'_> {
        let top = (power + self.bias()) << (self.fraction_bits % 32);
        match self.is_double() {
            true => top.like(0).pack(top),
            false => top,
        }
    }

    pub fn is_nan(self, bits: Val<'_>) -> Val<'_> {
        match self.is_half() {
            true => self.magnitude(bits).gt_s(self.infinity()),
            false => bits.is_nan(),
        }
    }

    pub fn is_infinite(self, bits: Val<'_>) -> Val<'_> {
        self.magnitude(bits).equals(self.infinity())
    }

    pub fn is_signaling(self, bits: Val<'_>) -> Val<'_> {
        self.is_nan(bits) & (bits & self.quiet_bit()).equals(0)
    }

    pub fn flushed(self, bits: Val<'_>) -> Val<'_> {
        let is_tiny = (bits & self.infinity()).equals(0);
        is_tiny.select(bits & self.sign(), bits)
    }

    pub fn flushed_source(self, bits: Val<'_>) -> Val<'_> {
        match self.settings.flushes_sources {
            true => self.flushed(bits),
            false => bits,
        }
    }

    pub fn flushed_result(self, bits: Val<'_>) -> Val<'_> {
        match self.settings.flushes_results {
            true => self.flushed(bits),
            false => bits,
        }
    }

    /// Readies a source for arithmetic under [`env`](Self::env).
    pub fn source(self, bits: Val<'_>) -> Val<'_> {
        match self.env().denormals {
            Denormals::Flush => bits,
            Denormals::Keep => self.flushed_source(bits),
            Denormals::Either => self.flushed_source(bits).half_to_float(),
        }
    }

    /// Turns what arithmetic under [`env`](Self::env) gave into the format's bits.
    pub fn result(self, value: Val<'_>) -> Val<'_> {
        match self.env().denormals {
            Denormals::Flush => value,
            Denormals::Keep => self.flushed_result(value),
            Denormals::Either => self.flushed_result(self.narrowed(value, self.env())),
        }
    }

    /// Applies `omod`, which makes zeros positive. Before RDNA4, the hardware ignores it where it
    /// would break IEEE's rules.
    pub fn scaled(mut self, bits: Val<'_>, omod: Omod, target: Target) -> Val<'_> {
        let factor = match omod {
            Omod::None => return bits,
            Omod::Mul2 => 2.0,
            Omod::Mul4 => 4.0,
            Omod::Div2 => 0.5,
        };
        self.settings.flushes_results |= target.has(Features::FIXED_IEEE_MODE);
        if !self.settings.flushes_results || self.mode.ieee() {
            return bits;
        }
        let bits = self.result(self.source(bits).fmul(factor, self.env()));
        self.magnitude(bits).equals(0).select(0, bits)
    }

    pub fn clamped(self, bits: Val<'_>, clamp: bool) -> Val<'_> {
        if !clamp {
            return bits;
        }
        let within = bits.le_u(self.one()).select(bits, self.one());
        let clamped = bits.ge_u(self.sign()).select(0, within);
        let nan = match self.mode.clamps_nan_to_zero() {
            true => bits.like(0),
            false => bits,
        };
        self.is_nan(bits).select(nan, clamped)
    }

    /// f32 to f16.
    pub fn narrowed(self, value: Val<'_>, env: FloatEnv) -> Val<'_> {
        let bits = value.float_to_half(env);
        if !self.mode.saturates_halves() {
            return bits;
        }
        let was_finite = value
            .fabs()
            .compare(Relation::LESS, f64::INFINITY, FloatEnv::NORMAL);
        bits - (was_finite & self.is_infinite(bits)).to_b32()
    }
}
