//! ROCr's queues. Packets are written by the runtime's own code, since every `amd_queue_t` is alike.

use crate::{
    gpu::Gpu,
    rocr::{call, describe},
    signal::Doorbell,
};
use parking_lot::Mutex;
use std::{
    ffi::c_void,
    ptr::NonNull,
    sync::{Arc, OnceLock, Weak, atomic::Ordering::Relaxed},
    time::Duration,
};
use wavesmith_runtime::{
    AmdQueue, DeviceQueue, DeviceSignal, Error, ErrorCallback, QueueError, QueueKind, Ring, Signal,
    abi::{FaultEvent, Status, agent_info},
};

/// How a queue has ended.
#[derive(Default)]
struct Fate {
    error: OnceLock<QueueError>,
    on_error: Mutex<Option<ErrorCallback>>,
}

impl Fate {
    fn fail(&self, message: String) {
        let error = self
            .error
            .get_or_init(|| QueueError::Device(message))
            .clone();
        if let Some(on_error) = self.on_error.lock().take().filter(|_| !error.is_stop()) {
            // The callback may drop its queue, and ROCr's destructor waits for the calling thread.
            std::thread::spawn(move || on_error(&error));
        }
    }
}

/// A GPU's queues.
pub struct Queues {
    gpu: Gpu,
    /// ROCr holds its address for good.
    live: &'static Mutex<Vec<Weak<Fate>>>,
}

unsafe extern "C" fn on_queue_error(status: Status, _: *const AmdQueue, fate: *const c_void) {
    // SAFETY: `create` gave ROCr this, and keeps it until the queue is destroyed.
    unsafe { &*fate.cast::<Fate>() }.fail(format!("the GPU reported {}", describe(status)));
}

/// ROCr tells no queue of a memory fault, after which the driver runs none of the process's
/// queues. Without a handler it would abort.
unsafe extern "C" fn on_system_event(event: &FaultEvent, live: *const c_void) -> Status {
    // SAFETY: `Queues::new` gave ROCr this, and never frees it.
    let live = unsafe { &*live.cast::<Mutex<Vec<Weak<Fate>>>>() };
    let message = match event.kind {
        FaultEvent::MEMORY_FAULT => format!(
            "the GPU reported a memory fault at address {:#x}",
            event.address
        ),
        kind => format!("the GPU reported a failure of kind {kind}"),
    };
    live.lock()
        .iter()
        .filter_map(Weak::upgrade)
        .for_each(|fate| fate.fail(message.clone()));
    Status::SUCCESS
}

impl Queues {
    pub fn new(gpu: Gpu) -> Result<Self, Error> {
        let live: &'static Mutex<_> = Box::leak(Box::default());
        // SAFETY: the handler gets the list that it expects.
        unsafe {
            call!(
                gpu.rocr,
                hsa_amd_register_system_event_handler(
                    on_system_event,
                    std::ptr::from_ref(live).cast()
                )
            )
        }?;
        Ok(Self { gpu, live })
    }

    pub fn create(
        &self,
        kind: QueueKind,
        packets: u32,
        on_error: Option<ErrorCallback>,
    ) -> Result<RocrQueue, Error> {
        const AS_NEEDED: u32 = u32::MAX;
        let gpu @ Gpu { rocr, agent, .. } = self.gpu;
        let packets = packets.max(rocr.agent_info(agent, agent_info::QUEUE_MIN_SIZE)?);
        // Chips before Vega have no cooperative queue. All that it adds is global wave sync, so
        // groups that wait for each other through memory run as well on an ordinary one.
        let offered = rocr.agent_info::<u8>(agent, agent_info::COOPERATIVE_QUEUES);
        let kind = match offered {
            Ok(1) => kind,
            _ => QueueKind::Ordinary,
        };
        let fate = Arc::new(Fate {
            on_error: on_error.into(),
            ..Default::default()
        });
        let (data, mut raw) = (Arc::as_ptr(&fate).cast(), std::ptr::null());
        // SAFETY: the callback gets the `Fate` that it expects, which outlives the queue.
        unsafe {
            call!(
                rocr,
                hsa_queue_create(
                    agent,
                    packets,
                    kind as u32,
                    on_queue_error,
                    data,
                    AS_NEEDED,
                    AS_NEEDED,
                    &mut raw
                )
            )
        }?;
        let raw = NonNull::new(raw.cast_mut())
            .ok_or_else(|| Error::Device("hsa_queue_create gave no queue".into()))?;
        // SAFETY: ROCr's `hsa_queue_t` is the start of an `amd_queue_t`.
        let handle = unsafe { raw.as_ref() }.doorbell_signal.load(Relaxed);
        let bell = Arc::new(Doorbell {
            gpu,
            handle,
            value: (-1).into(),
            is_live: true.into(),
        });
        let mut live = self.live.lock();
        live.retain(|fate| fate.strong_count() > 0);
        live.push(Arc::downgrade(&fate));
        drop(live);
        let queue = RocrQueue {
            raw,
            doorbell: (bell.clone() as Arc<dyn DeviceSignal>).into(),
            bell,
            fate,
        };
        // SAFETY: the queue is live.
        unsafe {
            call!(
                rocr,
                hsa_amd_profiling_set_profiler_enabled(raw.as_ptr(), 1)
            )
        }?;
        Ok(queue)
    }
}

pub struct RocrQueue {
    raw: NonNull<AmdQueue>,
    doorbell: Signal,
    bell: Arc<Doorbell>,
    fate: Arc<Fate>,
}

// SAFETY: a queue of several producers is for any thread, and its memory is all atomics.
unsafe impl Send for RocrQueue {}
// SAFETY: as above.
unsafe impl Sync for RocrQueue {}

impl DeviceQueue for RocrQueue {
    fn ring(&self) -> Ring<'_> {
        // SAFETY: the queue and its packets live as long as `self`, and it says where they are.
        unsafe {
            let queue = self.raw.as_ref();
            let (first, count) = (queue.base_address.load(Relaxed), queue.size.load(Relaxed));
            Ring {
                queue,
                slots: std::slice::from_raw_parts(first as *const _, count as usize),
            }
        }
    }

    fn doorbell(&self) -> &Signal {
        &self.doorbell
    }

    fn stop(&self) {
        // The driver's doorbell goes with the queue.
        let mut is_live = self.bell.is_live.write();
        if std::mem::take(&mut *is_live) {
            // SAFETY: the queue is live. This takes it off the GPU, and returns once that is done.
            unsafe { (self.bell.gpu.rocr.hsa_queue_inactivate)(self.raw.as_ptr()) };
        }
        self.fate.error.get_or_init(|| QueueError::Stopped);
    }

    fn error(&self) -> Option<&QueueError> {
        self.fate.error.get()
    }

    fn translation_time(&self) -> Duration {
        Duration::ZERO
    }
}

impl Drop for RocrQueue {
    fn drop(&mut self) {
        self.stop();
        // SAFETY: it is destroyed once, and its doorbell is no longer rung.
        unsafe { (self.bell.gpu.rocr.hsa_queue_destroy)(self.raw.as_ptr()) };
    }
}
