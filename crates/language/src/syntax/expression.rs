//! Expressions. Operators bind as in the plain assembler.

use super::{Name, numbered_register};
use crate::limits;
use std::ops::Range;
use std::rc::Rc;
use wavesmith_asm::dialect::{
    Cursor, Number, Operator, Result, is_name_byte, mistake, read_number,
};

pub struct Expression<'t> {
    pub node: Node<'t>,
    pub span: Range<usize>,
}

/// Chains of operators and of suffixes are lists, so a tree is only as deep as its brackets and prefixes.
pub enum Node<'t> {
    Integer(i64),
    Float(f64),
    Text(Rc<str>),
    /// With any dots, as in `local_id.x` and `sum.lo`, and then its suffixes.
    Name(&'t [u8], Vec<Suffix<'t>>),
    /// `(A)`
    Group(Box<Expression<'t>>),
    /// One of `+`, `-`, `~` and `!`.
    Prefixed(u8, Box<Expression<'t>>),
    /// Anything but a name, and its suffixes.
    Suffixed(Box<Expression<'t>>, Vec<Suffix<'t>>),
    /// Applied from left to right.
    Operations(Box<Expression<'t>>, Vec<(Operator, Expression<'t>)>),
    /// `[A, B]`
    List(Vec<Expression<'t>>),
    /// `[A for NAME in B]`
    Comprehension(Box<(Expression<'t>, Iteration<'t>)>),
}

pub enum Suffix<'t> {
    /// `[I]` or `[FIRST:LAST]`
    Subscript(Expression<'t>, Option<Expression<'t>>),
    /// `(A, B)`
    Call(Vec<Expression<'t>>),
    /// 0 for `.lo`, and 1 for `.hi`.
    Half(u32),
}

/// `NAME in ITEMS`
pub struct Iteration<'t> {
    pub name: Name<'t>,
    pub items: Expression<'t>,
}

pub fn expression<'t>(cursor: &mut Cursor<'t>) -> Result<Expression<'t>> {
    Parser { cursor, depth: 0 }.operations(0)
}

/// An expression with no binary operator outside brackets.
pub fn operand<'t>(cursor: &mut Cursor<'t>) -> Result<Expression<'t>> {
    Parser { cursor, depth: 0 }.operand()
}

/// Expressions with commas between them, up to `closing`, or without one to the end of the line.
pub fn expressions<'t>(
    cursor: &mut Cursor<'t>,
    closing: Option<u8>,
) -> Result<Vec<Expression<'t>>> {
    Parser { cursor, depth: 0 }.list(closing)
}

pub fn iteration<'t>(cursor: &mut Cursor<'t>) -> Result<Iteration<'t>> {
    Parser { cursor, depth: 0 }.iteration()
}

struct Parser<'a, 't> {
    cursor: &'a mut Cursor<'t>,
    depth: u32,
}

