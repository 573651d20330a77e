//! Conversions. Rust's casts to integers truncate and saturate, and give zero for NaN, as these do.

use crate::alu::{Model, Source, in_every_mode, scalar_in_every_mode, vector};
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
        table! { scalar_in_every_mode, |a: Source, b: f64, c: u64|
            s_cvt_f32_u32 => a.bits as f64;
            s_cvt_f32_i32 => signed(a.bits, 32) as f64;
            s_cvt_i32_f32 => f64::from(a) as i32;
            s_cvt_u32_f32 => f64::from(a) as u32;
            s_cvt_f16_f32 s_cvt_f32_f16 => f64::from(a);
            s_cvt_hi_f32_f16 => F16.decode(F16.source(a.bits >> 16, a.mode));
        },
        table! { vector, |a: Source, b: Source, c: u32|
            v_cvt_i32_i16 => signed(a.bits, 16);
            v_cvt_u32_u16 => a.bits;
            v_cvt_f32_bf16 => a.bits << 16;
            v_cvt_pk_i16_f32 => [a, b].map(|x| u64::from(f64::from(x) as i16 as u16)).iter().rfold(0, |all, x| all << 16 | x);
            v_cvt_pk_u16_f32 => u64::from(f64::from(a) as u16) | u64::from(f64::from(b) as u16) << 16;
            v_ashr_pk_i8_i32 => u16::from_le_bytes([a, b].map(|x| (x.bits as i32 >> (c % 32)).clamp(-128, 127) as u8));
            v_ashr_pk_u8_i32 => u16::from_le_bytes([a, b].map(|x| (x.bits as i32 >> (c % 32)).clamp(0, 255) as u8));
        },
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
