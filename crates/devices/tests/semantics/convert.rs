//! Conversions. Rust's casts to integers truncate and saturate, and give zero for NaN, as these do.

use crate::alu::{Model, Source, in_every_mode, vector};
use crate::case::Case;
use crate::integer::{field, signed};
use crate::number::{F16, F32, to_whole};
use rustc_apfloat::Round::{self, NearestTiesToEven, TowardZero};
use wavesmith_isa::Op;

fn snorm(a: f64, round: Round) -> u32 {
    (to_whole(a.clamp(-1.0, 1.0) * 32767.0, round) as i16 as u16).into()
}

fn unorm(a: f64, round: Round) -> u32 {
    (to_whole(a.clamp(0.0, 1.0) * 65535.0, round) as u16).into()
}

fn with_byte(a: Source, place: u32, rest: u32) -> u32 {
    let mut bytes = rest.to_le_bytes();
    bytes[place as usize % 4] = to_whole(a.into(), F32.rounding(a.mode)) as u8;
    u32::from_le_bytes(bytes)
}

/// NaN counts as the infinity of its sign.
fn saturating(a: Source, round: fn(f64) -> f64) -> i32 {
    match f64::from(a) {
        nan if nan.is_nan() && a.bits & F32.sign() == 0 => i32::MAX,
        nan if nan.is_nan() => i32::MIN,
        a => round(a) as i32,
    }
}

/// GCN2 has no f16 settings: it rounds as for f32, and keeps denormals.
fn on_gcn2(op: Op, model: Model) -> Case {
    in_every_mode(op, model).on("gfx700")
}

pub fn cases() -> Vec<Case> {
    let tables = [
        table! { in_every_mode, |a: u64, b: u64, c: u64|
            v_cvt_f16_u16 v_cvt_f32_u32 v_cvt_f64_u32 => a as f64;
            v_cvt_f16_i16 => signed(a, 16) as f64;
            v_cvt_f32_i32 v_cvt_f64_i32 => signed(a, 32) as f64;
        },
        table! { vector, |a: u64, b: u64, c: u64|
            v_cvt_f32_ubyte0 => field(a, 0, 8) as f64;
            v_cvt_f32_ubyte1 => field(a, 1, 8) as f64;
            v_cvt_f32_ubyte2 => field(a, 2, 8) as f64;
            v_cvt_f32_ubyte3 => field(a, 3, 8) as f64;
            v_cvt_off_f32_i4 => signed(a, 4) as f64 / 16.0;
        },
        table! { in_every_mode, |a: f64, b: f64, c: Source|
            v_cvt_f16_f32 v_cvt_f32_f16 v_cvt_f32_f64 v_cvt_f64_f32 => a;
            v_cvt_i32_f32 v_cvt_i32_f64 => a as i32;
            v_cvt_u32_f32 v_cvt_u32_f64 => a as u32;
            v_cvt_i16_f16 => a as i16;
            v_cvt_u16_f16 => a as u16;
            v_cvt_norm_i16_f16 => snorm(a, F16.rounding(c.mode));
            v_cvt_norm_u16_f16 => unorm(a, F16.rounding(c.mode));
            v_cvt_pknorm_i16_f16 v_cvt_pknorm_i16_f32 => snorm(a, NearestTiesToEven) | snorm(b, NearestTiesToEven) << 16;
            v_cvt_pknorm_u16_f16 v_cvt_pknorm_u16_f32 => unorm(a, NearestTiesToEven) | unorm(b, NearestTiesToEven) << 16;
            v_cvt_pkrtz_f16_f32 => {
                let [low, high] = [a, b].map(|x| F16.result(F16.encode(x, TowardZero), c.mode));
                low | high << 16
            };
        },
        table! { in_every_mode, |a: Source, b: u32, c: u32|
            v_cvt_flr_i32_f32 => saturating(a, f64::floor);
            v_cvt_rpi_i32_f32 => saturating(a, |a| (a + 0.5).floor());
            v_cvt_pk_u8_f32 v_cvt_pkaccum_u8_f32 => with_byte(a, b, c);
        },
        table! { on_gcn2, |a: Source, b: u32, c: u32|
            v_cvt_f16_f32 => F16.encode(a.into(), F32.rounding(a.mode));
            v_cvt_f32_f16 => F16.decode(a.bits);
        },
    ];
    tables.into_iter().flatten().collect()
}
