//! A thread's table of the computed addresses that its waves have jumped to, such as those that
//! functions return to. A stub looks there first, so that most such jumps stay in translated code.

use std::mem::offset_of;
use wavesmith_ir::Entry;

#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub(super) struct Jump {
    pub pc: u64,
    /// See [`Jumps::key`]. No entry has zero.
    pub key: u64,
    pub link: u64,
}

#[repr(C)]
pub(super) struct Jumps {
    /// An address has one place, which its low bits choose.
    places: [Jump; Self::PLACES],
    /// The key that the stub last looked for in vain.
    missed: u64,
    is_used: bool,
}

impl Jumps {
    pub const PLACES: usize = 256;
    pub const TABLE: usize = offset_of!(Self, places);
    pub const MISSED: usize = offset_of!(Self, missed);

    /// All of an entry but its address. MODE is the low dword.
    pub fn key(entry: Entry) -> u64 {
        u64::from(entry.mode) | u64::from(entry.lanes) << 32 | u64::from(entry.full_exec) << 40
    }

    pub fn missed(&self, pc: u64) -> Entry {
        Entry {
            lanes: (self.missed >> 32) as u8,
            full_exec: self.missed >> 40 != 0,
            ..Entry::new(pc, self.missed as u32)
        }
    }

    pub fn add(&mut self, entry: Entry, link: u64) {
        let (pc, key) = (entry.pc, Self::key(entry));
        self.places[pc as usize / 4 % Self::PLACES] = Jump { pc, key, link };
        self.is_used = true;
    }

    /// Code may be unloaded between two dispatches.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_used) {
            self.places.fill(Jump::default());
        }
    }
}
