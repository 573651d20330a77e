//! Transcendentals against the standard library, and compiled division against exact division.

use crate::alu::{Model, Source, Value, scalar, vector};
use crate::case::{Case, target};
use crate::float::flushed;
use crate::number::{F32, Format, scaled};
use rustc_apfloat::Round;
use std::f64::consts::TAU;
use wavesmith_isa::{Op, Type};

/// Within the manual's bound. In f32, denormals are flushed whatever MODE says.
fn near(a: Source, function: fn(f64) -> f64) -> Value {
    match a.ty {
        Type::F16 => Value::Near(function(a.into()), 0.51),
        Type::F32 => Value::Near(flushed(F32, function(flushed(F32, a.into()))), 1.0),
        // Far tighter than the manual's 2^29, with room for the oracle's own two roundings.
        _ => Value::Near(function(a.into()), 2.0),
    }
}

fn finite(a: Source, value: Value, limit: fn(Format) -> f64) -> Value {
    match value {
        Value::Near(value, _) if value.is_infinite() => {
            Value::Float(limit(a.format()).copysign(value))
        }
        other => other,
    }
}

fn largest(format: Format) -> f64 {
    format.decode(format.infinity() - 1)
}

fn inverse_root(a: f64) -> f64 {
    a.sqrt().recip()
}

/// The sine of `turns` plus some quarter turns. The reduction is exact.
fn sine(turns: f64, quarters: i32) -> Value {
    let nearest = (4.0 * (turns % 1.0)).round();
    let rest = (turns % 1.0 - nearest / 4.0) * TAU;
    let value = [rest.sin(), rest.cos(), -rest.sin(), -rest.cos()]
        [(nearest as i32 + quarters) as usize % 4];
    Value::Near(
        if turns == 0.0 && quarters == 0 {
            turns
        } else {
            value + 0.0
        },
        1.0,
    )
}

fn within_256_turns(a: f64) -> f64 {
    if a.is_finite() && a.abs() > 256.0 {
        0.0
    } else {
        a
    }
}

/// The first 1201 bits of 2/π, by long division with a π from Machin's formula.
fn two_over_pi() -> Vec<bool> {
    // Fixed point, in digits of 24 bits with the whole part first.
    type Fixed = [i64; 56];
    fn carried(mut digits: Fixed) -> Fixed {
        for at in (1..digits.len()).rev() {
            digits[at - 1] += digits[at] >> 24;
            digits[at] &= 0xff_ffff;
        }
        digits
    }
    fn divided(digits: Fixed, divisor: i64) -> Fixed {
        let mut rest = 0;
        digits.map(|digit| {
            let whole = (rest << 24) + digit;
            rest = whole % divisor;
            whole / divisor
        })
    }
    let whole = |value| std::array::from_fn(|at| if at == 0 { value } else { 0 });
    let add =
        |a: Fixed, sign: i64, b: Fixed| carried(std::array::from_fn(|at| a[at] + sign * b[at]));
    let mut pi = whole(0);
    for (factor, inverse, sign) in [(16, 5, 1), (4, 239, -1)] {
        let mut power = divided(whole(factor), inverse);
        for term in 0..300 {
            pi = add(
                pi,
                sign * (1 - 2 * (term % 2)),
                divided(power, 2 * term + 1),
            );
            power = divided(power, inverse * inverse);
        }
    }
    let mut rest = whole(2);
    let next_bit = || {
        rest = add(rest, 1, rest);
        let is_set = rest >= pi;
        rest = add(rest, -i64::from(is_set), pi);
        is_set
    };
    std::iter::repeat_with(next_bit).take(1201).collect()
}

fn segment_of_two_over_pi(angle: u64, segment: u64) -> f64 {
    static BITS: std::sync::LazyLock<Vec<bool>> = std::sync::LazyLock::new(two_over_pi);
    let exponent = angle >> 52 & 0x7ff;
    let shift = ((segment & 31) * 53 + exponent.saturating_sub(1077)) as usize;
    let digits = (shift..shift + 53).fold(0, |digits, at| {
        2 * digits + u64::from(BITS.get(at) == Some(&true))
    });
    let scale = -53 - shift as i32 + if exponent >= 1968 { 128 } else { 0 };
    scaled(digits as f64, scale, Round::TowardZero)
}

fn often(op: Op, model: Model) -> Case {
    vector(op, model).waves(256)
}

fn on_gcn3(op: Op, model: Model) -> Case {
    vector(op, model).on("gfx803")
}

/// What clang emits for a correctly rounded `v2 / v4`. Where denormals are flushed, it allows them
/// during the iteration.
const DIVIDE_F32: &str = "
    v_div_scale_f32 v12, s[32:33], v4, v4, v2
    v_div_scale_f32 v13, vcc, v2, v4, v2
    v_rcp_f32 v14, v12
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3
    v_fma_f32 v15, -v12, v14, 1.0
    v_fma_f32 v14, v15, v14, v14
    v_mul_f32 v15, v13, v14
    v_fma_f32 v16, -v12, v15, v13
    v_fma_f32 v15, v16, v14, v15
    v_fma_f32 v12, -v12, v15, v13
    s_setreg_b32 hwreg(HW_REG_MODE), s26
    v_div_fmas_f32 v12, v12, v14, v15
    v_div_fixup_f32 v0, v12, v4, v2";

