//! Buffer addressing, range checks and formats.

use crate::case::{Case, name_of, target, targets_with};
use crate::integer::signed;
use crate::kernel::{MEMORY_BYTES, State};
use crate::memory::{describe_memory, read, write};
use crate::number::{F16, F32};
use fastrand::Rng;
use rustc_apfloat::Round::TowardZero;
use wavesmith_isa::{Format, Generation, Op, Target, Traits};

const SWIZZLE: u32 = 1 << 15;
const ADD_LANE: u32 = 1 << 23;
const DWORDS: u32 = 4 << 15;

/// A descriptor's fields, for an instruction with its index in `v2` and its offset in `v3`.
#[derive(Clone, Copy)]
struct Shape {
    is_indexed: bool,
    stride: u32,
    swizzles: bool,
    adds_lane: bool,
    records: u32,
}

impl Shape {
    /// Swizzled buffers have elements of 4 bytes, in runs of 16.
    fn address(self, index: u32, offset: u32) -> u32 {
        match self.swizzles {
            true => (index / 16 * self.stride + offset / 4 * 4) * 16 + index % 16 * 4 + offset % 4,
            false => index * self.stride + offset,
        }
    }

    fn holds(self, generation: Generation, index: u32, offset: u32, scalar_offset: u32) -> bool {
        let in_bytes = self.address(index, offset) + scalar_offset < self.records;
        match generation {
            _ if self.adds_lane && !self.is_indexed => true,
            Generation::Gfx9 if self.is_indexed && self.stride != 0 => index < self.records,
            Generation::Gfx9 => offset + scalar_offset + 4 <= self.records,
            Generation::Gfx8 if !self.swizzles => in_bytes,
            _ if self.stride == 0 => in_bytes,
            _ => index < self.records && offset < self.stride,
        }
    }
}

/// RDNA's descriptor chooses its own check.
fn checked_by_choice(name: &str, choice: u32, stride: u32) -> Case {
    const RECORDS: u32 = 30;
    let (target, code) = (
        target(name),
        "buffer_load_dword v0, v[2:3], s[16:19], s15 idxen offen offset:4",
    );
    let case = Case::new(target, code, move |state, _| {
        for lane in state.active_lanes() {
            let (index, offset) = (state.v[2][lane], state.v[3][lane] + 4);
            let end = offset
                + if target.generation() == Generation::Gfx10 {
                    1
                } else {
                    4
                };
            let holds = [
                index < RECORDS && end <= stride,
                index < RECORDS,
                true,
                end <= RECORDS - 8,
            ];
            let value = read(&state.memory, (8 + index * stride + offset) as usize, 4) as u32;
            state.v[0][lane] = if holds[choice as usize] { value } else { 0 };
        }
    });
    case.given(move |state, rng| {
        describe_memory(state, stride, RECORDS, choice << 28 | 22 << 12);
        state.s[15] = 8;
        state.v[2].fill_with(|| rng.u32(..48));
        state.v[3].fill_with(|| 4 * rng.u32(..6));
    })
}

fn addressing(name: &str, shape: Shape) -> Case {
    let (target, address) = (
        target(name),
        if shape.is_indexed {
            "v[2:3], s[16:19], 8 idxen"
        } else {
            "v3, s[16:19], 8"
        },
    );
    let code = format!("buffer_load_dwordx2 v[0:1], {address} offen offset:4");
    let case = Case::new(target, code, move |state, _| {
        for (lane, dword) in state.active_lanes().flat_map(|lane| [(lane, 0), (lane, 1)]) {
            let index = u32::from(shape.is_indexed) * state.v[2][lane]
                + u32::from(shape.adds_lane) * lane as u32;
            let offset = state.v[3][lane] + 4 + 4 * dword as u32;
            state.v[dword][lane] = match shape.holds(target.generation(), index, offset, 8) {
                true => read(&state.memory, 8 + shape.address(index, offset) as usize, 4) as u32,
                false => 0,
            };
        }
    });
    case.given(move |state, rng| {
        let flags = 1 << 19 | 1 << 21 | if shape.adds_lane { ADD_LANE } else { DWORDS };
        describe_memory(
            state,
            shape.stride | if shape.swizzles { SWIZZLE } else { 0 },
            shape.records,
            flags,
        );
        state.v[2].fill_with(|| rng.u32(..48));
        state.v[3].fill_with(|| 4 * rng.u32(..6));
    })
}

