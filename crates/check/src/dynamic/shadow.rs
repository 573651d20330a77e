//! Remembers who last wrote and read each piece of a memory.
//!
//! Waves mostly use long stretches at once. So a line of memory has one mark until an access takes
//! only a part of it, and then has one for each dword, pair of bytes or byte, as needed.

use super::mark::Mark;
use rustc_hash::FxHashMap;
use std::ops::Range;

pub(super) const PAGE_BYTES: usize = 4096;
const LINE_SHIFT: u8 = 7;
pub(super) const LINE_BYTES: usize = 1 << LINE_SHIFT;

#[derive(Clone, Copy)]
struct Line {
    /// Counts while the line is whole.
    whole: Mark,
    /// Where its parts are, and how many there is room for.
    first: u16,
    room: u8,
    /// A mark stands for two to this power of bytes.
    shift: u8,
}

impl Line {
    /// The numbers of the parts that have some of its bytes.
    #[inline(always)]
    fn parts(&self, within: &Range<usize>) -> Range<usize> {
        within.start >> self.shift..((within.end - 1) >> self.shift) + 1
    }
}

/// It does not stop at the first that differs, so that it becomes vector code.
#[inline(always)]
fn are_alike(marks: &[Mark]) -> bool {
    marks.len() == 1
        || marks
            .iter()
            .fold(0, |all, mark| all | mark.difference(marks[0]))
            == 0
}

/// The reads of a page, or its writes.
pub(super) struct Plane {
    lines: [Line; PAGE_BYTES / LINE_BYTES],
    parts: Vec<Mark>,
}

pub(super) struct Part<'a> {
    pub mark: &'a mut Mark,
    /// Whether the mark stands for no other bytes.
    pub is_whole: bool,
}

/// Calls `visit` with the number of each line and the offsets within it.
#[inline(always)]
fn by_line(bytes: Range<usize>, mut visit: impl FnMut(usize, Range<usize>)) {
    let mut at = bytes.start;
    while at < bytes.end {
        let (line, start) = (at / LINE_BYTES, at % LINE_BYTES);
        let end = LINE_BYTES.min(start + bytes.end - at);
        visit(line % (PAGE_BYTES / LINE_BYTES), start..end);
        at += end - start;
    }
}

impl Plane {
    const EMPTY: Line = Line {
        whole: Mark::NONE,
        first: 0,
        room: 0,
        shift: LINE_SHIFT,
    };

    fn new() -> Box<Self> {
        Box::new(Self {
            lines: [Self::EMPTY; _],
            parts: Vec::new(),
        })
    }

    #[inline(always)]
    fn only_mark(&self, line: &Line, within: &Range<usize>) -> Option<Mark> {
        if line.shift == LINE_SHIFT {
            return Some(line.whole);
        }
        let parts = &self.parts[usize::from(line.first)..][line.parts(within)];
        Some(parts[0]).filter(|_| are_alike(parts))
    }

    /// The mark of some bytes, if they lie in one part of a line.
    #[inline(always)]
    pub fn single(&mut self, start: usize, bytes: usize) -> Option<Part<'_>> {
        let line = &mut self.lines[start / LINE_BYTES % (PAGE_BYTES / LINE_BYTES)];
        if (start ^ (start + bytes - 1)) >> line.shift != 0 {
            return None;
        }
        let is_whole = bytes == 1 << line.shift;
        let mark = match line.shift {
            LINE_SHIFT => &mut line.whole,
            _ => &mut self.parts[usize::from(line.first) + ((start % LINE_BYTES) >> line.shift)],
        };
        Some(Part { mark, is_whole })
    }

    /// Visits the marks of some bytes, each with those of the bytes that it stands for.
    #[inline(always)]
    pub fn scan(&self, bytes: Range<usize>, mut visit: impl FnMut(Mark, Range<usize>)) {
        by_line(
            bytes,
            #[inline(always)]
            |number, within| {
                let (line, origin) = (&self.lines[number], number * LINE_BYTES);
                if let Some(mark) = self.only_mark(line, &within) {
                    return visit(mark, origin + within.start..origin + within.end);
                }
                for part in line.parts(&within) {
                    let start = within.start.max(part << line.shift);
                    let end = within.end.min((part + 1) << line.shift);
                    visit(
                        self.parts[usize::from(line.first) + part],
                        origin + start..origin + end,
                    );
                }
            },
        );
    }

    /// Replaces the marks of some bytes. `grown` counts the memory that this takes.
    #[inline(always)]
    pub fn update(
        &mut self,
        bytes: Range<usize>,
        grown: &mut usize,
        mut new: impl FnMut(Mark) -> Mark,
    ) {
        by_line(
            bytes,
            #[inline(always)]
            |number, within| {
                let line = &mut self.lines[number];
                if line.shift == LINE_SHIFT {
                    let mark = new(line.whole);
                    if within.len() == LINE_BYTES || mark == line.whole {
                        return line.whole = mark;
                    }
                }
                let shift = (within.start | within.end | 4).trailing_zeros() as u8;
                if shift < line.shift {
                    *grown += self.split(number, shift);
                }
                let line = &mut self.lines[number];
                let parts = &mut self.parts[usize::from(line.first)..]
                    [within.start >> line.shift..within.end >> line.shift];
                let was_alike = are_alike(parts);
                match was_alike {
                    true => {
                        let mark = new(parts[0]);
                        parts.fill(mark)
                    }
                    false => parts.iter_mut().for_each(|part| *part = new(*part)),
                }
                if within.len() == LINE_BYTES && (was_alike || are_alike(parts)) {
                    (line.whole, line.shift) = (parts[0], LINE_SHIFT);
                }
            },
        );
    }

    /// Makes a line whole again, if its parts agree.
    #[inline(never)]
    pub fn mend(&mut self, number: usize) {
        let line = &self.lines[number];
        if let Some(whole) = self.only_mark(line, &(0..LINE_BYTES)) {
            self.lines[number] = Line {
                whole,
                shift: LINE_SHIFT,
                ..*line
            };
        }
    }

    /// Gives a line smaller parts, and says how much memory that took.
    #[inline(never)]
    fn split(&mut self, number: usize, shift: u8) -> usize {
        let (old, count, capacity) = (
            self.lines[number],
            LINE_BYTES >> shift,
            self.parts.capacity(),
        );
        let line = &mut self.lines[number];
        if usize::from(old.room) < count {
            (line.first, line.room) = (self.parts.len() as u16, count as u8);
            self.parts.resize(self.parts.len() + count, Mark::NONE);
        }
        line.shift = shift;
        let first = usize::from(line.first);
        if old.shift == LINE_SHIFT {
            self.parts[first..][..count].fill(old.whole);
        } else {
            for part in (0..count).rev() {
                self.parts[first + part] =
                    self.parts[usize::from(old.first) + (part >> (old.shift - shift))];
            }
        }
        size_of::<Mark>() * (self.parts.capacity() - capacity)
    }
}

