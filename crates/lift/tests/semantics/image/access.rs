//! An image instruction's text, and the registers and memory that it starts with.

use super::descriptor::{Image, KINDS};
use super::sampler::Sampler;
use crate::case::name_of;
use crate::kernel::State;
use crate::number::F16;
use fastrand::Rng;
use wavesmith_isa::{Generation, Op, Target, Traits};

/// An instruction, whose name says what its address has. Its data is in `v[8:11]`.
#[derive(Clone, Copy)]
pub struct Access {
    pub op: Op,
    pub target: Target,
    pub kind: usize,
    pub mask: u32,
    pub a16: bool,
    pub d16: bool,
}

/// One lane's address. Its numbers are floats if the instruction has a sampler.
#[derive(Default)]
pub struct Address {
    pub offsets: [i32; 3],
    pub reference: f32,
    pub gradients: [[f32; 3]; 2],
    pub position: [f32; 3],
    pub level: f32,
}

impl Access {
    pub fn new(op: Op, target: Target, kind: usize) -> Self {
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

    pub fn has(self, words: &[&str]) -> bool {
        name_of(self.op).split('_').any(|own| words.contains(&own))
    }

    pub fn samples(self) -> bool {
        self.has(&["sample", "gather4"])
    }

    fn is_rdna(self) -> bool {
        self.target.generation() >= Generation::Gfx10
    }

    pub fn image(self, state: &State) -> Image {
        let format = self
            .op
            .is(Traits::ATOMIC)
            .then(|| usize::from(self.atomic_bytes() == 8));
        Image::new(self.target, self.kind, format, state.s[12])
    }

    pub fn sampler(self, state: &State) -> Sampler {
        Sampler::new(state.s[13], !self.has(&["l", "lz", "d", "cd"]))
    }

    pub fn atomic_bytes(self) -> usize {
        4 * self.mask.count_ones() as usize / (1 + usize::from(self.op.is(Traits::COMPARES)))
    }

    /// Follows from the seed in `s14`. A lane that writes has a texel of its own.
    pub fn address(self, state: &State, lane: usize) -> Address {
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

    pub fn is_packed(self) -> bool {
        self.d16 && self.target.generation() >= Generation::Gfx9
    }

    pub fn code(self) -> String {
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

    pub fn prepare(self, state: &mut State, rng: &mut Rng) {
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

    pub fn masked(self) -> impl Iterator<Item = usize> {
        (0..4).filter(move |channel| self.mask >> channel & 1 == 1)
    }
}