fn shapes() -> [Shape; 6] {
    let raw = Shape {
        is_indexed: false,
        stride: 0,
        swizzles: false,
        adds_lane: false,
        records: 20,
    };
    let structured = Shape {
        is_indexed: true,
        stride: 20,
        records: 40,
        ..raw
    };
    [
        raw,
        Shape {
            is_indexed: true,
            ..raw
        },
        structured,
        Shape {
            records: 400,
            ..structured
        },
        Shape {
            swizzles: true,
            ..structured
        },
        Shape {
            stride: 24,
            swizzles: true,
            adds_lane: true,
            records: 0,
            ..raw
        },
    ]
}

/// Each data format's name gives its components' sizes, the last component first.
const DATA_FORMATS: [&str; 14] = [
    "8",
    "16",
    "8_8",
    "32",
    "16_16",
    "10_11_11",
    "11_11_10",
    "10_10_10_2",
    "2_10_10_10",
    "8_8_8_8",
    "32_32",
    "16_16_16_16",
    "32_32_32",
    "32_32_32_32",
];
const NUMBER_FORMATS: [&str; 8] = [
    "UNORM",
    "SNORM",
    "USCALED",
    "SSCALED",
    "UINT",
    "SINT",
    "SNORM_OGL",
    "FLOAT",
];

#[derive(Clone, Copy)]
pub struct Typed {
    pub data: usize,
    pub number: usize,
}

impl Typed {
    fn of_descriptor(flags: u32) -> Self {
        let (data, number) = (flags as usize >> 15 & 15, flags as usize >> 12 & 7);
        Self { data, number }
    }

    /// The formats that the hardware can read, or write.
    fn all(for_stores: bool) -> impl Iterator<Item = Self> {
        let pairs = (1..=14).flat_map(|data| (0..8).map(move |number| Self { data, number }));
        pairs.filter(
            move |format| match (format.sizes().max().unwrap(), format.name()) {
                (_, "USCALED" | "SSCALED" | "SNORM_OGL") if for_stores => false,
                (32, name) => matches!(name, "UINT" | "SINT" | "FLOAT"),
                (bits, "FLOAT") => bits > 10,
                _ => true,
            },
        )
    }

