//! Command queues.
//!
//! A command starts on whichever thread ends the last thing that it waits for, which is usually
//! the one that enqueues it. A kernel then goes on the AQL ring; any other work is done there and
//! then. The ring runs in order, so a kernel waits for an earlier one only until that is on it.

use crate::{
    Context, Error, Event, Info, Result,
    device::QUEUE_PROPERTIES,
    handle::{self, Handle, Object, object},
    pipeline::{Launch, Pipeline},
    progress::Progress,
    require,
};
use opencl_sys::*;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
};
use wavesmith_runtime::Heap;
use wavesmith_runtime::host::{Clock, Moment, Submission};

pub struct Queue {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    properties: cl_command_queue_properties,
    pub(crate) pipeline: Arc<Pipeline>,
    order: Mutex<Order>,
}
object!(Queue, CL_INVALID_COMMAND_QUEUE);

#[derive(Default)]
struct Order {
    /// Commands that may not have ended, oldest first.
    open: VecDeque<Arc<Progress>>,
    /// What every later command waits for: the last barrier, or in order, the last command.
    barrier: Option<Arc<Progress>>,
}

type Dependencies = SmallVec<[Arc<Progress>; 2]>;

impl Queue {
    pub fn new(
        context: Arc<Context>,
        properties: cl_command_queue_properties,
    ) -> Result<Arc<Self>> {
        require(
            properties & !(QUEUE_PROPERTIES | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT) == 0,
            CL_INVALID_VALUE,
        )?;
        require(
            properties & !QUEUE_PROPERTIES == 0,
            CL_INVALID_QUEUE_PROPERTIES,
        )?;
        let pipeline = Pipeline::new(context.clone());
        Ok(handle::create(|handle| Self {
            handle,
            context,
            properties,
            pipeline,
            order: Mutex::default(),
        }))
    }

    pub(crate) fn has(&self, property: cl_command_queue_properties) -> bool {
        self.properties & property != 0
    }

    pub fn finish(&self) -> Result {
        let open: Dependencies = self.order.lock().open.iter().cloned().collect();
        for command in open {
            command.wait();
        }
        if let Some(order) = self.context.agent().order() {
            order.learn(&self.pipeline.started.lock());
        }
        self.tell_of_failure()
    }

    /// A kernel's fault fails the next call that waits for the queue, unless its event has told of
    /// it. Otherwise a program that keeps no events would read wrong results, and see no error.
    fn tell_of_failure(&self) -> Result {
        self.pipeline.retire_finished();
        require(
            !self.pipeline.untold_failure.swap(false, Ordering::Relaxed),
            CL_OUT_OF_RESOURCES,
        )
    }

