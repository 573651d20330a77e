//! The shapes of matrix instructions. Their mnemonics are regular, so they are read from the name.

use crate::{Generation, Op, Target, Traits, Type};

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

    /// By the word for it in a mnemonic.
    pub fn named(word: &str) -> Option<Self> {
        Some(match word {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "fp8" => Self::Fp8,
            "bf8" => Self::Bf8,
            "fp6" => Self::Fp6,
            "bf6" => Self::Bf6,
            "fp4" => Self::Fp4,
            "i32" => Self::I32,
            "i8" => Self::I8,
            "iu8" => Self::Iu8,
            "iu4" => Self::Iu4,
            "f8f6f4" => Self::Chosen,
            _ => return None,
        })
    }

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

impl Op {
    pub fn matrix(self) -> Option<Matrix> {
        if !self.is(Traits::MATRIX) {
            return None;
        }
        let words = || self.name().split('_');
        let mut elements = words().filter_map(Element::named);
        let (result, a) = (elements.next()?, elements.next()?);
        let mut sides = words()
            .find(|word| word.matches('x').count() == 2)?
            .split('x');
        let blocks = words().find_map(|word| word.strip_suffix('b')?.parse().ok());
        Some(Matrix {
            size: sides.next()?.parse().ok()?,
            depth: sides.nth(1)?.parse().ok()?,
            blocks: blocks.unwrap_or(1),
            a,
            b: elements.next().unwrap_or(a),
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
