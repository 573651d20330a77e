//! What a [`Dialect`] can ask of the assembler, and how it steers the reading of the source.

use super::{Assembler, Stop};
use crate::dialect::Dialect;
use crate::expression::{Parser, Term};
use crate::symbols::{Address, Definition};
use crate::text::{Body, Cursor, Result};
use wavesmith_isa::Target;

impl Assembler<'_> {
    pub fn target(&self) -> Option<Target> {
        self.target.target
    }

    /// Where the next byte goes.
    pub fn address(&self) -> Address {
        self.sections.address()
    }

    pub fn error_count(&self) -> usize {
        self.errors
    }

    /// What a symbol was last set to. A label has no such value.
    pub fn symbol_value(&self, name: &[u8]) -> Option<Term> {
        match self.scope.symbols[self.scope.symbols.find(name)?].current {
            Definition::Variable(term) => Some(term),
            _ => None,
        }
    }

    /// Like [`Self::expression`], with no binary operator outside parentheses.
    pub fn operand(&mut self, cursor: &mut Cursor) -> Result<Term> {
        let place = self.place();
        Parser::new(&mut self.scope, cursor, &place).operand()
    }

    /// Assembles lines of a file, one level deeper. Says whether they had no error.
    pub fn read_lines(&mut self, file: u32, body: Body, dialect: &mut dyn Dialect) -> Result<bool> {
        self.charge(body.text.len());
        self.nest(&Cursor::new(b""), |this| {
            let errors = this.errors;
            this.read_inner(file, body, dialect);
            Ok(this.errors == errors)
        })
    }

    /// Whether the rest of the current lines is to be left unread, for any reason.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_some()
    }

    /// Leaves all lines unread until [`Self::resume`].
    pub fn interrupt(&mut self) {
        self.stop.get_or_insert(Stop::Dialect);
    }

    pub fn resume(&mut self) {
        self.stop.take_if(|stop| *stop == Stop::Dialect);
    }

    /// Ends the assembly, after an error that leaves nothing more to say.
    pub fn abort(&mut self) {
        self.stop = Some(Stop::Fatal);
    }

    /// Counts work that takes as long as expanding so many bytes of text.
    pub fn charge(&mut self, bytes: usize) {
        self.budget.counts_work = true;
        self.budget.add_expansion(bytes);
    }

    /// The same, and fails if the work so far is past the limit.
    pub fn spend(&mut self, bytes: usize) -> Result {
        self.charge(bytes);
        self.check_spending(self.spending(), &Cursor::new(b""))
    }

    /// Allows more work, for instructions that the dialect has made and not handed over yet.
    pub fn credit_instructions(&mut self, count: usize) {
        (0..count).for_each(|_| self.budget.add_instruction());
    }
}
