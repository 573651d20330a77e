//! Conversions of 8-bit and smaller floats, scaled ones, and those that round stochastically.

use super::integer::next_random;
use super::{Float, modified_source, moved_sources, old_result, span, write_result};
use crate::minifloat::{self, Minifloat, Narrowing};
use crate::wave::Wave;
use crate::{Refusal, bits};
use wavesmith_ir::Val;
use wavesmith_isa::{Element, Instruction, Modifier, Op, OpClass, Traits, Type};

#[derive(Clone, Copy)]
struct Conversion {
    to: Element,
    from: Element,
    count: usize,
    is_stochastic: bool,
}

impl Conversion {
    fn of(op: Op) -> Option<Self> {
        let (OpClass::Convert(from, to, count) | OpClass::ConvertStochastically(from, to, count)) =
            op.class()
        else {
            return None;
        };
        Some(Self {
            to,
            from,
            count: count.into(),
            is_stochastic: matches!(op.class(), OpClass::ConvertStochastically(..)),
        })
    }
}

pub(super) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<bool, Refusal> {
    let Instruction { op, dst, .. } = *instruction;
    let Some(conversion) = Conversion::of(op) else {
        return Ok(false);
    };
    let Conversion {
        to, from, count, ..
    } = conversion;
    let (target, mode) = (wave.machine.target, wave.mode());
    let (sources, enabled) = moved_sources(wave, instruction)?;
    let present = op
        .src_types()
        .iter()
        .take_while(|&&ty| ty != Type::Absent)
        .count();
    let scale = op
        .is(Traits::SCALES)
        .then(|| sources[present - 1].field(23, 8));
    let mut seed = conversion.is_stochastic.then_some(sources[1]);

    let items = items(wave, instruction, conversion, sources);
    let convert = |item| {
        let mut value = Minifloat::of(from, target).map_or(item, |format| format.decode(item));
        let Some(format) = Minifloat::of(to, target) else {
            let scaled = scale.map(|scale| minifloat::scaled(value, &[scale], mode));
            return scaled.map_or(value, |scaled| Float::single(mode).flushed_result(scaled));
        };
        let mut power = scale.map_or(value.like(0), |scale| scale - 127);
        if let Some(scale) = scale {
            value = scale.equals(255).select(f64::NAN, value);
        }
        if to.bits() > from.bits() {
            power = power.like(0) - power;
        }
        let code = format.encode(value, Narrowing { power, seed, mode });
        seed = seed.map(next_random);
        code
    };
    let dwords = bits::pack_items(
        &items.into_iter().map(convert).collect::<Vec<_>>(),
        to.bits(),
    );

    let bits = to.bits() * count as u32;
    let value = match dwords[..] {
        [part] if bits < 32 => {
            let [op_sel, byte_sel] = selectors(instruction);
            let byte = (op_sel >> 2 | byte_sel) & !(bits / 8 - 1);
            bits::insert(old_result(wave, instruction)?, part, 8 * byte, bits)
        }
        [whole] => whole,
        [low, high] => low.pack(high),
        _ => {
            wave.write_dwords(dst[0], &dwords);
            return Ok(true);
        }
    };
    write_result(wave, instruction, value, enabled)?;
    Ok(true)
}

fn selectors(instruction: &Instruction) -> [u32; 2] {
    [Modifier::OpSel, Modifier::ByteSel].map(|modifier| instruction.modifiers.get(modifier) as u32)
}

/// The codes to convert.
fn items<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    Conversion { from, count, .. }: Conversion,
    sources: [Val<'b>; 3],
) -> Vec<Val<'b>> {
    let Instruction { op, src, .. } = *instruction;
    let [op_sel, byte_sel] = selectors(instruction);
    let modified = |position| modified_source(instruction, position, sources[position]);
    let dwords = match (op.src_types()[0], from.bits() * count as u32) {
        (Type::F32, _) => (0..count).map(modified).collect(),
        (Type::F16 | Type::Bf16, _) => vec![modified(0)],
        (_, bits @ ..32) => {
            let byte = if bits == 8 {
                op_sel & 3 | byte_sel
            } else {
                2 * (op_sel & 1)
            };
            let offset = instruction
                .sdwa()
                .map_or(8 * byte, |sdwa| span(sdwa.src[0]).0);
            vec![sources[0] >> offset]
        }
        (_, 32) => vec![sources[0]],
        (Type::B512, 1024) => {
            let [even, odd] = [0, 1].map(|position| wave.read_dwords(src[position]));
            even.into_iter().zip(odd).flat_map(<[_; 2]>::from).collect()
        }
        (_, 64) => vec![sources[0].low(), sources[0].high()],
        _ => wave.read_dwords(src[0]),
    };
    (0..count)
        .map(|index| bits::item(&dwords, from.bits(), index))
        .collect()
}
