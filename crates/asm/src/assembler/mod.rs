//! The assembler's state, and its loop over statements. Each family of directives extends
//! [`Assembler`] in a file of its own.

mod budget;
mod clrx;
mod conditional;
mod consistency;
mod data;
mod directive;
mod expansion;
mod fixup;
mod functions;
mod generated;
mod host;
mod include;
mod instruction;
mod kernel;
mod lines;
mod listing;
mod metadata;
mod output;
mod padding;
mod report;
mod section;
mod symbol;
mod target;
mod vliw;

pub use functions::{Declared, Function};
pub use listing::leaves_only_effects;

use crate::dialect::Dialect;
use crate::expression::{OutputPosition, Parser, Scope, Term};
use crate::sources::{Line, Location, Sources, Text};
use crate::text::{Body, Cursor, Reader, Result, mistake};
use crate::{Assembly, Diagnostics, Emit, Options, limits};
use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

/// Why the statements of the current text are left unread.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// `.exitm`
    Expansion,
    /// The dialect leaves a loop or a function of its own.
    Dialect,
    /// `.end`
    Source,
    /// An error after which nothing more can be said.
    Fatal,
}

/// Outside this crate, only a [`Dialect`] gets one.
pub struct Assembler<'s> {
    options: &'s Options,
    pub sources: Sources<'s>,
    diagnostics: Diagnostics,
    errors: usize,
    /// The last message was left out, because an earlier one says the same.
    was_repetition: bool,
    stop: Option<Stop>,
    budget: budget::Budget,
    scope: Scope,
    conditions: conditional::Conditions,
    expansion: expansion::State,
    includes: include::Cache,
    sections: section::Sections,
    fixups: Vec<fixup::Fixup>,
    padding: padding::Padding,
    sizes: Vec<symbol::Size>,
    target: target::Choice,
    registers: instruction::RegisterUse,
    kernels: kernel::Kernels,
    choices: Vec<functions::Choice>,
    metadata: Vec<metadata::MetadataBlock>,
    /// `.metadata_as_written`
    keeps_metadata_as_written: bool,
    lines: lines::Lines,
    /// The plain statements so far, if a listing is wanted.
    listing: Option<Vec<u8>>,
    vliw: vliw::State,
}

/// Each pass has a `new` dialect. Also gives the last back, as the end of the source left it.
pub fn assemble<D: Dialect>(
    source: &[u8],
    options: &Options,
    new: impl Fn() -> D,
) -> (Assembly, D) {
    let (mut padded, mut passes) = (BTreeSet::new(), 0);
    loop {
        let (known, mut dialect) = (padded.len(), new());
        let (mut assembler, mut output) = one_pass(source, options, padded, &mut dialect);
        (padded, passes) = (std::mem::take(&mut assembler.padding.padded), passes + 1);
        if padded.len() > known && output.is_some() {
            if passes < limits::PASSES {
                continue;
            }
            assembler.report_general(format!(
                "each no-op after a branch of 0x3f dwords makes another such branch, {passes} times over; \
                 add an `s_nop` among them"
            ));
            output = None;
        }
        let assembly = Assembly {
            output,
            diagnostics: assembler.diagnostics,
            included: assembler.includes.into_paths(),
        };
        return (assembly, dialect);
    }
}

fn one_pass<'s>(
    source: &'s [u8],
    options: &'s Options,
    padded: BTreeSet<usize>,
    dialect: &mut dyn Dialect,
) -> (Assembler<'s>, Option<Vec<u8>>) {
    let mut scope = Scope::default();
    let mut assembler = Assembler {
        options,
        sources: Sources::default(),
        diagnostics: Diagnostics::default(),
        errors: 0,
        was_repetition: false,
        stop: None,
        budget: budget::Budget::default(),
        conditions: conditional::Conditions::default(),
        expansion: expansion::State::default(),
        includes: include::Cache::default(),
        sections: section::Sections::new(&mut scope.symbols),
        fixups: Vec::new(),
        padding: padding::Padding::new(padded),
        sizes: Vec::new(),
        target: target::Choice::default(),
        registers: instruction::RegisterUse::new(&mut scope.symbols),
        kernels: kernel::Kernels::default(),
        choices: Vec::new(),
        metadata: Vec::new(),
        keeps_metadata_as_written: false,
        lines: lines::Lines::default(),
        listing: (options.emit == Emit::Listing).then(Vec::new),
        vliw: vliw::State::default(),
        scope,
    };
    assembler.apply_options();
    match assembler.add_file(options.path.clone(), Text::Borrowed(source)) {
        Ok(file) => assembler.read_file(file, dialect),
        Err(message) => assembler.report_general(message),
    }
    let output = assembler.finish(dialect);
    (assembler, output)
}

