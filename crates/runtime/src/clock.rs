//! The runtime's clock, and the spinning that comes before every sleep.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

/// Nanoseconds on `CLOCK_MONOTONIC`. HIP subtracts its own readings of that from these.
pub fn timestamp() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it only fills `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// About what it costs to sleep and be woken: a wait that ends sooner is best spent spinning.
pub const BRIEF_SPIN: Duration = Duration::from_micros(60);

/// Who else wants this thread's core, judged by how long its last yield took.
#[derive(Clone, Copy)]
enum Company {
    None,
    /// A thread that ran for a moment: likely the one that this waits for, which can do nothing
    /// while this one spins.
    Peer,
    /// A busy thread. A yield hands it a whole turn and a sleep does not, so this one avoids
    /// yielding until then.
    Busy {
        until: Instant,
    },
}

thread_local! {
    static COMPANY: Cell<Company> = const { Cell::new(Company::None) };
}

/// Polls for up to `limit`, and offers its core now and then: the thread that it waits for may
/// need it. On a busy core, a brief spin gives up early.
pub fn spin<T>(limit: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    const POLLS_PER_YIELD: u32 = 48;
    const LONGEST_AVOIDANCE: Duration = Duration::from_millis(50);
    let mut start = None;
    loop {
        let company = COMPANY.get();
        for _ in 0..if matches!(company, Company::Peer) {
            1
        } else {
            POLLS_PER_YIELD
        } {
            let result = poll();
            if result.is_some() || limit.is_zero() {
                return result;
            }
            std::hint::spin_loop();
        }
        let now = Instant::now();
        let is_busy = matches!(company, Company::Busy { until } if now < until);
        if now - *start.get_or_insert(now) >= limit || (is_busy && limit <= BRIEF_SPIN) {
            return None;
        }
        std::thread::yield_now();
        let away = now.elapsed();
        COMPANY.set(match away.as_nanos() {
            ..1200 => Company::None,
            1200..1_000_000 => Company::Peer,
            _ => Company::Busy {
                until: now + away + (away * 8).min(LONGEST_AVOIDANCE),
            },
        });
    }
}

/// Polls for something that wakes no one. After a brief spin it sleeps between polls, for an eighth
/// of the time so far and at most a millisecond, or longer if polls are slow. `poll` is told
/// whether it has come to that.
pub fn poll_patiently<T>(mut poll: impl FnMut(bool) -> Option<T>) -> T {
    const LONGEST_NAP: Duration = Duration::from_millis(1);
    const NAP_PER_POLL_TIME: u32 = 32;
    if let Some(result) = spin(BRIEF_SPIN, || poll(false)) {
        return result;
    }
    let start = Instant::now();
    let mut quickest_poll = Duration::MAX;
    loop {
        let now = Instant::now();
        if let Some(result) = poll(true) {
            return result;
        }
        quickest_poll = quickest_poll.min(now.elapsed());
        let longest = LONGEST_NAP.max(quickest_poll * NAP_PER_POLL_TIME);
        std::thread::sleep(((now - start) / 8).min(longest));
    }
}
