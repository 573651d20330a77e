//! Remembers who last wrote and read each piece of a memory.

use super::order::{LONG_AGO, Time};
use rustc_hash::FxHashMap;

const PAGE_BYTES: u64 = 1024;

/// One access. The default stands for none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Mark {
    pub time: Time,
    /// The number of its instruction, from 1.
    pub accessor: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub write: Mark,
    /// Since that write: a read, and the last that it does not precede.
    pub reads: [Mark; 2],
}

/// A page has a cell for each dword, until an access takes part of one; then for each byte.
#[derive(Default)]
pub(super) struct Shadow {
    pages: Vec<Vec<Cell>>,
    by_number: FxHashMap<u64, usize>,
    last: Option<(u64, usize)>,
    pub bytes: usize,
}

impl Shadow {
    #[inline]
    pub fn visit(&mut self, mut address: u64, mut bytes: u64, mut visit: impl FnMut(&mut Cell)) {
        let is_whole = (address | bytes).is_multiple_of(4);
        while bytes > 0 {
            let (number, offset) = (address / PAGE_BYTES, address % PAGE_BYTES);
            let index = match self.last {
                Some((last, index)) if last == number => index,
                _ => self.find(number),
            };
            let page = &mut self.pages[index];
            if !is_whole && page.len() < PAGE_BYTES as usize {
                self.bytes += 3 * size_of_val(&**page);
                *page = page.iter().flat_map(|&cell| [cell; 4]).collect();
            }
            let shift = if page.len() < PAGE_BYTES as usize {
                2
            } else {
                0
            };
            let part = bytes.min(PAGE_BYTES - offset);
            let cells = &mut page[offset as usize >> shift..(offset + part) as usize >> shift];
            cells.iter_mut().for_each(&mut visit);
            (address, bytes) = (address.wrapping_add(part), bytes - part);
        }
    }

    fn find(&mut self, number: u64) -> usize {
        let index = *self.by_number.entry(number).or_insert_with(|| {
            let page = vec![Cell::default(); PAGE_BYTES as usize / 4];
            self.bytes += size_of_val(&*page);
            self.pages.push(page);
            self.pages.len() - 1
        });
        self.last = Some((number, index));
        index
    }

    /// Keeps only whether each cell has been written.
    pub fn age(&mut self) {
        for cell in self.pages.iter_mut().flatten() {
            (cell.write.time, cell.reads) = (LONG_AGO, Default::default());
        }
    }
}
