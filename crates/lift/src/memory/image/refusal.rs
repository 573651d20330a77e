//! Refuses the descriptors that cannot run here.
//!
//! That is known only as the code runs, and the IR has no exit that ends a wave on a condition. So
//! the instruction then reads an address that no memory can have, which every back end reports, and
//! the address says why.

use super::super::{Address, Transfer};
use super::resource::Image;
use crate::wave::Wave;
use wavesmith_ir::{AccessKind, Space, Val};

/// Far above what a descriptor's 48 bits and any coordinates reach.
const REFUSALS: u64 = 0x7ead_0000_0000_0000;

macro_rules! reasons {
    ($($name:ident $text:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Unsupported {
            $($name,)*
        }

        const REASONS: &[&str] = &[$($text,)*];
    };
}

reasons! {
    Tiled "its image is tiled, and only linear images run",
    Compressed "its image is compressed, and only plain images run",
    Multisampled "its image is multisampled, which needs the graphics pipeline",
    Format "its image's format is block-compressed, subsampled, for depth and stencil, of 12 bytes, or unknown",
    TooLarge "its image has a slice of more than 4 GiB, or mip levels after a first of more than 1 GiB",
    SrgbStore "it stores to an sRGB image, which only the graphics pipeline converts to",
    AtomicSize "its image's texels do not have the size of the atomic",
    Cube "it samples a cube map, which needs the graphics pipeline",
    Filter "its sampler's filter is anisotropic, takes a minimum or a maximum, or has weights of one bit",
    BorderTable "its sampler takes the border's colour from a table of the graphics pipeline",
    ImplicitDetail "its result depends on a level of detail from neighbouring pixels, which needs the graphics pipeline",
}

/// Ends the kernel if the image, or else one of the instruction's `own` conditions, is refused.
pub(super) fn check<'b>(wave: &mut Wave<'b>, image: &Image<'b>, own: &[(Val<'b>, Unsupported)]) {
    let all = image.refusals().into_iter().chain(own.iter().copied());
    let code = all.rfold(wave.b.b32(0), |later, (holds, why)| {
        holds.select(why as u32 + 1, later)
    });
    let code = wave.guess(image.is_bound.select(code, 0));
    if code.constant() == Some(0) {
        return;
    }
    let address = Address {
        in_range: code.differs(0),
        ..Address::lanes(wave, Space::Global, wave.b.b64(REFUSALS), code << 2)
    };
    address.access(Transfer::plain(AccessKind::Load, 4), &[]);
}

pub(super) fn reason_at(address: u64) -> Option<&'static str> {
    let code = address.checked_sub(REFUSALS)? / 4;
    REASONS.get(code.checked_sub(1)? as usize).copied()
}
