//! The agents: the host, and the GPUs.

use super::{
    client::{self, Caller},
    convert::*,
    isa,
    system::{self, machine, runtime},
};
use std::{
    ffi::c_void,
    sync::Once,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};
use wavesmith_devices::machine::Gpu;
use wavesmith_isa::{Features, Generation, REALTIME_MEGAHERTZ};
use wavesmith_runtime::{
    AgentInfo, Chip, Profile,
    abi::{LARGE_MACHINE_MODEL, agent_info::*, device_type, profile, queue_type, rounding},
    timestamp,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Host,
    Gpu(Gpu),
}

const AGENT_HANDLES: u64 = 0xa000;

pub const MIN_QUEUE_PACKETS: u32 = 64;
pub const MAX_FBARRIERS: u32 = 32;

/// Nominal sizes, by level.
const CACHES: [(&str, u32); 2] = [("L1", 16 << 10), ("L2", 1 << 20)];
const CACHE_HANDLES: u64 = 0xc0;

impl Role {
    /// The host first.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let gpus = machine().map_or(&[][..], |machine| &machine.gpus);
        [Self::Host]
            .into_iter()
            .chain(gpus.iter().copied().map(Self::Gpu))
    }

    pub fn of(handle: u64) -> Result<Self> {
        let role = Self::all().find(|role| role.handle() == handle);
        role.ok_or(Status::INVALID_AGENT)
    }

    pub fn node(self) -> u32 {
        match self {
            Self::Host => 0,
            Self::Gpu(gpu) => gpu.node(),
        }
    }

    pub fn handle(self) -> u64 {
        AGENT_HANDLES + u64::from(self.node())
    }

    pub fn is_gpu(self) -> bool {
        self != Self::Host
    }
}

/// A list of agents, in which none comes twice.
pub unsafe fn check_agents(agents: *const u64, count: u32) -> Result {
    let agents = list(agents, count)?;
    agents
        .iter()
        .try_for_each(|&agent| Role::of(agent).map(drop))?;
    valid((1..agents.len()).all(|index| !agents[..index].contains(&agents[index])))
}

pub fn profile_of(info: &AgentInfo) -> u32 {
    match info.profile {
        Profile::Base => profile::BASE,
        Profile::Full => profile::FULL,
    }
}

/// Floating-point exceptions are neither trapped nor recorded.
pub fn put_exception_policies(profile: u32, mask: Out<u16>) -> Result {
    valid(profile <= profile::FULL)?;
    put(mask, 0)
}

pub fn name(text: &str) -> Info {
    let mut bytes = [0u8; 64];
    let length = text.len().min(bytes.len() - 1);
    bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
    Info::list(&bytes)
}

