//! Conversions of small floats, scaled or rounded stochastically.

use crate::case::later_targets_with;
use crate::case::name_of;
use crate::number::F32;
use crate::wide::{self, Checker, set_item};
use fastrand::Rng;
use wavesmith_isa::{Features, Generation, Op, Target, Traits, Type};

/// A row of the manuals' tables of formats.
#[derive(Clone, Copy)]
pub struct Format {
    pub bits: usize,
    fraction_bits: i32,
    bias: i32,
    largest: f64,
    has_infinity: bool,
    /// The code of a positive NaN, if there is one.
    nan: Option<u64>,
}

impl Format {
    pub fn named(name: &str, is_ocp: bool) -> Self {
        let (bits, fraction_bits, bias, largest, has_infinity, nan) = match (name, is_ocp) {
            ("f32" | "xf32", _) => (32, 23, 127, f32::MAX.into(), true, Some(0x7fc0_0000)),
            ("f16", _) => (16, 10, 15, 65504.0, true, Some(0x7e00)),
            ("bf16", _) => (
                16,
                7,
                127,
                f32::from_bits(0x7f7f_0000).into(),
                true,
                Some(0x7fc0),
            ),
            ("fp8", true) => (8, 3, 7, 448.0, false, Some(0x7f)),
            ("bf8", true) => (8, 2, 15, 57344.0, true, Some(0x7e)),
            ("fp8", false) => (8, 3, 8, 240.0, false, Some(0x80)),
            ("bf8", false) => (8, 2, 16, 57344.0, false, Some(0x80)),
            ("fp6", _) => (6, 3, 1, 7.5, false, None),
            ("bf6", _) => (6, 2, 3, 28.0, false, None),
            ("fp4", _) => (4, 1, 1, 6.0, false, None),
            _ => panic!("`{name}` is no format"),
        };
        Self {
            bits,
            fraction_bits,
            bias,
            largest,
            has_infinity,
            nan,
        }
    }

    fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    pub fn decode(self, code: u64) -> f64 {
        let (exponent, fraction) = (
            (code % self.sign()) >> self.fraction_bits,
            code % (1 << self.fraction_bits),
        );
        let digits = fraction + (exponent.min(1) << self.fraction_bits);
        let magnitude = match digits as f64
            * 2f64.powi(exponent.max(1) as i32 - self.bias - self.fraction_bits)
        {
            _ if Some(code) == self.nan => f64::NAN,
            value if value <= self.largest => value,
            _ if self.has_infinity && fraction == 0 => f64::INFINITY,
            _ => f64::NAN,
        };
        if code & self.sign() == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    /// With a seed, it adds that many 2^32nds of a step, and truncates.
    pub fn encode(self, value: f64, seed: Option<u32>, saturates: bool) -> u64 {
        let power_of =
            |value: f64| ((value.abs().to_bits() >> 52) as i32 - 1023).max(1 - self.bias);
        let step = |value| 2f64.powi(power_of(value) - self.fraction_bits);
        let code = |value: f64| {
            (((power_of(value) + self.bias - 1) as u64) << self.fraction_bits)
                + (value / step(value)) as u64
        };
        let steps = value.abs() / step(value);
        let whole = seed.map_or(steps.round_ties_even(), |seed| {
            (steps
                + f64::from(seed >> (9 + self.fraction_bits)) / 2f64.powi(23 - self.fraction_bits))
            .floor()
        });
        let sign = self.sign() * u64::from(value.is_sign_negative());
        match (whole * step(value), self.nan) {
            (0.0, Some(0x80)) => 0,
            (rounded, _) if rounded <= self.largest => sign | code(rounded),
            (_, nan) if value.is_nan() => nan.unwrap_or(self.sign() - 1),
            (_, None) => sign | code(self.largest),
            _ if saturates && (value.is_finite() || self.bits == 8) => sign | code(self.largest),
            _ if self.has_infinity => sign | (code(self.largest) + 1),
            (_, Some(nan)) => sign | nan,
        }
    }
}

pub fn is_conversion(op: Op) -> bool {
    name_of(op).starts_with("v_cvt")
        && ["fp", "bf8", "bf6", "_sr_"]
            .iter()
            .any(|part| name_of(op).contains(part))
}

fn check(checker: &mut Checker, op: Op, target: Target, rng: &mut Rng, saturates: bool) {
    let words: Vec<_> = name_of(op).split('_').collect();
    let [to, from] =
        [2, 1].map(|back| Format::named(words[words.len() - back], target.has(Features::OCP_FP8)));
    let count = match words[words.len() - 3] {
        "pk" => 2,
        "pk32" | "2xpk16" => 32,
        _ => 1,
    };
    let (is_stochastic, is_scaled) = (words.contains(&"sr"), op.is(Traits::SCALES));
    let types = op
        .src_types()
        .into_iter()
        .take_while(|&ty| ty != Type::Absent);
    let mut next = 32;
    let sources: Vec<_> = types
        .map(|ty| {
            let first = next;
            next += usize::from(ty.dwords(target)).next_multiple_of(2);
            first..first + usize::from(ty.dwords(target))
        })
        .collect();
    let inputs = sources.len() - usize::from(is_stochastic) - usize::from(is_scaled);

    // Where a narrow result goes in its register, or a narrow source comes from.
    let narrowest = to.bits.min(from.bits) * count;
    let selects = narrowest < 32
        && (is_scaled || to.bits < from.bits || target.generation() == Generation::Gfx12);
    let part = if selects {
        rng.usize(..32 / narrowest)
    } else {
        0
    };
    let [result_part, source_part] = if to.bits < from.bits {
        [part, 0]
    } else {
        [0, part]
    };
    let mut op_sel = vec![0; sources.len() + 1];
    match narrowest {
        8 if to.bits < from.bits => op_sel = vec![0, 0, part & 1, part >> 1],
        8 => op_sel[..2].copy_from_slice(&[part & 1, part >> 1]),
        _ => {
            op_sel[if to.bits < from.bits {
                sources.len()
            } else {
                0
            }] = part
        }
    }
    let modifier = match part {
        0 => String::new(),
        _ if op.is(Traits::BYTE_SEL) && target.generation() == Generation::Gfx12 => {
            format!("byte_sel:{part}")
        }
        _ => format!("op_sel:{op_sel:?}"),
    };
    let operands: Vec<_> = std::iter::once(&(0..op.dst_types()[0].dwords(target).into()))
        .chain(&sources)
        .map(wide::text)
        .collect();
    let mode = u8::from(saturates);
    let code = format!(
        "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), {mode}\ns_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 4), 15\n{} {} {modifier}",
        op.spelling(target).unwrap(),
        operands.join(", ")
    );

    let mut before = wide::random(rng);
    let mut results = Vec::new();
    for lane in 0..target.wave_lanes as usize {
        let power = if is_scaled { rng.i32(-3..4) } else { 0 };
        if is_scaled {
            set_item(
                &mut before[sources[sources.len() - 1].clone()],
                lane,
                0,
                32,
                ((127 + power) as u64) << 23 | 0x1234,
            );
        }
        let mut seed = is_stochastic.then(|| before[sources[1].start][lane]);
        for index in 0..count {
            let near = to.decode(rng.u64(..1 << to.bits))
                * rng.choice([1.0, 1.0625, 1.125, 1.25, 0.51, 0.5]).unwrap();
            let code = match (rng.u8(..4), from.bits) {
                (0, 32) => F32.sample(rng),
                (1.., 16..) => from.encode(near, None, false),
                _ => rng.u64(..1 << from.bits),
            };
            set_item(
                &mut before[sources[index % inputs].clone()],
                lane,
                source_part * count + index / inputs,
                from.bits,
                code,
            );
            let value =
                from.decode(code) * 2f64.powi(if to.bits < from.bits { -power } else { power });
            results.push((
                lane,
                result_part * count + index,
                to.encode(value, seed, saturates),
            ));
            seed = seed.map(|seed| seed << 1 ^ (197 * (seed >> 31)));
        }
    }
    checker.check(target, &code, &before, |after| {
        let mut expected = before;
        for &(lane, index, mut code) in &results {
            // The manuals leave a NaN's bits open, and what becomes of one where there is none.
            let bit = |bit: usize| {
                u64::from(
                    after[(index * to.bits + bit) / 32][lane] >> ((index * to.bits + bit) % 32) & 1,
                ) << bit
            };
            let got = (0..to.bits).map(bit).sum();
            if to.decode(code).is_nan() && to.decode(got).is_nan()
                || to.nan.is_none() && code == to.sign() - 1 && got == code | to.sign()
            {
                code = got;
            }
            set_item(&mut expected, lane, index, to.bits, code);
        }
        wide::difference(&expected, after)
    });
}

#[test]
fn conversions() {
    let (mut checker, mut rng) = (Checker::default(), Rng::with_seed(1));
    for &op in Op::ALL.iter().filter(|&&op| is_conversion(op)) {
        for target in later_targets_with(op) {
            for saturates in [false, true] {
                check(&mut checker, op, target, &mut rng, saturates);
            }
        }
    }
    checker.finish();
}
