//! Scalar arithmetic.

use crate::alu::{Expected, Source, scalar};
use crate::case::{Case, newest_with};
use wavesmith_isa::{Op, Op::*, Target, Type};

/// A source at its own width.
#[derive(Clone, Copy)]
struct Bits {
    value: u64,
    width: u32,
}

impl From<Source> for Bits {
    fn from(source: Source) -> Self {
        let width = if matches!(source.ty, Type::B64 | Type::I64) {
            64
        } else {
            32
        };
        let value = source.bits;
        Self { value, width }
    }
}

impl Bits {
    fn bit(self, index: u32) -> bool {
        self.value >> (index % self.width) & 1 == 1
    }

    fn signed(self) -> i128 {
        i128::from(self.value) << (128 - self.width) >> (128 - self.width)
    }

    fn count(self, wanted: bool) -> u32 {
        (0..self.width)
            .filter(|&index| self.bit(index) == wanted)
            .count() as u32
    }

    fn first(self, holds: impl Fn(u32) -> bool) -> i32 {
        (0..self.width)
            .find(|&index| holds(index))
            .map_or(-1, |index| index as i32)
    }

    fn with_scc(self, result: u64) -> Expected {
        (result, result << (64 - self.width) != 0).into()
    }

    fn any_in_quad(self, quad: u32) -> bool {
        4 * quad < self.width && self.value >> (4 * quad) & 15 != 0
    }

    fn field(self, whole: i128, shape: u32, signed: bool) -> Expected {
        let (shifted, bits) = (whole >> (shape % self.width), shape >> 16 & 127);
        self.with_scc(match bits {
            0 => 0,
            _ if signed => (shifted << (128 - bits) >> (128 - bits)) as u64,
            _ => (shifted & i128::MAX >> (127 - bits)) as u64,
        })
    }
}

pub fn from_bits(count: u32, bit: impl Fn(u32) -> bool) -> u64 {
    (0..count).map(|index| u64::from(bit(index)) << index).sum()
}

