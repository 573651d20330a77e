//! Queues. A handle is the address of the `hsa_queue_t`.

use super::{
    agent::{MIN_QUEUE_PACKETS, Role},
    convert::*,
    pool::Pool,
    signal::{self, SIGNALS},
    system::runtime,
    table::{Table, or_complain},
};
use parking_lot::Mutex;
use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::*},
};
use wavesmith_runtime::{
    Access, AmdQueue, Buffer, FaultKind, Queue, QueueError, QueueKind, Ring, Slot, Space,
    abi::{FaultEvent, queue_type},
};

enum UserQueue {
    Device {
        queue: Queue,
        /// Kept for those who ask. Where groups run makes no difference here.
        unit_mask: Mutex<Vec<u32>>,
        on_error: Listener,
    },
    /// One whose packets the program itself processes.
    Soft(Buffer),
}

type ErrorCallback = Option<unsafe extern "C" fn(Status, u64, UserData)>;

/// Who hears of a queue's error.
#[derive(Clone, Copy)]
struct Listener {
    gpu: Role,
    callback: ErrorCallback,
    data: UserData,
}

type EventHandler = unsafe extern "C" fn(&FaultEvent, UserData) -> Status;

static QUEUES: Table<UserQueue> = Table::new(Status::INVALID_QUEUE);
static EVENT_HANDLERS: Mutex<Vec<(EventHandler, UserData)>> = Mutex::new(Vec::new());

pub fn clear() {
    QUEUES.clear();
    EVENT_HANDLERS.lock().clear();
}

impl UserQueue {
    #[inline]
    fn ring(&self) -> Ring<'_> {
        match self {
            Self::Device { queue, .. } => queue.ring(),
            Self::Soft(memory) => {
                let queue = memory.as_ptr().cast::<AmdQueue>();
                let count = (memory.len() - size_of::<AmdQueue>()) / size_of::<Slot>();
                // SAFETY: the buffer is shared and aligned, and holds these, which are all atomics.
                unsafe {
                    let slots = std::slice::from_raw_parts(queue.add(1).cast().as_ptr(), count);
                    Ring {
                        queue: queue.as_ref(),
                        slots,
                    }
                }
            }
        }
    }
}

fn find(queue: u64) -> Result<Arc<UserQueue>> {
    valid(queue != 0)?;
    QUEUES.find(queue)
}

/// Says whether a handler took the fault.
unsafe fn raise_memory_fault(error: &QueueError, gpu: Role) -> bool {
    const NOT_PRESENT: u32 = 1;
    const NOT_EXECUTABLE: u32 = 4;
    let QueueError::Kernel(kernel) = error else {
        return false;
    };
    let FaultKind::Memory {
        address,
        access,
        space: Space::Global,
        ..
    } = kernel.fault.kind
    else {
        return false;
    };
    let event = FaultEvent {
        kind: FaultEvent::MEMORY_FAULT,
        agent: gpu.handle(),
        address,
        reasons: if access == Access::Execute {
            NOT_EXECUTABLE
        } else {
            NOT_PRESENT
        },
    };
    let handlers = EVENT_HANDLERS.lock().clone();
    let taken = handlers
        .iter()
        .filter(|(handler, data)| handler(&event, *data) == Status::SUCCESS);
    taken.count() > 0
}

unsafe fn report(
    error: &QueueError,
    queue: u64,
    Listener {
        gpu,
        callback,
        data,
    }: Listener,
) {
    warn(error);
    let was_taken = raise_memory_fault(error, gpu);
    match callback {
        Some(callback) => callback(error.into(), queue, data),
        None if was_taken => {}
        // As in ROCr: the program would otherwise wait for ever on a signal that nothing will touch.
        None => std::process::abort(),
    }
}

