//! Samplers, and their descriptors.

use wavesmith_isa::Target;
use wavesmith_isa::descriptor::{FRACTION_BITS, SamplerFields, addressing, slice_filter};

/// What a coordinate outside the image reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Addressing {
    /// The nearest texel inside it.
    #[default]
    Edge,
    /// Zero in each channel that the format has.
    Border,
    Repeat,
    /// The image repeats, mirrored every other time.
    Mirror,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

/// How a level of detail chooses among mip levels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LevelChoice {
    pub filter: Filter,
    /// It is added to the level of detail, which is then held between the other two.
    pub bias: f32,
    pub least: f32,
    pub most: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampler {
    /// Whether coordinates go from 0 to 1, and do not count texels.
    pub is_normalized: bool,
    pub filter: Filter,
    /// For each axis.
    pub addressing: [Addressing; 3],
    /// Without it, only an image's first level is read.
    pub levels: Option<LevelChoice>,
}

impl Sampler {
    /// The chip's descriptor, and then zeros to the size that HIP copies.
    pub fn descriptor(self, target: Target) -> [u32; 8] {
        let (fields, mut dwords) = (SamplerFields::of(target), [0; 8]);
        for (field, mode) in SamplerFields::ADDRESSING.into_iter().zip(self.addressing) {
            let code = match mode {
                Addressing::Edge => addressing::EDGE,
                Addressing::Border => addressing::BORDER,
                Addressing::Repeat => addressing::REPEAT,
                Addressing::Mirror => addressing::REPEAT | addressing::MIRRORED,
            };
            field.put(&mut dwords, code);
        }
        SamplerFields::IS_UNNORMALIZED.put(&mut dwords, !self.is_normalized);
        for field in [
            SamplerFields::MAGNIFYING_FILTER,
            SamplerFields::MINIFYING_FILTER,
        ] {
            field.put(&mut dwords, self.filter == Filter::Linear);
        }
        let last = fields.most_detail.largest();
        fields.most_detail.put(&mut dwords, last);
        if let Some(levels) = self.levels {
            let fixed = |detail: f32| (detail * (1 << FRACTION_BITS) as f32).round();
            let filter = match levels.filter {
                Filter::Nearest => slice_filter::NEAREST,
                Filter::Linear => slice_filter::LINEAR,
            };
            SamplerFields::LEVEL_FILTER.put(&mut dwords, filter);
            SamplerFields::DETAIL_BIAS.put(
                &mut dwords,
                fixed(levels.bias.clamp(-16.0, 16.0)) as i32 as u32,
            );
            fields
                .least_detail
                .put(&mut dwords, last.min(fixed(levels.least) as u64));
            fields
                .most_detail
                .put(&mut dwords, last.min(fixed(levels.most) as u64));
        }
        dwords
    }
}
