//! `cvt`.

use super::{
    builder::{Ty, Value},
    function::Function,
};
use crate::{Checked, brig::*};

impl<'b> Function<'b> {
    pub fn convert(&self, i: &Instruction) -> Checked<Value<'b>> {
        let (to, from) = (i.ty, i.source_type);
        let x = self.source(i, 1, from)?;
        Ok(match (from.kind, to.kind) {
            (Kind::Bits, _) => self.truth(x, to, false),
            (Kind::Float, Kind::Bits) => (self.flush(i, x) << 1).is("ne", 0),
            (_, Kind::Bits) => x.is("ne", 0),
            (Kind::Float, Kind::Float) => {
                let x = self.float_input(i, x);
                let wide = x.cast("fpext", Ty::Float(x.bits().max(to.bits)));
                self.flush(i, self.narrow(wide, to.bits, self.direction(i)))
            }
            (Kind::Float, _) => self.float_to_integer(self.float_input(i, x), to, i.rounding),
            (_, Kind::Float) => {
                self.integer_to_float(x, from.is_signed(), to.bits, self.direction(i))
            }
            _ => x.resize(to.bits, from.is_signed()),
        })
    }

    pub fn float_to_integer(&self, x: Value<'b>, to: Type, rounding: Rounding) -> Value<'b> {
        let whole = match rounding.direction {
            None | Some(Direction::Zero) => x,
            Some(direction) => self.integral(x, direction),
        };
        let name = if to.is_signed() { "fptosi" } else { "fptoui" };
        match rounding.saturates {
            true => self
                .b
                .intrinsic(Ty::Int(to.bits), &format!("{name}.sat"), &[whole]),
            false => whole
                .cast(name, Ty::Int(to.bits.max(32)))
                .unary("freeze")
                .to(to.bits),
        }
    }

    fn integer_to_float(
        &self,
        x: Value<'b>,
        is_signed: bool,
        bits: u32,
        direction: Direction,
    ) -> Value<'b> {
        let name = if is_signed { "sitofp" } else { "uitofp" };
        let wide = match x.bits() {
            // An integer that f32 rounds is too large for f16 anyway.
            _ if direction == Direction::Nearest => x.cast(name, Ty::Float(bits.max(32))),
            64 => {
                let halves = x.split(32);
                let high = halves[1].cast(name, Ty::Float(64));
                let high = high.apply("ldexp", &[self.b.int(32, 32)]);
                let sum = self.add(high, halves[0].cast("uitofp", Ty::Float(64)), direction);
                // Rounding down would make a zero negative.
                x.is("ne", 0).select(sum.as_int(), 0).as_float()
            }
            _ => x.cast(name, Ty::Float(64)),
        };
        self.narrow(wide, bits, direction)
    }
}
