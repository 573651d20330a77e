//! What the program has allocated, and what it has opened to kernels of its own memory.

use super::{
    agent::{Role, check_agents},
    convert::*,
    pool::Pool,
    system::{machine, runtime},
    virtual_memory,
};
use parking_lot::Mutex;
use std::{
    collections::BTreeMap,
    ffi::c_void,
    ptr::NonNull,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};
use wavesmith_devices::machine::MOST_GPUS;
use wavesmith_runtime::{Buffer, Error, Profile, host::ALIAS};

type FreeCallback = unsafe extern "C" fn(u64, UserData);

/// `hsa_amd_pointer_type_t`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Allocated = 1,
    Locked = 2,
    OtherProcess = 4,
    Reserved = 5,
    Mapped = 6,
}

struct Allocation {
    origin: Origin,
    _claim: Option<Claim>,
    buffer: Buffer,
    agent_base: u64,
    pool: Pool,
    user_data: UserData,
    on_free: Vec<(u64, FreeCallback, UserData)>,
}

/// By the address that the host knows.
static ALLOCATED: Mutex<BTreeMap<u64, Allocation>> = Mutex::new(BTreeMap::new());
/// The same memory can be locked many times over.
static LOCKED: Mutex<BTreeMap<u64, Vec<Allocation>>> = Mutex::new(BTreeMap::new());

pub fn clear() {
    ALLOCATED.lock().clear();
    LOCKED.lock().clear();
}

/// The bytes that each agent's pools have given out, by its node.
static IN_USE: [AtomicU64; MOST_GPUS as usize + 1] = [const { AtomicU64::new(0) }; _];

pub fn free_bytes(owner: Role) -> Result<u64> {
    let in_use = IN_USE[owner.node() as usize].load(Relaxed);
    Ok(Pool::first_of(owner)
        .bytes(machine()?)
        .saturating_sub(in_use))
}

