//! The samplers of HSA's image extension. A handle is the address of a descriptor.

use super::{convert::*, image::gpu_with_images, table::Table};
use wavesmith_runtime::Buffer;
use wavesmith_runtime::images::{Addressing, Filter, LevelChoice, Sampler};

static SAMPLERS: Table<Buffer> = Table::new(Status::INVALID_ARGUMENT);

pub fn clear() {
    SAMPLERS.clear();
}

/// `hsa_ext_sampler_descriptor_v2_t`. The first version has one addressing mode for all axes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Description {
    coordinates: u32,
    filter: u32,
    addressing: [u32; 3],
}

/// `hsa_ext_sampler_descriptor_v3_t`
#[repr(C)]
pub struct DescriptionWithLevels {
    plain: Description,
    filter: u32,
    bias: f32,
    least: f32,
    most: f32,
}

fn nth<T: Copy>(choices: &[T], number: u32) -> Result<T> {
    let choice = choices.get(number as usize).copied();
    choice.ok_or(Status::SAMPLER_DESCRIPTOR_UNSUPPORTED)
}

fn filter(number: u32) -> Result<Filter> {
    nth(&[Filter::Nearest, Filter::Linear], number)
}

fn create(
    agent: u64,
    description: Description,
    levels: Option<LevelChoice>,
    handle: Out<u64>,
) -> Result {
    use Addressing::*;
    let (agent, handle) = (gpu_with_images(agent)?, given(handle)?);
    // The first mode leaves what lies outside the image undefined.
    let [x, y, z] =
        (description.addressing).map(|mode| nth(&[Edge, Edge, Border, Repeat, Mirror], mode));
    let sampler = Sampler {
        is_normalized: nth(&[false, true], description.coordinates)?,
        filter: filter(description.filter)?,
        addressing: [x?, y?, z?],
        levels,
    };
    let descriptor = super::image::publish(agent, &sampler.descriptor(agent.info().target))?;
    handle.write(SAMPLERS.insert(descriptor.address(), descriptor));
    Ok(())
}

entry_points! {
    fn hsa_ext_sampler_create(agent: u64, description: Option<&[u32; 3]>, sampler: Out<u64>) {
        let &[coordinates, filter, addressing] = given(description)?;
        create(agent, Description { coordinates, filter, addressing: [addressing; 3] }, None, sampler)
    }

    fn hsa_ext_sampler_create_v2(agent: u64, description: Option<&Description>, sampler: Out<u64>) {
        create(agent, *given(description)?, None, sampler)
    }

    fn hsa_ext_sampler_create_v3(agent: u64, description: Option<&DescriptionWithLevels>, sampler: Out<u64>) {
        let &DescriptionWithLevels { plain, filter: number, bias, least, most } = given(description)?;
        valid(least <= most)?;
        create(agent, plain, Some(LevelChoice { filter: filter(number)?, bias, least, most }), sampler)
    }

    fn hsa_ext_sampler_destroy(agent: u64, sampler: u64) {
        gpu_with_images(agent)?;
        SAMPLERS.remove(sampler).map(drop)
    }
}
