//! PNG files as images.

use super::{image::Shape, npy::has_extension};
use anyhow::{Context, Result, bail};
use png::{BitDepth, ColorType, Decoder, Encoder, Transformations};
use std::{io::Cursor, path::Path};
use wavesmith::runtime::images::Geometry;
use wavesmith_input::Scalar;

pub fn is_png(path: &Path) -> bool {
    has_extension(path, "png")
}

/// PNG is big-endian.
fn swap_bytes(element: Scalar, samples: &mut [u8]) {
    samples
        .chunks_exact_mut(element.bytes())
        .for_each(<[u8]>::reverse);
}

/// A palette becomes its colours, and fewer than 8 bits become 8.
pub fn decode(file: &[u8]) -> Result<(Shape, Vec<u8>)> {
    let mut decoder = Decoder::new(Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().context("it is not a PNG file")?;
    let sizes = <[u32; 2]>::from(reader.info().size()).map(|size| size as usize);
    let [limit, ..] = Geometry::Plane.limits();
    let bytes = reader
        .output_buffer_size()
        .filter(|_| sizes.iter().all(|&size| size <= limit));
    let mut texels = vec![0; bytes.with_context(|| format!("it is over {limit} wide or high"))?];
    let frame = reader.next_frame(&mut texels).context("it is damaged")?;
    let element = match frame.bit_depth {
        BitDepth::Sixteen => Scalar::U16,
        _ => Scalar::U8,
    };
    swap_bytes(element, &mut texels);
    let shape = Shape {
        element,
        channels: frame.color_type.samples(),
        sizes: sizes.into(),
        keeps_integers: false,
    };
    Ok((shape, texels))
}

/// The header of a PNG file.
#[derive(Clone, Copy)]
pub struct Header([u32; 2], ColorType, Scalar);

impl Header {
    pub fn of(shape: &Shape) -> Result<Self> {
        let (&[width, height], Scalar::U8 | Scalar::U16) = (&shape.sizes[..], shape.element) else {
            bail!("a PNG file holds u8 or u16, with two sizes; a .npy file holds any image");
        };
        let colour = match shape.channels {
            1 => ColorType::Grayscale,
            2 => ColorType::GrayscaleAlpha,
            _ => ColorType::Rgba,
        };
        Ok(Self([width as u32, height as u32], colour, shape.element))
    }

    pub fn encode(self, mut texels: Vec<u8>) -> Result<Vec<u8>> {
        let (Self([width, height], colour, element), mut file) = (self, Vec::new());
        swap_bytes(element, &mut texels);
        let mut encoder = Encoder::new(&mut file, width, height);
        encoder.set_color(colour);
        encoder.set_depth(match element {
            Scalar::U16 => BitDepth::Sixteen,
            _ => BitDepth::Eight,
        });
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&texels)?;
        writer.finish()?;
        Ok(file)
    }
}
