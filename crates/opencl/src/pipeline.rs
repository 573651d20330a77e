//! The AQL queue under a command queue, and the kernels that are on it.

use crate::{Context, Memory, progress::Progress};
use opencl_sys::*;
use parking_lot::{Condvar, Mutex};
use std::{
    collections::VecDeque,
    io::Write,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};
use wavesmith_runtime::{
    self as runtime, Completion, Dispatch, PrintfBuffer, QueueError,
    host::{Clock, Moment},
    timestamp,
};

const RING_PACKETS: u32 = 4096;

/// A kernel that is ready for the ring.
pub(crate) struct Launch {
    pub dispatch: Dispatch,
    pub printf: Option<PrintfBuffer>,
    pub buffers: Vec<Arc<Memory>>,
}

/// A kernel that is on the ring.
pub(crate) struct Launched {
    pub completion: Completion,
    pub pipeline: Arc<Pipeline>,
    ring: Arc<Ring>,
    printf: Option<PrintfBuffer>,
    _buffers: Vec<Arc<Memory>>,
}

/// A fault ends an AQL queue and the kernels on it. The next launch makes a new one.
struct Ring {
    queue: runtime::Queue,
    error_reported: AtomicBool,
}

pub(crate) struct Pipeline {
    pub context: Arc<Context>,
    ring: Mutex<Option<Arc<Ring>>>,
    flight: Mutex<Flight>,
    more_to_watch: Condvar,
    /// Whether a kernel has failed, and no call has told the application yet.
    pub untold_failure: AtomicBool,
    /// For the checker, all of the queue's commands that have started.
    pub started: Mutex<Clock>,
}

#[derive(Default)]
struct Flight {
    kernels: VecDeque<Arc<Progress>>,
    /// How many of the first kernels a thread must follow to their end.
    watched: usize,
    has_watcher: bool,
}

impl Pipeline {
    pub fn new(context: Arc<Context>) -> Arc<Self> {
        let (ring, flight, more_to_watch, untold_failure, started) = Default::default();
        Arc::new(Self {
            context,
            ring,
            flight,
            more_to_watch,
            untold_failure,
            started,
        })
    }

    pub fn launch(
        self: &Arc<Self>,
        launch: Launch,
        progress: &Arc<Progress>,
        moment: Option<Moment>,
    ) {
        self.retire_finished();
        let submitted_at = timestamp();
        let (ring, completion) = match self.submit(&launch.dispatch, progress, moment) {
            Ok(submitted) => submitted,
            Err(error) => return self.fail(error, progress),
        };
        let end_shows =
            launch.printf.is_some() || launch.buffers.iter().any(|buffer| buffer.has_destructor());
        let launched = Launched {
            completion,
            pipeline: self.clone(),
            ring,
            printf: launch.printf,
            _buffers: launch.buffers,
        };
        if progress.set_launched(launched, submitted_at) || end_shows {
            self.watch();
        }
    }

    pub fn fail(&self, error: runtime::Error, progress: &Arc<Progress>) {
        self.context.report(error);
        self.untold_failure.store(true, Ordering::Relaxed);
        progress.advance(CL_OUT_OF_RESOURCES);
    }

    fn submit(
        &self,
        dispatch: &Dispatch,
        progress: &Arc<Progress>,
        moment: Option<Moment>,
    ) -> Result<(Arc<Ring>, Completion), runtime::Error> {
        let mut current = self.ring.lock();
        let ring = match current.as_ref().filter(|ring| ring.queue.error().is_none()) {
            Some(ring) => ring.clone(),
            None => {
                let queue = self.context.agent().create_queue(RING_PACKETS)?;
                current
                    .insert(Arc::new(Ring {
                        queue,
                        error_reported: AtomicBool::new(false),
                    }))
                    .clone()
            }
        };
        if let Some(moment) = moment {
            ring.queue.place_next(moment);
        }
        let completion = ring.queue.submit(dispatch)?;
        self.flight.lock().kernels.push_back(progress.clone());
        Ok((ring, completion))
    }

    /// Ends the commands whose kernels have ended, which releases their buffers.
    pub fn retire_finished(&self) {
        loop {
            let first = self.flight.lock().kernels.front().cloned();
            let Some(first) = first.filter(|first| first.status() <= CL_COMPLETE) else {
                return;
            };
            let mut flight = self.flight.lock();
            if flight
                .kernels
                .pop_front_if(|front| Arc::ptr_eq(front, &first))
                .is_some()
            {
                flight.watched = flight.watched.saturating_sub(1);
            }
        }
    }

    /// Has a thread follow every kernel that is now on the ring.
    pub fn watch(self: &Arc<Self>) {
        let mut flight = self.flight.lock();
        flight.watched = flight.kernels.len();
        if flight.has_watcher {
            self.more_to_watch.notify_one();
        } else if flight.watched > 0 {
            let pipeline = self.clone();
            let builder = thread::Builder::new().name("wavesmith-events".into());
            // Without it, commands still end when the application waits for them.
            flight.has_watcher = builder.spawn(move || pipeline.follow_watched()).is_ok();
        }
    }

    fn follow_watched(&self) {
        const IDLE_EXIT: Duration = Duration::from_millis(200);
        loop {
            let mut flight = self.flight.lock();
            self.more_to_watch
                .wait_while_for(&mut flight, |flight| flight.watched == 0, IDLE_EXIT);
            let Some(first) = flight
                .kernels
                .front()
                .filter(|_| flight.watched > 0)
                .cloned()
            else {
                flight.has_watcher = false;
                return;
            };
            drop(flight);
            first.wait();
            self.retire_finished();
        }
    }
}

impl Launched {
    /// Does what follows a kernel's end, and returns its command's status.
    pub fn finish(self, error: Option<QueueError>) -> cl_int {
        if let Some(text) = self.printf.and_then(|printf| printf.take_text().ok()) {
            // SAFETY: null asks it to flush every stream, so the application's text comes first.
            unsafe { libc::fflush(std::ptr::null_mut()) };
            let mut out = std::io::stdout().lock();
            // A kernel's `printf` has no way to hear of a failure.
            let _ = out.write_all(&text).and_then(|()| out.flush());
        }
        let Some(error) = error else {
            return CL_COMPLETE;
        };
        if !self.ring.error_reported.swap(true, Ordering::Relaxed) {
            self.pipeline.untold_failure.store(true, Ordering::Relaxed);
            self.pipeline.context.report(error);
        }
        CL_OUT_OF_RESOURCES
    }
}
