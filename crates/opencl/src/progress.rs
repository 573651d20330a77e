//! How far a command has come, and what waits for it.
//!
//! A status only falls: queued, submitted, running, complete, or below that an error. No thread
//! follows a kernel unless something depends on its end. Otherwise whoever asks for its status
//! looks at its completion signal, so a launch and wait involves no thread but the caller's and
//! the packet processor's.

use crate::pipeline::Launched;
use opencl_sys::*;
use parking_lot::{Condvar, Mutex};
use std::{
    cell::RefCell,
    collections::VecDeque,
    mem::ManuallyDrop,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicI32, Ordering},
    },
    time::Duration,
};
use wavesmith_runtime::{Waiting, host::Clock, timestamp};

type Callback = Box<dyn FnOnce(cl_int) + Send>;

pub(crate) struct Progress {
    status: AtomicI32,
    /// For a kernel whose successors on the same pipeline need not wait for the host: that
    /// pipeline's address. Otherwise zero.
    pub pipeline: usize,
    /// For the checker, the work that has ended when this has. It is set when the command starts.
    pub clock: OnceLock<Clock>,
    /// Reading the time is a good part of a small transfer's cost, so only profiling pays for it.
    is_timed: bool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// When it reached each status, by that status.
    times: [u64; 4],
    /// Each with the status that it waits for.
    callbacks: Vec<(cl_int, Callback)>,
    launched: Option<Launched>,
}

impl Progress {
    pub fn new(status: cl_int, pipeline: usize, is_timed: bool) -> Arc<Self> {
        let state = Mutex::new(State {
            times: [if is_timed { timestamp() } else { 0 }; 4],
            ..Default::default()
        });
        Arc::new(Self {
            status: AtomicI32::new(status),
            pipeline,
            clock: OnceLock::new(),
            is_timed,
            state,
            changed: Condvar::new(),
        })
    }

    /// The status as last seen. It runs no callback, so it is safe under any lock.
    pub fn known_status(&self) -> cl_int {
        self.status.load(Ordering::Acquire)
    }

    pub fn status(&self) -> cl_int {
        self.follow_kernel(Some(Duration::ZERO));
        self.known_status()
    }

    /// Waits for the command's end, and returns `CL_COMPLETE` or its error.
    pub fn wait(&self) -> cl_int {
        while self.known_status() > CL_COMPLETE {
            run_deferred();
            self.follow_kernel(None);
            let mut state = self.state.lock();
            if self.known_status() > CL_COMPLETE && state.launched.is_none() {
                self.changed.wait(&mut state);
            }
        }
        self.known_status()
    }

    /// When it reached `status`.
    pub fn time(&self, status: cl_int) -> u64 {
        self.state.lock().times[status as usize]
    }

    /// If its kernel ends within `timeout`, ends the command.
    fn follow_kernel(&self, timeout: Option<Duration>) {
        if self.known_status() != CL_SUBMITTED {
            return;
        }
        let Some(completion) = self
            .state
            .lock()
            .launched
            .as_ref()
            .map(|launched| launched.completion.clone())
        else {
            return;
        };
        let result = completion.wait_with(timeout, Waiting::Sleep);
        if result == Ok(false) {
            return;
        }
        let Some(launched) = self.state.lock().launched.take() else {
            return;
        };
        let status = launched.finish(result.err());
        let [start, end] = completion.signal().packet_times();
        self.change(status, |state| {
            state.times[..2].copy_from_slice(&[end, start])
        });
    }

    /// Notes that its kernel is on a ring. Returns whether anything waits for its end.
    pub fn set_launched(&self, launched: Launched, submitted_at: u64) -> bool {
        let mut awaited = false;
        self.change(CL_SUBMITTED, |state| {
            state.times[CL_SUBMITTED as usize] = submitted_at;
            state.launched = Some(launched);
            awaited = state
                .callbacks
                .iter()
                .any(|(status, _)| *status < CL_SUBMITTED);
        });
        awaited
    }

    /// Returns `false`, and does nothing, if it has already ended.
    pub fn advance(&self, status: cl_int) -> bool {
        let skipped =
            status.max(CL_COMPLETE) as usize..self.known_status().max(CL_COMPLETE) as usize;
        self.change(status, |state| {
            if self.is_timed {
                state
                    .times
                    .get_mut(skipped)
                    .unwrap_or_default()
                    .fill(timestamp());
            }
        })
    }

    fn change(&self, status: cl_int, update: impl FnOnce(&mut State)) -> bool {
        let mut state = self.state.lock();
        if self.known_status() <= CL_COMPLETE {
            return false;
        }
        update(&mut state);
        self.status.store(status, Ordering::Release);
        let due: Vec<_> = state
            .callbacks
            .extract_if(.., |(awaited, _)| *awaited >= status)
            .collect();
        drop(state);
        self.changed.notify_all();
        if !due.is_empty() {
            defer(
                due.into_iter()
                    .map(|(awaited, callback)| (callback, reported(awaited, status))),
            );
        }
        true
    }

    /// Calls back once the command has reached `awaited`, with that status or with its error.
    pub fn when(&self, awaited: cl_int, callback: impl FnOnce(cl_int) + Send + 'static) {
        let mut state = self.state.lock();
        let status = self.known_status();
        if status <= awaited {
            drop(state);
            return callback(reported(awaited, status));
        }
        state.callbacks.push((awaited, Box::new(callback)));
        let pipeline = state
            .launched
            .as_ref()
            .map(|launched| launched.pipeline.clone());
        drop(state);
        if let Some(pipeline) = pipeline {
            pipeline.watch();
        }
    }
}

fn reported(awaited: cl_int, status: cl_int) -> cl_int {
    if status < CL_COMPLETE {
        status
    } else {
        awaited
    }
}

type Deferred = Option<VecDeque<(Callback, cl_int)>>;

thread_local! {
    /// The callbacks that are due on this thread; `None` unless it is running one. A command's
    /// end starts the next, so calling them at once would overflow the stack on a long chain.
    /// It has no destructor, because applications make their last calls from exit handlers.
    static DEFERRED: RefCell<ManuallyDrop<Deferred>> = const { RefCell::new(ManuallyDrop::new(None)) };
}

fn defer(callbacks: impl Iterator<Item = (Callback, cl_int)>) {
    let outermost = DEFERRED.with_borrow_mut(|deferred| {
        let outermost = deferred.is_none();
        deferred.get_or_insert_default().extend(callbacks);
        outermost
    });
    if outermost {
        run_deferred();
        DEFERRED.with_borrow_mut(|deferred| deferred.take());
    }
}

fn run_deferred() {
    while let Some((callback, status)) =
        DEFERRED.with_borrow_mut(|deferred| deferred.as_mut()?.pop_front())
    {
        callback(status);
    }
}
