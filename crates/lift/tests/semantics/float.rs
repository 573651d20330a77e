//! Vector floating point whose results are exact or correctly rounded.

use crate::alu::{
    Expected, Model, Source, Value, clamped, in_every_mode, scalar_in_every_mode, vector, vector_on,
};
use crate::case::{Case, target};
use crate::number::{F32, F64, Format, scaled};
use rustc_apfloat::Round;
use wavesmith_isa::Op;

const MAX: f64 = f32::MAX as f64;

fn rounding(source: Source) -> Round {
    source.format().rounding(source.mode)
}

fn fma(like: Source, sources: [f64; 3]) -> f64 {
    like.format().fma(sources, rounding(like))
}

fn add(like: Source, a: f64, b: f64) -> f64 {
    fma(like, [a, 1.0, b])
}

fn multiply(like: Source, a: f64, b: f64) -> f64 {
    fma(like, [a, b, 0f64.copysign(a * b)])
}

fn legacy_multiply(like: Source, a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 {
        0.0
    } else {
        multiply(like, a, b)
    }
}

pub fn flushed(format: Format, a: f64) -> f64 {
    if a.abs() < format.smallest_normal() {
        0f64.copysign(a)
    } else {
        a
    }
}

fn mad(like: Source, sources: [f64; 3], multiply: fn(Source, f64, f64) -> f64) -> f64 {
    let flushed = |a| flushed(like.format(), a);
    let [a, b, c] = sources.map(flushed);
    flushed(add(like, flushed(multiply(like, a, b)), c))
}

/// `sign` is -1 for the minimum.
fn extreme(sign: f64, a: Source, b: Source) -> Source {
    let format = a.format();
    let (x, y) = (f64::from(a) * sign, f64::from(b) * sign);
    let signals = |source: &Source| a.mode & 0x200 != 0 && format.is_signaling(source.bits);
    let bits = match [a, b].into_iter().find(signals) {
        Some(nan) => nan.bits | format.quiet_bit(),
        // Only RDNA4 has neither of the two bits.
        None if x.is_nan() && y.is_nan() && a.mode & 0x300 == 0 => a.bits | format.quiet_bit(),
        None if x.is_nan() => b.bits,
        None if y.is_nan() || x.total_cmp(&y).is_gt() => a.bits,
        None => b.bits,
    };
    let bits = format.result(format.source(bits, a.mode), a.mode);
    Source { bits, ..a }
}

pub fn min(a: Source, b: Source) -> Source {
    extreme(-1.0, a, b)
}

pub fn max(a: Source, b: Source) -> Source {
    extreme(1.0, a, b)
}

/// As `extreme`, but any NaN wins: first a signaling one, then the first.
pub fn or_nan(extreme: fn(Source, Source) -> Source, a: Source, b: Source) -> Source {
    let format = a.format();
    let nans = || {
        [a, b]
            .into_iter()
            .filter(|&source| f64::from(source).is_nan())
    };
    let nan = nans()
        .find(|nan| format.is_signaling(nan.bits))
        .or(nans().next());
    nan.map_or(extreme(a, b), |nan| Source {
        bits: nan.bits | format.quiet_bit(),
        ..a
    })
}

fn on_rdna4(op: Op, model: Model) -> Case {
    vector_on(target("gfx1201"), op, model).in_every_mode()
}

fn median(a: Source, b: Source, c: Source) -> Expected {
    let mut all = [a, b, c].map(f64::from);
    if all.iter().any(|value| value.is_nan()) {
        return min(min(a, b), c).bits.into();
    }
    all.sort_by(f64::total_cmp);
    all[1].into()
}

fn frexp(a: f64) -> (f64, i32) {
    if a == 0.0 || !a.is_finite() {
        return (a, 0);
    }
    let fraction = |power: i32| scaled(a, -power, Round::TowardZero);
    let estimate = a.abs().log2() as i32;
    let power = (estimate - 2..)
        .find(|&power| fraction(power).abs() < 1.0)
        .unwrap();
    (fraction(power), power)
}

fn fract(a: Source) -> f64 {
    let (value, format) = (f64::from(a), a.format());
    match add(a, value, -value.floor()) {
        1.0 => format.decode(format.nearest(1.0) - 1),
        fraction => fraction,
    }
}

fn ldexp(a: Source, power: i32) -> f64 {
    let reach = 4 << a.format().exponent_bits.min(9);
    scaled(
        a.into(),
        power.clamp(-reach - 200, reach + 200),
        rounding(a),
    )
}

/// The face, the two coordinates and the major axis.
fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 {
            [5.0, -x, -y, z]
        } else {
            [4.0, x, -y, z]
        }
    } else if y.abs() >= x.abs() {
        if y < 0.0 {
            [3.0, x, -z, y]
        } else {
            [2.0, x, z, y]
        }
    } else if x < 0.0 {
        [1.0, z, -y, x]
    } else {
        [0.0, -z, -y, x]
    }
}

