//! What HSA's image extension says of an image before it exists: limits, formats, and sizes in memory.

use super::{agent::Role, convert::*, system::runtime};
use wavesmith_isa::descriptor::ImageFields;
use wavesmith_isa::{Generation, Target};
use wavesmith_lift::image::Level;
use wavesmith_runtime::abi::agent_info::*;
use wavesmith_runtime::images::{
    ChannelOrder, ChannelType, Geometry, ImageError, ImageFormat, ImageLayout,
};

/// By `hsa_ext_image_geometry_t`, with whether it is for depth images.
const GEOMETRIES: [(Geometry, bool); 8] = [
    (Geometry::Line, false),
    (Geometry::Plane, false),
    (Geometry::Volume, false),
    (Geometry::LineArray, false),
    (Geometry::PlaneArray, false),
    (Geometry::Buffer, false),
    (Geometry::Plane, true),
    (Geometry::PlaneArray, true),
];

/// `hsa_ext_image_data_layout_t`
pub const LINEAR: u32 = 1;

/// `hsa_ext_image_capability_t`. The first three bits are for the three access permissions.
const READ_ONLY: u32 = 1;
const ANY_ACCESS: u32 = 7;
const ONE_LAYOUT_FOR_ANY_ACCESS: u32 = 0x10;

/// `hsa_ext_image_descriptor_t`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    geometry: u32,
    /// The width, the height, the depth and the number of layers.
    size: [usize; 4],
    /// The channel type and the channel order.
    format: [u32; 2],
}

/// `hsa_ext_image_descriptor_v2_t`
#[repr(C)]
pub struct DescriptionWithLevels(pub Description, pub usize);

/// An agent's attributes from the extension. AMD's runtime gives 32 bits for each size, where the header says more.
pub fn limit(role: Role, target: Target, attribute: u32) -> Option<Info> {
    let has_images = role.is_gpu() && ImageLayout::exists_on(target);
    let limits = |geometry: Geometry| geometry.limits().map(|limit| limit as u32);
    // HSA 1.0 calls these sizes the most that an agent may report, and 1.1 calls them the least. The
    // chips of 1.0's time report just them. Later ones report what AMD's runtime does, which HIP needs.
    let is_early = target.generation() <= Generation::Gfx7;
    let all: &[u32] = match attribute {
        IMAGE_1DB_MAX if is_early => &[65536],
        IMAGE_3D_MAX if is_early => &[2048; 3],
        IMAGE_MAX_LAYERS if is_early => &[2048],
        IMAGE_1D_MAX | IMAGE_1DA_MAX => &limits(Geometry::Line)[..1],
        IMAGE_1DB_MAX => &limits(Geometry::Buffer)[..1],
        IMAGE_2D_MAX..=IMAGE_2DADEPTH_MAX => &limits(Geometry::Plane)[..2],
        IMAGE_3D_MAX => &limits(Geometry::Volume),
        IMAGE_MAX_LAYERS => &limits(Geometry::PlaneArray)[2..],
        // These three are the least that the extension allows. Nothing here enforces them.
        MAX_READ_IMAGES => &[128],
        MAX_WRITE_IMAGES => &[64],
        MAX_SAMPLERS => &[16],
        IMAGE_PITCH_ALIGNMENT => return Some(Info::of(ImageLayout::ALIGNMENT)),
        IMAGE_SUPPORT => return Some(boolean(has_images)),
        _ => return None,
    };
    let present = all.iter().map(|&limit| if has_images { limit } else { 0 });
    Some(Info::list(&present.collect::<Vec<_>>()))
}

/// `None` if the agent has no such image.
fn smallest(agent: u64, geometry: u32, [channel, order]: [u32; 2]) -> Result<Option<ImageLayout>> {
    let (role, target) = (Role::of(agent)?, runtime()?.info().target);
    let &(geometry, is_depth) = given(GEOMETRIES.get(geometry as usize))?;
    let order = ChannelOrder::from_hsa(order).filter(|&it| (it == ChannelOrder::Depth) == is_depth);
    let pair = order
        .zip(ChannelType::from_hsa(channel))
        .filter(|_| role.is_gpu());
    let format = pair.and_then(|(order, channel)| ImageFormat::new(order, channel));
    Ok(format.and_then(|format| ImageLayout::new(target, geometry, format, [1; 3]).ok()))
}

fn put_capability(agent: u64, geometry: u32, format: Option<&[u32; 2]>, mask: Out<u32>) -> Result {
    let capability = match smallest(agent, geometry, *given(format)?)? {
        None => 0,
        Some(it) if it.format().order() == ChannelOrder::Srgba => READ_ONLY,
        Some(_) => ANY_ACCESS | ONE_LAYOUT_FOR_ANY_ACCESS,
    };
    put(mask, capability)
}

/// An image with all its mip levels.
#[derive(Clone, Copy)]
pub struct Shape {
    pub layout: ImageLayout,
    last_level: u32,
}

fn status_of(error: ImageError) -> Status {
    match error {
        ImageError::Size { .. } => Status::IMAGE_SIZE_UNSUPPORTED,
        ImageError::Pitch => Status::IMAGE_PITCH_UNSUPPORTED,
        _ => Status::IMAGE_FORMAT_UNSUPPORTED,
    }
}

