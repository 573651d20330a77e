//! An image's descriptor, and where its texels lie.

use super::super::format::{self, ElementFormat};
use super::super::kind::{either, is_never};
use super::super::{Address, Transfer};
use super::coordinates::Coordinates;
use super::levels::Level;
use super::refusal::Unsupported;
use crate::bits;
use crate::wave::Wave;
use wavesmith_ir::{AccessKind, Space, Val};
use wavesmith_isa::descriptor::{
    Field, IMAGE_ALIGNMENT, ImageFields, TexelFormat, image_kind, number_format,
};
use wavesmith_isa::{Features, Instruction, Modifier, Operand, Target, role};

const TEXEL_SIZES: [u8; 5] = [1, 2, 4, 8, 16];

/// The dwords of an image's or a sampler's descriptor.
#[derive(Clone, Copy)]
pub(super) struct Descriptor<'b>(pub [Val<'b>; 8]);

impl<'b> Descriptor<'b> {
    /// What follows the operand's first `count` dwords is zeros.
    pub fn read(wave: &mut Wave<'b>, operand: Operand, count: usize) -> Self {
        let mut dwords = [wave.b.b32(0); 8];
        for (dword, given) in dwords[..count].iter_mut().zip(wave.read_dwords(operand)) {
            *dword = given;
        }
        Self(dwords)
    }

    /// Takes these fields as known, where the block can.
    pub fn guess(&mut self, wave: &mut Wave<'b>, fields: &[Field]) {
        let mut masks = [0; 8];
        for field in fields {
            field.put(&mut masks, u64::MAX);
        }
        for (dword, mask) in self.0.iter_mut().zip(masks) {
            *dword = wave.guess_bits(*dword, mask);
        }
    }

    /// Of a longer field, the low dword.
    pub fn get(&self, Field { first, bits }: Field) -> Val<'b> {
        let (dword, at) = (first as usize / 32, first % 32);
        match at + bits {
            ..=32 => self.0[dword].field(at, bits),
            _ => bits::funnel_right(self.0[dword + 1], self.0[dword], self.0[0].like(at))
                .field(0, bits),
        }
    }

    pub fn has(&self, flag: Field) -> Val<'b> {
        self.get(flag).differs(0)
    }
}

/// A *slice* is one layer of an array, or one plane of a volume.
#[derive(Clone, Copy)]
pub(super) struct Image<'b> {
    pub descriptor: Descriptor<'b>,
    pub fields: &'static ImageFields,
    pub format: ElementFormat<'b>,
    pub data_format: Val<'b>,
    /// One that is not has no texels, and is no error.
    pub is_bound: Val<'b>,
    /// The width, the height and the number of slices, at level zero.
    pub size: [Val<'b>; 3],
    first_slice: Val<'b>,
    /// Whether it has fewer slices at each level.
    pub is_volume: Val<'b>,
    pub is_flat: Val<'b>,
    /// Whether it may reach past 4 GiB.
    is_vast: Val<'b>,
}

/// A texel for each lane.
#[derive(Clone, Copy)]
pub(super) struct Texel<'b> {
    pub level: Level<'b>,
    pub index: [Val<'b>; 3],
    /// Other lanes read zeros, and write nothing.
    pub exists: Val<'b>,
}

/// The data format and the number format. The first is too high if there is no such format.
fn split_format(target: Target, code: Val<'_>) -> (Val<'_>, Val<'_>) {
    if !target.has(Features::RDNA_BUFFERS) {
        let shift = TexelFormat::NUMBER_SHIFT;
        return (code.field(0, shift).min_u(31), code >> shift);
    }
    let (data, number) = format::split(target, code & 127);
    let is_shared = code.equals(0) | (code.lt_u(128) & data.differs(0));
    let others = TexelFormat::only_in_images(target).into_iter();
    others.fold(
        (is_shared.select(data, 31), number),
        |(data, number), (own, format)| {
            let is_it = code.equals(own);
            (
                is_it.select(format.data, data),
                is_it.select(format.number, number),
            )
        },
    )
}

