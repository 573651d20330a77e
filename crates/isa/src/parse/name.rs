//! An instruction's name, whose text only the parser can read.

use std::fmt;

/// A mnemonic. It can be shown, and compared with another, but not searched: what an instruction is
/// comes from its [class](crate::OpClass) and its [traits](crate::Traits), never from its spelling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(pub(super) &'static str);

impl Name {
    pub const fn new(text: &'static str) -> Self {
        Self(text)
    }

    #[inline]
    pub(crate) fn print(self, line: &mut crate::line::Line) {
        line.text(self.0);
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
