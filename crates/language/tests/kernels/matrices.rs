//! The matrix examples give the host's results.

use crate::{Loaded, examples_folder};
use half::f16;
use wavesmith_runtime::{Argument, Grid};

fn load(target: &str, example: &str) -> Loaded {
    Loaded::new(
        target,
        &std::fs::read_to_string(examples_folder().join(example)).unwrap(),
    )
}

/// Small multiples of a quarter, whose products and sums are exact.
fn matrix(loaded: &Loaded, seed: u64, count: usize) -> (Vec<f32>, Argument) {
    let mut random = fastrand::Rng::with_seed(seed);
    let numbers = Vec::from_iter((0..count).map(|_| f32::from(random.i8(-8..8)) / 4.0));
    let halves = Vec::from_iter(
        numbers
            .iter()
            .map(|&number| f16::from_f32(number).to_bits()),
    );
    (numbers, loaded.buffer(&halves))
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[test]
fn products_are_right_for_sizes_that_fill_no_tile() {
    for target in [
        "gfx90a",
        "gfx942",
        "gfx950",
        "gfx1100",
        "gfx1100:wave64",
        "gfx1201",
    ] {
        let lanes = crate::wave_lanes(target) as u32;
        for (example, [m, n, k], grid) in [
            (
                "gemm.s",
                [131u32, 21, 72],
                Grid::new([8 * lanes, 2], [8 * lanes, 1]),
            ),
            (
                "matrix/squares.s",
                [19, 21, 64],
                Grid::new([2 * lanes, 2], [lanes, 1]),
            ),
            ("matrix/plain.s", [19, 21, 5], Grid::new([21, 19], [16, 16])),
        ] {
            let loaded = load(target, example);
            let [(a, left), (b, right)] =
                [m, n].map(|rows| matrix(&loaded, rows.into(), (rows * k) as usize));
            let c: Vec<f32> = loaded.run(
                grid,
                (m * n) as usize,
                &[left, right, m.into(), n.into(), k.into()],
            );
            let expected = a
                .chunks(k as usize)
                .flat_map(|row| b.chunks(k as usize).map(|column| dot(row, column)));
            assert!(c.into_iter().eq(expected), "{example} on {target}");
        }
    }
}

#[test]
fn attention_is_right_for_a_length_that_fills_no_tile() {
    let (loaded, length) = (load("gfx942", "attention.s"), 75);
    let [(q, queries), (k, keys), (v, values)] =
        [1, 2, 3].map(|seed| matrix(&loaded, seed, 64 * length));
    let out: Vec<f32> = loaded.run(
        Grid::new([512], [256]),
        64 * length,
        &[queries, keys, values, (length as u32).into()],
    );
    for (query, row) in q.chunks(64).zip(out.chunks(64)) {
        let weights = Vec::from_iter(k.chunks(64).map(|key| (dot(query, key) / 8.0).exp()));
        for (feature, found) in row.iter().enumerate() {
            let column = Vec::from_iter(v[feature..].iter().copied().step_by(64));
            // The kernel rounds its weights to f16.
            assert!((found - dot(&weights, &column) / weights.iter().sum::<f32>()).abs() < 2e-3);
        }
    }
}
