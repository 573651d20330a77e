//! The kernel language.
//!
//! Its statements are run as they are read, like directives. Inside `kernel` or `automatic`, what
//! they generate is collected in a [`Program`] whose variables are virtual registers. At the closing
//! brace, the program is checked, its registers are allocated, waits are inserted, and the result
//! goes through the plain assembler as text. So the listing is the code.

mod allocate;
mod blocks;
mod builtins;
mod check;
mod condition;
mod control;
mod declare;
mod descriptor;
mod evaluate;
mod forms;
mod kernel;
mod line;
mod map;
mod operate;
mod output;
mod plain;
mod program;
mod prologue;
mod scope;
mod splice;
mod types;
mod value;

pub use builtins::names as built_in_names;
pub use forms::portable_forms;

use super::Assembler;
use crate::text::{Cursor, Mistake, Reader, Result, lower_case, mistake};
use crate::{Emit, KernelMap, Options};
use program::Program;
use std::ops::Range;
use value::Value;

#[derive(Default)]
pub struct State {
    /// Until the source has used the language, its statements need none of this.
    pub is_on: bool,
    scopes: scope::Scopes,
    program: Option<Program>,
    /// The loops, run-time conditions and calls around the current statement, innermost last.
    nest: Vec<control::Nest>,
    expression_depth: u32,
    /// The expression is only read, since its value cannot matter.
    is_skimming: bool,
    returned: Value,
    /// Makes generated labels unique.
    serial: u32,
    /// The metadata of each kernel so far, as YAML.
    metadata: String,
    pub maps: Vec<KernelMap>,
    /// The plain statements so far, if a listing is wanted.
    listing: Option<Vec<u8>>,
}

impl State {
    pub fn new(options: &Options) -> Self {
        let listing = (options.emit == Emit::Listing).then(Vec::new);
        Self {
            is_on: listing.is_some(),
            listing,
            ..Self::default()
        }
    }

    pub fn is_in_block(&self) -> bool {
        self.scopes.is_nested()
    }
}

/// The words that can be a source's first use of the language.
#[inline]
pub fn is_opening_word(word: &[u8]) -> bool {
    // Every mnemonic but `exp` has an underscore, most of them here.
    word.get(1) != Some(&b'_')
        && matches!(
            lower_case(word, &mut [0; _]),
            b"kernel"
                | b"automatic"
                | b"let"
                | b"fn"
                | b"for"
                | b"while"
                | b"loop"
                | b"do"
                | b"if"
                | b"table"
                | b"assert"
                | b"print"
                | b"vector"
                | b"scalar"
                | b"accumulator"
                | b"mask"
                | b"lds"
        )
}

/// A mistake in the statement as a whole, unless [`within`] narrows it.
#[cold]
fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(mistake(0..0, message))
}

/// Gives up on a statement because of an error that has had its message.
#[cold]
fn give_up<T>() -> Result<T> {
    fail("")
}

fn within(span: Range<usize>) -> impl FnOnce(Mistake) -> Mistake {
    |mut mistake| {
        if mistake.span == (0..0) {
            mistake.span = span;
        }
        mistake
    }
}

/// How many more brackets a statement opens than it closes.
fn open_brackets(text: &[u8]) -> isize {
    let (mut open, mut at) = (0, 0);
    while let Some(byte) = text.get(at) {
        match byte {
            b'(' | b'[' => open += 1,
            b')' | b']' => open -= 1,
            _ => {}
        }
        at = splice::quoted_end(text, at).unwrap_or(at + 1);
    }
    open
}

