//! `amd_queue_t` and its ring of packets. Every device lays them out alike, so the protocol
//! between producers and the packet processor is written here, once.

use crate::{Packet, PacketKind};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

/// `amd_queue_t`, which starts with `hsa_queue_t`. Kernels may write to it, hence the atomics.
#[repr(C, align(64))]
pub struct AmdQueue {
    pub kind: AtomicU32,
    pub features: AtomicU32,
    pub base_address: AtomicU64,
    pub doorbell_signal: AtomicU64,
    pub size: AtomicU32,
    reserved0: AtomicU32,
    pub id: AtomicU64,
    reserved1: [AtomicU32; 4],
    pub write_index: AtomicU64,
    pub shared_aperture_high: AtomicU32,
    pub private_aperture_high: AtomicU32,
    pub max_cu_id: AtomicU32,
    pub max_wave_id: AtomicU32,
    reserved2: [AtomicU32; 12],
    pub read_index: AtomicU64,
    pub read_index_offset: AtomicU32,
    scratch: [AtomicU32; 10],
    pub properties: AtomicU32,
    reserved3: [AtomicU32; 18],
}

const _: () = {
    use std::mem::offset_of;
    assert!(offset_of!(AmdQueue, shared_aperture_high) == 0x40);
    assert!(offset_of!(AmdQueue, read_index) == 0x80);
    assert!(offset_of!(AmdQueue, properties) == 0xb4);
    assert!(size_of::<AmdQueue>() == 256);
};

/// The memory of one packet.
pub type Slot = [AtomicU64; 8];

/// A view of a queue's memory.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    pub queue: &'a AmdQueue,
    /// As many as a power of two.
    pub slots: &'a [Slot],
}

impl Ring<'_> {
    /// The address of the `amd_queue_t`, which is also that of its `hsa_queue_t`.
    pub fn address(&self) -> u64 {
        std::ptr::from_ref(self.queue) as u64
    }

    /// Fills in the `hsa_queue_t` of zeroed memory, and marks every slot as empty.
    pub fn initialise(&self, kind: u32, features: u32, doorbell: u64) {
        static QUEUES: AtomicU64 = AtomicU64::new(0);
        let Self { queue, slots } = *self;
        queue.kind.store(kind, Relaxed);
        queue.features.store(features, Relaxed);
        queue.base_address.store(slots.as_ptr() as u64, Relaxed);
        queue.doorbell_signal.store(doorbell, Relaxed);
        queue.size.store(slots.len() as u32, Relaxed);
        queue.id.store(QUEUES.fetch_add(1, Relaxed), Relaxed);
        for slot in slots {
            slot[0].store(PacketKind::Invalid as u64, Relaxed);
        }
    }

    pub(crate) fn slot(&self, id: u64) -> &Slot {
        &self.slots[id as usize & (self.slots.len() - 1)]
    }

    /// Claims the next packet id, unless the ring is full.
    pub(crate) fn reserve(&self) -> Option<u64> {
        let next = |id: u64| {
            // Other producers may have moved both indices past `id`; the exchange then fails.
            let used = id.saturating_sub(self.queue.read_index.load(Acquire));
            (used < self.slots.len() as u64).then_some(id + 1)
        };
        self.queue
            .write_index
            .fetch_update(Relaxed, Relaxed, next)
            .ok()
    }

    /// Writes a reserved packet, its header last: that hands it to the packet processor.
    pub(crate) fn publish(&self, id: u64, packet: &Packet) {
        let slot = self.slot(id);
        for (word, value) in slot.iter().zip(packet.0).skip(1) {
            word.store(value, Relaxed);
        }
        slot[0].store(packet.0[0], Release);
    }

    /// The packet `id`, once its producer has published it.
    pub(crate) fn published(&self, id: u64) -> Option<Packet> {
        let slot = self.slot(id);
        (slot[0].load(Acquire) as u8 != PacketKind::Invalid as u8)
            .then(|| Packet(slot.each_ref().map(|word| word.load(Relaxed))))
    }

    /// Gives the slot of packet `id` back to the producers.
    pub(crate) fn retire(&self, id: u64) {
        self.slot(id)[0].store(PacketKind::Invalid as u64, Relaxed);
        self.queue.read_index.store(id + 1, Release);
    }
}
