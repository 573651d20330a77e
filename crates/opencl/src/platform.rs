use crate::{
    Device, Error, Info, Result,
    handle::{self, Handle, Object, object},
    require,
};
use opencl_sys::*;
use std::{borrow::Cow, sync::Arc};
use wavesmith_runtime::Agent;

pub(crate) const NAME: &str = "Wavesmith";
pub(crate) const VERSION: &str = concat!("OpenCL 1.2 Wavesmith ", env!("CARGO_PKG_VERSION"));
pub(crate) const PROFILE: &str = "FULL_PROFILE";

/// Gives the code object to load in place of one that a program has built. The program's binary stays as it is.
pub type Rewrite = fn(&[u8]) -> Cow<'_, [u8]>;

/// A platform with one device.
pub struct Platform {
    handle: Handle,
    device: Arc<Device>,
}
object!(Platform, CL_INVALID_PLATFORM);

impl Platform {
    /// Its device reports `memory_bytes`.
    pub fn new(agent: Agent, memory_bytes: u64, rewrite: Rewrite) -> Arc<Self> {
        handle::create(|handle| Self {
            device: Device::new(agent, memory_bytes, rewrite, handle.address()),
            handle,
        })
    }

    pub fn device(&self, types: cl_device_type) -> Result<&Arc<Device>> {
        let known = CL_DEVICE_TYPE_DEFAULT
            | CL_DEVICE_TYPE_CPU
            | CL_DEVICE_TYPE_GPU
            | CL_DEVICE_TYPE_ACCELERATOR
            | CL_DEVICE_TYPE_CUSTOM;
        require(
            types == CL_DEVICE_TYPE_ALL || (types != 0 && types & !known == 0),
            CL_INVALID_DEVICE_TYPE,
        )?;
        require(
            types & (CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_GPU) != 0,
            CL_DEVICE_NOT_FOUND,
        )?;
        Ok(&self.device)
    }

    /// Checks a context's properties: pairs of a name and a value, then a zero.
    pub fn check_context_properties(&self, properties: &[cl_context_properties]) -> Result {
        let pairs = properties.as_chunks().0;
        for (index, &[name, value]) in pairs.iter().enumerate() {
            require(
                pairs[..index].iter().all(|[other, _]| *other != name),
                CL_INVALID_PROPERTY,
            )?;
            match name {
                CL_CONTEXT_PLATFORM => {
                    require(value as usize == self.address(), CL_INVALID_PLATFORM)?
                }
                CL_CONTEXT_INTEROP_USER_SYNC => {
                    require(matches!(value, 0 | 1), CL_INVALID_PROPERTY)?
                }
                _ => return Err(Error(CL_INVALID_PROPERTY)),
            }
        }
        Ok(())
    }

    pub fn info(&self, name: cl_platform_info) -> Result<Info> {
        Ok(Info::text(match name {
            CL_PLATFORM_PROFILE => PROFILE,
            CL_PLATFORM_VERSION => VERSION,
            CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => NAME,
            CL_PLATFORM_EXTENSIONS => "cl_khr_icd",
            CL_PLATFORM_ICD_SUFFIX_KHR => "WAVESMITH",
            _ => return Err(Error(CL_INVALID_VALUE)),
        }))
    }
}
