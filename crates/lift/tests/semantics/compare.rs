//! Vector comparisons, and scalar ones of floats.

use crate::alu::{Model, Source, scalar, vector};
use crate::case::Case;
use crate::case::name_of;
use crate::integer::signed;
use std::num::FpCategory;
use wavesmith_isa::{Format, Op, Type};

fn unsigned(source: Source) -> u64 {
    source.bits
}

fn as_signed(source: Source) -> i64 {
    let bits = match source.ty {
        Type::B16 => 16,
        Type::B32 => 32,
        _ => 64,
    };
    signed(source.bits, bits)
}

fn class(source: Source) -> u32 {
    let (format, value) = (source.format(), source.format().decode(source.bits));
    let distance_from_zero = match value.classify() {
        FpCategory::Nan => return (!format.is_signaling(source.bits)).into(),
        FpCategory::Zero => 0,
        FpCategory::Infinite => 3,
        _ if value.abs() < format.smallest_normal() => 1,
        _ => 2,
    };
    match value.is_sign_negative() {
        true => 5 - distance_from_zero,
        false => 6 + distance_from_zero,
    }
}

macro_rules! relations {
    ($relation:expr, $read:path) => {{
        relations!($relation, $read, |a, b|
            "f" => false, "t" => true, "tru" => true,
            "lt" => a.lt(&b), "eq" => a.eq(&b), "le" => a.le(&b), "gt" => a.gt(&b), "ge" => a.ge(&b),
            "nlt" => !a.lt(&b), "neq" => !a.eq(&b), "nle" => !a.le(&b), "ngt" => !a.gt(&b), "nge" => !a.ge(&b),
            "ne" => a.ne(&b), "lg" => a.lt(&b) || a.gt(&b), "nlg" => !(a.lt(&b) || a.gt(&b)),
            "o" => a.partial_cmp(&b).is_some(), "u" => a.partial_cmp(&b).is_none())
    }};
    ($relation:expr, $read:path, |$a:ident, $b:ident| $($name:literal => $holds:expr),*) => {
        match $relation {
            $(#[allow(unused_variables)]
            $name => |[a, b, _]| {
                let ($a, $b) = ($read(a), $read(b));
                $holds.into()
            },)*
            other => panic!("unknown relation `{other}`"),
        }
    };
}

fn case(op: Op) -> Case {
    let [_, _, relation, ty] = name_of(op).split('_').collect::<Vec<_>>()[..] else {
        panic!("{op:?} is not named like a comparison");
    };
    let model: Model = match (relation, &ty[..1]) {
        ("class", _) => |[a, b, _]| (b.bits >> class(a) & 1 == 1).into(),
        (_, "f") => relations!(relation, f64::from),
        (_, "i") => relations!(relation, as_signed),
        _ => relations!(relation, unsigned),
    };
    let keeps_or_flushes = |state: &mut crate::kernel::State, rng: &mut fastrand::Rng| {
        state.mode ^= rng.choice([0x30, 0xc0]).unwrap();
    };
    match op.format() {
        Format::Sopc => scalar(op, model).given(keeps_or_flushes),
        _ => vector(op, model).waves(8).given(keeps_or_flushes),
    }
}

pub fn cases() -> Vec<Case> {
    let compares_floats = |op: &Op| op.format() == Format::Sopc && op.src_types()[0].is_float();
    let comparisons = Op::ALL
        .iter()
        .filter(|op| op.format() == Format::Vopc || compares_floats(op));
    comparisons.copied().map(case).collect()
}
