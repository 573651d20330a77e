//! Scalar tests which show that all lanes agree on a condition, without looking at any lane.
//!
//! `if (id < n)` holds in all lanes if it holds for the greatest id. Such a test may fail although
//! the lanes do agree, so it serves only as a guess. It takes a few instructions, where the exact
//! mask takes dozens.

use crate::{IntOp, Op, Spread, Val, Width};

/// How far it looks through nested logic. That keeps the time for each test constant.
const SEARCH_DEPTH: u32 = 6;

/// An early condition under which a lane mask has `bit` in all of `lanes`.
pub(crate) fn in_lanes<'b>(mask: Val<'b>, lanes: u64, bit: bool) -> Val<'b> {
    has_bit(mask, lanes, bit, SEARCH_DEPTH)
}

/// `value` is a mask or a condition.
fn has_bit(value: Val<'_>, lanes: u64, bit: bool, depth: u32) -> Val<'_> {
    let builder = value.builder();
    let of = |part, bit| has_bit(part, lanes, bit, depth - 1);
    let is_mask = value.width() != Width::Bool;
    let proof = match value.op() {
        _ if depth == 0 => None,
        _ if let Some(condition) = builder.origin_of(value) => Some(of(condition, bit)),
        Op::LaneBit => Some(of(value.arg(0), bit)),
        Op::Int(IntOp::Xor) if value.arg(1).constant() == Some(value.width().ones()) => {
            Some(of(value.arg(0), !bit))
        }
        Op::Int(op @ (IntOp::And | IntOp::Or)) if is_mask || !value.is_uniform() => {
            let needs_both = (op == IntOp::And) == bit;
            Some(join(needs_both, [0, 1].map(|at| of(value.arg(at), bit))))
        }
        Op::Int(op) if op.is_comparison() && !value.is_uniform() => {
            let (a, b) = (value.arg(0), value.arg(1));
            Some(match (op, bit) {
                (_, true) => always(op, a, b, depth),
                (IntOp::Eq, _) => always(IntOp::Ne, a, b, depth),
                (IntOp::Ne, _) => always(IntOp::Eq, a, b, depth),
                (IntOp::LtU, _) => always(IntOp::LeU, b, a, depth),
                (IntOp::LeU, _) => always(IntOp::LtU, b, a, depth),
                (IntOp::LtS, _) => always(IntOp::LeS, b, a, depth),
                _ => always(IntOp::LtS, b, a, depth),
            })
        }
        _ => None,
    };
    proof.unwrap_or_else(|| match (value.is_early(), is_mask, bit) {
        (false, ..) => builder.bool(false),
        (_, false, true) => value,
        (_, false, false) => !value,
        (_, true, _) => (value & lanes).equals(if bit { lanes } else { 0 }),
    })
}

fn join(needs_both: bool, [a, b]: [Val<'_>; 2]) -> Val<'_> {
    if needs_both { a & b } else { a | b }
}

/// An early condition under which a comparison holds in all lanes.
fn always<'b>(op: IntOp, a: Val<'b>, b: Val<'b>, depth: u32) -> Val<'b> {
    use IntOp::*;
    let never = a.builder().bool(false);
    if let (Some(x), Some(y)) = (Spread::of(a), Spread::of(b)) {
        let is_signed = matches!(op, LtS | LeS);
        let ((least_a, greatest_a, a_in_order), (least_b, greatest_b, b_in_order)) =
            (x.range(is_signed), y.range(is_signed));
        let holds = match op {
            Eq if !(a.is_uniform() && b.is_uniform()) => never,
            Ne => greatest_a.lt_u(least_b) | greatest_b.lt_u(least_a),
            _ => greatest_a.binary(op, least_b),
        };
        let proof = a_in_order & b_in_order & holds;
        return if proof.is_early() { proof } else { never };
    }
    // Compilers write `x < n && y < n` as `max(x, y) < n`, and `x >= 0 && y >= 0` as `(x | y) >= 0`.
    let (is_left, whole, other) = match Spread::of(a) {
        None => (true, a, b),
        Some(_) => (false, b, a),
    };
    let is_maximum = match (whole.op(), op, is_left, other.constant()) {
        _ if depth == 0 || whole.width() != Width::B32 => return never,
        (Op::Int(MaxS), LtS | LeS, ..) | (Op::Int(MaxU), LtU | LeU, ..) => true,
        (Op::Int(MinS), LtS | LeS, ..) | (Op::Int(MinU), LtU | LeU, ..) => false,
        (Op::Int(Or), Ne, _, Some(0)) => !is_left,
        (Op::Int(Or), LtS, true, Some(0)) | (Op::Int(Or), LeS, false, Some(0)) => false,
        (Op::Int(Or), LtS, false, Some(0xffff_ffff)) => false,
        _ => return never,
    };
    let parts = [0, 1].map(|at| match is_left {
        true => always(op, whole.arg(at), other, depth - 1),
        false => always(op, other, whole.arg(at), depth - 1),
    });
    join(is_maximum == is_left, parts)
}
