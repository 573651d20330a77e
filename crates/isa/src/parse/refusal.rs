//! The message for a statement that fits no form: why it failed the one that it came closest to.

use super::cursor::NOT_YET_KNOWN;
use super::mnemonic::{Mnemonic, Suffix};
use super::operand::{Argument, Content, Wrappers};
use super::select::{Placement, Refusal, fit};
use super::statement::Statement;
use super::{ParseError, suggest};
use crate::check::Violation;
use crate::codes::{self, Class};
use crate::constant::Unfit;
use crate::encode::Misfit;
use crate::explain::plural;
use crate::form::Form;
use crate::{Encoding, Features, Format, InstructionSet, Modifier};
use std::ops::Range;

impl Refusal {
    /// How far the statement got.
    fn progress(self) -> usize {
        let at_slot =
            |index: usize, is_right_kind: bool| 4 + 2 * index + usize::from(is_right_kind);
        match self {
            Self::Unexpected(_) => 0,
            // A forgotten operand is likelier than a forgotten `lds`.
            Self::Missing(modifiers) if modifiers == Modifier::Lds.bit() => 0,
            Self::OperandCount => 1,
            Self::Missing(_) => 2,
            Self::Misfit(Misfit::ModifierRange(_)) => 3,
            Self::Misfit(Misfit::Rule(Violation::Operand(index))) => at_slot(index, false),
            Self::Misfit(Misfit::Rule(_)) => usize::MAX,
            Self::Misfit(misfit) => at_slot(misfit.slot().unwrap_or(0), true),
            Self::Constant(index, _) | Self::Deferred(index) => at_slot(index, true),
        }
    }
}

fn first_of(modifiers: u64) -> Modifier {
    Modifier::ALL[modifiers.trailing_zeros() as usize]
}

#[cold]
pub(super) fn explain(
    set: &InstructionSet,
    mnemonic: &Mnemonic,
    statement: &Statement,
) -> ParseError {
    let admitted = (mnemonic.forms.iter())
        .filter(|form| mnemonic.suffix.admits(form) && form.partner == statement.partner);
    let attempts = admitted.filter_map(|form| Some((form, fit(set, form, statement).err()?)));
    // SDWA and DPP explain little to someone who did not ask for them. Among equals, E64 takes the
    // most; otherwise the first form is the usual one.
    let uses_sext =
        (statement.arguments().iter()).any(|argument| argument.wrappers.contains(Wrappers::SEXT));
    let ends_in_off =
        (statement.arguments().last()).is_some_and(|last| last.content == Content::Off);
    let closest = attempts.rev().max_by_key(|&(form, refusal)| {
        let is_unasked = matches!(form.encoding, Encoding::Sdwa | Encoding::Dpp)
            && !uses_sext
            && statement.given & form.allowed & !(Modifier::Clamp.bit() | Modifier::Omod.bit())
                == 0;
        let unexpected = (statement.given & !form.allowed).count_ones();
        let is_long = form.encoding == Encoding::E64;
        let has_base = matches!(form.format, Format::Global | Format::Scratch);
        let is_base_alike = !has_base
            || form
                .slots
                .last()
                .is_some_and(|base| base.accepts.is_empty() == ends_in_off);
        (
            !is_unasked,
            is_base_alike,
            refusal.progress(),
            !unexpected,
            is_long,
        )
    });
    let Some((form, refusal)) = closest else {
        if mnemonic.op.format() == Format::Vopd {
            return ParseError::new(
                mnemonic.span.clone(),
                "a `v_dual_` instruction needs a second one, after `::`",
            );
        }
        return suggest::missing_encoding(set, mnemonic);
    };
    let refused = Refused {
        set,
        mnemonic,
        statement,
        form,
    };
    refused.explain(refusal)
}

struct Refused<'a> {
    set: &'a InstructionSet,
    mnemonic: &'a Mnemonic,
    statement: &'a Statement,
    form: &'a Form,
}

