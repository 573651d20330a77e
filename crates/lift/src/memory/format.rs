//! Converts between registers and a format in memory, for images and for typed buffer accesses.
//!
//! An element in memory has up to four *components*, and an instruction up to four *channels*.
//! Selectors say which component each channel is. The format may come from a descriptor, so it is a
//! value like any other, and the code chooses among all conversions. Where it is a constant, all but
//! one choice folds away.

use super::kind::{either, unless};
use crate::bits::{self, choose};
use crate::valu::convert::{normalize, to_signed};
use crate::wave::Wave;
use wavesmith_ir::{FloatEnv, Relation, Rounding, Val, Width};
use wavesmith_isa::descriptor::{DATA_FORMATS, number_format};
use wavesmith_isa::{Features, Target, split_buffer_format};

pub(super) const ENV: FloatEnv = FloatEnv::NORMAL;
const TRUNCATING: FloatEnv = FloatEnv {
    rounding: Rounding::TowardZero,
    ..ENV
};

/// Each channel is the component of its own number.
pub(super) const IN_ORDER: u32 = 4 | 5 << 3 | 6 << 6 | 7 << 9;

/// Number formats come in pairs of unsigned and signed: normalised, scaled and integer. Then come
/// OpenGL's signed normalised format, which has no zero, and floats.
#[derive(Clone, Copy)]
pub(super) struct NumberFormat<'b>(pub Val<'b>);

impl<'b> NumberFormat<'b> {
    fn is_signed(self) -> Val<'b> {
        self.0.bit(0) ^ self.0.ge_u(6)
    }

    fn is_scaled(self) -> Val<'b> {
        (self.0 >> 1).equals(1)
    }

    pub fn is_integer(self) -> Val<'b> {
        (self.0 >> 1).equals(2)
    }

    fn lacks_zero(self) -> Val<'b> {
        self.0.equals(6)
    }

    pub fn is_float(self) -> Val<'b> {
        self.0.equals(number_format::FLOAT)
    }

    pub fn is_srgb(self) -> Val<'b> {
        self.0.equals(number_format::SRGB)
    }

    pub fn one(self) -> Val<'b> {
        self.is_integer().select(1, 1.0)
    }
}

/// One component of a format. It has no bits if the format lacks it.
#[derive(Clone, Copy)]
struct Component<'b> {
    offset: Val<'b>,
    bits: Val<'b>,
    number: NumberFormat<'b>,
}

