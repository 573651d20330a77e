//! Why a statement could not be run.

use std::ops::Range;
use wavesmith_asm::dialect::{Mistake, mistake};

pub enum Failure {
    /// Its span is empty, and stands for the whole statement, until [`within`] narrows it.
    Mistake(Mistake),
    /// The same, and nothing more can be said of the source.
    Fatal(Mistake),
    /// The cause is an error that has had its message.
    Reported,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl From<Mistake> for Failure {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(mistake)
    }
}

impl Failure {
    pub fn respan(mut self, change: impl FnOnce(Range<usize>) -> Range<usize>) -> Self {
        if let Self::Mistake(mistake) | Self::Fatal(mistake) = &mut self {
            mistake.span = change(mistake.span.clone());
        }
        self
    }
}

#[cold]
pub fn fail<T>(message: impl Into<String>) -> Result<T> {
    fail_at(0..0, message)
}

#[cold]
pub fn fail_at<T>(span: Range<usize>, message: impl Into<String>) -> Result<T> {
    Err(mistake(span, message).into())
}

#[cold]
pub fn fatal<T>(span: Range<usize>, message: impl Into<String>) -> Result<T> {
    Err(Failure::Fatal(mistake(span, message)))
}

/// Gives a span to a failure that has none yet.
pub fn within(span: Range<usize>) -> impl FnOnce(Failure) -> Failure {
    |failure| failure.respan(|own| if own == (0..0) { span } else { own })
}
