//! Images and samplers.

use super::convert::*;
use super::memory::{blocking, buffer, host, rectangle, triple};
use opencl_sys::*;
use std::ffi::c_void;
use wavesmith_opencl::{
    Context, Error, HostPointer, ImageRequest, Memory, Region, Result, Sampler, Side, handle,
    require,
};

unsafe fn region_of(image: cl_mem, origin: *const usize, region: *const usize) -> Result<Region> {
    Region::new(find(image)?, triple(origin)?, triple(region)?)
}

unsafe fn on_host(pointer: *const c_void, row_pitch: usize, slice_pitch: usize) -> Result<Side> {
    rectangle(host(pointer)?, [0; 3].as_ptr(), row_pitch, slice_pitch)
}

unsafe fn format_at(format: *const cl_image_format) -> Result<[cl_uint; 2]> {
    let format = format
        .as_ref()
        .ok_or(Error(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR))?;
    Ok([format.image_channel_order, format.image_channel_data_type])
}

/// OpenCL 1.1's calls have no error for a descriptor.
unsafe fn create_plain(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    (kind, [width, height, depth], pitches): (cl_mem_object_type, [usize; 3], [usize; 2]),
    pointer: *mut c_void,
) -> Result<usize> {
    let context = find(context)?;
    let request = ImageRequest {
        kind,
        format: format_at(format)?,
        size: [width, height, depth, 0],
        pitches,
        buffer: None,
    };
    require(
        kind != CL_MEM_OBJECT_IMAGE3D || depth > 1,
        CL_INVALID_IMAGE_SIZE,
    )?;
    match Memory::new_image(context, flags, request, HostPointer::new(pointer)) {
        Err(Error(CL_INVALID_IMAGE_DESCRIPTOR)) => Err(Error(CL_INVALID_IMAGE_SIZE)),
        image => image.map(handle::retain),
    }
}

reference_counts!(Sampler, clRetainSampler, clReleaseSampler);

