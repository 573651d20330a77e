//! The descriptors of images and samplers, as each generation lays them out, and the formats of texels.

use crate::symbolic::buffer_format;
use crate::{Features, Generation, Op, Target};

/// A run of bits in a descriptor. One that a generation lacks has no bits, and reads as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub first: u32,
    pub bits: u32,
}

const fn bits(first: u32, bits: u32) -> Field {
    Field { first, bits }
}

const ABSENT: Field = bits(0, 0);

impl Field {
    pub fn exists(self) -> bool {
        self.bits != 0
    }

    pub fn largest(self) -> u64 {
        (1 << self.bits) - 1
    }

    /// Replaces the field with the low bits of `value`.
    pub fn put(self, dwords: &mut [u32], value: impl Into<u64>) {
        let value = value.into();
        for (bit, place) in (0..self.bits).zip(self.first..) {
            let dword = &mut dwords[place as usize / 32];
            *dword = *dword & !(1 << (place % 32)) | ((value >> bit & 1) as u32) << (place % 32);
        }
    }
}

/// What [`ImageFields::KIND`] holds. Lower numbers are not images.
pub mod image_kind {
    pub const LINE: u32 = 8;
    pub const PLANE: u32 = 9;
    pub const VOLUME: u32 = 10;
    pub const CUBE: u32 = 11;
    pub const LINE_ARRAY: u32 = 12;
    pub const PLANE_ARRAY: u32 = 13;
    /// This and the next have several samples for each texel.
    pub const MULTISAMPLED: u32 = 14;
}

/// Where the mip levels of a linear image lie. A *slice* is one layer of an array, or one plane of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LevelOrder {
    /// Each level has all its slices, and the largest level comes first. The others are padded to powers of two.
    ByLevel,
    /// Each slice has all its levels, the largest first. They share its pitch.
    LargestFirst,
    /// Each slice has all its levels, the smallest first. Each has a pitch of its own.
    SmallestFirst,
}

/// An image's descriptor has eight dwords. Sizes are in texels, and are stored less one.
#[derive(Clone, Copy, Debug)]
pub struct ImageFields {
    /// See [`TexelFormat::in_image`].
    pub format: Field,
    pub width: Field,
    pub height: Field,
    pub depth: Field,
    /// On RDNA it takes the place of the depth, so only an image of one slice has it.
    pub pitch: Field,
    pub first_layer: Field,
    pub last_layer: Field,
    /// Whether a volume's planes are counted by the two fields above.
    pub has_planes_as_layers: Field,
    /// The mip levels that instructions can reach.
    pub first_level: Field,
    pub last_level: Field,
    /// The last level in memory.
    pub stored_level: Field,
    /// In the fixed point of [`FRACTION_BITS`].
    pub least_detail: Field,
    /// Whether the first level too is padded to powers of two.
    pub is_padded: Field,
    pub is_compressed: Field,
    /// What [`TILING`](Self::TILING) holds for an image that is stored row by row.
    pub linear: u32,
    /// What a row's bytes are rounded up to, where the descriptor gives no pitch.
    pub row_alignment: u32,
    pub level_order: LevelOrder,
}

/// Images start at multiples of this many bytes, and a slice has room for rows that do.
pub const IMAGE_ALIGNMENT: u32 = 256;

/// Samplers work out coordinates and levels of detail in fixed point, with this many bits after the point.
pub const FRACTION_BITS: u32 = 8;

const GFX6: ImageFields = ImageFields {
    format: bits(52, 10),
    width: bits(64, 14),
    height: bits(78, 14),
    depth: bits(128, 13),
    pitch: bits(141, 14),
    first_layer: bits(160, 13),
    last_layer: bits(173, 13),
    has_planes_as_layers: ABSENT,
    first_level: bits(108, 4),
    last_level: bits(112, 4),
    stored_level: bits(112, 4),
    least_detail: bits(40, 12),
    is_padded: bits(121, 1),
    is_compressed: ABSENT,
    linear: 8,
    row_alignment: IMAGE_ALIGNMENT,
    level_order: LevelOrder::ByLevel,
};

const GFX8: ImageFields = ImageFields {
    is_compressed: bits(213, 1),
    ..GFX6
};

const GFX9: ImageFields = ImageFields {
    pitch: bits(141, 16),
    last_layer: GFX6.depth,
    stored_level: bits(188, 4),
    is_padded: ABSENT,
    linear: 0,
    level_order: LevelOrder::LargestFirst,
    ..GFX8
};

