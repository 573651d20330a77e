//! OpenCL's names for the formats and the geometries of images.

use crate::{Context, Error, Result, memory::check_flags};
use opencl_sys::*;
use wavesmith_runtime::images::{ChannelOrder, ChannelType, Geometry, ImageFormat, ImageLayout};

const ORDERS: [(cl_channel_order, ChannelOrder); 10] = [
    (CL_R, ChannelOrder::R),
    (CL_A, ChannelOrder::A),
    (CL_RG, ChannelOrder::Rg),
    (CL_RA, ChannelOrder::Ra),
    (CL_RGB, ChannelOrder::Rgb),
    (CL_RGBA, ChannelOrder::Rgba),
    (CL_BGRA, ChannelOrder::Bgra),
    (CL_ARGB, ChannelOrder::Argb),
    (CL_INTENSITY, ChannelOrder::Intensity),
    (CL_LUMINANCE, ChannelOrder::Luminance),
];

const TYPES: [(cl_channel_type, ChannelType); 15] = [
    (CL_SNORM_INT8, ChannelType::Snorm8),
    (CL_SNORM_INT16, ChannelType::Snorm16),
    (CL_UNORM_INT8, ChannelType::Unorm8),
    (CL_UNORM_INT16, ChannelType::Unorm16),
    (CL_UNORM_SHORT_565, ChannelType::Unorm565),
    (CL_UNORM_SHORT_555, ChannelType::Unorm555),
    (CL_UNORM_INT_101010, ChannelType::Unorm101010),
    (CL_SIGNED_INT8, ChannelType::I8),
    (CL_SIGNED_INT16, ChannelType::I16),
    (CL_SIGNED_INT32, ChannelType::I32),
    (CL_UNSIGNED_INT8, ChannelType::U8),
    (CL_UNSIGNED_INT16, ChannelType::U16),
    (CL_UNSIGNED_INT32, ChannelType::U32),
    (CL_HALF_FLOAT, ChannelType::F16),
    (CL_FLOAT, ChannelType::F32),
];

pub(crate) fn geometry_of(kind: cl_mem_object_type) -> Option<Geometry> {
    Some(match kind {
        CL_MEM_OBJECT_IMAGE1D => Geometry::Line,
        CL_MEM_OBJECT_IMAGE2D => Geometry::Plane,
        CL_MEM_OBJECT_IMAGE3D => Geometry::Volume,
        CL_MEM_OBJECT_IMAGE1D_ARRAY => Geometry::LineArray,
        CL_MEM_OBJECT_IMAGE2D_ARRAY => Geometry::PlaneArray,
        CL_MEM_OBJECT_IMAGE1D_BUFFER => Geometry::Buffer,
        _ => return None,
    })
}

/// `given` is a channel order and a channel type.
pub(crate) fn format_of(given: [cl_uint; 2]) -> Result<ImageFormat> {
    let order = ORDERS.iter().find(|(own, _)| *own == given[0]);
    let channel = TYPES.iter().find(|(own, _)| *own == given[1]);
    let is_named = (CL_R..=CL_ABGR).contains(&given[0])
        && (CL_SNORM_INT8..=CL_UNORM_INT_101010_2).contains(&given[1]);
    match order.zip(channel) {
        // Of the pairs of these, the specification allows just those that the runtime has.
        Some((order, channel)) => {
            ImageFormat::new(order.1, channel.1).ok_or(Error(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR))
        }
        None if is_named => Err(Error(CL_IMAGE_FORMAT_NOT_SUPPORTED)),
        None => Err(Error(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR)),
    }
}

impl Context {
    /// `clGetSupportedImageFormats`: each a channel order and a channel type.
    pub fn image_formats(
        &self,
        flags: cl_mem_flags,
        kind: cl_mem_object_type,
    ) -> Result<Vec<[cl_uint; 2]>> {
        check_flags(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        let geometry = geometry_of(kind).ok_or(Error(CL_INVALID_VALUE))?;
        let target = self.agent().info().target;
        let exists = |&pair: &[cl_uint; 2]| {
            format_of(pair)
                .is_ok_and(|format| ImageLayout::new(target, geometry, format, [1; 3]).is_ok())
        };
        let pairs = (ORDERS.iter()).flat_map(|order| TYPES.map(|channel| [order.0, channel.0]));
        Ok(pairs.filter(exists).collect())
    }
}
