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
mod include;
mod instruction;
mod kernel;
mod language;
mod lines;
mod metadata;
mod output;
mod padding;
mod report;
mod section;
mod symbol;
mod target;
mod vliw;

pub use language::{built_in_names, portable_forms};

use crate::expression::{Parser, Place, Scope, Term};
use crate::sources::{Line, Location, Sources, Text};
use crate::text::{Body, Cursor, Reader, Result, mistake};
use crate::{Assembly, Diagnostics, Options, limits};
use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

/// Why the statements of the current text are left unread.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// `.exitm`
    Expansion,
    /// `break` in a compile-time loop.
    Break,
    /// `return`
    Return,
    /// `.end`
    Source,
    /// An error after which nothing more can be said.
    Fatal,
}

struct Assembler<'s> {
    options: &'s Options,
    sources: Sources<'s>,
    diagnostics: Diagnostics,
    errors: usize,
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
    metadata: Vec<metadata::MetadataBlock>,
    /// `.metadata_as_written`
    keeps_metadata_as_written: bool,
    lines: lines::Lines,
    language: language::State,
    vliw: vliw::State,
}

pub fn assemble(source: &[u8], options: &Options) -> Assembly {
    let (mut padded, mut passes) = (BTreeSet::new(), 0);
    loop {
        let known = padded.len();
        let (mut assembler, mut output) = one_pass(source, options, padded);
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
        return Assembly {
            output,
            diagnostics: assembler.diagnostics,
            kernels: assembler.language.maps,
            included: assembler.includes.into_paths(),
        };
    }
}

fn one_pass<'s>(
    source: &'s [u8],
    options: &'s Options,
    padded: BTreeSet<usize>,
) -> (Assembler<'s>, Option<Vec<u8>>) {
    let mut scope = Scope::default();
    let mut assembler = Assembler {
        options,
        sources: Sources::default(),
        diagnostics: Diagnostics::default(),
        errors: 0,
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
        metadata: Vec::new(),
        keeps_metadata_as_written: false,
        lines: lines::Lines::default(),
        language: language::State::new(options),
        vliw: vliw::State::default(),
        scope,
    };
    assembler.apply_options();
    match assembler.add_file(options.path.clone(), Text::Borrowed(source)) {
        Ok(file) => assembler.read_file(file),
        Err(message) => assembler.report_general(message),
    }
    let output = assembler.finish();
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
                self.echo(&[left.text, b" = ", right.text].concat());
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

    fn read_file(&mut self, file: u32) {
        let text = self.sources.files[file as usize].text.clone();
        self.read(
            file,
            Body {
                text: &text,
                first_line: 1,
            },
        );
    }

    /// Assembles a file, or the expansion of a block that stands in one.
    fn read(&mut self, file: u32, body: Body) {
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
            if let Err(mistake) = self.statement(&mut Cursor::new(&statement), &mut reader) {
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
    fn statement(&mut self, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        if self.conditions.is_skipping() {
            return self.skipped_statement(cursor);
        }
        loop {
            let start = cursor.start();
            let name = match cursor.word() {
                [] if cursor.at_end() || cursor.peek() == b'#' => return Ok(()),
                [] if cursor.peek() == b'"' => cursor.name()?,
                [] if self.eat_join(cursor) => continue,
                [] => return Err(cursor.expected("an instruction, a directive or a label")),
                word => word,
            };
            let span = start..cursor.at;
            if cursor.peek() == b':' {
                cursor.at += 1;
                match self.language.is_on {
                    true => self.language_label(name, span, cursor.text)?,
                    false => self.label(name, span)?,
                }
                continue;
            }
            let is_assignment = cursor.is_at_assignment();
            if !is_assignment && let Some(definition) = self.expansion.find(name) {
                return self.call_macro(&definition, cursor);
            }
            return match self.language.is_on || !is_assignment && language::is_opening_word(name) {
                // The language has this word too.
                true if self.vliw_target().is_some() && name.eq_ignore_ascii_case(b"else") => {
                    self.instruction(cursor.text, span)
                }
                true => self.language_statement(span, cursor, reader),
                false => self.basic_statement(name, span, cursor, reader),
            };
        }
    }

    /// An assignment, a directive or an instruction, whose first word has been taken.
    #[inline]
    fn basic_statement(
        &mut self,
        name: &[u8],
        span: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result {
        if cursor.is_at_assignment() {
            cursor.at += 1;
            return match self.kernels.is_in_kernel_code() {
                true => self.kernel_code_setting(name, span, cursor),
                false => self.assign(name, span, cursor),
            };
        }
        match name[0] {
            b'.' => self.directive(name, span, cursor, reader),
            _ => self.instruction(cursor.text, span),
        }
    }

    #[inline]
    fn place(&self) -> Place {
        Place {
            section: self.sections.current().symbol,
            offset: self.sections.address().offset,
            target: self.target.target,
        }
    }

    #[inline]
    fn expression(&mut self, cursor: &mut Cursor) -> Result<Term> {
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
    fn integer(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let start = cursor.start();
        let term = self.expression(cursor)?;
        self.scope
            .integer(term)
            .map_err(|message| mistake(cursor.span_from(start), message))
    }

    fn integer_in(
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
    fn fatal<T>(&mut self, span: Range<usize>, message: impl Into<String>) -> Result<T> {
        self.stop = Some(Stop::Fatal);
        Err(mistake(span, message))
    }
}
