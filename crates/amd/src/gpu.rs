//! Finding a GPU, and what it says about itself.

use crate::rocr::{Rocr, attribute, call, collect};
use std::{ffi::CStr, sync::atomic::Ordering::Relaxed};
use wavesmith_hsaco::Version;
use wavesmith_isa::Target;
use wavesmith_runtime::{
    AgentInfo, AmdQueue, Error, Pod, Profile,
    abi::{
        agent_info::*, device_type, global_flag, isa_info, memory_info, profile, segment,
        system_info,
    },
};

/// The most that ROCr's `GpuAgent::QueueCreate` allows.
const MAX_PRIVATE_BYTES: u32 = 262_128;

#[derive(Clone, Copy)]
pub struct Gpu {
    pub rocr: &'static Rocr,
    pub agent: u64,
    pub host: u64,
    pub target: Target,
    pub ticks_per_second: u64,
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes)
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

impl Rocr {
    pub fn system_info(&self, name: u32) -> Result<u64, Error> {
        // SAFETY: the place has room for any attribute.
        attribute(|place| unsafe { call!(self, hsa_system_get_info(name, place)) })
    }

    pub fn agent_info<T: Pod>(&self, agent: u64, name: u32) -> Result<T, Error> {
        // SAFETY: ROCr gave out the handle, and the place has room for any attribute.
        attribute(|place| unsafe { call!(self, hsa_agent_get_info(agent, name, place)) })
    }

    fn pool_info<T: Pod>(&self, pool: u64, name: u32) -> Result<T, Error> {
        // SAFETY: as above.
        attribute(|place| unsafe { call!(self, hsa_amd_memory_pool_get_info(pool, name, place)) })
    }

    fn isa_name(&self, agent: u64) -> Result<String, Error> {
        // SAFETY: as above, and the visitor gets its own data.
        let isas = collect(|visit, data| unsafe {
            call!(self, hsa_agent_iterate_isas(agent, visit, data))
        })?;
        // Any others are generic targets.
        let Some(&isa) = isas.first() else {
            return Ok(String::new());
        };
        // SAFETY: as above; a target's name is far shorter than the room.
        let name = attribute(|place| unsafe {
            call!(self, hsa_isa_get_info_alt(isa, isa_info::NAME, place))
        });
        name.map(|name: [u8; 128]| text(&name))
    }
}

impl Gpu {
    pub fn find(rocr: &'static Rocr, wanted: Target) -> Result<Self, Error> {
        // SAFETY: it takes nothing, and counts its calls.
        unsafe { call!(rocr, hsa_init()) }.map_err(|error| {
            Error::Device(format!(
                "AMD's HSA runtime does not start; it needs a GPU that it supports, the amdgpu driver and access to /dev/kfd ({error})"
            ))
        })?;
        // SAFETY: the visitor gets its own data.
        let agents =
            collect(|visit, data| unsafe { call!(rocr, hsa_iterate_agents(visit, data)) })?;
        let of_type = |kind: u32| {
            agents
                .iter()
                .filter(move |&&agent| rocr.agent_info(agent, DEVICE) == Ok(kind))
        };
        let host = of_type(device_type::CPU).next();
        let &host = host.ok_or_else(|| Error::Device("AMD's HSA runtime lists no CPU".into()))?;
        let mut others = Vec::new();
        for &agent in of_type(device_type::GPU) {
            let name = rocr.isa_name(agent)?;
            match Version::parse_target_id(&name) {
                Ok(target) if wanted.is_compatible_with(target) => {
                    let ticks_per_second =
                        rocr.system_info(system_info::TIMESTAMP_FREQUENCY)?.max(1);
                    return Ok(Self {
                        rocr,
                        agent,
                        host,
                        target,
                        ticks_per_second,
                    });
                }
                Ok(target) => others.push(target.to_string()),
                Err(_) => others.push(name),
            }
        }
        let others = if others.is_empty() {
            "none".to_owned()
        } else {
            others.join(", ")
        };
        Err(Error::Device(format!(
            "no AMD GPU here runs {wanted}; the system has {others}"
        )))
    }

    /// An agent's first pool of a segment that has all these flags, and its size.
    pub fn pool(
        self,
        owner: u64,
        of_segment: u32,
        flags: u32,
    ) -> Result<Option<(u64, u64)>, Error> {
        let rocr = self.rocr;
        // SAFETY: ROCr gave out the handle, and the visitor gets its own data.
        let pools = collect(|visit, data| unsafe {
            call!(rocr, hsa_amd_agent_iterate_memory_pools(owner, visit, data))
        })?;
        for pool in pools {
            let has_flags = || {
                rocr.pool_info(pool, memory_info::GLOBAL_FLAGS)
                    .is_ok_and(|own: u32| own & flags == flags)
            };
            if rocr.pool_info::<u32>(pool, memory_info::SEGMENT)? == of_segment
                && (flags == 0 || has_flags())
            {
                return Ok(Some((pool, rocr.pool_info(pool, memory_info::SIZE)?)));
            }
        }
        Ok(None)
    }

    /// An APU may have no memory of its own.
    pub fn local_pool(self) -> Result<Option<(u64, u64)>, Error> {
        self.pool(self.agent, segment::GLOBAL, global_flag::COARSE_GRAINED)
    }

    /// Whether the bus to the host's memory carries 32-bit and 64-bit atomics.
    fn has_atomic_link(self) -> Result<bool, Error> {
        const LINK_INFO: u32 = 2;
        let Some((pool, _)) = self.pool(self.host, segment::GLOBAL, global_flag::FINE_GRAINED)?
        else {
            return Ok(false);
        };
        // SAFETY: ROCr gave out both handles, and lists one hop at most, which fits the place.
        let link: [[u8; 4]; 7] = attribute(|place| unsafe {
            call!(
                self.rocr,
                hsa_amd_agent_memory_pool_get_info(self.agent, pool, LINK_INFO, place)
            )
        })?;
        // In `hsa_amd_memory_pool_link_info_t`, the two flags follow four numbers.
        Ok(link[4][..2] == [1, 1])
    }

    pub fn describe(self, queue: &AmdQueue) -> Result<AgentInfo, Error> {
        let number = |name| self.rocr.agent_info::<u32>(self.agent, name);
        let is_full_profile = number(PROFILE)? == profile::FULL;
        let lds = self.pool(self.agent, segment::GROUP, 0)?;
        Ok(AgentInfo {
            name: text(&self.rocr.agent_info::<[u8; 64]>(self.agent, PRODUCT_NAME)?),
            target: self.target,
            profile: if is_full_profile {
                Profile::Full
            } else {
                Profile::Base
            },
            compute_units: number(COMPUTE_UNIT_COUNT)?,
            chip_compute_units: number(COMPUTE_UNIT_COUNT)?,
            memory_bytes: self.local_pool()?.map(|(_, bytes)| bytes),
            has_aliases: false,
            forgives: true,
            has_guards: false,
            has_host_atomics: is_full_profile || self.has_atomic_link()?,
            max_group_items: number(WORKGROUP_MAX_SIZE)?,
            max_group_bytes: lds.map_or(0, |(_, bytes)| bytes as u32),
            max_private_bytes: MAX_PRIVATE_BYTES,
            max_queue_packets: number(QUEUE_MAX_SIZE)?,
            shared_aperture: u64::from(queue.shared_aperture_high.load(Relaxed)) << 32,
            private_aperture: u64::from(queue.private_aperture_high.load(Relaxed)) << 32,
        })
    }
}
