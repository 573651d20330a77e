//! Signals. Every operation is sequentially consistent, whichever order its name asks for.

use super::{
    agent::{Role, check_agents},
    convert::*,
    system::{order, runtime},
    table::{Table, or_complain},
    watcher::{Watch, Watcher},
};
use parking_lot::Mutex;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use wavesmith_runtime::{Signal, SignalOp, Waiting, abi::wait_state, process::is_forked};

pub struct UserSignal {
    pub signal: Signal,
    /// When the last copy that it completed began and ended.
    pub copy_times: Mutex<[u64; 2]>,
}

pub static SIGNALS: Table<UserSignal> = Table::new(Status::INVALID_SIGNAL);
static GROUPS: Table<Vec<u64>> = Table::new(Status::INVALID_SIGNAL_GROUP);
static HANDLERS: Watcher = Watcher::new();

pub fn clear() {
    HANDLERS.stop();
    GROUPS.clear();
    SIGNALS.clear();
}

pub fn publish(signal: Signal) -> u64 {
    let copy_times = Mutex::default();
    SIGNALS.insert(signal.handle(), UserSignal { signal, copy_times })
}

pub fn find_all(handles: &[u64]) -> Result<Vec<Arc<UserSignal>>> {
    handles.iter().map(|&handle| SIGNALS.find(handle)).collect()
}

unsafe fn create(value: i64, count: u32, consumers: *const u64, handle: Out<u64>) -> Result {
    let handle = given(handle)?;
    check_agents(consumers, count)?;
    handle.write(publish(runtime()?.create_signal(value).map_err(reported)?));
    Ok(())
}

#[inline]
unsafe fn update(handle: u64, op: SignalOp) -> i64 {
    if is_forked() {
        super::queue::report_unserved(handle);
    }
    if let Some(order) = order() {
        order.pass_from_host(handle);
    }
    seen(
        handle,
        or_complain(SIGNALS.with(handle, |user| user.signal.update(op))),
    )
}

/// Passes on a value that the program has read from a signal, and so knows what has changed that.
#[inline]
fn seen<T>(handle: u64, value: T) -> T {
    if let Some(order) = order() {
        order.learn_from(handle);
    }
    value
}

/// The index and value of a signal that met its condition.
unsafe fn wait_for_any(
    handles: &[u64],
    codes: *const u32,
    values: *const i64,
    timeout: Option<Duration>,
    state: u32,
) -> Result<Option<(usize, i64)>> {
    let (signals, count) = (find_all(handles)?, handles.len() as u32);
    let conditions = list(codes, count)?.iter().zip(list(values, count)?);
    let triggers = (signals.iter().zip(conditions))
        .map(|(user, (&code, &value))| Ok((&user.signal, condition(code, value)?)));
    let triggers: Vec<_> = triggers.collect::<Result<_>>()?;
    let agent = runtime()?;
    let met = wait_as_hinted(timeout, state, |time, how| {
        agent.wait_for_any(&triggers, time, how)
    })?;
    Ok(met.map(|met| seen(handles[met.0], met)))
}

/// HIP asks for waits that spin, which would take a core from the CPU device's kernels. So there such
/// a wait sleeps too, but looks often: a kernel's plain store to a signal wakes no one.
fn wait_as_hinted<T>(
    timeout: Option<Duration>,
    state: u32,
    wait: impl Fn(Option<Duration>, Waiting) -> Option<T>,
) -> Result<Option<T>> {
    const NAPS: [Duration; 2] = [Duration::from_micros(200), Duration::from_millis(4)];
    if state != wait_state::ACTIVE {
        return Ok(wait(timeout, Waiting::Sleep));
    }
    if runtime()?.info().memory_bytes.is_some() {
        return Ok(wait(timeout, Waiting::Spin));
    }
    let (start, timeout) = (Instant::now(), timeout.unwrap_or(Duration::MAX));
    let mut waited = Duration::ZERO;
    loop {
        let nap = (waited / 8).clamp(NAPS[0], NAPS[1]).min(timeout - waited);
        let met = wait(Some(nap), Waiting::Sleep);
        if met.is_some() {
            return Ok(met);
        }
        waited = start.elapsed();
        if waited >= timeout {
            return Ok(None);
        }
    }
}

