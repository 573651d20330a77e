use crate::input::Built;
use crate::launch::{LaunchArgs, ResultBuffer, TimeLimit, progress, stop_on_interrupt};
use crate::status_line::StatusLine;
use anyhow::{Result, ensure};
use serde_json::json;
use std::{
    io::{self, Write},
    num::{NonZeroU32, NonZeroU64},
};
use wavesmith::inspect::check::check;

/// Run a kernel, and print or save its outputs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// Run it this many times, each time from the same inputs
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    #[command(flatten)]
    limit: TimeLimit,
    /// Run a source although it lacks a wait or leaves a hazard unprotected
    #[arg(long)]
    no_check: bool,
    /// Print one JSON object, with the times and the printed outputs
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let built = args.launch.build(&args.launch.input)?;
    let agent = args.launch.device.options().open(built.target)?;
    let queue = args.launch.create_queue(&agent)?;
    stop_on_interrupt(queue.clone())?;
    let launch = args.launch.prepare(agent.clone(), &built)?;
    let kernel = launch.dispatch.kernel().clone();
    if built.is_source && !built.is_vliw() && !args.no_check {
        refuse_what_hardware_would_get_wrong(&built, kernel.name())?;
    }

    let mut times = Vec::new();
    let mut status = StatusLine::new();
    for run in 1..=args.repeat.get() {
        launch.reset()?;
        let time = args.limit.run(&launch, &queue, || {
            status.update(|| progress(run, args.repeat.get(), queue.groups_taken(), launch.groups));
        });
        // What a kernel printed before it failed helps most of all.
        let text = launch.take_printed()?;
        if !text.is_empty() {
            status.clear();
        }
        match args.json {
            true => io::stderr().write_all(&text)?,
            false => io::stdout().write_all(&text)?,
        }
        times.push(time?);
    }
    drop(status);
    let printed = launch.save()?;

    let mut out = io::BufWriter::new(io::stdout().lock());
    if args.json {
        let report = json!({
            "kernel": kernel.name(),
            "target": agent.info().target.to_string(),
            "device": agent.info().name,
            "compile_ns": queue.translation_time().as_nanos() as u64,
            "instructions": NonZeroU64::new(queue.instructions() / u64::from(args.repeat.get())),
            "kernel_ns": times.iter().map(|time| time.as_nanos() as u64).collect::<Vec<_>>(),
            "outputs": printed.iter().map(to_json).collect::<Result<Vec<_>>>()?,
        });
        writeln!(out, "{report}")?;
    } else {
        printed
            .iter()
            .try_for_each(|result| result.print(&mut out))?;
    }
    out.flush()?;
    if !args.json && times.len() > 1 {
        times.sort();
        tell!(
            "{} runs: best {:.2?}, median {:.2?}",
            times.len(),
            times[0],
            times[times.len() / 2]
        );
    }
    Ok(())
}

fn refuse_what_hardware_would_get_wrong(built: &Built, kernel: &str) -> Result<()> {
    let mut findings = check(&built.program()?, Some(kernel));
    findings.retain(|finding| finding.kind.is_forgiven_by_devices());
    findings.iter().for_each(|finding| tell!("{finding}\n"));
    ensure!(
        findings.is_empty(),
        "the hardware could get this kernel wrong; --no-check runs it anyway"
    );
    Ok(())
}

fn to_json(result: &ResultBuffer) -> Result<serde_json::Value> {
    // JSON has no numbers for the infinities and NaN, so they stay text.
    let value = |text: String| {
        text.parse()
            .map_or(serde_json::Value::String(text), serde_json::Value::Number)
    };
    Ok(json!({
        "argument": result.number,
        "name": result.name,
        "type": result.element.to_string(),
        "values": result.element.decode(&result.buffer.try_to_vec()?).map(value).collect::<Vec<_>>(),
    }))
}
