//! Images. Each is a memory object whose rows lie where the chip wants them, with a descriptor.
//!
//! So one that uses the application's memory is a copy of it, which mapping brings up to date.

use crate::{
    Command, Context, Error, HostPointer, Info, Memory, Result, Side, Storage,
    handle::Object,
    image_format::{format_of, geometry_of},
    memory::{Window, check_flags, check_host_pointer},
    require,
};
use opencl_sys::*;
use std::sync::Arc;
use wavesmith_runtime::images::{Geometry, ImageError, ImageFormat, ImageLayout};
use wavesmith_runtime::{Buffer, Rows};

/// The longest image over a buffer. With the largest texels it has 2 GiB.
pub(crate) const MAX_BUFFER_TEXELS: usize = 1 << 27;
/// What OpenCL asks of every device. A cube of bytes with this side has 8 GiB.
pub(crate) const MAX_VOLUME_SIDE: usize = 2048;

/// What a memory object has if it is an image.
pub(crate) struct Image {
    pub kind: cl_mem_object_type,
    /// Its channel order and its channel type.
    format: [cl_uint; 2],
    pub layout: ImageLayout,
    pub descriptor: Buffer,
    /// The application's memory that it stands for.
    pub host: Option<Rows>,
}

/// `cl_image_desc` and `cl_image_format`.
pub struct ImageRequest {
    pub kind: cl_mem_object_type,
    /// The channel order and the channel type.
    pub format: [cl_uint; 2],
    /// The width, the height, the depth and the number of layers, of which `kind` says which count.
    pub size: [usize; 4],
    /// Of rows and of slices in the application's memory. Zero means packed.
    pub pitches: [usize; 2],
    pub buffer: Option<Arc<Memory>>,
}

impl ImageRequest {
    fn layout(&self, context: &Context) -> Result<ImageLayout> {
        let geometry = geometry_of(self.kind).ok_or(Error(CL_INVALID_IMAGE_DESCRIPTOR))?;
        let [width, height, depth, layers] = self.size;
        let slices = match geometry {
            Geometry::Volume => depth,
            _ if geometry.has_slices() => layers,
            _ => 1,
        };
        let size = [width, if geometry.has_rows() { height } else { 1 }, slices];
        let target = context.agent().info().target;
        let layout = ImageLayout::new(target, geometry, format_of(self.format)?, size);
        let layout = layout.map_err(|error| match error {
            ImageError::Absent(_) => Error(CL_INVALID_OPERATION),
            ImageError::Format => Error(CL_IMAGE_FORMAT_NOT_SUPPORTED),
            _ => Error(CL_INVALID_IMAGE_SIZE),
        })?;
        let longest = match geometry {
            Geometry::Volume => MAX_VOLUME_SIDE,
            _ => MAX_BUFFER_TEXELS,
        };
        require(
            size.iter().all(|&side| side <= longest),
            CL_INVALID_IMAGE_SIZE,
        )?;
        Ok(layout)
    }

    fn host_rows(&self, layout: &ImageLayout, host: Option<HostPointer>) -> Result<Option<Rows>> {
        let Some(host) = host else {
            return require(self.pitches == [0; 2], CL_INVALID_IMAGE_DESCRIPTOR).map(|()| None);
        };
        let [bytes, rows, _] = layout.in_bytes(layout.size());
        let or_least = |given: usize, least: usize| match given {
            0 => Some(least),
            _ => (given >= least).then_some(given),
        };
        let pitches = || {
            let row = or_least(self.pitches[0], bytes)?;
            let given = if layout.geometry().has_slices() {
                self.pitches[1]
            } else {
                0
            };
            let slice = or_least(given, row.checked_mul(rows)?)?;
            host.address()
                .checked_add(slice.checked_mul(layout.size()[2])? as u64)?;
            row.is_multiple_of(layout.format().bytes())
                .then_some([row, slice])
        };
        Ok(Some(Rows {
            first: host.address(),
            pitches: pitches().ok_or(Error(CL_INVALID_IMAGE_DESCRIPTOR))?,
        }))
    }
}

