use crate::{
    Context, Error, Info, Result,
    handle::{self, Handle, Object, object},
    require,
};
use opencl_sys::*;
use std::sync::Arc;
use wavesmith_runtime::Buffer;
use wavesmith_runtime::images::{self, Addressing, Filter};

pub struct Sampler {
    handle: Handle,
    context: Arc<Context>,
    is_normalized: cl_bool,
    addressing: cl_addressing_mode,
    filter: cl_filter_mode,
    pub(crate) descriptor: Buffer,
}
object!(Sampler, CL_INVALID_SAMPLER);

impl Sampler {
    pub fn new(
        context: Arc<Context>,
        is_normalized: cl_bool,
        addressing: cl_addressing_mode,
        filter: cl_filter_mode,
    ) -> Result<Arc<Self>> {
        require(context.device.has_images(), CL_INVALID_OPERATION)?;
        let mode = match addressing {
            CL_ADDRESS_NONE | CL_ADDRESS_CLAMP_TO_EDGE => Addressing::Edge,
            CL_ADDRESS_CLAMP => Addressing::Border,
            CL_ADDRESS_REPEAT => Addressing::Repeat,
            CL_ADDRESS_MIRRORED_REPEAT => Addressing::Mirror,
            _ => return Err(Error(CL_INVALID_VALUE)),
        };
        let sampler = images::Sampler {
            is_normalized: is_normalized != CL_FALSE,
            filter: match filter {
                CL_FILTER_NEAREST => Filter::Nearest,
                CL_FILTER_LINEAR => Filter::Linear,
                _ => return Err(Error(CL_INVALID_VALUE)),
            },
            addressing: [mode; 3],
            levels: None,
        };
        let descriptor = context.agent().create_sampler(sampler);
        let descriptor = descriptor.map_err(|_| Error(CL_OUT_OF_RESOURCES))?;
        Ok(handle::create(|handle| Self {
            handle,
            context,
            is_normalized,
            addressing,
            filter,
            descriptor,
        }))
    }

    pub fn info(&self, name: cl_sampler_info) -> Result<Info> {
        Ok(match name {
            CL_SAMPLER_REFERENCE_COUNT => Info::of(self.handle.references()),
            CL_SAMPLER_CONTEXT => Info::of(self.context.address()),
            CL_SAMPLER_NORMALIZED_COORDS => Info::of(self.is_normalized),
            CL_SAMPLER_ADDRESSING_MODE => Info::of(self.addressing),
            CL_SAMPLER_FILTER_MODE => Info::of(self.filter),
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}