/// Counts some bytes as in use, for as long as it lives.
pub struct Claim(&'static AtomicU64, u64);

impl Claim {
    /// A GPU gives out no more than it reports. Programs that keep a pool of buffers rely on that
    /// refusal to empty it. How much the host has is up to the system.
    pub fn new(pool: Pool, bytes: usize) -> Result<Self> {
        let (machine, bytes) = (machine()?, bytes as u64);
        let limit = pool.owner().is_gpu().then_some(machine.memory_bytes);
        let in_use = &IN_USE[pool.owner().node() as usize];
        let grow = |sum: u64| {
            sum.checked_add(bytes)
                .filter(|&sum| limit.is_none_or(|limit| sum <= limit))
        };
        in_use
            .try_update(Relaxed, Relaxed, grow)
            .or(Err(Status::OUT_OF_RESOURCES))?;
        Ok(Self(in_use, bytes))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

/// What this process has allocated at exactly that address.
pub fn allocation_at(address: u64) -> Option<(Buffer, Pool)> {
    let allocated = ALLOCATED.lock();
    let own = allocated
        .get(&address)
        .filter(|it| it.origin == Origin::Allocated)?;
    Some((own.buffer.clone(), own.pool))
}

/// Returns its address.
pub fn publish(buffer: Buffer, pool: Pool, origin: Origin, claim: Option<Claim>) -> u64 {
    let address = buffer.address();
    let allocation = Allocation {
        _claim: claim,
        ..Allocation::new(buffer, pool, origin)
    };
    ALLOCATED.lock().insert(address, allocation);
    address
}

pub fn free(address: u64, origin: Origin) -> Result {
    let is_its_kind = |_: &u64, allocation: &mut Allocation| allocation.origin == origin;
    let removed = ALLOCATED
        .lock()
        .extract_if(address..=address, is_its_kind)
        .next();
    let (_, allocation) = removed.ok_or(Status::INVALID_ALLOCATION)?;
    for &(address, callback, data) in &allocation.on_free {
        // SAFETY: the program gave the callback for this.
        unsafe { callback(address, data) };
    }
    Ok(())
}

/// The allocation that `address` lies in, which must then hold all `bytes`.
pub fn holder(address: u64, bytes: usize) -> Result<Option<Buffer>> {
    let buffer = with_allocation(address, |_, allocation| allocation.buffer.clone());
    let room = |buffer: &Buffer| buffer.len() - (address - buffer.address()) as usize;
    valid(address != 0 && buffer.as_ref().is_none_or(|buffer| bytes <= room(buffer)))?;
    Ok(buffer)
}

impl Allocation {
    fn new(buffer: Buffer, pool: Pool, origin: Origin) -> Self {
        Self {
            origin,
            _claim: None,
            agent_base: buffer.address(),
            buffer,
            pool,
            user_data: UserData(0),
            on_free: Vec::new(),
        }
    }

    fn holds(&self, start: u64, address: u64) -> bool {
        address - start < self.buffer.len() as u64
    }
}

fn with_allocation<T>(address: u64, act: impl FnOnce(u64, &mut Allocation) -> T) -> Option<T> {
    let mut allocated = ALLOCATED.lock();
    let (&start, allocation) = allocated.range_mut(..=address).next_back()?;
    allocation
        .holds(start, address)
        .then(|| act(start, allocation))
}

fn with_lock<T>(address: u64, act: impl FnOnce(u64, &mut Allocation) -> T) -> Option<T> {
    let mut locked = LOCKED.lock();
    let below = locked.range_mut(..=address).rev();
    let mut locks =
        below.flat_map(|(&start, locks)| locks.iter_mut().map(move |lock| (start, lock)));
    let (start, lock) = locks.find(|(start, lock)| lock.holds(*start, address))?;
    Some(act(start, lock))
}

fn allocate(pool: Pool, bytes: usize, address: Out<u64>) -> Result {
    let (agent, address) = (runtime()?, given(address)?);
    valid(bytes > 0)?;
    let fits = pool.can_allocate() && bytes as u64 <= pool.bytes(machine()?);
    require(fits, Status::INVALID_ALLOCATION)?;
    let bytes = bytes.next_multiple_of(agent.info().allocation_granule());
    let claim = Claim::new(pool, bytes)?;
    // Programs probe for how much there is, so running out is not worth a message.
    let buffer = agent
        .allocate_unset(pool.placement(agent.info()), bytes)
        .map_err(|error| match error {
            Error::OutOfMemory(_) => Status::OUT_OF_RESOURCES,
            other => reported(other),
        })?;
    address.write(publish(buffer, pool, Origin::Allocated, Some(claim)));
    Ok(())
}

/// Returns the address that kernels use.
unsafe fn lock(start: *mut u8, bytes: usize, pool: Pool) -> Result<u64> {
    let memory = NonNull::slice_from_raw_parts(given(NonNull::new(start))?, bytes);
    valid(bytes > 0 && (start as usize).checked_add(bytes).is_some())?;
    let agent = runtime()?;
    let mut lock = Allocation::new(
        agent.register(memory).map_err(reported)?,
        pool,
        Origin::Locked,
    );
    let is_own_memory = with_allocation(start as u64, |_, _| ()).is_none();
    if is_own_memory && agent.info().has_aliases {
        lock.agent_base ^= ALIAS;
    }
    let address = lock.agent_base;
    LOCKED.lock().entry(start as u64).or_default().push(lock);
    Ok(address)
}

/// The address by which the heap knows some memory.
pub fn without_alias(address: u64) -> u64 {
    let is_alias = with_lock(address ^ ALIAS, |start, lock| {
        lock.agent_base == start ^ ALIAS
    });
    if is_alias == Some(true) {
        address ^ ALIAS
    } else {
        address
    }
}

fn unlock(start: u64) -> Result {
    let mut locked = LOCKED.lock();
    let locks = given(locked.get_mut(&start))?;
    // Which of them the caller means is unknown, so the longest stays.
    locks.sort_by_key(|lock| std::cmp::Reverse(lock.buffer.len()));
    locks.pop();
    if locks.is_empty() {
        locked.remove(&start);
    }
    Ok(())
}

/// `hsa_amd_pointer_info_t`. Older programs have a shorter one, and say so in `size`.
#[repr(C)]
#[derive(Default)]
struct PointerInfo {
    size: u32,
    kind: u32,
    agent_base: u64,
    host_base: u64,
    bytes: usize,
    user_data: usize,
    owner: u64,
    flags: u32,
    is_registered: bool,
}

fn describe(address: u64) -> Result<PointerInfo> {
    let (agent, address) = (runtime()?.info(), without_alias(address));
    let in_pool = |origin: Origin, start, bytes, pool: Pool| PointerInfo {
        kind: origin as u32,
        agent_base: start,
        host_base: if pool.is_open_to_host(agent) {
            start
        } else {
            0
        },
        bytes,
        owner: pool.owner().handle(),
        flags: pool.flags(),
        is_registered: true,
        ..Default::default()
    };
    let info = |start, allocation: &mut Allocation| PointerInfo {
        agent_base: allocation.agent_base,
        user_data: allocation.user_data.0,
        ..in_pool(
            allocation.origin,
            start,
            allocation.buffer.len(),
            allocation.pool,
        )
    };
    let in_virtual_memory = |(start, bytes, pool): (_, _, Option<Pool>)| match pool {
        Some(pool) => in_pool(Origin::Mapped, start, bytes, pool),
        None => PointerInfo {
            kind: Origin::Reserved as u32,
            agent_base: start,
            bytes,
            ..Default::default()
        },
    };
    Ok(with_allocation(address, info)
        .or_else(|| with_lock(address, info))
        .or_else(|| virtual_memory::describe(address).map(in_virtual_memory))
        .unwrap_or_default())
}

entry_points! {
    fn hsa_memory_allocate(region: u64, bytes: usize, address: Out<u64>) {
        allocate(Pool::of_region(region)?, bytes, address)
    }

    fn hsa_amd_memory_pool_allocate(pool: u64, bytes: usize, _flags: u32, address: Out<u64>) {
        allocate(Pool::of(pool)?, bytes, address)
    }

    fn hsa_memory_free | hsa_amd_memory_pool_free(address: u64) {
        if address == 0 { Ok(()) } else { free(address, Origin::Allocated) }
    }

    fn hsa_memory_register(start: *mut u8, bytes: usize) {
        match start.is_null() {
            true => Ok(()),
            false => lock(start, bytes, Pool::HOST_FINE).map(drop),
        }
    }

    fn hsa_memory_deregister(start: u64, _bytes: usize) {
        // The specification gives it no way to fail.
        unlock(start).or(Ok(()))
    }

    fn hsa_amd_memory_lock(start: *mut u8, bytes: usize, agents: *const u64, count: u32, address: Out<u64>) {
        check_agents(agents, count)?;
        given(address)?.write(lock(start, bytes, Pool::HOST_COARSE)?);
        Ok(())
    }

    fn hsa_amd_memory_lock_to_pool(
        start: *mut u8, bytes: usize, agents: *const u64, count: u32, pool: u64, _flags: u32, address: Out<u64>,
    ) {
        check_agents(agents, count)?;
        let pool = Pool::of(pool)?;
        require(pool.owner() == Role::Host, Status::INVALID_MEMORY_POOL)?;
        given(address)?.write(lock(start, bytes, pool)?);
        Ok(())
    }

    fn hsa_amd_memory_unlock(start: u64) {
        if start == 0 { Ok(()) } else { unlock(start) }
    }

    // Every agent that can reach some memory always may.
    fn hsa_memory_assign_agent(address: u64, agent: u64, access: u32) {
        Role::of(agent)?;
        valid(address != 0 && (1..=3).contains(&access))
    }

    fn hsa_amd_agents_allow_access(count: u32, agents: *const u64, _flags: *const u32, address: u64) {
        valid(count > 0 && address != 0)?;
        list(agents, count)?.iter().try_for_each(|&agent| Role::of(agent).map(drop))?;
        valid(describe(address)?.bytes > 0 || runtime()?.info().profile == Profile::Full)
    }

    fn hsa_amd_pointer_info(
        address: u64, place: *mut u32, allocate: Option<unsafe extern "C" fn(usize) -> *mut c_void>,
        count: Out<u32>, agents: Out<*mut c_void>,
    ) {
        let room = *given(place.as_ref().filter(|&&room| room > 0 && address != 0))?;
        let info = PointerInfo { size: room.min(size_of::<PointerInfo>() as u32), ..describe(address)? };
        place.cast::<u8>().copy_from((&raw const info).cast(), info.size as usize);
        if let (Some(allocate), Some(count), Some(agents)) = (allocate, count, agents) {
            let reaches = |role: &Role| info.is_registered && (role.is_gpu() || info.host_base != 0);
            let reaching: Vec<_> = Role::all().filter(reaches).map(Role::handle).collect();
            count.write(reaching.len() as u32);
            let list = *agents.write(allocate(size_of::<u64>() * reaching.len().max(1)));
            put_info(list, Some(Info::list(&reaching))).or(Err(Status::OUT_OF_RESOURCES))?;
        }
        Ok(())
    }

    fn hsa_amd_pointer_info_set_userdata(address: u64, data: UserData) {
        let set = |_, allocation: &mut Allocation| allocation.user_data = data;
        given(with_allocation(address, set).or_else(|| with_lock(address, set)))
    }

    fn hsa_amd_register_deallocation_callback(address: u64, callback: Option<FreeCallback>, data: UserData) {
        let callback = given(callback)?;
        let added = with_allocation(address, |_, allocation| allocation.on_free.push((address, callback, data)));
        added.ok_or(Status::INVALID_ALLOCATION)
    }

    fn hsa_amd_deregister_deallocation_callback(address: u64, callback: usize) {
        let removed = with_allocation(address, |_, allocation| {
            allocation.on_free.extract_if(.., |&mut (at, own, _)| (at, own as usize) == (address, callback)).count()
        });
        valid(removed.is_some_and(|count| count > 0))
    }
}