entry_points! {
    fn clGetSupportedImageFormats(
        context: cl_context, flags: cl_mem_flags, kind: cl_mem_object_type, room: cl_uint, formats: *mut cl_image_format,
        count: *mut cl_uint
    ) -> status {
        let all = find::<Context>(context)?.image_formats(flags, kind)?;
        if !formats.is_null() {
            require(room != 0, CL_INVALID_VALUE)?;
            formats.cast::<[cl_uint; 2]>().copy_from(all.as_ptr(), all.len().min(room as usize));
        }
        put(count, all.len() as cl_uint);
        Ok(())
    }

    fn clCreateImage(
        context: cl_context, flags: cl_mem_flags, format: *const cl_image_format, description: *const cl_image_desc,
        pointer: *mut c_void
    ) -> pointer {
        let (context, format) = (find(context)?, format_at(format)?);
        let given = description.as_ref().filter(|it| it.num_mip_levels == 0 && it.num_samples == 0);
        let given = given.ok_or(Error(CL_INVALID_IMAGE_DESCRIPTOR))?;
        let buffer = (!given.buffer.is_null()).then(|| find(given.buffer)).transpose();
        let request = ImageRequest {
            kind: given.image_type,
            format,
            size: [given.image_width, given.image_height, given.image_depth, given.image_array_size],
            pitches: [given.image_row_pitch, given.image_slice_pitch],
            buffer: buffer.or(Err(Error(CL_INVALID_IMAGE_DESCRIPTOR)))?,
        };
        Memory::new_image(context, flags, request, HostPointer::new(pointer)).map(handle::retain)
    }

    fn clCreateImage2D(
        context: cl_context, flags: cl_mem_flags, format: *const cl_image_format, width: usize, height: usize,
        row_pitch: usize, pointer: *mut c_void
    ) -> pointer {
        create_plain(context, flags, format, (CL_MEM_OBJECT_IMAGE2D, [width, height, 1], [row_pitch, 0]), pointer)
    }

    fn clCreateImage3D(
        context: cl_context, flags: cl_mem_flags, format: *const cl_image_format, width: usize, height: usize, depth: usize,
        row_pitch: usize, slice_pitch: usize, pointer: *mut c_void
    ) -> pointer {
        let shape = (CL_MEM_OBJECT_IMAGE3D, [width, height, depth], [row_pitch, slice_pitch]);
        create_plain(context, flags, format, shape, pointer)
    }

    fn clGetImageInfo(image: cl_mem, name: cl_image_info) -> info {
        find::<Memory>(image)?.image_info(name)
    }

    fn clEnqueueReadImage(
        from: cl_mem, block: cl_bool, origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize,
        to: *mut c_void
    ) -> command(command) {
        let from = region_of(from, origin, region)?;
        from.copy_out(blocking(command, block), CL_COMMAND_READ_IMAGE, on_host(to, row_pitch, slice_pitch)?)
    }

    fn clEnqueueWriteImage(
        to: cl_mem, block: cl_bool, origin: *const usize, region: *const usize, row_pitch: usize, slice_pitch: usize,
        from: *const c_void
    ) -> command(command) {
        let to = region_of(to, origin, region)?;
        to.copy_in(blocking(command, block), CL_COMMAND_WRITE_IMAGE, on_host(from, row_pitch, slice_pitch)?)
    }

    fn clEnqueueCopyImage(
        from: cl_mem, to: cl_mem, from_origin: *const usize, to_origin: *const usize, region: *const usize
    ) -> command(command) {
        region_of(from, from_origin, region)?.copy_to(command, region_of(to, to_origin, region)?)
    }

    fn clEnqueueCopyImageToBuffer(
        from: cl_mem, to: cl_mem, origin: *const usize, region: *const usize, offset: usize
    ) -> command(command) {
        region_of(from, origin, region)?.copy_out(command, CL_COMMAND_COPY_IMAGE_TO_BUFFER, Side::at(buffer(to)?, offset))
    }

    fn clEnqueueCopyBufferToImage(
        from: cl_mem, to: cl_mem, offset: usize, origin: *const usize, region: *const usize
    ) -> command(command) {
        region_of(to, origin, region)?.copy_in(command, CL_COMMAND_COPY_BUFFER_TO_IMAGE, Side::at(buffer(from)?, offset))
    }

    fn clEnqueueFillImage(image: cl_mem, colour: *const c_void, origin: *const usize, region: *const usize) -> command(command) {
        let format = find::<Memory>(image)?.image_format()?;
        require(!colour.is_null(), CL_INVALID_VALUE)?;
        let texel = crate::texel::encode(format, colour.cast::<[u32; 4]>().read_unaligned());
        region_of(image, origin, region)?.fill(command, &texel)
    }

    fn clEnqueueMapImage(
        queue: cl_command_queue, image: cl_mem, block: cl_bool, flags: cl_map_flags, origin: *const usize, region: *const usize,
        row_pitch: *mut usize, slice_pitch: *mut usize, waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event
    ) -> pointer {
        enqueue(queue, waits, wait_list, event, |command| {
            let region = region_of(image, origin, region)?;
            require(!(row_pitch.is_null() || (region.has_slices() && slice_pitch.is_null())), CL_INVALID_VALUE)?;
            let (address, [row, slice]) = region.map(blocking(command, block), flags)?;
            put(row_pitch, row);
            put(slice_pitch, slice);
            Ok(address)
        })
    }

    fn clCreateSampler(
        context: cl_context, is_normalized: cl_bool, addressing: cl_addressing_mode, filter: cl_filter_mode
    ) -> pointer {
        Sampler::new(find(context)?, is_normalized, addressing, filter).map(handle::retain)
    }

    fn clCreateSamplerWithProperties(context: cl_context, properties: *const cl_sampler_properties) -> pointer {
        let (mut is_normalized, mut addressing, mut filter) = (CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST);
        for &[name, value] in property_list(properties).as_chunks().0 {
            *match cl_uint::try_from(name) {
                Ok(CL_SAMPLER_NORMALIZED_COORDS) => &mut is_normalized,
                Ok(CL_SAMPLER_ADDRESSING_MODE) => &mut addressing,
                Ok(CL_SAMPLER_FILTER_MODE) => &mut filter,
                _ => return Err(Error(CL_INVALID_VALUE)),
            } = value.try_into().or(Err(Error(CL_INVALID_VALUE)))?;
        }
        Sampler::new(find(context)?, is_normalized, addressing, filter).map(handle::retain)
    }

    fn clGetSamplerInfo(sampler: cl_sampler, name: cl_sampler_info) -> info {
        find::<Sampler>(sampler)?.info(name)
    }
}
