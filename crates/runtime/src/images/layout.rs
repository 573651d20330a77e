//! Where an image's texels lie, and the descriptor that says so.

use super::ImageFormat;
use crate::Rows;
use wavesmith_isa::descriptor::{IMAGE_ALIGNMENT, ImageFields, image_kind};
use wavesmith_isa::{Features, Generation, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    Line,
    Plane,
    Volume,
    LineArray,
    PlaneArray,
    /// A line that typed buffer instructions reach. It can be far longer, and takes no sampler.
    Buffer,
}

impl Geometry {
    /// The greatest width, height, and depth or number of layers.
    pub fn limits(self) -> [usize; 3] {
        const SIDE: usize = 16384;
        const SLICES: usize = 8192;
        match self {
            Self::Line => [SIDE, 1, 1],
            Self::Plane => [SIDE, SIDE, 1],
            Self::Volume | Self::PlaneArray => [SIDE, SIDE, SLICES],
            Self::LineArray => [SIDE, 1, SLICES],
            Self::Buffer => [u32::MAX as usize, 1, 1],
        }
    }

    pub fn has_rows(self) -> bool {
        self.limits()[1] > 1
    }

    pub fn has_slices(self) -> bool {
        self.limits()[2] > 1
    }

    /// HSA and OpenCL give the layer of an array of lines as the second of three coordinates.
    pub fn with_slice_last<T>(self, [x, y, z]: [T; 3]) -> [T; 3] {
        match self {
            Self::LineArray => [x, z, y],
            _ => [x, y, z],
        }
    }
}

/// Why there can be no such image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ImageError {
    #[error("{0} has no images")]
    Absent(Target),
    #[error("an image over a buffer cannot have a packed format of 16 bits, or sRGB")]
    Format,
    #[error(
        "the image's size is {size:?}, and it can be from 1 to {limits:?}, with less than 4 GiB in a slice"
    )]
    Size {
        size: [usize; 3],
        limits: [usize; 3],
    },
    #[error("the chip cannot have an image with these pitches")]
    Pitch,
    #[error("the image has {len} bytes of texels, not {bytes}")]
    Texels { bytes: usize, len: usize },
}

/// An image that is stored row by row. A *slice* is one plane of a volume, or one layer of an array.
#[derive(Clone, Copy, Debug)]
pub struct ImageLayout {
    target: Target,
    fields: &'static ImageFields,
    geometry: Geometry,
    format: ImageFormat,
    size: [usize; 3],
    pitches: [usize; 2],
}

impl ImageLayout {
    pub const ALIGNMENT: usize = IMAGE_ALIGNMENT as usize;

    pub fn exists_on(target: Target) -> bool {
        ImageFields::of(target).is_some()
    }

    /// With the pitches that the chip takes when its descriptor gives none.
    pub fn new(
        target: Target,
        geometry: Geometry,
        format: ImageFormat,
        size: [usize; 3],
    ) -> Result<Self, ImageError> {
        let fields = ImageFields::of(target).ok_or(ImageError::Absent(target))?;
        if geometry == Geometry::Buffer && format.texel().in_buffer(target).is_none() {
            return Err(ImageError::Format);
        }
        let limits = geometry.limits();
        let too_large = ImageError::Size { size, limits };
        if (0..3).any(|axis| !(1..=limits[axis]).contains(&size[axis])) {
            return Err(too_large);
        }
        let row = size[0] * format.bytes();
        let pitches = match geometry {
            Geometry::Buffer => [row; 2],
            _ => [
                row.next_multiple_of(fields.row_alignment as usize),
                row.next_multiple_of(Self::ALIGNMENT) * size[1],
            ],
        };
        if geometry != Geometry::Plane && pitches[1] > u32::MAX as usize {
            return Err(too_large);
        }
        Ok(Self {
            target,
            fields,
            geometry,
            format,
            size,
            pitches,
        })
    }

    /// With these bytes from one row, and from one slice, to the next.
    pub fn with_pitches(self, [row, slice]: [usize; 2]) -> Result<Self, ImageError> {
        let (fields, has_slices) = (self.fields, self.geometry.has_slices());
        let bytes = self.format.bytes();
        if !self.geometry.has_rows() && !has_slices {
            return (row >= self.size[0] * bytes)
                .then_some(self)
                .ok_or(ImageError::Pitch);
        }
        let is_usual = row == self.pitches[0] && (!has_slices || slice == self.pitches[1]);
        let can_be_given = fields.pitch.exists()
            && !(has_slices && fields.pitch_replaces_depth())
            && row >= self.pitches[0]
            && row.is_multiple_of(fields.row_alignment as usize)
            && (row / bytes - 1) as u64 <= fields.pitch.largest()
            && row * self.size[1] <= u32::MAX as usize
            && (!has_slices || slice == row * self.size[1]);
        match (is_usual, can_be_given) {
            (true, _) => Ok(self),
            (_, true) => Ok(Self {
                pitches: [row, row * self.size[1]],
                ..self
            }),
            _ => Err(ImageError::Pitch),
        }
    }

    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    pub fn format(&self) -> ImageFormat {
        self.format
    }

