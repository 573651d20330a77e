//! A sampler's descriptor, and which texels it takes for a coordinate.

use super::super::format::{ENV, to_float};
use super::super::kind::{either, is_never, unless};
use super::resource::{Descriptor, is_below};
use crate::valu::convert::to_signed;
use crate::wave::Wave;
use wavesmith_ir::{FloatEnv, FloatOp, Op, Relation, Rounding, Val};
use wavesmith_isa::descriptor::{FRACTION_BITS, Field, SamplerFields, addressing};
use wavesmith_isa::{Instruction, Modifier, role};

/// One, in fixed point.
pub(super) const ONE: u32 = 1 << FRACTION_BITS;

pub(super) fn to_fixed(value: Val<'_>) -> Val<'_> {
    to_signed((value.fmul(f64::from(ONE), ENV)).round(Rounding::NearestEven, ENV))
}

/// The part of a fixed-point number after the point, as a float.
pub(super) fn fraction_of(fixed: Val<'_>) -> Val<'_> {
    to_float(fixed & (ONE - 1)).fmul(1.0 / f64::from(ONE), ENV)
}

/// NaN stays as it is.
pub(super) fn between<'b>(value: Val<'b>, least: Val<'b>, most: Val<'b>) -> Val<'b> {
    let above = value
        .compare(Relation::LESS, least, ENV)
        .select(least, value);
    value
        .compare(Relation::GREATER, most, ENV)
        .select(most, above)
}

pub(super) struct Sampler<'b> {
    pub descriptor: Descriptor<'b>,
    pub fields: SamplerFields,
    pub is_normalized: Val<'b>,
}

/// A texel's place along one axis.
#[derive(Clone, Copy)]
pub(super) struct Tap<'b> {
    pub index: Val<'b>,
    /// If not, the border takes its place.
    pub is_inside: Val<'b>,
}

/// The two texels that a coordinate lies between.
#[derive(Clone, Copy)]
pub(super) struct Span<'b> {
    pub taps: [Tap<'b>; 2],
    /// That of the second.
    pub weight: Val<'b>,
    /// Whether the second is read at all.
    pub is_linear: Val<'b>,
}

impl<'b> Span<'b> {
    pub fn single(tap: Tap<'b>) -> Self {
        Self {
            taps: [tap; 2],
            weight: tap.index.like(0),
            is_linear: tap.index.builder().bool(false),
        }
    }

    pub fn at(index: Val<'b>) -> Self {
        let is_inside = index.builder().bool(true);
        Self::single(Tap { index, is_inside })
    }

    /// This one where the condition holds, and else a span of only the texel at `index`.
    pub fn or_at(self, condition: Val<'b>, index: Val<'b>) -> Self {
        Self {
            taps: self.taps.map(|tap| Tap {
                index: condition.select(tap.index, index),
                is_inside: tap.is_inside | !condition,
            }),
            weight: condition.select(self.weight, 0),
            is_linear: self.is_linear & condition,
        }
    }
}

/// How one axis treats the coordinates that lie outside it.
#[derive(Clone, Copy)]
struct Addressing<'b> {
    mode: Val<'b>,
    size: Val<'b>,
}