pub(super) fn to_float(integer: Val<'_>) -> Val<'_> {
    integer.int_to_float(Width::B32, Rounding::NearestEven)
}

impl<'b> Component<'b> {
    fn ones(self) -> Val<'b> {
        bits::low_ones(Width::B32, self.bits)
    }

    fn largest(self) -> Val<'b> {
        self.ones() >> self.number.is_signed().to_b32()
    }

    /// The 10-bit and 11-bit floats are halves without their sign and their last digits.
    fn digits_short_of_half(self) -> Val<'b> {
        (self.bits.like(15) - self.bits).max_s(0)
    }

    fn dword(self) -> Val<'b> {
        self.offset >> 5
    }

    /// Only narrow components are converted: 32 bits pass as they are.
    fn unless_whole(self, whole: Val<'b>, convert: impl FnOnce() -> Val<'b>) -> Val<'b> {
        let present = || either(self.bits.equals(32), || whole, convert);
        either(self.bits.equals(0), || self.bits.like(0), present)
    }

    fn fraction(self, integer: Val<'b>) -> Val<'b> {
        let lacks_zero = self.number.lacks_zero();
        let scale = to_float(lacks_zero.select(self.ones(), self.largest()));
        let fraction =
            to_float(unless(integer, lacks_zero, || (integer << 1) + 1)).fdiv(scale, ENV);
        unless(fraction, self.number.is_signed(), || {
            (fraction.compare(Relation::LESS, -1.0, ENV)).select(-1.0, fraction)
        })
    }

    fn decode(self, dwords: [Val<'b>; 4]) -> Val<'b> {
        let (number, dword) = (self.number, choose(dwords, self.dword()));
        self.unless_whole(dword, || {
            let field = |signed| bits::extract(dword, self.offset, self.bits, signed);
            let integer = either(number.is_signed(), || field(true), || field(false));
            let value = unless(self.fraction(integer), number.is_scaled(), || {
                to_float(integer)
            });
            let value = number.is_integer().select(integer, value);
            unless(value, number.is_float(), || {
                (integer << self.digits_short_of_half()).half_to_float()
            })
        })
    }

    /// The component's bits, at their place in their dword.
    fn encode(self, value: Val<'b>) -> Val<'b> {
        self.unless_whole(value, || {
            let (number, largest) = (self.number, self.largest());
            let is_signed = number.is_signed();
            let saturated = |a: Val<'b>| a.min_s(largest).max_s(is_signed.select(!largest, 0));
            let mut bits = normalize(value, to_float(largest), is_signed, Rounding::NearestEven);
            bits = unless(bits, number.is_scaled(), || {
                saturated(to_signed(value.round(Rounding::NearestEven, ENV)))
            });
            bits = unless(bits, number.is_integer(), || {
                is_signed.select(saturated(value), value.min_u(largest))
            });
            bits = unless(bits, number.is_float(), || {
                let underflows = self.bits.lt_u(16) & value.lt_s(0) & !value.is_nan();
                underflows.select(
                    0,
                    value.float_to_half(TRUNCATING) >> self.digits_short_of_half(),
                )
            });
            (bits & self.ones()) << self.offset
        })
    }
}

/// The light that a stored sRGB fraction stands for, within 1e-6 of it.
fn without_gamma(stored: Val<'_>) -> Val<'_> {
    /// A fit of `x^1.6`, from the highest power.
    const POLYNOMIAL: [f64; 6] = [
        -0.026_944_514,
        0.147_055_907,
        -0.385_448_263,
        1.023_135_002,
        0.256_558_759,
        -0.014_357_054,
    ];
    // The curve is `base^2.4`, which is `base^2 * (base^0.25)^1.6`.
    let base = stored.fma(1.0 / 1.055, 0.055 / 1.055, ENV);
    let root = base.sqrt(ENV).sqrt(ENV);
    let term = |sum, &coefficient| Val::fma(sum, root, coefficient, ENV);
    let power = POLYNOMIAL[1..].iter().fold(root.like(POLYNOMIAL[0]), term);
    let curve = power.fmul(base.fmul(base, ENV), ENV);
    let is_dark = stored.compare(Relation::LESS_OR_EQUAL, 0.04045, ENV);
    let light = is_dark.select(stored.fmul(1.0 / 12.92, ENV), curve);
    stored.equals(1.0).select(stored, light)
}

/// A buffer's format as its data format and its number format. Both are zero if there is no such format.
pub(super) fn split(target: Target, mut format: Val<'_>) -> (Val<'_>, Val<'_>) {
    if target.has(Features::RDNA_BUFFERS) {
        let split = |format| split_buffer_format(target, format).unwrap_or(0) as u8;
        let four = entry(format >> 2, 5, |dword| {
            u32::from_le_bytes([0, 1, 2, 3].map(|byte| split(4 * dword + byte)))
        });
        format = (four >> (format << 3)) & 0x7f;
    }
    (format & 15, format >> 4)
}

#[derive(Clone, Copy)]
pub(super) struct ElementFormat<'b> {
    components: [Component<'b>; 4],
    pub number: NumberFormat<'b>,
    /// Zero if there is no such format.
    pub bytes: Val<'b>,
    /// For each channel: 0 and 1 are those numbers, and 4 to 7 the four components.
    pub selectors: [Val<'b>; 4],
}

impl<'b> ElementFormat<'b> {
    /// `data` is below 32. `selectors` has three bits for each channel.
    pub fn new(data: Val<'b>, number: Val<'b>, selectors: Val<'b>) -> Self {
        let number = NumberFormat(number);
        let widths = entry(data, 5, |data| {
            (DATA_FORMATS.get(data as usize)).map_or(0, |&widths| u32::from_le_bytes(widths))
        });
        let mut end = data.like(0);
        let components = [0, 8, 16, 24].map(|at| {
            let (offset, bits) = (end, widths.field(at, 8));
            end = offset + bits;
            Component {
                offset,
                bits,
                number,
            }
        });
        Self {
            components,
            number,
            bytes: end >> 3,
            selectors: [0, 3, 6, 9].map(|at| selectors.field(at, 3)),
        }
    }

    pub fn has_bytes_as_components(self) -> Val<'b> {
        self.components[0].bits.equals(8)
    }

    pub fn has_whole_dwords(self) -> Val<'b> {
        self.components[0].bits.equals(32)
    }

    /// The components of an element that lies in these dwords.
    pub fn decode(self, dwords: [Val<'b>; 4]) -> [Val<'b>; 4] {
        let mut values = self.components.map(|component| component.decode(dwords));
        for colour in &mut values[..3] {
            let stored = *colour;
            *colour = unless(stored, self.number.is_srgb(), || without_gamma(stored));
        }
        values
    }

    pub fn channels(self, components: [Val<'b>; 4]) -> [Val<'b>; 4] {
        self.selectors.map(|selector| {
            let component = choose(components, selector);
            selector.bit(2).select(component, self.constant(selector))
        })
    }

    fn constant(self, selector: Val<'b>) -> Val<'b> {
        selector.equals(1).select(self.number.one(), 0)
    }

    /// The dwords of the element that has these channels. A store undoes the selectors, so a
    /// component comes from the first channel that would be loaded from it.
    pub fn encode(self, channels: [Val<'b>; 4]) -> [Val<'b>; 4] {
        let encoded = [0, 1, 2, 3].map(|index| {
            let unselected = self.constant(self.selectors[index]);
            let choices = self.selectors.into_iter().zip(channels);
            let value = choices.rfold(unselected, |later, (selector, channel)| {
                selector.equals(4 + index as u32).select(channel, later)
            });
            self.components[index].encode(value)
        });
        [0, 1, 2, 3].map(|dword| {
            let parts = self.components.into_iter().zip(encoded);
            parts.fold(self.bytes.like(0), |bits, (component, part)| {
                bits | component.dword().equals(dword).select(part, 0)
            })
        })
    }

    /// The first `count` channels of registers that have 16 bits for each, from `first_bit` on.
    pub fn widened(
        self,
        wave: &Wave<'b>,
        registers: &[Val<'b>],
        count: usize,
        first_bit: u32,
    ) -> Vec<Val<'b>> {
        let number = self.number;
        let widen = |channel| {
            let (index, at) = place_of_half(wave, channel, first_bit);
            let half = registers
                .get(index)
                .map_or(wave.b.b32(0), |register| register.field(at, 16));
            let integer = number.is_signed().select(half.signed_field(0, 16), half);
            number.is_integer().select(integer, half.half_to_float())
        };
        (0..count).map(widen).collect()
    }

    /// The inverse of [`widened`](Self::widened). A register that gets only one half starts as `rest`.
    pub fn narrowed(
        self,
        wave: &mut Wave<'b>,
        channels: &[Val<'b>],
        first_bit: u32,
        rest: impl FnOnce(&mut Wave<'b>) -> Val<'b>,
    ) -> Vec<Val<'b>> {
        let (last, _) = place_of_half(wave, channels.len() - 1, first_bit);
        let mut registers = vec![wave.b.b32(0); last + 1];
        if wave.machine.target.has(Features::PACKED_D16) && channels.len() % 2 == 1 {
            registers[last] = rest(wave);
        }
        for (channel, &value) in channels.iter().enumerate() {
            let [truncated, nearest] = [TRUNCATING, ENV].map(|env| value.float_to_half(env));
            let half = self.number.is_float().select(truncated, nearest);
            let half = self.number.is_integer().select(value, half);
            let (index, at) = place_of_half(wave, channel, first_bit);
            registers[index] = bits::insert(registers[index], half, at, 16);
        }
        registers
    }
}

/// A 16-bit channel's register, and its first bit there.
fn place_of_half(wave: &Wave, channel: usize, first_bit: u32) -> (usize, u32) {
    match wave.machine.target.has(Features::PACKED_D16) {
        true => (channel / 2, first_bit + 16 * (channel as u32 % 2)),
        false => (channel, 0),
    }
}

/// What `table` gives for an index of so many bits.
fn entry(index: Val<'_>, index_bits: u32, table: impl Fn(u32) -> u32) -> Val<'_> {
    if let Some(constant) = index.constant() {
        return index.like(table(constant as u32));
    }
    let entries: Vec<_> = (0..1 << index_bits).map(table).collect();
    let [found] = bits::look_up(&entries, index, index_bits);
    found
}
