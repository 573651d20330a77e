//! Vectors as wide as the build allows: AVX-512 if it is enabled, and else AVX2 with FMA.

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitXor, Mul, Sub};

/// Of 32 bits each.
pub const LANES: usize = size_of::<U32s>() / 4;

macro_rules! by_width {
    ($avx2:ty, $avx512:ty) => {
        cfg_select! { target_feature = "avx512f" => { $avx512 } _ => { $avx2 } }
    };
}

macro_rules! intrinsic {
    ($avx2:expr, $avx512:expr) => {
        // SAFETY: `main` goes on only in a build for one of the two sets, and callers that pass a
        // pointer have checked its range.
        unsafe {
            cfg_select! { target_feature = "avx512f" => { $avx512 } _ => { $avx2 } }
        }
    };
}

macro_rules! vector {
    ($name:ident($raw:ty) of $element:ty; $($operator:ident $method:ident $avx2:ident $avx512:ident;)*) => {
        #[derive(Clone, Copy)]
        pub struct $name($raw);

        impl $name {
            const COUNT: usize = size_of::<Self>() / size_of::<$element>();

            pub fn splat(value: $element) -> Self {
                Self::load(&[value; Self::COUNT])
            }

            pub fn load(from: &[$element]) -> Self {
                // SAFETY: the slice has the vector's size, and any bits are a vector.
                unsafe { from[..Self::COUNT].as_ptr().cast::<Self>().read_unaligned() }
            }

            pub fn store(self, to: &mut [$element]) {
                // SAFETY: the slice has the vector's size, and any bits are a number.
                unsafe { to[..Self::COUNT].as_mut_ptr().cast::<Self>().write_unaligned(self) }
            }
        }

        $(impl $operator for $name {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Self(intrinsic!($avx2(self.0, other.0), $avx512(self.0, other.0)))
            }
        })*
    };
}

vector! { U32s(by_width!(__m256i, __m512i)) of u32;
    Add add _mm256_add_epi32 _mm512_add_epi32;
    Mul mul _mm256_mullo_epi32 _mm512_mullo_epi32;
    BitAnd bitand _mm256_and_si256 _mm512_and_si512;
    BitXor bitxor _mm256_xor_si256 _mm512_xor_si512;
}

vector! { F32s(by_width!(__m256, __m512)) of f32;
    Add add _mm256_add_ps _mm512_add_ps;
    Sub sub _mm256_sub_ps _mm512_sub_ps;
    Mul mul _mm256_mul_ps _mm512_mul_ps;
}

vector! { F64s(by_width!(__m256d, __m512d)) of f64;
    Add add _mm256_add_pd _mm512_add_pd;
    Mul mul _mm256_mul_pd _mm512_mul_pd;
}

impl U32s {
    pub fn from_fn(lane: impl FnMut(usize) -> u32) -> Self {
        Self::load(&std::array::from_fn::<_, LANES, _>(lane))
    }

    pub fn counting_from(first: usize) -> Self {
        Self::splat(first as u32) + Self::from_fn(|lane| lane as u32)
    }

    pub fn lanes(self) -> [u32; LANES] {
        let mut lanes = [0; LANES];
        self.store(&mut lanes);
        lanes
    }

    pub fn shift_right(self, bits: u32) -> Self {
        let bits = Self::splat(bits).0;
        Self(intrinsic!(
            _mm256_srlv_epi32(self.0, bits),
            _mm512_srlv_epi32(self.0, bits)
        ))
    }

    pub fn rotate_left(self, bits: u32) -> Self {
        let left = Self::splat(bits).0;
        Self(intrinsic!(
            _mm256_or_si256(
                _mm256_sllv_epi32(self.0, left),
                self.shift_right(32 - bits).0
            ),
            _mm512_rolv_epi32(self.0, left)
        ))
    }

    /// For values below 2^31.
    pub fn to_float(self) -> F32s {
        F32s(intrinsic!(
            _mm256_cvtepi32_ps(self.0),
            _mm512_cvtepi32_ps(self.0)
        ))
    }

    /// `table[self & mask]`.
    pub fn look_up(self, table: &[u32], mask: u32) -> Self {
        assert!((mask as usize) < table.len().min(1 << 31));
        let (table, index) = (table.as_ptr().cast(), (self & Self::splat(mask)).0);
        Self(intrinsic!(
            _mm256_i32gather_epi32::<4>(table, index),
            _mm512_i32gather_epi32::<4>(index, table)
        ))
    }

    pub fn increment_where(self, mask: Mask) -> Self {
        Self(intrinsic!(
            _mm256_sub_epi32(self.0, _mm256_castps_si256(mask.0)),
            _mm512_mask_add_epi32(self.0, mask.0, self.0, _mm512_set1_epi32(1))
        ))
    }
}

impl F32s {
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(intrinsic!(
            _mm256_fmadd_ps(self.0, factor.0, addend.0),
            _mm512_fmadd_ps(self.0, factor.0, addend.0)
        ))
    }
}

impl F64s {
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(intrinsic!(
            _mm256_fmadd_pd(self.0, factor.0, addend.0),
            _mm512_fmadd_pd(self.0, factor.0, addend.0)
        ))
    }
}

/// A condition for each of the 32-bit lanes.
#[derive(Clone, Copy)]
pub struct Mask(by_width!(__m256, __mmask16));

impl Mask {
    pub fn all() -> Self {
        Self(cfg_select! {
            target_feature = "avx512f" => { !0 }
            _ => { F32s::splat(f32::from_bits(!0)).0 }
        })
    }

    pub fn and_at_most(self, value: F32s, limit: F32s) -> Self {
        Self(intrinsic!(
            _mm256_and_ps(self.0, _mm256_cmp_ps::<_CMP_LE_OQ>(value.0, limit.0)),
            _mm512_mask_cmp_ps_mask::<_CMP_LE_OQ>(self.0, value.0, limit.0)
        ))
    }

    pub fn or(self, other: Self) -> Self {
        Self(intrinsic!(
            _mm256_or_ps(self.0, other.0),
            _kor_mask16(self.0, other.0)
        ))
    }

    pub fn is_empty(self) -> bool {
        intrinsic!(_mm256_movemask_ps(self.0), _cvtmask16_u32(self.0)) == 0
    }
}
