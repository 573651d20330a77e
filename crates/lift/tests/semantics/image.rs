//! Image instructions. The descriptors are built from the manuals' tables, and the places of mip
//! levels follow AMD's address library.

use crate::buffer::{IDENTITY, Typed};
use crate::case::{Case, backends, later_targets_with, name_of, target, targets_with};
use crate::kernel::{self, Device, State};
use crate::memory::{atomic, read, write};
use crate::number::{F16, F32};
use crate::table::excuse;
use bytemuck::Zeroable;
use fastrand::Rng;
use wavesmith_isa::{Generation, Op, Target, Traits};

const FAMILIES: [&str; 7] = [
    "gfx600", "gfx803", "gfx900", "gfx1010", "gfx1030", "gfx1100", "gfx1201",
];

/// Each with its descriptor's type, its axes, and whether it has layers.
const KINDS: [(&str, u32, usize, bool); 5] = [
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

fn put(dwords: &mut [u32], first: usize, value: impl TryInto<u64>) {
    let value = value.try_into().ok().unwrap();
    for bit in (0..64).filter(|bit| value >> bit & 1 == 1) {
        dwords[(first + bit) / 32] |= 1 << ((first + bit) % 32);
    }
}

/// An image in a state's memory. It follows from one seed, which the state keeps in `s12`.
#[derive(Clone, Copy)]
struct Image {
    target: Target,
    kind: usize,
    format: usize,
    selectors: u32,
    size: [usize; 3],
    last_level: usize,
    first_level: usize,
    /// In bytes. Only an image of one level and one slice has a wider one than it needs.
    pitch: usize,
}

impl Image {
    fn new(target: Target, kind: usize, format: Option<usize>, seed: u32) -> Self {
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

    fn typed(self) -> Typed {
        let (data, number, ..) = FORMATS[self.format];
        Typed { data, number }
    }

    fn size_at(self, level: usize) -> [usize; 3] {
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
    fn fits(self) -> bool {
        let end = |level| self.offset(level, self.size_at(level).map(|size| size - 1)) + 16;
        (0..=self.last_level).all(|level| end(level) <= kernel::MEMORY_BYTES)
    }

    fn descriptor(self, address: u64) -> [u32; 8] {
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
    fn find(self, level: usize, index: [i64; 3]) -> Option<usize> {
        let size = self.size_at(level.min(1));
        let is_inside = (0..3).all(|axis| (0..size[axis] as i64).contains(&index[axis]));
        (is_inside && level <= self.last_level)
            .then(|| self.offset(level, index.map(|it| it as usize)))
    }

    fn element(self, state: &State, at: Option<usize>) -> u128 {
        at.map_or(0, |at| read(&state.memory, at, self.typed().bytes()))
    }

    fn channels(self, state: &State, at: Option<usize>) -> [u32; 4] {
        (self.typed()).select(self.selectors, self.typed().load(self.element(state, at)))
    }
}

/// Follows from the seed in `s13`. Both levels of detail and the bias are in steps of a quarter.
#[derive(Clone, Copy)]
struct Sampler {
    modes: [u32; 3],
    is_normalized: bool,
    truncates: bool,
    /// Where the image is magnified, and where it is not.
    is_linear: [bool; 2],
    level_filter: u32,
    comparison: u32,
    is_white: bool,
    bias: i32,
    most: u32,
}

impl Sampler {
    /// One that `ignores_detail` gives the same result at any level of detail.
    fn new(seed: u32, ignores_detail: bool) -> Self {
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

    fn descriptor(self, target: Target) -> [u32; 4] {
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
    fn taps(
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

/// An instruction, whose name says what its address has. Its data is in `v[8:11]`.
#[derive(Clone, Copy)]
struct Access {
    op: Op,
    target: Target,
    kind: usize,
    mask: u32,
    a16: bool,
    d16: bool,
}

/// One lane's address. Its numbers are floats if the instruction has a sampler.
#[derive(Default)]
struct Address {
    offsets: [i32; 3],
    reference: f32,
    gradients: [[f32; 3]; 2],
    position: [f32; 3],
    level: f32,
}

impl Access {
    fn new(op: Op, target: Target, kind: usize) -> Self {
        let mask = match op {
            _ if op.is(Traits::GATHERS) => 1 << (op as u32 % 4),
            _ if op.is(Traits::COMPARES) => 3,
            _ if op.is(Traits::ATOMIC) => 1,
            _ => 15,
        };
        Self {
            op,
            target,
            kind,
            mask,
            a16: false,
            d16: false,
        }
    }

    fn has(self, words: &[&str]) -> bool {
        name_of(self.op).split('_').any(|own| words.contains(&own))
    }

    fn samples(self) -> bool {
        self.has(&["sample", "gather4"])
    }

    fn is_rdna(self) -> bool {
        self.target.generation() >= Generation::Gfx10
    }

    fn image(self, state: &State) -> Image {
        let format = self
            .op
            .is(Traits::ATOMIC)
            .then(|| usize::from(self.atomic_bytes() == 8));
        Image::new(self.target, self.kind, format, state.s[12])
    }

    fn sampler(self, state: &State) -> Sampler {
        Sampler::new(state.s[13], !self.has(&["l", "lz", "d", "cd"]))
    }

    fn atomic_bytes(self) -> usize {
        4 * self.mask.count_ones() as usize / (1 + usize::from(self.op.is(Traits::COMPARES)))
    }

    /// Follows from the seed in `s14`. A lane that writes has a texel of its own.
    fn address(self, state: &State, lane: usize) -> Address {
        let rng = &mut Rng::with_seed(u64::from(state.s[14]) << 8 | lane as u64);
        let (_, _, axes, has_layers) = KINDS[self.kind];
        let (mut address, samples) = (Address::default(), self.samples());
        let scale = if samples && self.sampler(state).is_normalized {
            2.0
        } else {
            10.0
        };
        let mut float = |scale: f32| F16.rounded(((rng.f32() * 2.0 - 0.8) * scale).into()) as f32;
        for axis in (0..3).filter(|&axis| axis < axes || (axis == 2 && has_layers)) {
            address.position[axis] = match samples {
                true => float(if axis < axes { scale } else { 2.0 }),
                false => [lane % 8, lane / 8 % 3, lane / 24][axis] as f32,
            };
        }
        for axis in 0..axes {
            address
                .gradients
                .iter_mut()
                .for_each(|way| way[axis] = float(scale / 8.0));
            address.offsets[axis] = float(20.0) as i32 * i32::from(self.has(&["o"]));
        }
        address.reference = float(1.0);
        if self.has(&["l", "cl", "mip", "resinfo"]) {
            address.level = if samples {
                float(1.5)
            } else {
                rng.u8(..3).into()
            };
        }
        address
    }

    fn registers(self, address: &Address) -> Vec<u32> {
        let (_, _, axes, has_layers) = KINDS[self.kind];
        let pack = |numbers: &[f32], is_short: bool| {
            let bits = numbers
                .iter()
                .map(|&number| match (self.samples(), is_short) {
                    (false, _) => number as u32,
                    (true, false) => number.to_bits(),
                    (true, true) => F16.nearest(number.into()) as u32,
                });
            let bits: Vec<_> = bits.collect();
            let dwords = bits.chunks(1 + usize::from(is_short));
            Vec::from_iter(dwords.map(|parts| parts.iter().rfold(0, |all, part| all << 16 | part)))
        };
        let offsets = (address.offsets.iter()).rfold(0, |all, own| all << 8 | (own & 63) as u32);
        let first = [("o", offsets), ("b", 0), ("c", address.reference.to_bits())];
        let mut all = Vec::from_iter(first.iter().filter(|it| self.has(&[it.0])).map(|it| it.1));
        for way in address.gradients.iter().filter(|_| self.has(&["d", "cd"])) {
            all.extend(pack(
                &way[..axes],
                self.has(&["g16"]) || (self.a16 && !self.is_rdna()),
            ));
        }
        let mut body = address.position[..axes].to_vec();
        body.extend(has_layers.then_some(address.position[2]));
        body.retain(|_| !self.has(&["resinfo"]));
        body.extend(
            self.has(&["l", "cl", "mip", "resinfo"])
                .then_some(address.level),
        );
        [all, pack(&body, self.a16)].concat()
    }

    fn is_packed(self) -> bool {
        self.d16 && self.target.generation() >= Generation::Gfx9
    }

    fn code(self) -> String {
        let channels = if self.op.is(Traits::GATHERS) {
            4
        } else {
            self.mask.count_ones()
        };
        let data = 7 + channels.div_ceil(1 + u32::from(self.is_packed()));
        let count = self.registers(&Address::default()).len();
        // RDNA4 always has a list. On the other RDNA chips, short addresses try one.
        let address = match self.target.generation() {
            Generation::Gfx12 if count > 4 => format!("[v0, v1, v2, v[3:{}]]", count - 1),
            _ if self.is_rdna() && (2..=4).contains(&count) => {
                format!("[{}]", ["v0", "v1", "v2", "v3"][..count].join(", "))
            }
            _ => format!("v[0:{}]", count - 1),
        };
        let (name, (kind, .., has_layers)) =
            (self.op.spelling(self.target).unwrap(), KINDS[self.kind]);
        let returns = match self.target.generation() {
            Generation::Gfx12 => " th:TH_ATOMIC_RETURN",
            _ => " glc",
        };
        let parts = [
            (self.samples(), ", s[8:11]"),
            (true, &format!(" dmask:{}", self.mask)),
            (self.is_rdna(), &format!(" dim:SQ_RSRC_IMG_{kind}")),
            (self.op.is(Traits::ATOMIC), returns),
            (self.a16, " a16"),
            (!self.is_rdna() && has_layers, " da"),
            (self.d16, " d16"),
        ];
        let rest = String::from_iter(parts.iter().filter(|it| it.0).map(|it| it.1));
        format!("{name} v[8:{data}], {address}, s[0:7]{rest}")
    }

    fn prepare(self, state: &mut State, rng: &mut Rng) {
        // Every case starts from the same states, and should still meet other descriptors.
        let own = self.op as u32 * 997 + u32::from(self.target.processor.elf_mach);
        state.s[12..15].iter_mut().for_each(|seed| *seed ^= own);
        while !self.image(state).fits() {
            state.s[12] = rng.u32(..);
        }
        let [image, sampler] = [
            &self.image(state).descriptor(state.address)[..],
            &self.sampler(state).descriptor(self.target),
        ];
        state.s[..12].copy_from_slice(&[image, sampler].concat());
        // As floats of either size, these are finite and below two.
        state
            .memory
            .iter_mut()
            .skip(1)
            .step_by(2)
            .for_each(|byte| *byte &= 0xbf);
        for lane in 0..64 {
            if !self.op.is(Traits::ATOMIC) && rng.bool() {
                (8..12).for_each(|register| {
                    state.v[register][lane] = (2.5 * rng.f32() - 1.25).to_bits()
                });
            }
            for (register, bits) in self
                .registers(&self.address(state, lane))
                .into_iter()
                .enumerate()
            {
                state.v[register][lane] = bits;
            }
        }
    }

    fn masked(self) -> impl Iterator<Item = usize> {
        (0..4).filter(move |channel| self.mask >> channel & 1 == 1)
    }

    /// Each level that is read with its weight, and whether the filter is linear.
    fn levels(
        self,
        image: Image,
        sampler: Sampler,
        address: &Address,
    ) -> ([(usize, f64); 2], bool) {
        let size = image.size_at(image.first_level).map(|size| {
            if sampler.is_normalized {
                size as f64
            } else {
                1.0
            }
        });
        let length = |way: [f32; 3]| {
            (0..3)
                .map(|axis| (f64::from(way[axis]) * size[axis]).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        let fixed = |detail: f64| (detail * 256.0).round_ties_even() / 256.0;
        let (given, bias) = (fixed(address.level.into()), f64::from(sampler.bias) / 4.0);
        let of_gradients = fixed(
            length(address.gradients[0])
                .max(length(address.gradients[1]))
                .log2(),
        ) + bias;
        let detail = match () {
            _ if self.has(&["l"]) => given + bias,
            _ if !self.has(&["d", "cd"]) => 0.0,
            _ if self.has(&["cl"]) => of_gradients.max(given),
            _ => of_gradients,
        };
        let detail = detail.clamp(0.0, f64::from(sampler.most) / 4.0);
        let level = (image.first_level as f64 + detail).min(image.last_level as f64);
        let blends = !image.typed().is_integer() && !self.op.is(Traits::GATHERS);
        let levels = match sampler.level_filter {
            0 => [(image.first_level, 1.0), (0, 0.0)],
            2 if blends => [
                (level as usize, 1.0 - level.fract()),
                (image.last_level, level.fract()),
            ],
            _ => [((level + 0.5) as usize, 1.0), (0, 0.0)],
        };
        (
            levels,
            sampler.is_linear[usize::from(detail > 0.0)] && blends,
        )
    }

    /// A texel's channels as a filter sees them.
    fn texel(self, state: &State, level: usize, index: [i64; 3], address: &Address) -> [u32; 4] {
        let (image, sampler) = (self.image(state), self.sampler(state));
        let typed = image.typed();
        let mut components = match image.find(level, index) {
            None => typed.select(0o1111 * u32::from(sampler.is_white), [0; 4]),
            at => typed.load(image.element(state, at)),
        };
        if self.has(&["c"]) {
            let is_fraction = typed.number == 0;
            let reference = if is_fraction {
                address.reference.clamp(0.0, 1.0)
            } else {
                address.reference
            };
            let outcome = reference.partial_cmp(&f32::from_bits(components[0]));
            let passes = outcome.is_some_and(|it| sampler.comparison >> (it as i32 + 1) & 1 == 1);
            components[0] = f32::from(passes).to_bits();
        }
        typed.select(image.selectors, components)
    }

    fn sample(self, state: &State, address: &Address) -> Vec<u32> {
        let (image, sampler, gathers) = (
            self.image(state),
            self.sampler(state),
            self.op.is(Traits::GATHERS),
        );
        let (levels, is_linear) = self.levels(image, sampler, address);
        let taps = |level: usize| {
            [0, 1, 2].map(|axis| {
                let (given, size) = (address.position[axis], image.size_at(level)[axis]);
                match axis < KINDS[self.kind].2 {
                    true => sampler.taps(
                        axis,
                        given,
                        address.offsets[axis],
                        size,
                        is_linear || gathers,
                    ),
                    false => [1.0, 0.0].map(|weight| {
                        (
                            (given.round_ties_even() as i64).clamp(0, size as i64 - 1),
                            weight,
                        )
                    }),
                }
            })
        };
        let corner = |level, choice: [usize; 3]| {
            let taps = taps(level);
            let chosen = [0, 1, 2].map(|axis| taps[axis][choice[axis]]);
            let weight: f64 = chosen.iter().map(|tap| tap.1).product();
            (
                self.texel(state, level, chosen.map(|tap| tap.0), address),
                weight,
            )
        };
        if gathers {
            let channel = self.mask.trailing_zeros() as usize;
            let corners = [[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]];
            return corners
                .map(|choice| corner(levels[0].0, choice).0[channel])
                .into();
        }
        let blended = |channel: usize| {
            if image.typed().is_integer() {
                return corner(levels[0].0, [0; 3]).0[channel];
            }
            let terms = levels.iter().flat_map(|&(level, share)| {
                (0..8).map(move |bits| {
                    let (texel, weight) = corner(level, [bits & 1, bits >> 1 & 1, bits >> 2]);
                    f64::from(f32::from_bits(texel[channel])) * weight * share
                })
            });
            (terms.sum::<f64>() as f32).to_bits()
        };
        self.masked().map(blended).collect()
    }

    fn store(self, state: &mut State, lane: usize, at: usize) {
        let (image, typed) = (self.image(state), self.image(state).typed());
        let given = |index: usize| match (self.d16, self.is_packed()) {
            (false, _) => state.v[8 + index][lane],
            (true, false) => typed.widen(state.v[8 + index][lane]),
            (true, true) => typed.widen(state.v[8 + index / 2][lane] >> (16 * (index % 2))),
        };
        let is_rdna4 = self.target.generation() == Generation::Gfx12;
        let mut channels = [if is_rdna4 { given(0) } else { 0 }; 4];
        self.masked()
            .enumerate()
            .for_each(|(index, channel)| channels[channel] = given(index));
        let element = match self.has(&["pck"]) {
            true => channels
                .iter()
                .rfold(0, |all, &dword| all << 32 | u128::from(dword)),
            false => typed.store(typed.unselect(image.selectors, channels)),
        };
        write(&mut state.memory, at, typed.bytes(), element);
    }

    fn update(self, state: &mut State, lane: usize, at: Option<usize>) {
        let (bytes, old) = (self.atomic_bytes(), self.image(state).element(state, at));
        let [a, b] =
            [0, 1].map(|operand| state.vector(8 + operand * bytes / 4, bytes / 4, lane) as u64);
        if let Some(at) = at {
            let new = match bytes {
                4 => atomic(self.op, state.mode, old as u64, a, b),
                _ if self.op == Op::image_atomic_add => (old as u64).wrapping_add(a),
                _ => {
                    if old as u64 == b {
                        a
                    } else {
                        old as u64
                    }
                }
            };
            write(&mut state.memory, at, bytes, new.into());
        }
        state.set_vector(8, bytes / 4, lane, old);
    }

    fn load(self, state: &State, address: &Address, at: Option<usize>) -> Vec<u32> {
        let image = self.image(state);
        let (element, spare) = (
            image.element(state, at),
            32usize.saturating_sub(8 * image.typed().bytes()),
        );
        let mut dwords = [0, 32, 64, 96].map(|bit| (element >> bit) as u32);
        let level = image.first_level + address.level as usize;
        let all = match () {
            _ if self.has(&["resinfo"]) => {
                let [width, height, slices] = image
                    .size_at(level)
                    .map(|size| size as u32 * u32::from(level <= image.last_level));
                let levels = (image.last_level - image.first_level) as u32 + 1;
                [
                    width,
                    if self.kind == 4 { slices } else { height },
                    slices,
                    levels,
                ]
            }
            _ if self.has(&["sgn"]) => {
                dwords[0] = ((dwords[0] << spare) as i32 >> spare) as u32;
                dwords
            }
            _ if self.has(&["pck"]) => dwords,
            _ => image.channels(state, at),
        };
        self.masked().map(|channel| all[channel]).collect()
    }

    fn model(self, state: &mut State, outcome: &State) {
        let (image, typed) = (self.image(state), self.image(state).typed());
        for lane in state.active_lanes() {
            let address = self.address(state, lane);
            let index = address.position.map(|index| index as i64);
            let at = image.find(image.first_level + address.level as usize, index);
            let mut values = match () {
                _ if self.samples() => self.sample(state, &address),
                _ if self.op.is(Traits::STORES) => {
                    at.inspect(|&at| self.store(state, lane, at));
                    continue;
                }
                _ if self.op.is(Traits::ATOMIC) => {
                    self.update(state, lane, at);
                    continue;
                }
                _ => self.load(state, &address, at),
            };
            if self.d16 {
                let halves = Vec::from_iter(values.iter().map(|&value| typed.to_half(value)));
                let dwords = halves.chunks(1 + usize::from(self.is_packed()));
                values = Vec::from_iter(
                    dwords.map(|it| it.iter().rfold(0, |all, half| all << 16 | half)),
                );
            }
            for (register, value) in (8..).zip(values) {
                // The manuals do not say how a filter rounds.
                let real = outcome.v[register][lane];
                let is_close = (F32.decode(real.into()) - F32.decode(value.into())).abs() < 1e-6;
                let may_round = self.samples() && !self.d16 && !typed.is_integer();
                state.v[register][lane] = if may_round && is_close { real } else { value };
            }
        }
    }

    fn case(self) -> Case {
        Case::new(self.target, self.code(), move |state, outcome| {
            self.model(state, outcome)
        })
        .given(move |state, rng| self.prepare(state, rng))
    }
}

pub fn cases() -> Vec<Case> {
    use Op::*;
    let all =
        (Op::ALL.iter()).filter(|&&op| name_of(op).starts_with("image_") && excuse(op).is_none());
    let mut cases = Vec::new();
    // Each instruction takes its turn among the targets and the kinds.
    for (turn, &op) in all.enumerate() {
        let targets = Vec::from_iter(targets_with(op).chain(later_targets_with(op)));
        let kind = if op.is(Traits::GATHERS) {
            turn % 2 * 2
        } else {
            turn % KINDS.len()
        };
        cases.push(
            Access::new(op, targets[turn % targets.len()], kind)
                .case()
                .waves(2),
        );
    }
    for (turn, target) in FAMILIES.map(target).into_iter().enumerate() {
        let access = |op, kind| Access::new(op, target, (turn + kind) % KINDS.len());
        for (kind, op) in [
            image_load_mip,
            image_store_mip,
            image_sample_l,
            image_get_resinfo,
        ]
        .into_iter()
        .enumerate()
        {
            cases.push(access(op, kind).case().waves(8));
        }
        for (op, mask) in [
            (image_store, 0b1010),
            (image_load, 0b1101),
            (image_atomic_add, 3),
            (image_atomic_cmpswap, 15),
        ] {
            cases.push(
                Access {
                    mask,
                    ..access(op, 0)
                }
                .case(),
            );
        }
        let [d16, a16] =
            [Generation::Gfx8, Generation::Gfx9].map(|first| target.generation() >= first);
        for (op, mask) in [(image_load_mip, 0b111), (image_store, 0b111)]
            .into_iter()
            .filter(|_| d16)
        {
            cases.push(
                Access {
                    mask,
                    a16,
                    d16,
                    ..access(op, 1)
                }
                .case(),
            );
        }
        cases.extend(a16.then(|| {
            Access {
                a16,
                ..access(image_sample_d, 2)
            }
            .case()
        }));
    }
    // So many kinds of descriptors use up the JIT's guesses.
    cases.push(
        Access::new(image_sample_lz, target("gfx900"), 0)
            .case()
            .waves(64),
    );
    cases
}

/// Runs one wave, after `spoil` has changed what would be valid descriptors.
fn run_spoilt(
    device: &Device,
    access: Access,
    code: &[u8],
    rng: &mut Rng,
    spoil: impl FnOnce(&mut State, &mut Rng),
) -> Result<State, String> {
    let (buffer, mut addresses) = device.allocate(1);
    let mut state = State::zeroed();
    (state.exec, state.address) = (u64::MAX, addresses.next().unwrap());
    rng.fill(bytemuck::cast_slice_mut(&mut state.s));
    access.prepare(&mut state, rng);
    spoil(&mut state, rng);
    Ok(device.run(code, buffer, &[state], 64)?[0])
}

#[test]
fn descriptors_that_cannot_run_are_refused_by_name() {
    let spoilers = [
        (Op::image_load, 116, "tiled"),
        (Op::image_store, 213, "compressed"),
        (Op::image_load, 57, "format is block-compressed"),
        (Op::image_sample_lz, 256 + 29, "minimum or a maximum"),
        (Op::image_sample_lz, 125, "cube map"),
    ];
    for (backend, (op, bit, expected)) in backends()
        .into_iter()
        .flat_map(|it| spoilers.map(|own| (it, own)))
    {
        let access = Access::new(op, target("gfx900"), 0);
        let (device, code) = (
            Device::open(access.target, backend),
            kernel::assemble(access.target, &access.code(), false),
        );
        let report = run_spoilt(
            &device,
            access,
            &code,
            &mut Rng::with_seed(1),
            |state, _| put(&mut state.s, bit, 1),
        );
        let report = report.err().unwrap_or_default();
        assert!(
            report.contains("unsupported instruction") && report.contains(expected),
            "{backend:?}: {report}"
        );
    }
}

#[test]
fn random_descriptors_stay_inside_allocations() {
    const SECRET: u32 = 0x5ec2_e75e;
    let foreign = vec![SECRET; 1 << 14];
    let foreign_base = ((foreign.as_ptr() as u64 + 4096) >> 8) as u128;
    let (rng, mut outcomes) = (&mut Rng::with_seed(26), [0; 3]);
    let ops = [
        Op::image_load_mip,
        Op::image_store_mip,
        Op::image_atomic_swap,
        Op::image_sample_l,
        Op::image_gather4_lz,
    ];
    for (turn, (name, op)) in FAMILIES
        .iter()
        .flat_map(|name| ops.map(|op| (name, op)))
        .enumerate()
    {
        let access = Access::new(
            op,
            target(name),
            if op.is(Traits::GATHERS) { 0 } else { turn % 4 },
        );
        let code = kernel::assemble(access.target, &access.code(), false);
        for backend in backends().repeat(3) {
            let spoil = |state: &mut State, rng: &mut Rng| {
                for _ in 0..rng.choice([0, 2, 6, 20, 400]).unwrap() {
                    let bit = rng.usize(40..384);
                    state.s[bit / 32] ^= 1 << (bit % 32);
                }
                if rng.u8(..4) == 0 {
                    state.set_scalar(0, 2, state.scalar(0, 2) >> 40 << 40 | foreign_base);
                }
                for bits in state.v[..4].as_flattened_mut().iter_mut().step_by(3) {
                    *bits = rng.u32(..) >> rng.u32(..32);
                }
            };
            match run_spoilt(
                &Device::open(access.target, backend),
                access,
                &code,
                rng,
                spoil,
            ) {
                Ok(state) => {
                    assert!(!state.v.as_flattened().contains(&SECRET), "{name} {op:?}");
                    outcomes[0] += 1;
                }
                Err(report) if report.contains("at global address") => outcomes[1] += 1,
                Err(report) => {
                    assert!(report.contains("unsupported instruction: it"), "{report}");
                    outcomes[2] += 1;
                }
            }
        }
    }
    assert!(
        std::hint::black_box(&foreign)
            .iter()
            .all(|&dword| dword == SECRET)
    );
    assert!(outcomes.iter().all(|&count| count > 10), "{outcomes:?}");
    eprintln!("results, stray accesses and refusals: {outcomes:?}");
}
