//! Collects messages.

use super::{Assembler, Stop};
use crate::sources::Location;
use crate::{Diagnostic, Severity, limits};
use wavesmith_isa::ParseError;

impl Assembler<'_> {
    /// An error in the current statement.
    #[cold]
    pub(super) fn report(&mut self, statement: &[u8], error: ParseError) {
        self.report_statement(Severity::Error, statement, error);
    }

    #[cold]
    pub fn report_statement(&mut self, severity: Severity, statement: &[u8], error: ParseError) {
        if severity != Severity::Error && self.diagnostics.0.len() >= limits::MESSAGES {
            return;
        }
        let location = self.sources.locate(0..0);
        self.push(Diagnostic {
            severity,
            message: error.message,
            help: error.help,
            place: Some(
                self.sources
                    .excerpt_of_statement(location.line, statement, error.span),
            ),
            chain: self.sources.chain(location),
        });
    }

    /// An error in an earlier statement.
    pub fn report_at(&mut self, location: Location, message: impl Into<String>) {
        self.report_located(Severity::Error, location, message, None);
    }

    pub(super) fn warn_at(&mut self, location: Location, message: String) {
        self.report_located(Severity::Warning, location, message, None);
    }

    #[cold]
    pub fn report_located(
        &mut self,
        severity: Severity,
        location: Location,
        message: impl Into<String>,
        help: Option<String>,
    ) {
        if self.errors <= limits::MESSAGES {
            self.push(Diagnostic {
                severity,
                message: message.into(),
                help,
                place: Some(self.sources.excerpt(location)),
                chain: self.sources.chain(location),
            });
        }
    }

    /// Adds another place, with a title, to the message that was reported last.
    pub fn add_note(&mut self, title: String, location: Location) {
        if self.errors <= limits::MESSAGES
            && !self.was_repetition
            && let Some(diagnostic) = self.diagnostics.0.last_mut()
        {
            diagnostic
                .chain
                .push((title, self.sources.excerpt(location)));
        }
    }

    pub fn report_general(&mut self, message: impl Into<String>) {
        self.push(general(message.into()));
    }

    fn push(&mut self, diagnostic: Diagnostic) {
        let list = &mut self.diagnostics.0;
        // A wrong line of a macro, a function or a loop is one mistake, however often it is expanded.
        let is_same =
            |old: &Diagnostic| old.place == diagnostic.place && old.message == diagnostic.message;
        self.was_repetition = diagnostic.severity != Severity::Note && list.iter().any(is_same);
        if diagnostic.severity != Severity::Error {
            list.extend(
                (list.len() < limits::MESSAGES && !self.was_repetition).then_some(diagnostic),
            );
            return;
        }
        self.errors += 1;
        if self.errors <= limits::MESSAGES {
            list.extend((!self.was_repetition).then_some(diagnostic));
        } else if self.errors == limits::MESSAGES + 1 {
            list.push(general(format!(
                "stopping after {} errors",
                limits::MESSAGES
            )));
            self.stop = Some(Stop::Fatal);
        }
    }
}

fn general(message: String) -> Diagnostic {
    Diagnostic {
        severity: Severity::Error,
        message,
        help: None,
        place: None,
        chain: Vec::new(),
    }
}
