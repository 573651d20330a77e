//! Random expressions give what the host computes, wherever they stand. `WAVESMITH_SEEDS=0..10000` runs more.

use crate::{Loaded, TARGETS, seeds};
use fastrand::Rng;
use half::{bf16, f16};
use std::fmt::Write;
use wavesmith_runtime::Grid;

const LANES: usize = 64;
const EXPRESSIONS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Type {
    U32,
    I32,
    U64,
    F32,
}

/// Its text, and its bits in each lane.
type Expression = (String, [u64; LANES]);

struct Generator {
    random: Rng,
    /// The scalars take the first lane's.
    inputs: [u64; LANES],
}

fn float(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn bits(float: f32) -> u64 {
    float.to_bits().into()
}

impl Type {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    fn wrap(self, value: i128) -> u64 {
        if self == Self::U64 {
            value as u64
        } else {
            (value as u32).into()
        }
    }

    fn value(self, bits: u64) -> i128 {
        if self == Self::I32 {
            (bits as i32).into()
        } else {
            bits.into()
        }
    }
}

impl Generator {
    fn converted(&mut self, to: Type, depth: u32) -> Expression {
        let from = match to {
            Type::F32 => Type::I32,
            Type::U64 => [Type::U32, Type::I32][self.random.usize(..2)],
            _ => [Type::U32, Type::I32, Type::U64, Type::F32][self.random.usize(..4)],
        };
        let (text, lanes) = self.expression(from, depth);
        let convert = |x: u64| match (from, to) {
            (Type::F32, Type::U32) => (float(x) as u32).into(),
            (Type::F32, _) => to.wrap((float(x) as i32).into()),
            (_, Type::F32) => bits((x as i32 % 1000) as f32),
            _ => to.wrap(from.value(x)),
        };
        let limit = if to == Type::F32 { " % 1000" } else { "" };
        (format!("{}({text}{limit})", to.name()), lanes.map(convert))
    }

    fn leaf(&mut self, ty: Type) -> Expression {
        let (inputs, name) = (self.inputs, ty.name());
        match (self.random.u32(..5), ty) {
            (_, Type::F32) => self.converted(ty, 0),
            (0, Type::U32) => ("local_id.x".into(), std::array::from_fn(|lane| lane as u64)),
            (1, Type::U32) => ("byte(vector_u32, 2)".into(), inputs.map(|x| x >> 16 & 255)),
            (..3, _) => (format!("scalar_{name}"), [ty.wrap(inputs[0].into()); LANES]),
            _ => (format!("vector_{name}"), inputs.map(|x| ty.wrap(x.into()))),
        }
    }

    fn constant(&mut self, ty: Type, operator: &str) -> Expression {
        let random = &mut self.random;
        let number: i64 = match operator {
            "<<" | ">>" => random.i64(0..32),
            "/" | "%" if ty == Type::U64 || random.bool() => 1 << random.u32(..12),
            "/" | "%" => (random.i64(1..1 << 31) >> random.u32(..31)).max(1),
            _ if ty == Type::F32 => random.i64(1..100),
            _ => [
                random.i64(-20..70),
                (1 << random.u32(..31)) - 1,
                1 << random.u32(..31),
                random.i32(..).into(),
            ][random.usize(..4)],
        };
        let value = if ty == Type::F32 {
            bits(number as f32)
        } else {
            ty.wrap(number.into())
        };
        (format!("({number})"), [value; LANES])
    }

    fn expression(&mut self, ty: Type, depth: u32) -> Expression {
        let operators: &[_] = match ty {
            Type::F32 => &["+", "-", "*", "f16", "bf16"],
            Type::U64 => &["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"],
            _ => &[
                "+", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "min", "max",
            ],
        };
        let operator = operators[self.random.usize(..operators.len())];
        match (depth, self.random.u32(..8)) {
            (0, _) => return self.leaf(ty),
            (_, 0) => return self.converted(ty, depth - 1),
            _ => {}
        }
        let (left, a) = self.expression(ty, depth - 1);
        let (right, b) = match matches!(operator, "/" | "%") || self.random.bool() {
            true => self.constant(ty, operator),
            false => self.expression(ty, depth - 1),
        };
        let count = |y: i128| y as u32 % if ty == Type::U64 { 64 } else { 32 };
        let apply = |lane: usize| match (ty, operator, ty.value(a[lane]), ty.value(b[lane])) {
            (Type::F32, "+", ..) => bits(float(a[lane]) + float(b[lane])),
            (Type::F32, "-", ..) => bits(float(a[lane]) - float(b[lane])),
            (Type::F32, "*", ..) => bits(float(a[lane]) * float(b[lane])),
            (Type::F32, "f16", ..) => {
                bits(f16::from_f32(float(a[lane]) * 0.0009765625 * 0.0009765625).into())
            }
            (Type::F32, ..) => bits(bf16::from_f32(float(a[lane])).into()),
            (_, _, x, y) => ty.wrap(match operator {
                "+" => x + y,
                "-" => x - y,
                "*" => x.wrapping_mul(y),
                "/" => x / y,
                "%" => x % y,
                "&" => x & y,
                "|" => x | y,
                "^" => x ^ y,
                "<<" => x << count(y),
                ">>" => x >> count(y),
                "min" => x.min(y),
                _ => x.max(y),
            }),
        };
        let text = match operator {
            "f16" => format!("f32(f16({left} * 0.0009765625 * 0.0009765625))"),
            "bf16" => format!("f32(bf16({left}))"),
            "min" | "max" => format!("{operator}({left}, {right})"),
            _ => format!("({left} {operator} {right})"),
        };
        (text, std::array::from_fn(apply))
    }
}

#[test]
fn expressions_agree_with_the_host() {
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let inputs = std::array::from_fn(|_| random.u64(..) >> (random.u32(..3) * 29));
        let mut generator = Generator { random, inputs };
        let mut source = String::from("kernel test(out: *u64, inputs: *u64) {\n");
        for (file, index) in [("vector", "local_id.x"), ("scalar", "0")] {
            for ty in ["u32", "i32", "u64"] {
                writeln!(
                    source,
                    "{file} {file}_{ty}: {ty}\nload {file}_{ty}, at(inputs, 8 * {index})"
                )
                .unwrap();
            }
        }
        let mut expected = Vec::new();
        for index in 0..EXPRESSIONS {
            let ty = [Type::U32, Type::I32, Type::U64, Type::F32][generator.random.usize(..4)];
            let ((text, lanes), name) = (generator.expression(ty, 3), ty.name());
            let place = format!("at(out, 8 * (local_id.x + {}))", LANES * index);
            let statement = match (index % 3, ty) {
                (0, _) => format!("store {place}, {text}"),
                // In a loop, parts are computed at the kernel's start.
                (1, _) | (_, Type::F32) => {
                    format!("do {{\nvector x: {name} = {text}\nstore {place}, x\n}} while 0")
                }
                _ => {
                    let in_place = text.replace(&format!("vector_{name}"), "x");
                    format!(
                        "if 1 {{\nvector x: {name} = vector_{name}\nx = {in_place}\nstore {place}, x\n}}"
                    )
                }
            };
            writeln!(source, "{statement}").unwrap();
            expected.push(lanes);
        }
        source += "}";
        let target = TARGETS[seed as usize % TARGETS.len()];
        let loaded = Loaded::new(target, &source);
        let results: Vec<[u64; LANES]> = loaded.run(
            Grid::new([64], [64]),
            EXPRESSIONS,
            &[loaded.buffer(&inputs)],
        );
        let wrong = results.iter().zip(&expected).position(|(a, b)| a != b);
        assert_eq!(wrong, None, "seed {seed} on {target}:\n{source}");
    }
}