export!(hsa_signal_load_scacquire | hsa_signal_load_acquire | hsa_signal_load_relaxed,
    (signal: u64) -> i64 { seen(signal, or_complain(SIGNALS.with(signal, |user| user.signal.load()))) });

export!(hsa_signal_store_relaxed | hsa_signal_store_screlease | hsa_signal_store_release
    | hsa_signal_silent_store_relaxed | hsa_signal_silent_store_screlease,
    (signal: u64, value: i64) -> () { update(signal, SignalOp::Store(value)); });

export!(hsa_signal_exchange_scacq_screl | hsa_signal_exchange_acq_rel | hsa_signal_exchange_scacquire
    | hsa_signal_exchange_acquire | hsa_signal_exchange_relaxed | hsa_signal_exchange_screlease
    | hsa_signal_exchange_release,
    (signal: u64, value: i64) -> i64 { update(signal, SignalOp::Store(value)) });

export!(hsa_signal_cas_scacq_screl | hsa_signal_cas_acq_rel | hsa_signal_cas_scacquire
    | hsa_signal_cas_acquire | hsa_signal_cas_relaxed | hsa_signal_cas_screlease | hsa_signal_cas_release,
    (signal: u64, expected: i64, new: i64) -> i64 { update(signal, SignalOp::CompareExchange { expected, new }) });

export!(hsa_signal_add_scacq_screl | hsa_signal_add_acq_rel | hsa_signal_add_scacquire
    | hsa_signal_add_acquire | hsa_signal_add_relaxed | hsa_signal_add_screlease | hsa_signal_add_release,
    (signal: u64, value: i64) -> () { update(signal, SignalOp::Add(value)); });

export!(hsa_signal_subtract_scacq_screl | hsa_signal_subtract_acq_rel | hsa_signal_subtract_scacquire
    | hsa_signal_subtract_acquire | hsa_signal_subtract_relaxed | hsa_signal_subtract_screlease
    | hsa_signal_subtract_release,
    (signal: u64, value: i64) -> () { update(signal, SignalOp::Add(value.wrapping_neg())); });

export!(hsa_signal_and_scacq_screl | hsa_signal_and_acq_rel | hsa_signal_and_scacquire
    | hsa_signal_and_acquire | hsa_signal_and_relaxed | hsa_signal_and_screlease | hsa_signal_and_release,
    (signal: u64, value: i64) -> () { update(signal, SignalOp::And(value)); });

export!(hsa_signal_or_scacq_screl | hsa_signal_or_acq_rel | hsa_signal_or_scacquire
    | hsa_signal_or_acquire | hsa_signal_or_relaxed | hsa_signal_or_screlease | hsa_signal_or_release,
    (signal: u64, value: i64) -> () { update(signal, SignalOp::Or(value)); });

export!(hsa_signal_xor_scacq_screl | hsa_signal_xor_acq_rel | hsa_signal_xor_scacquire
    | hsa_signal_xor_acquire | hsa_signal_xor_relaxed | hsa_signal_xor_screlease | hsa_signal_xor_release,
    (signal: u64, value: i64) -> () { update(signal, SignalOp::Xor(value)); });

export!(hsa_signal_wait_scacquire | hsa_signal_wait_acquire | hsa_signal_wait_relaxed,
(signal: u64, code: u32, value: i64, ticks: u64, state: u32) -> i64 {
    or_complain(SIGNALS.find(signal).and_then(|user| {
        let condition = condition(code, value)?;
        let met = wait_as_hinted(timeout(ticks), state, |time, how| user.signal.wait(condition, time, how))?;
        Ok(seen(signal, met.unwrap_or_else(|| user.signal.load())))
    }))
});

export!(hsa_amd_signal_wait_any,
(count: u32, signals: *const u64, codes: *const u32, values: *const i64, ticks: u64, state: u32, met: Out<i64>) -> u32 {
    let wait = |signals| wait_for_any(signals, codes, values, timeout(ticks), state);
    or_complain(list(signals, count).and_then(wait)).map_or(u32::MAX, |(index, value)| {
        offer(met, value);
        index as u32
    })
});

