//! Feeds jobs to a kernel that stays resident.
//!
//! Jobs are numbered, and job `n` uses slot `n % capacity`. Producers agree on numbers in the
//! host's own memory. A slot is free once the kernel has answered: a reply that no one has
//! collected by then is set aside, so a producer waits for the kernel, never for another producer.

mod slots;

pub use slots::{Payload, Record, Shape, Word};

use crate::{
    Argument, BRIEF_SPIN, Completion, DispatchOptions, Error, Grid, Kernel, Queue, QueueKind,
    Waiting, poll_patiently,
};
use bytemuck::Pod;
use parking_lot::Mutex;
use slots::Slots;
use std::{
    collections::{HashMap, VecDeque},
    sync::atomic::{AtomicU64, Ordering::*},
    time::{Duration, Instant},
};

/// How long a dropped queue's kernel has to finish its jobs.
const GRACE: Duration = Duration::from_secs(1);

const NO_TICKET: u64 = u64::MAX;

/// A resident kernel that answers each `Job` with a `Reply`. Any number of threads may submit.
///
/// Dropping it asks the kernel to leave, and stops it if it has not after a second.
pub struct WorkQueue<Job: Payload, Reply: Payload> {
    slots: Slots<Job, Reply>,
    next: AtomicU64,
    /// For each slot, the job whose ticket has yet to collect from it.
    tickets: Box<[AtomicU64]>,
    set_aside: Mutex<HashMap<u64, Reply>>,
    kernel: Kernel,
    queue: Queue,
    running: Completion,
}

/// The claim on one job's reply. Dropping it gives up the reply; the job still runs.
pub struct Ticket<'q, Job: Payload, Reply: Payload> {
    queue: &'q WorkQueue<Job, Reply>,
    number: u64,
}

impl<Job: Payload, Reply: Payload> WorkQueue<Job, Reply> {
    /// Launches `kernel` on a queue of its own, with room for `capacity` jobs, a power of two. Its
    /// first argument is the work queue, and `arguments` follow. The chip must hold the whole grid.
    pub fn start(
        kernel: &Kernel,
        grid: Grid,
        capacity: u32,
        arguments: &[Argument],
    ) -> Result<Self, Error>
    where
        Job: Pod,
        Reply: Pod,
    {
        let shapes = [Shape::of::<Job>(), Shape::of::<Reply>()];
        Self::start_with_shapes(kernel, grid, capacity, arguments, shapes)
    }

    /// Like [`start`](Self::start), given the shapes of a job and of a reply. Submitting a job of
    /// another size panics.
    pub fn start_with_shapes(
        kernel: &Kernel,
        grid: Grid,
        capacity: u32,
        arguments: &[Argument],
        shapes: [Shape; 2],
    ) -> Result<Self, Error> {
        let agent = &kernel.0.agent;
        let slots = Slots::new(agent, capacity, shapes)?;
        let arguments = [&[Argument::from(&slots.buffer)], arguments].concat();
        let options = DispatchOptions {
            cooperative: true,
            ..Default::default()
        };
        let dispatch = kernel.bind_with(grid, &arguments, &options)?;
        let queue = agent.create_queue_of(QueueKind::Cooperative, 1, None)?;
        Ok(Self {
            slots,
            next: AtomicU64::new(0),
            tickets: (0..capacity).map(|_| AtomicU64::new(NO_TICKET)).collect(),
            set_aside: Mutex::default(),
            kernel: kernel.clone(),
            running: queue.submit(&dispatch)?,
            queue,
        })
    }

    /// Submits a job and waits for its reply.
    pub fn call(&self, job: &Job) -> Result<Reply, Error> {
        self.submit(job)?.wait()
    }

    /// Runs any number of jobs, as many at a time as fit, and returns their replies in order.
    pub fn call_batch(&self, jobs: &[Job]) -> Result<Vec<Reply>, Error> {
        let window = self.tickets.len();
        let mut replies = Vec::with_capacity(jobs.len());
        let mut tickets: VecDeque<Ticket<_, _>> = VecDeque::with_capacity(window.min(jobs.len()));
        for job in jobs {
            // Collecting half at once keeps the host off the cache lines that the kernel is on.
            if tickets.len() == window {
                for ticket in tickets.drain(..window.div_ceil(2)) {
                    replies.push(ticket.wait()?);
                }
            }
            tickets.push_back(self.submit(job)?);
        }
        for ticket in tickets {
            replies.push(ticket.wait()?);
        }
        Ok(replies)
    }

