//! Each does the operations of the OpenCL C kernel of its name, in an order that gives the same bits.
//! `N` is how many independent vectors, or work-items, go side by side to hide latency.

use crate::vector::{F32s, F64s, LANES, Mask, U32s};
use crate::{Inputs, Piece};
use std::array::from_fn;

pub type Form = fn(&Inputs, &mut Piece);

/// The ways to write a kernel. Which is fastest depends on the processor, so all are timed.
pub fn forms(kernel: &str) -> Option<&'static [Form]> {
    Some(match kernel {
        "divergent_loop" => &[divergent_loop::<2>, divergent_loop::<4>],
        "f64_chains" => &[f64_chains::<4>, f64_chains::<8>],
        "gathers" => &[vector_gathers::<4>, scalar_gathers::<64>],
        "integer_alu" => &[integer_alu::<4>, integer_alu::<8>],
        "lds_tables" => &[vector_tables, scalar_tables::<1>, scalar_tables::<2>],
        "lds_tiles" => &[lds_tiles::<2>, lds_tiles::<4>],
        "reduction" => &[reduction],
        "streaming" => &[streaming],
        _ => return None,
    })
}

fn divergent_loop<const N: usize>(inputs: &Inputs, piece: &mut Piece) {
    let (step, limit) = (inputs.value::<f32>(1), inputs.value::<u32>(2));
    let [zero, two, four] = [0.0, 2.0, 4.0].map(F32s::splat);
    for (first, out) in piece.chunks::<u32>(N * LANES) {
        let (row, column) = (first / inputs.width, first % inputs.width);
        let cy = F32s::splat(row as f32 * step - 1.5);
        let cx: [_; N] = from_fn(|n| {
            U32s::counting_from(column + n * LANES).to_float() * F32s::splat(step) - two
        });
        let (mut x, mut y) = ([zero; N], [zero; N]);
        let (mut inside, mut steps) = ([Mask::all(); N], [U32s::splat(0); N]);
        for _ in 0..limit {
            for n in 0..N {
                let (xx, yy) = (x[n] * x[n], y[n] * y[n]);
                inside[n] = inside[n].and_at_most(xx + yy, four);
                steps[n] = steps[n].increment_where(inside[n]);
                (x[n], y[n]) = (xx - yy + cx[n], two * x[n] * y[n] + cy);
            }
            if inside.into_iter().fold(inside[0], Mask::or).is_empty() {
                break;
            }
        }
        (0..N).for_each(|n| steps[n].store(&mut out[n * LANES..]));
    }
}

fn f64_chains<const N: usize>(inputs: &Inputs, piece: &mut Piece) {
    const DOUBLES: usize = LANES / 2;
    let (angles, dt, steps) = (inputs.buffer(1), inputs.value::<f64>(2), inputs.value(3));
    let [forward, backward, cubic, one] = [dt, -dt, -1.0 / 6.0, 1.0].map(F64s::splat);
    for (first, out) in piece.chunks::<f64>(N * DOUBLES) {
        let mut angle: [_; N] = from_fn(|n| F64s::load(&angles[first + n * DOUBLES..]));
        let mut speed = [F64s::splat(0.0); N];
        for _ in 0u32..steps {
            for n in 0..N {
                let sine = angle[n] * (angle[n] * angle[n]).mul_add(cubic, one);
                speed[n] = backward.mul_add(sine, speed[n]);
                angle[n] = forward.mul_add(speed[n], angle[n]);
            }
        }
        (0..N).for_each(|n| (angle[n] + speed[n]).store(&mut out[n * DOUBLES..]));
    }
}

fn vector_gathers<const N: usize>(inputs: &Inputs, piece: &mut Piece) {
    let (table, mask, hops) = (inputs.buffer(1), inputs.value(2), inputs.value(3));
    for (first, out) in piece.chunks::<u32>(N * LANES) {
        let mut at: [_; N] = from_fn(|n| U32s::counting_from(first + n * LANES));
        let mut sum = [U32s::splat(0); N];
        for hop in 0..hops {
            for n in 0..N {
                at[n] = (at[n] + U32s::splat(hop)).look_up(table, mask);
                sum[n] = sum[n] + at[n];
            }
        }
        (0..N).for_each(|n| sum[n].store(&mut out[n * LANES..]));
    }
}

fn scalar_gathers<const N: usize>(inputs: &Inputs, piece: &mut Piece) {
    let (mask, hops) = (inputs.value::<u32>(2), inputs.value(3));
    let table = &inputs.buffer::<u32>(1)[..=mask as usize];
    for (first, out) in piece.chunks::<u32>(N) {
        let (mut at, mut sum) = (from_fn(|n| (first + n) as u32), [0u32; N]);
        for hop in 0..hops {
            let next = |at: u32| table[(at.wrapping_add(hop) & mask) as usize];
            at = <[u32; N]>::map(at, next);
            sum = from_fn(|n| sum[n].wrapping_add(at[n]));
        }
        out.copy_from_slice(&sum);
    }
}

