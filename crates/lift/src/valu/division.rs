//! The steps around a Newton-Raphson division.
//!
//! The manual's pseudo-code has the scaling's direction wrong in two places. What is here is what
//! makes compiled division round correctly. A zero operand sets the flag, as RDNA hardware shows.

use super::float::{frexp, rounded_to_odd};
use super::{Alu, Float, Outcome};
use wavesmith_ir::{FloatEnv, Relation, Val};
use wavesmith_isa::Op::*;

pub(super) fn compute(alu: Alu<'_>) -> Option<Outcome<'_>> {
    let float = alu.float(alu.op.dst_types()[0])?;
    Some(match alu.op {
        v_div_scale_f32 | v_div_scale_f64 => scale(float, alu.sources).into(),
        v_div_fmas_f32 | v_div_fmas_f64 => scaled_fma(float, alu.sources, alu.vcc).into(),
        v_div_fixup_f32 | v_div_fixup_f64 | v_div_fixup_f16 | v_div_fixup_legacy_f16 => {
            fix_up(float, alu.sources).into()
        }
        _ => return None,
    })
}

/// The power of two by which operands are scaled.
fn step(float: Float) -> i32 {
    if float.is_double() { 128 } else { 64 }
}

/// Scales one of the operands, and says whether the quotient then has to be scaled back.
fn scale<'b>(float: Float, sources: [Val<'b>; 3]) -> (Val<'b>, Val<'b>) {
    let env = float.env();
    let [a, denominator, numerator] = sources.map(|source| float.source(source));
    let [low, high] = [denominator, numerator].map(|x| float.exponent(x));
    let (up, down) = (step(float), -step(float));
    let quotient_is_huge = (high - low).ge_s(if float.is_double() { 768 } else { 96 });
    // A denormal counts at its true size, and infinity and NaN as the next size above all numbers.
    let size = |x, exponent: Val<'b>| {
        let of_denormal = frexp(float, x).1 + (float.bias() - 1);
        exponent.equals(0).select(of_denormal, exponent)
    };
    let quotient_power = size(numerator, high) - size(denominator, low);
    let quotient_is_tiny = quotient_power.le_s(1 - float.bias());
    let reciprocal_is_tiny = low.ge_s(2 * float.bias() - 1);
    let is_denominator = a.equals(denominator);

    let mut power = high.le_s(float.fraction_bits + 1).select(up, 0);
    power = quotient_is_tiny.select(is_denominator.select(0, up), power);
    let shrinks = is_denominator | !quotient_is_tiny;
    power = reciprocal_is_tiny.select(shrinks.select(down, 0), power);
    power = low.equals(0).select(up, power);
    power = quotient_is_huge.select(is_denominator.select(up, 0), power);

    let is_zero = |x: Val<'b>| x.compare(Relation::EQUAL, 0.0, env);
    let has_zero = is_zero(denominator) | is_zero(numerator);
    let scaled = float.result(a.fmul(float.power_of_two(power), env));
    (
        has_zero.select(float.default_nan(), scaled),
        quotient_is_huge | quotient_is_tiny | has_zero,
    )
}

/// `a * b + c`, scaled back where `scales` holds: up if `c` is large, else down.
fn scaled_fma<'b>(float: Float, [a, b, c]: [Val<'b>; 3], scales: Val<'b>) -> Val<'b> {
    let env = float.keeping_denormals().env();
    let is_large = float.exponent(c).gt_s(float.bias());
    let power = is_large.select(step(float), -step(float));
    let power = scales.select(power, 0);
    let [factor, inverse] = [power, power.like(0) - power].map(|p| float.power_of_two(p));
    let normal = a.fma(b, c, env).fmul(factor, env);

    // A denormal result must round only once, so what scaling drops from `c` joins the product.
    let kept = c.fmul(factor, env);
    let dropped = kept.fneg().fma(inverse, c, env);
    let rest = a.fma(b, dropped, env);
    let rest = rounded_to_odd(rest, a.fma(b, dropped.fsub(rest, env), env), env);
    let denormal = rest.fma(factor, kept, env);
    float.flushed_result((scales & !is_large).select(denormal, normal))
}

/// Replaces the quotient in the cases that iteration gets wrong.
fn fix_up<'b>(float: Float, [quotient, denominator, numerator]: [Val<'b>; 3]) -> Val<'b> {
    let magnitude = |x| float.source(float.magnitude(x));
    let is_zero = |x| magnitude(x).compare(Relation::EQUAL, 0.0, float.env());
    let is_infinite = |x| magnitude(x).compare(Relation::EQUAL, f64::INFINITY, FloatEnv::NORMAL);
    let gives_infinity = is_zero(denominator) | is_infinite(numerator);
    let gives_zero = is_infinite(denominator) | is_zero(numerator);
    let power = float.exponent(numerator) - float.exponent(denominator);
    let underflows = power.lt_s(-(float.bias() + float.fraction_bits as i32) - 1);

    let mut result = float
        .is_nan(quotient)
        .select(float.infinity(), float.magnitude(quotient));
    result = (gives_zero | underflows).select(0, result);
    result = gives_infinity.select(float.infinity(), result);
    result = result | ((denominator ^ numerator) & float.sign());
    result = (gives_infinity & gives_zero).select(float.default_nan(), result);
    [denominator, numerator]
        .into_iter()
        .fold(result, |result, x| {
            float.is_nan(x).select(x | float.quiet_bit(), result)
        })
}