    fn name(self) -> &'static str {
        NUMBER_FORMATS[self.number]
    }

    pub fn is_integer(self) -> bool {
        self.name().ends_with("INT")
    }

    fn sizes(self) -> impl Iterator<Item = u32> {
        DATA_FORMATS[self.data - 1]
            .rsplit('_')
            .map(|size| size.parse().unwrap())
    }

    pub fn bytes(self) -> usize {
        self.sizes().sum::<u32>() as usize / 8
    }

    fn decode(self, raw: u64, bits: u32) -> u32 {
        let (integer, ones) = (signed(raw, bits.into()), ((1u64 << bits) - 1) as f64);
        F32.nearest(match self.name() {
            _ if bits == 32 => return raw as u32,
            "UINT" => return raw as u32,
            "SINT" => return integer as u32,
            "UNORM" => raw as f64 / ones,
            "SNORM" => (integer as f64 / (ones / 2.0).floor()).max(-1.0),
            "SNORM_OGL" => (2 * integer + 1) as f64 / ones,
            "USCALED" => raw as f64,
            "SSCALED" => integer as f64,
            _ => F16.decode(raw << 15u32.saturating_sub(bits)),
        }) as u32
    }

    fn encode(self, register: u32, bits: u32) -> u64 {
        let (value, ones) = (F32.decode(register.into()), (1i64 << bits) - 1);
        let encoded = match self.name() {
            _ if bits == 32 => register.into(),
            "UINT" => ones.min(register.into()),
            "SINT" => i64::from(register as i32).clamp(-ones / 2 - 1, ones / 2),
            "UNORM" => (value.clamp(0.0, 1.0) * ones as f64).round_ties_even() as i64,
            "SNORM" => (value.clamp(-1.0, 1.0) * (ones / 2) as f64).round_ties_even() as i64,
            _ if bits < 16 && value < 0.0 => 0,
            _ => (F16.encode(value, TowardZero) >> 15u32.saturating_sub(bits)) as i64,
        };
        (encoded & ones) as u64
    }

    pub fn load(self, mut element: u128) -> [u32; 4] {
        let mut components = [0; 4];
        for (component, bits) in components.iter_mut().zip(self.sizes()) {
            *component = self.decode(element as u64 & ((1 << bits) - 1), bits);
            element >>= bits;
        }
        components
    }

    pub fn store(self, components: [u32; 4]) -> u128 {
        let parts: Vec<_> = components.into_iter().zip(self.sizes()).collect();
        parts.iter().rfold(0, |element, &(value, bits)| {
            element << bits | u128::from(self.encode(value, bits))
        })
    }

    pub fn select(self, selectors: u32, components: [u32; 4]) -> [u32; 4] {
        [0, 3, 6, 9].map(|at| match selectors >> at & 7 {
            0 => 0,
            1 if self.is_integer() => 1,
            1 => 1f32.to_bits(),
            component => components[component as usize - 4],
        })
    }

    /// A component comes from the first channel that selects it. AMD's runtime describes `CL_ARGB`
    /// and `CL_A` images and buffers in a way that works only so.
    pub fn unselect(self, selectors: u32, channels: [u32; 4]) -> [u32; 4] {
        let constants = self.select(selectors, [0; 4]);
        [0, 1, 2, 3].map(|component| {
            let channel = (0..4).find(|channel| selectors >> (3 * channel) & 7 == 4 + component);
            channel.map_or(constants[component as usize], |channel| channels[channel])
        })
    }

    pub fn to_half(self, value: u32) -> u32 {
        match self.name() {
            "UINT" | "SINT" => value & 0xffff,
            "FLOAT" => F16.encode(F32.decode(value.into()), TowardZero) as u32,
            _ => F16.nearest(F32.decode(value.into())) as u32,
        }
    }

    pub fn widen(self, half: u32) -> u32 {
        match self.name() {
            "UINT" => half & 0xffff,
            "SINT" => half as i16 as u32,
            _ => F32.nearest(F16.decode(half.into())) as u32,
        }
    }
}

pub const IDENTITY: u32 = 4 | 5 << 3 | 6 << 6 | 7 << 9;
/// The lanes from this one on are out of range.
const RECORDS: usize = 60;

