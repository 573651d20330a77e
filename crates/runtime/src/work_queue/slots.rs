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
/// Of all slots together. It keeps every offset within 31 bits.
const MOST_BYTES: usize = 1 << 30;

/// A job or a reply of 32 bits that travels in one transfer with its stamp. Where the kernel is a
/// bus away, that spares each job a second read and each reply a fence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Word(pub u32);

/// How a job or a reply lies in its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// As a [`Word`] does.
    Word,
    Bytes(usize),
}

impl Shape {
    pub fn of<T: Pod>() -> Self {
        match TypeId::of::<T>() == TypeId::of::<Word>() {
            true => Self::Word,
            false => Self::Bytes(size_of::<T>()),
        }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Word => size_of::<Word>(),
            Self::Bytes(bytes) => bytes,
        }
    }

    /// Too large a shape gets a stride that leaves no queue any capacity.
    fn stride(self) -> usize {
        (PAYLOAD + self.bytes().min(MOST_BYTES)).next_multiple_of(LINE)
    }
}

/// What a job or a reply can be: plain data, or a [`Record`].
pub trait Payload {
    fn zeros(shape: Shape) -> Self;
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

impl<T: Pod> Payload for T {
    fn zeros(_: Shape) -> Self {
        Self::zeroed()
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::bytes_of_mut(self)
    }
}

/// A job or a reply whose size only the running program knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record(pub Vec<u8>);

impl Payload for Record {
    fn zeros(shape: Shape) -> Self {
        Self(vec![0; shape.bytes()])
    }

    fn bytes(&self) -> &[u8] {
        &self.0
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

pub(super) struct Slots<Job, Reply> {
    pub buffer: Buffer,
    /// The buffer's address.
    base: usize,
    mask: usize,
    replies: usize,
    job_shape: Shape,
    reply_shape: Shape,
    _types: PhantomData<fn(Job) -> Reply>,
}

/// What a slot's first dword holds once it has this job, or its reply.
fn stamp(number: u64) -> u32 {
    (number as u32).wrapping_add(1)
}

impl<Job: Payload, Reply: Payload> Slots<Job, Reply> {
    pub fn new(
        agent: &Agent,
        capacity: u32,
        [job_shape, reply_shape]: [Shape; 2],
    ) -> Result<Self, Error> {
        let (job_stride, reply_stride) = (job_shape.stride(), reply_shape.stride());
        let most = MOST_BYTES / (job_stride + reply_stride);
        let limit = most.checked_ilog2().map_or(0, |log| 1 << log);
        if !capacity.is_power_of_two() || capacity > limit {
            return Err(Error::WorkQueueSize {
                jobs: capacity,
                limit,
            });
        }
        let capacity = capacity as usize;
        let replies = HEADER_BYTES + capacity * job_stride;
        let buffer = agent.allocate_shared(replies + capacity * reply_stride)?;
        let header = [capacity - 1, job_stride, reply_stride, replies];
        buffer.write(0, &header.map(|field| field as u32))?;
        Ok(Self {
            base: buffer.address() as usize,
            buffer,
            mask: capacity - 1,
            replies,
            job_shape,
            reply_shape,
            _types: PhantomData,
        })
    }

    pub fn index(&self, number: u64) -> usize {
        number as usize & self.mask
    }

    fn job(&self, number: u64) -> usize {
        self.base + HEADER_BYTES + self.index(number) * self.job_shape.stride()
    }

    fn reply(&self, number: u64) -> usize {
        self.base + self.replies + self.index(number) * self.reply_shape.stride()
    }

    fn dword(&self, address: usize) -> &AtomicU32 {
        // SAFETY: callers name an aligned dword of a slot, in the shared buffer that `self` keeps.
        unsafe { AtomicU32::from_ptr(address as *mut u32) }
    }

    pub fn publish(&self, number: u64, job: &Job) {
        let (slot, job) = (self.job(number), job.bytes());
        assert_eq!(
            job.len(),
            self.job_shape.bytes(),
            "a job has the wrong size"
        );
        if self.job_shape == Shape::Word {
            let word: u32 = bytemuck::pod_read_unaligned(job);
            // SAFETY: as in `dword`.
            let both = unsafe { AtomicU64::from_ptr((slot + WORD) as *mut u64) };
            return both.store(u64::from(word) << 32 | u64::from(stamp(number)), Release);
        }
        // SAFETY: the stride leaves room for a job of this shape, and the buffer lends no references.
        unsafe { ((slot + PAYLOAD) as *mut u8).copy_from_nonoverlapping(job.as_ptr(), job.len()) };
        self.dword(slot).store(stamp(number), Release);
    }

    pub fn is_answered(&self, number: u64) -> bool {
        let offset = if self.reply_shape == Shape::Word {
            WORD + 4
        } else {
            0
        };
        self.dword(self.reply(number) + offset).load(Acquire) == stamp(number)
    }

    /// A mix of two replies, if the slot is being used again.
    pub fn read_reply(&self, number: u64) -> Reply {
        let offset = if self.reply_shape == Shape::Word {
            WORD
        } else {
            PAYLOAD
        };
        let mut reply = Reply::zeros(self.reply_shape);
        let (from, to) = (
            (self.reply(number) + offset) as *const u8,
            reply.bytes_mut(),
        );
        assert_eq!(
            to.len(),
            self.reply_shape.bytes(),
            "a reply has the wrong size"
        );
        // SAFETY: as in `publish`.
        unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr(), to.len()) };
        reply
    }

    /// Each worker leaves when it finds no job.
    pub fn ask_to_stop(&self) {
        for number in 0..=self.mask as u64 {
            self.dword(self.job(number) + STOP).store(1, Release);
        }
    }
}
