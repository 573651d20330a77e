//! Sections, and the directives that switch between them.

use super::Assembler;
use crate::symbols::{Address, Definition, SymbolId, Symbols};
use crate::text::{Cursor, Result, mistake};
use rustc_hash::FxHashMap;
use wavesmith_hsaco::write::{InputSection, MAX_SECTIONS};
use wavesmith_hsaco::{MAX_IMAGE_BYTES, SectionFlags, SectionKind, SymbolKind};

pub struct Section {
    pub contents: InputSection,
    /// The label at its start.
    pub symbol: SymbolId,
    pub group: Option<SymbolId>,
}

#[derive(Default)]
pub struct Sections {
    pub all: Vec<Section>,
    by_name: FxHashMap<(String, Option<SymbolId>), usize>,
    current: usize,
    previous: usize,
    /// Both of them at each `.pushsection`.
    pushed: Vec<(usize, usize)>,
}

/// What a section is unless `.section` says otherwise.
fn usual_attributes(name: &str) -> (SectionKind, SectionFlags) {
    let family = name.split('.').nth(1).filter(|_| name.starts_with('.'));
    let (kind, allocated, writable, executable) = match family {
        Some("text" | "hsatext") => (SectionKind::Bytes, true, false, true),
        Some("rodata") => (SectionKind::Bytes, true, false, false),
        Some("data") => (SectionKind::Bytes, true, true, false),
        Some("bss") => (SectionKind::Zeros, true, true, false),
        Some("init_array") => (SectionKind::InitArray, true, true, false),
        Some("fini_array") => (SectionKind::FiniArray, true, true, false),
        _ => (SectionKind::Bytes, false, false, false),
    };
    (
        kind,
        SectionFlags {
            allocated,
            writable,
            executable,
        },
    )
}

impl Sections {
    pub fn new(symbols: &mut Symbols) -> Self {
        let mut sections = Self::default();
        sections.named(".text", None, symbols);
        sections
    }

    #[inline]
    pub fn current(&self) -> &Section {
        &self.all[self.current]
    }

    #[inline]
    pub fn contents(&mut self) -> &mut InputSection {
        &mut self.all[self.current].contents
    }

    /// Where the next byte goes.
    #[inline]
    pub fn address(&self) -> Address {
        Address {
            section: self.current as u32,
            offset: self.current().contents.size() as u32,
        }
    }

    /// The index of a section, which is made if it is new.
    fn named(&mut self, name: &str, group: Option<SymbolId>, symbols: &mut Symbols) -> usize {
        *self
            .by_name
            .entry((name.to_owned(), group))
            .or_insert_with(|| {
                // A section's name stands for its start, unless the source has another use for it.
                let symbol = match symbols.named(name.as_bytes()) {
                    taken if symbols[taken].is_defined() || !name.starts_with('.') => {
                        symbols.add_temporary(name.as_bytes())
                    }
                    free => free,
                };
                symbols[symbol].is_temporary = true;
                symbols[symbol].kind = SymbolKind::Section;
                symbols[symbol].define(Definition::Label(Address {
                    section: self.all.len() as u32,
                    offset: 0,
                }));
                let (kind, flags) = usual_attributes(name);
                self.all.push(Section {
                    contents: InputSection::new(name, kind, flags),
                    symbol,
                    group,
                });
                self.all.len() - 1
            })
    }

    fn switch(&mut self, section: usize) {
        self.previous = std::mem::replace(&mut self.current, section);
    }

    pub fn push(&mut self) {
        self.pushed.push((self.current, self.previous));
    }

    pub fn pop(&mut self) -> Option<()> {
        (self.current, self.previous) = self.pushed.pop()?;
        Some(())
    }

    pub fn switch_back(&mut self) {
        self.switch(self.previous);
    }
}

