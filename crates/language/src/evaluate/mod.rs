//! Runs statements as the assembler comes to them.

mod assign;
mod builtins;
mod control;
mod declare;
mod expression;
mod instruction;
mod kernel;
mod matrix;
mod operate;
mod plain;
mod scope;
mod splice;
mod statement;

pub use builtins::names as built_in_names;
pub use scope::ScopeId;
pub use statement::Function;

use crate::failure::{Failure, Result, fail, fatal, within};
use crate::forms::{Form, Policy};
use crate::program::Program;
use crate::surroundings::{Room, Surroundings};
use crate::syntax::{self, BracedLines, Keyword, Parser, Statement};
use crate::value::Value;
use crate::{KernelMap, Severity, emit};
use std::{ops::Range, rc::Rc};
use wavesmith_asm::dialect::{self, Assembler, Body, Cursor, Dialect, Reader, lower_case};
use wavesmith_hsaco::metadata;
use wavesmith_isa::Features;

/// Why the lines of a block are being left unread.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leaving {
    /// `break` in a compile-time loop.
    Loop,
    /// `return`
    Function,
}

/// What the language keeps from one statement to the next.
#[derive(Default)]
pub struct Language {
    /// Until a source has used the language, the assembler runs all its statements alone.
    is_in_use: bool,
    scopes: scope::Scopes,
    /// The code of the `kernel` or `automatic` block that is open.
    program: Option<Program>,
    /// The loops, run-time conditions and calls around the current statement, innermost last.
    nest: Vec<control::Nest>,
    expression_depth: u32,
    leaving: Option<Leaving>,
    returned: Value,
    /// Makes generated labels unique.
    serial: u32,
    /// The metadata's entry for each kernel so far.
    entries: Vec<metadata::Value>,
    pub maps: Vec<KernelMap>,
    pub surroundings: Surroundings,
    /// The variables that the current function of plain code has declared outside all blocks.
    function_variables: Vec<Box<[u8]>>,
}

impl Language {
    pub fn new(rooms: Option<Rc<[Room]>>) -> Self {
        Self {
            surroundings: Surroundings::new(rooms),
            ..Self::default()
        }
    }

    /// Their registers are free only in the function that declared them.
    fn end_function_variables(&mut self) {
        for name in self.function_variables.drain(..) {
            self.scopes.unbind_outermost(&name);
        }
    }
}

/// The language and the assembler, while a statement runs.
struct Evaluator<'a, 's> {
    language: &'a mut Language,
    assembler: &'a mut Assembler<'s>,
}

fn is_vliw(assembler: &Assembler) -> bool {
    assembler
        .target()
        .is_some_and(|target| target.has(Features::VLIW))
}

#[inline]
fn can_come_first(word: &[u8]) -> bool {
    // This is asked of every statement. No keyword has a `_`, and nearly every mnemonic has one early.
    let has_underscore =
        |start: &[u8; 8]| start.iter().fold(false, |has, &byte| has | (byte == b'_'));
    !word.first_chunk().is_some_and(has_underscore)
        && Keyword::named(word).is_some_and(Keyword::can_come_first)
}

impl Dialect for Language {
    fn takes(&self, assembler: &Assembler, word: &[u8], is_assignment: bool) -> bool {
        match self.is_in_use {
            // On the VLIW chips, `else` is an instruction.
            true => !(is_vliw(assembler) && Keyword::named(word) == Some(Keyword::Else)),
            false => !is_assignment && can_come_first(word),
        }
    }

    fn statement(
        &mut self,
        assembler: &mut Assembler,
        word: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) {
        self.is_in_use = true;
        let name = &cursor.text[word.clone()];
        let text = match can_come_first(name) || self.scopes.find(name).is_some() {
            true => syntax::join_lines(cursor, reader),
            false => Ok(cursor.text.into()),
        };
        let mut evaluator = Evaluator {
            language: self,
            assembler,
        };
        if let Some(text) = evaluator.settle(cursor.text, text) {
            let result = evaluator.dispatch(word, &text, reader);
            evaluator.settle(&text, result);
        }
    }

