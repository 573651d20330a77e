//! The kinds of memory, which the core API calls regions and AMD's extension pools.

use super::{
    agent::Role,
    convert::*,
    system::{machine, runtime},
};
use crate::agent::Machine;
use std::ffi::c_void;
use wavesmith_runtime::{
    AgentInfo, Placement,
    abi::{global_flag::*, memory_info::*, segment},
    host::{PADDING, page_bytes},
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Fine,
    Kernarg,
    Coarse,
    Group,
}

use Kind::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Pool {
    owner: Role,
    kind: Kind,
}

const POOL_HANDLES: u64 = 0xb000;

impl Pool {
    pub const HOST_FINE: Self = Self::of_host(Fine);
    pub const HOST_COARSE: Self = Self::of_host(Coarse);

    const fn of_host(kind: Kind) -> Self {
        let owner = Role::Host;
        Self { owner, kind }
    }

    fn all_of(owner: Role) -> [Self; 3] {
        let kinds = match owner {
            Role::Host => [Fine, Kernarg, Coarse],
            Role::Gpu(_) => [Coarse, Fine, Group],
        };
        kinds.map(|kind| Self { owner, kind })
    }

    pub fn first_of(owner: Role) -> Self {
        Self::all_of(owner)[0]
    }

    pub fn handle(self) -> u64 {
        POOL_HANDLES + 4 * u64::from(self.owner.node()) + self.kind as u64
    }

    pub fn of(handle: u64) -> Result<Self> {
        let mut all = Role::all().flat_map(Self::all_of);
        (all.find(|pool| pool.handle() == handle)).ok_or(Status::INVALID_MEMORY_POOL)
    }

    pub fn of_region(handle: u64) -> Result<Self> {
        Self::of(handle).or(Err(Status::INVALID_REGION))
    }

    pub fn owner(self) -> Role {
        self.owner
    }

    pub fn can_allocate(self) -> bool {
        self.kind != Group
    }

    /// Fine-grained memory must be where the host reaches it, as it does all of the CPU device's.
    pub fn placement(self, info: &AgentInfo) -> Placement {
        match self.owner.is_gpu() && (self.kind == Coarse || info.memory_bytes.is_none()) {
            true => Placement::Device,
            false => Placement::Shared,
        }
    }

    pub fn flags(self) -> u32 {
        match self.kind {
            Fine => FINE_GRAINED,
            Kernarg => FINE_GRAINED | KERNARG,
            Coarse => COARSE_GRAINED,
            Group => 0,
        }
    }

    pub fn is_open_to_host(self, info: &AgentInfo) -> bool {
        self.can_allocate()
            && (self.placement(info) == Placement::Shared || info.memory_bytes.is_none())
    }

    /// The most that one allocation can have.
    pub fn bytes(self, machine: &Machine) -> u64 {
        match (self.kind, self.owner) {
            (Group, _) => machine.agent.info().max_group_bytes.into(),
            (_, Role::Host) => machine.agent.info().usable_bytes(),
            (_, Role::Gpu(_)) => machine.memory_bytes,
        }
    }

    fn describe(self, machine: &Machine, attribute: u32) -> Option<Info> {
        let info = machine.agent.info();
        let unless_group = |value: u64| Info::of(if self.kind == Group { 0 } else { value });
        Some(match attribute {
            SEGMENT if self.kind == Group => number(segment::GROUP),
            SEGMENT => number(segment::GLOBAL),
            GLOBAL_FLAGS => number(self.flags()),
            SIZE => Info::of(self.bytes(machine)),
            REGION_ALLOC_MAX_SIZE | POOL_ALLOC_MAX_SIZE => unless_group(self.bytes(machine)),
            ALLOC_ALLOWED => boolean(self.can_allocate()),
            // HIP takes the steps of virtual memory from these, so they are pages even where an
            // allocation is checked more finely.
            ALLOC_GRANULE | ALLOC_RECOMMENDED_GRANULE => unless_group(page_bytes() as u64),
            ALLOC_ALIGNMENT => unless_group(PADDING as u64),
            ACCESSIBLE_BY_ALL | HOST_ACCESSIBLE => boolean(self.is_open_to_host(info)),
            LOCATION => number(self.owner.is_gpu().into()),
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
            Role::Host => &[Pool::of_host(Kernarg), Pool::HOST_COARSE],
            owner => &[Pool { owner, kind: Coarse }, Pool { owner, kind: Group }, Pool::of_host(Kernarg)],
        };
        visit_handles(regions.iter().map(|region| region.handle()), visitor, data)
    }

    fn hsa_region_get_info(region: u64, attribute: u32, value: *mut c_void) {
        put_info(value, Pool::of_region(region)?.describe(machine()?, attribute))
    }

    fn hsa_amd_agent_iterate_memory_pools(agent: u64, visitor: Visitor, data: UserData) {
        visit_handles(Pool::all_of(Role::of(agent)?).map(Pool::handle), visitor, data)
    }

    fn hsa_amd_memory_pool_get_info(pool: u64, attribute: u32, value: *mut c_void) {
        put_info(value, Pool::of(pool)?.describe(machine()?, attribute))
    }

    fn hsa_amd_agent_memory_pool_get_info(agent: u64, pool: u64, attribute: u32, value: *mut c_void) {
        // `hsa_amd_memory_pool_link_info_t`: a coherent PCIe link with 32-bit and 64-bit atomics.
        const LINK: [u32; 7] = [0, 0, 0, 0, u32::from_le_bytes([1, 1, 1, 0]), 2, 20];
        let (role, pool) = (Role::of(agent)?, Pool::of(pool)?);
        let is_allowed = role.is_gpu() || pool.is_open_to_host(runtime()?.info());
        let hops = u32::from(is_allowed && role != pool.owner());
        let answers = [number(is_allowed.into()), number(hops), Info::list(&[LINK][..hops as usize])];
        put_info(value, answers.into_iter().nth(attribute as usize))
    }

    fn hsa_amd_memory_pool_can_migrate(from: u64, to: u64, result: Out<bool>) {
        Pool::of(from).and(Pool::of(to))?;
        put(result, false)
    }
}
