//! The files that were read, and the chain of macro calls and includes behind each statement.

use crate::Excerpt;
use std::cell::OnceCell;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// How many calls a message shows at each end of a long chain.
const CHAIN_ENDS: usize = 5;
/// How many bytes of a long line a message keeps on each side of its start.
const CONTEXT_BYTES: usize = 1000;

#[derive(Clone)]
pub enum Text<'s> {
    Borrowed(&'s [u8]),
    Shared(Rc<Vec<u8>>),
}

impl Deref for Text<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        let bytes: &[u8] = match self {
            Self::Borrowed(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        };
        bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
    }
}

pub struct File<'s> {
    pub path: PathBuf,
    pub text: Text<'s>,
    /// Where each line but the first starts. Only messages need it.
    line_starts: OnceCell<Vec<u32>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Line {
    pub file: u32,
    pub number: u32,
}

/// A place that a later message may name.
#[derive(Clone, Copy, Debug, Default)]
pub struct Location {
    pub line: Line,
    /// One more than an index into the kept calls, or zero.
    call: u32,
    /// Bytes of the line. Empty stands for the whole statement.
    columns: (u16, u16),
}

impl Location {
    pub fn of_line(line: Line) -> Self {
        Self {
            line,
            ..Self::default()
        }
    }

    /// Another place in the same file and call.
    pub fn moved_to(self, number: u32, column: usize) -> Self {
        let column = column.min(u16::MAX as usize - 1) as u16;
        Self {
            line: Line {
                number,
                ..self.line
            },
            columns: (column, column + 1),
            ..self
        }
    }
}

/// A file's name in messages and line tables.
pub fn display_path(path: &Path) -> String {
    if path.as_os_str().is_empty() {
        "<source>".into()
    } else {
        path.display().to_string()
    }
}

#[derive(Clone)]
enum Entered {
    Include,
    Macro(Rc<str>),
    /// Unlike a macro's, its lines are as they are in the file.
    Function(Rc<str>),
    /// A pass of an unrolled loop, with words that say which.
    Pass(Rc<str>),
}

#[derive(Clone)]
struct Call {
    entered: Entered,
    site: Location,
}

impl Call {
    fn is_pass(&self) -> bool {
        matches!(self.entered, Entered::Pass(_))
    }
}

#[derive(Default)]
pub struct Sources<'s> {
    pub files: Vec<File<'s>>,
    /// The statement being assembled.
    pub line: Line,
    /// The calls in progress, outermost first, each with its [`Location::call`] once it is kept.
    active: Vec<(Call, u32)>,
    /// The calls that some location refers to.
    kept: Vec<Call>,
}

impl<'s> Sources<'s> {
    pub fn add(&mut self, path: PathBuf, text: Text<'s>) -> u32 {
        self.files.push(File {
            path,
            text,
            line_starts: OnceCell::new(),
        });
        self.files.len() as u32 - 1
    }

    pub fn current_path(&self) -> &Path {
        &self.files[self.line.file as usize].path
    }

    fn push(&mut self, entered: Entered) {
        let site = self.locate_line();
        self.active.push((Call { entered, site }, 0));
    }

    /// `None` for an include.
    pub fn enter(&mut self, macro_name: Option<Rc<str>>) {
        self.push(macro_name.map_or(Entered::Include, Entered::Macro));
    }

    pub fn enter_function(&mut self, name: Rc<str>) {
        self.push(Entered::Function(name));
    }

    /// Starts a pass of the loop on the current line. A message shows `title` beside that line.
    pub fn enter_pass(&mut self, title: Rc<str>) {
        self.push(Entered::Pass(title));
    }

    pub fn leave(&mut self) {
        self.active.pop();
    }

