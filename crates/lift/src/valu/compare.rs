//! Vector comparisons. Their mnemonics are regular, so they are read from the name.

use super::{Alu, Float};
use crate::bits;
use wavesmith_ir::{Relation, Val};

/// In the order of their bits: less, equal, greater, unordered.
const FLOAT_RELATIONS: [&str; 16] = [
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];

pub(super) fn compute(alu: Alu<'_>) -> Option<Val<'_>> {
    let mut words = alu.op.name().split('_').skip(2);
    let (relation, ty) = (words.next()?, words.next()?);
    let [a, b, _] = alu.sources;
    let Some(float) = alu.float(alu.op.src_types()[0]) else {
        let [a, b] = [a, b].map(|x| {
            if ty == "i16" {
                x.signed_field(0, 16)
            } else {
                x
            }
        });
        return bits::compare(relation, ty.starts_with('i'), a, b);
    };
    if relation == "class" {
        return Some(has_class(float, a, b));
    }
    let relation = FLOAT_RELATIONS.iter().position(|&name| name == relation)?;
    let (a, b) = (float.source(a), float.source(b));
    Some(a.compare(Relation(relation as u8), b, float.env()))
}

/// The classes are two kinds of NaN, then eight ranges from minus to plus infinity.
fn has_class<'b>(float: Float, a: Val<'b>, classes: Val<'b>) -> Val<'b> {
    let magnitude = float.magnitude(a);
    let negative = (a & float.sign()).differs(0);
    let is_tiny = magnitude.lt_s(float.smallest_normal());
    let by_magnitude = [
        magnitude.equals(0),
        is_tiny & magnitude.differs(0),
        !is_tiny & magnitude.lt_s(float.infinity()),
        magnitude.equals(float.infinity()),
    ];
    let is_quiet = (a & float.quiet_bit()).differs(0);
    let nans = float.is_nan(a) & is_quiet.select(classes.bit(1), classes.bit(0));
    (0..).zip(by_magnitude).fold(nans, |found, (rank, holds)| {
        found | (holds & negative.select(classes.bit(5 - rank), classes.bit(6 + rank)))
    })
}
