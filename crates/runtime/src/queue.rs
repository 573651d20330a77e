//! The producer's side of a user-mode queue.

use crate::{
    Agent, BarrierPacket, Condition, DeviceQueue, Dispatch, Error, Packet, PacketKind, QueueError,
    Ring, Signal, Waiting, clock, process,
};
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

/// `hsa_queue_type_t`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QueueKind {
    #[default]
    Ordinary = 0,
    /// Refuses a grid that the chip cannot hold all at once. On AMD hardware, only it has GWS.
    Cooperative = 2,
}

/// A ring of AQL packets that any number of threads may fill. Clones share it.
///
/// Packets run in order. The first error ends the queue, as does dropping its last clone.
#[derive(Clone)]
pub struct Queue(Arc<Shared>);

struct Shared {
    // Dropped first, so that nothing in `in_flight` is freed while its packet can still start.
    device: Box<dyn DeviceQueue>,
    agent: Agent,
    in_flight: Mutex<VecDeque<InFlight>>,
}

/// Keeps what a packet refers to alive until it completes.
struct InFlight {
    completion: Signal,
    _dispatch: Option<Dispatch>,
    _dependencies: Vec<Signal>,
}

/// The end of one submitted packet.
#[derive(Clone)]
pub struct Completion {
    queue: Queue,
    signal: Signal,
}

impl Queue {
    pub(crate) fn new(agent: Agent, device: Box<dyn DeviceQueue>) -> Self {
        Self(Arc::new(Shared {
            device,
            agent,
            in_flight: Mutex::default(),
        }))
    }

    /// Runs a kernel to its end.
    pub fn run(&self, dispatch: &Dispatch) -> Result<(), Error> {
        Ok(self.submit(dispatch)?.wait()?)
    }

    /// Queues a kernel. Blocks while the ring is full.
    pub fn submit(&self, dispatch: &Dispatch) -> Result<Completion, Error> {
        dispatch.set_queue(self.ring().address())?;
        self.track(dispatch.packet().into(), Some(dispatch.clone()), Vec::new())
    }

    /// Tells the checker what the next kernel comes after, where an interface promises less than
    /// the ring's order. No other thread may be submitting.
    pub fn place_next(&self, moment: crate::host::Moment) {
        self.0.device.place_next(moment);
    }

    /// Holds later packets back until each of up to five signals has been zero.
    pub fn barrier_and(&self, signals: &[&Signal]) -> Result<Completion, Error> {
        self.barrier(PacketKind::BarrierAnd, signals)
    }

    /// Holds later packets back until one of up to five signals is zero.
    pub fn barrier_or(&self, signals: &[&Signal]) -> Result<Completion, Error> {
        self.barrier(PacketKind::BarrierOr, signals)
    }

    fn barrier(&self, kind: PacketKind, signals: &[&Signal]) -> Result<Completion, Error> {
        let mut packet = BarrierPacket {
            header: kind.header(),
            ..Default::default()
        };
        if signals.len() > packet.dependencies.len() {
            return Err(Error::TooManyDependencies(signals.len()));
        }
        for (handle, signal) in packet.dependencies.iter_mut().zip(signals) {
            *handle = signal.handle();
        }
        self.track(
            packet.into(),
            None,
            signals.iter().copied().cloned().collect(),
        )
    }

    fn track(
        &self,
        mut packet: Packet,
        dispatch: Option<Dispatch>,
        dependencies: Vec<Signal>,
    ) -> Result<Completion, Error> {
        let signal = self.0.agent.create_signal(1)?;
        packet.0[7] = signal.handle();
        self.submit_packet(&packet)?;
        self.release_finished();
        self.0.in_flight.lock().push_back(InFlight {
            completion: signal.clone(),
            _dispatch: dispatch,
            _dependencies: dependencies,
        });
        Ok(Completion {
            queue: self.clone(),
            signal,
        })
    }

