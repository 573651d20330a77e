//! Typed buffer accesses, which convert between registers and a format in memory.

use super::buffer::Element;
use super::format::{self, ElementFormat, IN_ORDER};
use super::kind::is_never;
use super::{Address, Transfer, lds, other_half};
use crate::wave::Wave;
use wavesmith_ir::{AccessKind, Val};
use wavesmith_isa::{Format, Instruction, Modifier, Op, OpClass, Traits, role};

pub(super) fn has_format_in_resource(op: Op) -> bool {
    op.format() == Format::Mubuf
        && matches!(op.class(), OpClass::Channels(_) | OpClass::ShortChannels(_))
}

fn format_of<'b>(
    wave: &Wave<'b>,
    instruction: &Instruction,
    element: Element<'b>,
) -> ElementFormat<'b> {
    let (code, selectors) = if has_format_in_resource(instruction.op) {
        (element.resource.format(), element.resource.selectors())
    } else {
        let code = instruction.modifiers.get(Modifier::Format) as u32;
        (wave.b.b32(code), wave.b.b32(IN_ORDER))
    };
    let (data, number) = format::split(wave.machine.target, code);
    ElementFormat::new(data, number & 7, selectors)
}

/// Moves an element of `size` bytes, which is in range or out of it as a whole.
fn access<'b>(
    wave: &mut Wave<'b>,
    element: Element<'b>,
    size: Val<'b>,
    data: Option<[Val<'b>; 4]>,
) -> [Val<'b>; 4] {
    let in_range = element.address(wave, 0).in_range;
    let narrow = [1, 2].map(|bytes: u8| (0, bytes, size.equals(u32::from(bytes))));
    let dwords = [0, 1, 2, 3].map(|dword| (dword, 4, size.ge_u(4 * (dword as u32 + 1))));
    let mut loaded = [wave.b.b32(0); 4];
    for (dword, bytes, exists) in narrow.into_iter().chain(dwords) {
        if is_never(exists) {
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

pub(super) fn execute<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    mut element: Element<'b>,
) {
    let Instruction { op, dst, src, .. } = *instruction;
    let format = format_of(wave, instruction, element);
    element.checked_bytes = format.bytes.max_u(1);
    let (OpClass::Channels(channels) | OpClass::ShortChannels(channels)) = op.class() else {
        unreachable!("only an instruction of these classes is typed");
    };
    let count = usize::from(channels);
    let is_narrow = matches!(op.class(), OpClass::ShortChannels(_));
    let first_bit = if op.is(Traits::HIGH_HALF) { 16 } else { 0 };
    if op.is(Traits::STORES) {
        let mut given = wave.read_dwords(src[role::DATA]);
        if is_narrow {
            given = format.widened(wave, &given, count, first_bit);
        }
        let channel = |index: usize| given.get(index).copied().unwrap_or(wave.b.b32(0));
        let dwords = format.encode(std::array::from_fn(channel));
        access(wave, element, format.bytes, Some(dwords));
        return;
    }
    let dwords = access(wave, element, format.bytes, None);
    let in_range = element.address(wave, 0).in_range;
    let components = format.decode(dwords).map(|value| in_range.select(value, 0));
    let mut registers = format.channels(components)[..count].to_vec();
    if is_narrow {
        let rest = |wave: &mut Wave<'b>| other_half(wave, dst[0], channels / 2);
        registers = format.narrowed(wave, &registers, first_bit, rest);
    }
    let transfer = Transfer::plain(AccessKind::Load, 4);
    lds::deliver_to_register_or_lds(wave, instruction, transfer, registers);
}