/// In a forked child no thread serves the queue whose doorbell this is, so nothing would report.
#[cold]
pub unsafe fn report_unserved(doorbell: u64) {
    for (handle, user) in QUEUES.all() {
        if let UserQueue::Device {
            queue, on_error, ..
        } = &*user
            && queue.doorbell().handle() == doorbell
            && let Some(error) = queue.error()
        {
            report(error, handle, *on_error);
        }
    }
}

#[inline]
fn on_index<T: Default>(
    queue: u64,
    index: fn(&AmdQueue) -> &AtomicU64,
    act: impl FnOnce(&AtomicU64) -> T,
) -> T {
    or_complain(QUEUES.with(queue, |queue| act(index(queue.ring().queue))))
}

fn read_index(queue: &AmdQueue) -> &AtomicU64 {
    &queue.read_index
}

fn write_index(queue: &AmdQueue) -> &AtomicU64 {
    &queue.write_index
}

export!(hsa_queue_load_read_index_scacquire | hsa_queue_load_read_index_acquire | hsa_queue_load_read_index_relaxed,
    (queue: u64) -> u64 { on_index(queue, read_index, |index| index.load(SeqCst)) });

export!(hsa_queue_load_write_index_scacquire | hsa_queue_load_write_index_acquire | hsa_queue_load_write_index_relaxed,
    (queue: u64) -> u64 { on_index(queue, write_index, |index| index.load(SeqCst)) });

export!(hsa_queue_store_read_index_screlease | hsa_queue_store_read_index_release | hsa_queue_store_read_index_relaxed,
    (queue: u64, value: u64) -> () { on_index(queue, read_index, |index| index.store(value, SeqCst)) });

export!(hsa_queue_store_write_index_screlease | hsa_queue_store_write_index_release | hsa_queue_store_write_index_relaxed,
    (queue: u64, value: u64) -> () { on_index(queue, write_index, |index| index.store(value, SeqCst)) });

export!(hsa_queue_add_write_index_scacq_screl | hsa_queue_add_write_index_acq_rel | hsa_queue_add_write_index_scacquire
    | hsa_queue_add_write_index_acquire | hsa_queue_add_write_index_relaxed | hsa_queue_add_write_index_screlease
    | hsa_queue_add_write_index_release,
    (queue: u64, value: u64) -> u64 { on_index(queue, write_index, |index| index.fetch_add(value, SeqCst)) });

export!(hsa_queue_cas_write_index_scacq_screl | hsa_queue_cas_write_index_acq_rel | hsa_queue_cas_write_index_scacquire
| hsa_queue_cas_write_index_acquire | hsa_queue_cas_write_index_relaxed | hsa_queue_cas_write_index_screlease
| hsa_queue_cas_write_index_release,
(queue: u64, expected: u64, new: u64) -> u64 {
    let exchange = |index: &AtomicU64| index.compare_exchange(expected, new, SeqCst, SeqCst);
    // The caller will try again, perhaps until a thread that has no core has had its turn.
    let lost = |seen| {
        std::thread::yield_now();
        seen
    };
    on_index(queue, write_index, |index| exchange(index).unwrap_or_else(lost))
});