    /// Gives a command its place, and adds what it must wait for because of that.
    fn admit(
        &self,
        command: &Arc<Progress>,
        kind: cl_command_type,
        waits_for_all: bool,
        dependencies: &mut Dependencies,
    ) {
        let mut order = self.order.lock();
        while order
            .open
            .pop_front_if(|first| first.known_status() <= CL_COMPLETE)
            .is_some()
        {}
        let in_order = !self.has(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        if !in_order && waits_for_all {
            let since_barrier = order.open.iter().rev().take_while(|open| {
                order
                    .barrier
                    .as_ref()
                    .is_none_or(|barrier| !Arc::ptr_eq(open, barrier))
            });
            dependencies.extend(since_barrier.cloned());
        }
        dependencies.extend(match in_order || kind == CL_COMMAND_BARRIER {
            true => order.barrier.replace(command.clone()),
            false => order.barrier.clone(),
        });
        order.open.push_back(command.clone());
    }

    pub fn info(&self, name: cl_command_queue_info) -> Result<Info> {
        Ok(match name {
            CL_QUEUE_CONTEXT => Info::of(self.context.address()),
            CL_QUEUE_DEVICE => Info::of(self.context.device.address()),
            CL_QUEUE_REFERENCE_COUNT => Info::of(self.handle.references()),
            CL_QUEUE_PROPERTIES => Info::of(self.properties),
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Its kernels run on, and something has to release them afterwards.
        self.pipeline.retire_finished();
        self.pipeline.watch();
    }
}

/// One `clEnqueue*` call: what all of them are given, and the command once it is enqueued.
pub struct Command {
    queue: Arc<Queue>,
    wait_list: Dependencies,
    /// Whether the call returns only when the command has ended.
    pub blocking: bool,
    enqueued: Option<(cl_command_type, Arc<Progress>)>,
}

type Outcome = std::result::Result<(), wavesmith_runtime::Error>;

type HostWork = Box<dyn FnOnce(&dyn Heap) -> Outcome + Send>;

enum Work {
    Kernel(Launch),
    Host(HostWork),
}

/// A command that has not started.
struct Pending {
    work: Work,
    progress: Arc<Progress>,
    pipeline: Arc<Pipeline>,
    /// The wait list, then what the queue's order adds. Only the former pass their failure on.
    dependencies: Dependencies,
    wait_list_len: usize,
    /// How many dependencies have come far enough.
    satisfied: usize,
    doomed: bool,
    /// For the checker, what the application knew when it enqueued the command.
    submission: Option<Submission>,
    /// Whether it waits for all earlier commands. Those that had ended are not among its dependencies.
    waits_for_all: bool,
}

impl Command {
    pub fn new(queue: Arc<Queue>, wait_list: &[Arc<Event>]) -> Result<Self> {
        wait_list
            .iter()
            .try_for_each(|event| queue.context.require_same(&event.context))?;
        let wait_list = wait_list
            .iter()
            .map(|event| event.progress.clone())
            .collect();
        Ok(Self {
            queue,
            wait_list,
            blocking: false,
            enqueued: None,
        })
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.queue.context
    }

    /// An event for the command, if it was enqueued.
    pub fn into_event(self) -> Option<Arc<Event>> {
        self.enqueued
            .map(|(kind, progress)| Event::of_command(self.queue, kind, progress))
    }

    /// Enqueues a command that has no work of its own.
    pub fn mark(&mut self, kind: cl_command_type) -> Result {
        self.run_on_host(kind, || {})
    }

    pub fn run_on_host(
        &mut self,
        kind: cl_command_type,
        work: impl FnOnce() + Send + 'static,
    ) -> Result {
        self.transfer(kind, |_| {
            work();
            Ok(())
        })
    }

    /// Like [`run_on_host`](Self::run_on_host), for work that the device can fail.
    pub(crate) fn transfer(
        &mut self,
        kind: cl_command_type,
        work: impl FnOnce(&dyn Heap) -> Outcome + Send + 'static,
    ) -> Result {
        self.enqueue(kind, Work::Host(Box::new(work)))
    }

    pub(crate) fn launch(&mut self, kind: cl_command_type, launch: Launch) -> Result {
        self.enqueue(kind, Work::Kernel(launch))
    }

    fn enqueue(&mut self, kind: cl_command_type, work: Work) -> Result {
        let pipeline = self.queue.pipeline.clone();
        let ends_on_ring = matches!(&work, Work::Kernel(launch) if launch.printf.is_none());
        let progress = Progress::new(
            CL_QUEUED,
            if ends_on_ring {
                Arc::as_ptr(&pipeline) as usize
            } else {
                0
            },
            self.queue.has(CL_QUEUE_PROFILING_ENABLE),
        );
        let mut dependencies = std::mem::take(&mut self.wait_list);
        let wait_list_len = dependencies.len();
        let waits_for_all =
            wait_list_len == 0 && matches!(kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER);
        let submission = self.context().agent().order().map(|order| order.submit());
        self.queue
            .admit(&progress, kind, waits_for_all, &mut dependencies);
        if self.blocking {
            for dependency in &dependencies {
                dependency.wait();
            }
        }
        Pending {
            work,
            progress: progress.clone(),
            pipeline,
            dependencies,
            wait_list_len,
            satisfied: 0,
            doomed: false,
            submission,
            waits_for_all,
        }
        .start_when_ready();
        if self.blocking {
            let status = progress.wait();
            self.context().has_seen(&progress);
            require(
                status == CL_COMPLETE,
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            )?;
            self.queue.tell_of_failure()?;
        }
        self.enqueued = Some((kind, progress));
        Ok(())
    }
}

impl Pending {
    /// Its place for the checker, which goes by what OpenCL promises and not by what we happen to do.
    fn begin(&mut self) -> Option<Moment> {
        let submission = self.submission.take()?;
        let mut started = self.pipeline.started.lock();
        let mut clock = match self.waits_for_all {
            true => started.clone(),
            false => Clock::default(),
        };
        let awaited = self.dependencies.iter().filter_map(|it| it.clock.get());
        awaited.for_each(|other| clock.join(other));
        let moment = (self.pipeline.context.agent().order()?).begin(submission, clock);
        started.join(self.progress.clock.get_or_init(|| moment.clock.clone()));
        Some(moment)
    }

    fn start_when_ready(mut self) {
        while let Some(dependency) = self.dependencies.get(self.satisfied).cloned() {
            let same_ring = matches!(self.work, Work::Kernel(_))
                && dependency.pipeline == Arc::as_ptr(&self.pipeline) as usize;
            let needed = if same_ring && !self.doomed {
                CL_SUBMITTED
            } else {
                CL_COMPLETE
            };
            if dependency.known_status() > needed && dependency.status() > needed {
                return dependency.when(needed, move |_| self.start_when_ready());
            }
            let failed = self.satisfied < self.wait_list_len && dependency.status() < CL_COMPLETE;
            self.satisfied += 1;
            if failed && !self.doomed {
                // It will not go on the ring, so it keeps its place by waiting for all to end.
                (self.doomed, self.satisfied) = (true, 0);
            }
        }
        let moment = self.begin();
        match self.work {
            _ if self.doomed => drop(
                self.progress
                    .advance(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
            ),
            Work::Kernel(launch) => self.pipeline.launch(launch, &self.progress, moment),
            Work::Host(work) => {
                self.progress.advance(CL_RUNNING);
                let outcome = match moment {
                    Some(moment) => moment.transfer(work),
                    None => work(self.pipeline.context.agent().heap()),
                };
                match outcome {
                    Ok(()) => drop(self.progress.advance(CL_COMPLETE)),
                    Err(error) => self.pipeline.fail(error, &self.progress),
                }
            }
        }
    }
}
