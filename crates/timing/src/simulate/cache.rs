//! A cache that knows which lines it has, and when each arrives.

use rustc_hash::FxHashMap;

/// A line stays until its set has taken in as many others as it has ways, since the line's last use.
/// That is close to dropping the least recently used one, and needs no search.
pub(super) struct Cache {
    line_shift: u32,
    ways: u64,
    /// For each set, how many lines it has taken in. Their number is a power of two.
    fills: Vec<u64>,
    lines: FxHashMap<u64, Entry>,
}

struct Entry {
    /// Its set's fills when it was last used.
    used: u64,
    arrival: u64,
}

impl Cache {
    pub fn new(bytes: u64, line_bytes: u64, sets: u64) -> Self {
        Self {
            line_shift: line_bytes.ilog2(),
            ways: (bytes / line_bytes / sets).max(1),
            fills: vec![0; sets as usize],
            lines: FxHashMap::default(),
        }
    }

    /// When the line is there. If it is missing, `fetch` says when it arrives.
    #[inline]
    pub fn get(&mut self, address: u64, fetch: impl FnOnce() -> u64) -> u64 {
        let (line, mask) = (address >> self.line_shift, self.fills.len() - 1);
        let fills = &mut self.fills[line as usize & mask];
        if let Some(entry) = self.lines.get_mut(&line)
            && *fills - entry.used < self.ways
        {
            entry.used = *fills;
            return entry.arrival;
        }
        *fills += 1;
        let (used, arrival) = (*fills, fetch());
        self.lines.insert(line, Entry { used, arrival });
        if self.lines.len() > 8 * self.ways as usize * self.fills.len() {
            let is_kept = |&line: &u64, entry: &mut Entry| {
                self.fills[line as usize & mask] - entry.used < self.ways
            };
            self.lines.retain(is_kept);
        }
        arrival
    }
}
