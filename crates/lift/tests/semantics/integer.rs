//! Vector integer, bit and pixel operations.

use crate::alu::{clamped, vector};
use crate::case::{Case, target};
use crate::scalar::from_bits;

/// The Vega manual's table for `v_screen_partition_4se_b32`, a digit for each entry.
const SCREEN_PARTITION: &str = "\
    137f5fff7ffffffff26efafffbffffffdf4cff5fffdfffff9bf8fffafffeffff\
    ffff4cdf6fffeffffffff89bf99ffdffffff7f13ff9fffbfffff6ef26ff6fff7\
    bfffffff23bfaffff7fffffff19df5ffffefffffef8cffaffffdffff67f4fff5\
    9fffdfffffff8ceff66ffefffffff467ff6fff7fffffbf239ff9fffbffff9df1";

pub fn field(a: u64, index: u64, bits: u64) -> u64 {
    a >> (index * bits) & ((1 << bits) - 1)
}

pub fn signed(a: u64, bits: u64) -> i64 {
    (a as i64) << (64 - bits) >> (64 - bits)
}

fn with_carry(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

fn median<T: Ord + Copy>(mut all: [T; 3]) -> T {
    all.sort();
    all[1]
}

fn sad(a: u64, b: u64, bits: u64) -> u64 {
    (0..32 / bits)
        .map(|i| field(a, i, bits).abs_diff(field(b, i, bits)))
        .sum()
}

fn msad(a: u64, b: u64) -> u64 {
    let counted = (0..4).filter(|&i| field(b, i, 8) != 0);
    counted
        .map(|i| field(a, i, 8).abs_diff(field(b, i, 8)))
        .sum()
}

/// Four elements of `bits` bits.
fn four(bits: u64, element: impl Fn(u64) -> u64) -> u64 {
    (0..4)
        .map(|i| field(element(i), 0, bits) << (i * bits))
        .sum()
}

fn permute(bytes: u64, selector: u64) -> u64 {
    match selector {
        0..8 => field(bytes, selector, 8),
        8..12 => (field(bytes, selector - 8, 16) >> 15) * 0xff,
        12 => 0,
        _ => 0xff,
    }
}

pub fn saturated_u32(a: u64) -> u64 {
    a.min(u32::MAX.into())
}

pub fn saturated_i32(a: i64) -> i64 {
    a.clamp(i32::MIN.into(), i32::MAX.into())
}

fn saturated_i16(a: i64) -> i64 {
    a.clamp(-32768, 32767)
}

fn first(holds: impl Fn(u32) -> bool) -> i32 {
    (0..32)
        .find(|&index| holds(index))
        .map_or(-1, |index| index as i32)
}

fn wide_quad_sad(modifier: &str, limit: fn(u64) -> u64) -> Case {
    let code = format!("v_mqsad_u32_u8 v[0:3], v[4:5], v6, v[8:11] {modifier}");
    let case = Case::new(target("gfx803"), code, move |state, _| {
        for lane in state.active_lanes() {
            for i in 0..4 {
                let pixels = (state.vector(4, 2, lane) >> (8 * i)) as u64;
                let sum = msad(pixels, state.v[6][lane].into()) + u64::from(state.v[8 + i][lane]);
                state.v[i][lane] = limit(sum) as u32;
            }
        }
    });
    case.given(|state, rng| {
        state.v[6] = state.v[6].map(|reference| reference >> rng.u32(..32));
        state.v[9] = [u32::MAX - 100; 64];
    })
}

pub fn cases() -> Vec<Case> {
    let tables = [
        table! { vector, |a: u64, b: u64, c: u64|
            v_mov_b32 v_mov_b64 => a;
            v_cndmask_b32 v_cndmask_b16 => if c == 1 { b } else { a };
            v_not_b32 v_not_b16 => !a;
            v_and_b32 v_and_b16 => a & b;
            v_or_b32 v_or_b16 => a | b;
            v_xor_b32 v_xor_b16 => a ^ b;
            v_xor3_b32 => a ^ b ^ c;
            v_prng_b32 => a << 1 ^ (197 * (a >> 31));
            v_lshl_add_u64 => (a << if b & 7 > 4 { 0 } else { b & 7 }).wrapping_add(c);
            v_minmax_u32 => a.min(b).max(c);
            v_maxmin_u32 => a.max(b).min(c);
            v_minmax_i32 => (a as i32).min(b as i32).max(c as i32);
            v_maxmin_i32 => (a as i32).max(b as i32).min(c as i32);
            v_xnor_b32 => !(a ^ b);
            v_or3_b32 => a | b | c;
            v_and_or_b32 => a & b | c;
            v_bfi_b32 => a & b | !a & c;
            v_add_u32 v_add_i32 v_add_u16 v_add_i16 => a + b;
            v_sub_u32 v_sub_i32 v_sub_u16 v_sub_i16 => a.wrapping_sub(b);
            v_subrev_u32 v_subrev_u16 => b.wrapping_sub(a);
            v_add_co_u32 => with_carry(a + b);
            v_addc_co_u32 => with_carry(a + b + c);
            v_sub_co_u32 => with_carry(a.wrapping_sub(b));
            v_subb_co_u32 => with_carry(a.wrapping_sub(b + c));
            v_subrev_co_u32 => with_carry(b.wrapping_sub(a));
            v_subbrev_co_u32 => with_carry(b.wrapping_sub(a + c));
            v_add3_u32 => a + b + c;
            v_xad_u32 => (a ^ b) + c;
            v_lshl_add_u32 => (a << (b & 31)) + c;
            v_add_lshl_u32 => (a + b) << (c & 31);
            v_lshl_or_b32 => a << (b & 31) | c;
            v_mul_lo_u32 v_mul_lo_i32 v_mul_lo_u16 => a * b;
            v_mul_hi_u32 => (a * b) >> 32;
            v_mul_hi_i32 => (signed(a, 32) * signed(b, 32)) >> 32;
            v_mul_u32_u24 v_mad_u32_u24 => field(a, 0, 24) * field(b, 0, 24) + c;
            v_mul_i32_i24 v_mad_i32_i24 => signed(a, 24) * signed(b, 24) + signed(c, 32);
            v_mul_hi_u32_u24 => (field(a, 0, 24) * field(b, 0, 24)) >> 32;
            v_mul_hi_i32_i24 => (signed(a, 24) * signed(b, 24)) >> 32;
            v_mad_u16 v_mad_i16 v_mad_legacy_u16 v_mad_legacy_i16 v_mad_u32_u16 => a * b + c;
            v_mad_i32_i16 => signed(a, 16) * signed(b, 16) + signed(c, 32);
            v_mad_u64_u32 => (a * b).overflowing_add(c);
            v_mad_i64_i32 => {
                let sum = i128::from(signed(a, 32) * signed(b, 32)) + i128::from(c as i64);
                (sum as u64, sum >> 64 & 1 == 1)
            };
            v_min_u32 v_min_u16 => a.min(b);
            v_max_u32 v_max_u16 => a.max(b);
            v_min3_u32 v_min3_u16 => a.min(b).min(c);
            v_max3_u32 v_max3_u16 => a.max(b).max(c);
            v_med3_u32 v_med3_u16 => median([a, b, c]);
            v_lshl_b32 => a << (b & 31);
            v_lshr_b32 => a >> (b & 31);
            v_ashr_i32 => signed(a, 32) >> (b & 31);
            v_lshl_b64 => a << (b & 63);
            v_lshr_b64 => a >> (b & 63);
            v_ashr_i64 => signed(a, 64) >> (b & 63);
            v_lshlrev_b16 => b << (a & 15);
            v_lshrrev_b16 => b >> (a & 15);
            v_ashrrev_i16 => signed(b, 16) >> (a & 15);
            v_lshlrev_b32 => b << (a & 31);
            v_lshrrev_b32 => b >> (a & 31);
            v_ashrrev_i32 => signed(b, 32) >> (a & 31);
            v_lshlrev_b64 => b << (a & 63);
            v_lshrrev_b64 => b >> (a & 63);
            v_ashrrev_i64 => signed(b, 64) >> (a & 63);
            v_alignbit_b32 => (a << 32 | b) >> (c & 31);
            v_alignbyte_b32 => (a << 32 | b) >> (8 * (c & 3));
            v_bfe_u32 => field(a >> (b & 31), 0, c & 31);
            v_bfe_i32 => if c & 31 == 0 { 0 } else { signed((signed(a, 32) >> (b & 31)) as u64, c & 31) };
            v_bfm_b32 => ((1u64 << (a & 31)) - 1) << (b & 31);
            v_bfrev_b32 => from_bits(32, |index| a >> (31 - index) & 1 == 1);
            v_bcnt_u32_b32 => u64::from(a.count_ones()) + b;
            v_ffbl_b32 => first(|index| a >> index & 1 == 1);
            v_ffbh_u32 => first(|index| a >> (31 - index) & 1 == 1);
            v_ffbh_i32 => first(|index| a >> (31 - index) & 1 != a >> 31);
            v_perm_b32 => four(8, |i| permute(a << 32 | b, field(c, i, 8)));
            v_lerp_u8 => four(8, |i| (field(a, i, 8) + field(b, i, 8) + field(c, 8 * i, 1)) >> 1);
            v_sad_u8 => sad(a, b, 8) + c;
            v_sad_hi_u8 => (sad(a, b, 8) << 16) + c;
            v_sad_u16 => sad(a, b, 16) + c;
            v_sad_u32 => sad(a, b, 32) + c;
            v_msad_u8 => msad(a, b) + c;
            v_qsad_u8 v_qsad_pk_u16_u8 => four(16, |i| sad(a >> (8 * i), b, 8) + field(c, i, 16));
            v_mqsad_pk_u16_u8 => four(16, |i| msad(a >> (8 * i), b) + field(c, i, 16));
            v_sat_pk_u8_i16 => signed(a, 16).clamp(0, 255) | signed(a >> 16, 16).clamp(0, 255) << 8;
            v_cvt_pk_u16_u32 => a.min(0xffff) | b.min(0xffff) << 16;
            v_cvt_pk_i16_i32 => saturated_i16(signed(a, 32)) & 0xffff | saturated_i16(signed(b, 32)) << 16;
            v_screen_partition_4se_b32 => char::from(SCREEN_PARTITION.as_bytes()[a as usize & 255]).to_digit(16).unwrap();
        },
        table! { vector, |a: i32, b: i32, c: i32|
            v_min_i32 => a.min(b);
            v_max_i32 => a.max(b);
            v_min3_i32 => a.min(b).min(c);
            v_max3_i32 => a.max(b).max(c);
            v_med3_i32 => median([a, b, c]);
        },
        table! { vector, |a: i16, b: i16, c: i16|
            v_min_i16 => a.min(b);
            v_max_i16 => a.max(b);
            v_min3_i16 => a.min(b).min(c);
            v_max3_i16 => a.max(b).max(c);
            v_med3_i16 => median([a, b, c]);
        },
        table! { clamped, |a: u64, b: u64, c: u64|
            v_add_u32 => saturated_u32(a + b);
            v_sub_u32 v_sub_u16 => a.saturating_sub(b);
            v_subrev_u32 v_subrev_u16 => b.saturating_sub(a);
            v_add_co_u32 v_addc_co_u32 => (saturated_u32(a + b + c), (a + b + c) >> 32 != 0);
            v_sub_co_u32 v_subb_co_u32 => (a.saturating_sub(b + c), b + c > a);
            v_add_i32 => saturated_i32(signed(a, 32) + signed(b, 32));
            v_sub_i32 => saturated_i32(signed(a, 32) - signed(b, 32));
            v_add_u16 => (a + b).min(0xffff);
            v_add_i16 => saturated_i16(signed(a, 16) + signed(b, 16));
            v_sub_i16 => saturated_i16(signed(a, 16) - signed(b, 16));
            v_mad_u16 => (a * b + c).min(0xffff);
            v_mad_i16 => saturated_i16(signed(a, 16) * signed(b, 16) + signed(c, 16));
            v_mad_u32_u16 => saturated_u32(a * b + c);
            v_mad_i32_i16 => saturated_i32(signed(a, 16) * signed(b, 16) + signed(c, 32));
            v_mul_u32_u24 v_mad_u32_u24 => saturated_u32(field(a, 0, 24) * field(b, 0, 24) + c);
            v_mul_i32_i24 v_mad_i32_i24 => saturated_i32(signed(a, 24) * signed(b, 24) + signed(c, 32));
            v_mad_u64_u32 => ((a * b).saturating_add(c), (a * b).checked_add(c).is_none());
            v_sad_u8 => saturated_u32(sad(a, b, 8) + c);
            v_sad_u32 => saturated_u32(sad(a, b, 32) + c);
            v_qsad_pk_u16_u8 => four(16, |i| (sad(a >> (8 * i), b, 8) + field(c, i, 16)).min(0xffff));
        },
        vec![
            wide_quad_sad("", |sum| sum),
            wide_quad_sad("clamp", saturated_u32),
        ],
    ];
    tables.into_iter().flatten().collect()
}
