//! Where the debugger's commands come from.

use rustyline::{DefaultEditor, error::ReadlineError};
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Where commands come from, and where a command's error goes.
pub trait Console: Send {
    /// `None` ends the session.
    fn read(&mut self) -> Option<String>;

    fn complain(&mut self, message: &str);
}

/// A prompt if standard input is a terminal, and else a [`script`].
pub fn standard_input(has_failed: Arc<AtomicBool>) -> io::Result<Box<dyn Console>> {
    if !io::stdin().is_terminal() {
        return Ok(script(io::BufReader::new(io::stdin()), has_failed));
    }
    Ok(Box::new(Terminal {
        editor: DefaultEditor::new().map_err(io::Error::other)?,
        last: String::new(),
    }))
}

/// It ends at its first error, and then sets `has_failed`.
pub fn script(
    input: impl BufRead + Send + 'static,
    has_failed: Arc<AtomicBool>,
) -> Box<dyn Console> {
    Box::new(Script {
        input: Box::new(input),
        line: 0,
        has_failed,
    })
}

struct Terminal {
    editor: DefaultEditor,
    /// An empty line repeats it.
    last: String,
}

impl Console for Terminal {
    fn read(&mut self) -> Option<String> {
        match self.editor.readline("(wavesmith) ") {
            Ok(line) if line.trim().is_empty() => {}
            Ok(line) => {
                self.editor.add_history_entry(&line).ok()?;
                self.last = line;
            }
            Err(ReadlineError::Interrupted) => self.last.clear(),
            Err(_) => return None,
        }
        Some(self.last.clone())
    }

    fn complain(&mut self, message: &str) {
        _ = writeln!(io::stderr(), "error: {message}");
    }
}

struct Script {
    input: Box<dyn BufRead + Send>,
    line: usize,
    has_failed: Arc<AtomicBool>,
}

impl Console for Script {
    fn read(&mut self) -> Option<String> {
        let mut line = Vec::new();
        self.line += 1;
        let has_line =
            !self.has_failed.load(Relaxed) && self.input.read_until(b'\n', &mut line).ok()? > 0;
        has_line.then(|| String::from_utf8_lossy(&line).into_owned())
    }

    fn complain(&mut self, message: &str) {
        _ = writeln!(
            io::stderr(),
            "error: line {} of the commands: {message}",
            self.line
        );
        self.has_failed.store(true, Relaxed);
    }
}
