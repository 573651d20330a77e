//! The kinds of memory, which the core API calls regions and AMD's extension pools.

use super::{agent::Role, convert::*, system::runtime};
use std::ffi::c_void;
use wavesmith_runtime::{
    AgentInfo, Placement,
    abi::{global_flag::*, memory_info::*, segment},
    host::PADDING,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pool {
    HostFine = 0xb0,
    Kernarg,
    HostCoarse,
    DeviceCoarse,
    DeviceFine,
    Group,
}

use Pool::*;

impl Pool {
    const ALL: [Self; 6] = [
        HostFine,
        Kernarg,
        HostCoarse,
        DeviceCoarse,
        DeviceFine,
        Group,
    ];

    pub fn of(handle: u64) -> Result<Self> {
        let pool = Self::ALL.into_iter().find(|&pool| pool as u64 == handle);
        pool.ok_or(Status::INVALID_MEMORY_POOL)
    }

    pub fn of_region(handle: u64) -> Result<Self> {
        Self::of(handle).or(Err(Status::INVALID_REGION))
    }

    pub fn owner(self) -> Role {
        match self {
            HostFine | Kernarg | HostCoarse => Role::Host,
            DeviceCoarse | DeviceFine | Group => Role::Device,
        }
    }

    /// `None` if programs cannot allocate from it.
    pub fn placement(self) -> Option<Placement> {
        match self {
            Group => None,
            DeviceCoarse => Some(Placement::Device),
            _ => Some(Placement::Shared),
        }
    }

    pub fn flags(self) -> u32 {
        match self {
            HostFine | DeviceFine => FINE_GRAINED,
            Kernarg => FINE_GRAINED | KERNARG,
            HostCoarse | DeviceCoarse => COARSE_GRAINED,
            Group => 0,
        }
    }

    pub fn is_open_to_host(self, info: &AgentInfo) -> bool {
        self != Group && (self != DeviceCoarse || info.memory_bytes.is_none())
    }

    fn describe(self, info: &AgentInfo, attribute: u32) -> Option<Info> {
        let unless_group = |value: u64| Info::of(if self == Group { 0 } else { value });
        Some(match attribute {
            SEGMENT => number(if self == Group {
                segment::GROUP
            } else {
                segment::GLOBAL
            }),
            GLOBAL_FLAGS => number(self.flags()),
            SIZE if self == Group => Info::of(u64::from(info.max_group_bytes)),
            SIZE | REGION_ALLOC_MAX_SIZE | POOL_ALLOC_MAX_SIZE => unless_group(info.usable_bytes()),
            ALLOC_ALLOWED => boolean(self != Group),
            ALLOC_GRANULE => unless_group(info.allocation_granule() as u64),
            ALLOC_ALIGNMENT | ALLOC_RECOMMENDED_GRANULE => unless_group(PADDING as u64),
            ACCESSIBLE_BY_ALL | HOST_ACCESSIBLE => boolean(self.is_open_to_host(info)),
            LOCATION => number((self.owner() == Role::Device).into()),
            BASE => Info::of(0u64),
            BUS_WIDTH | MAX_CLOCK_FREQUENCY => number(0),
            _ => return None,
        })
    }
}

entry_points! {
    fn hsa_agent_iterate_regions(agent: u64, visitor: Visitor, data: UserData) {
        // Programs take the first or the last region of a kind, so each kind comes once.
        let regions: &[Pool] = match Role::of(agent)? {
            Role::Host => &[Kernarg, HostCoarse],
            Role::Device => &[DeviceCoarse, Group, Kernarg],
        };
        visit_handles(regions.iter().map(|&region| region as u64), visitor, data)
    }

    fn hsa_region_get_info(region: u64, attribute: u32, value: *mut c_void) {
        put_info(value, Pool::of_region(region)?.describe(runtime()?.info(), attribute))
    }

    fn hsa_amd_agent_iterate_memory_pools(agent: u64, visitor: Visitor, data: UserData) {
        let role = Role::of(agent)?;
        let own = Pool::ALL.into_iter().filter(|pool| pool.owner() == role);
        visit_handles(own.map(|pool| pool as u64), visitor, data)
    }

    fn hsa_amd_memory_pool_get_info(pool: u64, attribute: u32, value: *mut c_void) {
        put_info(value, Pool::of(pool)?.describe(runtime()?.info(), attribute))
    }

    fn hsa_amd_agent_memory_pool_get_info(agent: u64, pool: u64, attribute: u32, value: *mut c_void) {
        // `hsa_amd_memory_pool_link_info_t`: a coherent PCIe link with 32-bit and 64-bit atomics.
        const LINK: [u32; 7] = [0, 0, 0, 0, u32::from_le_bytes([1, 1, 1, 0]), 2, 20];
        let (role, pool) = (Role::of(agent)?, Pool::of(pool)?);
        let is_allowed = role == Role::Device || pool.is_open_to_host(runtime()?.info());
        let hops = u32::from(is_allowed && role != pool.owner());
        let answers = [number(is_allowed.into()), number(hops), Info::list(&[LINK][..hops as usize])];
        put_info(value, answers.into_iter().nth(attribute as usize))
    }

    fn hsa_amd_memory_pool_can_migrate(from: u64, to: u64, result: Out<bool>) {
        Pool::of(from).and(Pool::of(to))?;
        put(result, false)
    }
}
