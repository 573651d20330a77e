//! The operands and modifiers of ALU instructions.

use super::word::{eat_prefix, letters};
use crate::assembler::{Assembler, fixup};
use crate::expression::Term;
use crate::text::{Cursor, Result, lower_case, mistake};
use wavesmith_vliw::{Alu, AluOp, CHANNEL_NAMES, Operand, Source, code};

const CONSTANT_BUFFERS: u32 = 16;
const CONSTANTS: u32 = 4096;

fn channel(cursor: &mut Cursor) -> Result<u8> {
    Ok(letters(cursor, CHANNEL_NAMES, 1)?[0] as u8)
}

/// Takes `[ar]`.
fn is_relative(cursor: &mut Cursor) -> Result<bool> {
    match cursor.eat(b'[') {
        true if cursor.eat_word("ar") => cursor.expect(b']').map(|()| true),
        true => Err(cursor.expected("`ar`")),
        false => Ok(false),
    }
}

/// Takes `NAME(`.
fn eat_call(cursor: &mut Cursor, name: &str) -> bool {
    let mut after = *cursor;
    let is_call = after.eat_word(name) && after.eat(b'(');
    if is_call {
        *cursor = after;
    }
    is_call
}

/// Takes the name of a special source, without the channel that may follow it.
fn eat_special(cursor: &mut Cursor) -> Option<u16> {
    let word = { *cursor }.word();
    let name = word.split(|&byte| byte == b'.').next()?;
    let mut names = code::NAMES.iter();
    let (code, _) = names.find(|(_, own)| name.eq_ignore_ascii_case(own.as_bytes()))?;
    cursor.at = cursor.start() + name.len();
    Some(*code)
}

