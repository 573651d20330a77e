//! An image's translated blocks, and the links and constants between them.

use super::arena::Arena;
use super::stubs::Stubs;
use super::{Error, allocate, assemble, lower};
use crate::Vectors;
use crate::memory::CACHE_SLOTS;
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use wavesmith_ir::{Block, Entry, Space};

/// Code reaches a block that did not exist when it was translated through one of these, so it is
/// never patched.
#[repr(C)]
pub(super) struct Link {
    /// The block, or else the stub that asks for it.
    code: AtomicU64,
    entry: Entry,
}

impl Link {
    /// # Safety
    /// `address` is that of a link whose arena lives.
    pub unsafe fn entry_at(address: u64) -> Entry {
        // SAFETY: the caller vouches for it.
        unsafe { Self::at(address) }.entry
    }

    unsafe fn at<'a>(address: u64) -> &'a Self {
        // SAFETY: the caller vouches for it.
        unsafe { &*std::ptr::with_exposed_provenance(address as usize) }
    }
}

/// The widest register's worth of dwords.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, align(64))]
pub(super) struct Constant(pub [u32; 16]);

impl Constant {
    pub fn of_qwords(qword: u64) -> Self {
        Self(std::array::from_fn(|dword| {
            (qword >> (32 * (dword % 2))) as u32
        }))
    }
}

/// Kinds of access get cache slots of their own, since they tend to touch different memory.
/// Reads and writes must: a range that a read has cached may not be writable.
const CACHE_KINDS: usize = 5;

pub(super) struct Linker {
    pub vectors: Vectors,
    pub arena: Arena,
    pub stubs: Stubs,
    links: FxHashMap<Entry, u64>,
    translations: FxHashMap<Entry, u64>,
    constants: FxHashMap<Constant, u64>,
    sites: [usize; CACHE_KINDS],
}

impl Linker {
    pub fn new(vectors: Vectors) -> Result<Self, Error> {
        let mut arena = Arena::new()?;
        Ok(Self {
            vectors,
            stubs: Stubs::new(vectors, &mut arena)?,
            arena,
            links: FxHashMap::default(),
            translations: FxHashMap::default(),
            constants: FxHashMap::default(),
            sites: [0; CACHE_KINDS],
        })
    }

    pub fn translation(&self, entry: Entry) -> Option<u64> {
        self.translations.get(&entry).copied()
    }

    pub fn link(&mut self, entry: Entry) -> u64 {
        let code = AtomicU64::new(self.stubs.untranslated);
        let link = self.links.entry(entry);
        *link.or_insert_with(|| self.arena.add_data(Link { code, entry }))
    }

    pub fn constant(&mut self, constant: Constant) -> u64 {
        let known = self.constants.entry(constant);
        *known.or_insert_with(|| self.arena.add_data(constant))
    }

    /// A place in [`Wave::ranges`](crate::wave::Wave::ranges). Sharing one costs only misses.
    pub fn cache_slot(&mut self, space: Space, is_uniform: bool, writes: bool) -> usize {
        const SLOTS: usize = CACHE_SLOTS / CACHE_KINDS;
        let kind = match is_uniform {
            true => 0,
            false => 1 + 2 * usize::from(space == Space::Buffer) + usize::from(writes),
        };
        self.sites[kind] += 1;
        kind * SLOTS + self.sites[kind] % SLOTS
    }

    /// Returns where the code is, and a copy.
    pub fn translate(&mut self, block: &Block) -> Result<(u64, Vec<u8>), Error> {
        if !self.arena.has_room_for_data() {
            return Err(Error::Full);
        }
        let program = lower::lower(block, self);
        let listing = allocate::allocate(program, self);
        let code = assemble::assemble(&listing, self.arena.next_code());
        let address = self.arena.add_code(&code.bytes)?;
        self.translations.insert(block.entry, address);
        // SAFETY: the link is in this linker's arena.
        let link = unsafe { Link::at(self.link(block.entry)) };
        link.code.store(address, Ordering::Release);
        Ok((address, code.bytes))
    }
}
