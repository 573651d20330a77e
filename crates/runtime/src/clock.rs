//! The runtime's clock, and the spinning that comes before every sleep.

use std::{
    cell::Cell,
    ops::Range,
    sync::LazyLock,
    time::{Duration, Instant},
};

/// Nanoseconds since the runtime first read its clock.
pub fn timestamp() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_nanos() as u64
}

/// About what it costs to sleep and be woken: a wait that ends sooner is best spent spinning.
pub const BRIEF_SPIN: Duration = Duration::from_micros(60);

thread_local! {
    /// Whether this thread's last yield ran another for a moment: the sign that the thread it
    /// waits for has the same core, and can do nothing while this one spins.
    static SHARES_CORE: Cell<bool> = const { Cell::new(false) };
}

/// Polls for up to `limit`, and offers its core now and then: the thread that it waits for may
/// need it.
pub fn spin<T>(limit: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    const POLLS_PER_YIELD: u32 = 48;
    /// Longer than a yield that runs nothing, and shorter than a busy thread's turn.
    const A_MOMENT: Range<Duration> = Duration::from_nanos(1200)..Duration::from_micros(30);
    let mut start = None;
    loop {
        for _ in 0..if SHARES_CORE.get() {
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
        if now - *start.get_or_insert(now) >= limit {
            return None;
        }
        std::thread::yield_now();
        SHARES_CORE.set(A_MOMENT.contains(&now.elapsed()));
    }
}
