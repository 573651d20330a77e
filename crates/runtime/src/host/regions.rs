//! Regions of memory, indexed by address.
//!
//! Every launch keeps the index as it was when the launch began. The index is a persistent map, so
//! keeping it costs nothing, and a change costs the same however many regions there are.

use super::{Image, raw_memory::RawMemory};
use imbl::OrdMap;
use std::{collections::BTreeMap, sync::Arc};

/// A run of addresses that a kernel may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: u64,
    pub len: u64,
    pub writable: bool,
    /// Whether the host can read [`PADDING`](super::PADDING) bytes past the end. That is so for
    /// all that the runtime allocates, but not for registered memory or the process's own.
    pub padded: bool,
    /// Whether it is the host's memory, and not the device's own.
    pub shared: bool,
}

impl Region {
    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.len
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.start + self.len
    }
}

/// What a region is, and the reference that keeps it alive.
#[derive(Clone)]
#[expect(dead_code, reason = "a runtime's block is held only to keep it alive")]
pub(super) enum Owner {
    Buffer(Arc<RawMemory>),
    /// Signals and queues.
    Runtime(Arc<RawMemory>),
    Image(Arc<Image>),
    Process,
}

/// What a region is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    Buffer,
    /// Signals and queues.
    Runtime,
    /// A segment of a code object.
    Image,
    /// A mapping of the process, which only the full profile reaches.
    Process,
}

impl Owner {
    pub fn kind(&self) -> RegionKind {
        match self {
            Self::Buffer(_) => RegionKind::Buffer,
            Self::Runtime(_) => RegionKind::Runtime,
            Self::Image(_) => RegionKind::Image,
            Self::Process => RegionKind::Process,
        }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub region: Region,
    pub owner: Owner,
}

/// Registered memory may overlap other regions, so the start address alone does not name one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    start: u64,
    serial: u64,
}

/// The regions that lie within no other, by start address. Their ends rise as their starts do, so
/// only the last one that starts at or before an address can hold it.
#[derive(Clone, Default)]
pub(super) struct Snapshot(OrdMap<u64, (Key, Entry)>);

impl Snapshot {
    #[inline]
    pub fn last_from(&self, address: u64) -> Option<&Entry> {
        self.0.get_prev(&address).map(|(_, (_, entry))| entry)
    }

    #[inline]
    pub fn find(&self, address: u64) -> Option<&Entry> {
        self.last_from(address)
            .filter(|entry| entry.region.contains(address))
    }

    /// In rising order.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values().map(|(_, entry)| entry)
    }
}

#[derive(Default)]
pub(super) struct Regions {
    outer: Snapshot,
    /// Those that lie within an outer one. They come to light when that is removed.
    inner: BTreeMap<Key, Entry>,
    additions: u64,
}

impl Regions {
    pub fn find(&self, address: u64) -> Option<&Entry> {
        self.outer.find(address)
    }

    /// The last that starts at or before `address`.
    pub fn last_from(&self, address: u64) -> Option<&Entry> {
        self.outer.last_from(address)
    }

    /// How many regions there have been.
    pub fn additions(&self) -> u64 {
        self.additions
    }

    /// The one that holds `address`, with its number among those.
    pub fn numbered_at(&self, address: u64) -> Option<(u64, Region)> {
        let (_, (key, entry)) = self.outer.0.get_prev(&address)?;
        entry
            .region
            .contains(address)
            .then_some((key.serial, entry.region))
    }

    pub fn snapshot(&self) -> Snapshot {
        self.outer.clone()
    }

    pub fn insert(&mut self, entry: Entry) -> Key {
        self.additions += 1;
        let key = Key {
            start: entry.region.start,
            serial: self.additions,
        };
        self.place(key, entry);
        key
    }

    fn place(&mut self, key: Key, entry: Entry) {
        let (start, end) = (entry.region.start, entry.region.end());
        let before = self.outer.last_from(start);
        if before.is_some_and(|before| before.region.end() >= end) {
            self.inner.insert(key, entry);
            return;
        }
        while let Some((&next, (_, covered))) = self.outer.0.get_next(&start)
            && covered.region.end() <= end
        {
            self.inner.extend(self.outer.0.remove(&next));
        }
        self.outer.0.insert(start, (key, entry));
    }

    pub fn remove(&mut self, key: Key) -> Option<Entry> {
        if let Some(entry) = self.inner.remove(&key) {
            return Some(entry);
        }
        let (_, entry) = self.outer.0.remove(&key.start)?;
        let [first, last] = [(key.start, 0), (entry.region.end(), u64::MAX)]
            .map(|(start, serial)| Key { start, serial });
        let uncovered: Vec<_> = self.inner.extract_if(first..=last, |_, _| true).collect();
        for (key, entry) in uncovered {
            self.place(key, entry);
        }
        Some(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_finds_the_region_that_reaches_furthest() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut regions, mut live) = (Regions::default(), Vec::new());
        for _ in 0..5000 {
            if live.len() > random.usize(..24) {
                let (key, region) = live.swap_remove(random.usize(..live.len()));
                assert_eq!(regions.remove(key).map(|entry| entry.region), Some(region));
            } else {
                let region = Region {
                    start: random.u64(..40),
                    len: random.u64(..12),
                    writable: true,
                    padded: false,
                    shared: true,
                };
                let owner = Owner::Process;
                live.push((regions.insert(Entry { region, owner }), region));
            }
            let snapshot = regions.snapshot();
            for address in 0..52 {
                let holders = live.iter().filter(|(_, region)| region.contains(address));
                assert_eq!(
                    snapshot.find(address).map(|entry| entry.region.end()),
                    holders.map(|(_, region)| region.end()).max()
                );
            }
        }
    }
}