    /// Blocks while the queue is full.
    #[inline]
    pub fn submit(&self, job: &Job) -> Result<Ticket<'_, Job, Reply>, Error> {
        self.patiently(|| self.place(job))
    }

    /// Like [`submit`](Self::submit), but returns `None` if the queue is full.
    pub fn try_submit(&self, job: &Job) -> Result<Option<Ticket<'_, Job, Reply>>, Error> {
        self.check_kernel().map(|()| self.place(job))
    }

    /// Lets the kernel finish all jobs and leave, however long that takes.
    pub fn finish(self) -> Result<(), Error> {
        self.finish_within(Duration::MAX).map(drop)
    }

    /// Like [`finish`](Self::finish). `false` means that time ran out; it may then be called again.
    pub fn finish_within(&self, timeout: Duration) -> Result<bool, Error> {
        self.slots.ask_to_stop();
        if !self.running.wait_with(Some(timeout), Waiting::Sleep)? {
            return Ok(false);
        }
        let end = self.next.load(Relaxed);
        let mut last_lap = end.saturating_sub(self.tickets.len() as u64)..end;
        match last_lap.all(|number| self.slots.is_answered(number)) {
            true => Ok(true),
            false => self.check_kernel().map(|()| true),
        }
    }

    /// Ends the kernel where it is. Waits for jobs that it has not answered then fail.
    pub fn stop(&self) {
        self.queue.stop();
    }

    #[inline]
    fn place(&self, job: &Job) -> Option<Ticket<'_, Job, Reply>> {
        let capacity = self.tickets.len() as u64;
        let mut number = self.next.load(Acquire);
        loop {
            let is_free = number < capacity || self.slots.is_answered(number - capacity);
            let seen = match is_free {
                true => match self
                    .next
                    .compare_exchange(number, number + 1, AcqRel, Acquire)
                {
                    Ok(_) => break,
                    Err(seen) => seen,
                },
                false => self.next.load(Acquire),
            };
            if seen == number {
                return None;
            }
            number = seen;
        }
        let ticket = &self.tickets[self.slots.index(number)];
        if ticket.load(Acquire) != NO_TICKET {
            let mut set_aside = self.set_aside.lock();
            if let Some(reply) = self.take_from_slot(number - capacity) {
                set_aside.insert(number - capacity, reply);
            }
        }
        ticket.store(number, Release);
        self.slots.publish(number, job);
        Some(Ticket {
            queue: self,
            number,
        })
    }

    /// `None` if someone else was first. The slot is not used again until one of them succeeds.
    #[inline]
    fn take_from_slot(&self, number: u64) -> Option<Reply> {
        let reply = self.slots.read_reply(number);
        let ticket = &self.tickets[self.slots.index(number)];
        let taken = ticket.compare_exchange(number, NO_TICKET, AcqRel, Acquire);
        taken.is_ok().then_some(reply)
    }

    #[inline]
    fn take(&self, number: u64) -> Reply {
        let in_slot = self.take_from_slot(number);
        let reply = in_slot.or_else(|| self.set_aside.lock().remove(&number));
        reply.expect("a reply leaves its slot only under the lock, to be set aside")
    }

    /// Polls until there is a result, or the kernel has gone.
    #[inline]
    fn patiently<T>(&self, mut poll: impl FnMut() -> Option<T>) -> Result<T, Error> {
        if let Some(result) = poll() {
            return Ok(result);
        }
        // A GPU does not need this core, and a yield can take longer than its answer.
        if self.kernel.0.agent.info().memory_bytes.is_some() {
            let start = Instant::now();
            while start.elapsed() < BRIEF_SPIN {
                if let Some(result) = poll() {
                    return Ok(result);
                }
            }
        }
        poll_patiently(|has_slept| {
            // Checked first, since a kernel may answer and then end.
            let gone = has_slept.then(|| self.check_kernel().err()).flatten();
            poll().map(Ok).or(gone.map(Err))
        })
    }

    fn check_kernel(&self) -> Result<(), Error> {
        match self.queue.error() {
            Some(error) => Err(error.clone().into()),
            None if self.running.signal().load() > 0 => Ok(()),
            None => Err(Error::KernelEnded(self.kernel.name().to_owned())),
        }
    }
}

impl<Job: Payload, Reply: Payload> Drop for WorkQueue<Job, Reply> {
    fn drop(&mut self) {
        self.slots.ask_to_stop();
        // Whatever the outcome, dropping the queue next leaves no kernel behind.
        let _ = self.running.wait_with(Some(GRACE), Waiting::Sleep);
    }
}

impl<Job: Payload, Reply: Payload> Ticket<'_, Job, Reply> {
    /// Whether [`wait`](Self::wait) would return a reply at once.
    #[inline]
    pub fn is_ready(&self) -> bool {
        let Self { queue, number } = *self;
        queue.slots.is_answered(number)
            || queue.tickets[queue.slots.index(number)].load(Acquire) != number
    }

    /// Waits until the reply is ready. `false` means that time ran out.
    pub fn wait_until_ready(&self, timeout: Duration) -> Result<bool, Error> {
        let start = Instant::now();
        self.queue.patiently(|| match self.is_ready() {
            true => Some(true),
            false => (start.elapsed() >= timeout).then_some(false),
        })
    }

    /// Fails if the kernel faults or ends first.
    #[inline]
    pub fn wait(self) -> Result<Reply, Error> {
        self.queue.patiently(|| self.is_ready().then_some(()))?;
        let ticket = std::mem::ManuallyDrop::new(self);
        Ok(ticket.queue.take(ticket.number))
    }
}

impl<Job: Payload, Reply: Payload> Drop for Ticket<'_, Job, Reply> {
    fn drop(&mut self) {
        self.queue.take(self.number);
    }
}
