//! Orders a block for a processor whose registers are narrower than a wave.
//!
//! The block becomes stages: even ones are scalar, odd ones are vector runs. A run is done for a
//! few strips of lanes at a time, side by side to hide latency, in as many passes as the wave
//! needs. So a run must end wherever one lane could see another: before a cross-lane operation,
//! before scalar work that needs a ballot, and between accesses that may conflict.

use super::footprint::{Footprint, Footprints, Lanes};
use crate::Vectors;
use wavesmith_ir::{Access, Block, Inst, Op, Value, Width, scalar_slot};

/// More strips than this side by side gain nothing.
const MAX_STRIPS: usize = 4;

/// Unrolling loses more than it gains once the code outgrows the processor's caches. This counts
/// each operation for each strip.
pub(super) const MAX_UNROLLED: usize = 4096;

/// Past this many operations, the cost of looping over the passes is small beside the block's own
/// work.
const SHORT_BLOCK: usize = 250;

#[derive(Clone, Copy)]
pub(super) enum BlockKind {
    Plain,
    InLoop,
    Group,
}

pub(super) struct Plan {
    /// How many strips a pass takes.
    pub strips: usize,
    pub passes: usize,
    /// Otherwise each pass has code of its own, which knows its lanes.
    pub has_loops: bool,
    /// The operations that need code, in order.
    pub order: Vec<Value>,
    /// How many of them come before the extents are checked. Those change nothing.
    pub before_checks: usize,
    pub stage: Vec<u32>,
    /// Whether a lane value has to be in memory, for other lanes or for another loop.
    pub escapes: Vec<bool>,
    pub use_counts: Vec<u32>,
}

/// These cost so little that each run that needs one makes its own.
pub(super) fn is_made_on_demand(op: Op) -> bool {
    op.is_register_read() || matches!(op, Op::Const(_) | Op::Pattern(_) | Op::LaneBit | Op::Sum(_))
}

fn crosses_lanes(inst: &Inst, position: usize) -> bool {
    match inst.op {
        Op::ReadLane | Op::Shuffle => position == 0,
        op => matches!(op, Op::Product(_)),
    }
}

impl Plan {
    pub fn new(block: &Block, footprints: &Footprints, vectors: Vectors, kind: BlockKind) -> Self {
        let pruned = (!footprints.extents.is_empty()).then(|| footprints.prune(block));
        let block = pruned.as_ref().unwrap_or(block);
        let assumes = |inst: &Inst| matches!(inst.op, Op::Assume | Op::Assumed);
        let may_fall_back = pruned.is_some() || block.insts.iter().any(assumes);
        let strips = choose_strips(block, footprints, vectors);
        let passes = vectors.width(block) / (strips * vectors.lanes());
        let shuffles_fixedly =
            |inst: &Inst| inst.op == Op::Shuffle && block.fixed_elements(inst.args[1]).is_some();
        let is_small = block.insts.len() * strips * passes <= MAX_UNROLLED;
        let unrolls = match kind {
            BlockKind::Group => true,
            // A loop over passes can skip those that have no active lane.
            BlockKind::InLoop
                if block.insts.len() <= SHORT_BLOCK && passes == 2 && block.entry.full_exec =>
            {
                true
            }
            _ => is_small && block.insts.iter().any(shuffles_fixedly),
        };
        let has_loops = passes > 1 && !unrolls;
        let (order, stage) = schedule(block, passes > 1, may_fall_back);
        let before_checks = order.partition_point(|&value| {
            may_fall_back && stage[value.index()] == 0 && !block[value].op.is_register_write()
        });
        let mut escapes = vec![false; block.insts.len()];
        let mut use_counts = vec![0; block.insts.len()];
        for (value, inst) in block.values() {
            for (position, &arg) in inst.args.iter().enumerate() {
                let in_other_loop = has_loops && stage[arg.index()] != stage[value.index()];
                let has_row = !block[arg].on_lanes()
                    || matches!(block[arg].op, Op::Product(_))
                    || is_made_on_demand(block[arg].op);
                let needs_row =
                    crosses_lanes(inst, position) && !(passes == 1 && shuffles_fixedly(inst));
                escapes[arg.index()] |= !has_row && (in_other_loop || needs_row);
                use_counts[arg.index()] += 1;
            }
        }
        Self {
            strips,
            passes,
            has_loops,
            order,
            before_checks,
            stage,
            escapes,
            use_counts,
        }
    }
}

