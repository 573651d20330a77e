//! Finds pointers. Memory does not say which of its bytes are one, so any eight count that hold
//! the address of something.

use std::ops::Range;
use wavesmith_runtime::host::ALIAS;

/// Memory is worked on in pieces of this size, which stay in the processor's cache from one pass to the next.
/// Smaller ones take longer to write to a file.
pub const CHUNK: u64 = 256 << 10;
const POINTER: usize = size_of::<u64>();

/// Cuts addresses at the multiples of [`CHUNK`], so that no aligned pointer is cut.
pub fn chunks(addresses: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let Range { start, end } = addresses;
    let starts = (start - start % CHUNK..end).step_by(CHUNK as usize);
    starts.map(move |first| first.max(start)..(first + CHUNK).min(end))
}

/// Things that a pointer may point into, or just past.
pub struct Pointees<T> {
    /// In the order of their starts.
    all: Vec<(Range<u64>, T)>,
    lowest: u64,
    span: u64,
}

/// A pointer that was found.
pub struct Found<'a, T> {
    /// Where it lies in the bytes that were searched.
    pub at: usize,
    /// Without the bit that makes an alias.
    pub address: u64,
    pub pointee: &'a T,
}

impl<T> Pointees<T> {
    pub fn new(all: impl IntoIterator<Item = (Range<u64>, T)>) -> Self {
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(addresses, _)| addresses.start);
        let lowest = all.first().map_or(u64::MAX, |(first, _)| first.start);
        let ends = all.iter().map(|(addresses, _)| addresses.end - lowest);
        Self {
            span: ends.max().unwrap_or(0),
            lowest,
            all,
        }
    }

    #[inline]
    fn is_near(&self, word: [u8; POINTER]) -> bool {
        (u64::from_le_bytes(word) & !ALIAS).wrapping_sub(self.lowest) <= self.span
    }

    fn find(&self, at: usize, word: [u8; POINTER]) -> Option<Found<'_, T>> {
        let address = u64::from_le_bytes(word) & !ALIAS;
        let after = self.all.partition_point(|(it, _)| it.start <= address);
        let (addresses, pointee) = self.all[..after].last()?;
        (address <= addresses.end).then_some(Found {
            at,
            address,
            pointee,
        })
    }

    /// The aligned pointers among bytes that lie at `address`.
    pub fn in_memory(&self, address: u64, bytes: &[u8]) -> Vec<Found<'_, T>> {
        let skip = (address.wrapping_neg() as usize % POINTER).min(bytes.len());
        let mut found = Vec::new();
        for (index, &word) in bytes[skip..].as_chunks().0.iter().enumerate() {
            if self.is_near(word) {
                found.extend(self.find(skip + POINTER * index, word));
            }
        }
        found
    }

    /// Arguments may be packed, so a pointer may start at any byte of them.
    pub fn in_arguments(&self, bytes: &[u8]) -> Vec<Found<'_, T>> {
        let words = bytes.array_windows().enumerate();
        Vec::from_iter(words.filter_map(|(at, &word)| self.find(at, word)))
    }
}

/// How far each thing has moved.
pub type Moves = Pointees<u64>;

/// Corrects the pointers that were found in `bytes` for how far their pointees have moved.
pub fn correct(bytes: &mut [u8], found: Vec<Found<u64>>) {
    for found in found.iter().filter(|found| *found.pointee != 0) {
        let address = found.address.wrapping_add(*found.pointee);
        bytes[found.at..][..POINTER].copy_from_slice(&address.to_le_bytes());
    }
}
