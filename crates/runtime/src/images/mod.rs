//! Images and samplers: where their texels lie, and the descriptors that kernels are given.

mod format;
mod layout;
mod sampler;

pub use format::{ChannelOrder, ChannelType, ImageFormat};
pub use layout::{Geometry, ImageError, ImageLayout};
pub use sampler::{Addressing, Filter, LevelChoice, Sampler};

use crate::{Agent, Argument, Buffer, Error, Rows};
use bytemuck::Pod;
use wavesmith_isa::descriptor::IMAGE_ALIGNMENT;

/// An image in an agent's memory. Clones share it.
#[derive(Clone)]
pub struct Image {
    agent: Agent,
    layout: ImageLayout,
    /// The descriptor and then the texels, so that a dispatch which has one keeps both alive.
    memory: Buffer,
}

impl Agent {
    /// An image of zeros. `size` is its width, its height, and its depth or its layers.
    pub fn create_image(
        &self,
        geometry: Geometry,
        format: ImageFormat,
        size: [usize; 3],
    ) -> Result<Image, Error> {
        let layout = ImageLayout::new(self.info().target, geometry, format, size)?;
        let image = Image {
            agent: self.clone(),
            layout,
            memory: self.allocate(IMAGE_ALIGNMENT as usize + layout.bytes())?,
        };
        image
            .memory
            .write(0, &layout.descriptor(image.rows().first))?;
        Ok(image)
    }

    /// What a kernel takes as its `sampler_t`.
    pub fn create_sampler(&self, sampler: Sampler) -> Result<Buffer, Error> {
        self.buffer_from(&sampler.descriptor(self.info().target))
    }
}

impl Image {
    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    fn rows(&self) -> Rows {
        self.layout
            .rows(self.memory.address() + u64::from(IMAGE_ALIGNMENT))
    }

    /// The rows of as many bytes at `address` as the image has texels for.
    fn packed(&self, address: u64, bytes: usize) -> Result<(Rows, [usize; 3]), Error> {
        let (extent, len) = (
            self.layout.in_bytes(self.layout.size()),
            self.layout.packed_bytes(),
        );
        match bytes == len {
            true => Ok((Rows::packed(address, extent), extent)),
            false => Err(ImageError::Texels { bytes, len }.into()),
        }
    }

    /// Copies all its texels in. They have no gaps between rows.
    pub fn write<T: Pod>(&self, texels: &[T]) -> Result<(), Error> {
        let (from, extent) = self.packed(texels.as_ptr() as u64, size_of_val(texels))?;
        // SAFETY: both sides have that extent.
        unsafe { from.copy_to(self.rows(), extent, self.agent.heap()) }
    }

    /// The inverse of [`write`](Self::write).
    pub fn read<T: Pod>(&self, texels: &mut [T]) -> Result<(), Error> {
        let (to, extent) = self.packed(texels.as_mut_ptr() as u64, size_of_val(texels))?;
        // SAFETY: as in `write`, and any bytes are a valid `T`.
        unsafe { self.rows().copy_to(to, extent, self.agent.heap()) }
    }
}

impl From<&Image> for Argument {
    fn from(image: &Image) -> Self {
        Self::Buffer(image.memory.clone())
    }
}
