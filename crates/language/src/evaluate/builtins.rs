//! Names that need no definition: functions, registers, and what a wave starts with.

use super::Evaluator;
use crate::condition::Condition;
use crate::failure::{Result, fail};
use crate::formula::{Formula, Sum};
use crate::program::Input;
use crate::syntax::{SPECIAL_REGISTERS, Suffix, numbered_register};
use crate::types::{Data, Type};
use crate::value::{Held, Value};
use wavesmith_asm::dialect::Operator;
use wavesmith_flow::{File, Register};
use wavesmith_isa::Features;

type FloatFunction = fn(f64) -> f64;

const FLOAT_FUNCTIONS: [(&str, FloatFunction); 9] = [
    ("float", |x| x),
    ("floor", f64::floor),
    ("round", f64::round),
    ("sqrt", libm::sqrt),
    ("exp", libm::exp),
    ("log", libm::log),
    ("sin", libm::sin),
    ("cos", libm::cos),
    ("atan", libm::atan),
];

/// Each with its fewest and its most arguments.
const FUNCTIONS: [(&str, usize, usize); 15] = [
    ("len", 1, 1),
    ("range", 1, 3),
    ("min", 2, usize::MAX),
    ("max", 2, usize::MAX),
    ("abs", 1, 1),
    ("pow", 2, 2),
    ("int", 1, 1),
    ("str", 1, usize::MAX),
    ("bits", 1, 1),
    ("byte", 2, 2),
    ("at", 2, 2),
    ("any", 1, 1),
    ("all", 1, 1),
    ("matrix", 2, 2),
    ("layout", 2, 2),
];

const WAVE_SIZE: &str = "wave_size";

/// The functions and values of the kernel language that need no definition.
pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    let functions = FLOAT_FUNCTIONS
        .iter()
        .map(|row| row.0)
        .chain(FUNCTIONS.iter().map(|row| row.0));
    functions.chain(Input::names()).chain([WAVE_SIZE])
}

fn arity(name: &str) -> Option<(usize, usize)> {
    let float = FLOAT_FUNCTIONS
        .iter()
        .find(|row| row.0 == name)
        .map(|_| (1, 1));
    let conversion = || Data::named(name).map(|_| (1, 2));
    float.or_else(conversion).or(FUNCTIONS
        .iter()
        .find(|row| row.0 == name)
        .map(|row| (row.1, row.2)))
}

/// Whether, in an operand, this calls the language's function and not the plain assembler's.
pub fn is_own_function(name: &[u8]) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    arity(&name).is_some() && !matches!(&*name, "min" | "max" | "abs")
}

impl Evaluator<'_, '_> {
    /// Whether a word of an operand is one for the language to replace.
    pub(super) fn is_language_name(&self, name: &[u8]) -> bool {
        let is_given = || {
            let mut given = Input::names().chain([WAVE_SIZE]);
            given.any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
                && !self.assembler.is_defined(name)
        };
        self.language.scopes.find(name).is_some() || self.language.program.is_some() && is_given()
    }

