//! How symbols, sections and unnamed places are spelled. Whatever a file calls them, each comes out
//! as one token that means only itself.

use rustc_hash::FxHashSet;
use std::borrow::Cow;
use std::fmt;
use wavesmith_hsaco::{Binding, CodeObject, FileKind, Symbol, SymbolKind};

/// A section's index and an offset into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionOffset {
    pub section: usize,
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// An index into the object's symbols.
    Symbol(usize),
    /// A place that has no symbol.
    Label(SectionOffset),
}

/// Names cannot hold escapes, so what would need one becomes `_`.
fn printable(name: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c.is_control() || c == '"' || c == '\\';
    match name.contains(needs_escape) {
        true => name.replace(needs_escape, "_").into(),
        false => name.into(),
    }
}

pub fn token(name: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte);
    let starts_plainly = match name.as_bytes() {
        [b'.', second, ..] => !second.is_ascii_digit(),
        [first, ..] => first.is_ascii_alphabetic() || *first == b'_',
        [] => false,
    };
    match starts_plainly && name.bytes().all(is_plain) && !wavesmith_isa::is_reserved_name(name) {
        true => name.into(),
        false => format!("\"{}\"", printable(name)).into(),
    }
}

/// Whether the text shows it. Symbols of sections and files are the assembler's to make.
pub fn is_named(symbol: &Symbol) -> bool {
    !symbol.name.is_empty() && !matches!(symbol.kind, SymbolKind::Section | SymbolKind::File)
}

pub struct Names<'a> {
    object: &'a CodeObject<'a>,
    symbols: Vec<Cow<'a, str>>,
    /// No symbol starts with it.
    label_prefix: String,
}

impl<'a> Names<'a> {
    pub fn new(object: &'a CodeObject<'a>) -> Self {
        let underscores = object.symbols.iter().filter_map(|symbol| {
            let rest = symbol.name.strip_prefix(".L")?;
            Some(rest.len() - rest.trim_start_matches('_').len() + 1)
        });
        let label_prefix = format!(".L{}", "_".repeat(underscores.max().unwrap_or(0)));

        // Local symbols of different sources may share a name. Global ones choose first.
        let mut order: Vec<_> = (0..object.symbols.len()).collect();
        order.retain(|&index| is_named(&object.symbols[index]));
        order.sort_by_key(|&index| object.symbols[index].binding == Binding::Local);
        let mut taken = FxHashSet::default();
        taken.insert(Cow::from("\".\""));
        let mut symbols = vec![Cow::from(""); object.symbols.len()];
        for index in order {
            let mut name = Cow::from(object.symbols[index].name);
            symbols[index] = token(object.symbols[index].name);
            while !taken.insert(symbols[index].clone()) {
                name = format!("{name}.{index}").into();
                symbols[index] = token(&name).into_owned().into();
            }
        }
        Self {
            object,
            symbols,
            label_prefix,
        }
    }

    pub fn symbol(&self, index: usize) -> &str {
        &self.symbols[index]
    }

    pub fn show(&self, name: Name) -> impl fmt::Display {
        fmt::from_fn(move |f| self.write(name, f))
    }

    pub fn write(&self, name: Name, f: &mut impl fmt::Write) -> fmt::Result {
        match name {
            Name::Symbol(index) => f.write_str(self.symbol(index)),
            Name::Label(SectionOffset { section, offset }) => {
                f.write_str(&self.label_prefix)?;
                let address = self.object.sections[section].address + offset as u64;
                // Addresses repeat in an unlinked object, and where one section ends at the next.
                let is_at_end = offset as u64 == self.object.sections[section].size;
                if section != 0 && (self.object.kind == FileKind::Relocatable || is_at_end) {
                    write!(f, "{section}_")?;
                }
                write!(f, "{address:x}")
            }
        }
    }
}
