//! Blocks in braces, and the statements that only compute: definitions, `for` and functions.

use super::control::Nest;
use super::operate::ELEMENT_COST;
use super::scope::ScopeId;
use super::value::Value;
use super::{Assembler, fail, give_up, within};
use crate::Severity;
use crate::assembler::Stop;
use crate::sources::Line;
use crate::text::{Body, Cursor, Reader, Result, mistake, mistake_with_help};
use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

pub struct Function {
    name: Rc<str>,
    parameters: Vec<(Box<[u8]>, Option<Value>)>,
    text: Box<[u8]>,
    first_line: Line,
    scope: ScopeId,
}

/// The lines between a `{` and its `}`.
pub struct Block<'t> {
    pub body: Body<'t>,
    /// The statement that starts with the `}`, and its line.
    closing: Cow<'t, [u8]>,
    pub closing_line: u32,
}

impl Block<'_> {
    /// What follows the `}`.
    pub fn tail(&self) -> Cursor<'_> {
        let mut cursor = Cursor::new(&self.closing);
        cursor.eat(b'}');
        cursor
    }
}

pub fn closes(statement: &[u8]) -> bool {
    statement.trim_ascii_start().starts_with(b"}")
}

pub fn opens(statement: &[u8]) -> bool {
    statement.trim_ascii_end().ends_with(b"{") && !statement.trim_ascii_start().starts_with(b"#")
}

/// The end of a statement that opens a block.
pub fn expect_brace(cursor: &mut Cursor) -> Result {
    cursor.expect(b'{')?;
    cursor.expect_end()
}

