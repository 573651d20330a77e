//! Sampling and gathering: chooses mip levels, reads the texels around a position, and blends them.

use super::super::format::{ENV, ElementFormat};
use super::super::kind::{either, is_never, unless};
use super::coordinates::{Coordinates, has_part};
use super::levels::Level;
use super::refusal::{self, Unsupported};
use super::resource::{Image, Texel};
use super::sampler::{ONE, Sampler, Span, Tap, between, fraction_of, to_fixed};
use super::{chosen, masked};
use crate::valu::convert::to_signed;
use crate::valu::transcendental::regular_log2;
use crate::wave::Wave;
use wavesmith_ir::{FloatEnv, Relation, Rounding, Val};
use wavesmith_isa::descriptor::{
    FRACTION_BITS, Field, ImageFields, SamplerFields, image_kind, number_format, slice_filter,
};
use wavesmith_isa::{Generation, ImagePart, Instruction, Op, Traits};

type Components<'b> = [Val<'b>; 4];

struct Sampling<'a, 'b> {
    op: Op,
    image: &'a Image<'b>,
    /// The image's, as the sampler reads it.
    format: ElementFormat<'b>,
    sampler: Sampler<'b>,
    coordinates: &'a Coordinates<'b>,
}

/// The values of an instruction's destination.
pub(super) fn sample<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    image: &Image<'b>,
    coordinates: &Coordinates<'b>,
) -> Vec<Val<'b>> {
    let sampler = Sampler::read(wave, instruction);
    let sampling = Sampling {
        op: instruction.op,
        image,
        format: with_gamma_of(&sampler, image),
        sampler,
        coordinates,
    };
    refusal::check(wave, image, &sampling.refusals());
    let mut values = match instruction.op.is(Traits::GATHERS) {
        true => sampling.gather(wave, masked(instruction).next().unwrap_or(0)),
        false => {
            let components = sampling.across_levels(wave);
            chosen(instruction, sampling.format.channels(components))
        }
    };
    // The manuals say from RDNA3 on that sampling flushes denormals, and loading does not.
    let flushes = wave.machine.target.generation() >= Generation::Gfx11;
    let flushes = sampling.format.number.is_float() & wave.b.bool(flushes);
    for value in &mut values {
        let own = *value;
        *value = unless(own, flushes, || {
            (own & f32::INFINITY.to_bits())
                .equals(0)
                .select(own & i32::MIN, own)
        });
    }
    values
}

fn with_gamma_of<'b>(sampler: &Sampler<'b>, image: &Image<'b>) -> ElementFormat<'b> {
    use number_format::{SRGB, UNORM};
    let number = image.format.number;
    let is_forced = sampler.descriptor.has(SamplerFields::FORCES_GAMMA)
        & number.0.equals(UNORM)
        & image.format.has_bytes_as_components();
    let skips = sampler.descriptor.has(sampler.fields.skips_gamma);
    let number = (is_forced | number.is_srgb()).select(skips.select(UNORM, SRGB), number.0);
    ElementFormat::new(
        image.data_format,
        number,
        image.descriptor.get(ImageFields::SELECTORS),
    )
}