    /// The width, the height and the number of slices.
    pub fn size(&self) -> [usize; 3] {
        self.size
    }

    /// The memory that it needs.
    pub fn bytes(&self) -> usize {
        self.pitches[1] * self.size[2]
    }

    /// The same, without the gaps between rows.
    pub fn packed_bytes(&self) -> usize {
        self.in_bytes(self.size).iter().product()
    }

    /// A place or an extent, with bytes for its texels along a row.
    pub fn in_bytes(&self, [x, y, z]: [usize; 3]) -> [usize; 3] {
        [x * self.format.bytes(), y, z]
    }

    pub fn rows(&self, address: u64) -> Rows {
        Rows {
            first: address,
            pitches: self.pitches,
        }
    }

    /// What a kernel's image argument points to, for texels at `address`. That is a multiple of
    /// [`ALIGNMENT`](Self::ALIGNMENT), unless the image lies over a buffer. After the chip's
    /// descriptor come the type, the order and the width, which AMD's device library reads.
    pub fn descriptor(&self, address: u64) -> [u32; 12] {
        let mut dwords = [0; 12];
        match self.geometry {
            Geometry::Buffer => self.describe_buffer(address, &mut dwords),
            _ => self.describe_image(address, &mut dwords),
        }
        ImageFields::SELECTORS.put(&mut dwords, self.format.selectors());
        let (channel, order) = (self.format.channel(), self.format.order());
        dwords[8..11].copy_from_slice(&[channel as u32, order as u32, self.size[0] as u32]);
        dwords
    }

    fn describe_buffer(&self, address: u64, dwords: &mut [u32]) {
        let (target, texel) = (self.target, self.format.texel());
        let records = match target.has(Features::LINEAR_BUFFERS_IN_BYTES) {
            true => self.bytes(),
            false => self.size[0],
        };
        let format = match target.has(Features::RDNA_BUFFERS) {
            true => texel.in_buffer(target).expect("it was checked"),
            false => texel.data << 3 | texel.number,
        };
        dwords[0] = address as u32;
        dwords[1] = (address >> 32) as u32 | (self.format.bytes() as u32) << 16;
        dwords[2] = records as u32;
        dwords[3] = format << 12 | self.resource_level() << 24;
    }

    /// A bit that RDNA1 and RDNA2 need set in every descriptor.
    fn resource_level(&self) -> u32 {
        (self.target.generation() == Generation::Gfx10).into()
    }

    fn describe_image(&self, address: u64, dwords: &mut [u32]) {
        let (fields, [width, height, slices]) = (self.fields, self.size.map(|size| size as u32));
        let format = self.format.texel().in_image(self.target);
        let kind = match self.geometry {
            Geometry::Line | Geometry::Buffer => image_kind::LINE,
            Geometry::Plane => image_kind::PLANE,
            Geometry::Volume => image_kind::VOLUME,
            Geometry::LineArray => image_kind::LINE_ARRAY,
            Geometry::PlaneArray => image_kind::PLANE_ARRAY,
        };
        dwords[2] = self.resource_level() << 31;
        ImageFields::ADDRESS.put(dwords, address / u64::from(IMAGE_ALIGNMENT));
        ImageFields::KIND.put(dwords, kind);
        ImageFields::TILING.put(dwords, fields.linear);
        fields.format.put(
            dwords,
            format.expect("every chip with images has these formats"),
        );
        fields.width.put(dwords, width - 1);
        fields.height.put(dwords, height - 1);
        fields.depth.put(dwords, slices - 1);
        if matches!(self.geometry, Geometry::LineArray | Geometry::PlaneArray) {
            fields.last_layer.put(dwords, slices - 1);
        }
        if !(self.geometry.has_slices() && fields.pitch_replaces_depth()) {
            fields
                .pitch
                .put(dwords, (self.pitches[0] / self.format.bytes() - 1) as u32);
        }
    }
}
