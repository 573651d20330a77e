//! Defining and calling macros, and the repetition directives.

use super::budget::Spending;
use super::{Assembler, Stop};
use crate::dialect::Dialect;
use crate::limits;
use crate::macros::{Arguments, Evaluate, Macro, Parameters, Substitution, Template};
use crate::sources::Line;
use crate::text::{Body, Cursor, Reader, Result, mistake};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;

/// How much a loop must have used before its whole cost is estimated from its passes so far.
const ESTIMATE_FROM_BYTES: u64 = 2 << 20;

#[derive(Default)]
pub struct State {
    macros: FxHashMap<Box<[u8]>, Rc<Macro>>,
    /// `.altmacro`
    pub alternate: bool,
    /// Macro calls so far: the value of `\@`.
    calls: u64,
    /// Expansions and included files in progress.
    depth: usize,
    /// The expansions among them.
    open: usize,
    /// The product of the counts of the `.rept` blocks in progress, or zero.
    repetitions: u64,
    arguments: Arguments,
    spare_buffers: Vec<Vec<u8>>,
}

impl State {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.macros.values().map(|definition| &*definition.name)
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Rc<Macro>> {
        self.macros.get(name).cloned()
    }
}

impl Assembler<'_> {
    pub(super) fn define_macro(
        &mut self,
        span: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result {
        let body = (reader.block(&[".macro"], &[".endm", ".endmacro"]))
            .ok_or_else(|| mistake(span, "expected an `.endm` for this"))?;
        let start = cursor.start();
        let name = cursor.name()?;
        if let Some(other) = self.expansion.find(name) {
            let line = other.first_line.number - 1;
            let path = self.sources.files[other.first_line.file as usize]
                .path
                .display();
            return Err(mistake(
                cursor.span_from(start),
                format!("this macro is already defined, at {path}:{line}"),
            ));
        }
        let parameters = Parameters::parse(cursor)?;
        let definition = Macro {
            name: String::from_utf8_lossy(name).into(),
            template: Template::new(body.text, &parameters),
            parameters,
            first_line: Line {
                file: self.sources.line.file,
                number: body.first_line,
            },
            calls: 0.into(),
        };
        self.budget.held += definition.memory();
        self.expansion
            .macros
            .insert(name.into(), Rc::new(definition));
        Ok(())
    }

    pub(super) fn purge_macro(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let definition = (self.expansion.macros.remove(cursor.name()?))
            .ok_or_else(|| mistake(cursor.span_from(start), "there is no macro of this name"))?;
        self.budget.held -= definition.memory();
        Ok(())
    }

    pub(super) fn exit_expansion(&mut self, span: Range<usize>) -> Result {
        if self.expansion.open == 0 {
            return Err(mistake(
                span,
                "`.exitm` belongs inside a macro or a repetition",
            ));
        }
        self.stop = Some(Stop::Expansion);
        Ok(())
    }

    /// Gives `read` the means to evaluate `%` arguments, if the mode has them.
    #[inline]
    fn read_arguments<T>(&mut self, read: impl FnOnce(Evaluate) -> T) -> T {
        match self.expansion.alternate {
            true => read(Some(&mut |cursor| self.integer(cursor))),
            false => read(None),
        }
    }

    pub(super) fn call_macro(
        &mut self,
        definition: &Macro,
        cursor: &mut Cursor,
        dialect: &mut dyn Dialect,
    ) -> Result {
        let mut arguments = std::mem::take(&mut self.expansion.arguments);
        self.read_arguments(|evaluate| arguments.parse(cursor, &definition.parameters, evaluate))?;
        self.expansion.arguments = arguments;
        // Filling in parameters takes time even where the body is empty.
        self.budget.add_expansion(
            definition.parameters.list.len() + self.expansion.arguments.text_length(),
        );
        let counters = (
            Some(self.expansion.calls),
            definition.calls.replace(definition.calls.get() + 1),
        );
        self.expansion.calls += 1;
        let (line, name) = (definition.first_line, Some(definition.name.clone()));
        self.expand(&definition.template, counters, cursor, |this, text| {
            this.nest(cursor, |this| {
                this.sources.enter(name);
                this.read_expansion(line, text, dialect);
                this.sources.leave();
                Ok(())
            })
        })
    }

    /// Fills in a template from the current arguments and the values of `\@` and `\+`.
    #[inline]
    fn expand<T>(
        &mut self,
        template: &Template,
        (expansions, calls): (Option<u64>, u64),
        statement: &Cursor,
        read: impl FnOnce(&mut Self, &[u8]) -> Result<T>,
    ) -> Result<T> {
        let mut text = self.expansion.spare_buffers.pop().unwrap_or_default();
        text.clear();
        let capacity = text.capacity();
        let with = Substitution {
            arguments: &self.expansion.arguments,
            alternate: self.expansion.alternate,
            expansions,
            calls,
        };
        let fits = template.expand(&with, self.budget.call_bytes(), &mut text);
        self.budget.held += (text.capacity() - capacity) as u64;
        if !fits {
            let message = format!(
                "this expands to more than the limit of {} MiB",
                self.budget.call_bytes() >> 20
            );
            return self.fatal(statement.whole(), message);
        }
        self.budget
            .add_expansion(text.len().max(template.text_length()));
        let result = read(self, &text);
        self.expansion.spare_buffers.push(text);
        result
    }

    /// Runs `read` one level deeper, if the limits allow.
    #[inline]
    pub(super) fn nest<T>(
        &mut self,
        statement: &Cursor,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.expansion.depth == limits::NESTING {
            let message = format!(
                "macros, repetitions and included files may nest only {} levels deep",
                limits::NESTING
            );
            return self.fatal(statement.whole(), message);
        }
        self.check_spending(self.spending(), statement)?;
        self.expansion.depth += 1;
        let result = read(self);
        self.expansion.depth -= 1;
        result
    }

    pub(super) fn is_nested_to_limit(&self) -> bool {
        self.expansion.depth == limits::NESTING
    }

    /// Returns whether it was read to its end.
    fn read_expansion(&mut self, line: Line, text: &[u8], dialect: &mut dyn Dialect) -> bool {
        self.expansion.open += 1;
        self.read_inner(
            line.file,
            Body {
                text,
                first_line: line.number,
            },
            dialect,
        );
        self.expansion.open -= 1;
        let stop = self.stop;
        self.stop.take_if(|stop| *stop == Stop::Expansion);
        stop.is_none()
    }

    /// Reads lines that must close each `.if` that they open, unless they are left early.
    #[inline]
    pub(super) fn read_inner(&mut self, file: u32, body: Body, dialect: &mut dyn Dialect) {
        let conditions = self.conditions.depth();
        self.read(file, body, dialect);
        match self.stop {
            None => self.close_conditions(conditions),
            Some(_) => self.conditions.close_to(conditions),
        }
    }

    fn repeated_block<'t>(
        &self,
        span: Range<usize>,
        reader: &mut Reader<'t>,
    ) -> Result<(Line, &'t [u8])> {
        let body = (reader.block(&[".rept", ".rep", ".irp", ".irpc"], &[".endr"]))
            .ok_or_else(|| mistake(span, "expected an `.endr` for this"))?;
        Ok((
            Line {
                file: self.sources.line.file,
                number: body.first_line,
            },
            body.text,
        ))
    }

    /// `.rept`
    pub(super) fn repeat(
        &mut self,
        span: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
        dialect: &mut dyn Dialect,
    ) -> Result {
        let (line, text) = self.repeated_block(span, reader)?;
        let count = self.integer_in(cursor, 0..=limits::REPETITIONS as i64, "a count")? as u64;
        cursor.expect_end()?;
        let outer = self.expansion.repetitions;
        let product = outer.max(1) * count;
        if product > limits::REPETITIONS {
            let message = format!(
                "nested `.rept` blocks make {product} passes, and the limit is {}",
                limits::REPETITIONS
            );
            return self.fatal(cursor.whole(), message);
        }
        let template =
            memchr::memchr(b'\\', text).map(|_| Template::new(text, &Parameters::default()));
        self.expansion.repetitions = product;
        let result = self.passes(count, cursor, |this, pass| match &template {
            Some(template) => this.expand(template, (None, pass), cursor, |this, text| {
                Ok(this.read_expansion(line, text, dialect))
            }),
            None => {
                this.budget.add_expansion(text.len());
                Ok(this.read_expansion(line, text, dialect))
            }
        });
        self.expansion.repetitions = outer;
        result
    }

    /// `.irp`, or `.irpc` if `by_character`.
    pub(super) fn repeat_over(
        &mut self,
        by_character: bool,
        span: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
        dialect: &mut dyn Dialect,
    ) -> Result {
        let (line, text) = self.repeated_block(span, reader)?;
        let template = Template::new(text, &Parameters::single(cursor.name()?));
        cursor.eat(b',');
        let values = self.read_arguments(|evaluate| Arguments::list(cursor, evaluate))?;
        let characters = if by_character {
            values.concat()
        } else {
            Vec::new()
        };
        let count = if by_character {
            characters.len()
        } else {
            values.len()
        };
        self.passes(count as u64, cursor, |this, pass| {
            let index = pass as usize;
            this.expansion.arguments.set_single(if by_character {
                &characters[index..=index]
            } else {
                &values[index]
            });
            let counters = (Some(this.expansion.calls), pass);
            this.expand(&template, counters, cursor, |this, text| {
                Ok(this.read_expansion(line, text, dialect))
            })
        })
    }

    /// Runs a loop's passes while they return `true`. A loop that is plainly headed past a limit
    /// is refused at once, and one with an error is left, as its next pass would only repeat it.
    fn passes(
        &mut self,
        count: u64,
        statement: &Cursor,
        mut pass: impl FnMut(&mut Self, u64) -> Result<bool>,
    ) -> Result {
        self.nest(statement, |this| {
            let (start, errors) = (this.spending(), this.errors);
            for index in 0..count {
                if !pass(this, index)? || this.errors > errors {
                    break;
                }
                let now = this.spending();
                let estimate = |start: u64, now: u64| match now.saturating_sub(start) {
                    used if used < ESTIMATE_FROM_BYTES || index == 0 => now,
                    used => now.max(start + used / (index + 1) * count / 2),
                };
                let spending = Spending {
                    expansion: estimate(start.expansion, now.expansion),
                    memory: estimate(start.memory, now.memory),
                };
                this.check_spending(spending, statement)?;
            }
            Ok(())
        })
    }
}
