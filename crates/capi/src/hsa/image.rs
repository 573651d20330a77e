//! The images of HSA's image extension. A handle is the address of a descriptor, and the texels
//! are in memory that the program has allocated.

use super::image_shape::{self, Description, DescriptionWithLevels, Shape};
use super::{
    agent::Role,
    convert::*,
    memory::{holder, without_alias},
    sampler,
    system::runtime,
    table::Table,
};
use wavesmith_runtime::images::{ChannelOrder, ImageLayout};
use wavesmith_runtime::{Agent, Buffer, Rows};

static IMAGES: Table<Image> = Table::new(Status::INVALID_ARGUMENT);

/// How many entries of [`functions`] each minor version of the extension has.
pub const FUNCTIONS_BY_MINOR_VERSION: [usize; 1] = [10];

pub fn clear() {
    IMAGES.clear();
    sampler::clear();
}

struct Image {
    shape: Shape,
    address: u64,
    /// The mip level that the host's copies reach.
    level: u32,
    _descriptor: Buffer,
}

/// `hsa_ext_image_region_t`: an offset and a range.
type Region = [[u32; 3]; 2];

pub fn gpu_with_images(agent: u64) -> Result<&'static Agent> {
    let (role, agent) = (Role::of(agent)?, runtime()?);
    let has_images = role.is_gpu() && ImageLayout::exists_on(agent.info().target);
    require(has_images, Status::INVALID_AGENT).map(|()| agent)
}

/// Puts a descriptor where kernels can read it, and the host too, as HIP does.
pub fn publish(agent: &Agent, descriptor: &[u32]) -> Result<Buffer> {
    let buffer = agent
        .allocate_shared(size_of_val(descriptor))
        .map_err(reported)?;
    buffer.write(0, descriptor).map_err(reported)?;
    Ok(buffer)
}

fn create(shape: Shape, address: u64, level: Option<u32>, handle: Out<u64>) -> Result {
    let handle = given(handle)?;
    valid(address != 0 && address.is_multiple_of(shape.alignment() as u64))?;
    shape.bytes()?;
    let descriptor = publish(runtime()?, &shape.descriptor(address, level)?)?;
    let own = descriptor.address();
    let image = Image {
        shape,
        address: without_alias(address),
        level: level.unwrap_or(0),
        _descriptor: descriptor,
    };
    handle.write(IMAGES.insert(own, image));
    Ok(())
}

/// A box inside an image.
struct Part {
    layout: ImageLayout,
    rows: Rows,
    /// In bytes, rows and slices.
    extent: [usize; 3],
    _holder: Option<Buffer>,
}

impl Part {
    fn of(agent: u64, image: u64, region: Option<&Region>) -> Result<Self> {
        gpu_with_images(agent)?;
        let image = IMAGES.find(image)?;
        let (layout, level) = (image.shape.layout, image.shape.level(image.level)?);
        let [origin, range] = given(region)?.map(|sizes| {
            layout
                .geometry()
                .with_slice_last(sizes.map(|size| size as usize))
        });
        valid((0..3).all(|axis| origin[axis] + range[axis] <= level.size[axis]))?;
        let whole = Rows {
            first: image.address + level.offset as u64,
            pitches: level.pitches,
        };
        let (rows, extent) = (whole.skip(layout.in_bytes(origin)), layout.in_bytes(range));
        let end = rows.skip([
            extent[0],
            range[1].saturating_sub(1),
            range[2].saturating_sub(1),
        ]);
        Ok(Self {
            layout,
            rows,
            extent,
            _holder: holder(rows.first, (end.first - rows.first) as usize)?,
        })
    }

    /// The program's memory for as much as this. Pitches that are too small leave no gaps.
    fn beside(&self, address: u64, [row, slice]: [usize; 2]) -> Result<Rows> {
        valid(address != 0)?;
        let row = row.max(self.extent[0]);
        Ok(Rows {
            first: without_alias(address),
            pitches: [row, slice.max(row.saturating_mul(self.extent[1]))],
        })
    }

    unsafe fn copy(&self, from: Rows, to: Rows) -> Result {
        from.copy_to(to, self.extent, runtime()?.heap())
            .map_err(reported)
    }
}

