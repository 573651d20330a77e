//! LDS arrays of several dimensions, buffers, interleaving and dual instructions, against models on the host.

use crate::{Loaded, TARGETS, seeds};
use std::fmt::Write;
use wavesmith_language::{Emit, Options, assemble};
use wavesmith_runtime::Grid;

fn listing(target: &str, source: &str) -> String {
    let options = Options {
        emit: Emit::Listing,
        ..Options::for_target(target.parse().unwrap())
    };
    String::from_utf8(assemble(source, &options).unwrap()).unwrap()
}

/// Wide stores fill a tile from a buffer that ends early, and each lane reads a column of it.
#[test]
fn random_tiles_keep_their_elements() {
    for seed in seeds().filter(|seed| seed % 4 == 0) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (width, length) = (2 << random.u32(..3), 2 * random.usize(..2100));
        let layout = match random.u32(..3) {
            0 => format!("pad({width})"),
            1 => format!(
                "swizzle({width}, {}, {})",
                1 << random.u32(..3),
                1 << random.u32(..4)
            ),
            _ => format!("swizzle({width}, 1, 2) pad({width}) align(256)"),
        };
        let source = format!(
            "kernel test(out: *u16, numbers: *u16, length: u32) group(64) {{
                lds before[3]
                lds tile[2][64][64]: u16 {layout}
                scalar input: buffer u16
                bound input, numbers[0], length
                scalar column = 0
                while column < 64 / {width} {{
                    vector run: u16x{width}
                    load run, input[64 * local_id.x + {width} * column]
                    store tile[1][local_id.x][{width} * column], run
                    column += 1
                }}
                lds_barrier
                for row in range(64) {{
                    vector one
                    load one, tile[1][row][local_id.x]
                    store out[64 * row + local_id.x], one
                }}
            }}"
        );
        let numbers = Vec::from_iter((0..64 * 64 + 200).map(|_| random.u16(1..)));
        let target = TARGETS[seed as usize % TARGETS.len()];
        let loaded = Loaded::new(target, &source);
        let results: Vec<u16> = loaded.run(
            Grid::new([64], [64]),
            64 * 64,
            &[loaded.buffer(&numbers), (length as u32).into()],
        );
        let expected = (0..64 * 64).map(|index| if index < length { numbers[index] } else { 0 });
        assert!(
            results.into_iter().eq(expected),
            "seed {seed} on {target}:\n{source}"
        );
    }
}

#[test]
fn a_fill_holds_up_only_its_own_array() {
    let source = "kernel test(out: *u32, numbers: *u32) group(64) {
        lds stages[2][64]
        scalar input: buffer u32
        bound input, numbers[0], 128
        for stage in range(2) {
            fill stages[stage][0], input[64 * stage + local_id.x]
        }
        vector x, y
        lds_barrier
        load x, stages[0][63 - local_id.x]
        lds_barrier
        load y, stages[1][local_id.x]
        store out[local_id.x], 1000 * x + y
    }";
    for target in &TARGETS[..10] {
        let loaded = Loaded::new(target, source);
        let results: Vec<u32> = loaded.run(
            Grid::new([64], [64]),
            64,
            &[loaded.buffer(&Vec::from_iter(0..128u32))],
        );
        assert!(
            results
                .into_iter()
                .eq((0..64).map(|lane| 1000 * (63 - lane) + 64 + lane)),
            "{target}"
        );
    }
    let text = listing("gfx942", source);
    let parts = Vec::from_iter(text.split("    s_barrier"));
    assert!(
        parts[0].contains("vmcnt(1)")
            && !parts[0].contains("vmcnt(0)")
            && parts[1].contains("vmcnt(0)"),
        "{text}"
    );
}

#[test]
fn blocks_interleave_by_their_pattern() {
    let source = "kernel test() {
        vector x[3], y[5]
        interleave 1, 2 {
            for one in x {
                v_mov_b32 one, 1
            }
        } with {
            for one in y {
                v_not_b32 one, 2
            }
        }
    }";
    let text = listing("gfx900", source);
    let order = text
        .lines()
        .filter_map(|line| line.trim().strip_prefix("v_")?.chars().next());
    assert_eq!(String::from_iter(order), "mnnmnnmn");
}

/// The pairs make the sums of an outer product, as in a tuned SGEMM.
#[test]
fn dual_instructions_take_variables() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut source = String::from(
            "kernel test(out: *f32, numbers: *f32) {
            vector left[4], right[4], sums[16]: f32 = 0
            load left, numbers[local_id.x]
            load right, numbers[local_id.x + 4]\n",
        );
        let mut pairs = Vec::from_iter((0..8).map(|pair| (pair / 4 * 2, pair % 4)));
        random.shuffle(&mut pairs);
        for (i, j) in pairs {
            let half = |i, j| format!("v_dual_fmac_f32 sums[{}], left[{i}], right[{j}]", 4 * i + j);
            writeln!(source, "{} :: {}", half(i, j), half(i + 1, j ^ 1)).unwrap();
        }
        source += "for i in range(16) {\nstore out[i], sums[i]\n}\n}";
        let loaded = Loaded::new(["gfx1100", "gfx1201"][seed as usize % 2], &source);
        let numbers: [f32; 8] = std::array::from_fn(|_| random.i8(..).into());
        let results: Vec<f32> = loaded.run(Grid::new([1], [1]), 16, &[loaded.buffer(&numbers)]);
        assert!(
            results
                .into_iter()
                .eq((0..16).map(|at| numbers[at / 4] * numbers[4 + at % 4])),
            "{source}"
        );
    }
}

#[test]
fn halves_pairs_and_doubles_have_arithmetic() {
    let source = "kernel test(out: *f32, x: f32) {
        vector pair: f16x2 = f16x2(x, 2.5) * 2 - f16x2(1, x)
        store out[0], pair
        store out[1], f32(f16(x) * f16(x) - 0.5)
        store out[2], f32(f64(x) - f64(x) * 4)
    }";
    for target in &TARGETS[4..] {
        let loaded = Loaded::new(target, source);
        let results: Vec<u32> = loaded.run(Grid::new([1], [1]), 3, &[1.5f32.into()]);
        assert_eq!(
            results,
            [0x4300_4000, 1.75f32.to_bits(), (-4.5f32).to_bits()],
            "{target}"
        );
    }
}

#[test]
fn dependent_instructions_get_their_delay() {
    let source =
        "kernel test() {\nv_mov_b32 v1, 1\nv_mov_b32 v2, 1\nv_not_b32 v3, v1\nv_not_b32 v4, v3\n}";
    assert!(
        listing("gfx1100", source)
            .contains("s_delay_alu instid0(VALU_DEP_2) | instskip(NEXT) | instid1(VALU_DEP_1)")
    );
    assert!(!listing("gfx1030", source).contains("s_delay_alu"));
}