impl Memory {
    pub fn new_image(
        context: Arc<Context>,
        mut flags: cl_mem_flags,
        request: ImageRequest,
        host: Option<HostPointer>,
    ) -> Result<Arc<Self>> {
        check_flags(flags)?;
        let layout = request.layout(&context)?;
        let is_over_buffer = layout.geometry() == Geometry::Buffer;
        require(
            request.buffer.is_some() == is_over_buffer,
            CL_INVALID_IMAGE_DESCRIPTOR,
        )?;
        let (buffer, offset, host) = match &request.buffer {
            Some(parent) => {
                context.require_same(&parent.context)?;
                require(parent.image.is_none(), CL_INVALID_IMAGE_DESCRIPTOR)?;
                require(layout.bytes() <= parent.size, CL_INVALID_IMAGE_DESCRIPTOR)?;
                flags = parent.passed_on(flags)?;
                require(host.is_none(), CL_INVALID_HOST_PTR)?;
                (parent.buffer.clone(), parent.offset, None)
            }
            None => {
                check_host_pointer(flags, host)?;
                let given = request.host_rows(&layout, host)?;
                let buffer = allocate_texels(&context, flags, &layout, given)?;
                (
                    buffer,
                    0,
                    given.filter(|_| flags & CL_MEM_USE_HOST_PTR != 0),
                )
            }
        };
        let address = buffer.address() + offset as u64;
        // A plain pointer follows the descriptor, so that a capture finds the texels.
        let mut descriptor = layout.descriptor(address).to_vec();
        descriptor.extend([address as u32, (address >> 32) as u32]);
        let image = Image {
            kind: request.kind,
            format: request.format,
            layout,
            descriptor: (context.agent().buffer_from(&descriptor))
                .map_err(|_| Error(CL_MEM_OBJECT_ALLOCATION_FAILURE))?,
            host,
        };
        let bytes = offset..offset + layout.bytes();
        Ok(Self::create(
            context,
            flags,
            buffer,
            bytes,
            request.buffer,
            Some(image),
        ))
    }

    pub(crate) fn as_image(&self) -> Result<&Image> {
        self.image.as_ref().ok_or(Error(CL_INVALID_MEM_OBJECT))
    }

    pub fn image_format(&self) -> Result<ImageFormat> {
        Ok(self.as_image()?.layout.format())
    }