impl<'b> Image<'b> {
    pub fn read(
        wave: &mut Wave<'b>,
        instruction: &Instruction,
        fields: &'static ImageFields,
    ) -> Self {
        let count = if instruction.has(Modifier::R128) {
            4
        } else {
            8
        };
        let mut descriptor = Descriptor::read(wave, instruction.src[role::RESOURCE], count);
        let deciding = [
            ImageFields::KIND,
            ImageFields::SELECTORS,
            ImageFields::TILING,
            fields.format,
            fields.first_level,
            fields.last_level,
            fields.stored_level,
            fields.has_planes_as_layers,
            fields.is_compressed,
        ];
        descriptor.guess(wave, &deciding);
        let image = Self::new(wave.machine.target, descriptor, fields);
        Self {
            is_vast: wave.guess(image.is_vast),
            ..image
        }
    }

    pub fn new(target: Target, descriptor: Descriptor<'b>, fields: &'static ImageFields) -> Self {
        use image_kind::*;
        let get = |field| descriptor.get(field);
        let (data, number) = split_format(target, get(fields.format));
        let kind = get(ImageFields::KIND);
        let is_layered = (kind - CUBE).le_u(PLANE_ARRAY - CUBE)
            | (kind.equals(VOLUME) & descriptor.has(fields.has_planes_as_layers));
        let is_volume = kind.equals(VOLUME) & !is_layered;
        let is_line = kind.equals(LINE) | kind.equals(LINE_ARRAY);
        let first_slice = is_layered.select(get(fields.first_layer), 0);
        let last_layer = get(fields.last_layer).max_u(first_slice) - first_slice;
        let last_slice = is_layered.select(last_layer, is_volume.select(get(fields.depth), 0));
        let last = [
            get(fields.width),
            is_line.select(0, get(fields.height)),
            last_slice,
        ];
        let mut image = Self {
            descriptor,
            fields,
            format: ElementFormat::new(data, number, get(ImageFields::SELECTORS)),
            data_format: data,
            is_bound: kind.ge_u(LINE) & data.differs(0),
            size: last.map(|last| last + 1),
            first_slice,
            is_volume,
            is_flat: !(is_layered | is_volume),
            is_vast: is_volume,
        };
        let slice_pitch = image.level(kind.like(0)).slice_pitch;
        image.is_vast = slice_pitch.mul_high_u(image.stored_slices()).differs(0);
        image
    }