const DIVIDE_F64: &str = "
    v_div_scale_f64 v[12:13], s[32:33], v[4:5], v[4:5], v[2:3]
    v_rcp_f64 v[14:15], v[12:13]
    v_fma_f64 v[16:17], -v[12:13], v[14:15], 1.0
    v_fma_f64 v[14:15], v[14:15], v[16:17], v[14:15]
    v_div_scale_f64 v[18:19], vcc, v[2:3], v[4:5], v[2:3]
    v_fma_f64 v[16:17], -v[12:13], v[14:15], 1.0
    v_fma_f64 v[14:15], v[14:15], v[16:17], v[14:15]
    v_mul_f64 v[16:17], v[18:19], v[14:15]
    v_fma_f64 v[12:13], -v[12:13], v[16:17], v[18:19]
    v_div_fmas_f64 v[12:13], v[12:13], v[14:15], v[16:17]
    v_div_fixup_f64 v[0:1], v[12:13], v[4:5], v[2:3]";

fn division(ty: Type, code: &str) -> Case {
    let (format, target) = (Format::of(ty).unwrap(), target("gfx900"));
    let dwords = usize::from(ty.dwords(target));
    let code = format!("{code}\ns_mov_b64 vcc, s[20:21]");
    let case = Case::new(target, code, move |state, actual| {
        for lane in state.active_lanes() {
            let source = |at| {
                format.decode(format.source(state.vector(at, dwords, lane) as u64, state.mode))
            };
            let got = actual.vector(0, dwords, lane) as u64;
            let quotient = Value::Float(source(2) / source(4)).resolve(ty, state.mode, got);
            state.set_vector(0, dwords, lane, quotient.into());
        }
    });
    case.waves(1024).given(move |state, rng| {
        for lane in 0..64 {
            let [mut numerator, denominator, quotient] = [(); 3].map(|()| format.sample(rng));
            // Aims at quotients that are denormal or nearly too large.
            if rng.bool() {
                let product = format.decode(denominator) * format.decode(quotient);
                numerator = format.nearest(product) ^ rng.u64(..4);
            }
            state.set_vector(2, dwords, lane, numerator.into());
            state.set_vector(4, dwords, lane, denominator.into());
        }
        // A denormal quotient that misses a tie by less than the working precision.
        state.set_vector(2, dwords, 0, (2 * format.quiet_bit() - 1).into());
        state.set_vector(4, dwords, 0, (format.nearest(1.0) - 1).into());
    })
}

pub fn cases() -> Vec<Case> {
    let tables = [
        table! { often, |a: Source, b: u64, c: u64|
            v_rcp_f16 v_rcp_f32 v_rcp_iflag_f32 v_rcp_f64 => near(a, f64::recip);
            v_sqrt_f16 v_sqrt_f32 v_sqrt_f64 => near(a, f64::sqrt);
            v_rsq_f16 v_rsq_f32 v_rsq_f64 => near(a, inverse_root);
            v_exp_f16 v_exp_f32 v_exp_legacy_f32 => near(a, f64::exp2);
            v_log_f16 v_log_f32 v_log_legacy_f32 => near(a, f64::log2);
            v_sin_f16 v_sin_f32 => sine(a.into(), 0);
            v_cos_f16 v_cos_f32 => sine(a.into(), 1);
            v_trig_preop_f64 => segment_of_two_over_pi(a.bits, b);
        },
        table! { vector, |a: Source, b: u64, c: u64|
            v_log_clamp_f32 => finite(a, near(a, f64::log2), largest);
            v_rcp_clamp_f32 v_rcp_clamp_f64 => finite(a, near(a, f64::recip), largest);
            v_rsq_clamp_f32 v_rsq_clamp_f64 => finite(a, near(a, inverse_root), largest);
            v_rcp_legacy_f32 => finite(a, near(a, f64::recip), |_| 0.0);
            v_rsq_legacy_f32 => finite(a, near(a, inverse_root), |_| 0.0);
        },
        table! { scalar, |a: Source, b: u64, c: u64|
            v_s_rcp_f16 v_s_rcp_f32 => near(a, f64::recip);
            v_s_sqrt_f16 v_s_sqrt_f32 => near(a, f64::sqrt);
            v_s_rsq_f16 v_s_rsq_f32 => near(a, inverse_root);
            v_s_exp_f16 v_s_exp_f32 => near(a, f64::exp2);
            v_s_log_f16 v_s_log_f32 => near(a, f64::log2);
        },
        table! { on_gcn3, |a: f64, b: u64, c: u64|
            v_sin_f32 => sine(within_256_turns(a), 0);
            v_cos_f32 => sine(within_256_turns(a), 1);
        },
        vec![
            division(Type::F32, DIVIDE_F32),
            division(Type::F32, DIVIDE_F32).in_mode(0x3c0),
            division(Type::F64, DIVIDE_F64),
        ],
    ];
    tables.into_iter().flatten().collect()
}