    /// Whether the current statement comes from this file, or from something that it includes.
    pub fn is_reading(&self, file: u32) -> bool {
        self.line.file == file
            || self
                .active
                .iter()
                .any(|(call, _)| call.site.line.file == file)
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.kept)
    }

    /// The current line, without the cost of keeping the calls that led to it.
    pub fn locate_line(&self) -> Location {
        Location::of_line(self.line)
    }

    /// The place of `span` in the current statement.
    pub fn locate(&mut self, span: Range<usize>) -> Location {
        let known = self.active.iter().rposition(|(_, id)| *id != 0);
        let mut call = known.map_or(0, |index| self.active[index].1);
        for (active, id) in &mut self.active[known.map_or(0, |index| index + 1)..] {
            active.site.call = call;
            self.kept.push(active.clone());
            call = self.kept.len() as u32;
            *id = call;
        }
        // A message quotes the line as the file has it. Inside a macro, the arguments have been filled in, so our
        // columns would not match that line, and are left out.
        let innermost = self.active.iter().rfind(|(call, _)| !call.is_pass());
        let is_expanded =
            innermost.is_some_and(|(call, _)| matches!(call.entered, Entered::Macro(_)));
        let columns = u16::try_from(span.end).ok().filter(|_| !is_expanded);
        Location {
            line: self.line,
            call,
            columns: columns.map_or((0, 0), |end| (span.start as u16, end)),
        }
    }

    fn text_of(&self, line: Line) -> &[u8] {
        let file = &self.files[line.file as usize];
        let starts = file.line_starts.get_or_init(|| {
            memchr::memchr_iter(b'\n', &file.text)
                .map(|end| end as u32 + 1)
                .collect()
        });
        let start_of = |number: u32| match number.checked_sub(2) {
            Some(index) => starts
                .get(index as usize)
                .map_or(file.text.len(), |&start| start as usize),
            None => 0,
        };
        file.text[start_of(line.number)..start_of(line.number + 1)].trim_ascii_end()
    }

    pub fn excerpt(&self, location: Location) -> Excerpt {
        let text = self.text_of(location.line);
        let span = match location.columns {
            (start, end) if start < end => start.into()..end.into(),
            _ => text.len() - text.trim_ascii_start().len()..text.len(),
        };
        self.excerpt_of_statement(location.line, text, span)
    }

    /// Shows the line as it is in the file, unless macro arguments have changed the statement.
    pub fn excerpt_of_statement(
        &self,
        line: Line,
        statement: &[u8],
        span: Range<usize>,
    ) -> Excerpt {
        let (original, statement) = (self.text_of(line), statement.trim_ascii_end());
        let text = if original.starts_with(statement) {
            original
        } else {
            statement
        };
        let start = span.start.min(statement.len());
        let text = &text[..text.len().min(start + CONTEXT_BYTES)];
        let mut end = span.end.clamp(start, text.len().min(statement.len()));
        while text.get(end).is_some_and(|byte| byte & 0xc0 == 0x80) {
            end += 1;
        }
        let parts = [
            start.saturating_sub(CONTEXT_BYTES)..start,
            start..end,
            end..text.len(),
        ];
        let [before, inside, after] = parts.map(|part| String::from_utf8_lossy(&text[part]));
        Excerpt {
            path: display_path(&self.files[line.file as usize].path),
            line: line.number,
            span: before.len()..before.len() + inside.len(),
            text: [before, inside, after].concat(),
        }
    }

    /// The calls that led to a location, innermost first.
    fn calls(&self, location: Location) -> impl Iterator<Item = &Call> {
        let call = |location: Location| Some(&self.kept[location.call.checked_sub(1)? as usize]);
        std::iter::successors(call(location), move |inner| call(inner.site))
    }

    pub fn callers(&self, location: Location) -> impl Iterator<Item = Line> {
        (self.calls(location).filter(|call| !call.is_pass())).map(|call| call.site.line)
    }

    /// The names of the functions and macros among them.
    pub fn called_names(&self, location: Location) -> impl Iterator<Item = &str> {
        self.calls(location).filter_map(|call| match &call.entered {
            Entered::Function(name) | Entered::Macro(name) => Some(&**name),
            Entered::Include | Entered::Pass(_) => None,
        })
    }

    /// The same, as a message shows them.
    pub fn chain(&self, location: Location) -> Vec<(String, Excerpt)> {
        let calls: Vec<_> = self.calls(location).collect();
        let left_out = CHAIN_ENDS..calls.len().saturating_sub(CHAIN_ENDS);
        let describe = |(index, call): (usize, &&Call)| {
            let mut title = match &call.entered {
                Entered::Function(name) => format!("in function `{name}`, called here"),
                Entered::Macro(name) => format!("in macro `{name}`, called here"),
                Entered::Include => "in the file included here".to_owned(),
                Entered::Pass(title) => title.to_string(),
            };
            if index == left_out.end && !left_out.is_empty() {
                title += &format!(" (through {} more levels)", left_out.len());
            }
            (title, self.excerpt(call.site))
        };
        calls
            .iter()
            .enumerate()
            .filter(|(index, _)| !left_out.contains(index))
            .map(describe)
            .collect()
    }
}