/// As many strips as nearly fit the registers. A few spills cost less than a stalled pipeline.
fn choose_strips(block: &Block, footprints: &Footprints, vectors: Vectors) -> usize {
    let mut is_live = vec![false; block.insts.len()];
    let mut uses_left = vec![0u32; block.insts.len()];
    (block.insts.iter().flat_map(|inst| &inst.args)).for_each(|arg| uses_left[arg.index()] += 1);
    let is_put_off = |inst: &Inst| {
        let footprint = || footprints.of.get(&inst.args[0]);
        let has_pattern = |footprint: &Footprint| matches!(footprint.lanes, Lanes::InWindows(..));
        matches!(inst.op, Op::Loaded(_)) && footprint().is_some_and(has_pattern)
    };
    let weight = |inst: &Inst| match inst.ty.width {
        _ if !inst.on_lanes() || is_made_on_demand(inst.op) || inst.op.has_effect() => 0,
        Width::Bool => usize::from(vectors == Vectors::Avx2),
        Width::B32 => 1,
        Width::B64 => 2,
    };
    let (mut live, mut peak) = (0, 1);
    for (value, inst) in block
        .values()
        .rev()
        .filter(|(_, inst)| !inst.op.is_register_write())
    {
        if is_live[value.index()] {
            live -= weight(inst);
        }
        let in_registers =
            (inst.args.iter().enumerate()).filter(|&(at, _)| !crosses_lanes(inst, at));
        for (_, &arg) in in_registers {
            if !std::mem::replace(&mut is_live[arg.index()], true) {
                live += weight(&block[arg]);
            }
        }
        peak = peak.max(live);
        for &arg in &inst.args {
            uses_left[arg.index()] -= 1;
            let is_loaded_here = uses_left[arg.index()] == 0 && is_put_off(&block[arg]);
            if is_loaded_here && std::mem::take(&mut is_live[arg.index()]) {
                live -= weight(&block[arg]);
            }
        }
    }
    let budget = usize::from(vectors.registers()) * 3 / 2;
    let most = MAX_STRIPS.min(vectors.width(block) / vectors.lanes());
    1 << (budget / peak).clamp(1, most).ilog2()
}

/// Keeps memory accesses in order where that can be seen.
#[derive(Default)]
struct MemoryOrder {
    /// The accesses of the current run.
    in_run: Vec<Access>,
    /// The earliest stages for a scalar load, and for any other scalar effect.
    scalar_load: u32,
    scalar_effect: u32,
    /// The earliest stage for a vector access.
    vector: u32,
}

impl MemoryOrder {
    fn conflicts(&self, access: Access) -> bool {
        let conflicts = |earlier: &Access| {
            (earlier.writes() || access.writes()) && earlier.space.may_alias(access.space)
        };
        self.in_run.iter().any(conflicts)
    }
}

