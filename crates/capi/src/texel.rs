//! The texel that filling an image with a colour stores.

use wavesmith_runtime::images::{ChannelOrder, ChannelType, ImageFormat};

/// `colour` has four floats, or four integers for a format of those. The result is what a kernel's store would write.
pub fn encode(mut format: ImageFormat, mut colour: [u32; 4]) -> Vec<u8> {
    if format.order() == ChannelOrder::Srgba {
        for channel in &mut colour[..3] {
            *channel = with_gamma(f32::from_bits(*channel)).to_bits();
        }
        format = ImageFormat::new(ChannelOrder::Rgba, ChannelType::Unorm8).expect("it exists");
    }
    let dwords = wavesmith_lift::image::encode(format.texel(), format.selectors(), colour);
    let bytes = dwords.into_iter().flat_map(u32::to_le_bytes);
    bytes.take(format.bytes()).collect()
}

fn with_gamma(light: f32) -> f32 {
    match light <= 0.003_130_8 {
        true => 12.92 * light,
        false => 1.055 * light.powf(1.0 / 2.4) - 0.055,
    }
}
