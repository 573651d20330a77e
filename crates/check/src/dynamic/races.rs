//! Finds races between waves, and reads of LDS that nothing has written.

use super::instruction_at;
use super::order::{Clock, Order, Segment};
use super::shadow::{Cell, Mark, Shadow};
use crate::MOST_FINDINGS;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use wavesmith_cpu::{SteppedWave, Touch};
use wavesmith_ir::{AccessKind, AtomicOp};
use wavesmith_isa::{Op, Operand, Traits};
use wavesmith_runtime::Space;
use wavesmith_runtime::host::Launch;

/// The most memory that the history of a launch's accesses takes, beside that of LDS. At this size
/// it starts afresh, and a race between an access before and one after goes unseen.
pub const MOST_SHADOW_BYTES: usize = 1 << 30;

/// An instruction that touches memory.
#[derive(Clone, Copy)]
pub(super) struct Accessor {
    pub pc: u64,
    pub kind: AccessKind,
    /// It gives the wave a value that another may just have stored.
    observes: bool,
}

impl Accessor {
    fn is_atomic(self) -> bool {
        matches!(self.kind, AccessKind::Atomic(_))
    }

    /// Locks and flags are made of these and of plain stores, since an atomic store has no other form.
    fn is_signal(self) -> bool {
        match self.kind {
            AccessKind::Load => self.observes,
            AccessKind::Store => false,
            AccessKind::Atomic(op) => matches!(op, AtomicOp::Swap | AtomicOp::CompareSwap),
        }
    }
}

/// The first time that two instructions have raced, or that one has read unwritten LDS.
pub(super) struct Incident {
    pub space: Space,
    pub address: u64,
    pub lane: Option<usize>,
    pub later: (Accessor, Segment),
    pub earlier: Option<(Accessor, Segment)>,
}

struct Group {
    clocks: Vec<Clock>,
    lds: Shadow,
}

pub(super) struct Races<'a> {
    launch: &'a Launch<'a>,
    order: Order,
    groups: FxHashMap<u64, Group>,
    global: Shadow,
    gds: Shadow,
    accessors: Vec<Accessor>,
    /// By address, and by whether the access writes: a load to LDS makes one of each kind.
    by_pc: FxHashMap<(u64, bool), u32>,
    /// By the numbers of their instructions.
    pub incidents: BTreeMap<[u32; 2], Incident>,
    pub has_forgotten: bool,
}

impl<'a> Races<'a> {
    pub fn new(launch: &'a Launch<'a>) -> Self {
        Self {
            launch,
            order: Order::new(),
            groups: FxHashMap::default(),
            global: Shadow::default(),
            gds: Shadow::default(),
            accessors: Vec::new(),
            by_pc: FxHashMap::default(),
            incidents: BTreeMap::new(),
            has_forgotten: false,
        }
    }

    pub fn ensure_group(&mut self, number: u64, waves: &[SteppedWave]) {
        self.groups.entry(number).or_insert_with(|| Group {
            clocks: (0..waves.len())
                .map(|index| Clock::new(waves[0].group(), index))
                .collect(),
            lds: Shadow::default(),
        });
    }

    pub fn end_group(&mut self, number: u64) {
        self.groups.remove(&number);
    }

    pub fn pass_barrier(&mut self, number: u64) {
        (self.groups.entry(number)).and_modify(|group| Clock::pass_barrier(&mut group.clocks));
    }

    /// A barrier orders only the accesses that have finished. So those of a wave that has come to
    /// one, and has not waited for them, are moved to after it.
    pub fn reach_barrier(&mut self, (group, index): (u64, usize), wave: &SteppedWave) {
        let Some(Group { clocks, lds }) = self.groups.get_mut(&group) else {
            return;
        };
        let (clock, order, mut left_over) = (&clocks[index], &mut self.order, None);
        for (pc, access) in wave.unfinished_lds() {
            let Some(&accessor) = self.by_pc.get(&(pc, access.writes)) else {
                continue;
            };
            let time = *left_over.get_or_insert_with(|| order.left_over(clock));
            let end = access.end.min(self.launch.packet.group_segment_size);
            lds.visit(
                access.start.into(),
                end.saturating_sub(access.start).into(),
                |cell| {
                    for mark in cell.reads.iter_mut().chain([&mut cell.write]) {
                        if mark.accessor == accessor && order.is_recent(mark.time, clock) {
                            mark.time = time;
                        }
                    }
                },
            );
        }
    }

