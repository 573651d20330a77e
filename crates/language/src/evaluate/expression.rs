//! Evaluates expressions.

use super::Evaluator;
use crate::failure::{Result, fail_at, fatal, within};
use crate::limits;
use crate::syntax::{Expression, Iteration, Node, Suffix};
use crate::value::{List, Value};
use wavesmith_asm::dialect::{Operator, Term, unknown};

/// `sum.lo` is read as one name. This gives `sum`, and 0 for `.lo` or 1 for `.hi`.
pub fn split_half(name: &[u8]) -> Option<(&[u8], u32)> {
    match name {
        [stem @ .., b'.', b'l', b'o'] => Some((stem, 0)),
        [stem @ .., b'.', b'h', b'i'] => Some((stem, 1)),
        _ => None,
    }
}

impl Evaluator<'_, '_> {
    pub(super) fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        let start = expression.span.start;
        if let Node::Operations(first, rest) = &expression.node {
            return self.operations(first, rest);
        }
        if self.language.expression_depth == limits::EXPRESSION_NESTING {
            let limit = limits::EXPRESSION_NESTING;
            let message = format!("expressions and calls may nest only {limit} levels deep");
            return fatal(start..start + 1, message);
        }
        self.language.expression_depth += 1;
        let value = self.operand(expression);
        self.language.expression_depth -= 1;
        value.map_err(within(expression.span.clone()))
    }

    /// Evaluates an expression, and gives its place to what `convert` finds wrong with it.
    pub(super) fn evaluate_as<T>(
        &mut self,
        expression: &Expression,
        convert: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T> {
        convert(&self.evaluate(expression)?).map_err(within(expression.span.clone()))
    }

    pub(super) fn evaluate_all(&mut self, expressions: &[Expression]) -> Result<Vec<Value>> {
        expressions.iter().map(|it| self.evaluate(it)).collect()
    }

    fn operations(&mut self, first: &Expression, rest: &[(Operator, Expression)]) -> Result<Value> {
        let mut left = self.evaluate(first)?;
        for (operator, right) in rest {
            left = match (operator, &left) {
                (Operator::LogicalAnd, Value::Integer(0)) => Value::Integer(0),
                (Operator::LogicalOr, Value::Integer(..=-1 | 1..)) => Value::Integer(1),
                _ => {
                    let (span, right) = (first.span.start..right.span.end, self.evaluate(right)?);
                    self.operate(*operator, left, right).map_err(within(span))?
                }
            };
        }
        Ok(left)
    }

    fn operand(&mut self, expression: &Expression) -> Result<Value> {
        match &expression.node {
            Node::Integer(value) => Ok(Value::Integer(*value)),
            Node::Float(value) => Ok(Value::Float(*value)),
            Node::Text(text) => Ok(Value::Text(text.clone())),
            Node::Name(name, suffixes) => {
                let mut suffixes = &suffixes[..];
                let value = self.named(name, expression.span.start, &mut suffixes)?;
                self.with_suffixes(value, suffixes)
            }
            Node::Group(inner) => self.evaluate(inner),
            Node::Prefixed(operator, inner) => self.evaluate(inner)?.prefixed(*operator),
            Node::Suffixed(inner, suffixes) => {
                let value = self.operand(inner)?;
                self.with_suffixes(value, suffixes)
            }
            Node::Operations(first, rest) => self.operations(first, rest),
            Node::List(items) => Value::list(self.evaluate_all(items)?),
            Node::Comprehension(parts) => self.comprehension(&parts.0, &parts.1),
        }
    }

    fn comprehension(&mut self, element: &Expression, iteration: &Iteration) -> Result<Value> {
        let mut list = List::default();
        for item in self.items_of(iteration)? {
            self.spend(iteration.items.span.end - element.span.start)?;
            list.push(self.in_inner_scope(|this| {
                this.language.scopes.bind(iteration.name.text, item, true);
                this.evaluate(element)
            })?)?;
        }
        Ok(Value::List(list.into()))
    }

    pub(super) fn items_of(&mut self, iteration: &Iteration) -> Result<Vec<Value>> {
        let items = self.evaluate_as(&iteration.items, Value::elements)?;
        self.spend(items.len())?;
        Ok(items)
    }

    fn with_suffixes(&mut self, mut value: Value, suffixes: &[Suffix]) -> Result<Value> {
        for suffix in suffixes {
            value = match suffix {
                Suffix::Subscript(first, last) => {
                    let (first, last) = self.subscript(first, last.as_ref())?;
                    self.select(&value, &first, last.as_ref())?
                }
                Suffix::Call(arguments) => match (self.evaluate_all(arguments)?, &value) {
                    (arguments, Value::Function(function)) => self.call(function, arguments)?,
                    (_, Value::Invalid) => Value::Invalid,
                    _ => return value.mismatch("a function"),
                },
                Suffix::Half(half) => value.half(*half)?,
            };
        }
        Ok(value)
    }

    pub(super) fn subscript(
        &mut self,
        first: &Expression,
        last: Option<&Expression>,
    ) -> Result<(Value, Option<Value>)> {
        Ok((
            self.evaluate(first)?,
            last.map(|last| self.evaluate(last)).transpose()?,
        ))
    }

    /// A built-in function or a range of registers takes the first of `suffixes` as part of itself.
    fn named(&mut self, name: &[u8], start: usize, suffixes: &mut &[Suffix]) -> Result<Value> {
        if let Some(value) = self.language.scopes.find(name) {
            return Ok(value.clone());
        }
        if let Some((stem, half)) = split_half(name).filter(|(stem, _)| self.is_language_name(stem))
        {
            return self.named(stem, start, &mut &[][..])?.half(half);
        }
        let is_called = matches!(suffixes, [Suffix::Call(_), ..]);
        if let Some(value) = self.symbol_value(name).filter(|_| !is_called) {
            return Ok(value);
        }
        if let Some(value) = self.built_in(name, suffixes)? {
            return Ok(value);
        }
        let span = start..start + name.len();
        if self.assembler.is_defined(name) {
            return fail_at(span, "this symbol is not a number that is known now");
        }
        let message = format!("`{}` is not defined here", name.escape_ascii());
        let known = self.language.scopes.names().chain(super::builtins::names());
        Err(unknown(span, message, name, known).into())
    }

    /// The number that a symbol of the plain assembler holds now.
    pub(super) fn symbol_value(&self, name: &[u8]) -> Option<Value> {
        match self.assembler.symbol_value(name)? {
            Term::Integer(value) => Some(Value::Integer(value)),
            Term::Float(value) => Some(Value::Float(value)),
            Term::Node(_) => None,
        }
    }
}
