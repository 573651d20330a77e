//! The standard include library.

use crate::{Loaded, TARGETS, wave_lanes};
use wavesmith_runtime::Grid;

type Combine = fn(u32, u32) -> u32;

fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

const OPERATIONS: [(&str, Combine); 13] = [
    ("add_u32", u32::wrapping_add),
    ("add_i32", u32::wrapping_add),
    ("min_u32", u32::min),
    ("max_u32", u32::max),
    ("min_i32", |a, b| (a as i32).min(b as i32) as u32),
    ("max_i32", |a, b| (a as i32).max(b as i32) as u32),
    ("add_f32", |a, b| (float(a) + float(b)).to_bits()),
    ("mul_f32", |a, b| (float(a) * float(b)).to_bits()),
    ("min_f32", |a, b| float(a).min(float(b)).to_bits()),
    ("max_f32", |a, b| float(a).max(float(b)).to_bits()),
    ("and_b32", |a, b| a & b),
    ("or_b32", |a, b| a | b),
    ("xor_b32", |a, b| a ^ b),
];

#[test]
fn reductions_and_scans_cover_the_active_work_items() {
    // Sums and products of these are exact in any order. The last group and its last wave are partial.
    let mut random = fastrand::Rng::with_seed(3);
    let choices = [1.0f32, -1.0, 2.0, -0.5, 0.5, -2.0];
    let values: Vec<_> = (0..350)
        .map(|_| choices[random.usize(..6)].to_bits())
        .collect();
    for (index, (name, combine)) in OPERATIONS.into_iter().enumerate() {
        for (scope, condition) in [("wave", "bit != 0"), ("group", "1")] {
            let source = format!(
                ".include \"wavesmith/group.inc\"
                kernel test(output: *u32, values: *u32) {{
                    vector x, bit
                    vector results[3] = 0
                    load x, values[global_id.x]
                    v_and_b32 bit, 6, global_id.x
                    if {condition} {{
                        {scope}_reduce \"{name}\", results[0], x
                        {scope}_scan \"{name}\", results[1], x
                        {scope}_scan_exclusive \"{name}\", results[2], x
                    }}
                    store output[3 * global_id.x], results
                }}"
            );
            let is_active = |i: &usize| scope == "group" || i & 6 != 0;
            let fold = |range: std::ops::Range<usize>| {
                range.filter(is_active).map(|i| values[i]).reduce(combine)
            };
            for target in TARGETS.into_iter().skip(index % 2).step_by(2) {
                let loaded = Loaded::new(target, &source);
                let width = if scope == "wave" {
                    wave_lanes(target)
                } else {
                    256
                };
                let rows: Vec<[u32; 3]> =
                    loaded.run(Grid::new([350], [256]), 350, &[loaded.buffer(&values)]);
                for i in (0..350).filter(is_active) {
                    let (start, [total, inclusive, exclusive]) = (i - i % width, rows[i]);
                    let context = format!("{scope} {name} on {target}, item {i}");
                    assert_eq!(
                        Some(total),
                        fold(start..350.min(start + width)),
                        "{context}"
                    );
                    assert_eq!(Some(inclusive), fold(start..i + 1), "{context}");
                    assert_eq!(combine(exclusive, values[i]), inclusive, "{context}");
                    assert!(
                        fold(start..i).is_none_or(|before| before == exclusive),
                        "{context}"
                    );
                }
            }
        }
    }
}

#[test]
fn the_grid_barrier_shows_each_group_what_the_others_stored() {
    let source = ".include \"wavesmith/persistent.inc\"
        kernel test(output: *u32, shared: *u32, counter: *u64) group(128) {
            vector other, x
            store shared[global_id.x], global_id.x
            grid_barrier counter, 512 / wave_size
            sub other, 511, global_id.x
            load x, shared[other] glc
            store output[global_id.x], x
        }";
    for target in &TARGETS[1..] {
        let loaded = Loaded::new(target, source);
        let arguments = [loaded.buffer(&[0u32; 512]), loaded.buffer(&[0u64])];
        let results: Vec<u32> = loaded.run(Grid::new([512], [128]), 512, &arguments);
        assert!(results.into_iter().eq((0..512).rev()), "{target}");
    }
}