/// Each part exists once it is needed.
#[derive(Default)]
pub(super) struct Page {
    pub writes: Option<Box<Plane>>,
    pub reads: Option<Box<Plane>>,
    /// What the stores among the writes have written.
    pub values: Option<Box<[u8]>>,
}

pub(super) fn plane<'a>(plane: &'a mut Option<Box<Plane>>, grown: &mut usize) -> &'a mut Plane {
    plane.get_or_insert_with(|| {
        *grown += size_of::<Plane>();
        Plane::new()
    })
}

/// How many pages it finds without hashing.
const RECENT: usize = 64;

pub(super) struct Shadow {
    pages: Vec<Page>,
    by_number: FxHashMap<u64, usize>,
    recent: [(u64, usize); RECENT],
    /// The memory that it takes.
    pub bytes: usize,
}

impl Default for Shadow {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            by_number: FxHashMap::default(),
            recent: [(u64::MAX, 0); _],
            bytes: 0,
        }
    }
}

impl Shadow {
    /// With the count of the memory that the shadow takes.
    #[inline(always)]
    pub fn page(&mut self, number: u64) -> (&mut Page, &mut usize) {
        let (last, index) = self.recent[number as usize % RECENT];
        let index = if last == number {
            index
        } else {
            self.find(number)
        };
        (&mut self.pages[index], &mut self.bytes)
    }

    #[inline(never)]
    fn find(&mut self, number: u64) -> usize {
        let index = *self.by_number.entry(number).or_insert_with(|| {
            self.bytes += size_of::<Page>() + size_of::<(u64, usize)>();
            self.pages.push(Page::default());
            self.pages.len() - 1
        });
        self.recent[number as usize % RECENT] = (number, index);
        index
    }

    pub fn get(&self, number: u64) -> Option<&Page> {
        Some(&self.pages[*self.by_number.get(&number)?])
    }

    pub fn pages(&self) -> impl ExactSizeIterator<Item = (u64, &Page)> {
        (self.by_number.iter()).map(|(&number, &index)| (number, &self.pages[index]))
    }

    /// Forgets all marks, and keeps the memory.
    pub fn clear(&mut self) {
        for page in &mut self.pages {
            for plane in [&mut page.writes, &mut page.reads].into_iter().flatten() {
                for line in &mut plane.lines {
                    (line.whole, line.shift) = (Mark::NONE, LINE_SHIFT);
                }
            }
        }
    }

    pub fn drop_values(&mut self) {
        for page in &mut self.pages {
            self.bytes -= page.values.take().map_or(0, |values| values.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plane_agrees_with_a_mark_for_each_byte() {
        let (mut plane, mut model, mut state) = (Plane::new(), [Mark::NONE; PAGE_BYTES], 1u64);
        let mut random = |below: usize| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (state >> 33) as usize % below
        };
        for time in 0..3000 {
            let mut bytes = || {
                let unit = [1, 2, 4, 4, 128, 128][random(6)];
                let start = unit * random(512 / unit);
                start..start + unit * (1 + random(4))
            };
            let mark = Mark::new(0, time, 1);
            let (written, read) = (bytes(), bytes());
            plane.update(written.clone(), &mut 0, |_| mark);
            model[written].fill(mark);
            let mut seen = Vec::new();
            plane.scan(read.clone(), |mark, bytes| seen.extend(bytes.map(|_| mark)));
            assert_eq!(seen, model[read]);
        }
    }
}