fn with_carry(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

/// The form for 64 lanes and the one for 32.
fn with_exec(ops: [Op; 2], saves_old: bool, model: fn(u64, u64) -> u64) -> [Case; 2] {
    let narrow = Target {
        wave_lanes: 32,
        ..newest_with(ops[1])
    };
    [(ops[0], newest_with(ops[0])), (ops[1], narrow)]
        .map(|(op, target)| on_exec(op, target, saves_old, model))
}

fn on_exec(op: Op, target: Target, saves_old: bool, model: fn(u64, u64) -> u64) -> Case {
    let (dwords, name) = (
        target.wave_lanes as usize / 32,
        op.spelling(target).unwrap(),
    );
    let code = format!("{name} s[0:{}], s[2:{}]", dwords - 1, dwords + 1);
    let case = Case::new(target, code, move |state, _| {
        let new = model(state.scalar(2, 2) as u64, state.exec) & u64::MAX >> (64 - 32 * dwords);
        state.set_scalar(0, dwords, if saves_old { state.exec } else { new }.into());
        (state.exec, state.scc) = (new, (new != 0).into());
    });
    case.waves(32).given(|state, rng| {
        let masks = [0, u64::MAX, state.exec, !state.exec, rng.u64(..)];
        state.set_scalar(2, 2, rng.choice(masks).unwrap().into());
    })
}

/// Keeps bit-field widths mostly below the register's.
fn bit_field(op: Op, model: crate::alu::Model) -> Case {
    scalar(op, model)
        .given(|state, rng| state.s[4] = rng.u32(..) & !(127 << 16) | rng.u32(..70) << 16)
}

pub fn cases() -> Vec<Case> {
    let tables = [
        table! { scalar, |a: u64, b: u64, c: Source|
            s_mov_b32 s_mov_b64 s_movk_i32 => a;
            s_cselect_b32 s_cselect_b64 s_cmov_b32 s_cmov_b64 s_cmovk_i32 => if c.scc { a } else { b };
            s_add_u32 => with_carry(a + b);
            s_addc_u32 => with_carry(a + b + u64::from(c.scc));
            s_sub_u32 => with_carry(a.wrapping_sub(b));
            s_subb_u32 => with_carry(a.wrapping_sub(b + u64::from(c.scc)));
            s_lshl1_add_u32 => with_carry(2 * a + b);
            s_lshl2_add_u32 => with_carry(4 * a + b);
            s_lshl3_add_u32 => with_carry(8 * a + b);
            s_lshl4_add_u32 => with_carry(16 * a + b);
            s_min_u32 => (a.min(b), a < b);
            s_max_u32 => (a.max(b), a > b);
            s_mul_hi_u32 => (a * b) >> 32;
            s_bfm_b32 => ((1u64 << (a & 31)) - 1) << (b & 31);
            s_bfm_b64 => ((1u64 << (a & 63)) - 1) << (b & 63);
            s_bitset0_b32 => b & !(1 << (a & 31));
            s_bitset0_b64 => b & !(1 << (a & 63));
            s_bitset1_b32 => b | 1 << (a & 31);
            s_bitset1_b64 => b | 1 << (a & 63);
            s_pack_ll_b32_b16 => a & 0xffff | b << 16;
            s_pack_lh_b32_b16 => a & 0xffff | b >> 16 << 16;
            s_add_nc_u64 => a.wrapping_add(b);
            s_sub_nc_u64 => a.wrapping_sub(b);
            s_mul_u64 => a.wrapping_mul(b);
            s_pack_hl_b32_b16 => a >> 16 | b << 16;
            s_pack_hh_b32_b16 => a >> 16 | b >> 16 << 16;
            s_bitreplicate_b64_b32 => from_bits(64, |index| a >> (index / 2) & 1 == 1);
            s_cmp_eq_u32 s_cmpk_eq_u32 s_cmp_eq_u64 => a == b;
            s_cmp_lg_u32 s_cmpk_lg_u32 s_cmp_lg_u64 => a != b;
            s_cmp_gt_u32 s_cmpk_gt_u32 => a > b;
            s_cmp_ge_u32 s_cmpk_ge_u32 => a >= b;
            s_cmp_lt_u32 s_cmpk_lt_u32 => a < b;
            s_cmp_le_u32 s_cmpk_le_u32 => a <= b;
        },
        table! { scalar, |a: i32, b: i32, c: i32|
            s_add_i32 s_addk_i32 => a.overflowing_add(b);
            s_sub_i32 => a.overflowing_sub(b);
            s_mul_i32 s_mulk_i32 => a.wrapping_mul(b);
            s_mul_hi_i32 => (i64::from(a) * i64::from(b)) >> 32;
            s_min_i32 => (a.min(b), a < b);
            s_max_i32 => (a.max(b), a > b);
            s_abs_i32 => (a.wrapping_abs(), a != 0);
            s_absdiff_i32 => (a.wrapping_sub(b).wrapping_abs(), a != b);
            s_sext_i32_i8 => i32::from(a as i8);
            s_sext_i32_i16 => a as i16;
            s_cmp_eq_i32 s_cmpk_eq_i32 => a == b;
            s_cmp_lg_i32 s_cmpk_lg_i32 => a != b;
            s_cmp_gt_i32 s_cmpk_gt_i32 => a > b;
            s_cmp_ge_i32 s_cmpk_ge_i32 => a >= b;
            s_cmp_lt_i32 s_cmpk_lt_i32 => a < b;
            s_cmp_le_i32 s_cmpk_le_i32 => a <= b;
        },
        table! { scalar, |a: Bits, b: u64, c: u32|
            s_not_b32 s_not_b64 => a.with_scc(!a.value);
            s_and_b32 s_and_b64 => a.with_scc(a.value & b);
            s_or_b32 s_or_b64 => a.with_scc(a.value | b);
            s_xor_b32 s_xor_b64 => a.with_scc(a.value ^ b);
            s_andn2_b32 s_andn2_b64 => a.with_scc(a.value & !b);
            s_orn2_b32 s_orn2_b64 => a.with_scc(a.value | !b);
            s_nand_b32 s_nand_b64 => a.with_scc(!(a.value & b));
            s_nor_b32 s_nor_b64 => a.with_scc(!(a.value | b));
            s_xnor_b32 s_xnor_b64 => a.with_scc(!(a.value ^ b));
        },
        table! { scalar, |a: Bits, b: u32, c: u32|
            s_lshl_b32 s_lshl_b64 => a.with_scc(a.value << (b % a.width));
            s_lshr_b32 s_lshr_b64 => a.with_scc(a.value >> (b % a.width));
            s_ashr_i32 s_ashr_i64 => a.with_scc((a.signed() >> (b % a.width)) as u64);
            s_bitcmp0_b32 s_bitcmp0_b64 => !a.bit(b);
            s_bitcmp1_b32 s_bitcmp1_b64 => a.bit(b);
            s_brev_b32 s_brev_b64 => from_bits(a.width, |index| a.bit(!index));
            s_bcnt0_i32_b32 s_bcnt0_i32_b64 => a.with_scc(a.count(false).into());
            s_bcnt1_i32_b32 s_bcnt1_i32_b64 => a.with_scc(a.count(true).into());
            s_ff0_i32_b32 s_ff0_i32_b64 => a.first(|index| !a.bit(index));
            s_ff1_i32_b32 s_ff1_i32_b64 => a.first(|index| a.bit(index));
            s_flbit_i32_b32 s_flbit_i32_b64 => a.first(|index| a.bit(!index));
            s_flbit_i32 s_flbit_i32_i64 => a.first(|index| a.bit(!index) != a.bit(!0));
            s_wqm_b32 s_wqm_b64 => a.with_scc(from_bits(64, |index| a.any_in_quad(index / 4)));
            s_quadmask_b32 s_quadmask_b64 => a.with_scc(from_bits(16, |quad| a.any_in_quad(quad)));
        },
        table! { bit_field, |a: Bits, b: u32, c: u32|
            s_bfe_u32 s_bfe_u64 => a.field(a.value.into(), b, false);
            s_bfe_i32 s_bfe_i64 => a.field(a.signed(), b, true);
        },
        [
            with_exec([s_and_saveexec_b64, s_and_saveexec_b32], true, |a, exec| {
                a & exec
            }),
            with_exec([s_or_saveexec_b64, s_or_saveexec_b32], true, |a, exec| {
                a | exec
            }),
            with_exec([s_xor_saveexec_b64, s_xor_saveexec_b32], true, |a, exec| {
                a ^ exec
            }),
            with_exec(
                [s_andn1_saveexec_b64, s_andn1_saveexec_b32],
                true,
                |a, exec| !a & exec,
            ),
            with_exec(
                [s_andn2_saveexec_b64, s_andn2_saveexec_b32],
                true,
                |a, exec| a & !exec,
            ),
            with_exec(
                [s_orn1_saveexec_b64, s_orn1_saveexec_b32],
                true,
                |a, exec| !a | exec,
            ),
            with_exec(
                [s_orn2_saveexec_b64, s_orn2_saveexec_b32],
                true,
                |a, exec| a | !exec,
            ),
            with_exec(
                [s_nand_saveexec_b64, s_nand_saveexec_b32],
                true,
                |a, exec| !(a & exec),
            ),
            with_exec([s_nor_saveexec_b64, s_nor_saveexec_b32], true, |a, exec| {
                !(a | exec)
            }),
            with_exec(
                [s_xnor_saveexec_b64, s_xnor_saveexec_b32],
                true,
                |a, exec| !(a ^ exec),
            ),
            with_exec(
                [s_andn1_wrexec_b64, s_andn1_wrexec_b32],
                false,
                |a, exec| !a & exec,
            ),
            with_exec(
                [s_andn2_wrexec_b64, s_andn2_wrexec_b32],
                false,
                |a, exec| a & !exec,
            ),
        ]
        .into_iter()
        .flatten()
        .collect(),
    ];
    tables.into_iter().flatten().collect()
}
