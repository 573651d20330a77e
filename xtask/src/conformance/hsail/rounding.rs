//! Each instruction that rounds, in each direction and size, with and without `_ftz`, against a
//! software IEEE 754. The HSA Foundation's suite tests only rounding to nearest.

use super::Suite;
use crate::tools;
use anyhow::{Result, ensure};
use rustc_apfloat::{
    Float, FloatConvert, Round,
    ieee::{Double, Half, Quad, Single},
};
use std::{fmt::Write, fs};

const DIRECTIONS: [(&str, Round); 4] = [
    ("near", Round::NearestTiesToEven),
    ("zero", Round::TowardZero),
    ("up", Round::TowardPositive),
    ("down", Round::TowardNegative),
];

/// A work-item's inputs: three each of f16, f32, f64 and integers.
type Inputs = [[u64; 3]; 4];
const INTEGERS: usize = 3;

trait Size: Float + FloatConvert<Quad> + FloatConvert<Double> + 'static {
    /// Its row of the inputs.
    const ROW: usize = Self::BITS.ilog2() as usize - 4;
}

impl<F: Float + FloatConvert<Quad> + FloatConvert<Double> + 'static> Size for F {}

/// Whether some bits are a right result for some inputs.
type Judge = Box<dyn Fn(&Inputs, u64) -> bool>;

struct Form {
    instruction: String,
    result_bits: usize,
    is_right: Judge,
}

fn register(row: usize, index: usize) -> String {
    format!(
        "${}{}",
        if row < 2 { 's' } else { 'd' },
        10 + 3 * row + index
    )
}

fn flushed<F: Float>(x: F, flushes: bool) -> F {
    if flushes && x.is_denormal() {
        F::ZERO.copy_sign(x)
    } else {
        x
    }
}

fn exact<F: Size>(x: F) -> Quad {
    FloatConvert::<Quad>::convert(x, &mut false).value
}

fn square_root<F: Size>(x: F, round: Round) -> F
where
    Double: FloatConvert<F>,
{
    let wide = FloatConvert::<Double>::convert(x, &mut false).value;
    let root = f64::from_bits(wide.to_bits() as u64).sqrt();
    let root: F = Double::from_bits(root.to_bits().into())
        .convert(&mut false)
        .value;
    let square = (exact(root) * exact(root)).value;
    match round {
        Round::TowardPositive if square < exact(x) => root.next_up().value,
        Round::TowardZero | Round::TowardNegative if square > exact(x) => root.next_down().value,
        _ => root,
    }
}

fn form<F: Size>(
    instruction: String,
    flushes: bool,
    result: impl Fn(&Inputs) -> F + 'static,
) -> Form {
    let is_right = move |inputs: &Inputs, bits: u64| {
        let (given, right) = (F::from_bits(bits.into()), result(inputs));
        // A result may be found tiny before it is rounded or after.
        let is_barely_normal = flushes && right.abs() == F::smallest_normalized();
        given.bitwise_eq(flushed(right, flushes))
            || (given.is_nan() && right.is_nan())
            || (is_barely_normal && given.bitwise_eq(F::ZERO.copy_sign(right)))
    };
    Form {
        instruction,
        result_bits: F::BITS,
        is_right: Box::new(is_right),
    }
}

fn forms_of<F: Size>(flushes: bool, forms: &mut Vec<Form>)
where
    Double: FloatConvert<F>,
    Single: FloatConvert<F>,
{
    type Operation<F> = fn([F; 3], Round) -> F;
    let operations: [(&str, usize, Operation<F>); _] = [
        ("add", 2, |[a, b, _], round| a.add_r(b, round).value),
        ("sub", 2, |[a, b, _], round| a.sub_r(b, round).value),
        ("mul", 2, |[a, b, _], round| a.mul_r(b, round).value),
        ("div", 2, |[a, b, _], round| a.div_r(b, round).value),
        ("fma", 3, |[a, b, c], round| a.mul_add_r(b, c, round).value),
        ("sqrt", 1, |[a, ..], round| square_root(a, round)),
    ];
    let (bits, ftz) = (F::BITS, if flushes { "_ftz" } else { "" });
    let result = if bits == 64 { "$d0" } else { "$s0" };
    for (direction, round) in DIRECTIONS {
        for (name, count, operation) in operations {
            let sources: Vec<_> = (0..count).map(|index| register(F::ROW, index)).collect();
            let text = format!(
                "{name}{ftz}_{direction}_f{bits} {result}, {}",
                sources.join(", ")
            );
            forms.push(form(text, flushes, move |inputs| {
                operation(
                    inputs[F::ROW].map(|x| flushed(F::from_bits(x.into()), flushes)),
                    round,
                )
            }));
        }
        let cvt =
            |from: &str, source| format!("cvt{ftz}_{direction}_f{bits}_{from} {result}, {source}");
        if bits < 64 {
            forms.push(form::<F>(
                cvt("f64", register(2, 0)),
                flushes,
                move |inputs| {
                    flushed(Double::from_bits(inputs[2][0].into()), flushes)
                        .convert_r(round, &mut false)
                        .value
                },
            ));
        }
        if bits < 32 {
            forms.push(form::<F>(
                cvt("f32", register(1, 0)),
                flushes,
                move |inputs| {
                    flushed(Single::from_bits(inputs[1][0].into()), flushes)
                        .convert_r(round, &mut false)
                        .value
                },
            ));
        }
        type Reading = fn(u64) -> i128;
        let integers: [(&str, String, Reading); _] = [
            ("u64", register(INTEGERS, 0), i128::from),
            ("s64", register(INTEGERS, 0), |x| (x as i64).into()),
            ("u32", "$s1".into(), |x| (x as u32).into()),
            ("s32", "$s1".into(), |x| (x as i32).into()),
        ];
        for (from, source, read) in integers.into_iter().filter(|_| !flushes) {
            forms.push(form(cvt(from, source), false, move |inputs| {
                F::from_i128_r(read(inputs[INTEGERS][0]), round).value
            }));
        }
    }
}

