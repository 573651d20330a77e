//! Atomic operations as arithmetic, for those that NVIDIA lacks and for scratch memory.

use super::float::{flushed, lower, quiet_bit, with_exact_nan};
use crate::graph::Value;
use wavesmith_ir::{AtomicOp, FloatEnv, FloatOp, IntOp, Relation, Width};

/// What `op` leaves in memory, as [`wavesmith_ir::eval::atomic`] defines it.
pub(crate) fn updated<'g>(op: AtomicOp, old: Value<'g>, [a, b]: [Value<'g>; 2]) -> Value<'g> {
    let with = |op| old.binary(op, a);
    match op {
        AtomicOp::Swap => a,
        AtomicOp::Add => old + a,
        AtomicOp::Sub => old - a,
        AtomicOp::ReverseSub => a - old,
        AtomicOp::SaturatingSub => with(IntOp::MaxU) - a,
        AtomicOp::HalvesAdd | AtomicOp::BrainHalvesAdd => {
            let [low, high] =
                [0, 16].map(|shift| add_halves(op, [old, a].map(|both| both >> shift)));
            low | (high << 16)
        }
        AtomicOp::Increment => old.below(a).select(old + 1, 0),
        AtomicOp::Decrement => (old.equals(0) | a.below(old)).select(a, old - 1),
        AtomicOp::MinS => with(IntOp::MinS),
        AtomicOp::MinU => with(IntOp::MinU),
        AtomicOp::MaxS => with(IntOp::MaxS),
        AtomicOp::MaxU => with(IntOp::MaxU),
        AtomicOp::And => old & a,
        AtomicOp::Or => old | a,
        AtomicOp::Xor => old ^ a,
        AtomicOp::CompareSwap => old.equals(b).select(a, old),
        AtomicOp::MaskOr => (old & !a) | b,
        AtomicOp::Wrap => old.below(a).select(old + b, old - a),
        AtomicOp::FloatAdd(denormals) => {
            let sum = lower(
                FloatOp::Add,
                FloatEnv::nearest(denormals),
                old.width(),
                &[old, a],
            );
            with_exact_nan(FloatOp::Add, &[old, a], sum)
        }
        AtomicOp::FloatCompareSwap(denormals) => {
            let [old, a, b] = [old, a, b].map(|value| flushed(value, denormals));
            old.compare(Relation::EQUAL, b).select(a, old)
        }
        AtomicOp::FloatMin(denormals) | AtomicOp::FloatMax(denormals) => {
            // As signed integers, these are in the order of the floats, minus zero first.
            let [of_old, of_new] = [old, a].map(|value| {
                let value = flushed(value, denormals);
                value ^ (value.binary(IntOp::Sar, u64::from(value.width().bits() - 1)) >> 1)
            });
            let is_better = match op {
                AtomicOp::FloatMin(_) => of_new.binary(IntOp::LtS, of_old),
                _ => of_old.binary(IntOp::LtS, of_new),
            };
            let chosen = ((old.is_nan() | is_better) & !a.is_nan()).select(a, old);
            [a, old].into_iter().fold(chosen, |chosen, value| {
                let signals = value.is_nan() & (value & quiet_bit(value)).equals(0);
                signals.select(value | quiet_bit(value), chosen)
            })
        }
    }
}

/// The sum of the low halves, by way of f32, which is wide enough that rounding twice does no harm.
fn add_halves<'g>(op: AtomicOp, halves: [Value<'g>; 2]) -> Value<'g> {
    let float = |op, args: &[Value<'g>]| {
        with_exact_nan(op, args, lower(op, FloatEnv::IEEE, Width::B32, args))
    };
    if op == AtomicOp::HalvesAdd {
        let sum = float(
            FloatOp::Add,
            &halves.map(|half| float(FloatOp::FromHalf, &[half])),
        );
        return float(FloatOp::ToHalf, &[sum]);
    }
    let sum = float(FloatOp::Add, &halves.map(|half| half << 16));
    sum.is_nan().select(sum, sum + 0x7fff + ((sum >> 16) & 1)) >> 16
}
