//! Packed 16-bit math, mixed precision and dot products.

use crate::alu::{Model, Source, Value, clamped, vector};
use crate::case::Case;
use crate::case::name_of;
use crate::float::{flushed, max, min, or_nan};
use crate::integer::{field, saturated_i32, saturated_u32, signed};
use crate::number::{F16, F32};
use rustc_apfloat::Round::NearestTiesToEven;
use wavesmith_isa::{Op, Type};

fn halves(sources: [Source; 3], half: fn([Source; 3]) -> u64) -> u64 {
    let [low, high] = [0, 1].map(|index| {
        let ty = Type::F16;
        half(sources.map(|source| Source {
            bits: field(source.bits, index, 16),
            ty,
            ..source
        }))
    });
    low & 0xffff | high << 16
}

/// As `table!`, for what is done to each half.
macro_rules! on_halves {
    ($make:path, |$a:ident, $b:ident, $c:ident: $ty:ty| $($op:ident => $result:expr;)*) => {
        table! { $make, |x: Source, y: Source, z: Source|
            $($op => halves([x, y, z], |sources| {
                let [$a, $b, $c] = sources.map(<$ty>::from);
                ($result).into()
            });)*
        }
    };
}

fn fma(sources: [f64; 3]) -> u64 {
    F16.nearest(F16.fma(sources, NearestTiesToEven))
}

fn dot(a: u64, b: u64, bits: u64) -> u64 {
    (0..32 / bits)
        .map(|i| field(a, i, bits) * field(b, i, bits))
        .sum()
}

fn signed_dot(a: u64, b: u64, bits: u64) -> i64 {
    (0..32)
        .step_by(bits as usize)
        .map(|at| signed(a >> at, bits) * signed(b >> at, bits))
        .sum()
}

/// Halves that are multiples of 1/4 below 8, so that no result is NaN and a dot product is exact.
fn on_small_halves(op: Op, model: Model) -> Case {
    vector(op, model).given(|state, rng| {
        let mut half = || F16.nearest(f64::from(rng.i8(-32..32)) / 4.0) as u32;
        for at in [2, 4] {
            state.v[at].fill_with(|| half() | half() << 16);
        }
        state.v[6].fill_with(|| (f32::from(rng.i16(..)) / 16.0).to_bits());
    })
}

fn with_signed_factors(op: Op, model: Model) -> Case {
    vector(op, model).with("neg_lo:[1,1,0]")
}

/// Keeps NaNs out, whose bits the manual leaves open.
fn on_finite_halves(op: Op, model: Model) -> Case {
    let finite = |half: u32| {
        if half & 0x7c00 == 0x7c00 {
            half ^ 0x400
        } else {
            half
        }
    };
    vector(op, model).given(move |state, _| {
        for bits in state.v.as_flattened_mut() {
            *bits = finite(*bits & 0xffff) | finite(*bits >> 16) << 16;
        }
    })
}

/// The sources are a negated high half, a low half's magnitude, and an f32.
fn mixed(op: Op, is_fused: bool, half: Option<u32>) -> Case {
    let code = format!(
        "{} v0, -v2, |v4|, v6 op_sel:[1,0,0] op_sel_hi:[1,1,0]",
        name_of(op)
    );
    let case = Case::new(crate::case::newest_with(op), code, move |state, actual| {
        for lane in state.active_lanes() {
            let [old, a, b, c] = [0, 2, 4, 6].map(|at| u64::from(state.v[at][lane]));
            let (a, b, c) = (-F16.decode(a >> 16), F16.decode(b).abs(), F32.decode(c));
            let value = Value::Float(match is_fused {
                true => F32.fma([a, b, c], NearestTiesToEven),
                false => flushed(F32, F32.rounded(F32.rounded(a * b) + flushed(F32, c))),
            });
            let got = u64::from(actual.v[0][lane]);
            state.v[0][lane] = match half {
                None => value.resolve(Type::F32, state.mode, got),
                Some(at) => {
                    old & !(0xffff << at)
                        | value.resolve(Type::F16, state.mode, got >> at & 0xffff) << at
                }
            } as u32;
        }
    });
    case.given(|state, rng| {
        for (at, ty) in [(2, Type::F16), (4, Type::F16), (6, Type::F32)] {
            state.v[at].fill_with(|| crate::number::sample(ty, rng) as u32);
        }
    })
}

