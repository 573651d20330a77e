//! Rounding in each direction. LLVM knows only rounding to nearest.
//!
//! A sum or a product is one instruction between two changes of MODE. Other results are rounded to
//! nearest, and then moved to their neighbour if they lie on the wrong side of the exact value.

use super::{
    builder::{Ty, Value, list},
    function::Function,
};
use crate::brig::{Direction, Direction::*, Instruction};

fn magnitude(x: Value) -> Value {
    x.apply("fabs", &[])
}

fn double(x: Value) -> Value {
    x.cast("fpext", Ty::Float(64))
}

/// The bits of `nearest`, given two floats that compare as its magnitude and the exact one do.
fn correct<'b>(
    nearest: Value<'b>,
    own: Value<'b>,
    exact: Value<'b>,
    direction: Direction,
) -> Value<'b> {
    let x = nearest.as_int();
    let inwards = x - own.is("ogt", exact).to(x.bits());
    let outwards = || x + own.is("olt", exact).to(x.bits());
    match direction {
        Nearest => x,
        Zero => inwards,
        Up => x.is("slt", 0).select(inwards, outwards()),
        Down => x.is("slt", 0).select(outwards(), inwards),
    }
}

impl<'b> Function<'b> {
    pub fn direction(&self, i: &Instruction) -> Direction {
        let program = self.unit.program;
        let default = program.modules[self.id.module]
            .rounding
            .or(program.rounding);
        i.rounding.direction.or(default).unwrap_or(Nearest)
    }

    fn in_mode(&self, name: &str, x: &[Value<'b>], direction: Direction) -> Value<'b> {
        let mode = match direction {
            Nearest => 0,
            Up => 0b0101,
            Down => 0b1010,
            Zero => 0b1111,
        };
        // Two changes of one register need wait states between them.
        let set = |mode| format!("s_nop 1\\0As_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), {mode}");
        let operands = list((0..=x.len()).map(|index| format!("${index}")));
        let callee = format!(
            "asm \"{}\\0Av_{name}_f{} {operands}\\0A{}\\0As_nop 1\", \"=v{}\"",
            set(mode),
            x[0].bits(),
            set(0),
            ",v".repeat(x.len())
        );
        self.b.call(x[0].ty, callee, x)
    }

    pub fn add(&self, a: Value<'b>, b: Value<'b>, direction: Direction) -> Value<'b> {
        match direction {
            Nearest => a + b,
            _ => self.in_mode("add", &[a, b], direction),
        }
    }

    pub fn multiply(&self, a: Value<'b>, b: Value<'b>, direction: Direction) -> Value<'b> {
        match direction {
            Nearest => a * b,
            _ => self.in_mode("mul", &[a, b], direction),
        }
    }

    pub fn fused(&self, x: [Value<'b>; 3], direction: Direction) -> Value<'b> {
        match direction {
            Nearest => x[0].apply("fma", &x[1..]),
            _ => self.in_mode("fma", &x, direction),
        }
    }

    /// A double's significand and exponent, with which no product overflows or underflows.
    fn parts(&self, x: Value<'b>) -> (Value<'b>, Value<'b>) {
        let exponent = self.b.intrinsic(Ty::Int(32), "amdgcn.frexp.exp", &[x]);
        (magnitude(x).apply("amdgcn.frexp.mant", &[]), exponent)
    }

    /// Corrects a double by the sign of `a * b - c`.
    fn by_residue(
        &self,
        nearest: Value<'b>,
        [a, b, c]: [Value<'b>; 3],
        direction: Direction,
    ) -> Value<'b> {
        let zero = self.b.int(64, 0).as_float();
        correct(nearest, a.apply("fma", &[b, -c]), zero, direction).as_float()
    }

    /// An inexact quotient or root of narrower floats is too far from all of them for a double to
    /// round onto one, so the double serves as the exact value.
    pub fn divide(&self, a: Value<'b>, b: Value<'b>, direction: Direction) -> Value<'b> {
        match a.bits() {
            _ if direction == Nearest => a / b,
            32 => double(a) / double(b),
            _ => {
                let (quotient, (a, above), (b, below)) = (a / b, self.parts(a), self.parts(b));
                let scaled = magnitude(quotient).apply("ldexp", &[below - above]);
                self.by_residue(quotient, [scaled, b, a], direction)
            }
        }
    }

    pub fn square_root(&self, a: Value<'b>, direction: Direction) -> Value<'b> {
        match a.bits() {
            _ if direction == Nearest => a.apply("sqrt", &[]),
            32 => double(a).apply("sqrt", &[]),
            _ => {
                let (root, half) = (a.apply("sqrt", &[]), -self.parts(a).1.shift_right(true, 1));
                let scaled = root.apply("ldexp", &[half]);
                self.by_residue(
                    root,
                    [scaled, scaled, a.apply("ldexp", &[half * 2])],
                    direction,
                )
            }
        }
    }

    /// The bits of a float, in a size that is no larger.
    pub fn narrow(&self, x: Value<'b>, bits: u32, direction: Direction) -> Value<'b> {
        let nearest = x.cast("fptrunc", Ty::Float(bits));
        match direction == Nearest || x.bits() == bits {
            true => nearest.as_int(),
            false => correct(
                nearest,
                magnitude(nearest.cast("fpext", x.ty)),
                magnitude(x),
                direction,
            ),
        }
    }

    pub fn integral(&self, x: Value<'b>, direction: Direction) -> Value<'b> {
        let name = match direction {
            Nearest => "rint",
            Zero => "trunc",
            Up => "ceil",
            Down => "floor",
        };
        x.apply(name, &[])
    }
}
