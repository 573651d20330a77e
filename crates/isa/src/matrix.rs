//! The shapes of matrix instructions.

use crate::{Features, Generation, Op, OpClass, Target, Traits, Type};

/// What a matrix holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F64,
    F32,
    /// An f32 of which only ten bits of fraction count.
    Xf32,
    F16,
    Bf16,
    /// Four bits of exponent.
    Fp8,
    /// Five bits of exponent.
    Bf8,
    /// Two bits of exponent.
    Fp6,
    /// Three bits of exponent.
    Bf6,
    Fp4,
    I32,
    I8,
    /// Signed if its source's `neg_lo` bit is set.
    Iu8,
    Iu4,
    /// One of [`Element::CHOICES`], as `cbsz` says for A and `blgp` for B.
    Chosen,
}

impl Element {
    pub const CHOICES: [Self; 5] = [Self::Fp8, Self::Bf8, Self::Fp6, Self::Bf6, Self::Fp4];

    pub fn bits(self) -> u32 {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 | Self::I32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Fp8 | Self::Bf8 | Self::I8 | Self::Iu8 | Self::Chosen => 8,
            Self::Fp6 | Self::Bf6 => 6,
            Self::Fp4 | Self::Iu4 => 4,
        }
    }
}

/// D = A × B + C for each of several blocks, where A is `size` by `depth` and D is square.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub size: u32,
    pub depth: u32,
    pub blocks: u32,
    pub a: Element,
    pub b: Element,
    pub result: Element,
    /// A holds two of every four elements, the third source says which, and C is D.
    pub is_sparse: bool,
}

/// Which lanes hold which elements of a [`Matrix`]'s first block.
///
/// A lane has `items` terms of one row of A, and of one column of B. The next `items` terms are in the next
/// of `groups` runs of lanes. In C and D, a lane has the column that is its number modulo the size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixLayout {
    pub items: u32,
    pub groups: u32,
    /// What each bit of `lane / size` adds to D's row. A lane's registers take the rows that are left.
    pub run_rows: [u8; 2],
}

impl Op {
    pub fn matrix(self) -> Option<Matrix> {
        let OpClass::Product {
            size,
            depth,
            blocks,
            result,
            factors: [a, b],
        } = self.class()
        else {
            return None;
        };
        Some(Matrix {
            size: size.into(),
            depth: depth.into(),
            blocks: blocks.into(),
            a,
            b,
            result,
            is_sparse: self.is(Traits::READS_DST),
        })
    }
}

impl Matrix {
    /// Whether each run of 16 lanes holds all of A and B, and each result has a whole register.
    pub fn is_replicated(target: Target) -> bool {
        target.generation() == Generation::Gfx11
    }

    pub fn layout(self, target: Target) -> MatrixLayout {
        let (lanes, stride) = (target.wave_lanes, self.size * self.blocks);
        let depth = self.depth >> u8::from(self.is_sparse);
        let is_replicated = Self::is_replicated(target);
        let items = match is_replicated {
            true => depth,
            // Where that would not fill a register, fewer lanes hold the matrix.
            false if target.has(Features::RDNA) => (depth * stride / lanes).max(32 / self.a.bits()),
            false => depth * stride / lanes,
        };
        let mut run_rows = match self.size {
            _ if is_replicated || self.result == Element::F64 => [1, 2],
            _ if target.has(Features::RDNA) => [8, 4],
            4 => [0, 0],
            _ => [4, 8],
        };
        if lanes / self.size == 2 {
            run_rows[1] = 0;
        }
        MatrixLayout {
            items,
            groups: depth / items,
            run_rows,
        }
    }

    /// Decides what a constant means as C.
    pub fn result_type(self) -> Type {
        match self.result {
            Element::F64 => Type::F64,
            Element::F32 => Type::F32,
            Element::F16 => Type::F16,
            Element::Bf16 => Type::Bf16,
            _ => Type::B32,
        }
    }

    /// How many registers A, B and D take.
    pub fn dwords(self, target: Target) -> [u8; 3] {
        let (source_lanes, result_bits) = match Self::is_replicated(target) {
            true => (16, 32),
            false => (target.wave_lanes, self.result.bits()),
        };
        let dwords = |columns: u32, bits: u32, lanes: u32| {
            (self.blocks * self.size * columns * bits).div_ceil(32 * lanes) as u8
        };
        [
            dwords(
                self.depth >> u8::from(self.is_sparse),
                self.a.bits(),
                source_lanes,
            ),
            dwords(self.depth, self.b.bits(), source_lanes),
            dwords(self.size, result_bits, target.wave_lanes),
        ]
    }
}
