//! One line on a terminal that shows how a long job is going.

use std::{
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

/// A job that ends sooner shows nothing.
const QUIET_TIME: Duration = Duration::from_secs(1);
pub const REFRESH_TIME: Duration = Duration::from_millis(200);

/// It goes to standard error, and is wiped when dropped.
pub struct StatusLine {
    start: Instant,
    /// When to draw next; never, unless there is a terminal.
    due: Option<Duration>,
    width: usize,
}

impl StatusLine {
    pub fn new() -> Self {
        Self {
            start: Instant::now(),
            due: io::stderr().is_terminal().then_some(QUIET_TIME),
            width: 0,
        }
    }

    /// Shows the time so far and the text, if that is due.
    pub fn update(&mut self, text: impl FnOnce() -> String) {
        let elapsed = self.start.elapsed();
        if self.due.is_some_and(|due| elapsed >= due) {
            self.due = Some(elapsed + REFRESH_TIME);
            self.draw(&format!("{} s: {}", elapsed.as_secs(), text()));
        }
    }

    pub fn clear(&mut self) {
        if self.width != 0 {
            self.draw("");
        }
    }

    /// Leaves the cursor at the line's start, so that any other message overwrites it.
    fn draw(&mut self, text: &str) {
        let width = std::mem::replace(&mut self.width, text.len());
        // A terminal that has gone is no reason to fail the job.
        let _ = io::stderr().write_all(format!("\r{text:width$}\r").as_bytes());
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        self.clear();
    }
}
