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
pub(super) struct Place {
    pub is_in_wave: bool,
    pub offset: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    product: Product,
    vectors: Vectors,
    /// The items of A, of B, and the choices.
    factors: [Place; MAX_SOURCES],
    /// Where each row of C starts, and each row of D.
    addends: [Place; MAX_SIZE],
    sums: [Place; MAX_SIZE],
}

impl Job {
    pub fn new(product: Product, vectors: Vectors, sources: &[Place], result: Place) -> Self {
        let ([a, b, c, _], size) = (product.arguments(), usize::from(product.size));
        let mut job = Self {
            product,
            vectors,
            factors: [Place::default(); _],
            addends: [Place::default(); _],
            sums: [Place::default(); _],
        };
        let factors = [&sources[..a + b], &sources[a + b + c..]].concat();
        job.factors[..factors.len()].copy_from_slice(&factors);
        let further = |place: Place, bytes: usize| Place {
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
            match self.vectors {
                Vectors::Avx512 => self.on_avx512(bases),
                Vectors::Avx2 => self.on_avx2(bases),
            }
        }
    }

    #[target_feature(enable = "avx512f")]
    unsafe fn on_avx512(&self, bases: [*mut u8; 2]) {
        let fma = |a, b: __m512, mut sum: __m512| {
            // SAFETY: it only computes. An intrinsic could swap the factors, and so pick another NaN.
            unsafe {
                asm!("vfmadd231ps {}, {}, {}", inout(zmm_reg) sum, in(zmm_reg) _mm512_set1_ps(a), in(zmm_reg) b, options(pure, nomem, nostack))
            };
            sum
        };
        // SAFETY: as for `run`.
        unsafe { self.by_tile::<__m512, 16, 1>(bases, fma) }
    }

    #[target_feature(enable = "avx2,fma")]
    unsafe fn on_avx2(&self, bases: [*mut u8; 2]) {
        let fma = |a, b: __m256, mut sum: __m256| {
            // SAFETY: as for AVX-512.
            unsafe {
                asm!("vfmadd231ps {}, {}, {}", inout(ymm_reg) sum, in(ymm_reg) _mm256_set1_ps(a), in(ymm_reg) b, options(pure, nomem, nostack))
            };
            sum
        };
        // SAFETY: as for `run`.
        unsafe { self.by_tile::<__m256, 4, 2>(bases, fma) }
    }

    /// A tile has `ROWS` rows of `WIDE` vectors, which make 16 columns.
    #[inline(always)]
    unsafe fn by_tile<V: Copy, const ROWS: usize, const WIDE: usize>(
        &self,
        bases: [*mut u8; 2],
        fma: impl Fn(f32, V, V) -> V,
    ) {
        let Product {
            size,
            items,
            groups,
            stride,
            first_lane,
            is_sparse,
            ..
        } = self.product;
        let [size, items, groups, stride, first_lane] =
            [size, items, groups, stride, first_lane].map(usize::from);
        let at = |place: Place, lane: usize| {
            bases[usize::from(place.is_in_wave)].wrapping_add(place.offset as usize + 4 * lane)
        };
        let (a, rest) = self.factors.split_at(items);
        let (b, choices) = rest.split_at(items << u8::from(is_sparse));
        for (top, left) in (0..size)
            .step_by(ROWS)
            .flat_map(|top| (0..size).step_by(16).map(move |left| (top, left)))
        {
            // SAFETY: each access is within a row, since a product names no lane past the last.
            unsafe {
                let load = |place, lane| at(place, lane).cast::<[V; WIDE]>().read_unaligned();
                let mut tile: [[V; WIDE]; ROWS] =
                    std::array::from_fn(|row| load(self.addends[top + row], left));
                for first in (0..groups).map(|group| first_lane + group * stride) {
                    for item in 0..items {
                        let column = at(a[item], first + top).cast::<f32>();
                        let mut add = |row: usize, factors: [V; WIDE]| {
                            for (sum, factor) in tile[row].iter_mut().zip(factors) {
                                *sum = fma(*column.add(row), factor, *sum);
                            }
                        };
                        if is_sparse {
                            let chosen = at(choices[item], first + top).cast::<u32>();
                            let choice = |row| item / 2 * 4 + *chosen.add(row) as usize % 4;
                            (0..ROWS).for_each(|row| add(row, load(b[choice(row)], first + left)));
                        } else {
                            let factors = load(b[item], first + left);
                            (0..ROWS).for_each(|row| add(row, factors));
                        }
                    }
                }
                for (row, sums) in tile.into_iter().enumerate() {
                    at(self.sums[top + row], left)
                        .cast::<[V; WIDE]>()
                        .write_unaligned(sums);
                }
            }
        }
    }
}
