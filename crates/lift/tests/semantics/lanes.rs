//! Moving data between lanes, and between parts of a register.

use crate::case::{Case, target};
use crate::kernel::State;
use crate::memory::read;

/// `result` is what an active lane leaves in `v0`, if anything.
fn each_lane(
    name: &str,
    code: String,
    result: impl Fn(&State, usize) -> Option<u32> + 'static,
) -> Case {
    Case::new(target(name), code, move |state, _| {
        let before = *state;
        for lane in before.active_lanes() {
            state.v[0][lane] = result(&before, lane).unwrap_or(before.v[0][lane]);
        }
    })
}

fn from_lane(state: &State, lane: usize) -> Option<u32> {
    (state.exec >> lane & 1 == 1).then_some(state.v[2][lane])
}

type Route = fn(usize) -> Option<usize>;

const DPP: [(&str, Route); 12] = [
    ("quad_perm:[2,0,3,3]", |n| {
        Some(n & 0x3c | [2, 0, 3, 3][n % 4])
    }),
    ("row_shl:3", |n| (n % 16 < 13).then_some(n + 3)),
    ("row_shr:5", |n| (n % 16 >= 5).then(|| n - 5)),
    ("row_ror:7", |n| {
        Some(if n % 16 >= 7 { n - 7 } else { n + 9 })
    }),
    ("wave_shl:1", |n| (n < 63).then_some(n + 1)),
    ("wave_rol:1", |n| Some((n + 1) % 64)),
    ("wave_shr:1", |n| n.checked_sub(1)),
    ("wave_ror:1", |n| Some((n + 63) % 64)),
    ("row_mirror", |n| Some(n & 0x30 | (15 - n % 16))),
    ("row_half_mirror", |n| Some(n & 0x38 | (7 - n % 8))),
    ("row_bcast:15", |n| (n > 15).then(|| (n & 0x30) - 1)),
    ("row_bcast:31", |n| (n > 31).then_some(31)),
];

fn dpp((control, route): (&str, Route)) -> [Case; 2] {
    [(15, 15, ""), (0b1101, 0b0111, "bound_ctrl:1")].map(|(rows, banks, bound)| {
        let code =
            format!("v_xor_b32_dpp v0, v2, v4 {control} row_mask:{rows} bank_mask:{banks} {bound}");
        each_lane("gfx803", code, move |state, lane| {
            let moved = route(lane).and_then(|from| from_lane(state, from));
            let moved = moved.or((!bound.is_empty()).then_some(0))?;
            (rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 == 1)
                .then_some(moved ^ state.v[4][lane])
        })
    })
}

/// Code that names no lane past its own row, the lane that each reads, and what a lane gets whose
/// source is inactive: that source anyway, zero, or nothing.
type Permutation = (
    &'static str,
    &'static str,
    fn(&State, usize) -> usize,
    Inactive,
);

#[derive(Clone, Copy)]
enum Inactive {
    Read,
    Zero,
    Skipped,
}

fn by_nibbles(state: &State, lane: usize) -> usize {
    lane & !15 | (state.scalar(4, 2) >> (lane % 16 * 4)) as usize & 15
}

fn by_register(state: &State, lane: usize) -> usize {
    lane & !15 | state.v[4][lane] as usize & 15
}

#[rustfmt::skip]
const PERMUTATIONS: [Permutation; 15] = [
    ("gfx90a", "v_mov_b32 v0, v2 row_newbcast:5", |_, n| n & !15 | 5, Inactive::Skipped),
    ("gfx1030", "v_mov_b32 v0, v2 row_share:9 bound_ctrl:1", |_, n| n & !15 | 9, Inactive::Zero),
    ("gfx1030:wave32", "v_mov_b32 v0, v2 row_xmask:6 fi:1", |_, n| n ^ 6, Inactive::Read),
    ("gfx1030", "v_mov_b32 v0, v2 dpp8:[7,0,0,3,1,2,6,5]", |_, n| n & !7 | [7, 0, 0, 3, 1, 2, 6, 5][n % 8], Inactive::Zero),
    ("gfx1100:wave32", "v_mov_b32 v13, -1\nv_and_or_b32_e64_dpp v0, v2, v13, 0 dpp8:[1,2,3,4,5,6,7,0] fi:1", |_, n| n & !7 | ((n + 1) % 8), Inactive::Read),
    ("gfx1030", "v_permlane16_b32 v0, v2, s4, s5", by_nibbles, Inactive::Skipped),
    ("gfx1030:wave32", "v_permlane16_b32 v0, v2, s4, s5 op_sel:[0,1]", by_nibbles, Inactive::Zero),
    ("gfx1100", "v_permlanex16_b32 v0, v2, s4, s5 op_sel:[1,0]", |state, n| by_nibbles(state, n) ^ 16, Inactive::Read),
    ("gfx1201", "v_permlane16_var_b32 v0, v2, v4", by_register, Inactive::Skipped),
    ("gfx1201:wave32", "v_permlanex16_var_b32 v0, v2, v4", |state, n| by_register(state, n) ^ 16, Inactive::Skipped),
    ("gfx1100", "v_permlane64_b32 v0, v2", |_, n| n ^ 32, Inactive::Read),
    ("gfx1100", "ds_bpermute_b32 v0, v4, v2", |state, n| n & 32 | (state.v[4][n] as usize / 4 % 32), Inactive::Zero),
    ("gfx1201", "ds_bpermute_b32 v0, v4, v2", |state, n| state.v[4][n] as usize / 4 % 64, Inactive::Zero),
    ("gfx1201:wave32", "ds_bpermute_b32 v0, v4, v2", |state, n| state.v[4][n] as usize / 4 % 32, Inactive::Zero),
    ("gfx1201", "ds_bpermute_fi_b32 v0, v4, v2", |state, n| state.v[4][n] as usize / 4 % 64, Inactive::Read),
];

