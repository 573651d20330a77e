//! Reads and evaluates expressions. Operators bind as in the plain assembler.

use super::value::{List, Value};
use super::{Assembler, fail, within};
use crate::expression::{Number, Operator, Term, read_number};
use crate::limits;
use crate::symbols::Definition;
use crate::text::{Cursor, Result, is_name_byte, mistake, unknown};

impl Assembler<'_> {
    pub(super) fn evaluate(&mut self, cursor: &mut Cursor) -> Result<Value> {
        self.binary(cursor, 0)
    }

    /// Evaluates an expression, and gives its place to what `convert` finds wrong with it.
    pub(super) fn evaluate_as<T>(
        &mut self,
        cursor: &mut Cursor,
        convert: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T> {
        let (start, value) = (cursor.start(), self.evaluate(cursor)?);
        convert(&value).map_err(within(cursor.span_from(start)))
    }

    /// Expressions with commas between them, up to `closing` or the end of the line.
    pub(super) fn evaluate_all(&mut self, cursor: &mut Cursor, closing: u8) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        while cursor.peek() != closing {
            values.push(self.evaluate(cursor)?);
            if !cursor.eat(b',') {
                break;
            }
        }
        if closing != 0 {
            cursor.expect(closing)?;
        }
        Ok(values)
    }

    fn skim<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.language.is_skimming, true);
        let result = read(self);
        self.language.is_skimming = outer;
        result
    }

    fn binary(&mut self, cursor: &mut Cursor, floor: u8) -> Result<Value> {
        let start = cursor.start();
        let mut left = self.operand(cursor)?;
        loop {
            let end = cursor.at;
            let next = Operator::read(cursor.peek(), cursor.ahead(1));
            let Some((operator, length, precedence)) = next.filter(|next| next.2 > floor) else {
                cursor.at = end;
                return Ok(left);
            };
            cursor.at += length;
            left = match (operator, &left) {
                (Operator::LogicalAnd, Value::Integer(0))
                | (Operator::LogicalOr, Value::Integer(..=-1 | 1..)) => {
                    self.skim(|this| this.binary(cursor, precedence))?;
                    Value::Integer((operator == Operator::LogicalOr).into())
                }
                _ => {
                    let right = self.binary(cursor, precedence)?;
                    let result = self.operate(operator, left, right);
                    result.map_err(within(cursor.span_from(start)))?
                }
            };
        }
    }

    /// An expression with no binary operator outside brackets.
    pub(super) fn operand(&mut self, cursor: &mut Cursor) -> Result<Value> {
        let start = cursor.start();
        if self.language.expression_depth == limits::EXPRESSION_NESTING {
            let limit = limits::EXPRESSION_NESTING;
            let message = format!("expressions and calls may nest only {limit} levels deep");
            return self.fatal(start..start + 1, message);
        }
        self.language.expression_depth += 1;
        let value = self
            .primary(cursor)
            .and_then(|value| self.suffixes(value, start, cursor));
        self.language.expression_depth -= 1;
        value.map_err(|mistake| within(cursor.span_from(start))(mistake))
    }

    fn primary(&mut self, cursor: &mut Cursor) -> Result<Value> {
        let (start, first) = (cursor.at, cursor.ahead(0));
        let value = match first {
            _ if first.is_ascii_digit() || first == b'.' && cursor.ahead(1).is_ascii_digit() => {
                match read_number(cursor)? {
                    Number::Integer(value) => Value::Integer(value),
                    Number::Float(value) => Value::Float(value),
                    _ => return fail("a label has no value yet"),
                }
            }
            _ if is_name_byte(first) => {
                let name = cursor.word();
                return self.named(name, start, cursor);
            }
            b'"' => cursor.text_string()?.as_str().into(),
            b'\'' => {
                cursor.at += 1;
                let byte = cursor.character()?;
                cursor.expect(b'\'')?;
                Value::Integer(byte.into())
            }
            b'(' => {
                cursor.at += 1;
                let value = self.evaluate(cursor)?;
                cursor.expect(b')')?;
                value
            }
            b'[' => {
                cursor.at += 1;
                self.list_expression(cursor)?
            }
            b'+' | b'-' | b'~' | b'!' => {
                cursor.at += 1;
                self.operand(cursor)?.prefixed(first)?
            }
            _ => return Err(cursor.expected("an expression")),
        };
        Ok(if self.language.is_skimming {
            Value::Invalid
        } else {
            value
        })
    }

    /// What follows the `[` of `[A, B]` or `[A for NAME in B]`.
    fn list_expression(&mut self, cursor: &mut Cursor) -> Result<Value> {
        let element = *cursor;
        if cursor.peek() != b']' {
            self.skim(|this| this.evaluate(cursor))?;
        }
        if !cursor.eat_word("for") {
            match self.language.is_skimming {
                true => drop(cursor.eat(b',')),
                false => *cursor = element,
            }
            return Value::list(self.evaluate_all(cursor, b']')?);
        }
        let (name, items) = self.loop_header(cursor)?;
        cursor.expect(b']')?;
        let mut list = List::default();
        for item in items {
            self.spend(cursor.at - element.at)?;
            list.push(self.in_inner_scope(|this| {
                this.language.scopes.bind(name, item, true);
                this.evaluate(&mut element.clone())
            })?)?;
        }
        Ok(Value::List(list.into()))
    }

    /// `NAME in EXPRESSION`
    pub(super) fn loop_header<'t>(
        &mut self,
        cursor: &mut Cursor<'t>,
    ) -> Result<(&'t [u8], Vec<Value>)> {
        let name = self.new_name(cursor)?;
        if !cursor.eat_word("in") {
            return Err(cursor.expected("`in`"));
        }
        let is_skimming = self.language.is_skimming;
        let items = self.evaluate_as(cursor, |value| match is_skimming {
            true => Ok(Vec::new()),
            false => value.elements(),
        })?;
        self.spend(items.len())?;
        Ok((name, items))
    }

    fn suffixes(&mut self, mut value: Value, start: usize, cursor: &mut Cursor) -> Result<Value> {
        loop {
            value = match cursor.ahead(0) {
                b'[' => {
                    cursor.at += 1;
                    let (first, last) = self.subscript(cursor)?;
                    self.select(&value, &first, last.as_ref())?
                }
                b'(' => {
                    let callee = start..cursor.at;
                    cursor.at += 1;
                    let arguments = self.evaluate_all(cursor, b')')?;
                    match value {
                        Value::Function(function) => self.call(&function, arguments)?,
                        Value::Invalid => Value::Invalid,
                        _ => return value.mismatch("a function").map_err(within(callee)),
                    }
                }
                b'.' => value.half(cursor.word())?,
                _ => return Ok(value),
            };
        }
    }

    /// What follows the `[` of `[I]` or `[FIRST:LAST]`.
    pub(super) fn subscript(&mut self, cursor: &mut Cursor) -> Result<(Value, Option<Value>)> {
        let first = self.evaluate(cursor)?;
        let last = cursor
            .eat(b':')
            .then(|| self.evaluate(cursor))
            .transpose()?;
        cursor.expect(b']')?;
        Ok((first, last))
    }

    fn named(&mut self, name: &[u8], start: usize, cursor: &mut Cursor) -> Result<Value> {
        if self.language.is_skimming {
            return Ok(Value::Invalid);
        }
        if let Some(value) = self.language.scopes.find(name) {
            return Ok(value.clone());
        }
        if let [stem @ .., b'.', b'l', b'o'] | [stem @ .., b'.', b'h', b'i'] = name
            && self.is_language_name(stem)
        {
            cursor.at = start + stem.len();
            return self.named(stem, start, cursor);
        }
        if let Some(value) = self.symbol_value(name).filter(|_| cursor.ahead(0) != b'(') {
            return Ok(value);
        }
        self.built_in(name, cursor)?.ok_or_else(|| {
            let span = start..start + name.len();
            if self.is_defined(name) {
                return mistake(span, "this symbol is not a number that is known now");
            }
            let message = format!("`{}` is not defined here", name.escape_ascii());
            let known = self.language.scopes.names().chain(super::builtins::names());
            unknown(span, message, name, known)
        })
    }

    /// The number that a symbol of the plain assembler holds now.
    pub(super) fn symbol_value(&self, name: &[u8]) -> Option<Value> {
        match self.scope.symbols[self.scope.symbols.find(name)?].current {
            Definition::Variable(Term::Integer(value)) => Some(Value::Integer(value)),
            Definition::Variable(Term::Float(value)) => Some(Value::Float(value)),
            _ => None,
        }
    }

    /// Counts work that takes as long as so many bytes of text, against the limit.
    pub(super) fn spend(&mut self, bytes: usize) -> Result {
        self.budget.add_expansion(bytes);
        self.check_usage(self.usage(), &Cursor::new(b""))
    }
}
