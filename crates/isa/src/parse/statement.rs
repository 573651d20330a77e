//! A statement's operands and modifiers, as written.

use super::mnemonic::{self, Mnemonic};
use super::modifier::{self, Given};
use super::operand::{self, Argument, Content};
use super::{Cursor, Parse, ParseError, Value};
use crate::form::Kind;
use crate::{Modifier, Op, symbolic};
use arrayvec::ArrayVec;
use std::ops::Range;

const MOST_OPERANDS: usize = 8;
const MOST_MODIFIERS: usize = 14;

pub(super) struct Statement {
    arguments: ArrayVec<Argument, MOST_OPERANDS>,
    modifiers: ArrayVec<Given, MOST_MODIFIERS>,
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
            arguments: ArrayVec::new(),
            modifiers: ArrayVec::new(),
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
        for argument in arguments.take(MOST_OPERANDS) {
            statement.arguments.push(argument?);
        }
        for given in modifiers.take(MOST_MODIFIERS) {
            statement.modifiers.push(given);
            statement.given |= given.modifier.bit();
        }
        Ok(statement)
    }

    #[inline]
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    #[inline]
    pub fn modifiers(&self) -> &[Given] {
        &self.modifiers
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
            let slot = slots.get(self.arguments.len());
            // Most operands are registers. With no comma before it, `a16` is a modifier.
            let may_be_register =
                follows_comma || self.arguments.is_empty() || cursor.peek(0) != b'a';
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
                Some(_)
                    if (follows_comma || self.arguments.is_empty())
                        && matches!(cursor.peek(0), b'v' | b'e') =>
                {
                    // Probably `vcc` or `exec`, which the general path below would find last.
                    operand::named_register(cursor)?.map(Argument::register)
                }
                _ => None,
            };
            if argument.is_none() {
                // A symbol may have a flag's name: after a comma, where an operand is due, it is one.
                let operand_is_due = slot.is_some() && (follows_comma || self.arguments.is_empty());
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
        if self.arguments.is_full() {
            return cursor.fail_from(start, "too many operands");
        }
        let span = Span::new(start, cursor.position());
        self.arguments.push(Argument { span, ..argument });
        Ok(())
    }

    fn read_partner(&mut self, cursor: &mut Cursor, first: &Mnemonic) -> Parse<()> {
        cursor.rewind(cursor.position() + 2);
        let start = cursor.start();
        let named = mnemonic::parse(cursor, 0).ok().map(|second| second.op);
        let pairs = named.is_some() && first.forms.iter().any(|form| form.partner == named);
        match pairs && std::mem::replace(&mut self.partner, named).is_none() {
            true => Ok(()),
            false => cursor.fail_from(start, "`::` joins two `v_dual_` instructions"),
        }
    }

    #[inline(always)]
    fn add_modifier(&mut self, cursor: &mut Cursor, given: Given) -> Parse<()> {
        let start = given.span.range().start;
        if given.parts == 0 {
            return Ok(());
        }
        if self.given & given.modifier.bit() != 0 {
            let mut earlier = self.modifiers.iter_mut();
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
        if self.modifiers.is_full() {
            return cursor.fail_from(start, "too many modifiers");
        }
        self.modifiers.push(given);
        self.given |= given.modifier.bit();
        Ok(())
    }
}
