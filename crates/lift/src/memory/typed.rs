//! Typed buffer accesses, which convert between registers and a format in memory.
//!
//! The format may come from a descriptor, so it is a value like any other, and the code chooses
//! among all conversions. For a format in the instruction, all but one choice folds away.

use super::buffer::Element;
use super::{Address, Transfer, lds, other_half};
use crate::bits::{self, choose};
use crate::valu::convert::{normalize, to_signed};
use crate::wave::Wave;
use wavesmith_ir::{AccessKind, FloatEnv, Relation, Rounding, Val, Width};
use wavesmith_isa::{
    Features, Format, Instruction, Modifier, OpClass, Traits, role, split_buffer_format,
};

const ENV: FloatEnv = FloatEnv::NORMAL;
const TRUNCATING: FloatEnv = FloatEnv {
    rounding: Rounding::TowardZero,
    ..ENV
};

/// The bits of each data format's components, from the lowest.
const DATA_FORMATS: [[u8; 4]; 15] = [
    [0, 0, 0, 0],
    [8, 0, 0, 0],
    [16, 0, 0, 0],
    [8, 8, 0, 0],
    [32, 0, 0, 0],
    [16, 16, 0, 0],
    [11, 11, 10, 0],
    [10, 11, 11, 0],
    [2, 10, 10, 10],
    [10, 10, 10, 2],
    [8, 8, 8, 8],
    [32, 32, 0, 0],
    [16, 16, 16, 16],
    [32, 32, 32, 0],
    [32, 32, 32, 32],
];

/// Number formats come in pairs of unsigned and signed: normalised, scaled and integer. Then come
/// OpenGL's signed normalised format, which has no zero, and floats.
#[derive(Clone, Copy)]
struct NumberFormat<'b>(Val<'b>);

impl<'b> NumberFormat<'b> {
    fn is_signed(self) -> Val<'b> {
        self.0.bit(0) ^ self.0.ge_u(6)
    }

    fn is_scaled(self) -> Val<'b> {
        (self.0 >> 1).equals(1)
    }

    fn is_integer(self) -> Val<'b> {
        (self.0 >> 1).equals(2)
    }

    fn lacks_zero(self) -> Val<'b> {
        self.0.equals(6)
    }

    fn is_float(self) -> Val<'b> {
        self.0.equals(7)
    }
}

/// One component of a format. It has no bits if the format lacks it.
#[derive(Clone, Copy)]
struct Component<'b> {
    offset: Val<'b>,
    bits: Val<'b>,
    number: NumberFormat<'b>,
}

