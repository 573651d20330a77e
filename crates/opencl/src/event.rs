use crate::{
    Context, Error, Info, Queue, Result,
    handle::{self, Handle, Object, object},
    progress::Progress,
    require,
};
use opencl_sys::*;
use std::sync::{Arc, atomic::Ordering};

pub struct Event {
    handle: Handle,
    pub(crate) context: Arc<Context>,
    /// A user event has none.
    queue: Option<Arc<Queue>>,
    kind: cl_command_type,
    pub(crate) progress: Arc<Progress>,
}
object!(Event, CL_INVALID_EVENT);

impl Event {
    pub(crate) fn of_command(
        queue: Arc<Queue>,
        kind: cl_command_type,
        progress: Arc<Progress>,
    ) -> Arc<Self> {
        handle::create(|handle| Self {
            handle,
            context: queue.context.clone(),
            queue: Some(queue),
            kind,
            progress,
        })
    }

    pub fn user(context: Arc<Context>) -> Arc<Self> {
        let progress = Progress::new(CL_SUBMITTED, 0, false);
        handle::create(|handle| Self {
            handle,
            context,
            queue: None,
            kind: CL_COMMAND_USER,
            progress,
        })
    }

    pub fn set_user_status(&self, status: cl_int) -> Result {
        require(self.queue.is_none(), CL_INVALID_EVENT)?;
        require(status <= CL_COMPLETE, CL_INVALID_VALUE)?;
        if let Some(order) = self.context.agent().order() {
            (self.progress.clock).get_or_init(|| order.submit().clock().clone());
        }
        require(self.progress.advance(status), CL_INVALID_OPERATION)
    }

    pub fn wait_for_all(events: &[Arc<Self>]) -> Result {
        let first = events.first().ok_or(Error(CL_INVALID_VALUE))?;
        events
            .iter()
            .try_for_each(|event| first.context.require_same(&event.context))?;
        let failures = events
            .iter()
            .filter(|event| event.tell(event.progress.wait()) != CL_COMPLETE)
            .count();
        require(failures == 0, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
    }

    /// Passes a status on to the application, noting if it has now heard of a kernel's failure.
    fn tell(&self, status: cl_int) -> cl_int {
        if status <= CL_COMPLETE {
            self.context.has_seen(&self.progress);
        }
        if let (CL_OUT_OF_RESOURCES, Some(queue)) = (status, &self.queue) {
            queue
                .pipeline
                .untold_failure
                .store(false, Ordering::Relaxed);
        }
        status
    }

    /// The callback gets the event's handle and its status.
    pub fn on_status(
        self: Arc<Self>,
        awaited: cl_int,
        callback: impl FnOnce(usize, cl_int) + Send + 'static,
    ) -> Result {
        require(
            (CL_COMPLETE..=CL_SUBMITTED).contains(&awaited),
            CL_INVALID_VALUE,
        )?;
        self.progress.clone().when(awaited, move |status| {
            callback(self.address(), self.tell(status))
        });
        Ok(())
    }

    pub fn info(&self, name: cl_event_info) -> Result<Info> {
        Ok(match name {
            CL_EVENT_COMMAND_QUEUE => {
                Info::of(self.queue.as_ref().map_or(0, |queue| queue.address()))
            }
            CL_EVENT_CONTEXT => Info::of(self.context.address()),
            CL_EVENT_COMMAND_TYPE => Info::of(self.kind),
            CL_EVENT_COMMAND_EXECUTION_STATUS => Info::of(self.tell(self.progress.status())),
            CL_EVENT_REFERENCE_COUNT => Info::of(self.handle.references()),
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }

    pub fn profiling_info(&self, name: cl_profiling_info) -> Result<Info> {
        let profiled = self
            .queue
            .as_ref()
            .is_some_and(|queue| queue.has(CL_QUEUE_PROFILING_ENABLE));
        require(
            profiled && self.progress.status() == CL_COMPLETE,
            CL_PROFILING_INFO_NOT_AVAILABLE,
        )?;
        self.context.has_seen(&self.progress);
        Ok(Info::of(self.progress.time(match name {
            CL_PROFILING_COMMAND_QUEUED => CL_QUEUED,
            CL_PROFILING_COMMAND_SUBMIT => CL_SUBMITTED,
            CL_PROFILING_COMMAND_START => CL_RUNNING,
            CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => CL_COMPLETE,
            _ => return Err(Error(CL_INVALID_VALUE)),
        })))
    }
}
