//! Signals in the host's memory.
//!
//! They live in slabs that last as long as the device, so a handle from a packet is checked by
//! its address alone. A waiter spins briefly, then lists itself and parks. An update looks at that
//! list only if the signal counts a sleeper, so it costs no lock or system call otherwise.

use super::space::{AddressSpace, MappedBlock};
use crate::{Condition, DeviceSignal, Error, SignalOp, Waiting, clock};
use parking_lot::{Mutex, RwLock};
use std::{
    collections::VecDeque,
    mem::offset_of,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::*, fence},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

/// `amd_signal_t`.
#[repr(C, align(64))]
pub(super) struct AmdSignal {
    kind: AtomicI64,
    pub value: AtomicI64,
    /// A kernel that updates a signal writes `event_id` here, then sends an interrupt.
    event_mailbox: AtomicU64,
    event_id: AtomicU32,
    /// Reserved in AMD's layout.
    sleepers: AtomicU32,
    pub times: [AtomicU64; 2],
    queue: AtomicU64,
    /// Reserved in AMD's layout.
    mailbox: AtomicU64,
}

const KIND_FREE: i64 = 0;
const KIND_USER: i64 = 1;
const SLAB_BYTES: usize = 32 << 10;

impl AmdSignal {
    fn handle(&self) -> u64 {
        std::ptr::from_ref(self) as u64
    }
}

pub(super) struct Signals {
    space: Arc<AddressSpace>,
    /// Sorted by address. None is ever removed.
    slabs: RwLock<Vec<MappedBlock>>,
    /// Oldest first, so that a stale handle stays invalid for as long as can be.
    free: Mutex<VecDeque<u64>>,
    sleepers: Mutex<Vec<(u64, Thread)>>,
    /// How long a waiter spins before it sleeps.
    spin: Duration,
}

impl Signals {
    pub fn new(space: Arc<AddressSpace>, spin: Duration) -> Self {
        Self {
            space,
            slabs: RwLock::default(),
            free: Mutex::default(),
            sleepers: Mutex::default(),
            spin,
        }
    }

    pub fn create(self: &Arc<Self>, value: i64) -> Result<HostSignal, Error> {
        let mut free = self.free.lock();
        if free.is_empty() {
            let slab = self.space.runtime_block(SLAB_BYTES)?;
            free.extend(slab.block.view(0).iter().map(AmdSignal::handle));
            let mut slabs = self.slabs.write();
            let at = slabs.partition_point(|other| other.block.address() < slab.block.address());
            slabs.insert(at, slab);
        }
        let handle = free.pop_front().expect("a slab was just added");
        drop(free);
        let signal = HostSignal {
            signals: self.clone(),
            handle,
        };
        let cell = signal.cell();
        cell.value.store(value, Relaxed);
        cell.event_mailbox
            .store(handle + offset_of!(AmdSignal, mailbox) as u64, Relaxed);
        cell.kind.store(KIND_USER, Release);
        Ok(signal)
    }

    /// The live signal with this handle.
    pub fn find(&self, handle: u64) -> Option<&AmdSignal> {
        let slabs = self.slabs.read();
        let after = slabs.partition_point(|slab| slab.block.address() <= handle);
        let offset = handle - slabs[..after].last()?.block.address();
        if offset >= SLAB_BYTES as u64 || !offset.is_multiple_of(size_of::<AmdSignal>() as u64) {
            return None;
        }
        // SAFETY: it is a cell of a slab, and slabs live as long as `self`.
        let cell = unsafe { &*(handle as *const AmdSignal) };
        (cell.kind.load(Acquire) != KIND_FREE).then_some(cell)
    }

    pub fn update(&self, cell: &AmdSignal, op: SignalOp) -> i64 {
        let value = &cell.value;
        let old = match op {
            SignalOp::Store(new) => value.swap(new, SeqCst),
            SignalOp::Add(operand) => value.fetch_add(operand, SeqCst),
            _ => value.update(SeqCst, SeqCst, |old| op.applied_to(old)),
        };
        if cell.sleepers.load(SeqCst) != 0 {
            self.wake(|handle| handle == cell.handle());
        }
        old
    }

    /// Makes the threads that sleep on the chosen signals poll again.
    pub fn wake(&self, chosen: impl Fn(u64) -> bool) {
        // A woken thread takes the lock at once, so it must not be held while waking.
        let sleepers = self.sleepers.lock();
        let threads: Vec<_> = sleepers
            .iter()
            .filter(|(handle, _)| chosen(*handle))
            .map(|(_, thread)| thread.clone())
            .collect();
        drop(sleepers);
        threads.iter().for_each(Thread::unpark);
    }

    /// Calls `poll` until it has a result, at least after each update of one of `cells`.
    pub fn wait<T>(
        &self,
        cells: &[&AmdSignal],
        timeout: Duration,
        waiting: Waiting,
        mut poll: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        // A kernel's plain store to a signal wakes no one, so sleepers also poll this often.
        const LONGEST_SLEEP: Duration = Duration::from_millis(20);
        let spin = match waiting {
            Waiting::Sleep => self.spin.min(timeout),
            Waiting::Spin => timeout,
        };
        let mut result = clock::spin(spin, &mut poll);
        if result.is_some() || spin == timeout {
            return result;
        }

        let start = Instant::now();
        let me = thread::current();
        self.sleepers
            .lock()
            .extend(cells.iter().map(|cell| (cell.handle(), me.clone())));
        for cell in cells {
            cell.sleepers.fetch_add(1, SeqCst);
        }
        fence(SeqCst);
        loop {
            result = poll();
            let left = timeout.saturating_sub(spin + start.elapsed());
            if result.is_some() || left.is_zero() {
                break;
            }
            thread::park_timeout(left.min(LONGEST_SLEEP));
        }
        for cell in cells {
            cell.sleepers.fetch_sub(1, Relaxed);
        }
        self.sleepers
            .lock()
            .retain(|(_, thread)| thread.id() != me.id());
        result
    }
}

pub(super) struct HostSignal {
    signals: Arc<Signals>,
    handle: u64,
}

impl HostSignal {
    pub fn cell(&self) -> &AmdSignal {
        // SAFETY: the handle is a cell of a slab, which `signals` keeps alive.
        unsafe { &*(self.handle as *const AmdSignal) }
    }
}

impl DeviceSignal for HostSignal {
    fn handle(&self) -> u64 {
        self.handle
    }

    fn load(&self) -> i64 {
        self.cell().value.load(Acquire)
    }

    fn update(&self, op: SignalOp) -> i64 {
        self.signals.update(self.cell(), op)
    }

    fn wait(
        &self,
        condition: Condition,
        timeout: Option<Duration>,
        waiting: Waiting,
    ) -> Option<i64> {
        let poll = || Some(self.load()).filter(|&value| condition.holds(value));
        self.signals.wait(
            &[self.cell()],
            timeout.unwrap_or(Duration::MAX),
            waiting,
            poll,
        )
    }

    fn packet_times(&self) -> [u64; 2] {
        self.cell().times.each_ref().map(|time| time.load(Relaxed))
    }
}

impl Drop for HostSignal {
    fn drop(&mut self) {
        self.cell().kind.store(KIND_FREE, Release);
        self.signals.free.lock().push_back(self.handle);
    }
}
