//! Directives that emit data or padding.

use super::Assembler;
use super::fixup::{self, Field};
use crate::expression::Term;
use crate::limits;
use crate::text::{Cursor, Result, mistake};
use gimli::leb128::write::Leb128;
use wavesmith_hsaco::SectionKind;

/// `s_nop 0`, which pads code.
const NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

impl Assembler<'_> {
    /// Emits `count` copies of `bytes`.
    pub(super) fn emit_repeated(&mut self, bytes: &[u8], count: u64, statement: &Cursor) -> Result {
        let length = count.saturating_mul(bytes.len() as u64);
        if self.sections.contents().kind != SectionKind::Zeros {
            self.check_room(length, statement)?;
            self.budget.held += length;
        }
        let section = self.sections.contents();
        if section.size().saturating_add(length) > limits::SECTION_BYTES {
            let message = format!(
                "this takes the section past the limit of {} bytes",
                limits::SECTION_BYTES
            );
            return self.fatal(statement.whole(), message);
        }
        let (start, end) = (section.data.len(), section.data.len() + length as usize);
        match section.kind {
            _ if length == 0 => {}
            SectionKind::Zeros if bytes.iter().all(|&byte| byte == 0) => section.zeros += length,
            SectionKind::Zeros => return Err(self.only_zeros(statement.whole())),
            _ => {
                section.data.reserve(length as usize);
                section.data.extend_from_slice(bytes);
                while section.data.len() < end {
                    let done = section.data.len();
                    section
                        .data
                        .extend_from_within(start..done.min(start + end - done));
                }
            }
        }
        Ok(())
    }

    pub(super) fn only_zeros(&self, span: std::ops::Range<usize>) -> crate::text::Mistake {
        mistake(
            span,
            format!(
                "`{}` can hold only zeros",
                self.sections.current().contents.name
            ),
        )
    }

    /// Calls `item` for each of a list that may be empty.
    pub(super) fn list(
        &mut self,
        cursor: &mut Cursor,
        mut item: impl FnMut(&mut Self, &mut Cursor) -> Result,
    ) -> Result {
        let mut more = !cursor.at_end();
        while more {
            item(self, cursor)?;
            more = cursor.eat(b',');
        }
        Ok(())
    }

    /// `.byte`, `.short`, `.long` and `.quad`.
    pub(super) fn integers(&mut self, width: u8, cursor: &mut Cursor) -> Result {
        self.list(cursor, |this, cursor| {
            let start = cursor.start();
            let value = match this.expression(cursor)? {
                Term::Integer(value) => fixup::fit(value, width),
                Term::Float(value) if width == 8 => Ok(value.to_bits() as i64),
                Term::Float(_) => {
                    Err("expected an integer; `.float` emits floating-point numbers".into())
                }
                Term::Node(_) if this.sections.contents().kind == SectionKind::Zeros => {
                    return Err(this.only_zeros(cursor.whole()));
                }
                Term::Node(node) => {
                    this.add_fixup(
                        Field::Data(width),
                        this.sections.address(),
                        node,
                        cursor.span_from(start),
                    );
                    Ok(0)
                }
            };
            let value = value.map_err(|message| mistake(cursor.span_from(start), message))?;
            this.emit_repeated(&value.to_le_bytes()[..width.into()], 1, cursor)
        })
    }

    /// `.float` and `.double`. The text is rounded once, straight to the width.
    pub(super) fn floats(&mut self, width: usize, cursor: &mut Cursor) -> Result {
        self.list(cursor, |this, cursor| {
            let start = cursor.start();
            let text = cursor.text[start..]
                .split(|&byte| byte == b',')
                .next()
                .unwrap_or_default();
            let literal = str::from_utf8(text.trim_ascii_end()).unwrap_or_default();
            let (single, double) =
                match literal.parse::<f32>().ok().zip(literal.parse::<f64>().ok()) {
                    Some(values) => {
                        cursor.at += text.len();
                        values
                    }
                    None => match this.expression(cursor)? {
                        Term::Float(value) => (value as f32, value),
                        Term::Integer(value) => (value as f32, value as f64),
                        Term::Node(_) => {
                            return Err(mistake(
                                cursor.span_from(start),
                                "expected a number that is known here",
                            ));
                        }
                    },
                };
            let bits = if width == 4 {
                single.to_bits().into()
            } else {
                double.to_bits()
            };
            this.emit_repeated(&bits.to_le_bytes()[..width], 1, cursor)
        })
    }

    pub(super) fn strings(&mut self, terminated: bool, cursor: &mut Cursor) -> Result {
        self.list(cursor, |this, cursor| {
            let mut bytes = cursor.string()?;
            while cursor.peek() == b'"' {
                bytes.extend(terminated.then_some(0));
                bytes.extend(cursor.string()?);
            }
            bytes.extend(terminated.then_some(0));
            this.emit_repeated(&bytes, 1, cursor)
        })
    }

    pub(super) fn leb128(&mut self, signed: bool, cursor: &mut Cursor) -> Result {
        self.list(cursor, |this, cursor| {
            let encoded = match this.integer(cursor)? {
                value if signed => Leb128::signed(value),
                value => Leb128::unsigned(value as u64),
            };
            this.emit_repeated(encoded.bytes(), 1, cursor)
        })
    }

    /// The value after the next comma, if there is one.
    fn optional(&mut self, cursor: &mut Cursor) -> Result<Option<i64>> {
        let is_given = cursor.eat(b',') && cursor.peek() != b',';
        is_given.then(|| self.integer(cursor)).transpose()
    }

    fn count(&mut self, cursor: &mut Cursor) -> Result<u64> {
        Ok(self.integer_in(cursor, 0..=limits::SECTION_BYTES as i64, "a count")? as u64)
    }

    /// `.zero`, `.skip` and `.space`.
    pub(super) fn space(&mut self, cursor: &mut Cursor) -> Result {
        let count = self.count(cursor)?;
        let fill = self.optional(cursor)?.unwrap_or(0);
        self.emit_repeated(&[fill as u8], count, cursor)
    }

    /// `.fill COUNT [, SIZE [, VALUE]]`. As in GNU's assembler, only 32 bits of the value count.
    pub(super) fn fill(&mut self, cursor: &mut Cursor) -> Result {
        let count = self.count(cursor)?;
        let size = if cursor.eat(b',') {
            self.integer_in(cursor, 0..=8, "a size")?
        } else {
            1
        };
        let value = u64::from(self.optional(cursor)?.unwrap_or(0) as u32);
        self.emit_repeated(&value.to_le_bytes()[..size as usize], count, cursor)
    }

    /// `.org OFFSET [, FILL]`, and an assignment to `.`.
    pub(super) fn origin(&mut self, cursor: &mut Cursor) -> Result {
        let (start, here) = (cursor.start(), self.sections.address());
        let term = self.expression(cursor)?;
        let offset = match self.scope.label_address(term) {
            Some(address) if address.section == here.section => Ok(address.offset.into()),
            _ => self.scope.integer(term),
        };
        let span = cursor.span_from(start);
        let offset = offset.map_err(|message| mistake(span.clone(), message))?;
        let count = u64::try_from(offset.saturating_sub(here.offset.into())).map_err(|_| {
            mistake(
                span,
                format!("the section is already at offset {}", here.offset),
            )
        })?;
        let fill = self.optional(cursor)?.unwrap_or(0);
        self.emit_repeated(&[fill as u8], count, cursor)
    }

    /// Reads an alignment in bytes, or as an exponent of two.
    pub(super) fn alignment(&mut self, is_exponent: bool, cursor: &mut Cursor) -> Result<u64> {
        if is_exponent {
            return Ok(1
                << self.integer_in(
                    cursor,
                    0..=limits::ALIGNMENT.ilog2().into(),
                    "an exponent",
                )?);
        }
        let start = cursor.start();
        let bytes = self
            .integer_in(cursor, 0..=limits::ALIGNMENT as i64, "an alignment")?
            .max(1) as u64;
        if !bytes.is_power_of_two() {
            return Err(mistake(
                cursor.span_from(start),
                format!("expected a power of two, found {bytes}"),
            ));
        }
        Ok(bytes)
    }

    /// `.p2align` and `.balign`: `ALIGNMENT [, FILL [, MOST]]`, where the fill has `width` bytes.
    pub(super) fn align(&mut self, is_exponent: bool, width: usize, cursor: &mut Cursor) -> Result {
        let alignment = self.alignment(is_exponent, cursor)?;
        let (fill, most) = (self.optional(cursor)?, self.optional(cursor)?);
        let padding = self.padding_for(alignment);
        if most.is_some_and(|most| padding > most as u64) {
            return Ok(());
        }
        let bytes = fill.map(i64::to_le_bytes);
        self.emit_padding(padding, bytes.as_ref().map(|bytes| &bytes[..width]), cursor)
    }

    /// Without a pattern, code is padded with no-ops, and data with zeros.
    pub(super) fn emit_padding(
        &mut self,
        padding: u64,
        pattern: Option<&[u8]>,
        cursor: &Cursor,
    ) -> Result {
        let is_code = self.sections.contents().flags.executable;
        let pattern = pattern.unwrap_or(if is_code { &NOP } else { &[0] });
        self.emit_repeated(&[0], padding % pattern.len() as u64, cursor)?;
        self.emit_repeated(pattern, padding / pattern.len() as u64, cursor)
    }

    /// Raises the section's own alignment, and returns the bytes up to the next boundary.
    pub(super) fn padding_for(&mut self, alignment: u64) -> u64 {
        let section = self.sections.contents();
        section.alignment = section.alignment.max(alignment);
        section.size().next_multiple_of(alignment) - section.size()
    }
}