impl Assembler<'_> {
    pub(super) fn enter_section(&mut self, name: &str) {
        let section = self.sections.named(name, None, &mut self.scope.symbols);
        self.sections.switch(section);
    }

    /// `.text`, `.data` and their like.
    pub(super) fn usual_section(&mut self, name: &str, cursor: &mut Cursor) -> Result {
        self.enter_section(name);
        if !cursor.at_end() {
            self.integer_in(cursor, 0..=0, "a subsection")?;
        }
        Ok(())
    }

    /// `.section NAME [, "FLAGS" [, @TYPE [, ENTRY_SIZE] [, GROUP, comdat]]]`
    pub(super) fn section(&mut self, cursor: &mut Cursor) -> Result {
        let name = section_name(cursor)?;
        let (mut kind, mut flags) = usual_attributes(&name);
        let (has_attributes, mut group) = (cursor.eat(b','), None);
        if has_attributes {
            let letters = flag_letters(cursor)?;
            flags.allocated |= letters.contains(&b'a');
            flags.writable |= letters.contains(&b'w');
            flags.executable |= letters.contains(&b'x');
            if cursor.eat(b',') {
                kind = section_kind(cursor)?;
            }
            if letters.contains(&b'M') {
                cursor.expect(b',')?;
                self.integer(cursor)?;
            }
            if letters.contains(&b'G') {
                cursor.expect(b',')?;
                group = Some(self.scope.symbols.named(cursor.name()?));
            }
            // `comdat`, and `unique` with its number, change nothing here.
            while cursor.eat(b',') {
                cursor.word();
            }
        }
        let count = self.sections.all.len();
        let section = self.sections.named(&name, group, &mut self.scope.symbols);
        if section == MAX_SECTIONS {
            return self.fatal(
                cursor.whole(),
                format!("a source may have only {MAX_SECTIONS} sections"),
            );
        }
        self.sections.switch(section);
        let contents = self.sections.contents();
        if section == count {
            (contents.kind, contents.flags) = (kind, flags);
        } else if has_attributes && (contents.kind, contents.flags) != (kind, flags) {
            return Err(mistake(
                cursor.whole(),
                format!("`{name}` already has other flags or another type"),
            ));
        }
        Ok(())
    }

    pub(super) fn section_address(&mut self, cursor: &mut Cursor) -> Result {
        let address = self.integer_in(cursor, 0..=MAX_IMAGE_BYTES as i64, "an address")?;
        self.sections.contents().address = Some(address as u64);
        Ok(())
    }
}

fn section_name(cursor: &mut Cursor) -> Result<String> {
    let start = cursor.start();
    let name = if cursor.peek() == b'"' {
        cursor.name()?
    } else {
        while cursor.ahead(0).is_ascii_graphic() && cursor.ahead(0) != b',' {
            cursor.at += 1;
        }
        &cursor.text[start..cursor.at]
    };
    if name.is_empty() {
        return Err(cursor.expected("a section's name"));
    }
    Ok(String::from_utf8_lossy(name).into_owned())
}

/// Reads `"awx"`, or the `#alloc, #write, #execinstr` of older compilers.
fn flag_letters(cursor: &mut Cursor) -> Result<Vec<u8>> {
    let mut letters = Vec::new();
    while cursor.eat(b'#') {
        let before = *cursor;
        letters.push(match cursor.word() {
            b"alloc" => b'a',
            b"write" => b'w',
            b"execinstr" => b'x',
            _ => return Err(before.expected("`alloc`, `write` or `execinstr`")),
        });
        if !cursor.eat(b',') {
            return Ok(letters);
        }
    }
    let start = cursor.start();
    letters.extend(cursor.raw_string()?);
    if !letters.iter().all(|letter| b"awxMSGRe".contains(letter)) {
        return Err(mistake(
            cursor.span_from(start),
            "expected flags out of `awxMSGRe`",
        ));
    }
    Ok(letters)
}

fn section_kind(cursor: &mut Cursor) -> Result<SectionKind> {
    let _ = cursor.eat(b'@') || cursor.eat(b'%');
    let before = *cursor;
    Ok(match &*cursor.name()?.to_ascii_lowercase() {
        b"progbits" => SectionKind::Bytes,
        b"nobits" => SectionKind::Zeros,
        b"note" => SectionKind::Notes,
        b"init_array" => SectionKind::InitArray,
        b"fini_array" => SectionKind::FiniArray,
        _ => {
            return Err(
                before.expected("`progbits`, `nobits`, `note`, `init_array` or `fini_array`")
            );
        }
    })
}