const RDNA1: ImageFields = ImageFields {
    format: bits(52, 9),
    width: bits(62, 14),
    pitch: ABSENT,
    first_layer: bits(144, 13),
    has_planes_as_layers: bits(160, 1),
    stored_level: bits(164, 4),
    level_order: LevelOrder::SmallestFirst,
    ..GFX9
};

const RDNA2: ImageFields = ImageFields {
    pitch: bits(128, 14),
    ..RDNA1
};

const GFX11: ImageFields = ImageFields {
    format: bits(52, 8),
    stored_level: bits(48, 4),
    least_detail: bits(187, 12),
    ..RDNA2
};

const GFX12: ImageFields = ImageFields {
    format: bits(49, 8),
    width: bits(62, 16),
    height: bits(78, 16),
    depth: bits(128, 14),
    pitch: bits(128, 16),
    last_layer: bits(128, 14),
    has_planes_as_layers: bits(164, 1),
    first_level: bits(57, 5),
    last_level: bits(111, 5),
    stored_level: bits(44, 5),
    least_detail: bits(186, 13),
    row_alignment: 128,
    ..GFX11
};

impl ImageFields {
    /// In units of [`IMAGE_ALIGNMENT`].
    pub const ADDRESS: Field = bits(0, 40);
    /// Three bits for each channel: 0 and 1 are those numbers, and 4 to 7 the texel's components.
    /// A buffer's descriptor has them in the same place.
    pub const SELECTORS: Field = bits(96, 12);
    pub const TILING: Field = bits(116, 5);
    /// See [`image_kind`].
    pub const KIND: Field = bits(124, 4);

    /// `None` for a chip without images.
    pub fn of(target: Target) -> Option<&'static Self> {
        if target.has(Features::VLIW) || !Op::image_load.exists_on(target) {
            return None;
        }
        Some(match target.generation() {
            Generation::Gfx6 | Generation::Gfx7 => &GFX6,
            Generation::Gfx8 => &GFX8,
            Generation::Gfx9 => &GFX9,
            Generation::Gfx10 if target.has(Features::RDNA2) => &RDNA2,
            Generation::Gfx10 => &RDNA1,
            Generation::Gfx11 => &GFX11,
            _ => &GFX12,
        })
    }

    pub fn pitch_replaces_depth(&self) -> bool {
        self.pitch.first == self.depth.first
    }
}

/// What [`SamplerFields::ADDRESSING`] holds. One more than each is its mirrored form: a repeated
/// image is mirrored every other time, and any other once, about its start.
pub mod addressing {
    pub const REPEAT: u32 = 0;
    pub const EDGE: u32 = 2;
    /// A coordinate stops at the edge, where a linear filter takes half of its result from the border.
    pub const HALF_BORDER: u32 = 4;
    pub const BORDER: u32 = 6;
    pub const MIRRORED: u32 = 1;
}

/// What [`SamplerFields::DEPTH_FILTER`] and [`SamplerFields::LEVEL_FILTER`] hold.
pub mod slice_filter {
    /// A volume's depth is filtered as its width is, and only the first mip level is read.
    pub const NONE: u32 = 0;
    pub const NEAREST: u32 = 1;
    pub const LINEAR: u32 = 2;
}

/// A sampler's descriptor has four dwords. Levels of detail are in the fixed point of [`FRACTION_BITS`].
#[derive(Clone, Copy, Debug)]
pub struct SamplerFields {
    pub least_detail: Field,
    pub most_detail: Field,
    /// Whether sRGB texels are read as they are stored.
    pub skips_gamma: Field,
}

impl SamplerFields {
    /// For each axis. See [`addressing`].
    pub const ADDRESSING: [Field; 3] = [bits(0, 3), bits(3, 3), bits(6, 3)];
    pub const ANISOTROPY: Field = bits(9, 3);
    /// A bit for each outcome that passes: the reference is less than the texel, equal, or greater.
    pub const COMPARISON: Field = bits(12, 3);
    pub const IS_UNNORMALIZED: Field = bits(15, 1);
    pub const HAS_ONE_BIT_WEIGHTS: Field = bits(19, 1);
    /// Whether normalised bytes are read as sRGB.
    pub const FORCES_GAMMA: Field = bits(20, 1);
    /// Whether a nearest filter rounds its coordinate down, not to the nearest fixed-point number.
    pub const TRUNCATES: Field = bits(27, 1);
    /// Zero to blend texels, and else to take the least or the greatest.
    pub const REDUCTION: Field = bits(29, 2);
    /// Signed.
    pub const DETAIL_BIAS: Field = bits(64, 14);
    /// In these two, the low bit chooses a linear filter, and the high bit an anisotropic one.
    pub const MAGNIFYING_FILTER: Field = bits(84, 2);
    pub const MINIFYING_FILTER: Field = bits(86, 2);
    pub const DEPTH_FILTER: Field = bits(88, 2);
    pub const LEVEL_FILTER: Field = bits(90, 2);
    /// Transparent black, opaque black, opaque white, or an entry of the graphics pipeline's table.
    pub const BORDER: Field = bits(126, 2);