    fn label(
        &mut self,
        assembler: &mut Assembler,
        name: &[u8],
        span: Range<usize>,
    ) -> dialect::Result<bool> {
        if self.program.is_none() {
            if !self.function_variables.is_empty() && assembler.starts_function(name) {
                self.end_function_variables();
            }
            return Ok(false);
        }
        let mut evaluator = Evaluator {
            language: self,
            assembler,
        };
        match evaluator.local_label(name).map_err(within(span)) {
            Ok(()) | Err(Failure::Reported) => Ok(true),
            Err(Failure::Mistake(mistake)) => Err(mistake),
            Err(Failure::Fatal(mistake)) => assembler.fatal(mistake.span, mistake.message),
        }
    }

    fn library(&self) -> &'static [(&'static str, &'static str)] {
        crate::library::FILES
    }

    fn is_in_block(&self) -> bool {
        self.scopes.is_nested()
    }

    fn finish(&mut self, assembler: &mut Assembler) {
        if assembler.error_count() == 0 {
            let findings = self.surroundings.survey(assembler);
            let _reported = crate::compile::report_findings(assembler, findings);
        }
        if let Err(mistake) = emit::end_of_source(assembler, std::mem::take(&mut self.entries)) {
            assembler.report_general(mistake.message);
        }
    }
}

impl Evaluator<'_, '_> {
    /// Reports the failure of a statement, if it has one that has not had its message.
    fn settle<T>(&mut self, statement: &[u8], result: Result<T>) -> Option<T> {
        let failure = match result {
            Ok(value) => return Some(value),
            Err(failure) => within(Cursor::new(statement).whole())(failure),
        };
        if matches!(failure, Failure::Fatal(_)) {
            self.assembler.abort();
        }
        if let Failure::Mistake(mistake) | Failure::Fatal(mistake) = failure {
            self.assembler
                .report_statement(Severity::Error, statement, *mistake);
        }
        None
    }

    /// Runs any statement but a label or a macro call. `span` is that of its first word.
    fn dispatch(&mut self, span: Range<usize>, text: &[u8], reader: &mut Reader) -> Result {
        let (name, mut cursor) = (&text[span.clone()], Cursor { text, at: span.end });
        let is_assignment = { cursor }.is_at_assignment();
        if let Some(program) = &mut self.language.program {
            program.statement += 1;
        }
        let stem = expression::split_half(name).map_or(name, |(stem, _)| stem);
        let is_variable = matches!(self.language.scopes.find(stem), Some(Value::Held(_)));
        if (is_variable || self.language.scopes.find(name).is_some())
            && (is_assignment
                || cursor.ahead(0) == b'['
                || syntax::compound_operator(&mut { cursor }).is_some())
        {
            cursor.at = span.start;
            return self.assign(&syntax::assignment(&mut cursor)?, text);
        }
        match self.language.scopes.find(name) {
            Some(Value::Function(function)) => {
                let function = function.clone();
                let arguments = self.evaluate_all(&syntax::call_arguments(&mut cursor)?)?;
                return self.call(&function, arguments).map(drop);
            }
            _ if is_assignment || name[0] == b'.' => {
                return self.plain_statement(span, cursor, reader);
            }
            _ => {}
        }
        if let Some(keyword) = Keyword::named(name) {
            if matches!(
                keyword,
                Keyword::Kernel | Keyword::Automatic | Keyword::Manual
            ) && is_vliw(self.assembler)
            {
                return fatal(
                    span,
                    "the kernel language is for GCN and later; use `.r600_kernel`",
                );
            }
            return self.keyword_statement(keyword, cursor, reader);
        }
        if self.language.program.is_none() {
            return self.plain_statement(span, cursor, reader);
        }
        self.run_time_statement(|this| match Form::named(lower_case(name, &mut [0; _])) {
            Some(form) => this.portable_form(form, cursor),
            None => this.written_instruction(span, cursor),
        })
    }

    fn keyword_statement(
        &mut self,
        keyword: Keyword,
        cursor: Cursor,
        reader: &mut Reader,
    ) -> Result {
        let blocks = syntax::read_blocks(keyword, &cursor, reader)?;
        for lines in &blocks {
            // Skipping a line takes about a quarter of the time that running it does.
            self.assembler.charge(lines.body.text.len() / 4);
        }
        let mut parser = Parser::new(cursor, &blocks);
        let result = match (parser.statement(keyword), parser.closing) {
            (Ok(statement), _) => self.run(&statement, cursor.text),
            (Err(mistake), None) => Err(mistake.into()),
            (Err(mistake), Some(lines)) => self.at_closing(lines, |_| Err(mistake.into())),
        };
        if result.is_err() {
            // The statement failed, but its names are defined all the same. Otherwise each later use of one would
            // be another error.
            for name in parser.defined {
                self.language.scopes.bind_if_new(name, Value::Invalid);
            }
        }
        result
    }

