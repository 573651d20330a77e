//! A statement's operands and modifiers, as written.

use super::mnemonic::{self, Mnemonic};
use super::modifier::{self, Given};
use super::operand::{self, Argument, Content};
use super::{Cursor, Parse, ParseError, Value};
use crate::form::Kind;
use crate::{Modifier, Op, symbolic};
use std::ops::Range;

const MOST_OPERANDS: usize = 8;
const MOST_MODIFIERS: usize = 14;

pub(super) struct Statement {
    arguments: [Argument; MOST_OPERANDS],
    argument_count: usize,
    modifiers: [Given; MOST_MODIFIERS],
    modifier_count: usize,
    /// A bit for each [`Modifier`] in `modifiers`.
    pub given: u64,
    /// What follows `::`.
    pub partner: Option<Op>,
    /// The entries of an address list: each one's first VGPR, and how many it has.
    pub addresses: Vec<(u8, u8)>,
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
            partner: None,
            addresses: Vec::new(),
        }
    }

    /// A statement that was never text.
    pub fn of(
        arguments: impl Iterator<Item = Result<Argument, ParseError>>,
        modifiers: impl Iterator<Item = Given>,
    ) -> Result<Self, ParseError> {
        let mut statement = Self::new();
        for (free, argument) in statement.arguments.iter_mut().zip(arguments) {
            *free = argument?;
            statement.argument_count += 1;
        }
        for (free, given) in statement.modifiers.iter_mut().zip(modifiers) {
            *free = given;
            statement.modifier_count += 1;
            statement.given |= given.modifier.bit();
        }
        Ok(statement)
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
        let Some(slots) = mnemonic.forms.first().map(|form| &form.slots) else {
            cursor.rewind(mnemonic.span.end);
            let rule = "this can only be the second half of a dual instruction, and only in a wave of 32 lanes";
            return cursor.fail_from(mnemonic.span.start, rule);
        };
        let mut follows_comma = false;
        while !cursor.is_at_end() {
            let start = cursor.position();
            if cursor.peek(0) == b':' && cursor.peek(1) == b':' {
                self.read_partner(cursor, mnemonic)?;
                follows_comma = true;
                continue;
            }
            let slot = slots.get(self.argument_count);
            // Most operands are registers. With no comma before it, `a16` is a modifier.
            let may_be_register =
                follows_comma || self.argument_count == 0 || cursor.peek(0) != b'a';
            if slot.is_none_or(|slot| slot.kind != Kind::Immediate)
                && may_be_register
                && let Some(registers) = operand::numbered_register(cursor)?
            {
                self.add_argument(cursor, start, Argument::register(registers))?;
                follows_comma = cursor.eat(b',');
                continue;
            }
            let mut argument = match slot {
                Some(slot) if slot.kind == Kind::Immediate => symbolic::parse(cursor, slot.ty)?
                    .map(|field| Argument::new(Content::Value(Value::Integer(field.into())))),
                Some(slot)
                    if matches!(slot.kind, Kind::ExactAddress | Kind::AddressList)
                        && cursor.eat(b'[') =>
                {
                    self.addresses = operand::address_list(cursor)?;
                    Some(Argument::new(Content::Addresses))
                }
                _ => None,
            };
            if argument.is_none() {
                // A symbol may have a flag's name: after a comma, where an operand is due, it is one.
                let operand_is_due = slot.is_some() && (follows_comma || self.argument_count == 0);
                match modifier::parse(cursor, !operand_is_due)? {
                    Some(given) => self.add_modifier(cursor, given)?,
                    None => argument = Some(operand::parse(cursor)?),
                }
            }
            if let Some(argument) = argument {
                self.add_argument(cursor, start, argument)?;
            }
            follows_comma = cursor.eat(b',');
        }
        Ok(())
    }

    #[inline(always)]
    fn add_argument(&mut self, cursor: &mut Cursor, start: usize, argument: Argument) -> Parse<()> {
        let Some(free) = self.arguments.get_mut(self.argument_count) else {
            return cursor.fail_from(start, "too many operands");
        };
        let span = Span::new(start, cursor.position());
        *free = Argument { span, ..argument };
        self.argument_count += 1;
        Ok(())
    }

    fn read_partner(&mut self, cursor: &mut Cursor, first: &Mnemonic) -> Parse<()> {
        cursor.rewind(cursor.position() + 2);
        let start = cursor.start();
        let named = mnemonic::parse(cursor).ok().map(|second| second.op);
        let pairs = named.is_some() && first.forms.iter().any(|form| form.partner == named);
        match pairs && std::mem::replace(&mut self.partner, named).is_none() {
            true => Ok(()),
            false => cursor.fail_from(start, "`::` joins two `v_dual_` instructions"),
        }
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
