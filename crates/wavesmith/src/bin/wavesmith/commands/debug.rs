use crate::{Reported, launch::LaunchArgs};
use anyhow::Result;
use rustyline::{DefaultEditor, error::ReadlineError};
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wavesmith::inspect::debug::{Console, Debugger, HELP};
use wavesmith::{Agent, DeviceKind};

/// Step through a kernel, forwards and backwards, with commands from standard input
#[derive(clap::Args)]
#[command(after_long_help = HELP)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// Take no commands: run to the end, and print each instruction with its results
    #[arg(long)]
    trace: bool,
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
        tell!("error: {message}");
    }
}

/// It ends at its first error.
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
        tell!("error: line {} of the commands: {message}", self.line);
        self.has_failed.store(true, Relaxed);
    }
}

pub fn run(args: Args) -> Result<()> {
    let built = args.launch.build(&args.launch.input.with_line_tables())?;
    crate::input::require_gcn(built.target)?;
    let [interrupt, has_failed] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let script = |input| {
        Box::new(Script {
            input,
            line: 0,
            has_failed: has_failed.clone(),
        })
    };
    let console: Box<dyn Console> = if args.trace {
        script(Box::new(&b"trace on\ncontinue\n"[..]))
    } else if io::stdin().is_terminal() {
        let interrupt = interrupt.clone();
        ctrlc::set_handler(move || interrupt.store(true, Relaxed))?;
        Box::new(Terminal {
            editor: DefaultEditor::new()?,
            last: String::new(),
        })
    } else {
        script(Box::new(io::BufReader::new(io::stdin())))
    };
    let debugger = Debugger {
        maps: built.maps.clone(),
        is_strict: args.launch.device.options().kind == DeviceKind::Strict,
        interrupt,
        console,
        output: Box::new(io::BufWriter::new(io::stdout())),
    };
    let agent = Agent::new(debugger.device(built.target));
    let queue = args.launch.create_queue(&agent)?;
    let launch = args.launch.prepare(agent, &built)?;
    launch.reset()?;
    let outcome = queue.submit(&launch.dispatch)?.wait();
    io::stdout().write_all(&launch.take_printed()?)?;
    match outcome {
        _ if has_failed.load(Relaxed) => Err(Reported.into()),
        Err(error) if error.is_stop() => Ok(()),
        Err(error) => Err(error.into()),
        Ok(()) => launch
            .save()?
            .iter()
            .try_for_each(|result| result.print(&mut io::stdout())),
    }
}
