use crate::{Reported, launch::LaunchArgs};
use anyhow::Result;
use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wavesmith::DeviceKind;
use wavesmith::inspect::debug::{Debugger, HELP, console};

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

pub fn run(args: Args) -> Result<()> {
    let built = args.launch.build(&args.launch.input.with_line_tables())?;
    crate::input::require_gcn(built.target)?;
    let [interrupt, has_failed] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    let console = match args.trace {
        true => console::script(&b"trace on\ncontinue\n"[..], has_failed.clone()),
        false => console::standard_input(has_failed.clone())?,
    };
    if !args.trace && io::stdin().is_terminal() {
        let interrupt = interrupt.clone();
        ctrlc::set_handler(move || interrupt.store(true, Relaxed))?;
    }
    let debugger = Debugger {
        maps: built.maps.clone(),
        is_strict: args.launch.device.options().kind == DeviceKind::Strict,
        host_may_write: false,
        interrupt,
        console,
        output: Box::new(io::BufWriter::new(io::stdout())),
    };
    let agent = args.launch.agent_of(debugger.device(built.target), &built);
    let queue = args.launch.create_queue(&agent, &built)?;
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
