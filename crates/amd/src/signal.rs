//! ROCr's signals.

use crate::{gpu::Gpu, rocr::call};
use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::{Duration, Instant},
};
use wavesmith_runtime::{
    Condition, DeviceSignal, Error, Signal, SignalOp, Waiting,
    abi::{system_info, wait_state},
    poll_patiently, timestamp,
};

const NANOSECONDS: u128 = 1_000_000_000;

pub struct RocrSignal {
    gpu: Gpu,
    handle: u64,
}

impl RocrSignal {
    pub fn new(gpu: Gpu, value: i64) -> Result<Self, Error> {
        let mut handle = 0;
        // SAFETY: no consumers means that any agent may wait on it.
        unsafe {
            call!(
                gpu.rocr,
                hsa_signal_create(value, 0, std::ptr::null(), &mut handle)
            )
        }?;
        Ok(Self { gpu, handle })
    }
}

/// A wait may return early, so this repeats it with the ticks that are left and the wait state.
fn wait_out<T>(
    gpu: Gpu,
    timeout: Option<Duration>,
    waiting: Waiting,
    mut wait: impl FnMut(u64, u32) -> Option<T>,
) -> Option<T> {
    let state = match waiting {
        Waiting::Sleep => wait_state::BLOCKED,
        Waiting::Spin => wait_state::ACTIVE,
    };
    let start = Instant::now();
    loop {
        let left = timeout.map(|timeout| timeout.saturating_sub(start.elapsed()));
        // ROCr turns ticks into a clock's duration, so a long wait goes in parts that cannot overflow.
        let part = left.unwrap_or(Duration::MAX).min(Duration::from_secs(60));
        let result = wait(
            (part.as_nanos() * u128::from(gpu.ticks_per_second) / NANOSECONDS) as u64,
            state,
        );
        if result.is_some() || part.is_zero() {
            return result;
        }
    }
}

/// It polls, because ROCr 7.0's `hsa_amd_signal_wait_any` indexes past its own arrays: when time
/// runs out, and when any signal but the first is the one that is met.
pub fn wait_for_any(
    signals: &[(&Signal, Condition)],
    timeout: Option<Duration>,
) -> Option<(usize, i64)> {
    poll_until(timeout, || {
        let mut values = signals.iter().map(|(signal, _)| signal.load()).enumerate();
        values.find(|&(index, value)| signals[index].1.holds(value))
    })
}

fn poll_until<T>(timeout: Option<Duration>, poll: impl Fn() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    poll_patiently(|_| {
        let result = poll();
        let is_late = timeout.is_some_and(|timeout| start.elapsed() >= timeout);
        (result.is_some() || is_late).then_some(result)
    })
}

impl DeviceSignal for RocrSignal {
    fn handle(&self) -> u64 {
        self.handle
    }

    fn load(&self) -> i64 {
        // SAFETY: the signal lives as long as `self`.
        unsafe { (self.gpu.rocr.hsa_signal_load_scacquire)(self.handle) }
    }

    /// HSA's own additions and bit operations do not give the old value.
    fn update(&self, op: SignalOp) -> i64 {
        let mut old = self.load();
        loop {
            // SAFETY: the signal lives as long as `self`.
            match unsafe {
                (self.gpu.rocr.hsa_signal_cas_scacq_screl)(self.handle, old, op.applied_to(old))
            } {
                seen if seen == old => return old,
                seen => old = seen,
            }
        }
    }

    fn wait(
        &self,
        condition: Condition,
        timeout: Option<Duration>,
        waiting: Waiting,
    ) -> Option<i64> {
        let (code, operand) = condition.to_abi();
        wait_out(self.gpu, timeout, waiting, |ticks, state| {
            // SAFETY: the signal lives as long as `self`.
            let value = unsafe {
                (self.gpu.rocr.hsa_signal_wait_scacquire)(self.handle, code, operand, ticks, state)
            };
            condition.holds(value).then_some(value)
        })
    }

    fn packet_times(&self) -> [u64; 2] {
        let Gpu {
            rocr,
            agent,
            ticks_per_second,
            ..
        } = self.gpu;
        let mut ticks = [0; 2];
        // SAFETY: the signal lives as long as `self`.
        let timed = unsafe {
            call!(
                rocr,
                hsa_amd_profiling_get_dispatch_time(agent, self.handle, &mut ticks)
            )
        };
        let (Ok(tick_now), now) = (
            timed.and_then(|()| rocr.system_info(system_info::TIMESTAMP)),
            timestamp(),
        ) else {
            return [0; 2];
        };
        let age = |tick: u64| {
            u128::from(tick_now.saturating_sub(tick)) * NANOSECONDS / u128::from(ticks_per_second)
        };
        ticks.map(|tick| now.saturating_sub(age(tick) as u64))
    }
}

impl Drop for RocrSignal {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, and nothing waits on it.
        unsafe { (self.gpu.rocr.hsa_signal_destroy)(self.handle) };
    }
}

/// A queue's doorbell. ROCr's can only be stored to, so this remembers the value.
pub struct Doorbell {
    pub gpu: Gpu,
    pub handle: u64,
    pub value: AtomicI64,
    /// Until its queue is destroyed. A clone of the signal may outlive that.
    pub is_live: parking_lot::RwLock<bool>,
}

impl DeviceSignal for Doorbell {
    fn handle(&self) -> u64 {
        self.handle
    }

    fn load(&self) -> i64 {
        self.value.load(Relaxed)
    }

    fn update(&self, op: SignalOp) -> i64 {
        let old = self
            .value
            .update(Relaxed, Relaxed, |old| op.applied_to(old));
        let is_live = self.is_live.read();
        if *is_live {
            // SAFETY: the queue is not destroyed while the lock is held.
            unsafe { (self.gpu.rocr.hsa_signal_store_screlease)(self.handle, op.applied_to(old)) };
        }
        old
    }

    fn wait(&self, condition: Condition, timeout: Option<Duration>, _: Waiting) -> Option<i64> {
        poll_until(timeout, || {
            Some(self.load()).filter(|&value| condition.holds(value))
        })
    }

    fn packet_times(&self) -> [u64; 2] {
        [0; 2]
    }
}