fn permutation((name, code, from, inactive): Permutation) -> Case {
    each_lane(name, code.into(), move |state, lane| {
        from_lane(state, from(state, lane)).or(match inactive {
            Inactive::Read => Some(state.v[2][from(state, lane)]),
            Inactive::Zero => Some(0),
            Inactive::Skipped => None,
        })
    })
}

/// The upper runs of `v0` trade places with the lower runs of `v2`.
fn swapped_runs(run: usize) -> Case {
    let case = Case::new(
        target("gfx950"),
        format!("v_permlane{run}_swap_b32 v0, v2"),
        move |state, _| {
            for lane in (0..64).filter(|lane| lane & run == 0) {
                (state.v[2][lane], state.v[0][lane + run]) =
                    (state.v[0][lane + run], state.v[2][lane]);
            }
        },
    );
    case.given(|state, _| state.exec = u64::MAX)
}

/// Memory holds a matrix with `run` columns for each `run` lanes, and each lane gets a column.
fn transposed(name: &str, code: &str, dwords: usize, bits: usize, run: usize) -> Case {
    let lanes = target(name).wave_lanes as usize;
    let case = Case::new(target(name), code, move |state, _| {
        let count = 32 * dwords / bits;
        for lane in 0..lanes {
            let element = |row: usize| {
                let index = lane / run * run * count + row * run + lane % run;
                let loaded = read(&state.memory, 16 * (index / count), 4 * dwords);
                (loaded >> (index % count * bits) & ((1 << bits) - 1)) << (row * bits)
            };
            let column = (0..count).map(element).sum();
            state.set_vector(4, dwords, lane, column);
        }
    });
    case.given(move |state, _| {
        (state.lds, state.exec) = (state.memory, u64::MAX >> (64 - lanes));
        state.v[2] = std::array::from_fn(|lane| 16 * lane as u32);
    })
}

