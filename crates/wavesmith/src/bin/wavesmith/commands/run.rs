use crate::input::Built;
use crate::launch::{
    CompareArgs, Differences, Launch, LaunchArgs, ResultBuffer, TimeLimit, progress,
    stop_on_interrupt,
};
use crate::replacement::SourceCheck;
use crate::status_line::StatusLine;
use anyhow::{Result, ensure};
use serde_json::json;
use std::{
    io::{self, Write},
    num::{NonZeroU32, NonZeroU64},
};
use wavesmith::{hsaco::ValueKind, inspect::check::check};

/// Run a kernel, and print, save or compare its outputs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// Run it this many times, each time from the same inputs
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    #[command(flatten)]
    limit: TimeLimit,
    #[command(flatten)]
    check: SourceCheck,
    #[command(flatten)]
    compare: CompareArgs,
    /// Print one JSON object, with the times and the printed outputs
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let built = args.launch.build_checked(&args.launch.input, args.check)?;
    let agent = args.launch.open(&built)?;
    let queue = args.launch.create_queue(&agent, &built)?;
    stop_on_interrupt(queue.clone())?;
    let launch = args.launch.prepare(agent.clone(), &built)?;
    let kernel = launch.dispatch.kernel().clone();
    if args.check.covers(&built) {
        refuse_what_hardware_would_get_wrong(&built, kernel.name())?;
    }
    let references = args.compare.references(&launch)?;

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
        times.push(time.inspect_err(|_| mention_host_calls(&launch))?);
    }
    drop(status);
    let (differences, verdict) = match &launch.replay {
        Some(replay) if references.is_empty() => {
            let (differences, is_identical) = args.compare.against_capture(replay)?;
            (differences, Some(verdict_on_capture(&built, is_identical)))
        }
        _ => (
            args.compare.against_references(&launch, &references)?,
            (!references.is_empty()).then(|| "the outputs are as expected".into()),
        ),
    };
    let mut printed = launch.save()?;
    printed.retain(|result| references.iter().all(|it| it.argument != result.number));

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
            "differences": verdict.map(|_| Vec::from_iter(differences.iter().map(Differences::to_json))),
        });
        writeln!(out, "{report}")?;
    } else {
        printed
            .iter()
            .try_for_each(|result| result.print(&mut out))?;
        if let Some(verdict) = verdict.filter(|_| differences.is_empty()) {
            writeln!(out, "{verdict}")?;
        }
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
    differences.iter().for_each(|buffer| tell!("{buffer}"));
    let other = if references.is_empty() {
        "captured"
    } else {
        "expected"
    };
    ensure!(
        differences.is_empty(),
        "the outputs differ from the {other} ones"
    );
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

/// For a replay in which no number differs by more than is allowed.
fn verdict_on_capture(built: &Built, is_identical: bool) -> String {
    match built
        .capture
        .as_ref()
        .and_then(|it| it.manifest().fault.as_ref())
    {
        Some(fault) => format!(
            "the kernel finished; the captured launch did not, and has no outputs: {}",
            fault.escape_debug()
        ),
        None if is_identical => "the outputs equal the captured ones, bit for bit".into(),
        None => "the outputs are within the tolerance of the captured ones".into(),
    }
}

/// For a launch that has failed.
fn mention_host_calls(launch: &Launch) {
    let mut parameters = launch
        .dispatch
        .kernel()
        .metadata()
        .into_iter()
        .flat_map(|it| &it.arguments);
    if launch.replay.is_some() && parameters.any(|it| it.kind == ValueKind::HiddenHostcallBuffer) {
        tell!(
            "note: a replay has no host to serve HIP's `printf`, `assert` and `malloc`, so they end in a fault near address 0"
        );
    }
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
        "values": result.element.decode(&result.contents()?).map(value).collect::<Vec<_>>(),
    }))
}