impl Refused<'_> {
    fn argument(&self, index: usize) -> Option<&Argument> {
        let placement = Placement::of(self.set, self.form, self.statement)?;
        placement.argument(self.statement, index)
    }

    fn operand_span(&self, index: usize) -> Range<usize> {
        let argument = self.argument(index);
        argument.map_or(self.mnemonic.span.clone(), |argument| argument.span.range())
    }

    fn modifier_span(&self, modifier: Modifier) -> Range<usize> {
        let mut modifiers = self.statement.modifiers().iter();
        let given = modifiers.find(|given| given.modifier == modifier);
        given.map_or(self.mnemonic.span.clone(), |given| given.span.range())
    }

    fn name(&self) -> String {
        let spelling = self
            .form
            .op
            .spelling(self.set.target)
            .map_or("", |name| name.0);
        format!("`{spelling}{}`", self.mnemonic.suffix.text())
    }

    fn explain(&self, refusal: Refusal) -> ParseError {
        match refusal {
            Refusal::Unexpected(modifiers) => self.unexpected(first_of(modifiers)),
            Refusal::OperandCount => self.operand_count(),
            Refusal::Missing(modifiers) => {
                let what = match first_of(modifiers) {
                    Modifier::DppControl => "a DPP control, such as `row_shr:1`".into(),
                    modifier => format!("`{}`", modifier.name()),
                };
                let message = format!("with these operands, {} needs {what}", self.name());
                ParseError::new(self.mnemonic.span.clone(), message)
            }
            Refusal::Constant(index, unfit) => {
                let error = |message: String| ParseError::new(self.operand_span(index), message);
                match unfit {
                    Unfit::TooWide(bits) => {
                        error(format!("this number does not fit in {bits} bits"))
                    }
                    Unfit::Inexact => error(
                        "an f64 literal holds only the high 32 bits, and this number needs more"
                            .into(),
                    )
                    .with_help("load it into two registers, or write the high half in hexadecimal"),
                    Unfit::NotInteger => {
                        error("a 64-bit integer operand takes no float but the inline ones".into())
                    }
                }
            }
            Refusal::Deferred(index) => ParseError::new(self.operand_span(index), NOT_YET_KNOWN),
            Refusal::Misfit(misfit) => self.misfit(misfit),
        }
    }

    fn unexpected(&self, modifier: Modifier) -> ParseError {
        let (name, target) = (self.name(), self.set.target);
        let message = format!("{name} does not take this modifier on {target}");
        let error = ParseError::new(self.modifier_span(modifier), message);
        let mut forms = self.mnemonic.forms.iter();
        let help = match forms.find(|form| form.allowed & modifier.bit() != 0) {
            Some(form)
                if self.mnemonic.suffix != Suffix::None && !self.mnemonic.suffix.admits(form) =>
            {
                format!("`{}` does", String::from_utf8_lossy(form.mnemonic.bytes()))
            }
            Some(_) => "it does not go with the other modifiers here".into(),
            None => suggest::modifiers_of(self.mnemonic, modifier),
        };
        error.with_help(help)
    }

    fn operand_count(&self) -> ParseError {
        let (arguments, wanted) = (self.statement.arguments(), self.form.slots.len());
        let span =
            (arguments.get(wanted)).map_or(self.mnemonic.span.clone(), |extra| extra.span.range());
        let (name, wanted) = (self.name(), plural(wanted, "operand"));
        let message = format!("{name} takes {wanted}, not {}", arguments.len());
        let mut help = format!("it is `{}`", self.form.synopsis(name.trim_matches('`')));
        if let Some(note) = suggest::other_meaning(self.set.target, self.form.op) {
            help = format!("{help}; {note}");
        }
        ParseError::new(span, message).with_help(help)
    }

    fn misfit(&self, misfit: Misfit) -> ParseError {
        let (message, mut help) = misfit.explain(self.set, self.form);
        let span = match misfit {
            Misfit::ModifierRange(modifier) | Misfit::Rule(Violation::Modifier(modifier, _)) => {
                self.modifier_span(modifier)
            }
            _ => self.operand_span(misfit.slot().unwrap_or(0)),
        };
        if let Misfit::Rule(Violation::Operand(index)) = misfit {
            help = self.operand_help(index).map(String::from);
        }
        ParseError {
            span,
            message,
            help,
        }
    }

    fn operand_help(&self, index: usize) -> Option<&'static str> {
        let slot = &self.form.slots[index];
        let is_vector = self.form.format.is_vector_alu();
        match self.argument(index)?.content {
            Content::Registers(registers)
                if registers.code >= codes::FIRST_VGPR
                    && registers.code % 2 == 1
                    && registers.count > 1
                    && self.set.target.has(Features::UNIFIED_REGISTERS) =>
            {
                Some("on this target, a run of vector registers starts at an even one")
            }
            Content::Value(_) if slot.accepts.contains(Class::INLINE) => Some(match is_vector {
                true => {
                    "a literal fits only the first source of a 32-bit encoding; the inline constants are -16 to 64, ±0.5, ±1.0, ±2.0 and ±4.0"
                }
                false => "a literal does not fit here; the inline integers are -16 to 64",
            }),
            Content::Registers(registers) => {
                let meaning = self.set.codes.meaning(registers.code);
                if meaning.class.intersects(slot.accepts) {
                    Some(
                        "a pair of scalar registers starts at an even one, and a longer run at a multiple of four",
                    )
                } else if meaning.class == Class::LDS_DIRECT {
                    Some(
                        "`src_lds_direct` can only be a first source, before RDNA3, and not of a reversed instruction",
                    )
                } else if meaning.class.intersects(Class::SCALAR)
                    && slot.accepts.contains(Class::SGPR)
                {
                    Some("this operand cannot be this special register")
                } else if is_vector && self.mnemonic.suffix == Suffix::E32 && index > 0 {
                    Some("the `_e64` encoding takes more kinds of operand")
                } else {
                    None
                }
            }
            _ => None,
        }
    }
}