    pub fn of(target: Target) -> Self {
        let detail_bits = 12 + u32::from(target.generation() >= Generation::Gfx12);
        Self {
            least_detail: bits(32, detail_bits),
            most_detail: bits(32 + detail_bits, detail_bits),
            skips_gamma: match target.generation() {
                Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => ABSENT,
                Generation::Gfx9 => bits(108, 1),
                _ => bits(31, 1),
            },
        }
    }
}

/// How a texel or a typed buffer's element is stored, in the numbers that GCN gives the two halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelFormat {
    /// An index into [`DATA_FORMATS`].
    pub data: u32,
    /// See [`number_format`].
    pub number: u32,
}

/// The bits of each data format's components, from the lowest. Buffers have only the first 15.
pub const DATA_FORMATS: [[u8; 4]; 20] = [
    [0, 0, 0, 0],
    [8, 0, 0, 0],
    [16, 0, 0, 0],
    [8, 8, 0, 0],
    [32, 0, 0, 0],
    [16, 16, 0, 0],
    [11, 11, 10, 0],
    [10, 11, 11, 0],
    [2, 10, 10, 10],
    [10, 10, 10, 2],
    [8, 8, 8, 8],
    [32, 32, 0, 0],
    [16, 16, 16, 16],
    [32, 32, 32, 0],
    [32, 32, 32, 32],
    [0, 0, 0, 0],
    [5, 6, 5, 0],
    [5, 5, 5, 1],
    [1, 5, 5, 5],
    [4, 4, 4, 4],
];

pub mod number_format {
    pub const UNORM: u32 = 0;
    pub const SNORM: u32 = 1;
    pub const UINT: u32 = 4;
    pub const SINT: u32 = 5;
    pub const FLOAT: u32 = 7;
    /// Only images have it.
    pub const SRGB: u32 = 9;
}

impl TexelFormat {
    /// Where the number format starts in a GCN image's format.
    pub const NUMBER_SHIFT: u32 = 6;

    /// `components` are bits, as in [`DATA_FORMATS`].
    pub fn new(components: [u8; 4], number: u32) -> Option<Self> {
        let data = DATA_FORMATS.iter().position(|&own| own == components)? as u32;
        Some(Self { data, number })
    }

    /// RDNA's images share the numbers of its buffers' formats, and have these others.
    pub fn only_in_images(target: Target) -> [(u32, Self); 7] {
        use number_format::{SRGB, UNORM};
        let first = match target.generation() {
            Generation::Gfx10 => 128,
            _ => 64,
        };
        [
            (0, 1, SRGB),
            (1, 3, SRGB),
            (2, 10, SRGB),
            (4, 16, UNORM),
            (5, 17, UNORM),
            (6, 18, UNORM),
            (7, 19, UNORM),
        ]
        .map(|(index, data, number)| {
            // RDNA1 and RDNA2 have one more format between the two kinds.
            let gap = u32::from(first == 128 && number == UNORM);
            (first + index + gap, Self { data, number })
        })
    }

    /// As an instruction's `format` gives it.
    pub fn in_buffer(self, target: Target) -> Option<u32> {
        if self.data >= 15 || self.number >= 8 {
            return None;
        }
        buffer_format::join(target, self.data | self.number << 4)
    }

    /// What [`ImageFields::format`] holds for it.
    pub fn in_image(self, target: Target) -> Option<u32> {
        if !target.has(Features::RDNA_BUFFERS) {
            return Some(self.data | self.number << Self::NUMBER_SHIFT);
        }
        let mut others = Self::only_in_images(target).into_iter();
        let other = others.find(|&(_, format)| format == self);
        other.map_or_else(|| self.in_buffer(target), |(code, _)| Some(code))
    }
}