fn to_float(integer: Val<'_>) -> Val<'_> {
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
    fn unless_whole(self, whole: Val<'b>, converted: Val<'b>) -> Val<'b> {
        let value = self.bits.equals(32).select(whole, converted);
        self.bits.equals(0).select(0, value)
    }

    fn decode(self, dwords: [Val<'b>; 4]) -> Val<'b> {
        let (number, dword) = (self.number, choose(dwords, self.dword()));
        let field = |signed| bits::extract(dword, self.offset, self.bits, signed);
        let integer = number.is_signed().select(field(true), field(false));
        let fraction = number
            .lacks_zero()
            .select(to_float((integer << 1) + 1), to_float(integer))
            .fdiv(
                to_float(number.lacks_zero().select(self.ones(), self.largest())),
                ENV,
            );
        let mut value = fraction
            .compare(Relation::LESS, -1.0, ENV)
            .select(-1.0, fraction);
        value = number.is_scaled().select(to_float(integer), value);
        value = number.is_integer().select(integer, value);
        let half = integer << self.digits_short_of_half();
        self.unless_whole(dword, number.is_float().select(half.half_to_float(), value))
    }

    /// The component's bits, at their place in their dword.
    fn encode(self, value: Val<'b>) -> Val<'b> {
        let (number, largest) = (self.number, self.largest());
        let is_signed = number.is_signed();
        let saturated = |a: Val<'b>| a.min_s(largest).max_s(is_signed.select(!largest, 0));
        let mut bits = normalize(value, to_float(largest), is_signed, Rounding::NearestEven);
        let whole = to_signed(value.round(Rounding::NearestEven, ENV));
        bits = number.is_scaled().select(saturated(whole), bits);
        let integer = is_signed.select(saturated(value), value.min_u(largest));
        bits = number.is_integer().select(integer, bits);
        let half = value.float_to_half(TRUNCATING);
        let underflows = self.bits.lt_u(16) & value.lt_s(0) & !value.is_nan();
        let float = underflows.select(0, half >> self.digits_short_of_half());
        bits = number.is_float().select(float, bits);
        self.unless_whole(value, (bits & self.ones()) << self.offset)
    }
}

/// How an instruction sees its element.
#[derive(Clone, Copy)]
struct Layout<'b> {
    components: [Component<'b>; 4],
    number: NumberFormat<'b>,
    bits: Val<'b>,
    selectors: [Val<'b>; 4],
}

impl<'b> Layout<'b> {
    fn new(wave: &Wave<'b>, instruction: &Instruction, element: Element<'b>) -> Self {
        let (b, resource) = (wave.b, element.resource);
        let (mut format, selectors) = if instruction.op.format() == Format::Mtbuf {
            let format = b.b32(instruction.modifiers.get(Modifier::Format) as u32);
            (format, [4, 5, 6, 7].map(|own| b.b32(own)))
        } else {
            (
                resource.format(),
                [0, 1, 2, 3].map(|channel| resource.selector(channel)),
            )
        };
        if wave.machine.target.has(Features::RDNA_BUFFERS) {
            let split =
                |format| split_buffer_format(wave.machine.target, format).unwrap_or(0) as u8;
            let dword =
                |dword: u32| u32::from_le_bytes([0, 1, 2, 3].map(|byte| split(4 * dword + byte)));
            let [four] = bits::look_up(&(0..32).map(dword).collect::<Vec<_>>(), format >> 2, 5);
            format = (four >> (format << 3)) & 0x7f;
        }
        let (data, number) = (format & 15, NumberFormat(format >> 4));
        let [widths] = bits::look_up(&DATA_FORMATS.map(u32::from_le_bytes), data, 4);
        let mut end = b.b32(0);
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
            bits: end,
            selectors,
        }
    }

    fn selected(self, values: [Val<'b>; 4]) -> [Val<'b>; 4] {
        let one = self.number.is_integer().select(1, 1.0);
        self.selectors.map(|selector| {
            let constant = selector.equals(1).select(one, 0);
            selector.bit(2).select(choose(values, selector), constant)
        })
    }

    /// Moves the element, which is in range or out of it as a whole.
    fn access(
        self,
        wave: &mut Wave<'b>,
        element: Element<'b>,
        data: Option<[Val<'b>; 4]>,
    ) -> [Val<'b>; 4] {
        let in_range = element.address(wave, 0).in_range;
        let narrow = [1, 2].map(|bytes: u8| (0, bytes, self.bits.equals(8 * u32::from(bytes))));
        let dwords = [0, 1, 2, 3].map(|dword| (dword, 4, self.bits.ge_u(32 * (dword as u32 + 1))));
        let mut loaded = [wave.b.b32(0); 4];
        for (dword, bytes, exists) in narrow.into_iter().chain(dwords) {
            if exists.constant() == Some(0) {
                continue;
            }
            let address = Address {
                in_range: in_range & exists,
                ..element.address(wave, 4 * dword as i32)
            };
            match data {
                Some(data) => {
                    _ = address.access(Transfer::plain(AccessKind::Store, bytes), &[data[dword]])
                }
                None => {
                    let part = address.access(Transfer::plain(AccessKind::Load, bytes), &[]);
                    loaded[dword] = loaded[dword] | part[0];
                }
            }
        }
        loaded
    }

    fn load(self, wave: &mut Wave<'b>, element: Element<'b>) -> [Val<'b>; 4] {
        let dwords = self.access(wave, element, None);
        let in_range = element.address(wave, 0).in_range;
        self.selected(
            self.components
                .map(|part| in_range.select(part.decode(dwords), 0)),
        )
    }

    fn store(self, wave: &mut Wave<'b>, element: Element<'b>, values: [Val<'b>; 4]) {
        let values = self.selected(values);
        let dwords = [0, 1, 2, 3].map(|dword| {
            let parts = self.components.into_iter().zip(values);
            parts.fold(wave.b.b32(0), |bits, (part, value)| {
                bits | part.dword().equals(dword).select(part.encode(value), 0)
            })
        });
        self.access(wave, element, Some(dwords));
    }

    fn widened(self, half: Val<'b>) -> Val<'b> {
        let integer = self
            .number
            .is_signed()
            .select(half.signed_field(0, 16), half);
        self.number
            .is_integer()
            .select(integer, half.half_to_float())
    }

    fn narrowed(self, value: Val<'b>) -> Val<'b> {
        let [truncated, nearest] = [TRUNCATING, ENV].map(|env| value.float_to_half(env));
        let half = self.number.is_float().select(truncated, nearest);
        self.number.is_integer().select(value, half)
    }
}

pub(super) fn execute<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    mut element: Element<'b>,
) {
    let Instruction { op, dst, src, .. } = *instruction;
    let layout = Layout::new(wave, instruction, element);
    element.checked_bytes = (layout.bits >> 3).max_u(1);
    let (OpClass::Channels(channels) | OpClass::ShortChannels(channels)) = op.class() else {
        unreachable!("only an instruction of these classes is typed");
    };
    let channels = usize::from(channels);
    let is_narrow = matches!(op.class(), OpClass::ShortChannels(_));
    let is_packed = wave.machine.target.has(Features::PACKED_D16);
    // A 16-bit channel's register, and its first bit there.
    let place = |channel: usize| match is_packed {
        true if op.is(Traits::HIGH_HALF) => (0, 16),
        true => (channel / 2, 16 * (channel as u32 % 2)),
        false => (channel, 0),
    };
    let zero = wave.b.b32(0);
    if op.is(Traits::STORES) {
        let registers = wave.read_dwords(src[role::DATA]);
        let register = |index: usize| registers.get(index).copied().unwrap_or(zero);
        let values = std::array::from_fn(|channel| match place(channel) {
            _ if channel >= channels => zero,
            (index, at) if is_narrow => layout.widened(register(index).field(at, 16)),
            _ => register(channel),
        });
        return layout.store(wave, element, values);
    }
    let mut registers = layout.load(wave, element)[..channels].to_vec();
    if is_narrow {
        let values = std::mem::replace(&mut registers, vec![zero; place(channels - 1).0 + 1]);
        if is_packed && channels % 2 == 1 {
            registers[channels / 2] = other_half(wave, dst[0], channels as u8 / 2);
        }
        for (channel, value) in values.into_iter().enumerate() {
            let (index, at) = place(channel);
            registers[index] = bits::insert(registers[index], layout.narrowed(value), at, 16);
        }
    }
    let transfer = Transfer::plain(AccessKind::Load, 4);
    lds::deliver_to_register_or_lds(wave, instruction, transfer, registers);
}