pub fn cases() -> Vec<Case> {
    let tables = [
        on_halves! { vector, |a, b, c: u16|
            v_pk_add_u16 => a.wrapping_add(b);
            v_pk_add_i16 => a.wrapping_add(b);
            v_pk_sub_u16 => a.wrapping_sub(b);
            v_pk_sub_i16 => a.wrapping_sub(b);
            v_pk_mul_lo_u16 => a.wrapping_mul(b);
            v_pk_mad_u16 => a.wrapping_mul(b).wrapping_add(c);
            v_pk_mad_i16 => a.wrapping_mul(b).wrapping_add(c);
            v_pk_lshlrev_b16 => b << (a & 15);
            v_pk_lshrrev_b16 => b >> (a & 15);
            v_pk_ashrrev_i16 => (b as i16 >> (a & 15)) as u16;
            v_pk_min_u16 => a.min(b);
            v_pk_max_u16 => a.max(b);
            v_pk_min_i16 => (a as i16).min(b as i16) as u16;
            v_pk_max_i16 => (a as i16).max(b as i16) as u16;
        },
        on_halves! { clamped, |a, b, c: u16|
            v_pk_add_u16 => a.saturating_add(b);
            v_pk_sub_u16 => a.saturating_sub(b);
            v_pk_add_i16 => (a as i16).saturating_add(b as i16) as u16;
            v_pk_sub_i16 => (a as i16).saturating_sub(b as i16) as u16;
        },
        on_halves! { on_finite_halves, |a, b, c: f64|
            v_pk_add_f16 => F16.nearest(a + b);
            v_pk_mul_f16 => F16.nearest(a * b);
            v_pk_fma_f16 => fma([a, b, c]);
            v_pk_fmac_f16 => fma([a, b, c]);
        },
        on_halves! { vector, |a, b, c: Source|
            v_pk_min_f16 => min(a, b).bits;
            v_pk_max_f16 => max(a, b).bits;
            v_pk_minimum_f16 => or_nan(min, a, b).bits;
            v_pk_maximum_f16 => or_nan(max, a, b).bits;
            v_pk_minimum3_f16 => or_nan(min, or_nan(min, a, b), c).bits;
            v_pk_maximum3_f16 => or_nan(max, or_nan(max, a, b), c).bits;
        },
        table! { vector, |a: u64, b: u64, c: u64|
            v_dot2_u32_u16 => dot(a, b, 16) + c;
            v_dot4_u32_u8 => dot(a, b, 8) + c;
            v_dot8_u32_u4 => dot(a, b, 4) + c;
            v_dot2_i32_i16 v_dot2c_i32_i16 => signed_dot(a, b, 16) + signed(c, 32);
            v_dot4_i32_i8 v_dot4c_i32_i8 => signed_dot(a, b, 8) + signed(c, 32);
            v_dot8_i32_i4 v_dot8c_i32_i4 => signed_dot(a, b, 4) + signed(c, 32);
            v_dot4_i32_iu8 => dot(a, b, 8) + c;
            v_dot8_i32_iu4 => dot(a, b, 4) + c;
        },
        table! { with_signed_factors, |a: u64, b: u64, c: u64|
            v_dot4_i32_iu8 => signed_dot(a, b, 8) + signed(c, 32);
            v_dot8_i32_iu4 => signed_dot(a, b, 4) + signed(c, 32);
        },
        table! { clamped, |a: u64, b: u64, c: u64|
            v_dot2_u32_u16 => saturated_u32(dot(a, b, 16) + c);
            v_dot4_u32_u8 => saturated_u32(dot(a, b, 8) + c);
            v_dot2_i32_i16 => saturated_i32(signed_dot(a, b, 16) + signed(c, 32));
            v_dot8_i32_i4 => saturated_i32(signed_dot(a, b, 4) + signed(c, 32));
        },
        table! { on_small_halves, |a: u64, b: u64, c: f64|
            v_dot2_f32_f16 => F16.decode(a) * F16.decode(b) + F16.decode(a >> 16) * F16.decode(b >> 16) + c;
        },
        vec![
            mixed(Op::v_mad_mix_f32, false, None),
            mixed(Op::v_mad_mixlo_f16, false, Some(0)),
            mixed(Op::v_mad_mixhi_f16, false, Some(16)),
            mixed(Op::v_fma_mix_f32, true, None),
            mixed(Op::v_fma_mixlo_f16, true, Some(0)),
            mixed(Op::v_fma_mixhi_f16, true, Some(16)),
        ],
    ];
    tables.into_iter().flatten().collect()
}