impl<'b> Addressing<'b> {
    fn is(self, mode: u32) -> Val<'b> {
        (self.mode & !addressing::MIRRORED).equals(mode)
    }

    fn is_mirrored(self) -> Val<'b> {
        (self.mode & addressing::MIRRORED).differs(0)
    }

    fn mirrors_once(self) -> Val<'b> {
        self.is_mirrored() & !self.is(addressing::REPEAT)
    }

    fn period(self) -> Val<'b> {
        self.size << self.is_mirrored().to_b32()
    }

    /// Brings a coordinate in texels to within one texel of those that the mode tells apart.
    fn reduced(self, mut texels: Val<'b>) -> Val<'b> {
        texels = unless(texels, self.is(addressing::REPEAT), || {
            let period = to_float(self.period());
            let repeats =
                (texels.fdiv(period, FloatEnv::IEEE)).round(Rounding::Down, FloatEnv::IEEE);
            repeats.fneg().fma(period, texels, ENV)
        });
        texels = unless(texels, self.mirrors_once(), || texels.fabs());
        unless(texels, self.is(addressing::HALF_BORDER), || {
            between(texels, texels.like(0), to_float(self.size))
        })
    }

    fn tap(self, mut index: Val<'b>, is_linear: Val<'b>) -> Tap<'b> {
        let size = self.size;
        index = unless(index, self.is(addressing::REPEAT), || {
            let period = self.period();
            let above = index.lt_s(0).select(index + period, index);
            let wrapped = index.ge_s(period).select(index - period, above);
            unless(wrapped, self.is_mirrored(), || {
                wrapped.min_s(period - 1 - wrapped)
            })
        });
        index = unless(index, self.mirrors_once(), || index.max_s(0));
        let has_border =
            self.is(addressing::BORDER) | (self.is(addressing::HALF_BORDER) & is_linear);
        Tap {
            index: index.max_s(0).min_s(size - 1),
            is_inside: either(has_border, || index.lt_u(size), || !has_border),
        }
    }
}

impl<'b> Sampler<'b> {
    pub fn read(wave: &mut Wave<'b>, instruction: &Instruction) -> Self {
        const WHOLE: [Field; 2] = [
            Field { first: 0, bits: 64 },
            Field {
                first: 64,
                bits: 64,
            },
        ];
        let mut descriptor = Descriptor::read(wave, instruction.src[role::SAMPLER], 4);
        descriptor.guess(wave, &WHOLE);
        let may_be_normalized = wave.b.bool(!instruction.has(Modifier::Unorm));
        Self {
            descriptor,
            fields: SamplerFields::of(wave.machine.target),
            is_normalized: may_be_normalized & !descriptor.has(SamplerFields::IS_UNNORMALIZED),
        }
    }

    pub fn may_reach_border(&self, axis: usize) -> Val<'b> {
        (self.descriptor.get(SamplerFields::ADDRESSING[axis])).ge_u(addressing::HALF_BORDER)
    }

    pub fn in_texels(&self, coordinate: Val<'b>, size: Val<'b>) -> Val<'b> {
        unless(coordinate, self.is_normalized, || {
            coordinate.fmul(to_float(size), FloatEnv::IEEE)
        })
    }

    /// `offset` is a whole number of texels.
    pub fn span(
        &self,
        wave: &Wave<'b>,
        axis: usize,
        [coordinate, offset, size]: [Val<'b>; 3],
        is_linear: Val<'b>,
    ) -> Span<'b> {
        let mode = self.descriptor.get(SamplerFields::ADDRESSING[axis]);
        let addressing = Addressing { mode, size };
        // OpenCL's reads at integer coordinates convert them to floats, only for this to undo it.
        let changes_integers = self.is_normalized
            | is_linear
            | offset.differs(0)
            | addressing.is_mirrored()
            | addressing.is(addressing::REPEAT);
        if is_never(changes_integers) && matches!(coordinate.op(), Op::Float(FloatOp::FromInt, _)) {
            let index = coordinate.arg(0);
            return match is_below(wave, index, size).constant() {
                Some(1) => Span::at(index),
                _ => Span::single(addressing.tap(index, is_linear)),
            };
        }
        let texels = self.in_texels(coordinate, size);
        let texels = unless(texels, offset.differs(0), || {
            texels.fadd(to_float(offset), ENV)
        });
        let texels = addressing.reduced(texels);
        let truncates = self.descriptor.has(SamplerFields::TRUNCATES) & !is_linear;
        let texels = unless(texels, truncates, || {
            texels.round(Rounding::Down, FloatEnv::IEEE)
        });
        // A texel's value lies at its centre, so a linear filter starts half a texel earlier.
        let start = to_fixed(texels).max_s(i32::MIN / 2) - is_linear.select(ONE / 2, 0);
        let first = start.sar(FRACTION_BITS);
        if is_never(is_linear) {
            return Span::single(addressing.tap(first, is_linear));
        }
        Span {
            taps: [first, first + 1].map(|index| addressing.tap(index, is_linear)),
            weight: is_linear.select(fraction_of(start), 0),
            is_linear,
        }
    }
}