fn describe(role: Role, info: &AgentInfo, attribute: u32) -> Option<Info> {
    /// Clients write to these to flush the host's writes, which needs nothing here.
    static FLUSH_REGISTERS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];
    let (is_device, chip) = (role.is_gpu(), Chip::for_hsa(info.target));
    let gpu = match role {
        Role::Host => None,
        Role::Gpu(gpu) => Some(gpu),
    };
    let either = |device, host| if is_device { device } else { host };
    let device_only = |value| number(either(value, 0));
    Some(match attribute {
        NAME | PRODUCT_NAME if !is_device => name("Wavesmith host"),
        NAME => name(info.target.processor.name),
        PRODUCT_NAME => name(&format!(
            "Wavesmith {} ({})",
            info.target.processor.name, info.name
        )),
        VENDOR_NAME => name(if is_device { "AMD" } else { "CPU" }),
        UUID => Info::text(gpu.map_or("CPU-XX".into(), Gpu::uuid)),
        NODE | DRIVER_NODE_ID => number(role.node()),
        DRIVER_UID => number(gpu.map_or(0, Gpu::driver_id)),
        BDFID => number(gpu.map_or(0, Gpu::pci_location)),
        DEVICE => number(either(device_type::GPU, device_type::CPU)),
        PROFILE => number(either(profile_of(info), profile::FULL)),
        MACHINE_MODEL => number(LARGE_MACHINE_MODEL),
        ROUNDING_MODE => number(rounding::NEAR),
        BASE_ROUNDING_MODES => number(rounding::NEAR | rounding::ZERO),
        VERSION_MAJOR => Info::of(system::VERSION[0]),
        VERSION_MINOR => Info::of(system::VERSION[1]),
        // HIP takes the alignment of `hipMallocPitch` from the image extension. So every GPU lists it,
        // and one without images has room for none, as AMD's MI300 does.
        EXTENSIONS => system::extensions(is_device),
        ISA => Info::of(if is_device { isa::own(info) } else { 0 }),
        FAST_F16 => boolean(is_device && info.target.has(Features::HALF_MODE)),
        // They need global wave sync, which the kernel driver offers only from GCN5 on.
        COOPERATIVE_QUEUES => boolean(is_device && info.target.generation() >= Generation::Gfx9),
        SVM_DIRECT_HOST_ACCESS => boolean(!is_device),
        NEAREST_CPU => Info::of(Role::Host.handle()),

        FEATURE | NUM_SHADER_ENGINES | NUM_SHADER_ARRAYS_PER_SE | NUM_XCC => device_only(1),
        WAVEFRONT_SIZE => device_only(info.target.wave_lanes),
        WORKGROUP_MAX_DIM => Info::of([either(info.max_group_items, 0) as u16; 3]),
        WORKGROUP_MAX_SIZE => device_only(info.max_group_items),
        GRID_MAX_DIM => Info::of([either(u32::MAX, 0); 3]),
        GRID_MAX_SIZE => device_only(u32::MAX),
        FBARRIER_MAX_SIZE => device_only(MAX_FBARRIERS),
        QUEUES_MAX => device_only(128),
        QUEUE_MIN_SIZE => device_only(MIN_QUEUE_PACKETS),
        QUEUE_MAX_SIZE => device_only(info.max_queue_packets),
        QUEUE_TYPE => number(queue_type::MULTI),
        COMPUTE_UNIT_COUNT | COOPERATIVE_COMPUTE_UNIT_COUNT => {
            number(either(info.chip_compute_units, info.compute_units))
        }
        MAX_WAVES_PER_CU => device_only(chip.waves_per_unit()),
        NUM_SIMDS_PER_CU => device_only(chip.simds_per_unit),
        NUM_SDMA_ENG => device_only(2),

        CACHE_SIZE => Info::of([CACHES[0].1, CACHES[1].1, 0, 0]),
        CACHELINE_SIZE => number(64),
        // In MHz, which is the rate of `s_memtime`.
        MAX_CLOCK_FREQUENCY | MEMORY_MAX_FREQUENCY => number(1000),
        TIMESTAMP_FREQUENCY if is_device => Info::of(u64::from(REALTIME_MEGAHERTZ) * 1_000_000),
        TIMESTAMP_FREQUENCY => Info::of(system::TICKS_PER_SECOND),
        MEMORY_WIDTH => device_only(256),
        MEMORY_AVAIL => Info::of(super::memory::free_bytes(role).ok()?),
        MEMORY_PROPERTIES | AQL_EXTENSIONS => Info::of([0u8; 8]),
        SCRATCH_LIMIT_MAX => Info::of(MOST_SCRATCH_BYTES),
        SCRATCH_LIMIT_CURRENT => Info::of(SCRATCH_LIMIT.load(Relaxed)),
        // The GPU's, the processor's and the system's clock are all one.
        CLOCK_COUNTERS => {
            let now = timestamp();
            Info::of([now, now, now, system::TICKS_PER_SECOND])
        }
        HDP_FLUSH => Info::of(
            FLUSH_REGISTERS
                .each_ref()
                .map(|register| register.as_ptr() as usize),
        ),
        CHIP_ID
        | MAX_ADDRESS_WATCH_POINTS
        | DOMAIN
        | ASIC_REVISION
        | ASIC_FAMILY_ID
        | UCODE_VERSION
        | SDMA_UCODE_VERSION
        | NUM_SDMA_XGMI_ENG
        | IOMMU_SUPPORT => number(0),
        _ => return super::image_shape::limit(role, info.target, attribute),
    })
}