fn kernel(forms: &[Form]) -> Result<String> {
    let mut text = format!(
        "module &m:1:0:$full:$large:$default;\nprog kernel &k(kernarg_u64 %in, kernarg_u64 %out) {{\n\
         workitemflatabsid_u64 $d0;\nld_kernarg_u64 $d1, [%in];\nmad_u64 $d1, $d0, {}, $d1;\n\
         ld_kernarg_u64 $d2, [%out];\nmad_u64 $d2, $d0, {}, $d2;\n",
        size_of::<Inputs>(),
        8 * forms.len()
    );
    for (row, ty) in ["f16", "f32", "f64", "u64"].into_iter().enumerate() {
        for index in 0..3 {
            writeln!(
                text,
                "ld_global_{ty} {}, [$d1 + {}];",
                register(row, index),
                24 * row + 8 * index
            )?;
        }
    }
    writeln!(text, "cvt_u32_u64 $s1, {};", register(INTEGERS, 0))?;
    for (
        index,
        Form {
            instruction,
            result_bits,
            ..
        },
    ) in forms.iter().enumerate()
    {
        let result = if *result_bits == 64 { "$d0" } else { "$s0" };
        writeln!(
            text,
            "{instruction};\nst_global_f{result_bits} {result}, [$d2 + {}];",
            8 * index
        )?;
    }
    Ok(text + "ret;\n};\n")
}

/// Exponents gather at the limits of each size and around 1, and fractions are often short or full.
fn random_float(random: &mut fastrand::Rng, bits: u32, fraction_bits: u32) -> u64 {
    let top = (1i64 << (bits - 1 - fraction_bits)) - 1;
    let near = [
        0,
        top,
        top / 2,
        top / 2,
        top / 4,
        top / 2 - 20,
        top / 2 + 15,
        top / 2 - 135,
        top / 2 + 127,
    ];
    let exponent = match near.get(random.usize(..=near.len())) {
        Some(near) => (near + random.i64(-6..=6)).clamp(0, top),
        None => random.i64(0..=top),
    };
    let any = random.u64(..);
    let fraction = [
        0,
        !0,
        any,
        any,
        any << random.u32(..64),
        any << (fraction_bits - 3),
    ][random.usize(..6)];
    (random.u64(..2) << (bits - 1))
        | (exponent as u64) << fraction_bits
        | fraction & ((1 << fraction_bits) - 1)
}

pub(super) fn check(suite: &Suite) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(754);
    let mut inputs = |_| -> Inputs {
        let [half, single, double] = [(16, 10), (32, 23), (64, 52)]
            .map(|(bits, fraction)| [(); 3].map(|()| random_float(&mut random, bits, fraction)));
        let integer = (random.i64(..) >> random.u32(..64)) as u64;
        [half, single, double, [integer; 3]]
    };
    let inputs: Vec<_> = (0..if suite.sample { 1024 } else { 16384 })
        .map(&mut inputs)
        .collect();
    let bytes = inputs
        .as_flattened()
        .as_flattened()
        .iter()
        .flat_map(|x| x.to_le_bytes());
    let (input_file, output_file) = (
        suite.save("inputs.bin", bytes.collect::<Vec<_>>())?,
        suite.folder.join("results.bin"),
    );

    // Where every instruction has `_ftz`, the hardware does the flushing.
    for variants in [&[false, true][..], &[true]] {
        let mut forms = Vec::new();
        for &flushes in variants {
            forms_of::<Half>(flushes, &mut forms);
            forms_of::<Single>(flushes, &mut forms);
            forms_of::<Double>(flushes, &mut forms);
        }
        let mut run = suite.command("run", suite.save("rounding.hsail", kernel(&forms)?)?);
        run.args(["--grid", &inputs.len().to_string()]);
        run.args(["--arg", &format!("in:{}", input_file.display())]);
        let count = inputs.len() * forms.len();
        tools::output(run.args([
            "--arg",
            &format!("out:u64x{count}:{}", output_file.display()),
        ]))?;
        let results = fs::read(&output_file)?;
        let result = |item: usize, form: usize| {
            u64::from_le_bytes(results.as_chunks().0[item * forms.len() + form])
        };
        let mut wrong = String::new();
        for (index, form) in forms.iter().enumerate() {
            if let Some(item) =
                (0..inputs.len()).find(|&item| !(form.is_right)(&inputs[item], result(item, index)))
            {
                writeln!(
                    wrong,
                    "{} gave {:#x} for {:x?}",
                    form.instruction,
                    result(item, index),
                    inputs[item]
                )?;
            }
        }
        ensure!(wrong.is_empty(), "with `_ftz` {variants:?}:\n{wrong}");
    }
    Ok(())
}
