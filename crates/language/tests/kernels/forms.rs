//! Each portable form, against the same computation in Rust.

use crate::{Loaded, TARGETS, wave_lanes};
use wavesmith_runtime::{Argument, Grid};

/// What a lane has: its number, two random values, and two that all lanes share.
#[derive(Clone, Copy)]
struct Lane<'a> {
    i: usize,
    wave_lanes: usize,
    x: u64,
    y: u64,
    p: u64,
    q: u64,
    /// All lanes' `x`, then all `y`.
    memory: &'a [u64],
}

impl Lane<'_> {
    /// The `x` of a lane of its wave.
    fn x_of(&self, lane: usize) -> u64 {
        self.memory[self.i - self.i % self.wave_lanes + lane % self.wave_lanes]
    }

    fn bytes(&self, offset: usize, count: usize) -> u64 {
        let bytes = &bytemuck::cast_slice::<_, u8>(self.memory)[offset..][..count];
        bytes
            .iter()
            .rfold(0, |sum, &byte| sum << 8 | u64::from(byte))
    }
}

type Case = (&'static str, fn(Lane) -> u64);

const LOW: u64 = 0xffff_ffff;

/// Statements are separated by `$`. They set `r`, a u64 that starts as zero.
fn check(cases: &[Case]) {
    let mut random = fastrand::Rng::with_seed(2);
    let memory: Vec<_> = (0..2048).map(|_| random.u64(..)).collect();
    let (p, q) = (0x8765_4321_fedc_ba98, 0x1234_5678_9abc_def3);
    for target in TARGETS {
        for (body, model) in cases {
            let source = format!(
                "kernel test(output: *u64, memory: *u64, p: u64, q: u64, two: u8, minus: i16, shared: *local u32) group(64) {{
                    let i = local_id.x
                    vector x, y: u64
                    vector r: u64 = 0
                    load x, memory[i]
                    load y, memory[i + 64]
                    {}
                    store output[i], r
                }}",
                body.replace('$', "\n")
            );
            let loaded = Loaded::new(target, &source);
            let arguments = [
                loaded.buffer(&memory),
                Argument::value(p),
                Argument::value(q),
                Argument::value(2u8),
                Argument::value(-3i16),
                Argument::Local(512),
            ];
            let results: Vec<u64> = loaded.run(Grid::new([64], [64]), 64, &arguments);
            for (i, result) in results.into_iter().enumerate() {
                let (x, y, memory) = (memory[i], memory[i + 64], &memory[..]);
                let expected = model(Lane {
                    i,
                    wave_lanes: wave_lanes(target),
                    x,
                    y,
                    p,
                    q,
                    memory,
                });
                assert!(
                    result == expected,
                    "{target}, lane {i}: {result:#x}, not {expected:#x}, from {body}"
                );
            }
        }
    }
}

#[test]
#[rustfmt::skip]
fn arithmetic() {
    check(&[
        ("add r, x, y", |l| l.x.wrapping_add(l.y)),
        ("add r, p, q", |l| l.p.wrapping_add(l.q)),
        ("sub r, x, p", |l| l.x.wrapping_sub(l.p)),
        ("sub r, 0x123456789a, x", |l| 0x123456789a_u64.wrapping_sub(l.x)),
        ("add r, x, minus", |l| l.x.wrapping_sub(3)),
        ("add r, x, y.lo", |l| l.x.wrapping_add(l.y & LOW)),
        ("sub r.lo, x.lo, 1000", |l| l.x.wrapping_sub(1000) & LOW),
        ("scalar t: u64 $ sub t, q, p $ add t, t, 0x1ffffffff $ mov r, t", |l| l.q.wrapping_sub(l.p).wrapping_add(0x1ffffffff)),
        ("mask c $ add_carry r.lo, c, x.lo, 12345 $ add_carry r.hi, c, p.hi, x.hi, c", |l| l.x.wrapping_add(l.p & !LOW | 12345)),
        ("sub_borrow r.lo, vcc, x.lo, y.lo $ sub_borrow r.hi, vcc, x.hi, p.hi, vcc", |l| l.x.wrapping_sub(l.p & !LOW | l.y & LOW)),
        ("vector f: f32 = 3 $ sub f, f, 0.25 $ mov r.lo, f", |_| 2.75f32.to_bits().into()),
        ("vector f: f64 = 0.1 $ add f, f, 0.7 $ mov r, f", |_| (0.1f64 + 0.7).to_bits()),
        ("shl r, x, i", |l| l.x << l.i),
        ("shr r, p, i", |l| l.p >> l.i),
        ("vector t: i64 $ shr t, x, 40 $ mov r, t", |l| (l.x as i64 >> 40) as u64),
        ("rotl r, x, 8", |l| l.x.rotate_left(8)),
        ("rotr x, x, 45 $ mov r, x", |l| l.x.rotate_right(45)),
        ("rotl r, x, 32", |l| l.x.rotate_left(32)),
        ("rotl r, x, i", |l| l.x.rotate_left(l.i as u32)),
        ("rotl r.lo, x.lo, i $ rotr r.hi, x.hi, two", |l| u64::from((l.x as u32).rotate_left(l.i as u32)) | u64::from(((l.x >> 32) as u32).rotate_right(2)) << 32),
        ("rotr p, p, two $ rotl p.lo, p.lo, 0 $ mov r, p", |l| l.p.rotate_right(2)),
    ]);
}