    /// One of a file that the target has.
    pub(super) fn numbered_register<'n>(&self, name: &'n [u8]) -> Option<(File, &'n [u8])> {
        let has_accumulators = self
            .assembler
            .target()
            .is_some_and(|target| target.has(Features::ACCUMULATORS));
        numbered_register(name).filter(|(file, _)| *file != File::Accumulator || has_accumulators)
    }

    pub(super) fn built_in(
        &mut self,
        name: &[u8],
        suffixes: &mut &[Suffix],
    ) -> Result<Option<Value>> {
        if let Some((file, digits)) = self.numbered_register(name) {
            return self.numbered_registers(file, digits, suffixes).map(Some);
        }
        let name = &*String::from_utf8_lossy(name).to_ascii_lowercase();
        if let (Some((fewest, most)), [Suffix::Call(arguments), rest @ ..]) =
            (arity(name), *suffixes)
        {
            *suffixes = rest;
            let arguments = self.evaluate_all(arguments)?;
            if !(fewest..=most).contains(&arguments.len()) {
                return fail(format!(
                    "`{name}` cannot take {} arguments",
                    arguments.len()
                ));
            }
            return self.apply(name, &arguments).map(Some);
        }
        if let Some(input) = Input::named(name) {
            return self.program()?.input(input).map(Some);
        }
        if name != WAVE_SIZE && !SPECIAL_REGISTERS.contains(&name) {
            return Ok(None);
        }
        let target = self.assembler.require_target(0..0)?;
        let pair = if name.starts_with("vcc") {
            Register::VCC
        } else {
            Register::EXEC
        };
        Ok(Some(match name {
            WAVE_SIZE => Value::Integer(target.wave_lanes.into()),
            "scc" => Condition::scc().into(),
            "m0" => Held::plain(Register::M0.span(1)).into(),
            "vcc" | "exec" => Held {
                ty: Type::Mask,
                ..Held::plain(pair.mask(target))
            }
            .into(),
            _ => Held::plain(pair.plus(name.ends_with("hi").into()).span(1)).into(),
        }))
    }

    /// In brackets, a variable stands for its register's number, so that macros which take numbers
    /// can be given variables.
    fn numbered_registers(
        &mut self,
        file: File,
        digits: &[u8],
        suffixes: &mut &[Suffix],
    ) -> Result<Value> {
        let (first, last) = match (digits, *suffixes) {
            ([], [Suffix::Subscript(first, last), rest @ ..]) => {
                *suffixes = rest;
                self.subscript(first, last.as_ref())?
            }
            ([], _) => return fail("expected a number or a `[` after this"),
            _ => (
                Value::Integer(String::from_utf8_lossy(digits).parse().unwrap_or(i64::MAX)),
                None,
            ),
        };
        let locate = |value: &Value| match value {
            Value::Held(_) | Value::Formula(_) => {
                let sum = Sum::of(&Formula::of(value)?, Formula::of(value)?.data());
                match sum.terms[..] {
                    [(Formula::Held(source), 1)] if source.registers.file() == file => {
                        let last = i64::from(source.count()) - 1;
                        Ok(source.first().plus(Value::from(sum.constant).integer_in(
                            0,
                            last,
                            "an offset",
                        )? as u32))
                    }
                    _ => value.mismatch("a number, or a variable of this kind plus a number"),
                }
            }
            _ => {
                let count = if file != File::Scalar {
                    256
                } else {
                    Register::VCC.number()
                };
                let number = value.integer_in(0, i64::from(count) - 1, "a register number")?;
                Ok(Register::new(file, number as u32))
            }
        };
        let (first, last) = (locate(&first)?, locate(last.as_ref().unwrap_or(&first))?);
        if last < first || first.is_virtual() != last.is_virtual() {
            return fail("the last register must follow the first");
        }
        Ok(Held::plain(first.span(last.number() - first.number() + 1)).into())
    }

    fn apply(&mut self, name: &str, arguments: &[Value]) -> Result<Value> {
        let first = &arguments[0];
        if let Some((_, function)) = FLOAT_FUNCTIONS.iter().find(|row| row.0 == name) {
            return Ok(Value::Float(function(first.float()?)));
        }
        if let Some(data) = Data::named(name) {
            return Formula::convert(data, arguments).map(Value::from);
        }
        let integers: Result<Vec<_>> = arguments.iter().map(Value::integer).collect();
        let floats = || arguments.iter().map(Value::float);
        Ok(match (name, integers.as_deref()) {
            ("len", _) => Value::Integer(first.length()? as i64),
            ("range", _) => return self.range(&integers?),
            ("matrix", _) => super::matrix::instruction(
                self.assembler.require_target(0..0)?,
                first,
                &arguments[1],
            )?,
            ("layout", _) => {
                super::matrix::fact(self.assembler.require_target(0..0)?, first, &arguments[1])?
            }
            ("min" | "max", _) if arguments.iter().any(Value::is_run_time) => {
                let operator = if name == "min" {
                    Operator::Min
                } else {
                    Operator::Max
                };
                // A register comes first, so that each step has a type.
                let (mut all, constants): (Vec<_>, Vec<_>) =
                    arguments.iter().cloned().partition(Value::is_run_time);
                let first = all.remove(0);
                all.into_iter()
                    .chain(constants)
                    .try_fold(first, |a, b| self.operate(operator, a, b))?
            }
            ("min", Ok(all)) => all.iter().fold(i64::MAX, |a, &b| a.min(b)).into(),
            ("max", Ok(all)) => all.iter().fold(i64::MIN, |a, &b| a.max(b)).into(),
            ("min", _) => Value::Float(floats().try_fold(f64::NAN, |a, b| b.map(|b| a.min(b)))?),
            ("max", _) => Value::Float(floats().try_fold(f64::NAN, |a, b| b.map(|b| a.max(b)))?),
            ("abs", Ok([value])) => value.wrapping_abs().into(),
            ("abs", _) => Value::Float(first.float()?.abs()),
            ("pow", Ok(&[base, power @ 0..=0xffff_ffff])) => base.wrapping_pow(power as u32).into(),
            ("pow", _) => Value::Float(libm::pow(first.float()?, arguments[1].float()?)),
            ("int", Ok(&[value])) => value.into(),
            ("int", _) => Value::Integer(first.float()? as i64),
            ("bits", _) => Value::Integer((first.float()? as f32).to_bits().into()),
            ("str", _) => self.text_of(arguments)?.as_str().into(),
            ("byte", Ok(&[value, _])) => {
                (value >> (8 * arguments[1].integer_in(0, 7, "a byte")?) & 255).into()
            }
            ("byte", _) => {
                let held = first.held()?;
                let byte = arguments[1].integer_in(0, 4 * i64::from(held.count()) - 1, "a byte")?;
                Formula::Byte(held.part(byte as u32 / 4, 1), byte as u8 % 4).into()
            }
            ("at", _) => Value::Place(first.place(&arguments[1], None)?.into()),
            (_, Ok(&[known])) => known.into(),
            ("any", _) => Condition::of(first)?.any()?.into(),
            _ => Condition::of(first)?.negated().any()?.negated().into(),
        })
    }

    pub(super) fn text_of(&mut self, values: &[Value]) -> Result<String> {
        let mut text = String::new();
        for value in values {
            let before = text.len();
            value.write(&mut text)?;
            self.spend(text.len() - before)?;
        }
        Ok(text)
    }

    fn range(&mut self, bounds: &[i64]) -> Result<Value> {
        let (start, end, step) = match *bounds {
            [start, end] => (start, end, 1),
            [start, end, step] if step != 0 => (start, end, step),
            [end] => (0, end, 1),
            _ => return fail("a range cannot have steps of zero"),
        };
        let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
        let is_inside = |&number: &i64| if step > 0 { number < end } else { number > end };
        self.new_list(numbers.take_while(is_inside).map(Value::Integer))
    }
}