    pub fn image_info(&self, name: cl_image_info) -> Result<Info> {
        let image = self.as_image()?;
        let (geometry, [width, height, slices]) = (image.layout.geometry(), image.layout.size());
        let [row, slice] = image.host.unwrap_or(image.layout.rows(0)).pitches;
        let only_if = |holds: bool, size: usize| Info::of(if holds { size } else { 0 });
        let is_volume = geometry == Geometry::Volume;
        Ok(match name {
            CL_IMAGE_FORMAT => Info::of(image.format),
            CL_IMAGE_ELEMENT_SIZE => Info::of(image.layout.format().bytes()),
            CL_IMAGE_ROW_PITCH => Info::of(row),
            CL_IMAGE_SLICE_PITCH => only_if(geometry.has_slices(), slice),
            CL_IMAGE_WIDTH => Info::of(width),
            CL_IMAGE_HEIGHT => only_if(geometry.has_rows(), height),
            CL_IMAGE_DEPTH => only_if(is_volume, slices),
            CL_IMAGE_ARRAY_SIZE => only_if(geometry.has_slices() && !is_volume, slices),
            CL_IMAGE_BUFFER => Info::of(self.parent.as_ref().map_or(0, |parent| parent.address())),
            CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES => Info::of::<cl_uint>(0),
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}

/// With a copy of the application's, if it has `given` any.
fn allocate_texels(
    context: &Context,
    flags: cl_mem_flags,
    layout: &ImageLayout,
    given: Option<Rows>,
) -> Result<Buffer> {
    let failure = Error(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    require(
        layout.packed_bytes() <= context.device.max_allocation(),
        failure.0,
    )?;
    let buffer = Memory::allocate(context, flags, layout.bytes()).or(Err(failure))?;
    if let Some(given) = given {
        let (own, extent) = (
            layout.rows(buffer.address()),
            layout.in_bytes(layout.size()),
        );
        // SAFETY: the buffer has that layout, and the application answers for its own memory.
        unsafe { given.copy_to(own, extent, context.agent().heap()) }.or(Err(failure))?;
    }
    Ok(buffer)
}

/// A box that lies inside an image.
pub struct Region {
    memory: Arc<Memory>,
    layout: ImageLayout,
    /// Both in bytes, rows and slices.
    origin: [usize; 3],
    extent: [usize; 3],
}

impl Region {
    /// Both are in texels, as the application gives them.
    pub fn new(memory: Arc<Memory>, origin: [usize; 3], region: [usize; 3]) -> Result<Self> {
        let layout = memory.as_image()?.layout;
        let [origin, region] = [origin, region].map(|it| layout.geometry().with_slice_last(it));
        let fits = |axis: usize| {
            let end = origin[axis].checked_add(region[axis]);
            region[axis] != 0 && end.is_some_and(|end| end <= layout.size()[axis])
        };
        require((0..3).all(fits), CL_INVALID_VALUE)?;
        Ok(Self {
            memory,
            layout,
            origin: layout.in_bytes(origin),
            extent: layout.in_bytes(region),
        })
    }

    /// Its rows in the order of the application's coordinates, and their extent. The layers of an
    /// array of lines are then rows, so that they can be copied to those of a plane.
    fn side(self) -> (Side, [usize; 3]) {
        let (geometry, [row, slice]) = (self.layout.geometry(), self.layout.rows(0).pitches);
        let side = Side {
            origin: geometry.with_slice_last(self.origin),
            pitches: match geometry {
                Geometry::LineArray => [slice, 0],
                _ => [row, slice],
            },
            place: Storage::Buffer(self.memory),
        };
        (side, geometry.with_slice_last(self.extent))
    }

    /// The application's memory, or a buffer, as the other end of a copy of this region.
    fn other_side(&self, mut side: Side) -> Side {
        side.pitches = match (self.layout.geometry(), side.pitches) {
            (Geometry::LineArray, [row, 0]) => [row, 0],
            (Geometry::LineArray, [_, slice]) => [slice, 0],
            (geometry, [row, _]) if !geometry.has_slices() => [row, 0],
            (_, pitches) => pitches,
        };
        side
    }

    pub fn copy_out(self, command: &mut Command, kind: cl_command_type, to: Side) -> Result {
        let to = self.other_side(to);
        let (from, extent) = self.side();
        command.copy(kind, from, to, extent)
    }

    pub fn copy_in(self, command: &mut Command, kind: cl_command_type, from: Side) -> Result {
        let from = self.other_side(from);
        let (to, extent) = self.side();
        command.copy(kind, from, to, extent)
    }

    /// `to` has the same extent.
    pub fn copy_to(self, command: &mut Command, to: Self) -> Result {
        require(
            self.layout.format() == to.layout.format(),
            CL_IMAGE_FORMAT_MISMATCH,
        )?;
        let ((from, extent), (to, _)) = (self.side(), to.side());
        command.copy(CL_COMMAND_COPY_IMAGE, from, to, extent)
    }

    pub fn fill(self, command: &mut Command, texel: &[u8]) -> Result {
        let (to, extent) = self.side();
        command.fill_rows(CL_COMMAND_FILL_IMAGE, to, extent, texel)
    }

    pub fn has_slices(&self) -> bool {
        self.layout.geometry().has_slices()
    }

    /// Returns the address of the mapping and its pitches. That of slices is zero if it has none.
    pub fn map(self, command: &mut Command, flags: cl_map_flags) -> Result<(usize, [usize; 2])> {
        let memory = &self.memory;
        let window = Window {
            rows: self.layout.rows(memory.start() as u64).skip(self.origin),
            extent: self.extent,
            on_host: memory.as_image()?.host.map(|rows| rows.skip(self.origin)),
        };
        let Rows { first, pitches } =
            memory.map_window(command, CL_COMMAND_MAP_IMAGE, flags, window)?;
        let slice = if self.has_slices() { pitches[1] } else { 0 };
        Ok((first as usize, [pitches[0], slice]))
    }
}
