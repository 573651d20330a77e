//! Samplers, their descriptors, and the texels that they choose.

use super::descriptor::put;
use fastrand::Rng;
use wavesmith_isa::{Generation, Target};

/// Follows from the seed in `s13`. Both levels of detail and the bias are in steps of a quarter.
#[derive(Clone, Copy)]
pub struct Sampler {
    modes: [u32; 3],
    pub is_normalized: bool,
    truncates: bool,
    /// Where the image is magnified, and where it is not.
    pub is_linear: [bool; 2],
    pub level_filter: u32,
    pub comparison: u32,
    pub is_white: bool,
    pub bias: i32,
    pub most: u32,
}

impl Sampler {
    /// One that `ignores_detail` gives the same result at any level of detail.
    pub fn new(seed: u32, ignores_detail: bool) -> Self {
        let rng = &mut Rng::with_seed(seed.into());
        let magnifies = rng.u8(..3) > 0;
        Self {
            modes: [(); 3].map(|()| rng.u32(..8)),
            is_normalized: rng.bool(),
            truncates: rng.bool(),
            is_linear: [magnifies, magnifies ^ (!ignores_detail && rng.u8(..4) == 0)],
            level_filter: if ignores_detail { 0 } else { rng.u32(..3) },
            comparison: rng.u32(..8),
            is_white: rng.bool(),
            bias: rng.i32(-1..=1),
            most: rng.u32(3..8),
        }
    }

    pub fn descriptor(self, target: Target) -> [u32; 4] {
        let mut d = [0; 4];
        (0..3).for_each(|axis| put(&mut d, 3 * axis, self.modes[axis]));
        put(
            &mut d,
            12,
            self.comparison | u32::from(!self.is_normalized) << 3,
        );
        put(&mut d, 27, self.truncates);
        put(
            &mut d,
            44 + usize::from(target.generation() == Generation::Gfx12),
            self.most * 64,
        );
        put(&mut d, 64, (self.bias * 64) & 0x3fff);
        put(
            &mut d,
            84,
            u32::from(self.is_linear[0]) | u32::from(self.is_linear[1]) << 2,
        );
        put(&mut d, 90, self.level_filter);
        put(&mut d, 127, self.is_white);
        d
    }

    /// The texels along one axis, each with its weight. One outside the image stands for the border.
    pub fn taps(
        self,
        axis: usize,
        given: f32,
        offset: i32,
        size: usize,
        is_linear: bool,
    ) -> [(i64, f64); 2] {
        let (mode, size) = (self.modes[axis], size as i64);
        let mut texels = f64::from(
            if self.is_normalized {
                given * size as f32
            } else {
                given
            } + offset as f32,
        );
        if matches!(mode, 3 | 5 | 7) {
            texels = texels.abs();
        }
        if matches!(mode, 4 | 5) {
            texels = texels.clamp(0.0, size as f64);
        }
        let fixed = (texels * 256.0).round_ties_even() / 256.0;
        let start = match (is_linear, self.truncates) {
            (true, _) => fixed - 0.5,
            (false, true) => texels.floor(),
            (false, false) => fixed.floor(),
        };
        let (first, weight) = (start.floor() as i64, start - start.floor());
        [(first, 1.0 - weight), (first + 1, weight)].map(|(index, weight)| {
            let index = match mode {
                0 => index.rem_euclid(size),
                1 => index
                    .rem_euclid(2 * size)
                    .min(2 * size - 1 - index.rem_euclid(2 * size)),
                2 | 3 => index.clamp(0, size - 1),
                4 | 5 if !is_linear => index.min(size - 1),
                5 | 7 => index.max(0),
                _ => index,
            };
            (index, weight)
        })
    }
}