impl Assembler<'_> {
    /// Any statement but a label or a macro call, once the language is on.
    pub(super) fn language_statement(
        &mut self,
        name: Range<usize>,
        cursor: &mut Cursor,
        reader: &mut Reader,
    ) -> Result {
        self.language.is_on = true;
        let mut joined = Vec::new();
        let word = &cursor.text[name.clone()];
        if is_opening_word(word) || self.language.scopes.find(word).is_some() {
            // A statement goes on while a bracket is open.
            let (mut open, mut ahead) = (open_brackets(cursor.text), reader.clone());
            while open > 0 {
                let Some(next) = ahead.next_statement().filter(|next| !blocks::closes(next)) else {
                    return Err(mistake(cursor.whole(), "a bracket of this is not closed"));
                };
                if joined.is_empty() {
                    joined.extend(cursor.text.trim_ascii_end());
                }
                open += open_brackets(&next);
                joined.push(b' ');
                joined.extend(next.trim_ascii());
            }
            *reader = ahead;
        }
        let text = if joined.is_empty() {
            cursor.text
        } else {
            &joined
        };
        let mut cursor = Cursor { text, at: name.end };
        let result = self.dispatch(name, &mut cursor, reader);
        self.settle(text, result);
        Ok(())
    }

    /// Reports the mistake of a statement, if it has one that has not had its message.
    fn settle<T>(&mut self, statement: &[u8], result: Result<T>) -> Option<T> {
        let mistake = match result {
            Ok(value) => return Some(value),
            Err(mistake) => within(Cursor::new(statement).whole())(mistake),
        };
        if !mistake.message.is_empty() {
            self.report(statement, *mistake);
        }
        None
    }

    fn dispatch(&mut self, span: Range<usize>, cursor: &mut Cursor, reader: &mut Reader) -> Result {
        let (name, mut buffer) = (&cursor.text[span.clone()], [0; _]);
        let is_assignment = cursor.is_at_assignment();
        match self.language.scopes.find(name) {
            Some(_) if is_assignment || cursor.text.get(span.end) == Some(&b'[') => {
                return self.assignment(span, cursor);
            }
            Some(Value::Function(function)) => {
                return self.call_statement(&function.clone(), cursor);
            }
            _ if is_assignment || name[0] == b'.' => {
                return self.plain_statement(span, cursor, reader);
            }
            _ => {}
        }
        match lower_case(name, &mut buffer) {
            b"let" => self.define(cursor),
            b"fn" => self.define_function(cursor, reader),
            b"return" => self.return_statement(cursor),
            b"assert" => self.assertion(cursor),
            b"print" => self.print(cursor),
            b"for" => self.for_loop(cursor, reader),
            b"if" => self.if_statement(cursor, reader),
            b"while" => self.while_loop(cursor, reader),
            b"loop" | b"do" => self.do_loop(name.len() == 2, cursor, reader),
            b"break" => self.break_statement(cursor),
            b"kernel" | b"automatic" | b"manual" if self.vliw_target().is_some() => self.fatal(
                span,
                "the kernel language is for GCN and later; use `.r600_kernel`",
            ),
            b"kernel" => self.kernel(cursor, reader),
            b"automatic" => self.region(false, cursor, reader),
            b"manual" => self.region(true, cursor, reader),
            kind @ (b"vector" | b"scalar" | b"accumulator" | b"mask") => {
                self.declare_variables(kind, cursor)
            }
            b"lds" => self.declare_lds(cursor),
            b"table" => self.declare_table(cursor),
            b"else" => fail("`else` belongs on the line of the `}` before it"),
            _ if self.language.program.is_none() => self.plain_statement(span, cursor, reader),
            word => match forms::Form::named(word) {
                Some(form) => self.form(form, cursor),
                None => self.written_instruction(span, cursor),
            },
        }
    }

    fn program(&mut self) -> Result<&mut Program> {
        match &mut self.language.program {
            Some(program) => Ok(program),
            None => fail("this belongs inside a `kernel`"),
        }
    }

    /// A name for the assembler that nothing else has.
    fn unique_label(&mut self, name: &str) -> String {
        self.language.serial += 1;
        let name = name.trim_start_matches(".L");
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        format!(".L{name}.{}", self.language.serial)
    }
}