fn schedule(block: &Block, has_passes: bool, may_fall_back: bool) -> (Vec<Value>, Vec<u32>) {
    let count = block.insts.len();
    let mut stage = vec![0; count];
    // The stage and place after which a value exists, and after which it is no longer read.
    let mut ready = vec![(0u32, 0); count];
    let mut last_read = vec![(0, 0); count];
    let mut order = Vec::with_capacity(count);
    let mut memory = MemoryOrder::default();
    let mut run = 1;
    // Registers are written only once the block can no longer fall back.
    let mut committed = (0, if may_fall_back { u32::MAX } else { 0 });
    let has_indexed = block.insts.iter().any(|inst| inst.op == Op::GetIndexed);
    let reads: Vec<_> = block
        .values()
        .filter(|(_, inst)| inst.op.is_register_read())
        .collect();
    for (value, inst) in block.values() {
        let args = inst
            .args
            .iter()
            .enumerate()
            .map(|(position, arg)| match ready[arg.index()] {
                // These rows are whole from the start of a scalar stage.
                (stage, _) if matches!(inst.op, Op::Product(_)) => (stage.next_multiple_of(2), 0),
                (stage, _) if crosses_lanes(inst, position) => ((stage | 1) + 1, 0),
                ready => ready,
            });
        let after = args.max().unwrap_or_default();
        let in_run = |(stage, place): (u32, u32)| {
            if stage % 2 == 1 {
                (stage, place)
            } else {
                (stage + 1, 0)
            }
        };
        let key = match inst.op {
            op if is_made_on_demand(op) => {
                ready[value.index()] = (after.0, 0);
                continue;
            }
            // A register is written as soon as its old value has had its last use.
            Op::SetVector(register) if !has_indexed => {
                let old = reads
                    .iter()
                    .find(|(_, read)| read.op == Op::GetVector(register));
                in_run(
                    old.map_or(after, |(old, _)| after.max(last_read[old.index()]))
                        .max(committed),
                )
            }
            Op::SetScalar(slot)
                if !has_indexed
                    && slot != scalar_slot::EXEC
                    && !reads.iter().any(|(_, read)| overlaps(read, inst)) =>
            {
                after.max(committed)
            }
            _ if inst.op.is_register_write() && inst.on_lanes() => (run.max(after.0 | 1), value.0),
            _ if inst.op.is_register_write() => (u32::MAX - 1, value.0),
            Op::Wait(_) => continue,
            Op::Assume => {
                let stage = after.0.next_multiple_of(2);
                committed = committed.max((stage, u32::MAX));
                run = run.max(stage + 1);
                memory.scalar_effect = memory.scalar_effect.max(stage);
                (stage, value.0)
            }
            Op::Loaded(_) | Op::Product(_) => (after.0, value.0),
            _ if inst.on_lanes() || inst.op == Op::Ballot => {
                let mut earliest = after.0 | 1;
                if let Op::Memory(access) = inst.op {
                    let splits = has_passes && memory.conflicts(access);
                    earliest = earliest.max(memory.vector).max(run + 2 * u32::from(splits));
                }
                if earliest > run {
                    run = earliest;
                    memory.in_run.clear();
                }
                if let Op::Memory(access) = inst.op {
                    memory.in_run.push(access);
                    memory.scalar_effect = run + 1;
                    if access.writes() && !access.space.is_data_share() {
                        memory.scalar_load = run + 1;
                    }
                }
                (run, value.0)
            }
            op => {
                let mut earliest = after.0.next_multiple_of(2);
                if op.has_effect() && !inst.is_early {
                    if may_fall_back {
                        earliest = earliest.max(2);
                    }
                    let is_load = matches!(op, Op::Memory(access) if !access.writes());
                    earliest = earliest.max(if is_load {
                        memory.scalar_load
                    } else {
                        memory.scalar_effect
                    });
                    memory.scalar_load = earliest;
                    memory.scalar_effect = memory.scalar_effect.max(earliest);
                    memory.vector = earliest + 1;
                }
                (earliest, value.0)
            }
        };
        stage[value.index()] = key.0;
        ready[value.index()] = if inst.op == Op::Ballot {
            (key.0 + 1, 0)
        } else {
            key
        };
        for arg in &inst.args {
            last_read[arg.index()] = last_read[arg.index()].max(key);
        }
        order.push((key, value));
    }
    order.sort_unstable();
    (order.into_iter().map(|(_, value)| value).collect(), stage)
}

/// The scalar slots that a register read or write covers.
fn slots(inst: &Inst) -> std::ops::Range<u8> {
    match inst.op {
        Op::GetScalar(slot) | Op::SetScalar(slot) => {
            slot..slot + 1 + u8::from(inst.ty.width == Width::B64)
        }
        _ => 0..0,
    }
}

pub(super) fn overlaps(read: &Inst, write: &Inst) -> bool {
    slots(read).any(|slot| slots(write).contains(&slot))
}
