//! Which accesses of different waves are ordered.
//!
//! A wave's run is cut into segments at barriers and atomics. Barriers order a group exactly.
//! Between groups the rule is generous, so that locks and global barriers bring no finding: an
//! atomic *releases* all that its wave has done, with what its group did before the last barrier; and
//! a wave that learns a value that another has stored *acquires* all that has been released.

use rustc_hash::FxHashMap;

/// The number of a segment, which is also the time at which it began.
pub(super) type Time = u32;

/// A segment that comes before all others.
pub(super) const LONG_AGO: Time = 0;

#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    pub group: [u32; 3],
    /// How many barriers the group had passed.
    barriers: u32,
    pub wave: u8,
    /// It stands for accesses that were started before the last barrier, and not waited for.
    pub is_left_over: bool,
}

/// Where a wave is in the order.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub own: Segment,
    /// `None` until the segment's first access.
    began: Option<Time>,
    acquired: Time,
}

#[derive(Default)]
struct Released {
    barriers: u32,
    by_wave: [Time; 32],
}

pub(super) struct Order {
    segments: Vec<Segment>,
    released: FxHashMap<[u32; 3], Released>,
}

impl Clock {
    pub fn new(group: [u32; 3], wave: usize) -> Self {
        let mut clock = Self::default();
        (clock.own.group, clock.own.wave) = (group, wave as u8);
        clock
    }

    pub fn pass_barrier(clocks: &mut [Self]) {
        let acquired = clocks.iter().map(|clock| clock.acquired).max();
        for clock in clocks {
            clock.own.barriers = clock.own.barriers.saturating_add(1);
            (clock.began, clock.acquired) = (None, acquired.unwrap_or(0));
        }
    }

    /// For a new [`Order`].
    pub fn reset(&mut self) {
        (self.began, self.acquired) = (None, 0);
    }
}

impl Order {
    pub fn new() -> Self {
        Self {
            segments: vec![Segment::default()],
            released: FxHashMap::default(),
        }
    }

    pub fn bytes(&self) -> usize {
        size_of::<Segment>() * self.segments.capacity()
            + size_of::<Released>() * self.released.capacity()
    }

    pub fn segment(&self, time: Time) -> Segment {
        self.segments[time as usize]
    }

    /// The segment that the wave is in.
    pub fn current(&mut self, clock: &mut Clock) -> Time {
        *clock.began.get_or_insert_with(|| {
            self.segments.push(clock.own);
            self.segments.len() as Time - 1
        })
    }

    /// A segment for what a wave leaves unfinished at a barrier, which then counts as coming after it.
    pub fn left_over(&mut self, clock: &Clock) -> Time {
        self.segments.push(Segment {
            barriers: clock.own.barriers.saturating_add(1),
            is_left_over: true,
            ..clock.own
        });
        self.segments.len() as Time - 1
    }

    /// Whether a segment is the wave's own, and no barrier has come since.
    pub fn is_recent(&self, time: Time, clock: &Clock) -> bool {
        let Segment { barriers, wave, .. } = self.segment(time);
        time != LONG_AGO && (barriers, wave) == (clock.own.barriers, clock.own.wave)
    }

    /// Releases a segment, and those before it.
    pub fn release(&mut self, time: Time) {
        let Segment {
            group,
            barriers,
            wave,
            ..
        } = self.segment(time);
        let released = self.released.entry(group).or_default();
        released.barriers = released.barriers.max(barriers);
        let own = &mut released.by_wave[usize::from(wave)];
        *own = time.max(*own);
    }

    /// Releases what the wave has done, and nothing that it does later.
    pub fn release_own(&mut self, clock: &mut Clock) {
        let time = self.current(clock);
        self.release(time);
        clock.began = None;
    }

    pub fn acquire(&self, clock: &mut Clock) {
        clock.acquired = self.segments.len() as Time;
    }

    /// Whether a segment's accesses come before what the wave does now.
    #[inline]
    pub fn precedes(&self, time: Time, clock: &Clock) -> bool {
        if time == LONG_AGO || Some(time) == clock.began {
            return true;
        }
        let Segment {
            group,
            barriers,
            wave,
            ..
        } = self.segment(time);
        let is_released = |released: &Released| {
            barriers < released.barriers || time <= released.by_wave[usize::from(wave)]
        };
        group == clock.own.group && (wave == clock.own.wave || barriers < clock.own.barriers)
            || time < clock.acquired && self.released.get(&group).is_some_and(is_released)
    }
}