export!(hsa_amd_signal_wait_all,
(count: u32, signals: *const u64, codes: *const u32, values: *const i64, ticks: u64, state: u32, met: *mut i64) -> u32 {
    let start = Instant::now();
    let wait_for = |index: usize| {
        let left = timeout(ticks).map(|whole| whole.saturating_sub(start.elapsed()));
        let handle = list(signals, count)?[index];
        // A null signal counts as met, with a value of zero.
        let value = match handle {
            0 => 0,
            _ => wait_for_any(&[handle], &list(codes, count)?[index], &list(values, count)?[index], left, state)?
                .ok_or(Status::ERROR)?.1,
        };
        if !met.is_null() {
            met.add(index).write(value);
        }
        Ok(())
    };
    let outcome: Result = (0..count as usize).try_for_each(wait_for);
    outcome.map_or(u32::MAX, |()| 0)
});

entry_points! {
    fn hsa_signal_create(value: i64, count: u32, consumers: *const u64, signal: Out<u64>) {
        create(value, count, consumers, signal)
    }

    fn hsa_amd_signal_create(value: i64, count: u32, consumers: *const u64, _attributes: u64, signal: Out<u64>) {
        create(value, count, consumers, signal)
    }

    fn hsa_signal_destroy(signal: u64) {
        valid(signal != 0)?;
        order().inspect(|order| order.forget(signal));
        SIGNALS.remove(signal).map(drop)
    }

    fn hsa_amd_signal_value_pointer(signal: u64, pointer: Out<u64>) {
        const VALUE_OFFSET: u64 = 8;
        let value = SIGNALS.with(signal, |_| signal + VALUE_OFFSET)?;
        order().inspect(|order| order.expose(signal));
        put(pointer, value)
    }

    fn hsa_signal_group_create(
        count: u32, signals: *const u64, consumer_count: u32, consumers: *const u64, group: Out<u64>,
    ) {
        let (signals, group) = (list(signals, count)?, given(group)?);
        valid(count > 0 && consumer_count > 0)?;
        check_agents(consumers, consumer_count)?;
        find_all(signals)?;
        put(Some(group), GROUPS.add(signals.to_vec()))
    }

    fn hsa_signal_group_destroy(group: u64) {
        GROUPS.remove(group).map(drop)
    }

    fn hsa_signal_group_wait_any_scacquire | hsa_signal_group_wait_any_relaxed(
        group: u64, codes: *const u32, values: *const i64, state: u32, signal: Out<u64>, value: Out<i64>,
    ) {
        let (group, signal, value) = (GROUPS.find(group)?, given(signal)?, given(value)?);
        let (index, met) = wait_for_any(&group, codes, values, None, state)?.ok_or(Status::ERROR)?;
        signal.write(group[index]);
        put(Some(value), met)
    }

    fn hsa_amd_signal_async_handler(
        signal: u64, code: u32, value: i64, handler: Option<unsafe extern "C" fn(i64, UserData) -> bool>, data: UserData,
    ) {
        let (user, handler) = (SIGNALS.find(signal)?, given(handler)?);
        HANDLERS.add(Watch {
            trigger: Some((user.signal.clone(), condition(code, value)?)),
            handler: Box::new(move |value| handler(seen(signal, value), data)),
        })
    }

    fn hsa_amd_async_function(function: Option<unsafe extern "C" fn(UserData)>, data: UserData) {
        let function = given(function)?;
        let handler = Box::new(move |_| {
            function(data);
            false
        });
        HANDLERS.add(Watch { trigger: None, handler })
    }

    fn hsa_amd_profiling_get_dispatch_time(agent: u64, signal: u64, times: Out<[u64; 2]>) {
        Role::of(agent)?;
        put(times, SIGNALS.with(signal, |user| user.signal.packet_times())?)
    }

    fn hsa_amd_profiling_get_async_copy_time(signal: u64, times: Out<[u64; 2]>) {
        put(times, SIGNALS.with(signal, |user| *user.copy_times.lock())?)
    }
}
