//! Precedence climbing over the bytes of a statement.

use super::number::{self, Number};
use super::operator::Operator;
use super::{Scope, Term, Unresolved};
use crate::limits;
use crate::symbols::SymbolId;
use crate::text::{Cursor, Result, is_name_byte, mistake, mistake_with_help};
use wavesmith_hsaco::{RelocationKind, ReservedSgprs};
use wavesmith_isa::{Features, Target};

/// Where in the output an expression stands.
#[derive(Clone, Copy)]
pub struct OutputPosition {
    /// The symbol at the start of the section.
    pub section: SymbolId,
    pub offset: u32,
    pub target: Option<Target>,
}

pub struct Parser<'a, 't> {
    scope: &'a mut Scope,
    cursor: &'a mut Cursor<'t>,
    place: &'a OutputPosition,
    depth: u32,
    /// Whether the text names a label or `.`.
    pub saw_address: bool,
}

impl<'a, 't> Parser<'a, 't> {
    #[inline]
    pub fn new(
        scope: &'a mut Scope,
        cursor: &'a mut Cursor<'t>,
        place: &'a OutputPosition,
    ) -> Self {
        Self {
            scope,
            cursor,
            place,
            depth: 0,
            saw_address: false,
        }
    }

    /// A whole expression, as a number if it is one by now.
    #[inline]
    pub fn expression(&mut self) -> Result<Term> {
        let start = self.cursor.start();
        let term = self.binary(0)?;
        self.fold(term, start)
    }

    /// The same, with no binary operator outside parentheses.
    pub fn operand(&mut self) -> Result<Term> {
        let start = self.cursor.start();
        let term = self.primary()?;
        self.fold(term, start)
    }

    #[inline]
    fn fold(&mut self, term: Term, start: usize) -> Result<Term> {
        let Term::Node(node) = term else {
            return Ok(term);
        };
        match self.scope.resolve(node) {
            Ok(value) => Ok(value.number().map_or(term, Term::Integer)),
            Err(Unresolved::Waiting(_)) => Ok(term),
            Err(Unresolved::Invalid(message)) => {
                Err(mistake(self.cursor.span_from(start), message))
            }
        }
    }

