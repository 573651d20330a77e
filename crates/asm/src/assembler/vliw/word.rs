//! The operands and fields of control-flow and fetch instructions.

use crate::assembler::Assembler;
use crate::text::{Cursor, Result, mistake, unknown};
use wavesmith_isa::Target;
use wavesmith_vliw::field::RAT_OPERATION;
use wavesmith_vliw::{CHANNEL_NAMES, Field, REGISTERS, Selection, Shape, Statement, Word};

/// Takes `.` and the letters after it, each as its index in `names`.
pub(super) fn letters(cursor: &mut Cursor, names: &str, most: usize) -> Result<Vec<u32>> {
    let (start, word) = (cursor.start(), cursor.word());
    let index = |letter: &u8| names.find(char::from(letter.to_ascii_lowercase()));
    let indices = (word.strip_prefix(b".").into_iter().flatten()).map(|it| Some(index(it)? as u32));
    let indices: Option<Vec<_>> = indices.collect();
    (indices.filter(|all| (1..=most).contains(&all.len()))).ok_or_else(|| {
        let count = if most == 1 { "one" } else { "up to four" };
        mistake(
            start..cursor.at,
            format!("expected `.` and {count} of `{names}`"),
        )
    })
}

/// Takes `prefix` if it is followed by a digit or a `[`.
pub(super) fn eat_prefix(cursor: &mut Cursor, prefix: &str) -> bool {
    let start = cursor.start();
    let rest = &cursor.text[start..];
    let is_next = rest
        .split_at_checked(prefix.len())
        .is_some_and(|(own, after)| {
            let digits = after.iter().take_while(|it| it.is_ascii_digit()).count();
            let follows = match after.get(digits) {
                Some(b'[') => true,
                next => {
                    digits > 0 && next.is_none_or(|it| !it.is_ascii_alphabetic() && *it != b'_')
                }
            };
            own.eq_ignore_ascii_case(prefix.as_bytes()) && follows
        });
    if is_next {
        cursor.at += prefix.len();
    }
    is_next
}

impl Assembler<'_> {
    /// Digits, or an expression in brackets.
    pub(super) fn number_below(
        &mut self,
        cursor: &mut Cursor,
        count: u32,
        what: &str,
    ) -> Result<u32> {
        if cursor.eat(b'[') {
            let number = self.integer_in(cursor, 0..=i64::from(count) - 1, what)?;
            return cursor.expect(b']').map(|()| number as u32);
        }
        let (start, mut number) = (cursor.at, 0u32);
        while let Some(digit) = char::from(cursor.ahead(0)).to_digit(10) {
            (number, cursor.at) = (
                number.saturating_mul(10).saturating_add(digit),
                cursor.at + 1,
            );
        }
        match cursor.at > start && number < count {
            true => Ok(number),
            false => Err(mistake(
                start..cursor.at,
                format!("expected {what} below {count}"),
            )),
        }
    }

    /// `r5` or `r[EXPRESSION]`
    pub(super) fn general_register(&mut self, cursor: &mut Cursor) -> Result<u8> {
        if !eat_prefix(cursor, "r") {
            return Err(cursor.expected("a register"));
        }
        Ok(self.number_below(cursor, REGISTERS.into(), "a register's number")? as u8)
    }

    pub(super) fn word_operands(
        &mut self,
        target: Target,
        mut word: Word,
        cursor: &mut Cursor,
    ) -> Result<Statement> {
        let mut label = None;
        if word.op.shape() == Shape::Rat {
            word.set(RAT_OPERATION, self.field_value(RAT_OPERATION, cursor)?);
        }
        let mut ahead = *cursor;
        let names_field = named_field(target, word, &mut ahead)
            .is_some_and(|field| field.max() == 1 || ahead.peek() == b':');
        let lacks_label = word.op.has_optional_label() && (cursor.at_end() || names_field);
        if word.op.shape() == Shape::Branch && !lacks_label {
            let (start, term) = (cursor.start(), self.expression(cursor)?);
            label = Some(self.vliw_reference(term, cursor.span_from(start)));
        }
        for (index, register) in word.registers().iter().enumerate() {
            if index > 0 {
                cursor.expect(b',')?;
            }
            word.set(register.number, self.general_register(cursor)?.into());
            match register.selection {
                Selection::None => {}
                Selection::Channel(field) => word.set(field, letters(cursor, CHANNEL_NAMES, 1)?[0]),
                Selection::Mask(field) => {
                    let channels = letters(cursor, "xyzw_", 4)?.into_iter();
                    word.set(field, channels.fold(0, |mask, channel| mask | 1 << channel));
                }
                Selection::Swizzle(field) => {
                    let mut choices = letters(cursor, Selection::SWIZZLE_NAMES, 4)?;
                    choices.resize(4, Selection::MASKED);
                    word.set(
                        field,
                        choices.iter().rfold(0, |all, choice| all << 3 | choice),
                    );
                }
            }
        }

        let mut given = Vec::new();
        while !cursor.at_end() {
            cursor.eat(b',');
            let (before, start) = (*cursor, cursor.start());
            let Some(field) = named_field(target, word, cursor) else {
                let name = &cursor.text[start..cursor.at];
                let message = before
                    .expected(&format!("a field of `{}`", word.op.name()))
                    .message;
                let known = word.fields(target).map(|field| field.name);
                return Err(unknown(start..cursor.at, message, name, known));
            };
            if given.contains(&field) {
                return Err(mistake(start..cursor.at, "this field is given twice"));
            }
            given.push(field);
            let value = match field.max() == 1 && cursor.peek() != b':' {
                true => 1,
                false => cursor
                    .expect(b':')
                    .and_then(|()| self.field_value(field, cursor))?,
            };
            word.set(field, value);
        }
        // A field that the source leaves out gets its default, unless the statement itself has set it, as `end`
        // does.
        let plain = Word::new(target, word.op);
        for field in word.fields(target).filter(|field| !given.contains(field)) {
            if word.get(field) == plain.get(field) {
                word.set(field, word.default_of(field));
            }
        }
        Ok(Statement::Word { word, label })
    }

    fn field_value(&mut self, field: Field, cursor: &mut Cursor) -> Result<u32> {
        if let Some(&(value, _)) = field.values.iter().find(|(_, name)| cursor.eat_word(name)) {
            return Ok(value);
        }
        let (start, name) = (cursor.start(), { *cursor }.word());
        let is_name = name.first().is_some_and(u8::is_ascii_alphabetic);
        if !field.values.is_empty() && is_name && !self.is_defined(name) {
            let names = field.values.iter().map(|&(_, name)| name);
            let all = names.clone().collect::<Vec<_>>().join(", ");
            let message = format!("expected one of {all}");
            return Err(unknown(start..start + name.len(), message, name, names));
        }
        Ok(self.integer_in(cursor, 0..=field.max().into(), "a value")? as u32)
    }
}

/// Takes a word, and gives the field that it names.
fn named_field(target: Target, word: Word, cursor: &mut Cursor) -> Option<Field> {
    let name = cursor.word();
    (word.fields(target)).find(|field| name.eq_ignore_ascii_case(field.name.as_bytes()))
}