impl Assembler<'_> {
    /// Skips the block that `statement` opens. That comes first, so that the block is not taken for
    /// what follows it when the statement has a mistake.
    pub(super) fn read_block<'t>(
        &mut self,
        statement: &Cursor,
        reader: &mut Reader<'t>,
    ) -> Result<Block<'t>> {
        if !opens(statement.text) {
            let end = statement.whole().end;
            return self.fatal(end..end, "expected a `{` at the end of this line");
        }
        let (start, mut depth) = (reader.clone(), 0);
        loop {
            let (body, closing_line) = (reader.since(&start), reader.line);
            let Some(next) = reader.next_statement() else {
                return self.fatal(
                    statement.whole(),
                    "expected a `}` for this, at the start of a line",
                );
            };
            if closes(&next) {
                if depth == 0 {
                    self.budget.add_expansion(body.text.len() / 4);
                    return Ok(Block {
                        body,
                        closing: next,
                        closing_line,
                    });
                }
                depth -= 1;
            }
            if opens(&next) {
                depth += 1;
            }
        }
    }

    /// Skips a block that ends its statement.
    pub(super) fn read_last_block<'t>(
        &mut self,
        statement: &Cursor,
        reader: &mut Reader<'t>,
    ) -> Result<Block<'t>> {
        let block = self.read_block(statement, reader)?;
        self.at_closing(&block, |_, tail| tail.expect_end())?;
        Ok(block)
    }

    /// Runs `read` on what follows a block's `}`, as the current statement.
    pub(super) fn at_closing<T>(
        &mut self,
        block: &Block,
        read: impl FnOnce(&mut Self, &mut Cursor) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.sources.line.number, block.closing_line);
        let result = read(self, &mut block.tail());
        let settled = self.settle(&block.closing, result);
        self.sources.line.number = outer;
        settled.map_or_else(give_up, Ok)
    }

    /// Assembles lines of a file, in the current scope. Says whether they had no error.
    pub(super) fn run_body(&mut self, file: u32, body: Body) -> Result<bool> {
        self.budget.add_expansion(body.text.len());
        self.nest(&Cursor::new(b""), |this| {
            let (conditions, errors) = (this.conditions.depth(), this.errors);
            this.read(file, body);
            match this.stop {
                None => this.close_conditions(conditions),
                Some(_) => this.conditions.close_to(conditions),
            }
            Ok(this.errors == errors)
        })
    }

    pub(super) fn run_block(&mut self, block: &Block) -> Result<bool> {
        self.in_inner_scope(|this| this.run_body(this.sources.line.file, block.body))
    }

    /// `let NAME = VALUE`
    pub(super) fn define(&mut self, cursor: &mut Cursor) -> Result {
        let name = self.unused_name(cursor)?;
        let value = cursor.expect(b'=').and_then(|()| self.evaluate(cursor));
        let bound = value.as_ref().map_or(Value::Invalid, Value::clone);
        self.language.scopes.bind(name, bound, true);
        value.and_then(|_| cursor.expect_end())
    }

    /// `NAME = VALUE` or `NAME[I]... = VALUE`
    pub(super) fn assignment(&mut self, name: Range<usize>, cursor: &mut Cursor) -> Result {
        let mut path = Vec::new();
        while cursor.eat(b'[') {
            path.push(self.evaluate(cursor)?);
            cursor.expect(b']')?;
        }
        cursor.expect(b'=')?;
        let scopes = &mut self.language.scopes;
        if (scopes.find_mut(&cursor.text[name.clone()])).is_some_and(|found| !found.is_assignable) {
            let help = "`mov` sets a variable, and `store` writes memory";
            return Err(mistake_with_help(
                name,
                "`=` changes only what `let` defines",
                help,
            ));
        }
        let value = self.evaluate(cursor)?;
        cursor.expect_end()?;
        if let Some(program) = &self.language.program
            && self
                .language
                .scopes
                .is_outside(&cursor.text[name.clone()], program.outer_scope)
            && !value.is_constant()
        {
            return fail(
                "a name from outside the kernel can take only numbers, strings and lists of them",
            );
        }
        let copied = match self.language.scopes.find_mut(&cursor.text[name]) {
            Some(binding) => replace(&mut binding.value, &path, value)?,
            None => 0,
        };
        self.spend(ELEMENT_COST * copied)
    }

    /// `for NAME in LIST {`
    pub(super) fn for_loop(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let block = self.read_last_block(cursor, reader)?;
        let (name, items) = self.loop_header(cursor)?;
        expect_brace(cursor)?;
        let mut items = items.into_iter();
        self.unroll(|this| {
            let Some(item) = items.next() else {
                return Ok(false);
            };
            this.in_inner_scope(|this| {
                this.language.scopes.bind(name, item, true);
                this.run_body(this.sources.line.file, block.body)
            })
        })
    }

    /// Runs the passes of a compile-time loop while they return `true`.
    pub(super) fn unroll(&mut self, mut pass: impl FnMut(&mut Self) -> Result<bool>) -> Result {
        let (result, _) = self.nested(Nest::Unrolled, |this| {
            while this.stop.is_none() && pass(this)? {}
            Ok(())
        });
        self.stop.take_if(|stop| *stop == Stop::Break);
        result
    }

    /// `fn NAME(PARAMETER, PARAMETER = DEFAULT) {`
    pub(super) fn define_function(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let block = self.read_last_block(cursor, reader)?;
        let name = self.unused_name(cursor)?;
        cursor.expect(b'(')?;
        let parameters = self.in_inner_scope(|this| {
            let mut parameters = Vec::new();
            while cursor.peek() != b')' {
                let name = this.unused_name(cursor)?;
                let default = cursor
                    .eat(b'=')
                    .then(|| this.evaluate(cursor))
                    .transpose()?;
                // A default is computed once, so it cannot use another parameter.
                this.language.scopes.bind(name, Value::Nothing, false);
                if matches!(default, Some(Value::Function(_) | Value::List(_))) {
                    return fail("a default cannot be a function or a list");
                }
                parameters.push((name.into(), default));
                if !cursor.eat(b',') {
                    break;
                }
            }
            Ok(parameters)
        })?;
        cursor.expect(b')')?;
        expect_brace(cursor)?;
        self.spend(block.body.text.len())?;
        let function = Function {
            name: String::from_utf8_lossy(name).into(),
            parameters,
            text: block.body.text.into(),
            first_line: Line {
                number: block.body.first_line,
                ..self.sources.line
            },
            scope: self.language.scopes.current(),
        };
        self.language
            .scopes
            .bind(name, Value::Function(function.into()), false);
        Ok(())
    }

    /// `NAME A, B` or `NAME(A, B)`
    pub(super) fn call_statement(&mut self, function: &Function, cursor: &mut Cursor) -> Result {
        let has_brackets =
            cursor.peek() == b'(' && !cursor.text[cursor.at - 1].is_ascii_whitespace();
        let closing = if has_brackets && cursor.eat(b'(') {
            b')'
        } else {
            0
        };
        let arguments = self.evaluate_all(cursor, closing)?;
        cursor.expect_end()?;
        self.call(function, arguments).map(drop)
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
                this.budget.add_expansion(parameter.len());
                this.language.scopes.bind(parameter, value, true);
            }
            let body = Body {
                text: &function.text,
                first_line: function.first_line.number,
            };
            this.sources.enter_function(name.clone());
            let (result, _) = this.nested(Nest::Call, |this| {
                this.run_body(function.first_line.file, body)
            });
            this.sources.leave();
            result
        })?;
        self.stop.take_if(|stop| *stop == Stop::Return);
        let returned = std::mem::take(&mut self.language.returned);
        if is_clean && self.stop.is_none() {
            Ok(returned)
        } else {
            give_up()
        }
    }

    /// `return [VALUE]`
    pub(super) fn return_statement(&mut self, cursor: &mut Cursor) -> Result {
        let mut around = self.language.nest.iter().rev();
        match around.find(|nest| !matches!(nest, Nest::Unrolled)) {
            Some(Nest::Call) => {}
            _ if around.any(|nest| matches!(nest, Nest::Call)) => {
                return fail("`return` acts now, so it cannot be inside a run-time block");
            }
            _ => return fail("`return` belongs inside a function"),
        }
        let value = (!cursor.at_end())
            .then(|| self.evaluate(cursor))
            .transpose();
        self.stop.get_or_insert(Stop::Return);
        self.language.returned = value?.unwrap_or_default();
        cursor.expect_end()
    }

    /// `assert CONDITION [, PARTS OF A MESSAGE]`
    pub(super) fn assertion(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let holds = self.evaluate_as(cursor, Value::integer)? != 0;
        let (span, mut message) = (cursor.span_from(start), Vec::new());
        if cursor.eat(b',') {
            message = self.evaluate_all(cursor, 0)?;
        }
        cursor.expect_end()?;
        match holds {
            true => Ok(()),
            false => match self.text_of(&message)? {
                text if text.is_empty() => fail("this does not hold"),
                text => fail(text),
            }
            .map_err(within(span)),
        }
    }

    /// `print PARTS OF A MESSAGE`
    pub(super) fn print(&mut self, cursor: &mut Cursor) -> Result {
        let parts = self.evaluate_all(cursor, 0)?;
        cursor.expect_end()?;
        let note = mistake(cursor.whole(), self.text_of(&parts)?);
        self.report_statement(Severity::Note, cursor.text, *note);
        Ok(())
    }
}

/// Sets an element of nested lists. Returns how many elements had to be copied, being shared.
fn replace(whole: &mut Value, path: &[Value], value: Value) -> Result<usize> {
    let Some((index, inner)) = path.split_first() else {
        *whole = value;
        return Ok(0);
    };
    let Value::List(list) = whole else {
        return whole.mismatch("a list");
    };
    let index = index.integer_in(0, list.items.len() as i64 - 1, "an index")? as usize;
    let shared = if Rc::strong_count(list) > 1 {
        list.items.len()
    } else {
        0
    };
    let list = Rc::make_mut(list);
    let mut element = list.replace(index, Value::Invalid)?;
    let copied = replace(&mut element, inner, value)?;
    list.replace(index, element)?;
    Ok(shared + copied)
}