fn integer_alu<const N: usize>(inputs: &Inputs, piece: &mut Piece) {
    let (seeds, rounds) = (inputs.buffer(1), inputs.value(2));
    let [golden, factor] = [0x9e37_79b9, 0x85eb_ca6b].map(U32s::splat);
    for (first, out) in piece.chunks::<u32>(N * LANES) {
        let mut a: [_; N] = from_fn(|n| U32s::load(&seeds[first + n * LANES..]));
        let mut b: [_; N] = from_fn(|n| U32s::counting_from(first + n * LANES) * golden);
        for round in 0..rounds {
            for n in 0..N {
                a[n] = (a[n] ^ a[n].shift_right(15)) * factor + b[n];
                b[n] = (b[n].rotate_left(13) ^ a[n]) + U32s::splat(round);
            }
        }
        (0..N).for_each(|n| (a[n] ^ b[n]).store(&mut out[n * LANES..]));
    }
}

fn vector_tables(inputs: &Inputs, piece: &mut Piece) {
    let (blocks, rounds) = (inputs.buffer::<u32>(1), inputs.value(3));
    let tables = &inputs.buffer::<[u32; 256]>(2)[..4];
    for (first, out) in piece.chunks::<u32>(4 * LANES) {
        let blocks = &blocks[first..][..4 * LANES];
        let mut state: [_; 4] = from_fn(|word| U32s::from_fn(|lane| blocks[4 * lane + word]));
        for round in 0..rounds {
            let mut next = [U32s::splat(round); 4];
            for (byte, table) in tables.iter().enumerate() {
                for word in 0..4 {
                    let index = state[(word + byte) % 4].shift_right(8 * byte as u32);
                    next[word] = next[word] ^ index.look_up(table, 255);
                }
            }
            state = next;
        }
        let words = state.map(U32s::lanes);
        (0..4 * LANES).for_each(|at| out[at] = words[at % 4][at / 4]);
    }
}

fn scalar_tables<const N: usize>(inputs: &Inputs, piece: &mut Piece) {
    let (blocks, rounds) = (inputs.buffer::<[u32; 4]>(1), inputs.value(3));
    let tables = &inputs.buffer::<[u32; 256]>(2)[..4];
    for (first, out) in piece.chunks::<[u32; 4]>(N) {
        let mut states: [_; N] = from_fn(|n| blocks[first + n]);
        for round in 0..rounds {
            for state in &mut states {
                let mut next = [round; 4];
                for (byte, table) in tables.iter().enumerate() {
                    for word in 0..4 {
                        next[word] ^=
                            table[(state[(word + byte) % 4] >> (8 * byte)) as usize & 255];
                    }
                }
                *state = next;
            }
        }
        out.copy_from_slice(&states);
    }
}

/// The tiles are in registers, and a panel of `b` is copied together, as the kernel does in LDS.
fn lds_tiles<const N: usize>(inputs: &Inputs, piece: &mut Piece) {
    const ROWS: usize = 4;
    let (a, b) = (inputs.buffer::<f32>(1), inputs.buffer::<f32>(2));
    let size = inputs.value::<u32>(3) as usize;
    let mut panel = Vec::<[F32s; N]>::with_capacity(size);
    for column in (0..size).step_by(N * LANES) {
        panel.clear();
        let rows = b.chunks_exact(size);
        panel.extend(rows.map(|row| from_fn(|n| F32s::load(&row[column + n * LANES..]))));
        for (first, out) in piece.chunks::<f32>(ROWS * size) {
            let a: [_; ROWS] = from_fn(|row| &a[first + row * size..][..size]);
            let mut sums = [[F32s::splat(0.0); N]; ROWS];
            for (k, b) in panel[..size].iter().enumerate() {
                for (a, sums) in a.iter().zip(&mut sums) {
                    let a = F32s::splat(a[k]);
                    (0..N).for_each(|n| sums[n] = a.mul_add(b[n], sums[n]));
                }
            }
            for (out, sums) in out.chunks_exact_mut(size).zip(sums) {
                (0..N).for_each(|n| sums[n].store(&mut out[column + n * LANES..]));
            }
        }
    }
}

fn reduction(inputs: &Inputs, piece: &mut Piece) {
    fn tree<T: Copy + std::ops::Add<Output = T>, const N: usize>(mut partial: [T; N]) -> T {
        for level in (0..N.ilog2()).rev() {
            for id in 0..1 << level {
                partial[id] = partial[id] + partial[id + (1 << level)];
            }
        }
        partial[0]
    }
    let groups = inputs.buffer::<[f32; 256]>(1);
    for (group, out) in piece.chunks::<f32>(1) {
        let vectors: [_; 256 / LANES] = from_fn(|n| F32s::load(&groups[group][n * LANES..]));
        let mut lanes = [0.0; LANES];
        tree(vectors).store(&mut lanes);
        out[0] = tree(lanes);
    }
}

fn streaming(inputs: &Inputs, piece: &mut Piece) {
    let (x, y) = (inputs.buffer(1), inputs.buffer(2));
    let (a, count) = (F32s::splat(inputs.value(3)), inputs.value::<u32>(4));
    let chunks = piece.chunks::<f32>(LANES);
    for (first, out) in chunks.take_while(|(first, _)| *first < count as usize) {
        (a * F32s::load(&x[first..]) + F32s::load(&y[first..])).store(out);
    }
}
