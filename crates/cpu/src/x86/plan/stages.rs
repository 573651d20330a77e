//! Sorts a block's operations into scalar stretches and vector runs.

use super::{crosses_lanes, is_made_on_demand};
use wavesmith_ir::{Access, Block, Inst, Op, Value, Width, scalar_slot};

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

/// Returns the operations that need code, in order, and the stage of each value.
pub(super) fn schedule(
    block: &Block,
    has_passes: bool,
    may_fall_back: bool,
) -> (Vec<Value>, Vec<u32>) {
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

pub(in crate::x86) fn overlaps(read: &Inst, write: &Inst) -> bool {
    slots(read).any(|slot| slots(write).contains(&slot))
}
