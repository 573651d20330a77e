//! The statements that only compute: definitions, `for` and functions.

use super::control::Nest;

use super::{Evaluator, Leaving, ScopeId};
use crate::Severity;
use crate::failure::{Failure, Result, fail, fail_at};
use crate::syntax::{BracedLines, Expression, Iteration, Name};
use crate::value::Value;

use std::rc::Rc;
use wavesmith_asm::dialect::{Body, Cursor, Line, mistake};

pub struct Function {
    name: Rc<str>,
    parameters: Vec<(Box<[u8]>, Option<Value>)>,
    text: Box<[u8]>,
    first_line: Line,
    scope: ScopeId,
}

impl Evaluator<'_, '_> {
    pub(super) fn for_loop(&mut self, iteration: &Iteration, lines: &BracedLines) -> Result {
        let (mut items, name) = (
            self.items_of(iteration)?.into_iter().enumerate(),
            iteration.name.as_str(),
        );
        self.unroll(|this| {
            let Some((index, item)) = items.next() else {
                return Ok(false);
            };
            let title = match item {
                Value::Integer(number) => format!("in the pass where `{name}` is {number}"),
                _ => format!("in the pass where `{name}` is element {index}"),
            };
            this.assembler.sources.enter_pass(title.into());
            let result = this.in_inner_scope(|this| {
                this.language.scopes.bind(iteration.name.text, item, true);
                this.run_lines(this.assembler.sources.line.file, lines.body)
            });
            this.assembler.sources.leave();
            result
        })
    }

    /// Runs the passes of a compile-time loop while they return `true`.
    pub(super) fn unroll(&mut self, mut pass: impl FnMut(&mut Self) -> Result<bool>) -> Result {
        let (result, _) = self.nested(Nest::Unrolled, |this| {
            while !this.assembler.is_stopped() && pass(this)? {}
            Ok(())
        });
        self.arrive(Leaving::Loop);
        result
    }

    pub(super) fn define_function(
        &mut self,
        name: &Name,
        parameters: &[(Name, Option<Expression>)],
        lines: &BracedLines,
    ) -> Result {
        let parameters = self.in_inner_scope(|this| {
            let parameter = |(name, default): &(Name, Option<Expression>)| {
                let default = default.as_ref().map(|it| this.evaluate(it)).transpose()?;
                // A default is computed once, so it cannot use another parameter.
                this.define(name, Value::Nothing, false)?;
                if matches!(default, Some(Value::Function(_) | Value::List(_))) {
                    return fail("a default cannot be a function or a list");
                }
                Ok((name.text.into(), default))
            };
            parameters.iter().map(parameter).collect::<Result<_>>()
        })?;
        self.spend(lines.body.text.len())?;
        let function = Function {
            name: name.as_str().into(),
            parameters,
            text: lines.body.text.into(),
            first_line: Line {
                number: lines.body.first_line,
                ..self.assembler.sources.line
            },
            scope: self.language.scopes.current(),
        };
        self.define(name, Value::Function(function.into()), false)
    }

    pub(super) fn call(&mut self, function: &Function, arguments: Vec<Value>) -> Result<Value> {
        let (name, parameters) = (&function.name, &function.parameters);
        if !self.language.scopes.is_open(function.scope) {
            return fail(format!(
                "`{name}` is called after the block that defines it has ended"
            ));
        }
        if arguments.len() > parameters.len() {
            let (most, given) = (parameters.len(), arguments.len());
            return fail(format!(
                "`{name}` takes {most} arguments, and this gives it {given}"
            ));
        }
        let mut arguments = arguments.into_iter();
        let is_clean = self.in_scope(function.scope, |this| {
            for (parameter, default) in parameters {
                let Some(value) = arguments.next().or_else(|| default.clone()) else {
                    return fail(format!("`{name}` needs a `{}`", parameter.escape_ascii()));
                };
                this.assembler.charge(parameter.len());
                this.language.scopes.bind(parameter, value, true);
            }
            let body = Body {
                text: &function.text,
                first_line: function.first_line.number,
            };
            this.assembler.sources.enter_function(name.clone());
            let (result, _) = this.nested(Nest::Call, |this| {
                this.run_lines(function.first_line.file, body)
            });
            this.assembler.sources.leave();
            result
        })?;
        self.arrive(Leaving::Function);
        let returned = std::mem::take(&mut self.language.returned);
        if is_clean && !self.assembler.is_stopped() {
            Ok(returned)
        } else {
            Err(Failure::Reported)
        }
    }

    pub(super) fn leave_function(&mut self, value: Option<&Expression>) -> Result {
        let mut around = self.language.nest.iter().rev();
        match around.find(|nest| !matches!(nest, Nest::Unrolled)) {
            Some(Nest::Call) => {}
            _ if around.any(|nest| matches!(nest, Nest::Call)) => {
                return fail("`return` acts now, so it cannot be inside a run-time block");
            }
            _ => return fail("`return` belongs inside a function"),
        }
        let value = value.map(|value| self.evaluate(value)).transpose();
        self.leave(Leaving::Function);
        self.language.returned = value?.unwrap_or_default();
        Ok(())
    }

    pub(super) fn assertion(&mut self, condition: &Expression, message: &[Expression]) -> Result {
        let holds = self.evaluate_as(condition, Value::integer)? != 0;
        let message = self.evaluate_all(message)?;
        if holds {
            return Ok(());
        }
        match self.text_of(&message)? {
            text if text.is_empty() => fail_at(condition.span.clone(), "this does not hold"),
            text => fail_at(condition.span.clone(), text),
        }
    }

    pub(super) fn print(&mut self, parts: &[Expression], statement: &[u8]) -> Result {
        let parts = self.evaluate_all(parts)?;
        let note = mistake(Cursor::new(statement).whole(), self.text_of(&parts)?);
        self.assembler
            .report_statement(Severity::Note, statement, *note);
        Ok(())
    }
}
