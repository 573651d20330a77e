//! A statement's operands and modifiers, as written.

use super::mnemonic::Mnemonic;
use super::modifier::{self, Given};
use super::operand::{self, Argument, Content};
use super::{Cursor, Parse, Value};
use crate::form::Kind;
use crate::{Modifier, symbolic};
use std::ops::Range;

const MOST_OPERANDS: usize = 6;
const MOST_MODIFIERS: usize = 12;

pub(super) struct Statement {
    arguments: [Argument; MOST_OPERANDS],
    argument_count: usize,
    modifiers: [Given; MOST_MODIFIERS],
    modifier_count: usize,
    /// A bit for each [`Modifier`] in `modifiers`.
    pub given: u64,
}

/// Bytes of the statement, kept small.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span(u32, u32);

impl Span {
    pub const EMPTY: Self = Self(0, 0);

    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self(start as u32, end as u32)
    }

    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

impl Statement {
    #[inline]
    pub fn new() -> Self {
        Self {
            arguments: [Argument::new(Content::Off); _],
            argument_count: 0,
            modifiers: [Given::UNUSED; _],
            modifier_count: 0,
            given: 0,
        }
    }

    #[inline]
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments[..self.argument_count]
    }

    #[inline]
    pub fn modifiers(&self) -> &[Given] {
        &self.modifiers[..self.modifier_count]
    }

    /// Reads all that follows the mnemonic. As for LLVM, commas are optional.
    #[inline]
    pub fn read(&mut self, cursor: &mut Cursor, mnemonic: &Mnemonic) -> Parse<()> {
        let slots = &mnemonic.forms[0].slots;
        let mut follows_comma = false;
        while !cursor.is_at_end() {
            let start = cursor.position();
            let slot = slots.get(self.argument_count);
            let mut argument = match slot {
                Some(slot) if slot.kind == Kind::Immediate => symbolic::parse(cursor, slot.ty)?
                    .map(|field| Argument::new(Content::Value(Value::Integer(field.into())))),
                _ => None,
            };
            if argument.is_none() {
                argument = operand::numbered_register(cursor)?.map(Argument::register);
            }
            if argument.is_none() {
                // A symbol may have a flag's name: after a comma, where an operand is due, it is one.
                let operand_is_due = slot.is_some() && (follows_comma || self.argument_count == 0);
                match modifier::parse(cursor, !operand_is_due)? {
                    Some(given) => self.add_modifier(cursor, given)?,
                    None => argument = Some(operand::parse(cursor)?),
                }
            }
            if let Some(mut argument) = argument {
                argument.span = Span::new(start, cursor.position());
                let Some(free) = self.arguments.get_mut(self.argument_count) else {
                    return cursor.fail_from(start, "too many operands");
                };
                *free = argument;
                self.argument_count += 1;
            }
            follows_comma = cursor.eat(b',');
        }
        Ok(())
    }

    fn add_modifier(&mut self, cursor: &mut Cursor, given: Given) -> Parse<()> {
        let start = given.span.range().start;
        if given.parts == 0 {
            return Ok(());
        }
        if self.given & given.modifier.bit() != 0 {
            let mut earlier = self.modifiers[..self.modifier_count].iter_mut();
            return match earlier.find(|earlier| earlier.modifier == given.modifier) {
                Some(earlier) if earlier.parts & given.parts == 0 => {
                    earlier.merge(given);
                    Ok(())
                }
                _ if given.modifier == Modifier::DppControl => {
                    cursor.fail_from(start, "an instruction takes only one DPP control")
                }
                _ => cursor.fail_from(start, "this modifier is already given"),
            };
        }
        let Some(free) = self.modifiers.get_mut(self.modifier_count) else {
            return cursor.fail_from(start, "too many modifiers");
        };
        *free = given;
        self.modifier_count += 1;
        self.given |= given.modifier.bit();
        Ok(())
    }
}
