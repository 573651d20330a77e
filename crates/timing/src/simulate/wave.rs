//! One wave's place in its trace, and what its next instruction has to wait for.

use crate::Cause;
use crate::operation::{Kind, Operation, REGISTERS};
use crate::sample::{Access, Line, WaveTrace};
use std::collections::VecDeque;
use wavesmith_flow::Counter;

// The latencies of RDNA's ALUs, which run apart from each other and from the sequencer that feeds
// them. GCN issues a wave's next instruction only when the last has finished, and has just the last two.

/// From an instruction's last cycle in the ALU until the next can use its result.
const VECTOR_LATENCY: u64 = 4;
const TRANSCENDENTAL_LATENCY: u64 = 6;
const SCALAR_LATENCY: u64 = 1;
/// From its issue until the sequencer knows that a vector instruction has read its SGPRs, and that it
/// has written its results. Scalar instructions wait for the former, and memory instructions for the latter.
const VECTOR_READ_CYCLES: u64 = 6;
const VECTOR_WRITE_CYCLES: u64 = 17;
/// Until others than the scalar ALU can read what it has written.
const SCALAR_WRITE_CYCLES: u64 = 9;
/// From when a memory instruction leaves its queue until vector instructions may follow it.
const OPERAND_READ_CYCLES: u64 = 7;
/// On GCN, from the end of a vector instruction that writes SGPRs until a scalar one can follow.
const GCN_SGPR_WRITE_CYCLES: u64 = 16;
/// What a branch needs after those, and after a scalar instruction.
const GCN_CONDITION_CYCLES: u64 = 4;

/// A memory instruction that has not finished.
#[derive(Clone, Copy)]
pub(super) struct Unfinished {
    pub end: u64,
    pub operation: u32,
    pub cause: Cause,
}

/// The time from which an instruction may go, and why no sooner.
#[derive(Clone, Copy)]
pub(super) struct Hold {
    pub until: u64,
    pub cause: Cause,
    /// The memory instruction that it waits for.
    pub source: Option<u32>,
}

impl Hold {
    pub fn new(until: u64, cause: Cause) -> Self {
        Self {
            until,
            cause,
            source: None,
        }
    }

    #[inline]
    pub fn extend(&mut self, until: u64, cause: Cause) {
        if until > self.until {
            *self = Self::new(until, cause);
        }
    }

    fn wait_for(&mut self, access: &Unfinished) {
        if access.end > self.until {
            *self = Self::new(access.end, access.cause);
            self.source = Some(access.operation);
        }
    }
}

/// When the results of an RDNA wave's ALU instructions can be used.
struct Scoreboard {
    registers: [u64; REGISTERS],
    scalars_written: u64,
    exec_written: u64,
    vectors_written: u64,
    /// When its vector instructions have done with scalar registers.
    scalars_released: u64,
    operands_read: Hold,
    /// See [`Kind::Delay`].
    delays: u8,
}

pub(super) struct Wave<'a> {
    /// The parts of its trace that are left.
    pub operations: &'a [u32],
    accesses: &'a [Access],
    lines: &'a [Line],
    /// Counts the waves that the unit has started, so the oldest has the lowest.
    pub number: u32,
    pub simd: usize,
    pub group: usize,
    pub priority: u8,
    /// When its next instruction could go if nothing held it.
    pub earliest: u64,
    pub hold: Hold,
    /// How many of its group's barriers must have opened before it passes the one that it waits at.
    pub barriers: u64,
    pub fetched_line: u64,
    /// By [`Counter`], in the order in which they end.
    unfinished: [VecDeque<Unfinished>; Counter::ALL.len()],
    /// On GCN, when all that it has written to SGPRs is there.
    scalars_ready: u64,
    scoreboard: Option<Box<Scoreboard>>,
}

impl<'a> Wave<'a> {
    pub fn new(trace: &'a WaveTrace, is_rdna: bool, now: u64) -> Self {
        Self {
            operations: &trace.operations,
            accesses: &trace.accesses,
            lines: &trace.lines,
            number: 0,
            simd: 0,
            group: 0,
            priority: 0,
            earliest: now,
            hold: Hold::new(now, Cause::Fetch),
            barriers: 0,
            fetched_line: u64::MAX,
            unfinished: Default::default(),
            scalars_ready: 0,
            scoreboard: is_rdna.then(|| {
                Box::new(Scoreboard {
                    registers: [0; _],
                    scalars_written: 0,
                    exec_written: 0,
                    vectors_written: 0,
                    scalars_released: 0,
                    operands_read: Hold::new(0, Cause::Dependency),
                    delays: 0,
                })
            }),
        }
    }

    pub fn take_access(&mut self) -> (Access, &'a [Line]) {
        let access = *(self.accesses.split_off_first()).expect("each memory instruction has one");
        (
            access,
            self.lines
                .split_off(..access.lines.into())
                .unwrap_or_default(),
        )
    }

    /// Counts a memory instruction. Only scalar ones may end before those that came earlier.
    pub fn count(&mut self, now: u64, counters: &[Counter], mut access: Unfinished) {
        for &counter in counters {
            let queue = &mut self.unfinished[counter as usize];
            while queue.pop_front_if(|earlier| earlier.end <= now).is_some() {}
            if access.cause == Cause::Memory {
                access.end = access.end.max(queue.back().map_or(0, |last| last.end));
            }
            queue.insert(
                queue.partition_point(|other| other.end <= access.end),
                access,
            );
        }
    }

