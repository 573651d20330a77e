//! Instructions as text.

use crate::field::RAT_OPERATION;
use crate::{
    Alu, CHANNEL_NAMES, Field, Line, Operand, Selection, Shape, Source, Statement, TRANS, Word,
    code,
};
use std::fmt::{self, Display, Formatter};
use wavesmith_isa::Target;

/// How the text names what statements know by id.
pub trait Names {
    fn label(&self, id: u32, f: &mut Formatter) -> fmt::Result;

    fn symbol(&self, id: u32, f: &mut Formatter) -> fmt::Result;
}

/// Shows the ids.
impl Names for () {
    fn label(&self, id: u32, f: &mut Formatter) -> fmt::Result {
        write!(f, "@{id}")
    }

    fn symbol(&self, id: u32, f: &mut Formatter) -> fmt::Result {
        self.label(id, f)
    }
}

impl Line {
    /// Without the `||` of an instruction that joins a bundle.
    pub fn text(&self, target: Target, names: &dyn Names) -> impl Display {
        fmt::from_fn(move |f| match &self.statement {
            Statement::Alu { alu, .. } => print_alu(alu, self.slot == Some(TRANS), names, f),
            Statement::Word { word, label } => print_word(target, *word, *label, names, f),
        })
    }
}

fn letter(names: &str, index: impl Into<u32>) -> &str {
    &names[index.into() as usize..][..1]
}

fn value(field: Field, value: u32) -> impl Display {
    fmt::from_fn(move |f| match field.name_of(value) {
        Some(name) => f.write_str(name),
        None => write!(f, "{value}"),
    })
}

fn print_word(
    target: Target,
    word: Word,
    label: Option<u32>,
    names: &dyn Names,
    f: &mut Formatter,
) -> fmt::Result {
    if word == Word::end(target) {
        return f.write_str("end");
    }
    write!(f, "{}", word.op.name())?;
    if word.op.shape() == Shape::Rat {
        write!(f, " {}", value(RAT_OPERATION, word.get(RAT_OPERATION)))?;
    }
    if let Some(label) = label {
        f.write_str(" ")?;
        names.label(label, f)?;
    }
    for (register, separator) in word.registers().iter().zip([" ", ", "]) {
        write!(f, "{separator}r{}", word.get(register.number))?;
        let letters: String = match register.selection {
            Selection::None => continue,
            Selection::Channel(field) => letter(CHANNEL_NAMES, word.get(field)).into(),
            Selection::Mask(field) => (0..4u32)
                .filter(|channel| word.get(field) >> channel & 1 != 0)
                .map(|channel| letter(CHANNEL_NAMES, channel))
                .collect(),
            Selection::Swizzle(field) => (word.swizzle(field).into_iter())
                .map(|choice| letter(Selection::SWIZZLE_NAMES, choice))
                .collect(),
        };
        match letters.trim_end_matches('_') {
            "" => f.write_str("._")?,
            letters => write!(f, ".{letters}")?,
        }
    }
    for field in word.fields(target) {
        match word.get(field) {
            usual if usual == word.default_of(field) => {}
            1 if field.max() == 1 => write!(f, " {}", field.name)?,
            other => write!(f, " {}:{}", field.name, value(field, other))?,
        }
    }
    Ok(())
}

fn relative(is_relative: bool) -> &'static str {
    if is_relative { "[ar]" } else { "" }
}