/// Each lane has an element of its own, and its data from `v4` on. Without a `format`, each wave's
/// descriptor gives another.
fn typed(op: Op, target: Target, format: Option<Typed>) -> Case {
    let (name, stores) = (name_of(op), op.is(Traits::STORES));
    let channels = name.rsplit('_').next().unwrap().len();
    let (is_narrow, is_packed) = (
        name.contains("d16"),
        name.contains("d16") && target.generation() == Generation::Gfx9,
    );
    let place = move |channel: usize| match is_packed {
        true => (
            4 + channel / 2,
            16 * (channel % 2 + usize::from(name.contains("hi"))),
        ),
        false => (4 + channel, 0),
    };
    let (data, text) = (
        place(channels - 1).0,
        format.map(|format| format!("format:{}", format.data | format.number << 4)),
    );
    let code = format!(
        "{name} v[4:{data}], v2, s[16:19], 0 {} offen",
        text.unwrap_or_default()
    );
    let case = Case::new(target, code, move |state, _| {
        let selectors = if format.is_some() {
            IDENTITY
        } else {
            state.s[19]
        };
        let format = format.unwrap_or(Typed::of_descriptor(state.s[19]));
        for lane in state.active_lanes() {
            if stores && lane < RECORDS {
                let values = std::array::from_fn(|channel| match place(channel) {
                    _ if channel >= channels => 0,
                    (register, at) if is_narrow => format.widen(state.v[register][lane] >> at),
                    (register, _) => state.v[register][lane],
                });
                write(
                    &mut state.memory,
                    16 * lane,
                    format.bytes(),
                    format.store(format.unselect(selectors, values)),
                );
            } else if !stores {
                let components = if lane < RECORDS {
                    format.load(read(&state.memory, 16 * lane, 16))
                } else {
                    [0; 4]
                };
                for (channel, &value) in format.select(selectors, components)[..channels]
                    .iter()
                    .enumerate()
                {
                    let (register, at) = place(channel);
                    let kept = if is_packed {
                        state.v[register][lane] & !(0xffff << at)
                    } else {
                        0
                    };
                    state.v[register][lane] = kept
                        | if is_narrow {
                            format.to_half(value) << at
                        } else {
                            value
                        };
                }
            }
        }
    });
    let formats: Vec<_> = Typed::all(stores).collect();
    let prepare = move |state: &mut State, rng: &mut Rng| {
        let chosen = rng.choice(&formats).unwrap();
        let selectors = [0, 3, 6, 9].map(|at| rng.choice([0, 1, 4, 5, 6, 7]).unwrap() << at);
        let selectors = if rng.bool() {
            IDENTITY
        } else {
            selectors.iter().sum()
        };
        describe_memory(
            state,
            0,
            16 * RECORDS as u32,
            (chosen.data << 15 | chosen.number << 12) as u32 | selectors,
        );
        state.v[2] = std::array::from_fn(|lane| 16 * lane as u32);
        let mut value = || match (rng.u8(..3), is_narrow) {
            (0, _) => rng.i32(-300..300) as u32,
            (_, true) => (F16.sample(rng) | F16.sample(rng) << 16) as u32,
            (1, false) => F32.sample(rng) as u32,
            _ => (2.5 * rng.f32() - 1.25).to_bits(),
        };
        state.v[4..8].as_flattened_mut().fill_with(&mut value);
    };
    let waves = if format.is_some() {
        4
    } else if channels == 4 {
        512
    } else {
        32
    };
    case.waves(waves).given(prepare)
}

fn through_lds(name: &str) -> [Case; 3] {
    let transfer = |code: &str, bytes: usize, stores: bool| {
        let case = Case::new(target(name), code, move |state, _| {
            for lane in state.active_lanes() {
                let (in_memory, in_lds) = (8 + 4 * lane, 256 + 8 + 4 * lane);
                match stores {
                    true => write(&mut state.memory, in_memory, 4, read(&state.lds, in_lds, 4)),
                    false => write(
                        &mut state.lds,
                        in_lds,
                        4,
                        read(&state.memory, in_memory, bytes),
                    ),
                }
            }
        });
        case.given(|state, _| {
            describe_memory(state, 4, MEMORY_BYTES as u32, ADD_LANE);
            state.m0 = 0xffff_0100;
        })
    };
    [
        transfer("buffer_load_dword off, s[16:19], 0 offset:8 lds", 4, false),
        transfer("buffer_load_ubyte off, s[16:19], 0 offset:8 lds", 1, false),
        transfer("buffer_store_lds_dword s[16:19], 0 offset:8 lds", 4, true),
    ]
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for name in ["gfx700", "gfx803", "gfx900"] {
        cases.extend(shapes().map(|shape| addressing(name, shape)));
    }
    for name in ["gfx1030", "gfx1100", "gfx1201"] {
        cases.extend((0..4).map(|choice| checked_by_choice(name, choice, 18)));
    }
    cases.extend(["gfx803", "gfx900"].into_iter().flat_map(through_lds));
    for &op in Op::ALL
        .iter()
        .filter(|&&op| name_of(op).contains("_format_"))
    {
        // GCN3 has a register for each 16-bit channel, and GCN5 packs them.
        for target in
            targets_with(op).filter(|target| ["gfx803", "gfx900"].contains(&target.processor.name))
        {
            if op.format() == Format::Mubuf {
                cases.push(typed(op, target, None));
                continue;
            }
            let is_thorough =
                name_of(op).ends_with("format_xyzw") && target.generation() == Generation::Gfx8;
            let formats =
                Typed::all(op.is(Traits::STORES)).step_by(if is_thorough { 1 } else { 29 });
            cases.extend(formats.map(|format| typed(op, target, Some(format))));
        }
    }
    cases
}