    fn accessor(&mut self, pc: u64, touch: &Touch) -> u32 {
        let key = (pc, touch.kind() != AccessKind::Load);
        if let Some(&number) = self.by_pc.get(&key) {
            return number;
        }
        // Where scalar loads have no `glc`, a wave polls by emptying the cache just before.
        let empties_cache = |back| {
            let before = instruction_at(self.launch, pc.wrapping_sub(back));
            before
                .is_some_and(|before| matches!(before.op, Op::s_dcache_inv | Op::s_dcache_inv_vol))
        };
        let observes =
            instruction_at(self.launch, pc).is_some_and(|instruction| match touch.kind() {
                AccessKind::Load => {
                    instruction.is_coherent()
                        || touch.is_uniform() && [4, 8].into_iter().any(empties_cache)
                }
                AccessKind::Store => false,
                AccessKind::Atomic(_) => {
                    instruction.dst[0] != Operand::None || instruction.op.is(Traits::GDS_ONLY)
                }
            });
        let kind = touch.kind();
        self.accessors.push(Accessor { pc, kind, observes });
        *self.by_pc.entry(key).or_insert(self.accessors.len() as u32)
    }

    fn forget(&mut self) {
        (self.order, self.global, self.gds) = (Order::new(), Shadow::default(), Shadow::default());
        for group in self.groups.values_mut() {
            group.clocks.iter_mut().for_each(Clock::reset);
            group.lds.age();
        }
        self.has_forgotten = true;
    }

    pub fn touch(&mut self, (group, wave): (u64, usize), pc: u64, touch: &mut Touch) {
        if self.global.bytes + self.gds.bytes + self.order.bytes() > MOST_SHADOW_BYTES {
            self.forget();
        }
        let number = self.accessor(pc, touch);
        let Some(Group { clocks, lds }) = self.groups.get_mut(&group) else {
            return;
        };
        let (clock, accessors, order) = (&mut clocks[wave], &self.accessors, &mut self.order);
        let accessor_of = |mark: Mark| accessors[mark.accessor as usize - 1];
        let mark = Mark {
            time: order.current(clock),
            accessor: number,
        };
        let own = accessor_of(mark);
        let lds_bytes = u64::from(self.launch.packet.group_segment_size);
        let (bytes, mut previous, mut idle_lanes) = (touch.bytes(), None, None);
        for lane in touch.lanes() {
            let (space, address) = touch.place(lane);
            let shadow = match space {
                _ if previous.replace((space, address)) == Some((space, address)) => continue,
                Space::Global => &mut self.global,
                Space::Gds => &mut self.gds,
                Space::Lds if address + bytes <= lds_bytes => &mut *lds,
                // The one is private, and the other about to fault.
                Space::Scratch | Space::Lds => continue,
            };
            let mut rivals = [None; 3];
            shadow.visit(address, bytes, |cell| {
                let Cell { write, reads } = *cell;
                let is_written = write.accessor != 0;
                let is_news = own.observes && !order.precedes(write.time, clock);
                if is_news && (own.is_signal() || accessor_of(write).is_atomic()) {
                    order.release(write.time);
                    order.acquire(clock);
                }
                let needs_value = !matches!(
                    own.kind,
                    AccessKind::Store | AccessKind::Atomic(AtomicOp::Swap)
                );
                if space == Space::Lds && needs_value && !is_written {
                    rivals[0] = Some(Mark::default());
                }
                let is_rival = |other: Mark| {
                    !order.precedes(other.time, clock) && {
                        let other = accessor_of(other);
                        !(own.is_signal()
                            || other.is_signal()
                            || own.is_atomic() && other.is_atomic())
                    }
                };
                if is_rival(write) {
                    rivals[1] = Some(write);
                }
                match own.kind {
                    AccessKind::Load if own.observes => {}
                    AccessKind::Load => {
                        cell.reads[usize::from(!order.precedes(reads[0].time, clock))] = mark
                    }
                    _ => {
                        rivals[2] = reads.into_iter().find(|&read| is_rival(read)).or(rivals[2]);
                        (cell.write, cell.reads) = (mark, Default::default());
                    }
                }
            });
            for other in rivals.into_iter().flatten() {
                let key = [number.max(other.accessor), number.min(other.accessor)];
                if self.incidents.len() >= MOST_FINDINGS || self.incidents.contains_key(&key) {
                    continue;
                }
                let earlier =
                    (other.accessor != 0).then(|| (accessor_of(other), order.segment(other.time)));
                // Two stores of one value give the same in either order.
                let both_store = earlier
                    .is_some_and(|(earlier, _)| [earlier.kind, own.kind] == [AccessKind::Store; 2]);
                if both_store
                    && *idle_lanes.get_or_insert_with(|| touch.idle_lanes()) >> lane & 1 != 0
                {
                    continue;
                }
                let incident = Incident {
                    space,
                    address,
                    lane: (!touch.is_uniform()).then_some(lane),
                    later: (own, clock.own),
                    earlier,
                };
                self.incidents.insert(key, incident);
            }
        }
        if own.is_atomic() && previous.is_some() {
            order.release_own(clock);
        }
    }
}