impl<'b> Sampling<'_, 'b> {
    fn has(&self, part: ImagePart) -> bool {
        has_part(self.op, part)
    }

    fn has_gradients(&self) -> bool {
        self.has(ImagePart::Gradients) || self.has(ImagePart::ShortGradients)
    }

    fn get(&self, field: Field) -> Val<'b> {
        self.sampler.descriptor.get(field)
    }

    fn chooses_levels(&self) -> Val<'b> {
        let (first, last) = self.image.level_range();
        self.get(SamplerFields::LEVEL_FILTER)
            .differs(slice_filter::NONE)
            & first.differs(last)
    }

    /// Whether the filter is linear where the image is magnified, and where it is not.
    fn linear_filters(&self) -> [Val<'b>; 2] {
        [
            SamplerFields::MAGNIFYING_FILTER,
            SamplerFields::MINIFYING_FILTER,
        ]
        .map(|filter| self.get(filter).bit(0))
    }

    fn depends_on_detail(&self) -> Val<'b> {
        let [magnifying, minifying] = self.linear_filters();
        self.chooses_levels() | (magnifying ^ minifying)
    }

    fn refusals(&self) -> [(Val<'b>, Unsupported); 4] {
        let (b, sampler) = (self.format.bytes.builder(), &self.sampler);
        let is_implicit =
            !(self.has(ImagePart::Level) || self.has(ImagePart::LevelZero) || self.has_gradients());
        let is_anisotropic = sampler.descriptor.has(SamplerFields::ANISOTROPY)
            & self.get(SamplerFields::MINIFYING_FILTER).bit(1)
            & b.bool(is_implicit || self.has_gradients());
        let is_exotic = is_anisotropic
            | sampler.descriptor.has(SamplerFields::REDUCTION)
            | sampler.descriptor.has(SamplerFields::HAS_ONE_BIT_WEIGHTS);
        let has_border = (0..3).fold(b.bool(false), |any, axis| {
            any | (sampler.may_reach_border(axis) & self.coordinates.axes.gt_u(axis as u32))
        });
        [
            (self.image.is(image_kind::CUBE), Unsupported::Cube),
            (is_exotic, Unsupported::Filter),
            (
                has_border & self.get(SamplerFields::BORDER).equals(3),
                Unsupported::BorderTable,
            ),
            (
                self.depends_on_detail() & b.bool(is_implicit),
                Unsupported::ImplicitDetail,
            ),
        ]
    }

    /// The logarithm of the longer step between pixels, in texels of the first level.
    fn detail_of_gradients(&self) -> Val<'b> {
        let size = self.image.level(self.image.level_range().0).size;
        let [along, across] = self.coordinates.gradients.map(|gradient| {
            (gradient.into_iter().zip(size)).fold(size[0].like(0), |sum, (step, size)| {
                let step = self.sampler.in_texels(step, size);
                step.fma(step, sum, FloatEnv::IEEE)
            })
        });
        let square = along.max_u(across).max_u(f32::MIN_POSITIVE.to_bits());
        regular_log2(square.min_u(f32::MAX.to_bits())).fmul(0.5, ENV)
    }

    /// In fixed point, counted from the first level that instructions reach.
    fn detail(&self) -> Val<'b> {
        let (level, fields) = (self.coordinates.level, self.sampler.fields);
        if !(self.has(ImagePart::Level) || self.has_gradients()) {
            return level.like(0);
        }
        unless(level.like(0), self.depends_on_detail(), || {
            let bounded = |detail| to_fixed(detail).max_s(-(1 << 20)).min_s(1 << 20);
            let bias = SamplerFields::DETAIL_BIAS;
            let mut detail = self.get(bias).signed_field(0, bias.bits)
                + bounded(match self.has_gradients() {
                    true => self.detail_of_gradients(),
                    false => level,
                });
            if self.has(ImagePart::LevelClamp) {
                detail = detail.max_s(bounded(level));
            }
            (detail.max_s(self.get(fields.least_detail))).min_s(self.get(fields.most_detail))
        })
    }

    /// A mip level, in fixed point.
    fn level_at(&self, detail: Val<'b>) -> Val<'b> {
        let (first, last) = self.image.level_range();
        let [first, last] = [first, last].map(|level| level << FRACTION_BITS);
        if self.has(ImagePart::LevelZero) {
            return first;
        }
        unless(first, self.chooses_levels(), || {
            let least = self.image.descriptor.get(self.image.fields.least_detail);
            (first + detail).max_u(least).min_u(last)
        })
    }

    fn nearest_level(&self, level: Val<'b>) -> Val<'b> {
        (level + ONE / 2) >> FRACTION_BITS
    }

    fn across_levels(&self, wave: &mut Wave<'b>) -> Components<'b> {
        let (detail, [magnifying, minifying]) = (self.detail(), self.linear_filters());
        let can_blend = !self.format.number.is_integer();
        let is_linear = detail.equals(0).select(magnifying, minifying) & can_blend;
        let level = self.level_at(detail);
        let blends_levels = self
            .get(SamplerFields::LEVEL_FILTER)
            .equals(slice_filter::LINEAR)
            & self.chooses_levels()
            & can_blend
            & wave
                .b
                .bool(self.has(ImagePart::Level) || self.has_gradients());
        let first = blends_levels.select(level >> FRACTION_BITS, self.nearest_level(level));
        let larger = self.in_level(wave, first, is_linear, self.image.is_bound);
        if is_never(blends_levels) {
            return larger;
        }
        let second = (first + 1).min_u(self.image.level_range().1);
        let smaller = self.in_level(wave, second, is_linear, self.image.is_bound & blends_levels);
        self.blend(larger, smaller, blends_levels.select(fraction_of(level), 0))
    }

    fn spans(&self, wave: &Wave<'b>, level: Level<'b>, is_linear: [Val<'b>; 3]) -> [Span<'b>; 3] {
        let Coordinates {
            position,
            offsets,
            axes,
            ..
        } = *self.coordinates;
        [0, 1, 2].map(|axis| {
            let (coordinate, size) = (position[axis], level.size[axis]);
            let is_axis = axes.gt_u(axis as u32);
            // What is no axis of the image is a layer, or else absent and so zero.
            let layer = || match coordinate.constant() {
                Some(0) => coordinate,
                _ => to_signed(coordinate.round(Rounding::NearestEven, ENV))
                    .max_s(0)
                    .min_s(size - 1),
            };
            if is_never(is_axis) {
                return Span::at(layer());
            }
            let offset = offsets.signed_field(8 * axis as u32, 6);
            let span = (self.sampler).span(wave, axis, [coordinate, offset, size], is_linear[axis]);
            span.or_at(is_axis, unless(size.like(0), !is_axis, layer))
        })
    }

    /// Lanes in which it is not `wanted` read nothing.
    fn in_level(
        &self,
        wave: &mut Wave<'b>,
        number: Val<'b>,
        is_linear: Val<'b>,
        wanted: Val<'b>,
    ) -> Components<'b> {
        let (level, of_depth) = (
            self.image.level(number),
            self.get(SamplerFields::DEPTH_FILTER),
        );
        let blends_planes =
            of_depth.equals(slice_filter::LINEAR) & !self.format.number.is_integer();
        let in_depth = of_depth
            .equals(slice_filter::NONE)
            .select(is_linear, blends_planes);
        let spans = self.spans(wave, level, [is_linear, is_linear, in_depth]);
        self.along_axes(wave, level, &spans, spans.map(|span| span.taps[0]), wanted)
    }

    /// Blends along the axes of `spans`. For the later axes, `taps` has the texel's place.
    fn along_axes(
        &self,
        wave: &mut Wave<'b>,
        level: Level<'b>,
        spans: &[Span<'b>],
        mut taps: [Tap<'b>; 3],
        wanted: Val<'b>,
    ) -> Components<'b> {
        let Some((span, earlier)) = spans.split_last() else {
            return self.texel(wave, level, taps, wanted);
        };
        let first = self.along_axes(wave, level, earlier, taps, wanted);
        if is_never(span.is_linear) {
            return first;
        }
        taps[earlier.len()] = span.taps[1];
        let second = self.along_axes(wave, level, earlier, taps, wanted & span.is_linear);
        self.blend(first, second, span.weight)
    }

    fn blend(
        &self,
        first: Components<'b>,
        second: Components<'b>,
        weight: Val<'b>,
    ) -> Components<'b> {
        let number = self.format.number;
        // Only these formats can hold denormals, infinities, or bits that are no float at all.
        let is_any_bits = number.is_float() | number.is_integer() | self.format.has_whole_dwords();
        let env = if is_never(is_any_bits) {
            ENV
        } else {
            FloatEnv::IEEE
        };
        let rest = weight.like(1.0).fsub(weight, ENV);
        let is_first = either(is_any_bits, || weight.equals(0), || is_any_bits);
        [0, 1, 2, 3].map(|index| {
            let (first, second) = (first[index], second[index]);
            match first == second && first.constant().is_some() {
                true => first,
                false => is_first.select(first, second.fma(weight, first.fmul(rest, env), env)),
            }
        })
    }

    fn border(&self, component: usize) -> Val<'b> {
        let (colour, [red, .., alpha]) = (self.get(SamplerFields::BORDER), self.format.selectors);
        let is_alpha = alpha.equals(4 + component as u32) & red.differs(alpha);
        let is_one = colour.equals(2) | (colour.equals(1) & is_alpha);
        (is_one & self.image.is_bound).select(self.format.number.one(), 0)
    }

    fn texel(
        &self,
        wave: &mut Wave<'b>,
        level: Level<'b>,
        taps: [Tap<'b>; 3],
        wanted: Val<'b>,
    ) -> Components<'b> {
        let is_inside = taps[0].is_inside & taps[1].is_inside & taps[2].is_inside;
        let texel = Texel {
            level,
            index: taps.map(|tap| tap.index),
            exists: wanted & is_inside,
        };
        let stored = self.format.decode(self.image.load(wave, texel));
        let mut components =
            [0, 1, 2, 3].map(|index| is_inside.select(stored[index], self.border(index)));
        if self.has(ImagePart::Reference) {
            components[0] = self.passes(components[0]).select(1.0, 0);
        }
        components
    }

    fn passes(&self, depth: Val<'b>) -> Val<'b> {
        let given = self.coordinates.reference;
        let is_fraction = self.format.number.0.equals(number_format::UNORM);
        let reference = unless(given, is_fraction, || {
            between(given, given.like(0), given.like(1.0))
        });
        let outcomes = [Relation::LESS, Relation::EQUAL, Relation::GREATER];
        let found = outcomes.into_iter().fold(given.like(0), |bits, outcome| {
            let holds = reference.compare(outcome, depth, FloatEnv::IEEE);
            bits | holds.select(u32::from(outcome.0), 0)
        });
        (found & self.get(SamplerFields::COMPARISON)).differs(0)
    }

    /// One channel of the four texels that a linear filter would blend, anticlockwise from the lower left.
    fn gather(&self, wave: &mut Wave<'b>, channel: usize) -> Vec<Val<'b>> {
        let level = self
            .image
            .level(self.nearest_level(self.level_at(self.detail())));
        let [x, y, z] = self.spans(wave, level, [true, true, false].map(|it| wave.b.bool(it)));
        let corner = |(column, row): (usize, usize)| {
            let taps = [x.taps[column], y.taps[row], z.taps[0]];
            (self.format).channels(self.texel(wave, level, taps, self.image.is_bound))[channel]
        };
        [(0, 1), (1, 1), (1, 0), (0, 0)].map(corner).into()
    }
}