fn fix_up(quotient: Source, denominator: Source, numerator: Source) -> Value {
    let format = quotient.format();
    let exponent =
        |source: Source| ((source.bits & format.infinity()) >> format.fraction_bits) as i64;
    let (low, high) = (f64::from(denominator), f64::from(numerator));
    let is_special = |a: f64| a == 0.0 || !a.is_finite();
    let underflow = if format.fraction_bits == F64.fraction_bits {
        -1075
    } else {
        -150
    };
    Value::Float(match f64::from(quotient) {
        _ if is_special(low) || is_special(high) => high / low,
        _ if exponent(numerator) - exponent(denominator) < underflow => 0f64.copysign(high / low),
        quotient => quotient.copysign(high / low),
    })
}

/// What iteration gives for operands that are not special: a quotient near the true one.
fn with_quotient(op: Op, model: Model) -> Case {
    let format = Format::of(op.dst_types()[0]).unwrap();
    let dwords = 1 + usize::from(format.fraction_bits > 32);
    vector(op, model).given(move |state, _| {
        for lane in 0..64 {
            let [low, high] = [4, 6].map(|at| format.decode(state.vector(at, dwords, lane) as u64));
            state.set_vector(2, dwords, lane, format.nearest((high / low).abs()).into());
        }
    })
}

/// The hardware passes a signaling NaN through a selection, where a model in `f64` cannot.
fn without_signaling(op: Op, model: Model) -> Case {
    vector(op, model).given(|state, _| {
        let signaling = state
            .v
            .as_flattened_mut()
            .iter_mut()
            .filter(|bits| F32.is_signaling((**bits).into()));
        signaling.for_each(|bits| *bits |= F32.quiet_bit() as u32);
    })
}

fn outside_ieee_mode(op: Op, model: Model) -> Case {
    vector(op, model).in_mode(0x1f0)
}

fn on_gcn1(op: Op, model: Model) -> Case {
    vector(op, model).on("gfx600")
}

fn flushing_on_gcn3(op: Op, model: Model) -> Case {
    vector(op, model).on("gfx803").in_mode(0x300)
}

fn keeping_denormals(source: Source) -> Source {
    let mode = source.mode | 0xf0;
    Source { mode, ..source }
}