impl Assembler<'_> {
    pub(super) fn alu_operands(&mut self, op: AluOp, cursor: &mut Cursor) -> Result<Alu> {
        let mut alu = Alu::new(op);
        if op.has_result() {
            alu.writes = !(cursor.peek() == b'_' && cursor.ahead(1) == b'.');
            match alu.writes {
                true => alu.register = self.general_register(cursor)?,
                false => cursor.at += 1,
            }
            (alu.is_relative, alu.channel) = (is_relative(cursor)?, channel(cursor)?);
        }
        for index in 0..op.sources() {
            if index > 0 || op.has_result() {
                cursor.expect(b',')?;
            }
            alu.all_sources[index] = self.modified_source(cursor)?;
        }
        while !cursor.at_end() {
            cursor.eat(b',');
            self.alu_modifier(&mut alu, cursor)?;
        }
        let any_source = |has: fn(&Source) -> bool| alu.sources().iter().any(has);
        let lacking = [
            (any_source(|it| it.is_absolute), "`abs`"),
            (alu.omod != 0, "`mul2`, `mul4` or `div2`"),
            (alu.updates_exec || alu.updates_predicate, "an update"),
            (
                op.has_result() && !alu.writes,
                "a result that is not written",
            ),
            (op.is_lds() && any_source(|it| it.is_negated), "`neg`"),
        ];
        match lacking.iter().find(|(is_used, _)| *is_used) {
            Some((_, what)) if !op.has_all_modifiers() => Err(mistake(
                cursor.whole(),
                format!("the encoding of `{}` has no room for {what}", op.name()),
            )),
            _ => Ok(alu),
        }
    }

    fn alu_modifier(&mut self, alu: &mut Alu, cursor: &mut Cursor) -> Result {
        let (before, mut buffer) = (*cursor, [0; _]);
        let name = str::from_utf8(lower_case(cursor.word(), &mut buffer)).unwrap_or_default();
        let index = |names: &[&str]| Some(names.iter().position(|own| *own == name)? as u8);
        let mut number = |most| {
            cursor.expect(b':')?;
            Ok::<_, crate::text::Mistake>(self.integer_in(cursor, 0..=most, "a value")? as u8)
        };
        let has_result = alu.op.has_result();
        match name {
            "clamp" if has_result => alu.clamps = true,
            "nowrite" if has_result => alu.writes = false,
            "update_exec" => alu.updates_exec = true,
            "update_pred" => alu.updates_predicate = true,
            "pred_zero" | "pred_one" => alu.predicate = Some(name == "pred_one"),
            "unchecked" => alu.is_unchecked = true,
            "index_mode" => alu.index_mode = number(7)?,
            "swizzle" => alu.swizzle = Some(number(7)?),
            "offset" if alu.op.is_lds() => alu.lds_offset = number(63)?,
            "slot" if !has_result => {
                cursor.expect(b':')?;
                let slot = ["x", "y", "z", "w"]
                    .iter()
                    .position(|it| cursor.eat_word(it));
                alu.channel = slot.ok_or_else(|| cursor.expected("`x`, `y`, `z` or `w`"))? as u8;
            }
            _ if let Some(omod @ 1..) = index(&Alu::OMOD_NAMES) => alu.omod = omod,
            _ if let Some(swizzle) =
                index(&Alu::VECTOR_SWIZZLES).or(index(&Alu::TRANS_SWIZZLES)) =>
            {
                alu.swizzle = Some(swizzle)
            }
            _ => return Err(before.expected(&format!("a modifier of `{}`", alu.op.name()))),
        }
        Ok(())
    }

    /// A source within `neg()` or after `-`, and within `abs()` or bars.
    fn modified_source(&mut self, cursor: &mut Cursor) -> Result<Source> {
        let mut closers = Vec::new();
        let mut after = *cursor;
        let negates = after.eat(b'-') && is_named(after);
        if negates {
            *cursor = after;
        } else if eat_call(cursor, "neg") {
            closers.push(b')');
        }
        let is_negated = negates || !closers.is_empty();
        let absolute = match cursor.eat(b'|') {
            true => Some(b'|'),
            false => eat_call(cursor, "abs").then_some(b')'),
        };
        closers.extend(absolute);
        let source = self.source(cursor)?;
        (closers.iter().rev()).try_for_each(|&closer| cursor.expect(closer))?;
        Ok(Source {
            is_negated,
            is_absolute: absolute.is_some(),
            ..source
        })
    }

    fn source(&mut self, cursor: &mut Cursor) -> Result<Source> {
        let operand = if eat_prefix(&mut { *cursor }, "r") {
            Operand::Register(self.general_register(cursor)?)
        } else if eat_prefix(cursor, "cb") {
            Operand::Constant {
                buffer: self.number_below(cursor, CONSTANT_BUFFERS, "a constant buffer")? as u8,
                index: self.number_below(cursor, CONSTANTS, "a constant's index")? as u16,
            }
        } else if let Some(code) = eat_special(cursor) {
            Operand::Coded(code)
        } else if eat_prefix(cursor, "source") {
            let start = cursor.at;
            match self.number_below(cursor, code::COUNT.into(), "a source's code")? as u16 {
                ..code::CACHE | code::LITERAL => {
                    let message = "this code is that of a register or a literal; name that instead";
                    return Err(mistake(start..cursor.at, message));
                }
                code => Operand::Coded(code),
            }
        } else if eat_call(cursor, "lit") {
            let literal = self.literal(cursor, Operand::Literal)?;
            cursor.expect(b')').map(|()| literal)?
        } else {
            self.literal(cursor, Operand::number)?
        };
        let is_relative = is_relative(cursor)?;
        let has_channel = match operand {
            Operand::Register(_) | Operand::Constant { .. } | Operand::Coded(code::PV) => true,
            Operand::Coded(_) => cursor.peek() == b'.',
            _ => false,
        };
        Ok(Source {
            is_relative,
            ..Source::new(operand, if has_channel { channel(cursor)? } else { 0 })
        })
    }

    fn literal(&mut self, cursor: &mut Cursor, of_bits: fn(u32) -> Operand) -> Result<Operand> {
        let (start, term) = (cursor.start(), self.expression(cursor)?);
        let span = cursor.span_from(start);
        match term {
            Term::Float(value) if value.is_finite() && (value as f32).is_infinite() => {
                Err(mistake(span, "this is too large for an f32"))
            }
            Term::Float(value) => Ok(of_bits((value as f32).to_bits())),
            _ if let Ok(value) = self.scope.integer(term) => match fixup::fit(value, 4) {
                Ok(value) => Ok(of_bits(value as u32)),
                Err(message) => Err(mistake(span, message)),
            },
            _ => Ok(Operand::Symbol(self.vliw_reference(term, span))),
        }
    }
}

/// Whether what follows is a source that is no expression.
fn is_named(mut cursor: Cursor) -> bool {
    cursor.peek() == b'|'
        || ["r", "cb", "source"]
            .iter()
            .any(|it| eat_prefix(&mut cursor, it))
        || ["abs", "lit"].iter().any(|it| eat_call(&mut cursor, it))
        || eat_special(&mut cursor).is_some()
}
