//! A work queue's shared memory, as `wavesmith/work_queue.inc` and docs/guides/persistent.md describe it.
//! The host writes the header and the jobs, the kernel writes the replies, and neither needs more
//! than loads and stores.

use crate::{Agent, Buffer, Error};
use bytemuck::Pod;
use std::{
    any::TypeId,
    marker::PhantomData,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::*},
};

const HEADER_BYTES: usize = 128;
/// A small job shares a cache line with its stamp, so it reaches the kernel in one transfer.
const LINE: usize = 64;
const STOP: usize = 4;
/// Eight bytes that hold a [`Word`] and its stamp. A kernel's dwords may be moved in rising order,
/// so the stamp comes first in a job, and last in a reply.
const WORD: usize = 8;
const PAYLOAD: usize = 16;

/// A job or a reply of 32 bits that travels in one transfer with its stamp. Where the kernel is a
/// bus away, that spares each job a second read and each reply a fence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Word(pub u32);

fn is_word<T: Pod>() -> bool {
    TypeId::of::<T>() == TypeId::of::<Word>()
}

pub(super) struct Slots<Job, Reply> {
    pub buffer: Buffer,
    /// The buffer's address.
    base: usize,
    mask: usize,
    replies: usize,
    _types: PhantomData<fn(Job) -> Reply>,
}

/// What a slot's first dword holds once it has this job, or its reply.
fn stamp(number: u64) -> u32 {
    (number as u32).wrapping_add(1)
}

impl<Job: Pod, Reply: Pod> Slots<Job, Reply> {
    const JOB_STRIDE: usize = (PAYLOAD + size_of::<Job>()).next_multiple_of(LINE);
    const REPLY_STRIDE: usize = (PAYLOAD + size_of::<Reply>()).next_multiple_of(LINE);

    /// Keeps every offset within 31 bits.
    const MAX_CAPACITY: u32 = 1 << ((1 << 30) / (Self::JOB_STRIDE + Self::REPLY_STRIDE)).ilog2();

    pub fn new(agent: &Agent, capacity: u32) -> Result<Self, Error> {
        if !capacity.is_power_of_two() || capacity > Self::MAX_CAPACITY {
            return Err(Error::WorkQueueSize {
                jobs: capacity,
                limit: Self::MAX_CAPACITY,
            });
        }
        let capacity = capacity as usize;
        let replies = HEADER_BYTES + capacity * Self::JOB_STRIDE;
        let buffer = agent.allocate_shared(replies + capacity * Self::REPLY_STRIDE)?;
        let header = [capacity - 1, Self::JOB_STRIDE, Self::REPLY_STRIDE, replies];
        buffer.write(0, &header.map(|field| field as u32))?;
        Ok(Self {
            base: buffer.address() as usize,
            buffer,
            mask: capacity - 1,
            replies,
            _types: PhantomData,
        })
    }

    pub fn index(&self, number: u64) -> usize {
        number as usize & self.mask
    }

    fn job(&self, number: u64) -> usize {
        self.base + HEADER_BYTES + self.index(number) * Self::JOB_STRIDE
    }

    fn reply(&self, number: u64) -> usize {
        self.base + self.replies + self.index(number) * Self::REPLY_STRIDE
    }

    fn dword(&self, address: usize) -> &AtomicU32 {
        // SAFETY: callers name an aligned dword of a slot, in the shared buffer that `self` keeps.
        unsafe { AtomicU32::from_ptr(address as *mut u32) }
    }

    pub fn publish(&self, number: u64, job: &Job) {
        let slot = self.job(number);
        if is_word::<Job>() {
            let word: u32 = bytemuck::pod_read_unaligned(bytemuck::bytes_of(job));
            // SAFETY: as in `dword`.
            let both = unsafe { AtomicU64::from_ptr((slot + WORD) as *mut u64) };
            return both.store(u64::from(word) << 32 | u64::from(stamp(number)), Release);
        }
        // SAFETY: the stride leaves room for a job, and the buffer lends no references.
        unsafe { ((slot + PAYLOAD) as *mut Job).write_unaligned(*job) };
        self.dword(slot).store(stamp(number), Release);
    }

    pub fn is_answered(&self, number: u64) -> bool {
        let offset = if is_word::<Reply>() { WORD + 4 } else { 0 };
        self.dword(self.reply(number) + offset).load(Acquire) == stamp(number)
    }

    /// A mix of two replies, if the slot is being used again.
    pub fn read_reply(&self, number: u64) -> Reply {
        let offset = if is_word::<Reply>() { WORD } else { PAYLOAD };
        // SAFETY: as in `publish`, and any bytes are a valid reply.
        unsafe { ((self.reply(number) + offset) as *const Reply).read_unaligned() }
    }

    /// Each worker leaves when it finds no job.
    pub fn ask_to_stop(&self) {
        for number in 0..=self.mask as u64 {
            self.dword(self.job(number) + STOP).store(1, Release);
        }
    }
}
