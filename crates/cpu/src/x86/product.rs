//! The routine behind [`Product`]. It keeps a tile of D in registers while it runs through the terms.

use super::frame::{Frame, ROW};
use crate::Vectors;
use crate::wave::Wave;
use std::arch::asm;
use std::arch::x86_64::{__m256, __m512, _mm256_set1_ps, _mm512_set1_ps};
use wavesmith_ir::Product;

const MAX_SIZE: usize = 32;
/// A, B, C and the choices of the largest product.
const MAX_SOURCES: usize = 80;

/// A row of the wave or of the frame.
#[derive(Clone, Copy, Default)]
pub(super) struct RowHome {
    pub is_in_wave: bool,
    pub offset: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    product: Product,
    vectors: Vectors,
    /// The items of A, of B, and the choices.
    factors: [RowHome; MAX_SOURCES],
    /// Where each row of C starts, and each row of D.
    addends: [RowHome; MAX_SIZE],
    sums: [RowHome; MAX_SIZE],
}

impl Job {
    pub fn new(product: Product, vectors: Vectors, sources: &[RowHome], result: RowHome) -> Self {
        let ([a, b, c, _], size) = (product.arguments(), usize::from(product.size));
        let mut job = Self {
            product,
            vectors,
            factors: [RowHome::default(); _],
            addends: [RowHome::default(); _],
            sums: [RowHome::default(); _],
        };
        let factors = [&sources[..a + b], &sources[a + b + c..]].concat();
        job.factors[..factors.len()].copy_from_slice(&factors);
        let further = |place: RowHome, bytes: usize| RowHome {
            offset: place.offset + bytes as u32,
            ..place
        };
        for (register, run) in (0..size).map(|index| (index % c, index / c)) {
            let (row, start) = (product.row(register, run), 4 * size * run);
            job.addends[row] = further(sources[a + b + register], start);
            job.sums[row] = further(result, ROW * register + start);
        }
        job
    }

    /// # Safety
    /// The processor has the job's vectors, and its places are initialised rows.
    pub unsafe fn run(&self, wave: &mut Wave, frame: &mut Frame) {
        let bases = [
            std::ptr::from_mut(frame).cast(),
            std::ptr::from_mut(wave).cast(),
        ];
        // SAFETY: the caller vouches for it.
        unsafe {
            match (self.vectors, self.product.size, self.product.is_sparse) {
                (Vectors::Avx512, 16, false) => on_avx512::<16, 1, false>(self, bases),
                (Vectors::Avx512, 16, true) => on_avx512::<16, 1, true>(self, bases),
                (Vectors::Avx512, _, false) => on_avx512::<8, 2, false>(self, bases),
                (Vectors::Avx512, _, true) => on_avx512::<8, 2, true>(self, bases),
                (Vectors::Avx2, _, false) => on_avx2::<4, 2, false>(self, bases),
                (Vectors::Avx2, _, true) => on_avx2::<4, 2, true>(self, bases),
            }
        }
    }
}

/// A function whose tiles have `ROWS` rows of `WIDE` vectors. Inline assembly needs the processor's
/// features on the function that holds it, so this cannot be generic.
macro_rules! by_tile {
    ($name:ident, $features:literal, $vector:ty, $class:ident, $splat:ident) => {
        /// # Safety
        /// As for [`Job::run`].
        #[target_feature(enable = $features)]
        unsafe fn $name<const ROWS: usize, const WIDE: usize, const SPARSE: bool>(job: &Job, bases: [*mut u8; 2]) {
            let Product { size, items, groups, stride, first_lane, .. } = job.product;
            let [size, items, groups, stride, first_lane] = [size, items, groups, stride, first_lane].map(usize::from);
            let at = |place: RowHome, lane: usize| {
                bases[usize::from(place.is_in_wave)].wrapping_add(place.offset as usize + 4 * lane)
            };
            let (a, rest) = job.factors.split_at(items);
            let (b, choices) = rest.split_at(items << u8::from(SPARSE));
            let width = WIDE * size_of::<$vector>() / 4;
            for index in 0..size / ROWS * (size / width) {
                let (top, left) = (index * ROWS % size, index * ROWS / size * width);
                // SAFETY: each access is within a row, since a product names no lane past the last.
                // The assembly only computes: an intrinsic could swap the factors, and so pick
                // another NaN.
                unsafe {
                    let load = |place, lane| at(place, lane).cast::<[$vector; WIDE]>().read();
                    let mut tile = [[$splat(0.0); WIDE]; ROWS];
                    for (sums, &place) in tile.iter_mut().zip(&job.addends[top..top + ROWS]) {
                        *sums = load(place, left);
                    }
                    for group in 0..groups {
                        let first = first_lane + group * stride;
                        for item in 0..items {
                            let column = at(a[item], first + top).cast::<f32>();
                            let mut factors = load(b[item], first + left);
                            for (row, sums) in tile.iter_mut().enumerate() {
                                if SPARSE {
                                    let choice = at(choices[item], first + top + row).cast::<u32>().read();
                                    factors = load(b[item / 2 * 4 + choice as usize % 4], first + left);
                                }
                                let own = $splat(column.add(row).read());
                                for (sum, factor) in sums.iter_mut().zip(factors) {
                                    asm!(
                                        "vfmadd231ps {}, {}, {}", inout($class) *sum, in($class) own, in($class) factor,
                                        options(pure, nomem, nostack),
                                    );
                                }
                            }
                        }
                    }
                    for (sums, &place) in tile.iter().zip(&job.sums[top..top + ROWS]) {
                        at(place, left).cast::<[$vector; WIDE]>().write(*sums);
                    }
                }
            }
        }
    };
}

by_tile!(on_avx512, "avx512f", __m512, zmm_reg, _mm512_set1_ps);
by_tile!(on_avx2, "avx2,fma", __m256, ymm_reg, _mm256_set1_ps);