/// Memory is coherent whichever type is set.
static COHERENCY_TYPE: AtomicU32 = AtomicU32::new(0);

/// Above the limit, AMD's runtime frees a kernel's scratch memory at its end. Here that always happens.
static SCRATCH_LIMIT: AtomicU64 = AtomicU64::new(MOST_SCRATCH_BYTES);
const MOST_SCRATCH_BYTES: u64 = 4 << 30;

entry_points! {
    fn hsa_iterate_agents(visitor: Visitor, data: UserData) {
        static ONCE: Once = Once::new();
        let gpu = isa::own_target(runtime()?.info());
        let caller = Caller::holding(given(visitor)? as usize);
        if caller.is_hip_without(gpu) {
            caller.refuse(gpu);
        }
        ONCE.call_once(|| client::complain_of_missing_code(gpu));
        visit_handles(Role::all().map(Role::handle), visitor, data)
    }

    fn hsa_agent_get_info(agent: u64, attribute: u32, value: *mut c_void) {
        put_info(value, describe(Role::of(agent)?, runtime()?.info(), attribute))
    }

    fn hsa_agent_get_exception_policies(agent: u64, profile: u32, mask: Out<u16>) {
        Role::of(agent)?;
        put_exception_policies(profile, mask)
    }

    fn hsa_agent_extension_supported(extension: u16, agent: u64, major: u16, minor: u16, result: Out<bool>) {
        system::put_support(Role::of(agent)?.is_gpu(), extension, major, minor, result)
    }

    fn hsa_agent_major_extension_supported(
        extension: u16, agent: u64, major: u16, minor: Out<u16>, result: Out<bool>,
    ) {
        system::put_major_support(Role::of(agent)?.is_gpu(), extension, major, minor, result)
    }

    fn hsa_agent_iterate_caches(agent: u64, visitor: Visitor, data: UserData) {
        Role::of(agent)?;
        visit_handles((CACHE_HANDLES..).take(CACHES.len()), visitor, data)
    }

    fn hsa_cache_get_info(cache: u64, attribute: u32, value: *mut c_void) {
        let index = cache.wrapping_sub(CACHE_HANDLES) as usize;
        let &(name, bytes) = CACHES.get(index).ok_or(Status::INVALID_CACHE)?;
        let answers = [number(name.len() as u32), Info::text(name), Info::of(index as u8 + 1), number(bytes)];
        put_info(value, answers.into_iter().nth(attribute as usize))
    }

    fn hsa_amd_coherency_get_type(agent: u64, kind: Out<u32>) {
        require(Role::of(agent)?.is_gpu(), Status::INVALID_AGENT)?;
        put(kind, COHERENCY_TYPE.load(Relaxed))
    }

    fn hsa_amd_coherency_set_type(agent: u64, kind: u32) {
        require(Role::of(agent)?.is_gpu(), Status::INVALID_AGENT)?;
        valid(kind <= 1).map(|()| COHERENCY_TYPE.store(kind, Relaxed))
    }

    fn hsa_amd_agent_set_async_scratch_limit(agent: u64, bytes: u64) {
        require(Role::of(agent)?.is_gpu(), Status::INVALID_AGENT)?;
        valid(bytes <= MOST_SCRATCH_BYTES).map(|()| SCRATCH_LIMIT.store(bytes, Relaxed))
    }

    fn hsa_amd_profiling_convert_tick_to_system_domain(agent: u64, tick: u64, system_tick: Out<u64>) {
        Role::of(agent)?;
        put(system_tick, tick)
    }
}
