//! Memory that is copied or filled row by row.

use crate::{Error, Heap};

/// Where the rows of a box lie. Its *extent* is the bytes in a row, the rows in a slice, and the slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub first: u64,
    /// The bytes from one row, and from one slice, to the next.
    pub pitches: [usize; 2],
}

impl Rows {
    /// Without gaps.
    pub fn packed(first: u64, [bytes, rows, _]: [usize; 3]) -> Self {
        let pitches = [bytes, bytes * rows];
        Self { first, pitches }
    }

    /// Those that start so many bytes, rows and slices further on.
    pub fn skip(self, [x, y, z]: [usize; 3]) -> Self {
        let first = self.first + (x + y * self.pitches[0] + z * self.pitches[1]) as u64;
        Self { first, ..self }
    }

    /// The address of each row, slice by slice.
    pub fn starts(self, [_, rows, slices]: [usize; 3]) -> impl Iterator<Item = u64> {
        (0..slices).flat_map(move |z| (0..rows).map(move |y| self.skip([0, y, z]).first))
    }

    /// # Safety
    /// As for [`Heap::copy`], of each row.
    pub unsafe fn copy_to(
        self,
        to: Self,
        mut extent: [usize; 3],
        heap: &dyn Heap,
    ) -> Result<(), Error> {
        // A device with memory of its own takes long to start each copy.
        if [self.pitches[0], to.pitches[0]] == [extent[0]; 2] {
            extent = [extent[0] * extent[1], 1, extent[2]];
        }
        let mut pairs = self.starts(extent).zip(to.starts(extent));
        // SAFETY: the caller answers for each row.
        pairs.try_for_each(|(from, to)| unsafe { heap.copy(to, from, extent[0]) })
    }

    /// # Safety
    /// As for [`Heap::fill`], of each row.
    pub unsafe fn fill(
        self,
        pattern: &[u8],
        extent: [usize; 3],
        heap: &dyn Heap,
    ) -> Result<(), Error> {
        // SAFETY: the caller answers for each row.
        (self.starts(extent)).try_for_each(|row| unsafe { heap.fill(row, pattern, extent[0]) })
    }
}