    /// Holds the wave until all its memory instructions have finished.
    pub fn drain(&mut self) {
        for last in self.unfinished.iter().filter_map(VecDeque::back) {
            self.hold.wait_for(last);
        }
    }

    /// Takes in an instruction that only tells the sequencer how to treat later ones, and says whether
    /// this was one. Those take no cycle.
    pub fn takes_hint(&mut self, operation: &Operation) -> bool {
        match (operation.kind, &mut self.scoreboard) {
            (Kind::Delay { covered, cycles }, Some(board)) => {
                board.delays |= covered;
                (self.hold).extend(self.hold.until + u64::from(cycles), Cause::Dependency);
            }
            (Kind::AluWait { scalar, vector }, Some(board)) => {
                let times = [
                    (scalar, board.scalars_written),
                    (vector, board.vectors_written),
                ];
                for (_, time) in times.into_iter().filter(|(is_awaited, _)| *is_awaited) {
                    self.hold.extend(time, Cause::Dependency);
                }
            }
            _ => return false,
        }
        true
    }

    /// Holds the wave for what `operation` needs of its earlier instructions. From RDNA3 on, the
    /// sequencer knows of a vector instruction's operands only if it `needs_delays` and has been told.
    #[inline]
    pub fn await_inputs(&mut self, operation: &Operation, needs_delays: bool) {
        for &(counter, most) in &operation.waits {
            let queue = &self.unfinished[counter as usize];
            if let Some(index) = queue.len().checked_sub(usize::from(most) + 1) {
                self.hold.wait_for(&queue[index]);
            }
        }
        let Some(board) = &self.scoreboard else {
            let until = match operation.kind {
                Kind::Scalar | Kind::ScalarMemory => self.scalars_ready,
                Kind::Branch => self.scalars_ready + GCN_CONDITION_CYCLES,
                _ => 0,
            };
            return self.hold.extend(until, Cause::Dependency);
        };
        let scalars = match operation.reads_scalars || operation.writes_scalars {
            true => board.scalars_written,
            false => board.exec_written,
        };
        let until = match operation.kind {
            Kind::Vector | Kind::Transcendental | Kind::Matrix { .. } => {
                (self.hold).extend(board.operands_read.until, board.operands_read.cause);
                match !needs_delays || board.delays & 1 != 0 {
                    true => scalars.max(board.operands(operation)),
                    false => scalars,
                }
            }
            Kind::Scalar => board.scalars_released.max(board.operands(operation)),
            Kind::Branch | Kind::ScalarMemory => board.scalars_released.max(board.scalars_written),
            Kind::VectorMemory(_) | Kind::Lds => scalars.max(board.vectors_written),
            _ => return,
        };
        self.hold.extend(until, Cause::Dependency);
    }

    /// When the vector ALU has the operands of an instruction that it has been given.
    pub fn operands(&self, operation: &Operation) -> u64 {
        (self.scoreboard.as_ref()).map_or(0, |board| board.operands(operation))
    }

    /// Takes in when a memory instruction leaves its queue.
    pub fn note_dequeued(&mut self, operation: &Operation, time: u64) {
        let cause = match operation.kind {
            Kind::Lds => Cause::LdsQueue,
            Kind::VectorMemory(_) => Cause::MemoryQueue,
            _ => return,
        };
        if let Some(board) = &mut self.scoreboard {
            (board.operands_read).extend(time + OPERAND_READ_CYCLES, cause);
        }
    }

    /// Takes in an instruction that has reached its pipe at `start`.
    #[inline]
    pub fn note_results(&mut self, operation: &Operation, start: u64) {
        let Some(board) = &mut self.scoreboard else {
            let end = start + operation.cycles;
            match operation.kind {
                Kind::Scalar => self.scalars_ready = end,
                Kind::Vector if operation.writes_scalars => {
                    self.scalars_ready = end + GCN_SGPR_WRITE_CYCLES
                }
                _ => {}
            }
            return;
        };
        board.delays >>= 1;
        let latency = match operation.kind {
            Kind::Vector | Kind::Matrix { .. } => VECTOR_LATENCY,
            Kind::Transcendental => TRANSCENDENTAL_LATENCY,
            Kind::Scalar => SCALAR_LATENCY,
            _ => return,
        };
        let end = start + operation.cycles;
        for slots in &operation.writes {
            board.registers[slots.start.into()..slots.end.into()].fill(end + latency);
        }
        if operation.kind == Kind::Scalar {
            board.scalars_written = end - 1 + SCALAR_WRITE_CYCLES;
            if operation.writes_exec {
                board.exec_written = board.scalars_written;
            }
            return;
        }
        board.vectors_written = end + VECTOR_WRITE_CYCLES;
        if operation.writes_scalars {
            board.scalars_released = board.vectors_written;
        } else if operation.reads_scalars {
            board.scalars_released = board.scalars_released.max(end + VECTOR_READ_CYCLES);
        }
    }
}

impl Scoreboard {
    #[inline]
    fn operands(&self, operation: &Operation) -> u64 {
        let slots = operation.reads.iter().flat_map(Clone::clone);
        slots.fold(0, |latest, slot| {
            latest.max(self.registers[usize::from(slot)])
        })
    }
}
