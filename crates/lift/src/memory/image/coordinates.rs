//! What an image instruction's address registers hold.

use super::resource::Image;
use crate::wave::Wave;
use wavesmith_ir::Val;
use wavesmith_isa::descriptor::{ImageFields, image_kind};
use wavesmith_isa::{Features, ImagePart, Instruction, Modifier, Op, OpClass, Operand, Type, role};

/// Floats for an instruction with a sampler, and else integers. What an address lacks is zero.
#[derive(Clone, Copy)]
pub(super) struct Coordinates<'b> {
    /// Along a row, across the rows, and the plane or the layer.
    pub position: [Val<'b>; 3],
    /// How many of those are not a layer.
    pub axes: Val<'b>,
    pub level: Val<'b>,
    /// Six signed bits for each axis, each in a byte.
    pub offsets: Val<'b>,
    pub reference: Val<'b>,
    /// How the position changes to the next pixel of the row, and to the next row.
    pub gradients: [[Val<'b>; 3]; 2],
}

pub(super) fn has_part(op: Op, part: ImagePart) -> bool {
    matches!(op.class(), OpClass::Image(parts) if parts.contains(&part))
}

/// Hands out the address's registers in their order.
struct Reader<'a, 'b> {
    wave: &'a mut Wave<'b>,
    registers: std::slice::Iter<'a, u16>,
    are_floats: bool,
}

impl<'b> Reader<'_, 'b> {
    fn dword(&mut self, is_present: bool) -> Val<'b> {
        match is_present.then(|| self.registers.next()).flatten() {
            Some(&register) => self.wave.vector(register),
            None => self.wave.b.b32(0),
        }
    }

    /// Numbers of 16 bits come two to a register.
    fn numbers(&mut self, count: usize, are_short: bool) -> Vec<Val<'b>> {
        if !are_short {
            return (0..count).map(|_| self.dword(true)).collect();
        }
        let dwords: Vec<_> = (0..count.div_ceil(2)).map(|_| self.dword(true)).collect();
        let half = |index: usize| match dwords[index / 2].field(16 * (index as u32 % 2), 16) {
            half if self.are_floats => half.half_to_float(),
            half => half,
        };
        (0..count).map(half).collect()
    }
}

/// On GCN the image decides how many are read, so the encoding has only the first.
fn registers_of(instruction: &Instruction, is_counted: bool) -> Vec<u16> {
    let Operand::Vector { first, count } = instruction.src[role::ADDRESS] else {
        return Vec::new();
    };
    let more =
        (instruction.more_addresses.into_iter().map(u16::from)).zip(instruction.more_address_sizes);
    let runs = [(first, if is_counted { count } else { 16 })]
        .into_iter()
        .chain(more);
    runs.flat_map(|(first, count)| first..(first + u16::from(count)).min(256))
        .collect()
}

impl<'b> Coordinates<'b> {
    pub fn read(wave: &mut Wave<'b>, instruction: &Instruction, image: &Image<'b>) -> Self {
        let is_rdna = wave.machine.target.has(Features::RDNA);
        let registers = registers_of(instruction, is_rdna);
        let read = |wave: &mut Wave<'b>, axes, has_layer| {
            Self::of_shape(wave, instruction, &registers, axes, has_layer)
        };
        if instruction.op == Op::image_get_resinfo {
            return read(wave, 0, false);
        }
        // RDNA's instructions name their image's kind.
        let kind = match is_rdna {
            true => {
                (wave.b).b32(image_kind::LINE + instruction.modifiers.get(Modifier::Dim) as u32)
            }
            false => image.descriptor.get(ImageFields::KIND),
        };
        let has_layer = match kind.constant().filter(|_| is_rdna) {
            Some(kind) => (image_kind::CUBE..=image_kind::PLANE_ARRAY).contains(&(kind as u32)),
            None => instruction.has(Modifier::Da),
        };
        let is_line = kind.equals(image_kind::LINE) | kind.equals(image_kind::LINE_ARRAY);
        let is_volume = kind.equals(image_kind::VOLUME);
        let shapes = [(1, is_line), (2, !is_line & !is_volume), (3, is_volume)];
        let possible = (shapes.into_iter()).filter(|(_, is_it)| is_it.constant() != Some(0));
        let readings: Vec<_> = possible
            .map(|(axes, is_it)| (is_it, read(wave, axes, has_layer && axes < 3)))
            .collect();
        let mut found = (readings[1..].iter())
            .fold(readings[0].1, |others, (is_it, own)| own.or(*is_it, others));
        // GCN ignores a layer for an image that has none.
        if !is_rdna {
            found.position[2] = image.is_flat.select(0, found.position[2]);
        }
        found
    }

    fn of_shape(
        wave: &mut Wave<'b>,
        instruction: &Instruction,
        registers: &[u16],
        axes: usize,
        has_layer: bool,
    ) -> Self {
        let (op, b) = (instruction.op, wave.b);
        let is_short = instruction.has(Modifier::A16);
        let has = |part| has_part(op, part);
        // Only on GCN5 does `a16` shorten the gradients too.
        let has_short_gradients = has(ImagePart::ShortGradients)
            || (is_short && !wave.machine.target.has(Features::RDNA));
        let mut reader = Reader {
            wave,
            registers: registers.iter(),
            are_floats: op.src_types()[role::SAMPLER] != Type::Absent,
        };
        let padded =
            |given: &[Val<'b>]| [0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(b.b32(0)));
        let [offsets, _, reference] = [ImagePart::Offset, ImagePart::Bias, ImagePart::Reference]
            .map(|part| reader.dword(has(part)));
        let has_gradients = has(ImagePart::Gradients) || has(ImagePart::ShortGradients);
        let gradients = [(); 2].map(|()| {
            padded(&reader.numbers(axes * usize::from(has_gradients), has_short_gradients))
        });
        let has_level =
            has(ImagePart::Level) || has(ImagePart::LevelClamp) || op == Op::image_get_resinfo;
        let count = axes + usize::from(has_layer);
        let body = reader.numbers(count + usize::from(has_level), is_short);
        let mut position = padded(&body[..axes]);
        if has_layer {
            position[2] = body[axes];
        }
        Self {
            position,
            axes: b.b32(axes as u32),
            level: body.get(count).copied().unwrap_or(b.b32(0)),
            offsets,
            reference,
            gradients,
        }
    }

    /// These where the condition holds, and else the others.
    fn or(self, condition: Val<'b>, others: Self) -> Self {
        let choose = |own: [Val<'b>; 3], other: [Val<'b>; 3]| {
            [0, 1, 2].map(|axis| condition.select(own[axis], other[axis]))
        };
        Self {
            position: choose(self.position, others.position),
            axes: condition.select(self.axes, others.axes),
            level: condition.select(self.level, others.level),
            gradients: [0, 1].map(|way| choose(self.gradients[way], others.gradients[way])),
            ..self
        }
    }
}