    fn release_finished(&self) {
        let mut in_flight = self.0.in_flight.lock();
        while in_flight
            .pop_front_if(|packet| packet.completion.load() <= 0)
            .is_some()
        {}
    }

    /// Queues a packet as it is, and returns its id. Blocks while the ring is full.
    ///
    /// The caller keeps what it refers to alive until it completes.
    pub fn submit_packet(&self, packet: &Packet) -> Result<u64, QueueError> {
        loop {
            if let Some(result) = clock::spin(clock::BRIEF_SPIN, || {
                self.try_submit_packet(packet).transpose()
            }) {
                return result;
            }
            // Nothing signals that a slot has become free.
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// Like [`submit_packet`](Self::submit_packet), but returns `None` if the ring is full.
    pub fn try_submit_packet(&self, packet: &Packet) -> Result<Option<u64>, QueueError> {
        if let Some(error) = self.error() {
            return Err(error.clone());
        }
        let ring = self.ring();
        Ok(ring.reserve().inspect(|&id| {
            ring.publish(id, packet);
            self.doorbell().store(id as i64);
        }))
    }

    /// Waits until `signal` is zero or less, or this queue has ended. `false` means that time ran out.
    pub fn wait_for(
        &self,
        signal: &Signal,
        timeout: Option<Duration>,
        waiting: Waiting,
    ) -> Result<bool, QueueError> {
        // A packet that fails never touches its signal, so the wait must look at both.
        const ERROR_POLL: Duration = Duration::from_millis(20);
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        loop {
            let left = deadline.map_or(Duration::MAX, |end| {
                end.saturating_duration_since(Instant::now())
            });
            let error = self.error();
            let slice = if error.is_some() {
                Duration::ZERO
            } else {
                left.min(ERROR_POLL)
            };
            if signal
                .wait(Condition::Less(1), Some(slice), waiting)
                .is_some()
            {
                return Ok(true);
            }
            match error {
                Some(error) => return Err(error.clone()),
                None if left.is_zero() => return Ok(false),
                None => {}
            }
        }
    }

    /// Stops the running kernel and abandons the packets after it. Waits on them then fail.
    pub fn stop(&self) {
        self.0.device.stop();
    }

    /// Why the queue has ended, if it has.
    pub fn error(&self) -> Option<&QueueError> {
        static FORKED: LazyLock<QueueError> =
            LazyLock::new(|| QueueError::Device(process::FORKED.into()));
        if process::is_forked() {
            return Some(&FORKED);
        }
        self.0.device.error()
    }

    /// The time spent so far on translating this queue's kernels for the device.
    pub fn translation_time(&self) -> Duration {
        self.0.device.translation_time()
    }

    /// The instructions that the waves of its finished kernels have run, each counted once for its
    /// wave. Only the interpreter counts; other devices give zero.
    pub fn instructions(&self) -> u64 {
        self.0.device.instructions()
    }

    /// How many work-groups of its latest kernel the CPU device has taken up; other devices give zero.
    /// They are taken in batches, so the count runs a little ahead, and may pass the grid's.
    pub fn groups_taken(&self) -> u64 {
        self.0.device.groups_taken()
    }

    /// The queue's memory, for producers that write packets themselves.
    pub fn ring(&self) -> Ring<'_> {
        self.0.device.ring()
    }

    pub fn doorbell(&self) -> &Signal {
        self.0.device.doorbell()
    }
}

impl Completion {
    /// Goes from 1 to 0 when the packet completes. Barriers on other queues can wait for it.
    pub fn signal(&self) -> &Signal {
        &self.signal
    }

    pub fn wait(&self) -> Result<(), QueueError> {
        self.wait_with(None, Waiting::Sleep).map(drop)
    }

    /// `false` means that time ran out.
    pub fn wait_with(
        &self,
        timeout: Option<Duration>,
        waiting: Waiting,
    ) -> Result<bool, QueueError> {
        let done = self.queue.wait_for(&self.signal, timeout, waiting);
        self.queue.release_finished();
        done
    }
}
