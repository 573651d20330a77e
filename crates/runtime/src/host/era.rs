//! Lets a resident kernel's launch give back buffers that the program has dropped.
//!
//! An engine's threads remember regions, so one cannot be freed at once. Each thread holds the era
//! in which it works. What is given up in an era is freed when no thread holds that era, or an
//! earlier one. A thread that moves to a new era forgets the regions that it remembers.

use super::regions::Entry;
use std::sync::{Arc, OnceLock};

/// While this lives, the regions that [`Memory`](super::Memory) finds stay valid.
#[derive(Clone, Default)]
pub struct Era(Arc<Record>);

#[derive(Default)]
struct Record {
    number: u64,
    /// What was given up at its end, and the next era.
    end: OnceLock<(Vec<Entry>, Era)>,
}

impl Era {
    /// From zero, within one launch.
    #[inline]
    pub fn number(&self) -> u64 {
        self.0.number
    }

    #[inline]
    pub(super) fn has_ended(&self) -> bool {
        self.0.end.get().is_some()
    }

    /// Ends the latest era, and becomes the next.
    pub(super) fn advance(&mut self, given_up: Vec<Entry>) {
        let (number, end) = (self.number() + 1, OnceLock::new());
        let next = Self(Arc::new(Record { number, end }));
        *self = self.0.end.get_or_init(|| (given_up, next)).1.clone();
    }
}

impl Drop for Record {
    /// In a loop, since a thread that was held up leaves a long chain.
    fn drop(&mut self) {
        let mut end = self.end.take();
        while let Some((_, next)) = end {
            end = Arc::into_inner(next.0).and_then(|mut record| record.end.take());
        }
    }
}