    /// Takes operators that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Result<Term> {
        let start = self.cursor.start();
        let mut left = self.primary()?;
        loop {
            let end = self.cursor.at;
            match Operator::read(self.cursor.peek(), self.cursor.ahead(1)) {
                Some((operator, length, precedence)) if precedence > floor => {
                    self.cursor.at += length;
                    let right = self.binary(precedence)?;
                    left = self.apply(operator, left, right, start)?;
                }
                _ => {
                    self.cursor.at = end;
                    return Ok(left);
                }
            }
        }
    }

    #[inline]
    fn apply(&mut self, operator: Operator, a: Term, b: Term, start: usize) -> Result<Term> {
        let fail = |message| mistake(self.cursor.span_from(start), message);
        match (a, b) {
            (Term::Integer(a), Term::Integer(b)) => operator
                .apply(a, b)
                .map(Term::Integer)
                .ok_or_else(|| fail("division by zero")),
            (Term::Float(_), _) | (_, Term::Float(_)) => Err(fail("operators take integers only")),
            _ => Ok(self.scope.binary(operator, a, b)),
        }
    }

    #[inline]
    fn primary(&mut self) -> Result<Term> {
        match self.cursor.peek() {
            b'0'..=b'9' => self.number(),
            b'.' if self.cursor.ahead(1).is_ascii_digit() => self.number(),
            byte if is_name_byte(byte) => {
                let start = self.cursor.at;
                let name = self.cursor.word();
                self.symbol(name, start)
            }
            _ => self.nested(Self::punctuated),
        }
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Term>) -> Result<Term> {
        if self.depth == limits::EXPRESSION_NESTING {
            let message = format!("an expression may nest only {} levels deep", self.depth);
            return Err(mistake(self.cursor.at..self.cursor.at + 1, message));
        }
        self.depth += 1;
        let term = parse(self);
        self.depth -= 1;
        term
    }

    fn punctuated(&mut self) -> Result<Term> {
        let (start, first) = (self.cursor.at, self.cursor.ahead(0));
        if first == b'"' {
            let name = self.cursor.name()?;
            return self.symbol(name, start);
        }
        if !b"(['+-~!".contains(&first) {
            return Err(self.cursor.expected("an expression"));
        }
        self.cursor.at += 1;
        let (term, closing) = match first {
            b'(' => (self.binary(0)?, b')'),
            b'[' => (self.binary(0)?, b']'),
            b'\'' => (Term::Integer(self.cursor.character()?.into()), b'\''),
            _ => {
                let zero = Term::Integer(0);
                return match (first, self.primary()?) {
                    (b'+', term) => Ok(term),
                    (b'-', Term::Float(value)) => Ok(Term::Float(-value)),
                    (b'-', term) => self.apply(Operator::Subtract, zero, term, start),
                    (b'~', term) => self.apply(Operator::OrNot, zero, term, start),
                    (_, term) => {
                        let holds = self.apply(Operator::Equal, zero, term, start)?;
                        self.apply(Operator::Subtract, zero, holds, start)
                    }
                };
            }
        };
        self.cursor.expect(closing)?;
        self.suffix(term)
    }

    #[inline]
    fn number(&mut self) -> Result<Term> {
        let start = self.cursor.at;
        let label = match number::read(self.cursor)? {
            Number::Integer(value) => return Ok(Term::Integer(value)),
            Number::Float(value) => return Ok(Term::Float(value)),
            Number::LabelAhead(number) => self.scope.symbols.numbered_ahead(number),
            Number::LabelBehind(number) => {
                self.scope.symbols.numbered_behind(number).ok_or_else(|| {
                    mistake(
                        self.cursor.span_from(start),
                        format!("there is no `{number}:` before this line"),
                    )
                })?
            }
        };
        self.reference(label)
    }

    #[inline]
    fn symbol(&mut self, name: &[u8], start: usize) -> Result<Term> {
        if self.cursor.ahead(0) == b'(' {
            return self.nested(|parser| parser.call(name, start));
        }
        if name == b"." {
            self.saw_address = true;
            return Ok(self
                .scope
                .address(self.place.section, self.place.offset.into()));
        }
        let symbol = self.scope.symbols.named(name);
        self.reference(symbol)
    }

    #[inline]
    fn reference(&mut self, symbol: SymbolId) -> Result<Term> {
        self.saw_address |= self.scope.symbols[symbol].address().is_some();
        let term = self.scope.reference(symbol);
        if self.cursor.ahead(0) == b'@' {
            self.suffix(term)
        } else {
            Ok(term)
        }
    }

    fn suffix(&mut self, term: Term) -> Result<Term> {
        let start = self.cursor.at;
        while self.cursor.ahead(0) == b'@' {
            self.cursor.at += 1;
            self.cursor.word();
        }
        match &self.cursor.text[start..self.cursor.at] {
            [] => Ok(term),
            suffix => match RelocationKind::from_suffix(suffix) {
                Some(kind) => Ok(self.scope.with_suffix(kind, term)),
                None => Err(mistake(
                    start..self.cursor.at,
                    "expected `@rel32`, `@gotpcrel32` or `@abs32` with `@lo` or `@hi`; or `@rel64`, `@abs64` or `@gotpcrel`",
                )),
            },
        }
    }

    fn call(&mut self, name: &[u8], start: usize) -> Result<Term> {
        let name_span = start..self.cursor.at;
        let mut arguments = Vec::new();
        self.cursor.expect(b'(')?;
        while arguments.is_empty() || self.cursor.eat(b',') {
            arguments.push(self.binary(0)?);
        }
        self.cursor.expect(b')')?;
        let operator = match (
            &*name.to_ascii_lowercase(),
            arguments.len(),
            self.place.target,
        ) {
            (b"totalnumvgprs", 2, Some(target)) if target.has(Features::UNIFIED_REGISTERS) => {
                // Accumulation registers follow the VGPRs, if there are any.
                let (agprs, vgprs) = (arguments[0], arguments[1]);
                let first = self.apply(Operator::AlignTo, vgprs, Term::Integer(4), start)?;
                let both = self.apply(Operator::Add, first, agprs, start)?;
                let has_any = self.apply(Operator::NotEqual, agprs, Term::Integer(0), start)?;
                arguments[0] = self.apply(Operator::And, both, has_any, start)?;
                Operator::Max
            }
            (b"max", ..) | (b"totalnumvgprs", 2, _) => Operator::Max,
            (b"min", ..) => Operator::Min,
            (b"or", ..) => Operator::Or,
            (b"alignto", 2, _) => Operator::AlignTo,
            (b"extrasgprs", 3, Some(target)) => {
                for (index, argument) in arguments.iter_mut().enumerate() {
                    let alone = ReservedSgprs {
                        vcc: index == 0,
                        flat_scratch: index == 1,
                        xnack_mask: index == 2,
                    };
                    let used =
                        self.apply(Operator::NotEqual, *argument, Term::Integer(0), start)?;
                    *argument = self.apply(
                        Operator::And,
                        used,
                        Term::Integer(alone.count(target).into()),
                        start,
                    )?;
                }
                Operator::Max
            }
            _ => {
                return Err(mistake_with_help(
                    name_span,
                    format!(
                        "there is no function `{}` with {} arguments",
                        name.escape_ascii(),
                        arguments.len()
                    ),
                    "there are max(…), min(…), or(…), alignto(value, alignment), \
                     extrasgprs(vcc, flat_scratch, xnack) and totalnumvgprs(agprs, vgprs)",
                ));
            }
        };
        arguments[1..]
            .iter()
            .try_fold(arguments[0], |a, &b| self.apply(operator, a, b, start))
    }
}
