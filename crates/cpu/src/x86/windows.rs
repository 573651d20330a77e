//! Covers the memory that a strip's lanes touch with pieces the size of a register.

use crate::Vectors;
use smallvec::SmallVec;
use std::ops::RangeInclusive;
use wavesmith_ir::{Access, Pattern};

/// Past this many permutes for a strip, going lane by lane is as fast.
const MAX_PERMUTES: usize = 16;

/// A row, and the bytes from its start. How far apart rows are is known only at run time.
pub(super) type RowOffset = (u32, u32);

/// Where the lanes of an access are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub rows: Pattern,
    pub offsets: Pattern,
}

/// The places at which they start, in ascending order.
#[derive(Clone)]
pub(super) struct Windows(pub SmallVec<[RowOffset; 4]>);

impl Layout {
    pub fn at(self, lane: usize) -> RowOffset {
        (self.rows.at(lane), self.offsets.at(lane))
    }

    /// The part that comes from some bits of a lane's number: see [`Pattern::of_bits`].
    pub fn of_bits(self, bits: RangeInclusive<usize>) -> Self {
        Self {
            rows: self.rows.of_bits(bits.clone()),
            offsets: self.offsets.of_bits(bits),
        }
    }

    /// Where the lanes of any strip are, counted from the lowest of them. The methods below are
    /// for such a layout.
    pub fn within_strip(self, vectors: Vectors) -> Self {
        self.of_bits(1..=vectors.lanes() - 1)
    }

    /// Whether a strip's lanes lie so many bytes apart.
    pub fn has_step(self, bytes: u32, vectors: Vectors) -> bool {
        (0..vectors.lanes()).all(|lane| self.at(lane) == (0, bytes * lane as u32))
    }

    /// Each element lies whole in one window, and a narrow one in one of its dwords.
    pub fn windows(self, access: Access, is_masked: bool, vectors: Vectors) -> Option<Windows> {
        let (size, unit) = (u32::from(access.bytes), u32::from(access.bytes.min(4)));
        let mut places: SmallVec<[RowOffset; 16]> =
            (0..vectors.lanes()).map(|lane| self.at(lane)).collect();
        let can_store = match is_masked {
            _ if size < 4 => self.has_step(size, vectors) && vectors.stores_narrow(is_masked),
            true => size == 4 && self.has_step(4, vectors),
            // Rows may overlap, and then the last lane must win.
            false => places.is_sorted_by_key(|&(row, _)| row),
        };
        if places.iter().any(|(_, offset)| offset % unit != 0) || (access.writes() && !can_store) {
            return None;
        }
        places.sort_unstable();
        let mut starts = SmallVec::<[RowOffset; 4]>::from_elem((0, 0), 1);
        for (row, offset) in places {
            let (last_row, start) = starts[starts.len() - 1];
            if row != last_row || offset + size > start + vectors.bytes() as u32 {
                starts.push((row, offset));
            }
        }
        let is_worth_it =
            starts.len() <= vectors.lanes() / 2 && starts.len() * access.dwords() <= MAX_PERMUTES;
        is_worth_it.then_some(Windows(starts))
    }
}

impl Windows {
    /// The number of the window that has the element at a place, and how far into it that is.
    pub fn find(&self, place: RowOffset) -> (usize, u32) {
        let window = self.0.partition_point(|&start| start <= place) - 1;
        (window, place.1 - self.0[window].1)
    }
}