entry_points! {
    fn hsa_queue_create(
        agent: u64, packets: u32, kind: u32, callback: ErrorCallback, data: UserData,
        _private_bytes: u32, _group_bytes: u32, handle: Out<u64>,
    ) {
        let (role, handle) = (Role::of(agent)?, given(handle)?);
        valid(packets.is_power_of_two() && kind <= queue_type::COOPERATIVE)?;
        require(role.is_gpu(), Status::INVALID_QUEUE_CREATION)?;
        let address = Arc::new(OnceLock::new());
        let (own_address, listener) = (address.clone(), Listener { gpu: role, callback, data });
        let on_error = Box::new(move |error: &QueueError| report(error, *own_address.wait(), listener));
        let own_kind = if kind == queue_type::COOPERATIVE { QueueKind::Cooperative } else { QueueKind::Ordinary };
        let queue = runtime()?.create_queue_of(own_kind, packets.max(MIN_QUEUE_PACKETS), Some(on_error));
        let queue = queue.map_err(reported)?;
        queue.ring().queue.kind.store(kind, Relaxed);
        signal::publish(queue.doorbell().clone());
        let address = *address.get_or_init(|| queue.ring().address());
        put(Some(handle), QUEUES.insert(address, UserQueue::Device { queue, unit_mask: Mutex::default(), on_error: listener }))
    }

    fn hsa_soft_queue_create(region: u64, packets: u32, kind: u32, features: u32, doorbell: u64, handle: Out<u64>) {
        let handle = given(handle)?;
        valid(packets.is_power_of_two() && kind <= queue_type::SINGLE && doorbell != 0)?;
        Pool::of_region(region)?;
        SIGNALS.find(doorbell)?;
        let bytes = size_of::<AmdQueue>() + packets as usize * size_of::<Slot>();
        let queue = UserQueue::Soft(runtime()?.allocate_shared(bytes).map_err(reported)?);
        queue.ring().initialise(kind, features, doorbell);
        put(Some(handle), QUEUES.insert(queue.ring().address(), queue))
    }

    fn hsa_queue_destroy(queue: u64) {
        valid(queue != 0)?;
        if let UserQueue::Device { queue, .. } = &*QUEUES.remove(queue)? {
            // A program that destroyed the doorbell itself has done no harm.
            let _ = SIGNALS.remove(queue.doorbell().handle());
        }
        Ok(())
    }

    fn hsa_queue_inactivate(queue: u64) {
        if let UserQueue::Device { queue, .. } = &*find(queue)? {
            queue.stop();
            wavesmith_runtime::poll_patiently(|_| queue.error());
        }
        Ok(())
    }

    fn hsa_amd_queue_get_info(queue: u64, attribute: u32, value: *mut std::ffi::c_void) {
        let UserQueue::Device { queue, on_error, .. } = &*find(queue)? else {
            return Err(Status::INVALID_QUEUE);
        };
        let answers = [on_error.gpu.handle(), queue.doorbell().handle()];
        put_info(value, answers.get(attribute as usize).copied().map(Info::of))
    }

    fn hsa_amd_register_system_event_handler(handler: Option<EventHandler>, data: UserData) {
        EVENT_HANDLERS.lock().push((given(handler)?, data));
        Ok(())
    }

    fn hsa_amd_profiling_set_profiler_enabled(queue: u64, _enable: i32) {
        // Packets are always timed.
        find(queue).map(drop)
    }

    fn hsa_amd_queue_set_priority(queue: u64, priority: u32) {
        // Each queue has a thread of its own, so none waits for another.
        find(queue).and(valid(priority <= 2))
    }

    fn hsa_amd_queue_cu_set_mask(queue: u64, bits: u32, mask: *const u32) {
        let UserQueue::Device { unit_mask, .. } = &*find(queue)? else {
            return Err(Status::INVALID_QUEUE);
        };
        valid(bits.is_multiple_of(32))?;
        *unit_mask.lock() = list(mask, bits / 32)?.to_vec();
        Ok(())
    }

    fn hsa_amd_queue_cu_get_mask(queue: u64, bits: u32, mask: *mut u32) {
        let UserQueue::Device { unit_mask, .. } = &*find(queue)? else {
            return Err(Status::INVALID_QUEUE);
        };
        valid(bits > 0 && bits.is_multiple_of(32))?;
        let (chosen, units) = (unit_mask.lock(), runtime()?.info().chip_compute_units);
        let word = |index: u32| {
            let present = ((1u64 << units.saturating_sub(32 * index).min(32)) - 1) as u32;
            if chosen.is_empty() { present } else { present & chosen.get(index as usize).unwrap_or(&0) }
        };
        put_info(mask.cast(), Some(Info::list(&(0..bits / 32).map(word).collect::<Vec<_>>())))
    }
}
