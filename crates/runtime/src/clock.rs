//! The runtime's clock, and the spinning that comes before every sleep.

use std::{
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

/// Polls for up to `limit`, and offers its core now and then: the thread that it waits for may
/// need it.
pub fn spin<T>(limit: Duration, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    const POLLS_PER_YIELD: u32 = 48;
    let mut start = None;
    loop {
        for _ in 0..POLLS_PER_YIELD {
            let result = poll();
            if result.is_some() || limit.is_zero() {
                return result;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() >= limit {
            return None;
        }
        std::thread::yield_now();
    }
}