impl Shape {
    pub fn new(agent: u64, description: Option<&Description>, permission: u32) -> Result<Self> {
        let (description, target) = (given(description)?, runtime()?.info().target);
        let smallest = smallest(agent, description.geometry, description.format)?;
        valid((1..=3).contains(&permission))?;
        let smallest = smallest.ok_or(Status::IMAGE_FORMAT_UNSUPPORTED)?;
        let [width, height, depth, layers] = description.size;
        let size = [width, height.max(1), depth.max(layers).max(1)];
        let layout = ImageLayout::new(target, smallest.geometry(), smallest.format(), size);
        Ok(Self {
            layout: layout.map_err(status_of)?,
            last_level: 0,
        })
    }

    /// A pitch of zero leaves no gaps.
    pub fn with_pitches(self, kind: u32, [row, slice]: [usize; 2]) -> Result<Self> {
        valid(kind == LINEAR)?;
        let [bytes, rows, _] = self.layout.in_bytes(self.layout.size());
        let row = if row == 0 { bytes } else { row };
        let slice = if slice == 0 {
            row.saturating_mul(rows)
        } else {
            slice
        };
        let layout = self.layout.with_pitches([row, slice]).map_err(status_of)?;
        Ok(Self { layout, ..self })
    }

    pub fn with_levels(
        agent: u64,
        description: Option<&DescriptionWithLevels>,
        permission: u32,
    ) -> Result<Self> {
        let DescriptionWithLevels(plain, levels) = given(description)?;
        let plain = Self::new(agent, Some(plain), permission)?;
        let [width, height, slices] = plain.layout.size();
        let longest = match plain.layout.geometry() {
            Geometry::Buffer => 1,
            Geometry::Volume => width.max(height).max(slices),
            _ => width.max(height),
        };
        let last_level = levels.saturating_sub(1);
        require(
            last_level <= longest.ilog2() as usize,
            Status::IMAGE_SIZE_UNSUPPORTED,
        )?;
        Ok(Self {
            last_level: last_level as u32,
            ..plain
        })
    }

    /// Through which instructions reach one level, or else all.
    pub fn descriptor(&self, address: u64, only: Option<u32>) -> Result<[u32; 12]> {
        let mut dwords = self.layout.descriptor(address);
        valid(only.is_none_or(|level| level <= self.last_level))?;
        if let Some(fields) = ImageFields::of(runtime()?.info().target)
            && self.last_level > 0
        {
            fields.stored_level.put(&mut dwords, self.last_level);
            fields.first_level.put(&mut dwords, only.unwrap_or(0));
            fields
                .last_level
                .put(&mut dwords, only.unwrap_or(self.last_level));
            // The device library takes the width from here.
            dwords[10] = (dwords[10] >> only.unwrap_or(0)).max(1);
        }
        Ok(dwords)
    }

    pub fn level(&self, number: u32) -> Result<Level> {
        if self.last_level == 0 {
            return Ok(Level {
                offset: 0,
                pitches: self.layout.rows(0).pitches,
                size: self.layout.size(),
            });
        }
        let descriptor = *self
            .descriptor(0, None)?
            .first_chunk()
            .expect("it is longer");
        let level = wavesmith_lift::image::level(runtime()?.info().target, descriptor, number);
        level.ok_or(Status::IMAGE_SIZE_UNSUPPORTED)
    }

    pub fn bytes(&self) -> Result<usize> {
        (0..=self.last_level).try_fold(0, |bytes, number| {
            let Level {
                offset,
                pitches,
                size,
            } = self.level(number)?;
            let end = offset + pitches[1] * (size[2] - 1) + pitches[0] * size[1];
            Ok(end.max(bytes))
        })
    }

    /// `hsa_ext_image_data_info_t`
    fn put_needs(&self, needs: Out<[usize; 2]>) -> Result {
        put(needs, [self.bytes()?, self.alignment()])
    }

    pub fn alignment(&self) -> usize {
        match self.layout.geometry() {
            Geometry::Buffer => self.layout.format().bytes().min(4),
            _ => ImageLayout::ALIGNMENT,
        }
    }
}

entry_points! {
    fn hsa_amd_image_get_info_max_dim(agent: u64, attribute: u32, value: *mut std::ffi::c_void) {
        put_info(value, limit(Role::of(agent)?, runtime()?.info().target, attribute))
    }

    fn hsa_ext_image_get_capability(agent: u64, geometry: u32, format: Option<&[u32; 2]>, mask: Out<u32>) {
        put_capability(agent, geometry, format, mask)
    }

    fn hsa_ext_image_get_capability_with_layout(agent: u64, geometry: u32, format: Option<&[u32; 2]>, layout: u32, mask: Out<u32>) {
        valid(layout == LINEAR)?;
        put_capability(agent, geometry, format, mask)
    }

    fn hsa_ext_image_data_get_info(agent: u64, description: Option<&Description>, permission: u32, needs: Out<[usize; 2]>) {
        Shape::new(agent, description, permission)?.put_needs(needs)
    }

    fn hsa_ext_image_data_get_info_v2(agent: u64, description: Option<&DescriptionWithLevels>, permission: u32, needs: Out<[usize; 2]>) {
        Shape::with_levels(agent, description, permission)?.put_needs(needs)
    }

    fn hsa_ext_image_data_get_info_with_layout(
        agent: u64, description: Option<&Description>, permission: u32, layout: u32, row_pitch: usize, slice_pitch: usize,
        needs: Out<[usize; 2]>,
    ) {
        Shape::new(agent, description, permission)?.with_pitches(layout, [row_pitch, slice_pitch])?.put_needs(needs)
    }
}
