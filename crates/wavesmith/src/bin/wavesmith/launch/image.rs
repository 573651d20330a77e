//! The forms of `--arg` for images and samplers.

use super::{npy, png};
use crate::files;
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use wavesmith::runtime::images::{
    Addressing, ChannelOrder, ChannelType, Filter, Geometry, Image, ImageFormat, Sampler,
};
use wavesmith::{Agent, hsaco};
use wavesmith_input::Scalar;

/// What an image holds, and how a kernel sees it.
#[derive(Clone, Debug)]
pub struct Shape {
    pub element: Scalar,
    pub channels: usize,
    /// The width first.
    pub sizes: Vec<usize>,
    /// Whether a kernel gets integers of 8 and 16 bits as they are, and not as fractions.
    pub keeps_integers: bool,
}

/// Takes `int:` from the start of an image's text, and says whether it was there.
pub fn split_integers(text: &str) -> (bool, &str) {
    text.strip_prefix("int:")
        .map_or((false, text), |rest| (true, rest))
}

pub fn parse_sampler(words: &str) -> Result<Sampler> {
    let mut sampler = Sampler::default();
    for word in words.split(',') {
        match word {
            "nearest" => sampler.filter = Filter::Nearest,
            "linear" => sampler.filter = Filter::Linear,
            "normalized" => sampler.is_normalized = true,
            "edge" => sampler.addressing = [Addressing::Edge; 3],
            "border" => sampler.addressing = [Addressing::Border; 3],
            "repeat" => sampler.addressing = [Addressing::Repeat; 3],
            "mirror" => sampler.addressing = [Addressing::Mirror; 3],
            _ => bail!(
                "a sampler takes nearest or linear; edge, border, repeat or mirror; and normalized, not `{word}`"
            ),
        }
    }
    Ok(sampler)
}

/// The geometry that a kernel's metadata names, and how many sizes that has.
fn declared(parameter: Option<&hsaco::Argument>) -> Option<(Geometry, usize)> {
    Some(match parameter?.type_name.as_deref()? {
        "image1d_t" => (Geometry::Line, 1),
        "image1d_buffer_t" => (Geometry::Buffer, 1),
        "image1d_array_t" => (Geometry::LineArray, 2),
        "image2d_t" => (Geometry::Plane, 2),
        "image2d_array_t" => (Geometry::PlaneArray, 3),
        "image3d_t" => (Geometry::Volume, 3),
        _ => return None,
    })
}

impl Shape {
    /// From `u8x4` and `640,480`.
    pub fn parse(texel: &str, sizes: &str, keeps_integers: bool) -> Result<Self> {
        let (element, channels) = texel.split_once(['x', 'X']).unwrap_or((texel, "1"));
        let sizes: Result<_, _> = sizes.split(',').map(str::parse).collect();
        Ok(Self {
            element: element.parse()?,
            channels: channels
                .parse()
                .context("expected a type and its channels, such as u8x4")?,
            sizes: sizes.context("expected the image's sizes, such as 640,480")?,
            keeps_integers,
        })
    }

    /// As NumPy has it: the width last, and then the channels if there are several.
    pub fn in_numpy(&self) -> Vec<u64> {
        let channels = Some(&self.channels).filter(|&&channels| channels > 1);
        let all = self.sizes.iter().rev().chain(channels);
        all.map(|&size| size as u64).collect()
    }

    fn format(&self) -> Result<ImageFormat> {
        use ChannelType::*;
        let order = match self.channels {
            1 => ChannelOrder::R,
            2 => ChannelOrder::Rg,
            4 => ChannelOrder::Rgba,
            other => bail!("an image has 1, 2 or 4 channels, not {other}"),
        };
        let channel = match (self.element, self.keeps_integers) {
            (Scalar::U8, false) => Unorm8,
            (Scalar::I8, false) => Snorm8,
            (Scalar::U16, false) => Unorm16,
            (Scalar::I16, false) => Snorm16,
            (Scalar::F16, false) => F16,
            (Scalar::F32, false) => F32,
            (Scalar::U8, true) => U8,
            (Scalar::I8, true) => I8,
            (Scalar::U16, true) => U16,
            (Scalar::I16, true) => I16,
            (Scalar::U32, _) => U32,
            (Scalar::I32, _) => I32,
            (other, true) => bail!("`int:` is for integers of up to 32 bits, not {other}"),
            (other, false) => {
                bail!("an image holds integers of up to 32 bits, f16 or f32, not {other}")
            }
        };
        Ok(ImageFormat::new(order, channel).expect("these all go together"))
    }

    /// An image of zeros.
    pub fn create(&self, agent: &Agent, parameter: Option<&hsaco::Argument>) -> Result<Image> {
        let count = self.sizes.len();
        let by_count = [Geometry::Line, Geometry::Plane, Geometry::Volume].get(count - 1);
        let (geometry, wanted) = declared(parameter)
            .or(by_count.map(|&geometry| (geometry, count)))
            .context("an image has at most three sizes")?;
        ensure!(
            count == wanted,
            "the kernel's image has {wanted} sizes, and this one has {count}"
        );
        let size = [0, 1, 2].map(|axis| self.sizes.get(axis).copied().unwrap_or(1));
        Ok(agent.create_image(geometry, self.format()?, geometry.with_slice_last(size))?)
    }
}

/// An image that holds a file.
pub fn load(
    agent: &Agent,
    parameter: Option<&hsaco::Argument>,
    path: &Path,
    keeps_integers: bool,
) -> Result<Image> {
    let contents = files::read(path)?;
    let load = || {
        let (mut shape, mut texels) = match path {
            _ if png::is_png(path) => png::decode(&contents)?,
            _ if npy::is_npy(path) => from_array(npy::Data::of(path, &contents)?, parameter)?,
            _ => bail!("an image's file is a .png or a .npy"),
        };
        shape.keeps_integers = keeps_integers;
        if shape.channels == 3 {
            texels = with_alpha(&texels, &shape)?;
            shape.channels = 4;
        }
        let image = shape.create(agent, parameter)?;
        image.write(&texels)?;
        Ok(image)
    };
    load().with_context(|| format!("cannot use {} as an image", path.display()))
}

fn from_array(data: npy::Data, parameter: Option<&hsaco::Argument>) -> Result<(Shape, Vec<u8>)> {
    let wanted = declared(parameter).map_or(2, |(_, sizes)| sizes);
    let mut sizes: Vec<_> = data.shape.iter().rev().map(|&size| size as usize).collect();
    let channels = match sizes.len().checked_sub(wanted) {
        Some(0) => 1,
        Some(1) => sizes.remove(0),
        _ => bail!(
            "its shape is {:?}, and the image needs {wanted} axes, or one more for its channels",
            data.shape
        ),
    };
    let shape = Shape {
        element: data.element.context("it does not hold plain numbers")?,
        channels,
        sizes,
        keeps_integers: false,
    };
    Ok((shape, data.bytes.to_vec()))
}

/// No format has three channels, so those get a fourth that is opaque.
fn with_alpha(texels: &[u8], shape: &Shape) -> Result<Vec<u8>> {
    let opaque = shape.element.encode(match shape.element {
        Scalar::U8 => "255",
        Scalar::U16 => "65535",
        Scalar::I8 => "127",
        Scalar::I16 => "32767",
        _ => "1",
    })?;
    let colours = texels.chunks_exact(3 * shape.element.bytes());
    Ok(colours
        .flat_map(|colour| colour.iter().chain(&opaque))
        .copied()
        .collect())
}