/// `hsa_ext_images_1_pfn_t`
pub fn functions() -> [usize; 15] {
    let functions = [
        image_shape::hsa_ext_image_get_capability as *const (),
        image_shape::hsa_ext_image_data_get_info as _,
        hsa_ext_image_create as _,
        hsa_ext_image_destroy as _,
        hsa_ext_image_copy as _,
        hsa_ext_image_import as _,
        hsa_ext_image_export as _,
        hsa_ext_image_clear as _,
        sampler::hsa_ext_sampler_create as _,
        sampler::hsa_ext_sampler_destroy as _,
        image_shape::hsa_ext_image_get_capability_with_layout as _,
        image_shape::hsa_ext_image_data_get_info_with_layout as _,
        hsa_ext_image_create_with_layout as _,
        sampler::hsa_ext_sampler_create_v2 as _,
        sampler::hsa_ext_sampler_create_v3 as _,
    ];
    functions.map(<*const ()>::expose_provenance)
}

entry_points! {
    fn hsa_ext_image_create(agent: u64, description: Option<&Description>, data: u64, permission: u32, image: Out<u64>) {
        create(Shape::new(agent, description, permission)?, data, None, image)
    }

    fn hsa_ext_image_create_v2(agent: u64, description: Option<&DescriptionWithLevels>, data: u64, permission: u32, image: Out<u64>) {
        create(Shape::with_levels(agent, description, permission)?, data, None, image)
    }

    fn hsa_ext_image_create_with_layout(
        agent: u64, description: Option<&Description>, data: u64, permission: u32, layout: u32, row_pitch: usize,
        slice_pitch: usize, image: Out<u64>,
    ) {
        let shape = Shape::new(agent, description, permission)?.with_pitches(layout, [row_pitch, slice_pitch])?;
        create(shape, data, None, image)
    }

    fn hsa_ext_image_mipmap_array_get_level(agent: u64, whole: Option<&u64>, level: u32, image: Out<u64>) {
        gpu_with_images(agent)?;
        let whole = IMAGES.find(*given(whole)?)?;
        create(whole.shape, whole.address, Some(level), image)
    }

    fn hsa_ext_image_destroy | hsa_ext_image_destroy_v2(agent: u64, image: u64) {
        gpu_with_images(agent)?;
        IMAGES.remove(image).map(drop)
    }

    fn hsa_ext_image_import(agent: u64, from: u64, row_pitch: usize, slice_pitch: usize, image: u64, region: Option<&Region>) {
        let to = Part::of(agent, image, region)?;
        to.copy(to.beside(from, [row_pitch, slice_pitch])?, to.rows)
    }

    fn hsa_ext_image_export(agent: u64, image: u64, to: u64, row_pitch: usize, slice_pitch: usize, region: Option<&Region>) {
        let from = Part::of(agent, image, region)?;
        from.copy(from.rows, from.beside(to, [row_pitch, slice_pitch])?)
    }

    fn hsa_ext_image_copy(
        agent: u64, from: u64, from_offset: Option<&[u32; 3]>, to: u64, to_offset: Option<&[u32; 3]>, range: Option<&[u32; 3]>,
    ) {
        let part = |image, offset: Option<&[u32; 3]>| Part::of(agent, image, Some(&[*given(offset)?, *given(range)?]));
        let (from, to) = (part(from, from_offset)?, part(to, to_offset)?);
        require(from.layout.format() == to.layout.format(), Status::IMAGE_FORMAT_UNSUPPORTED)?;
        valid(from.extent == to.extent)?;
        from.copy(from.rows, to.rows)
    }

    fn hsa_ext_image_clear(agent: u64, image: u64, colour: *const u32, region: Option<&Region>) {
        let to = Part::of(agent, image, region)?;
        let (format, mut channels) = (to.layout.format(), [0; 4]);
        let given = list(colour, if format.order() == ChannelOrder::Depth { 1 } else { 4 })?;
        channels[..given.len()].copy_from_slice(given);
        to.rows.fill(&crate::texel::encode(format, channels), to.extent, runtime()?.heap()).map_err(reported)
    }
}