fn print_alu(alu: &Alu, is_trans: bool, names: &dyn Names, f: &mut Formatter) -> fmt::Result {
    let (op, channel) = (alu.op, letter(CHANNEL_NAMES, alu.channel));
    write!(f, "{}", op.name())?;
    let is_blank = !alu.writes && alu.register == 0 && !alu.is_relative;
    let mut separator = " ";
    if op.has_result() {
        match is_blank {
            true => write!(f, " _.{channel}")?,
            false => write!(
                f,
                " r{}{}.{channel}",
                alu.register,
                relative(alu.is_relative)
            )?,
        }
        separator = ", ";
    }
    for source in alu.sources() {
        f.write_str(std::mem::replace(&mut separator, ", "))?;
        print_source(source, op.reads_floats(), names, f)?;
    }
    if !op.has_result() && alu.channel != 0 {
        write!(f, " slot:{channel}")?;
    }
    let swizzles: &[&str] = match is_trans {
        true => &Alu::TRANS_SWIZZLES,
        false => &Alu::VECTOR_SWIZZLES,
    };
    let swizzle = alu.swizzle.map(|it| (it, swizzles.get(usize::from(it))));
    let flags = [
        (!alu.writes && !is_blank, "nowrite"),
        (alu.omod != 0, Alu::OMOD_NAMES[usize::from(alu.omod)]),
        (alu.clamps, "clamp"),
        (alu.updates_exec, "update_exec"),
        (alu.updates_predicate, "update_pred"),
        (alu.predicate == Some(false), "pred_zero"),
        (alu.predicate == Some(true), "pred_one"),
        (alu.is_unchecked, "unchecked"),
    ];
    for (_, name) in flags.iter().filter(|(is_set, _)| *is_set) {
        write!(f, " {name}")?;
    }
    for (number, name) in [(alu.lds_offset, "offset"), (alu.index_mode, "index_mode")] {
        if number != 0 {
            write!(f, " {name}:{number}")?;
        }
    }
    match swizzle {
        Some((_, Some(name))) => write!(f, " {name}"),
        Some((number, None)) => write!(f, " swizzle:{number}"),
        None => Ok(()),
    }
}

fn print_source(
    source: &Source,
    is_float: bool,
    names: &dyn Names,
    f: &mut Formatter,
) -> fmt::Result {
    let Source {
        operand, channel, ..
    } = *source;
    let (index, letter) = (relative(source.is_relative), letter(CHANNEL_NAMES, channel));
    let is_bare = channel == 0 && !source.is_relative;
    let number = operand.bits();
    let number =
        number.filter(|&bits| operand.is_literal() || Operand::number(bits) == operand && is_bare);
    let plain = fmt::from_fn(|f| match (operand, number) {
        (_, Some(bits)) if Operand::number(bits) == operand => {
            write!(f, "{}{index}", show_number(bits, is_float))
        }
        (_, Some(bits)) => write!(f, "lit({}){index}", show_number(bits, is_float)),
        (Operand::Register(register), _) => write!(f, "r{register}{index}.{letter}"),
        (Operand::Constant { buffer, index: at }, _) => {
            write!(f, "cb{buffer}[{at}]{index}.{letter}")
        }
        (Operand::Coded(code), _) => match code::NAMES.iter().find(|(own, _)| *own == code) {
            Some((_, name)) if is_bare && code != code::PV => f.write_str(name),
            Some((_, name)) => write!(f, "{name}{index}.{letter}"),
            None => write!(f, "source[{code}]{index}.{letter}"),
        },
        (Operand::Symbol(id) | Operand::Literal(id), _) => {
            f.write_str("lit(")?;
            names.symbol(id, f)?;
            write!(f, "){index}")
        }
    });
    // A sign or a bar beside a number would be part of its expression.
    match (source.is_negated, source.is_absolute, number.is_some()) {
        (false, false, _) => plain.fmt(f),
        (true, false, false) => write!(f, "-{plain}"),
        (false, true, false) => write!(f, "|{plain}|"),
        (true, true, false) => write!(f, "-|{plain}|"),
        (true, false, true) => write!(f, "neg({plain})"),
        (false, true, true) => write!(f, "abs({plain})"),
        (true, true, true) => write!(f, "neg(abs({plain}))"),
    }
}

fn show_number(bits: u32, is_float: bool) -> String {
    let float = f32::from_bits(bits);
    let text = format!("{float:?}");
    let is_exact = text.parse::<f64>().is_ok_and(|read| read as f32 == float);
    match bits as i32 {
        _ if is_float && float.is_normal() && is_exact && !text.contains('e') => text,
        small @ -4096..=4096 => small.to_string(),
        _ => format!("{bits:#x}"),
    }
}
