//! Where a VLIW wave's state lies in the IR's registers.
//!
//! These chips have no MODE register. Its slot holds the [`State`] that is known before a block
//! runs, so each block is lifted for one depth of the branch stack and one place in a clause.

use wavesmith_vliw::{KERNEL_ALIGNMENT, MAX_CONTROL_BYTES, REGISTERS};

/// Scalar slots. A pointer or a mask takes two.
pub mod slot {
    pub const ARGUMENTS: u8 = 0;
    /// Three of them.
    pub const GROUP_ID: u8 = 2;
    pub const TEXT: u8 = 6;
    /// The lanes that have left a loop, or its current pass.
    pub(in crate::vliw) const PARKED: u8 = 8;
    /// Those of them that come back for the next pass.
    pub(in crate::vliw) const CONTINUED: u8 = 10;
    /// The lanes that stay active after the current clause.
    pub(in crate::vliw) const STAYING: u8 = 12;
    /// The lanes that have run a bundle with relative operands.
    pub(in crate::vliw) const SERVED: u8 = 14;
    pub(in crate::vliw) const STACK: u8 = 16;
}

pub(super) const MAX_DEPTH: u8 = 44;
pub(super) const MAX_QUEUED: u8 = 15;

/// Vector registers, after the channels of the general ones.
pub(super) mod row {
    /// `pv`, then `ps`.
    pub const PREVIOUS: u16 = 4 * super::REGISTERS as u16;
    pub const PREDICATE: u16 = PREVIOUS + 5;
    pub const ADDRESS: u16 = PREVIOUS + 6;
    const QUEUES: u16 = PREVIOUS + 7;

    pub fn channel(register: impl Into<u32>, channel: impl Into<u32>) -> u16 {
        (4 * register.into() + channel.into()) as u16
    }

    /// The oldest result in a queue is at place zero.
    pub fn queued(queue: usize, place: u8) -> u16 {
        QUEUES + u16::from(queue as u8 * super::MAX_QUEUED + place)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Position {
    /// Nothing has run yet.
    Launch,
    /// At a control-flow instruction.
    Control,
    /// So many 64-bit words into its clause.
    Clause(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct State {
    /// The kernel's address, from which its jumps and clauses count.
    pub start: u64,
    pub position: Position,
    pub depth: u8,
    /// How many results wait in each LDS output queue.
    pub queued: [u8; 2],
}

const CONTROL_MASK: u64 = MAX_CONTROL_BYTES as u64 - 1;
const START_SHIFT: u32 = KERNEL_ALIGNMENT.ilog2();

impl State {
    pub fn at(start: u64, position: Position) -> Self {
        Self {
            start,
            position,
            depth: 0,
            queued: [0; 2],
        }
    }

    /// Of the start, it keeps only the bits that the address of an instruction does not give.
    pub fn to_bits(self) -> u32 {
        let position = match self.position {
            Position::Launch => 255,
            Position::Control => 254,
            Position::Clause(words) => words,
        };
        let low = [
            position,
            self.queued[0] | self.queued[1] << 4,
            self.depth,
            0,
        ];
        u32::from_le_bytes(low) | ((self.start & CONTROL_MASK) as u32) >> START_SHIFT << 22
    }

    pub fn from_bits(bits: u32, pc: u64) -> Self {
        let [position, queued, depth, _] = bits.to_le_bytes();
        let offset = pc.wrapping_sub((bits >> 22 << START_SHIFT).into()) & CONTROL_MASK;
        Self {
            start: pc.wrapping_sub(offset),
            position: match position {
                255 => Position::Launch,
                254 => Position::Control,
                words => Position::Clause(words),
            },
            depth: depth & 63,
            queued: [queued & 15, queued >> 4],
        }
    }
}

/// What MODE's slot holds when a kernel at this address starts.
pub fn initial_mode(entry: u64) -> u32 {
    State::at(entry, Position::Launch).to_bits()
}
