//! Which bytes of global and scratch memory are unset, and where unset bits have come to matter.

use crate::MOST_FINDINGS;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use wavesmith_cpu::{ByteSet, Misuse, Origin, Purpose, Run, Source, Touch};
use wavesmith_ir::{AccessKind, AtomicOp};
use wavesmith_runtime::Space;
use wavesmith_runtime::host::{Launch, UNSET};

/// Any one dword of random data may happen to be [`UNSET`]. So it counts only if another lies
/// within so many bytes, or it is at an end of its buffer, or in a buffer of at most a page.
const NEIGHBOURHOOD: u64 = 64;
const SMALL_BUFFER: u64 = 4096;

/// A bit for each byte of a wave's scratch memory that is set.
#[derive(Clone, Default)]
pub(super) struct Scratch(Vec<u64>);

impl Scratch {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn visit(
        &mut self,
        run: Run,
        kind: AccessKind,
        data: Option<&ByteSet>,
        loaded: &mut ByteSet,
    ) {
        let (start, end) = (run.address as usize, run.address as usize + run.bytes);
        self.0.resize(self.0.len().max(end.div_ceil(64)), 0);
        for (first, word) in (start / 64 * 64..end)
            .step_by(64)
            .zip(&mut self.0[start / 64..])
        {
            let bytes = start.max(first)..end.min(first + 64);
            let bits = u64::MAX >> (64 - bytes.len()) << (bytes.start % 64);
            let among_own = |byte| run.first_byte + byte - start;
            if kind == AccessKind::Store {
                *word |= bits;
                for byte in bytes.filter(|_| data.is_some()) {
                    *word ^= u64::from(data.is_some_and(|data| data.contains(among_own(byte))))
                        << (byte % 64);
                }
            } else if *word & bits != bits {
                let unset = bytes.filter(|byte| *word >> (byte % 64) & 1 == 0);
                unset.for_each(|byte| loaded.insert(among_own(byte)..among_own(byte) + 1));
            }
        }
    }
}

/// Adds the bytes that an access has read from fresh global memory.
#[inline]
pub(super) fn find_fresh(launch: &Launch, touch: &Touch, loaded: &mut ByteSet) {
    touch.loaded_as(UNSET, |lane, bytes| {
        let (space, address) = touch.place(lane);
        if space == Space::Global
            && is_fresh(launch, address + bytes.start as u64, bytes.len() == 4)
        {
            let first = lane * touch.bytes() as usize;
            loaded.insert(first + bytes.start..first + bytes.end);
        }
    });
}

/// Gives a lane that repeats another, and so was not visited, the same unset bytes.
#[cold]
pub(super) fn spread_to_repeats(touch: &Touch, loaded: &mut ByteSet) {
    let each = touch.bytes() as usize;
    for lane in touch
        .lanes()
        .filter(|&lane| touch.place(lane).0 == Space::Lds)
    {
        let first = touch
            .lanes()
            .find(|&other| touch.place(other) == touch.place(lane));
        for byte in 0..each {
            if first.is_some_and(|first| loaded.contains(first * each + byte)) {
                loaded.insert(lane * each + byte..lane * each + byte + 1);
            }
        }
    }
}

/// `is_whole` says that all of its dword is known to have had the value.
#[cold]
fn is_fresh(launch: &Launch, address: u64, is_whole: bool) -> bool {
    let Some(region) = launch.memory.find(address) else {
        return false;
    };
    let own = address & !3;
    let start = own
        .saturating_sub(NEIGHBOURHOOD)
        .max(region.start.next_multiple_of(4));
    let mut bytes = [0; 2 * NEIGHBOURHOOD as usize + 4];
    let count = launch.memory.read(start, &mut bytes).unwrap_or(0);
    let dwords = (start..).step_by(4).zip(bytes[..count].as_chunks().0);
    let fresh = dwords
        .filter(|&(_, &dword)| u32::from_le_bytes(dword) == UNSET)
        .map(|(at, _)| at);
    let is_telling = region.len <= SMALL_BUFFER || own == region.start || own + 4 >= region.end();
    (is_whole || fresh.clone().any(|at| at == own))
        && (is_telling || fresh.clone().any(|at| at != own))
}

/// The first time that unset bits from one source have come to matter.
pub(super) struct Reliance {
    pub pc: u64,
    pub misuse: Misuse,
    /// As [`Numbering`](super::mark::Numbering) gives it.
    pub wave: u32,
    /// Where the load of its origin first found any.
    pub place: Option<(Space, u64)>,
}

#[derive(Default)]
pub(super) struct Reliances {
    pub all: BTreeMap<Source, Reliance>,
    places: FxHashMap<u64, (Space, u64)>,
}

impl Reliances {
    pub fn add(&mut self, pc: u64, wave: u32, misuse: Misuse) {
        // A scan across lanes computes in all of them, and then drops those that had no neighbour.
        if misuse.purpose == Purpose::Branch && misuse.origin.is_left_by_shuffle {
            return;
        }
        let place = match misuse.origin.source {
            Source::Load(load) => self.places.get(&load).copied(),
            Source::Register(_) => None,
        };
        if self.all.len() < MOST_FINDINGS {
            self.all.entry(misuse.origin.source).or_insert(Reliance {
                pc,
                misuse,
                wave,
                place,
            });
        }
    }

    /// Takes in an access that has read or written unset bytes.
    #[cold]
    pub fn access(
        &mut self,
        pc: u64,
        wave: u32,
        touch: &Touch,
        data: Option<(&ByteSet, Origin)>,
        loaded: &ByteSet,
    ) {
        let each = touch.bytes() as usize;
        let first_in =
            |set: &ByteSet, lane: usize| (0..each).find(|byte| set.contains(lane * each + byte));
        let store = |lane: usize, origin| Misuse {
            purpose: Purpose::Store,
            lane: (!touch.is_uniform()).then_some(lane),
            origin,
        };
        if let Some((lane, byte)) = touch
            .lanes()
            .find_map(|lane| Some((lane, first_in(loaded, lane)?)))
        {
            let (space, address) = touch.place(lane);
            self.places
                .entry(pc)
                .or_insert((space, address + byte as u64));
            if space == Space::Global
                && matches!(touch.kind(), AccessKind::Atomic(op) if op != AtomicOp::Swap)
            {
                self.add(pc, wave, store(lane, Source::Load(pc).into()));
            }
        }
        let Some((data, origin)) = data else {
            return;
        };
        // A structure may be copied with its padding, which never comes first.
        let matters = |&lane: &usize| {
            touch.place(lane).0 == Space::Global
                && first_in(data, lane).is_some_and(|byte| byte == 0 || origin.is_computed)
        };
        if let Some(lane) = touch.lanes().find(matters) {
            self.add(pc, wave, store(lane, origin));
        }
    }
}
