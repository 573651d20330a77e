//! The groups on a unit: their starts, their barriers and their ends.

use super::wave::Wave;
use super::{Layout, NEVER, Progress, Simulation};
use crate::Cause;
use crate::sample::GroupTrace;

/// The place of one resident group.
#[derive(Clone, Default)]
struct Slot {
    live_waves: usize,
    /// See [`Request::copy`](super::memory::Request::copy).
    copy: u64,
    /// The waves that have come to the next barrier, and when the last of them did.
    arrivals: usize,
    last_arrival: u64,
    /// The barriers that have opened, and when the last of them did.
    opened: u64,
    last_opening: u64,
    last_end: u64,
}

pub(super) struct Groups<'a> {
    traces: &'a [&'a GroupTrace],
    count: u64,
    started: u64,
    slots: Vec<Slot>,
    /// The waves that have ended, and the slots whose barriers have opened, since they were last settled.
    pub ended: Vec<usize>,
    opened: Vec<usize>,
}

impl<'a> Groups<'a> {
    pub fn new(traces: &'a [&'a GroupTrace], count: u64, layout: &Layout) -> Self {
        Self {
            traces,
            count,
            started: 0,
            slots: vec![Slot::default(); layout.resident as usize],
            ended: Vec::new(),
            opened: Vec::new(),
        }
    }

    pub fn copy(&self, slot: usize) -> u64 {
        self.slots[slot].copy
    }

    /// Gives the number of barriers that will have opened once this one has.
    pub fn arrive(&mut self, slot: usize, time: u64) -> u64 {
        let group = &mut self.slots[slot];
        (group.arrivals, group.last_arrival) = (group.arrivals + 1, group.last_arrival.max(time));
        let awaited = group.opened + 1;
        self.open_if_complete(slot);
        awaited
    }

    fn open_if_complete(&mut self, slot: usize) {
        let group = &mut self.slots[slot];
        if group.arrivals > 0 && group.arrivals >= group.live_waves {
            (group.arrivals, group.last_opening) = (0, group.last_arrival);
            group.opened += 1;
            self.opened.push(slot);
        }
    }

    /// When so many barriers had opened, if they have.
    pub fn opening(&self, slot: usize, barriers: u64) -> Option<u64> {
        let group = &self.slots[slot];
        (group.opened >= barriers).then_some(group.last_opening)
    }
}

impl Simulation<'_> {
    /// Starts the next group, if there is one, in a slot that is free from `now` on.
    pub(super) fn start_group(&mut self, slot: usize, now: u64) {
        let (groups, layout) = (&mut self.groups, self.layout);
        if groups.started == groups.count {
            return;
        }
        let (number, kinds) = (groups.started, groups.traces.len() as u64);
        let trace = groups.traces[(number % kinds) as usize];
        groups.started += 1;
        groups.slots[slot] = Slot {
            live_waves: trace.waves.len(),
            copy: number / kinds,
            ..Slot::default()
        };
        // This unit is the last to get a group in each round of the dispatchers.
        let dispatched = layout.dispatch_cycles * ((number + 1) as f64 * layout.busy_units() - 1.0);
        let start = now.max(dispatched as u64).next_multiple_of(self.beat);
        let per_half = layout.simds / layout.halves;
        let simds = match layout.is_cu_mode {
            true => slot % layout.halves * per_half..(slot % layout.halves + 1) * per_half,
            false => 0..layout.simds,
        };
        for (place, wave_trace) in trace.waves.iter().enumerate() {
            let emptiest = simds
                .clone()
                .min_by_key(|&simd| self.simds[simd].seats.len());
            let (simd, index) = (emptiest.unwrap_or(0), slot * layout.waves_per_group + place);
            let mut wave = Wave::new(wave_trace, self.is_rdna, start);
            wave.number = (number * layout.waves_per_group as u64 + place as u64) as u32;
            (wave.simd, wave.group) = (simd, slot);
            // A group at the grid's edge may have fewer waves than its slot has places.
            while self.waves.len() <= index {
                self.waves.push(Wave::new(wave_trace, false, start));
            }
            self.waves[index] = wave;
            let seat = self.prepare(index);
            let simd = &mut self.simds[simd];
            simd.seats.push(seat);
            (simd.is_sorted, simd.next) = (false, simd.next.min(seat.ready));
        }
    }

    /// Clears away the waves that have ended, and wakes those whose barriers have opened.
    #[inline]
    pub(super) fn settle_groups(&mut self) {
        while let Some(index) = self.groups.ended.pop() {
            let Wave {
                simd,
                group: slot,
                earliest: now,
                ..
            } = self.waves[index];
            self.simds[simd].seats.retain(|seat| seat.wave != index);
            let group = &mut self.groups.slots[slot];
            (group.live_waves, group.last_end) = (group.live_waves - 1, group.last_end.max(now));
            group.last_arrival = group.last_arrival.max(now);
            if group.live_waves > 0 {
                self.groups.open_if_complete(slot);
                continue;
            }
            let (time, end) = (group.last_end, &mut self.outcome.end);
            end.time = end.time.max(time);
            self.outcome.marks.push(Progress { ..*end });
            self.start_group(slot, time + self.design.restart_cycles);
        }
        while let Some(slot) = self.groups.opened.pop() {
            for simd in &mut self.simds {
                for seat in simd.seats.iter_mut().filter(|seat| seat.ready == NEVER) {
                    let wave = &mut self.waves[seat.wave];
                    if wave.group == slot
                        && let Some(time) = self.groups.opening(slot, wave.barriers)
                    {
                        wave.hold
                            .extend(time + self.design.barrier_cycles, Cause::Barrier);
                        seat.ready = wave.hold.until.next_multiple_of(self.beat);
                        simd.next = simd.next.min(seat.ready);
                    }
                }
            }
        }
    }
}