    fn stored_slices(&self) -> Val<'b> {
        self.first_slice + self.size[2]
    }

    pub fn is(&self, kind: u32) -> Val<'b> {
        self.descriptor.get(ImageFields::KIND).equals(kind)
    }

    pub fn refusals(&self) -> [(Val<'b>, Unsupported); 5] {
        let (get, fields) = (|field| self.descriptor.get(field), self.fields);
        let (bytes, number) = (self.format.bytes, self.format.number);
        let is_known = number.0.le_u(number_format::FLOAT)
            | (number.is_srgb() & self.format.has_bytes_as_components());
        let (pitch, rows) = (self.first_pitch(), self.size[1]);
        let slice = (pitch * rows).pack(pitch.mul_high_u(rows));
        let all = slice.low() * self.stored_slices();
        let is_over_1_gib = (slice.high() | slice.low().mul_high_u(self.stored_slices()))
            .differs(0)
            | all.gt_u(1u32 << 30);
        let is_too_large = slice.ge_u(self.is_flat.to_b32().zero_extend() + (1u64 << 32))
            | (self.has_levels() & is_over_1_gib);
        [
            (
                get(ImageFields::KIND).ge_u(image_kind::MULTISAMPLED),
                Unsupported::Multisampled,
            ),
            (
                get(ImageFields::TILING).differs(fields.linear),
                Unsupported::Tiled,
            ),
            (
                self.descriptor.has(fields.is_compressed),
                Unsupported::Compressed,
            ),
            (
                !is_known | bytes.equals(0) | bytes.equals(12),
                Unsupported::Format,
            ),
            (is_too_large, Unsupported::TooLarge),
        ]
    }

    /// The level that counts from the first which instructions reach, and whether there is one.
    fn nth_level(&self, number: Val<'b>) -> (Level<'b>, Val<'b>) {
        let (first, last) = self.level_range();
        let level = self.level(first + number.min_u(last - first));
        (level, self.is_bound & number.le_u(last - first))
    }

    /// What `image_get_resinfo` gives.
    pub fn sizes_of(&self, level: Val<'b>) -> [Val<'b>; 4] {
        let ((level, exists), (first, last)) = (self.nth_level(level), self.level_range());
        let [width, height, slices] = level.size.map(|size| exists.select(size, 0));
        let is_line_array = self.is(image_kind::LINE_ARRAY);
        let levels = self.is_bound.select(last - first + 1, 0);
        [width, is_line_array.select(slices, height), slices, levels]
    }

    pub fn texel_at(&self, wave: &mut Wave<'b>, coordinates: &Coordinates<'b>) -> Texel<'b> {
        let (level, mut exists) = self.nth_level(coordinates.level);
        for (index, size) in coordinates.position.into_iter().zip(level.size) {
            exists = exists & is_below(wave, index, size);
        }
        Texel {
            level,
            index: coordinates.position,
            exists,
        }
    }

    pub fn address(&self, wave: &mut Wave<'b>, texel: Texel<'b>) -> Address<'b> {
        let (Texel { level, .. }, [x, y, z]) = (texel, texel.index);
        let [low, high] = [self.descriptor.0[0], self.descriptor.0[1]];
        let base =
            low.pack(high.field(0, ImageFields::ADDRESS.bits - 32)) << IMAGE_ALIGNMENT.ilog2();
        let slice = z + self.first_slice;
        let start = slice * level.slice_pitch;
        let low = (start + level.offset + y * level.row_pitch) + x * self.format.bytes;
        let high = || slice.mul_high_u(level.slice_pitch) + low.lt_u(start).to_b32();
        Address {
            high: either(self.is_vast, high, || low.like(0)),
            in_range: texel.exists,
            ..Address::lanes(wave, Space::Global, base, low)
        }
    }

    /// Makes one access for each size that a texel may have.
    fn transfer(
        &self,
        wave: &mut Wave<'b>,
        texel: Texel<'b>,
        kind: AccessKind,
        data: &[Val<'b>],
    ) -> [Val<'b>; 4] {
        let (address, mut loaded) = (self.address(wave, texel), [wave.b.b32(0); 4]);
        for bytes in TEXEL_SIZES {
            let in_range = self.format.bytes.equals(u32::from(bytes)) & texel.exists;
            if is_never(in_range) {
                continue;
            }
            let parts = Address {
                in_range,
                ..address
            }
            .access(Transfer::plain(kind, bytes), data);
            for (dword, part) in loaded.iter_mut().zip(parts) {
                *dword = *dword | part;
            }
        }
        loaded
    }

    pub fn load(&self, wave: &mut Wave<'b>, texel: Texel<'b>) -> [Val<'b>; 4] {
        self.transfer(wave, texel, AccessKind::Load, &[])
    }

    pub fn store(&self, wave: &mut Wave<'b>, texel: Texel<'b>, dwords: [Val<'b>; 4]) {
        self.transfer(wave, texel, AccessKind::Store, &dwords);
    }
}

/// Whether an index lies in an axis. Most waves lie wholly inside their image. If the indices follow
/// from the lanes' numbers, the block can assume that, and its accesses then need no mask.
pub(super) fn is_below<'b>(wave: &Wave<'b>, index: Val<'b>, size: Val<'b>) -> Val<'b> {
    let (b, is_below) = (wave.b, index.lt_u(size));
    if index.constant() == Some(0) {
        return b.bool(true);
    }
    if wave.sampler.is_none() {
        return is_below;
    }
    let all_are = (!is_below.ballot() & wave.exec()).equals(0);
    if !b.can_assume(all_are) {
        return is_below;
    }
    b.assume(all_are);
    b.bool(true)
}