impl Assembler<'_> {
    fn apply_options(&mut self) {
        if let Some(target) = self.options.target {
            self.adopt_target(target);
        }
        for (name, value) in &self.options.defines {
            let (mut left, mut right) =
                (Cursor::new(name.as_bytes()), Cursor::new(value.as_bytes()));
            let defined = left.name().and_then(|name| {
                left.expect_end()?;
                self.assign(name, 0..0, &mut right)?;
                self.echo(&[left.text, b" = ", right.text]);
                Ok(())
            });
            if let Err(mistake) = defined {
                self.report_general(format!(
                    "cannot define `{name}` as `{value}`: {}",
                    mistake.message
                ));
            }
        }
    }

    fn read_file(&mut self, file: u32, dialect: &mut dyn Dialect) {
        let text = &self.sources.files[file as usize].text.clone();
        self.read(
            file,
            Body {
                text,
                first_line: 1,
            },
            dialect,
        );
    }

    /// Assembles a file, or the expansion of a block that stands in one.
    fn read(&mut self, file: u32, body: Body, dialect: &mut dyn Dialect) {
        let outer = self.sources.line;
        let mut reader = Reader::new(body);
        while self.stop.is_none() {
            self.sources.line = Line {
                file,
                number: reader.line,
            };
            let Some(statement) = reader.next_statement() else {
                break;
            };
            if let Err(mistake) = self.statement(&mut Cursor::new(&statement), &mut reader, dialect)
            {
                self.report(&statement, *mistake);
            }
        }
        if let Some(number) = reader.open_comment {
            self.sources.line = Line { file, number };
            let location = self.sources.locate(0..0);
            self.report_at(location, "expected a `*/` to close this comment");
        }
        self.sources.line = outer;
    }

    #[inline]
    fn statement(
        &mut self,
        cursor: &mut Cursor,
        reader: &mut Reader,
        dialect: &mut dyn Dialect,
    ) -> Result {
        if self.conditions.is_skipping() {
            return self.skipped_statement(cursor);
        }
        loop {
            let start = cursor.start();
            let name = match cursor.first_word() {
                [] if cursor.at_end() || cursor.peek() == b'#' => return Ok(()),
                [] if cursor.peek() == b'"' => cursor.name()?,
                [] if self.eat_join(cursor) => continue,
                [] => return Err(cursor.expected("an instruction, a directive or a label")),
                word => word,
            };
            let span = start..cursor.at;
            if cursor.peek() == b':' {
                cursor.at += 1;
                if !dialect.label(self, name, span.clone())? {
                    self.echo(&[&cursor.text[span.clone()], b":"]);
                    self.label(name, span)?;
                }
                continue;
            }
            let is_assignment = cursor.is_at_assignment();
            if !is_assignment && let Some(definition) = self.expansion.find(name) {
                return self.call_macro(&definition, cursor, dialect);
            }
            if dialect.takes(self, name, is_assignment) {
                dialect.statement(self, span, cursor, reader);
                return Ok(());
            }
            return self.plain_statement(name, span, cursor, reader, dialect);
        }
    }

    /// An assignment, a directive or an instruction, whose first word, `name`, has been taken.
    #[inline]
    pub fn plain_statement(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
        dialect: &mut dyn Dialect,
    ) -> Result {
        let start = span.start;
        if cursor.is_at_assignment() {
            cursor.at += 1;
            match self.kernels.is_in_kernel_code() {
                true => self.kernel_code_setting(name, span, cursor)?,
                false => self.assign(name, span, cursor)?,
            }
        } else if name[0] == b'.' {
            self.directive(name, span, cursor, reader, dialect)?;
        } else {
            self.instruction(cursor.text, span)?;
        }
        if self.listing.is_some() && !leaves_only_effects(name) {
            self.echo(&[&cursor.text[start..]]);
        }
        Ok(())
    }

    #[inline]
    fn place(&self) -> OutputPosition {
        OutputPosition {
            section: self.sections.current().symbol,
            offset: self.sections.address().offset,
            target: self.target.target,
        }
    }

    /// Reads and evaluates an expression.
    #[inline]
    pub fn expression(&mut self, cursor: &mut Cursor) -> Result<Term> {
        let place = self.place();
        Parser::new(&mut self.scope, cursor, &place).expression()
    }

    /// An expression that may refer ahead, with its location for a later message.
    fn located_expression(&mut self, cursor: &mut Cursor) -> Result<(Term, Location)> {
        let start = cursor.start();
        let term = self.expression(cursor)?;
        Ok((term, self.sources.locate(cursor.span_from(start))))
    }

    /// An expression whose value must be known now.
    #[inline]
    pub fn integer(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let start = cursor.start();
        let term = self.expression(cursor)?;
        self.scope
            .integer(term)
            .map_err(|message| mistake(cursor.span_from(start), message))
    }

    pub fn integer_in(
        &mut self,
        cursor: &mut Cursor,
        range: RangeInclusive<i64>,
        what: &str,
    ) -> Result<i64> {
        let start = cursor.start();
        let value = self.integer(cursor)?;
        if !range.contains(&value) {
            let (low, high) = range.into_inner();
            let message = format!("expected {what} from {low} to {high}, found {value}");
            return Err(mistake(cursor.span_from(start), message));
        }
        Ok(value)
    }

    /// A mistake that ends the assembly.
    #[cold]
    pub fn fatal<T>(&mut self, span: Range<usize>, message: impl Into<String>) -> Result<T> {
        self.stop = Some(Stop::Fatal);
        Err(mistake(span, message))
    }
}