#[test]
#[rustfmt::skip]
fn conditions() {
    check(&[
        ("select r, x < y, x, y", |l| l.x.min(l.y)),
        ("select r, x.lo > 0x80000000 && !(i == 3 || two != 2), 1000, p", |l| if l.x & LOW > 1 << 31 && l.i != 3 { 1000 } else { l.p }),
        ("scalar t: u64 $ select t, p < q || minus < 0, 1000, 2000 $ mov r, t", |_| 1000),
        ("vector t: i32 = x.lo $ select r, t >= -5, 1, 2", |l| if l.x as i32 >= -5 { 1 } else { 2 }),
        ("vector n: f32 $ v_mov_b32 n, 0x7fc00000 $ select r.lo, n < 1.5, 1, 2 $ select r.hi, !(n >= 1.5), 1, 2", |_| 1 << 32 | 2),
        ("mask m = i < 10 $ if !m { $ mov r, 1 $ } else if i > 4 { $ mov r, 2 $ } else { $ mov r, 3 $ }", |l| [3, 2, 1][(l.i / 5).min(2)]),
        ("if any(lane_id == 31) && !all(lane_id < 31) && all(i < 64) { $ mov r, 7 $ }", |_| 7),
        ("s_add_u32 p.lo, p.lo, q.lo $ if scc { $ mov r, 7 $ }", |_| 7),
        ("while r < 0x100000000 { $ add r, r, 0x30000000 $ break if i == 5 $ }", |l| if l.i == 5 { 0x30000000 } else { 6 * 0x30000000 }),
    ]);
}

#[test]
#[rustfmt::skip]
fn indexed_registers() {
    check(&[
        ("vector t[4]: u64 = [1, 2, x, y] $ mov r, t[two]", |l| l.x),
        ("vector t[4]: u64 = 9 $ mov t[two + 1], p $ add r, t[3], t[2]", |l| l.p + 9),
        ("scalar t[6] = [10, 11, 12, 13, 14, 15] $ scalar u $ mov t[two], 1000 $ mov u, t[2 * two + 1] $ mov r, [u, t[2]]", |_| 1000 << 32 | 15),
        ("lds l[64] $ vector t[3] = [1, 2, x.lo] $ mov t[0], t[two] $ store l[i], t[0] $ load r.lo, l[i]", |l| l.x & LOW),
        ("lds l[64] $ s_mov_b32 m0, 0 $ store l[i], x.lo $ load r.lo, l[i]", |l| l.x & LOW),
    ]);
}

