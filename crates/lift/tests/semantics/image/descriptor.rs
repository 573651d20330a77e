//! Images and their descriptors, which are built from the manuals' tables. The places of mip
//! levels follow AMD's address library.

use crate::buffer::{IDENTITY, Typed};
use crate::kernel::{self, State};
use crate::memory::read;
use fastrand::Rng;
use wavesmith_isa::{Generation, Target};

/// Each with its descriptor's type, its axes, and whether it has layers.
pub const KINDS: [(&str, u32, usize, bool); 5] = [
    ("2D", 9, 2, false),
    ("3D", 10, 3, false),
    ("2D_ARRAY", 13, 2, true),
    ("1D", 8, 1, false),
    ("1D_ARRAY", 12, 1, true),
];

/// GCN's data format and number format, then the format's number on RDNA1 and on RDNA3.
const FORMATS: [(usize, usize, u32, u32); 10] = [
    (4, 4, 20, 20),
    (11, 4, 62, 48),
    (1, 0, 1, 1),
    (3, 1, 15, 15),
    (2, 7, 13, 13),
    (4, 7, 22, 22),
    (9, 0, 50, 36),
    (10, 0, 56, 42),
    (12, 5, 70, 56),
    (14, 7, 77, 63),
];

pub fn put(dwords: &mut [u32], first: usize, value: impl TryInto<u64>) {
    let value = value.try_into().ok().unwrap();
    for bit in (0..64).filter(|bit| value >> bit & 1 == 1) {
        dwords[(first + bit) / 32] |= 1 << ((first + bit) % 32);
    }
}

/// An image in a state's memory. It follows from one seed, which the state keeps in `s12`.
#[derive(Clone, Copy)]
pub struct Image {
    target: Target,
    kind: usize,
    format: usize,
    pub selectors: u32,
    size: [usize; 3],
    pub last_level: usize,
    pub first_level: usize,
    /// In bytes. Only an image of one level and one slice has a wider one than it needs.
    pitch: usize,
}

impl Image {
    pub fn new(target: Target, kind: usize, format: Option<usize>, seed: u32) -> Self {
        let (rng, (_, _, axes, has_layers)) = (&mut Rng::with_seed(seed.into()), KINDS[kind]);
        let has_slices = axes == 3 || has_layers;
        let last_level = rng.usize(..2);
        let rows = if has_slices { 2 } else { 4 };
        let is_wide = last_level == 0 && !has_slices && target.processor.name != "gfx1010";
        let is_rdna4 = target.generation() == Generation::Gfx12;
        Self {
            target,
            kind,
            format: format.unwrap_or(rng.usize(..FORMATS.len())),
            selectors: rng
                .choice([IDENTITY, IDENTITY, 0o4765, 0o1004, 0o4000])
                .unwrap(),
            size: [
                rng.usize(2..=7),
                if axes > 1 { rng.usize(1..=rows) } else { 1 },
                if has_slices { rng.usize(1..=2) } else { 1 },
            ],
            last_level,
            first_level: last_level * usize::from(rng.u8(..4) == 0),
            pitch: match is_wide && rng.bool() {
                true => 512,
                false if is_rdna4 => 128,
                false => 256,
            },
        }
    }

    pub fn typed(self) -> Typed {
        let (data, number, ..) = FORMATS[self.format];
        Typed { data, number }
    }

    pub fn size_at(self, level: usize) -> [usize; 3] {
        let halved = self.size.map(|size| (size >> level).max(1));
        [
            halved[0],
            halved[1],
            if KINDS[self.kind].3 {
                self.size[2]
            } else {
                halved[2]
            },
        ]
    }

    fn offset(self, level: usize, [x, y, z]: [usize; 3]) -> usize {
        let ([_, height, slices], bytes) = (self.size, self.typed().bytes());
        let later_rows = self.last_level * height.div_ceil(2);
        x * bytes
            + match self.target.generation() {
                Generation::Gfx9 => {
                    (z * (height + later_rows) + level * height + y) * 256 + y * (self.pitch - 256)
                }
                Generation::Gfx10 | Generation::Gfx11 | Generation::Gfx12 => {
                    (z * (height + later_rows) + (1 - level) * later_rows) * 256 + y * self.pitch
                }
                _ if level == 0 => (z * height + y) * self.pitch,
                _ => {
                    let rows = (height / 2).max(1);
                    let least = (64 * bytes).max(256) / rows;
                    256 * height * slices + (z * rows + y) * least.max(128).max(8 * bytes)
                }
            }
    }

    /// Whether all its levels lie in a state's memory.
    pub fn fits(self) -> bool {
        let end = |level| self.offset(level, self.size_at(level).map(|size| size - 1)) + 16;
        (0..=self.last_level).all(|level| end(level) <= kernel::MEMORY_BYTES)
    }

    pub fn descriptor(self, address: u64) -> [u32; 8] {
        let (mut d, generation) = ([0; 8], self.target.generation());
        let ([width, height, slices], (data, number, rdna1, rdna3)) =
            (self.size.map(|size| size - 1), FORMATS[self.format]);
        let (pitch, is_flat) = (
            self.pitch / self.typed().bytes() - 1,
            matches!(self.kind, 0 | 3),
        );
        let (first, last) = (self.first_level, self.last_level);
        let fields: &[(usize, usize)] = match generation {
            Generation::Gfx9 => &[
                (52, data),
                (58, number),
                (64, width),
                (141, pitch),
                (188, last),
            ],
            Generation::Gfx10 => &[(52, rdna1 as usize), (62, width), (95, 1), (164, last)],
            Generation::Gfx11 => &[(52, rdna3 as usize), (62, width), (48, last)],
            Generation::Gfx12 => &[
                (49, rdna3 as usize),
                (62, width),
                (44, last),
                (57, first),
                (111, last),
            ],
            _ => &[
                (52, data),
                (58, number),
                (64, width),
                (116, 8),
                (141, pitch),
                (173, slices),
            ],
        };
        fields
            .iter()
            .for_each(|&(bit, value)| put(&mut d, bit, value));
        if generation != Generation::Gfx12 {
            put(&mut d, 108, first | last << 4);
        }
        let has_pitch = generation >= Generation::Gfx10 && is_flat && self.pitch == 512;
        put(&mut d, 128, if has_pitch { pitch } else { slices });
        put(&mut d, 0, address >> 8);
        put(&mut d, 78, height);
        put(&mut d, 96, self.selectors);
        put(&mut d, 124, KINDS[self.kind].1);
        d
    }

    /// Where a texel lies, if there is one.
    pub fn find(self, level: usize, index: [i64; 3]) -> Option<usize> {
        let size = self.size_at(level.min(1));
        let is_inside = (0..3).all(|axis| (0..size[axis] as i64).contains(&index[axis]));
        (is_inside && level <= self.last_level)
            .then(|| self.offset(level, index.map(|it| it as usize)))
    }

    pub fn element(self, state: &State, at: Option<usize>) -> u128 {
        at.map_or(0, |at| read(&state.memory, at, self.typed().bytes()))
    }

    pub fn channels(self, state: &State, at: Option<usize>) -> [u32; 4] {
        (self.typed()).select(self.selectors, self.typed().load(self.element(state, at)))
    }
}