impl<'t> Parser<'_, 't> {
    fn ending_here(&self, start: usize, node: Node<'t>) -> Expression<'t> {
        let span = self.cursor.span_from(start);
        Expression { node, span }
    }

    /// Takes operators that bind tighter than `floor`.
    fn operations(&mut self, floor: u8) -> Result<Expression<'t>> {
        let (first, mut rest) = (self.operand()?, Vec::new());
        loop {
            let mut ahead = *self.cursor;
            let next = Operator::read(ahead.peek(), ahead.ahead(1));
            let Some((operator, length, precedence)) = next.filter(|next| next.2 > floor) else {
                break;
            };
            self.cursor.at = ahead.at + length;
            rest.push((operator, self.operations(precedence)?));
        }
        Ok(match rest.is_empty() {
            true => first,
            false => self.ending_here(first.span.start, Node::Operations(first.into(), rest)),
        })
    }

    fn operand(&mut self) -> Result<Expression<'t>> {
        let start = self.cursor.start();
        if self.depth == limits::EXPRESSION_NESTING {
            let message = format!("an expression may nest only {} levels deep", self.depth);
            return Err(mistake(start..start + 1, message));
        }
        self.depth += 1;
        let primary = self.primary()?;
        let primary = self.ending_here(start, primary);
        let suffixes = self.suffixes()?;
        self.depth -= 1;
        Ok(match primary.node {
            _ if suffixes.is_empty() => primary,
            Node::Name(name, _) => self.ending_here(start, Node::Name(name, suffixes)),
            _ => self.ending_here(start, Node::Suffixed(primary.into(), suffixes)),
        })
    }

    fn primary(&mut self) -> Result<Node<'t>> {
        let cursor = &mut *self.cursor;
        let (start, first) = (cursor.at, cursor.ahead(0));
        if first.is_ascii_digit() || first == b'.' && cursor.ahead(1).is_ascii_digit() {
            return match read_number(cursor)? {
                Number::Integer(value) => Ok(Node::Integer(value)),
                Number::Float(value) => Ok(Node::Float(value)),
                _ => Err(mistake(start..cursor.at, "a label has no value yet")),
            };
        }
        if is_name_byte(first) {
            let name = cursor.word();
            // As in plain assembly, `v [0:1]` may have a space.
            if matches!(numbered_register(name), Some((_, []))) && { *cursor }.peek() == b'[' {
                cursor.peek();
            }
            return Ok(Node::Name(name, Vec::new()));
        }
        if first == b'"' {
            return Ok(Node::Text(cursor.text_string()?.into()));
        }
        if !b"'([+-~!".contains(&first) {
            return Err(cursor.expected("an expression"));
        }
        cursor.at += 1;
        let (node, closing) = match first {
            b'\'' => (Node::Integer(cursor.character()?.into()), b'\''),
            b'(' => (Node::Group(self.operations(0)?.into()), b')'),
            b'[' => (self.bracketed()?, b']'),
            _ => return Ok(Node::Prefixed(first, self.operand()?.into())),
        };
        self.cursor.expect(closing)?;
        Ok(node)
    }

    /// What is inside `[A, B]` or `[A for NAME in B]`.
    fn bracketed(&mut self) -> Result<Node<'t>> {
        let mut items = Vec::new();
        while self.cursor.peek() != b']' {
            let item = self.operations(0)?;
            if items.is_empty() && self.cursor.eat_word("for") {
                return Ok(Node::Comprehension((item, self.iteration()?).into()));
            }
            items.push(item);
            if !self.cursor.eat(b',') {
                break;
            }
        }
        Ok(Node::List(items))
    }

    fn list(&mut self, closing: Option<u8>) -> Result<Vec<Expression<'t>>> {
        let mut items = Vec::new();
        while self.cursor.peek() != closing.unwrap_or(0) {
            items.push(self.operations(0)?);
            if !self.cursor.eat(b',') {
                break;
            }
        }
        closing.map_or(Ok(()), |closing| self.cursor.expect(closing))?;
        Ok(items)
    }

    fn iteration(&mut self) -> Result<Iteration<'t>> {
        let name = Name::parse(self.cursor)?;
        if !self.cursor.eat_word("in") {
            return Err(self.cursor.expected("`in`"));
        }
        let items = self.operations(0)?;
        Ok(Iteration { name, items })
    }

    /// A suffix follows without a space.
    fn suffixes(&mut self) -> Result<Vec<Suffix<'t>>> {
        let mut suffixes = Vec::new();
        loop {
            let before = *self.cursor;
            suffixes.push(match before.ahead(0) {
                b'[' => {
                    self.cursor.at += 1;
                    let first = self.operations(0)?;
                    let last = self
                        .cursor
                        .eat(b':')
                        .then(|| self.operations(0))
                        .transpose()?;
                    self.cursor.expect(b']')?;
                    Suffix::Subscript(first, last)
                }
                b'(' => {
                    self.cursor.at += 1;
                    Suffix::Call(self.list(Some(b')'))?)
                }
                b'.' => match self.cursor.word() {
                    b".lo" => Suffix::Half(0),
                    b".hi" => Suffix::Half(1),
                    // These belong to an instruction's operand, and not to the value.
                    b".l" | b".h" => {
                        *self.cursor = before;
                        return Ok(suffixes);
                    }
                    _ => return Err(before.expected("`.lo` or `.hi`")),
                },
                _ => return Ok(suffixes),
            });
        }
    }
}
