//! Instructions that move elements about, or combine those of one value.

use super::{
    builder::{Ty, Value},
    function::{Function, constant, elements, operand},
};
use crate::{Checked, brig::*, require};

impl<'b> Function<'b> {
    pub fn rearrange(&self, i: &Instruction) -> Checked<Value<'b>> {
        use Opcode::*;
        let (own, other) = (i.ty, i.source_type);
        let count = own.count as usize;
        let parts = |index, ty: Type| Ok(self.source(i, index, ty)?.split(ty.bits));
        // The first bit of the element that an operand chooses.
        let position = |index, ty: Type| {
            let chosen = self.source(i, index, Type::U32)? & i128::from(ty.count - 1);
            Ok((chosen * i128::from(ty.bits)).to(ty.total_bits()))
        };
        let results: Vec<_> = match i.opcode {
            Combine => {
                let sources = elements(operand(i, 1)?);
                require(
                    sources.len() as u32 * other.bits == own.bits,
                    "its two types disagree",
                )?;
                sources
                    .iter()
                    .map(|source| self.read(source, other))
                    .collect::<Checked<_>>()?
            }
            Shuffle => {
                let (sources, control) =
                    ([parts(1, own)?, parts(2, own)?], constant(i, 3, 1 << 32)?);
                let chosen = |index: usize| {
                    control.unbounded_shr(index as u32 * count.ilog2()) as usize % count
                };
                (0..count)
                    .map(|index| sources[2 * index / count][chosen(index)])
                    .collect()
            }
            UnpackLo | UnpackHi => {
                let sources = [parts(1, own)?, parts(2, own)?];
                let first = if i.opcode == UnpackLo { 0 } else { count / 2 };
                (0..count)
                    .map(|index| sources[index % 2][first + index / 2])
                    .collect()
            }
            Pack => {
                let ([packed, element], at) = (self.sources(i, [own, other])?, position(3, own)?);
                let place = |x: Value<'b>| x.to(own.bits).to(packed.bits()) << at;
                vec![packed & !place(packed.constant(-1)) | place(element)]
            }
            Unpack => {
                let element = (self.source(i, 1, other)? >> position(2, other)?).to(other.bits);
                vec![element.resize(own.bits, other.is_signed())]
            }
            PackCvt => {
                let rounding = Rounding {
                    direction: Some(Direction::Nearest),
                    saturates: true,
                };
                let byte =
                    |x: Value<'b>| self.float_to_integer(x.as_float(), own.element(), rounding);
                self.sources(i, [other; 4])?.map(byte).into()
            }
            UnpackCvt => {
                let byte = parts(1, other)?[constant(i, 2, 4)? as usize];
                vec![byte.cast("uitofp", Ty::Float(32)).as_int()]
            }
            Lerp => {
                let [a, b, rounding] = self.sources(i, [own; 3])?;
                vec![a.apply("amdgcn.lerp", &[b, rounding])]
            }
            _ => {
                let [a, b, addend] = self.sources(i, [other, other, own])?;
                vec![match other.bits {
                    _ if i.opcode == SadHi => a.apply("amdgcn.sad.hi.u8", &[b, addend]),
                    8 => a.apply("amdgcn.sad.u8", &[b, addend]),
                    16 => a.apply("amdgcn.sad.u16", &[b, addend]),
                    _ => a.apply("umax", &[b]) - a.apply("umin", &[b]) + addend,
                }]
            }
        };
        Ok(Value::join(&results))
    }
}