/// A target, a pattern, and the lane of its 32 that each lane reads.
type Swizzle = (&'static str, u32, fn(usize) -> usize);

/// The FFT rows are the manual's examples.
const SWIZZLES: [Swizzle; 9] = [
    ("gfx600", 0x8000 | 0b00_11_01_10, |n| {
        n & !3 | [2, 1, 3, 0][n % 4]
    }),
    ("gfx600", 0x10 << 10 | 0x1f, |n| n ^ 16),
    ("gfx600", 5 << 5 | 0x18, |n| n & 24 | 5),
    ("gfx803", 0xe01b, |n| n ^ 3),
    ("gfx900", 0xc020, |n| (n + 1) % 32),
    ("gfx900", 0xc420, |n| (n + 31) % 32),
    ("gfx900", 0xe01f, |n| n),
    ("gfx900", 0xe000, |n| {
        [0, 16, 8, 24, 4, 20, 12, 28, 2, 18, 10, 26, 6, 22, 14, 30][n % 16] + n / 16
    }),
    ("gfx900", 0xe010, |n| {
        [0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15][n % 16] + n / 16 * 16
    }),
];

fn swizzle((name, pattern, route): Swizzle) -> Case {
    let code = format!("ds_swizzle_b32 v0, v2 offset:{pattern}");
    each_lane(name, code, move |state, lane| {
        Some(from_lane(state, lane & 32 | route(lane % 32)).unwrap_or(0))
    })
}

const SELECTIONS: [(&str, u32, u32); 7] = [
    ("BYTE_0", 0, 8),
    ("BYTE_1", 8, 8),
    ("BYTE_2", 16, 8),
    ("BYTE_3", 24, 8),
    ("WORD_0", 0, 16),
    ("WORD_1", 16, 16),
    ("DWORD", 0, 32),
];

fn sdwa(index: usize) -> Case {
    let [dst, first, second] = [index, index + 2, 3 * index + 1].map(|at| SELECTIONS[at % 7]);
    let unused = ["PAD", "SEXT", "PRESERVE"][index % 3];
    let code = format!(
        "v_xor_b32_sdwa v0, sext(v2), v4 dst_sel:{} dst_unused:UNUSED_{unused} src0_sel:{} src1_sel:{}",
        dst.0, first.0, second.0
    );
    let ones = |bits: u32| u32::MAX >> (32 - bits);
    let extended = |a: u32, bits: u32| ((a << (32 - bits)) as i32 >> (32 - bits)) as u32;
    each_lane(["gfx803", "gfx900"][index % 2], code, move |state, lane| {
        let a = extended(state.v[2][lane] >> first.1, first.2);
        let result = (a ^ state.v[4][lane] >> second.1 & ones(second.2)) & ones(dst.2);
        Some(match unused {
            "PAD" => result << dst.1,
            "SEXT" => extended(result, dst.2) << dst.1,
            _ => result << dst.1 | state.v[0][lane] & !(ones(dst.2) << dst.1),
        })
    })
}

pub fn cases() -> Vec<Case> {
    let named_lane =
        |state: &State, lane: usize| (state.v[4][lane].wrapping_add(12) / 4 % 64) as usize;
    let below = |mask: u64, lane: usize| (mask & ((1 << lane) - 1)).count_ones();
    let gfx900 = target("gfx900");
    let mut cases = vec![
        each_lane(
            "gfx803",
            "ds_bpermute_b32 v0, v4, v2 offset:12".into(),
            move |state, lane| Some(from_lane(state, named_lane(state, lane)).unwrap_or(0)),
        ),
        each_lane(
            "gfx803",
            "ds_permute_b32 v0, v4, v2 offset:12".into(),
            move |state, lane| {
                let senders = state
                    .active_lanes()
                    .filter(|&sender| named_lane(state, sender) == lane);
                Some(senders.max().map_or(0, |sender| state.v[2][sender]))
            },
        ),
        each_lane(
            "gfx900",
            "v_mbcnt_lo_u32_b32 v0, v2, v4".into(),
            move |state, lane| {
                Some(state.v[4][lane].wrapping_add(below(state.v[2][lane].into(), lane)))
            },
        ),
        each_lane(
            "gfx900",
            "v_mbcnt_hi_u32_b32 v0, v2, v4".into(),
            move |state, lane| {
                Some(state.v[4][lane].wrapping_add(below(u64::from(state.v[2][lane]) << 32, lane)))
            },
        ),
        each_lane(
            "gfx900",
            "v_mbcnt_lo_u32_b32 v0, -1, 0\nv_mbcnt_hi_u32_b32 v0, -1, v0".into(),
            |_, lane| Some(lane as u32),
        ),
        Case::new(gfx900, "v_readlane_b32 s0, v2, s4", |state, _| {
            state.s[0] = state.v[2][state.s[4] as usize % 64];
        })
        .waves(32),
        Case::new(gfx900, "v_writelane_b32 v0, s2, m0", |state, _| {
            state.v[0][state.m0 as usize % 64] = state.s[2];
        })
        .given(|state, rng| state.m0 = rng.u32(..))
        .waves(32),
        Case::new(gfx900, "v_readfirstlane_b32 s0, v2", |state, _| {
            state.s[0] = state.v[2][state.active_lanes().next().unwrap_or(0)];
        })
        .given(|state, rng| state.exec = state.exec.unbounded_shl(rng.u32(..90)))
        .waves(32),
        Case::new(gfx900, "v_swap_b32 v0, v2", |state, _| {
            for lane in state.active_lanes() {
                (state.v[0][lane], state.v[2][lane]) = (state.v[2][lane], state.v[0][lane]);
            }
        }),
    ];
    cases.extend(DPP.into_iter().flat_map(dpp));
    cases.extend(PERMUTATIONS.map(permutation));
    cases.extend([16, 32].map(swapped_runs));
    cases.extend([
        transposed("gfx950", "ds_read_b64_tr_b16 v[4:5], v2", 2, 16, 16),
        transposed("gfx950", "ds_read_b64_tr_b8 v[4:5], v2", 2, 8, 16),
        transposed("gfx950", "ds_read_b96_tr_b6 v[4:6], v2", 3, 6, 16),
        transposed("gfx950", "ds_read_b64_tr_b4 v[4:5], v2", 2, 4, 16),
        transposed(
            "gfx1201:wave32",
            "global_load_tr_b128 v[4:7], v2, s[28:29]",
            4,
            16,
            8,
        ),
        transposed(
            "gfx1201:wave32",
            "global_load_tr_b64 v[4:5], v2, s[28:29]",
            2,
            8,
            8,
        ),
    ]);
    cases.extend(SWIZZLES.map(swizzle));
    cases.extend((0..21).map(sdwa));
    cases
}