    fn run(&mut self, statement: &Statement, text: &[u8]) -> Result {
        match statement {
            Statement::Let(name, value) => {
                let value = self.evaluate(value)?;
                self.define(name, value, true)
            }
            Statement::Function(name, parameters, lines) => {
                self.define_function(name, parameters, lines)
            }
            Statement::Return(value) => self.leave_function(value.as_ref()),
            Statement::Assert(condition, message) => self.assertion(condition, message),
            Statement::Print(parts) => self.print(parts, text),
            Statement::For(iteration, lines) => self.for_loop(iteration, lines),
            Statement::If(arms) => self.if_statement(arms),
            Statement::While(condition, lines) => self.while_loop(condition, lines),
            Statement::Loop(lines, condition) => self.do_loop(lines, condition.as_ref()),
            Statement::Break(condition) => self.break_statement(condition.as_ref()),
            Statement::Kernel(kernel) => self.kernel(kernel),
            Statement::Region { is_manual, lines } => self.region(*is_manual, lines),
            Statement::Variables {
                file,
                declarators,
                ty,
                initial,
            } => self.declare_variables(*file, declarators, *ty, initial.as_ref()),
            Statement::Interleave(counts, blocks) => self.interleave(counts, *blocks),
            Statement::Lds(declarators, element, layout) => {
                self.declare_lds(declarators, *element, layout)
            }
            Statement::Table(name, element, numbers) => self.declare_table(name, *element, numbers),
        }
    }

    fn portable_form(&mut self, form: &Form, mut cursor: Cursor) -> Result {
        let used = syntax::form_use(&mut cursor, form.takes_policy())?;
        let operands = self.evaluate_all(&used.operands)?;
        form.check_count(operands.len())?;
        let policy = Policy {
            is_coherent: used.has_glc,
            is_streaming: used.has_slc,
        };
        form.expand(self.program()?, &operands, policy)
            .map_err(within(used.span))
    }

    /// The open program, ready to take code that comes from the current line.
    fn program(&mut self) -> Result<&mut Program> {
        let Some(program) = &mut self.language.program else {
            return fail("this belongs inside a `kernel`");
        };
        program.location = self.assembler.sources.locate(0..0);
        self.assembler
            .credit_instructions(std::mem::take(&mut program.new_instructions));
        Ok(program)
    }

    /// A name for the assembler that nothing else has.
    fn unique_label(&mut self, name: &str) -> String {
        self.language.serial += 1;
        let name = name.trim_start_matches(".L");
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!(".L{name}.{}", self.language.serial)
    }

    /// Counts work that takes as long as so many bytes of text, against the limit.
    fn spend(&mut self, bytes: usize) -> Result {
        Ok(self.assembler.spend(bytes)?)
    }

    /// Runs `run` with the line of a block's `}` as the current statement.
    fn at_closing<T>(
        &mut self,
        lines: &BracedLines,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer = std::mem::replace(&mut self.assembler.sources.line.number, lines.closing_line);
        let result = run(self);
        let settled = self.settle(&lines.closing, result);
        self.assembler.sources.line.number = outer;
        settled.ok_or(Failure::Reported)
    }

    /// Has the assembler read lines of a file, in the current scope. Says whether they had no error.
    fn run_lines(&mut self, file: u32, body: Body) -> Result<bool> {
        Ok(self.assembler.read_lines(file, body, self.language)?)
    }

    /// The same for a block of the current statement, in a scope of its own.
    fn run_block(&mut self, lines: &BracedLines) -> Result<bool> {
        self.in_inner_scope(|this| this.run_lines(this.assembler.sources.line.file, lines.body))
    }

    /// Leaves all lines unread, up to the end of the innermost loop or function.
    fn leave(&mut self, what: Leaving) {
        self.language.leaving = Some(what);
        self.assembler.interrupt();
    }

    /// Called at the end of a loop or a function. Reading goes on if that is what was being left.
    fn arrive(&mut self, what: Leaving) {
        if self
            .language
            .leaving
            .take_if(|leaving| *leaving == what)
            .is_some()
        {
            self.assembler.resume();
        }
    }
}