#[test]
#[rustfmt::skip]
fn global_memory() {
    check(&[
        ("load r, memory[3 * i + 1000]", |l| l.memory[3 * l.i + 1000]),
        ("load r, memory[5 * two - 1] glc", |l| l.memory[9]),
        ("load r, memory[minus + 10]", |l| l.memory[7]),
        ("vector k: i32 $ sub k, 0, i $ load r, memory[k + 100]", |l| l.memory[100 - l.i]),
        ("vector k: u64 = i $ load r, memory[6 * k]", |l| l.memory[6 * l.i]),
        ("load r, memory[byte(x, 5)]", |l| l.memory[(l.x >> 40 & 255) as usize]),
        ("vector o $ shl o, i, 3 $ load r, at(memory, o + 16)", |l| l.memory[l.i + 2]),
        ("vector t[11] $ load t, at(memory, 8 * i + 4072) $ mov r, t[9:10]", |l| l.bytes(8 * l.i + 4072 + 36, 8)),
        ("vector t[4]: *u64 $ address t[0], memory[i + 1] $ load t, t[0][2] $ mov r, t[3]", |l| l.memory[l.i + 6]),
        ("vector t: *u64 $ address t, memory[i + 9] $ load r, t[i - 2]", |l| l.memory[2 * l.i + 7]),
        ("scalar b: *i8 = memory $ scalar h: *u16 = memory $ load r.lo, b[i] $ load r.hi, h[i]", |l| l.bytes(l.i, 1) as i8 as u64 & LOW | l.bytes(2 * l.i, 2) << 32),
        ("scalar b: *u8 = output $ store b[8 * i + 1], 200 $ store b[8 * i], i $ fence $ load r, output[i]", |l| 200 << 8 | l.i as u64),
        ("scalar t[22] $ load t, memory[2000] $ mov r, t[20:21]", |l| l.memory[2010]),
        ("scalar t: u64 $ load t, memory[3 * two + 1] $ mov r, t", |l| l.memory[7]),
        ("table squares: u16 = [k * k for k in range(64)] $ load r.lo, squares[i]", |l| (l.i * l.i) as u64),
        ("table halves: f64 = [k / 2.0 for k in range(4)] $ load p, halves[two + 1] $ mov r, p", |_| 1.5f64.to_bits()),
    ]);
}

#[test]
#[rustfmt::skip]
fn lds_and_lanes() {
    check(&[
        ("lds pad[3]: u8 $ lds l[128]: u64 $ store l[2 * i], x $ store l[2 * i + 1], y $ barrier $ load r, l[byte(i, 0)]", |l| l.memory[l.i / 2 + l.i % 2 * 64]),
        ("lds l[64 * 3] $ store l[3 * i], x $ store l[3 * i + 2], 7 $ load r, l[3 * i + 1]", |l| l.x >> 32 | 7 << 32),
        ("lds l[64]: i16 $ store l[i], x.lo $ load r.lo, l[i] $ load r.hi, l[two]", |l| l.x as i16 as u64 & LOW | (l.memory[2] as i16 as u64) << 32),
        ("lds l[4] $ store l[0], 1 $ store shared[2 * i], x $ add r.lo, i, 1 $ load r, shared[2 * r.lo - 2]", |l| l.x),
        ("shuffle r, x, y.lo", |l| l.x_of(l.y as usize)),
        ("shuffle x, x, two $ mov r, x", |l| l.x_of(2)),
        ("shuffle_xor x, x, 3 $ shuffle_xor x, x, 20 $ shuffle_xor r, x, wave_size - 31", |l| l.x_of(l.i ^ 3 ^ 20 ^ 33)),
        ("mov r, lane_id", |l| (l.i % l.wave_lanes) as u64),
    ]);
}

#[test]
#[rustfmt::skip]
fn atomics() {
    macro_rules! both {
        ($($body:literal, $model:expr;)*) => {
            check(&[$(
                (concat!("let m = output $ store m[i], x $", $body, "$ load r, m[i] glc"), $model),
                (concat!("lds m[64]: u64 $ store m[i], x $", $body, "$ load r, m[i]"), $model),
            )*])
        };
    }
    both! {
        "atomic_add m[i], y", |l| l.x.wrapping_add(l.y);
        "atomic_sub r, m[i], 1000 $ atomic_xor m[i], r", |l| l.x.wrapping_sub(1000) ^ l.x;
        "atomic_and m[i], p $ atomic_or m[i], y", |l| l.x & l.p | l.y;
        "atomic_min m[i], y $ atomic_max m[i], q", |l| l.x.min(l.y).max(l.q);
        "atomic_swap r, m[i], y $ atomic_sub m[i], r", |l| l.y.wrapping_sub(l.x);
        "atomic_compare_swap r, m[i], y, 5 $ atomic_compare_swap r, m[i], r, y", |l| l.y;
        "atomic_add at(m, 8 * i + 4), 3", |l| l.x.wrapping_add(3 << 32);
    }
}

