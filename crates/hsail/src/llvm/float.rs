//! Floating-point operations, on one element.

use super::{
    builder::{Ty, Value},
    function::Function,
};
use crate::brig::*;
use wavesmith_isa::Features;

/// The bits of the significand that a float of this size stores.
pub fn fraction_bits(bits: u32) -> u32 {
    match bits {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

/// The bits of infinity, which are those of the exponent.
pub fn infinity(bits: u32) -> i128 {
    (1 << (bits - 1)) - (1 << fraction_bits(bits))
}

pub fn one(bits: u32) -> i128 {
    infinity(bits) >> 1 & infinity(bits)
}

fn with_sign<'b>(magnitude: Value<'b>, sign: Value<'b>) -> Value<'b> {
    (magnitude & !magnitude.top_bit()) | (sign & sign.top_bit())
}

impl<'b> Function<'b> {
    /// Applies `_ftz` to a float's bits.
    pub fn flush(&self, i: &Instruction, x: Value<'b>) -> Value<'b> {
        match x.bits() {
            _ if !i.flushes => x,
            32 if self.unit.mode_flushes => x.as_float().apply("canonicalize", &[]).as_int(),
            bits => (x & infinity(bits)).is("eq", 0).select(x & x.top_bit(), x),
        }
    }

    /// A source's bits as a float of at least 32 bits.
    pub fn float_input(&self, i: &Instruction, x: Value<'b>) -> Value<'b> {
        self.flush(i, x)
            .as_float()
            .cast("fpext", Ty::Float(x.bits().max(32)))
    }

    /// 1.0 or 0.0; for an integer, 0 and either 1 or all ones.
    pub fn truth(&self, holds: Value<'b>, ty: Type, fills: bool) -> Value<'b> {
        match ty.kind {
            Kind::Float => holds.select(self.b.int(ty.bits, one(ty.bits)), 0),
            _ => holds.resize(ty.bits, fills),
        }
    }

    pub fn float(&self, i: &Instruction, x: &[Value<'b>]) -> Value<'b> {
        let (bits, direction) = (i.ty.bits, self.direction(i));
        // These keep a NaN's payload, so f16 is not widened.
        match i.opcode {
            Opcode::Abs if bits == 16 => return x[0] & !x[0].top_bit(),
            Opcode::Neg if bits == 16 => return x[0] ^ x[0].top_bit(),
            Opcode::Abs => return x[0].as_float().apply("fabs", &[]).as_int(),
            Opcode::Neg => return (-x[0].as_float()).as_int(),
            Opcode::CopySign => return with_sign(x[0], x[1]),
            _ => {}
        }
        let inputs: Vec<_> = x.iter().map(|&x| self.float_input(i, x)).collect();
        let mut wide = self.compute(i, &inputs, direction);
        // Given the chance, LLVM computes in f16. Before GCN3 it then keeps excess precision, and
        // its division and square root are not rounded correctly.
        let has_f16 = self.unit.options.target.has(Features::HALF_MODE);
        if bits == 16 && (!has_f16 || matches!(i.opcode, Opcode::Div | Opcode::Sqrt)) {
            wide = wide.opaque();
        }
        let mut result = self.narrow(wide, bits, direction);
        if i.opcode == Opcode::Fract {
            let source = self.flush(i, x[0]);
            let magnitude = source & !source.top_bit();
            let below_one =
                (result & !result.top_bit()).apply("umin", &[result.constant(one(bits) - 1)]);
            let is_special = magnitude.is("eq", 0) | magnitude.is("eq", infinity(bits));
            result = is_special.select(source & source.top_bit(), below_one);
            let quiet = source | (1 << (fraction_bits(bits) - 1));
            result = magnitude.is("ugt", infinity(bits)).select(quiet, result);
        }
        self.flush(i, result)
    }

    /// The result, in a float from which one more rounding gives the instruction's own.
    fn compute(&self, i: &Instruction, x: &[Value<'b>], direction: Direction) -> Value<'b> {
        use Opcode::*;
        let (b, a) = (self.b, x[0]);
        let quiet = |x: Value<'b>| x.apply("canonicalize", &[]);
        // With this leeway LLVM takes the hardware's approximation, and still handles subnormals.
        let native = |text: String| b.define(a.ty, format_args!("{text}, !fpmath !{{float 2.5}}"));
        let reciprocal = |x: Value<'b>| native(format!("fdiv {} 1.0, {}", x.ty, x.bare()));
        let root = || native(format!("call {} @llvm.sqrt({a})", a.ty));
        // The hardware takes up to 256 turns. `fract` would blur a small negative angle.
        let turns = || {
            let turns = a * b
                .int(32, (0.5 * std::f32::consts::FRAC_1_PI).to_bits())
                .as_float();
            turns
                .apply("fabs", &[])
                .is("olt", b.int(32, one(32)).as_float())
                .select(turns, turns.apply("amdgcn.fract", &[]))
        };
        match i.opcode {
            Add => self.add(a, x[1], direction),
            Sub => self.add(a, -x[1], direction),
            Mul => self.multiply(a, x[1], direction),
            // A sum in f32 could round twice.
            Fma | Mad if i.ty.bits == 16 => {
                let wide = |index: usize| x[index].cast("fpext", Ty::Float(64));
                self.fused([wide(0), wide(1), wide(2)], direction).opaque()
            }
            Fma | Mad => self.fused([a, x[1], x[2]], direction),
            NFma => a.apply("fma", &x[1..]),
            Div => self.divide(a, x[1], direction),
            Sqrt => self.square_root(a, direction),
            Fract => self.add(a, -a.apply("floor", &[]), direction),
            // A signalling NaN loses to a number, as a quiet one does.
            Max => quiet(a).apply("maxnum", &[quiet(x[1])]),
            Min => quiet(a).apply("minnum", &[quiet(x[1])]),
            Ceil => self.integral(a, Direction::Up),
            Floor => self.integral(a, Direction::Down),
            Rint => self.integral(a, Direction::Nearest),
            Trunc => self.integral(a, Direction::Zero),
            NSin => turns().apply("amdgcn.sin", &[]),
            NCos => turns().apply("amdgcn.cos", &[]),
            NExp2 => a.apply("exp2", &[]),
            NLog2 => a.apply("log2", &[]),
            NRcp => reciprocal(a),
            NSqrt => root(),
            NRsqrt => reciprocal(root()),
            other => unreachable!("{other:?} takes no floats"),
        }
    }

    /// HSAIL's mask is the hardware's.
    pub fn class(&self, x: Value<'b>, mask: Value<'b>) -> Value<'b> {
        if x.bits() > 16 {
            return self
                .b
                .intrinsic(Ty::Int(1), "amdgcn.class", &[x.as_float(), mask]);
        }
        // GCN2 has no such instruction for f16. The classes lie in order on both sides of zero.
        let (magnitude, infinity) = (x & 0x7fff, infinity(16));
        let at_least = |bound| magnitude.is("uge", bound).to(32);
        let rank = at_least(1) + at_least(0x400) + at_least(infinity);
        let number = x.is("slt", 0).select(mask.constant(5) - rank, rank + 6);
        let class = magnitude
            .is("ugt", infinity)
            .select(at_least(infinity | 0x200), number);
        (mask >> class).to(1)
    }
}
