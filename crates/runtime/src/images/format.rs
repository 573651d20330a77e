//! The formats of images, as HSA and OpenCL name them. They are those that AMD's runtime offers.

use wavesmith_isa::descriptor::{DATA_FORMATS, TexelFormat, number_format};

macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($(#[$own:meta])* $variant:ident = $number:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$own])* $variant = $number,)*
        }

        impl $name {
            pub fn from_hsa(number: u32) -> Option<Self> {
                [$(Self::$variant),*].into_iter().find(|&own| own as u32 == number)
            }
        }
    };
}

numbered! {
    /// A texel's channels, in the order in which they are stored. The numbers are HSA's, which AMD's
    /// device library finds after an image's descriptor.
    ChannelOrder {
        A = 0,
        R = 1,
        Rg = 3,
        Ra = 5,
        /// Only for the packed types, which have red in their high bits.
        Rgb = 6,
        Rgba = 8,
        Bgra = 9,
        Argb = 10,
        /// Kernels can only read it.
        Srgba = 14,
        /// One value for all four channels.
        Intensity = 16,
        /// One value for the three colours.
        Luminance = 17,
        Depth = 18,
    }
}

numbered! {
    /// How a channel is stored. Kernels see a normalised one as a float from 0 or -1 to 1.
    ChannelType {
        Snorm8 = 0,
        Snorm16 = 1,
        Unorm8 = 2,
        Unorm16 = 3,
        Unorm555 = 5,
        Unorm565 = 6,
        Unorm101010 = 7,
        I8 = 8,
        I16 = 9,
        I32 = 10,
        U8 = 11,
        U16 = 12,
        U32 = 13,
        F16 = 14,
        F32 = 15,
    }
}

/// A channel order and a channel type that go together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    order: ChannelOrder,
    channel: ChannelType,
    texel: TexelFormat,
}

impl ImageFormat {
    pub fn new(order: ChannelOrder, channel: ChannelType) -> Option<Self> {
        use number_format::*;
        use {ChannelOrder::*, ChannelType::*};
        let (bits, number) = match channel {
            Snorm8 => (8, SNORM),
            Snorm16 => (16, SNORM),
            Unorm8 if order == Srgba => (8, SRGB),
            Unorm8 => (8, UNORM),
            Unorm16 => (16, UNORM),
            Unorm555 | Unorm565 | Unorm101010 => (0, UNORM),
            I8 => (8, SINT),
            I16 => (16, SINT),
            I32 => (32, SINT),
            U8 => (8, UINT),
            U16 => (16, UINT),
            U32 => (32, UINT),
            F16 => (16, FLOAT),
            F32 => (32, FLOAT),
        };
        let components = match (order, channel) {
            (Rgb, Unorm555) => [5, 5, 5, 1],
            (Rgb, Unorm565) => [5, 6, 5, 0],
            (Rgb, Unorm101010) => [10, 10, 10, 2],
            _ if bits == 0 => return None,
            (A | R, _) | (Depth, Unorm16 | F32) => [bits, 0, 0, 0],
            (Intensity | Luminance, _) if !matches!(number, SINT | UINT) => [bits, 0, 0, 0],
            (Rg | Ra, _) => [bits, bits, 0, 0],
            (Rgba, _) | (Bgra | Argb, Snorm8 | Unorm8 | I8 | U8) | (Srgba, Unorm8) => [bits; 4],
            _ => return None,
        };
        let texel = TexelFormat::new(components, number)?;
        Some(Self {
            order,
            channel,
            texel,
        })
    }

    pub fn order(self) -> ChannelOrder {
        self.order
    }

    pub fn channel(self) -> ChannelType {
        self.channel
    }

    pub fn texel(self) -> TexelFormat {
        self.texel
    }

    pub fn bytes(self) -> usize {
        let bits = DATA_FORMATS[self.texel.data as usize].map(usize::from);
        bits.iter().sum::<usize>() / 8
    }

    /// As a descriptor has them.
    pub fn selectors(self) -> u32 {
        use ChannelOrder::*;
        let [x, y, z, w] = [4, 5, 6, 7];
        let channels = match self.order {
            A => [0, 0, 0, x],
            R => [x, 0, 0, 1],
            Rg => [x, y, 0, 1],
            Ra => [x, 0, 0, y],
            Rgb => [z, y, x, 1],
            Rgba | Srgba => [x, y, z, w],
            Bgra => [z, y, x, w],
            Argb => [y, z, w, x],
            Intensity => [x; 4],
            Luminance => [x, x, x, 1],
            Depth => [x, 0, 0, 0],
        };
        channels.into_iter().rfold(0, |all, own| all << 3 | own)
    }
}
