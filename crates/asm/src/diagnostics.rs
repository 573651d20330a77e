//! Messages about a source, and how they are shown.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::{fmt, ops::Range};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    /// What `.print` asks for.
    Note,
}

/// A stretch of one source line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub path: String,
    /// From 1.
    pub line: u32,
    /// The line; inside a macro, with the arguments put in.
    pub text: String,
    /// Bytes of `text`.
    pub span: Range<usize>,
}

impl Excerpt {
    /// In characters, from 1.
    pub fn column(&self) -> usize {
        self.text[..self.span.start].chars().count() + 1
    }

    fn annotate<'a>(&'a self, group: Group<'a>) -> Group<'a> {
        let snippet = Snippet::source(&self.text)
            .path(&self.path)
            .line_start(self.line as usize);
        group.element(snippet.annotation(AnnotationKind::Primary.span(self.span.clone())))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub help: Option<String>,
    /// `None` if it concerns the options or the source as a whole.
    pub place: Option<Excerpt>,
    /// The macro calls and includes that led here, innermost first.
    pub chain: Vec<(String, Excerpt)>,
}

impl Diagnostic {
    fn groups(&self) -> Vec<Group<'_>> {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut first = Group::with_title(level.primary_title(&self.message));
        if let Some(place) = &self.place {
            first = place.annotate(first);
        }
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        let chain = (self.chain.iter()).map(|(title, place)| {
            place.annotate(Group::with_title(Level::NOTE.primary_title(title)))
        });
        std::iter::once(first.elements(help)).chain(chain).collect()
    }
}

/// Prints as the messages that a user should see.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn error_count(&self) -> usize {
        self.0
            .iter()
            .filter(|d| d.severity == Severity::Error)
            .count()
    }

    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        let messages: Vec<_> = self
            .0
            .iter()
            .map(|d| renderer.render(&d.groups()))
            .collect();
        messages.join("\n\n")
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

/// The same as `Display`, so that `unwrap` shows the messages.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for Diagnostics {}
