//! `.include` and `.incbin`.

use super::Assembler;
use crate::dialect::Dialect;
use crate::limits;
use crate::sources::Text;
use crate::text::{Cursor, Result, mistake, mistake_with_help};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// What finding a file costs, in bytes of expanded text that take as long.
const SEARCH_COST: usize = 4096;

/// Each file is read once, under its canonical path.
#[derive(Default)]
pub struct Cache {
    contents: FxHashMap<PathBuf, Rc<Vec<u8>>>,
    sources: FxHashMap<PathBuf, u32>,
}

impl Cache {
    pub fn into_paths(self) -> Vec<PathBuf> {
        self.contents.into_keys().collect()
    }
}

struct Found {
    path: PathBuf,
    canonical: PathBuf,
    bytes: Rc<Vec<u8>>,
    is_built_in: bool,
}

impl<'s> Assembler<'s> {
    pub(super) fn add_file(
        &mut self,
        path: PathBuf,
        text: Text<'s>,
    ) -> std::result::Result<u32, String> {
        let problem = if text.len() as u64 > limits::FILE_BYTES {
            format!("is larger than the limit of {} bytes", limits::FILE_BYTES)
        } else if text.starts_with(b"\xff\xfe") || text.starts_with(b"\xfe\xff") {
            "is in UTF-16; save it as UTF-8".into()
        } else if text.iter().take(1024).any(|&byte| byte == 0) {
            "is not assembly text in UTF-8: it has zero bytes".into()
        } else if memchr::memchr(b'\n', &text).is_none() && text.trim_ascii_end().contains(&b'\r') {
            "ends its lines with CR alone; save it with LF or CRLF".into()
        } else {
            if let Text::Borrowed(bytes) = text {
                self.budget.add_input(bytes.len());
            }
            return Ok(self.sources.add(path, text));
        };
        Err(format!("{} {problem}", crate::sources::display_path(&path)))
    }

    /// Looks beside the current file, in the include directories, in the working directory, and in
    /// `library`.
    fn find_file(&mut self, cursor: &mut Cursor, library: &[(&str, &str)]) -> Result<Found> {
        let start = cursor.start();
        let name = cursor.text_string()?;
        let span = cursor.span_from(start);
        self.budget.add_expansion(SEARCH_COST);
        let beside = self.sources.current_path().parent();
        let given = self
            .options
            .include_directories
            .iter()
            .map(PathBuf::as_path);
        let directories = beside.into_iter().chain(given).chain([Path::new("")]);
        let Some(path) = directories
            .map(|directory| directory.join(&name))
            .find(|path| path.is_file())
        else {
            if let Some((_, text)) = library.iter().find(|(own, _)| *own == name) {
                return Ok(Found {
                    path: PathBuf::from(&name),
                    canonical: name.into(),
                    bytes: Rc::new(text.as_bytes().into()),
                    is_built_in: true,
                });
            }
            let help = "name its directory with `-I`";
            return Err(mistake_with_help(
                span,
                format!("cannot find the file `{name}`"),
                help,
            ));
        };
        let cannot_read = |cause: &dyn std::fmt::Display| {
            mistake(
                span.clone(),
                format!("cannot read {}: {cause}", path.display()),
            )
        };
        let canonical = path.canonicalize().map_err(|error| cannot_read(&error))?;
        if !self.includes.contents.contains_key(&canonical) {
            if path
                .metadata()
                .is_ok_and(|metadata| metadata.len() > limits::FILE_BYTES)
            {
                return Err(cannot_read(&format!(
                    "it is larger than the limit of {} bytes",
                    limits::FILE_BYTES
                )));
            }
            let bytes = std::fs::read(&path).map_err(|error| cannot_read(&error))?;
            self.budget.add_input(bytes.len());
            self.includes
                .contents
                .insert(canonical.clone(), Rc::new(bytes));
        }
        Ok(Found {
            bytes: self.includes.contents[&canonical].clone(),
            path,
            canonical,
            is_built_in: false,
        })
    }

    pub(super) fn include(&mut self, cursor: &mut Cursor, dialect: &mut dyn Dialect) -> Result {
        // A missing file ends the assembly. Otherwise each use of what it defines would be another error.
        let Found {
            path,
            canonical,
            bytes,
            is_built_in,
        } = self
            .find_file(cursor, dialect.library())
            .inspect_err(|_| self.stop = Some(super::Stop::Fatal))?;
        cursor.expect_end()?;
        if is_built_in && dialect.is_in_block() {
            let message = "the library is read once, so it must be included outside all blocks";
            return self.fatal(cursor.whole(), message);
        }
        self.budget.add_expansion(bytes.len());
        let file = match self.includes.sources.get(&canonical) {
            // A library file only defines things, so including it again does nothing, and it needs no `.ifndef`
            // guard.
            Some(_) if is_built_in => return Ok(()),
            Some(&file) => file,
            None => self
                .add_file(path, Text::Shared(bytes))
                .map_err(|message| mistake(cursor.whole(), message))?,
        };
        self.includes.sources.insert(canonical, file);
        // A file may include itself inside an `.ifndef`, and then stop. So a cycle is an error only once it reaches
        // the limit of nesting.
        if self.is_nested_to_limit() && self.sources.is_reading(file) {
            let message = format!(
                "this file includes itself, more than {} levels deep",
                limits::NESTING
            );
            return self.fatal(cursor.whole(), message);
        }
        self.nest(cursor, |this| {
            this.sources.enter(None);
            this.read_file(file, dialect);
            this.sources.leave();
            Ok(())
        })
    }

    pub(super) fn include_binary(&mut self, cursor: &mut Cursor) -> Result {
        let file = self.find_file(cursor, &[])?;
        let mut bytes = &file.bytes[..];
        if cursor.eat(b',') && cursor.peek() != b',' {
            bytes =
                &bytes[self.integer_in(cursor, 0..=bytes.len() as i64, "an offset")? as usize..];
        }
        if cursor.eat(b',') {
            let count = self.integer_in(cursor, 0..=i64::MAX, "a count")?;
            bytes = &bytes[..bytes.len().min(count as usize)];
        }
        self.emit_repeated(bytes, 1, cursor)
    }
}
