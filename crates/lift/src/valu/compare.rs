//! Vector comparisons.

use super::{Alu, Float};
use crate::bits;
use wavesmith_ir::{Relation, Val};
use wavesmith_isa::{Number, OpClass};

pub(super) fn compute(alu: Alu<'_>) -> Option<Val<'_>> {
    let ([a, b, _], ty) = (alu.sources, alu.op.src_types()[0]);
    Some(match alu.op.class() {
        OpClass::ClassTest => has_class(alu.float(ty)?, a, b),
        OpClass::Compare(relation, Number::Float) => {
            let float = alu.float(ty)?;
            (float.source(a)).compare(Relation(relation as u8), float.source(b), float.env())
        }
        OpClass::Compare(relation, Number::Signed) if ty.is_narrow() => {
            let [a, b] = [a, b].map(|half| half.signed_field(0, 16));
            bits::compare(relation, Number::Signed, a, b)
        }
        OpClass::Compare(relation, number) => bits::compare(relation, number, a, b),
        _ => return None,
    })
}

/// The classes are two kinds of NaN, then eight ranges from minus to plus infinity.
fn has_class<'b>(float: Float, a: Val<'b>, classes: Val<'b>) -> Val<'b> {
    let magnitude = float.magnitude(a);
    let negative = (a & float.sign()).differs(0);
    let is_chosen = |rank: u32| match rank {
        ..4 => negative.select(classes.bit(5 - rank), classes.bit(6 + rank)),
        _ => classes.bit(rank - 4),
    };
    // By magnitude they rank as zero, denormal, normal, infinite, signaling and quiet. Only the
    // borders between a chosen class and another need a comparison.
    let borders = [
        1,
        float.smallest_normal(),
        float.infinity(),
        float.infinity() + 1,
        float.infinity() | float.quiet_bit(),
    ];
    (0..)
        .zip(borders)
        .fold(is_chosen(5), |found, (below, border)| {
            found ^ (magnitude.lt_s(border) & (is_chosen(below) ^ is_chosen(below + 1)))
        })
}
