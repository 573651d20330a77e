//! Command queues and events.

use super::convert::*;
use opencl_sys::*;
use std::{ffi::c_void, ptr};
use wavesmith_opencl::{Command, Device, Error, Event, Queue, Result, handle, require};

type EventCallback = Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>;

fn create_queue(
    context: cl_context,
    device: cl_device_id,
    properties: Result<cl_command_queue_properties>,
) -> Result<usize> {
    let context = find(context)?;
    find::<Device>(device)?;
    Queue::new(context, properties?).map(handle::retain)
}

reference_counts!(Queue, clRetainCommandQueue, clReleaseCommandQueue);
reference_counts!(Event, clRetainEvent, clReleaseEvent);

entry_points! {
    fn clCreateCommandQueue(context: cl_context, device: cl_device_id, properties: cl_command_queue_properties) -> pointer {
        create_queue(context, device, Ok(properties))
    }

    fn clCreateCommandQueueWithProperties(context: cl_context, device: cl_device_id, properties: *const cl_queue_properties) -> pointer {
        create_queue(context, device, match *property_list(properties) {
            [] | [0] => Ok(0),
            [name, value, 0] if name == u64::from(CL_QUEUE_PROPERTIES) => Ok(value),
            _ => Err(Error(CL_INVALID_VALUE)),
        })
    }

    fn clGetCommandQueueInfo(queue: cl_command_queue, name: cl_command_queue_info) -> info {
        find::<Queue>(queue)?.info(name)
    }

    // Commands start as soon as they can.
    fn clFlush(queue: cl_command_queue) -> status {
        find::<Queue>(queue).map(drop)
    }

    fn clFinish(queue: cl_command_queue) -> status {
        find::<Queue>(queue)?.finish()
    }

    fn clEnqueueMarkerWithWaitList() -> command(command) {
        command.mark(CL_COMMAND_MARKER)
    }

    fn clEnqueueBarrierWithWaitList() -> command(command) {
        command.mark(CL_COMMAND_BARRIER)
    }

    fn clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> status {
        enqueue(queue, 0, ptr::null(), event, |command| {
            require(!event.is_null(), CL_INVALID_VALUE)?;
            command.mark(CL_COMMAND_MARKER)
        })
    }

    fn clEnqueueBarrier(queue: cl_command_queue) -> status {
        Command::new(find(queue)?, &[])?.mark(CL_COMMAND_BARRIER)
    }

    fn clEnqueueWaitForEvents(queue: cl_command_queue, count: cl_uint, events: *const cl_event) -> status {
        Command::new(find(queue)?, &find_all(filled_list(events, count)?)?)?.mark(CL_COMMAND_BARRIER)
    }

    fn clCreateUserEvent(context: cl_context) -> pointer {
        Ok(handle::retain(Event::user(find(context)?)))
    }

    fn clSetUserEventStatus(event: cl_event, status: cl_int) -> status {
        find::<Event>(event)?.set_user_status(status)
    }

    fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> status {
        Event::wait_for_all(&find_all(filled_list(events, count)?)?)
    }

    fn clSetEventCallback(event: cl_event, awaited: cl_int, callback: EventCallback, data: *mut c_void) -> status {
        let event = find::<Event>(event)?;
        let (callback, data) = (callback.ok_or(Error(CL_INVALID_VALUE))?, UserData::new(data));
        event.on_status(awaited, move |event, status| callback(event as _, status, data.get()))
    }

    fn clGetEventInfo(event: cl_event, name: cl_event_info) -> info {
        find::<Event>(event)?.info(name)
    }

    fn clGetEventProfilingInfo(event: cl_event, name: cl_profiling_info) -> info {
        find::<Event>(event)?.profiling_info(name)
    }
}