pub fn cases() -> Vec<Case> {
    let tables = [
        table! { in_every_mode, |a: Source, b: f64, c: f64|
            v_add_f16 v_add_f32 v_add_f64 => add(a, a.into(), b);
            v_sub_f16 v_sub_f32 => add(a, a.into(), -b);
            v_subrev_f16 v_subrev_f32 => add(a, b, -f64::from(a));
            v_mul_f16 v_mul_f32 v_mul_f64 => multiply(a, a.into(), b);
            v_mul_legacy_f32 => legacy_multiply(a, a.into(), b);
            v_fma_f16 v_fma_legacy_f16 v_fma_f32 v_fmac_f32 v_fma_f64
            v_fmac_f16 v_fmamk_f16 v_fmaak_f16 v_fmamk_f32 v_fmaak_f32 v_fmac_f64 => fma(a, [a.into(), b, c]);
            v_fma_legacy_f32 v_fmac_legacy_f32 => if f64::from(a) == 0.0 || b == 0.0 { c } else { fma(a, [a.into(), b, c]) };
            v_fract_f16 v_fract_f32 v_fract_f64 => fract(a);
        },
        table! { vector, |a: Source, b: f64, c: f64|
            v_mad_f16 v_mad_legacy_f16 v_mac_f16 v_madak_f16 v_madmk_f16
            v_mad_f32 v_mac_f32 v_madak_f32 v_madmk_f32 => mad(a, [a.into(), b, c], multiply);
            v_mad_legacy_f32 v_mac_legacy_f32 => mad(a, [a.into(), b, c], legacy_multiply);
            v_mullit_f32 => match b == -MAX || b == f64::NEG_INFINITY || b.is_nan() || c <= 0.0 || c.is_nan() {
                true => -MAX,
                false => legacy_multiply(a, a.into(), b),
            };
        },
        table! { in_every_mode, |a: f64, b: f64, c: f64|
            v_trunc_f16 v_trunc_f32 v_trunc_f64 => a.trunc();
            v_ceil_f16 v_ceil_f32 v_ceil_f64 => a.ceil();
            v_floor_f16 v_floor_f32 v_floor_f64 => a.floor();
            v_rndne_f16 v_rndne_f32 v_rndne_f64 => a.round_ties_even();
            v_frexp_mant_f16 v_frexp_mant_f32 v_frexp_mant_f64 => frexp(a).0;
            v_frexp_exp_i16_f16 v_frexp_exp_i32_f32 v_frexp_exp_i32_f64 => frexp(a).1;
        },
        table! { on_gcn1, |a: f64, b: f64, c: f64|
            v_frexp_mant_f32 v_frexp_mant_f64 => if a.is_infinite() { f64::NAN } else { frexp(a).0 };
            v_frexp_exp_i32_f32 v_frexp_exp_i32_f64 => if a.is_finite() { frexp(a).1 } else { -1 };
            v_fract_f32 v_fract_f64 => a - a.floor();
        },
        table! { in_every_mode, |a: Source, b: i32, c: i32|
            v_ldexp_f32 v_ldexp_f64 => ldexp(a, b);
            v_ldexp_f16 => ldexp(a, (b as i16).into());
        },
        table! { in_every_mode, |a: Source, b: Source, c: Source|
            v_min_f16 v_min_f32 v_min_f64 => min(a, b).bits;
            v_max_f16 v_max_f32 v_max_f64 => max(a, b).bits;
            v_min3_f16 v_min3_f32 => min(min(a, b), c).bits;
            v_max3_f16 v_max3_f32 => max(max(a, b), c).bits;
            v_med3_f16 v_med3_f32 => median(a, b, c);
            v_minmax_f16 v_minmax_f32 => max(min(a, b), c).bits;
            v_maxmin_f16 v_maxmin_f32 => min(max(a, b), c).bits;
            v_minimum_f16 v_minimum_f32 v_minimum_f64 => or_nan(min, a, b).bits;
            v_maximum_f16 v_maximum_f32 v_maximum_f64 => or_nan(max, a, b).bits;
            v_minimum3_f16 v_minimum3_f32 => or_nan(min, or_nan(min, a, b), c).bits;
            v_maximum3_f16 v_maximum3_f32 => or_nan(max, or_nan(max, a, b), c).bits;
            v_minimummaximum_f16 v_minimummaximum_f32 => or_nan(max, or_nan(min, a, b), c).bits;
            v_maximumminimum_f16 v_maximumminimum_f32 => or_nan(min, or_nan(max, a, b), c).bits;
        },
        table! { on_rdna4, |a: Source, b: Source, c: Source|
            v_min_f16 v_min_f32 => min(a, b).bits;
            v_max_f64 => max(a, b).bits;
        },
        table! { scalar_in_every_mode, |a: Source, b: Source, c: f64|
            s_add_f16 s_add_f32 => add(a, a.into(), b.into());
            s_sub_f16 s_sub_f32 => add(a, a.into(), -f64::from(b));
            s_mul_f16 s_mul_f32 => multiply(a, a.into(), b.into());
            s_fmac_f16 s_fmac_f32 s_fmaak_f32 s_fmamk_f32 => fma(a, [a.into(), b.into(), c]);
            s_min_f16 s_min_f32 => min(a, b).bits;
            s_max_f16 s_max_f32 => max(a, b).bits;
            s_minimum_f16 s_minimum_f32 => or_nan(min, a, b).bits;
            s_maximum_f16 s_maximum_f32 => or_nan(max, a, b).bits;
            s_trunc_f16 s_trunc_f32 => f64::from(a).trunc();
            s_ceil_f16 s_ceil_f32 => f64::from(a).ceil();
            s_floor_f16 s_floor_f32 => f64::from(a).floor();
            s_rndne_f16 s_rndne_f32 => f64::from(a).round_ties_even();
        },
        table! { outside_ieee_mode, |a: Source, b: Source, c: Source|
            v_min_f32 => min(a, b).bits;
            v_max_f64 => max(a, b).bits;
        },
        table! { flushing_on_gcn3, |a: Source, b: Source, c: Source|
            v_max_f32 => max(keeping_denormals(a), keeping_denormals(b)).bits;
        },
        table! { vector, |a: Source, b: Source, c: Source|
            v_min_legacy_f32 => if f64::from(a) < f64::from(b) { a.bits } else { b.bits };
            v_max_legacy_f32 => if f64::from(a) >= f64::from(b) { a.bits } else { b.bits };
            v_pack_b32_f16 => a.bits | b.bits << 16;
        },
        table! { with_quotient, |a: Source, b: Source, c: Source|
            v_div_fixup_f16 v_div_fixup_legacy_f16 v_div_fixup_f32 v_div_fixup_f64 => fix_up(a, b, c);
        },
        table! { without_signaling, |x: f64, y: f64, z: f64|
            v_cubeid_f32 => cube(x, y, z)[0];
            v_cubesc_f32 => cube(x, y, z)[1];
            v_cubetc_f32 => cube(x, y, z)[2];
            v_cubema_f32 => 2.0 * cube(x, y, z)[3];
        },
        table! { clamped, |a: f64, b: f64, c: f64|
            v_add_f16 v_add_f32 v_add_f64 => if a + b > 0.0 { (a + b).min(1.0) } else { 0.0 };
        },
    ];
    tables.into_iter().flatten().collect()
}
