//! The resident groups that no thread is running, and what it means when none can go on.

use super::group::Group;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

#[derive(Default)]
pub(super) struct Parked {
    groups: VecDeque<Group>,
    /// Taken out, and neither back nor ended.
    running: usize,
    /// Counts the turns in which a group did something.
    progress: u64,
}

impl Parked {
    pub fn resident(&self) -> usize {
        self.groups.len() + self.running
    }

    pub fn take(&mut self) -> Option<Group> {
        self.groups.pop_front().inspect(|_| self.running += 1)
    }

    /// Accounts for a turn. `group` is `None` if it has ended.
    pub fn put_back(&mut self, group: Option<Group>, was_taken: bool, has_worked: bool) {
        self.groups.extend(group);
        self.running -= usize::from(was_taken);
        self.progress += u64::from(has_worked);
    }

    /// One of the groups, if every resident one waits at a GWS barrier.
    pub fn all_at_global_barrier(&self) -> Option<&Group> {
        let all = self.running == 0 && self.groups.iter().all(Group::is_at_global_barrier);
        self.groups.front().filter(|_| all)
    }
}

/// Notices that no thread has got anywhere for a long time.
#[derive(Default)]
pub(super) struct StallWatch {
    progress: u64,
    looks: u32,
    since: Option<Instant>,
}

impl StallWatch {
    pub fn has_stalled(&mut self, parked: &Parked) -> bool {
        const PATIENCE: Duration = Duration::from_secs(1);
        // Time alone would mistake a process that was suspended for one that is stuck.
        const LEAST_LOOKS: u32 = 100;
        if self.progress != parked.progress {
            (self.progress, self.looks, self.since) = (parked.progress, 0, None);
        }
        self.looks = self.looks.saturating_add(1);
        self.looks > LEAST_LOOKS && self.since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
    }
}