#[test]
fn ids_and_sizes_are_those_of_the_launch() {
    let source = "kernel ids(output: *u32) {
        vector n, row[8]
        v_mad_u32_u24 n, global_id.z, grid_size.y, global_id.y
        v_mad_u32_u24 n, n, grid_size.x, global_id.x
        mov row, [local_index, local_size.x, local_size.y, group_size.z, group_id.x, group_id.y, group_id.z, local_id.y]
        store output[8 * n], row
    }";
    for target in TARGETS {
        let rows: Vec<[u32; 8]> =
            Loaded::new(target, source).run(Grid::new([10, 7, 4], [4, 5, 3]), 280, &[]);
        for (n, row) in (0..).zip(rows) {
            let [x, y, z] = [n % 10, n / 10 % 7, n / 70];
            let (width, height) = (if x < 8 { 4 } else { 2 }, if y < 5 { 5 } else { 2 });
            let index = x % 4 + width * (y % 5 + height * (z % 3));
            assert_eq!(
                row,
                [index, width, height, 3, x / 4, y / 5, z / 3, y % 5],
                "{target}"
            );
        }
    }
}

#[test]
fn accumulators_are_allocated_and_counted() {
    // Four lanes make a block, in which row i of lane j gains lane i's A times lane j's B.
    let source = "kernel outer(output: *f32) {
        vector a, row[4]: f32
        accumulator sum[4], copy[4]: f32 = 100.0
        v_cvt_f32_u32 a, local_id.x
        v_accvgpr_write_b32 a0, a
        v_mfma_f32_4x4x1f32 sum, a, a, sum
        mov copy, sum
        mov row, copy
        mov row[0], a0
        store output[4 * local_id.x], row
    }";
    for target in ["gfx908", "gfx90a", "gfx942", "gfx950"] {
        let rows: Vec<[f32; 4]> = Loaded::new(target, source).run(Grid::new([64], [64]), 64, &[]);
        for (lane, row) in rows.into_iter().enumerate() {
            let element = |i: usize| (100 + (lane / 4 * 4 + i) * lane) as f32;
            assert_eq!(
                row,
                [lane as f32, element(1), element(2), element(3)],
                "{target}"
            );
        }
    }
}

/// Uniform and divergent arms take turns, and every seventh leaves the loop.
#[test]
fn a_chain_of_300_arms_chooses_the_first_that_holds() {
    let arm = |n: u32| {
        let test = if n % 3 == 1 {
            format!("group_id.x == {}", n + 4)
        } else {
            format!("global_id.x <= {n}")
        };
        let end = if n.is_multiple_of(7) { "break\n" } else { "" };
        format!("}} else if {test} {{\nmov x, {n}\n{end}")
    };
    let source = format!(
        "kernel test(output: *u32) {{
            vector x = -1
            loop {{
                if group_id.x == 4 {{
                    mov x, 500
                {} }} else {{
                    mov x, 600
                }}
                add x, x, 1000
                break
            }}
            store output[global_id.x], x
        }}",
        String::from_iter((0..300).map(arm))
    );
    let expected = (0..448).map(|id| {
        let holds = |&n: &u32| {
            if n % 3 == 1 {
                id / 64 == n + 4
            } else {
                id <= n
            }
        };
        match (0..300).find(holds) {
            _ if id / 64 == 4 => 1500,
            Some(n) if n % 7 == 0 => n,
            chosen => 1000 + chosen.unwrap_or(600),
        }
    });
    for target in ["gfx803", "gfx1100"] {
        let results: Vec<u32> = Loaded::new(target, &source).run(Grid::new([448], [64]), 448, &[]);
        assert_eq!(results, Vec::from_iter(expected.clone()), "{target}");
    }
}
