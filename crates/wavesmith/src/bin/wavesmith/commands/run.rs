use crate::{
    files::Output,
    launch::{Launch, LaunchArgs, ResultBuffer},
    status_line::{REFRESH_TIME, StatusLine},
};
use anyhow::{Context, Result};
use serde_json::json;
use std::{
    io::{self, Write},
    num::{NonZeroU32, NonZeroU64},
    time::{Duration, Instant},
};
use wavesmith::{Queue, Waiting};

/// Run a kernel, and print or save its outputs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    /// Run it this many times, each time from the same inputs
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    /// Stop a run that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Print one JSON object, with the times and the printed outputs
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?).ok();
    duration
        .filter(|duration| !duration.is_zero())
        .context("expected a number of seconds above zero")
}

pub fn run(args: Args) -> Result<()> {
    let (agent, kernel) = args.launch.load()?;
    let queue = args.launch.create_queue(&agent)?;
    stop_on_interrupt(queue.clone())?;
    let launch = args.launch.prepare(agent, kernel)?;

    let mut times = Vec::new();
    let mut status = StatusLine::new();
    for run in 1..=args.repeat.get() {
        launch.results.iter().try_for_each(ResultBuffer::reset)?;
        let time = run_once(&launch, &queue, args.timeout, || {
            status.update(|| progress(run, args.repeat.get(), queue.groups_taken(), launch.groups));
        });
        // What a kernel printed before it failed helps most of all.
        if let Some(printf) = &launch.printf {
            let text = printf.take_text()?;
            if !text.is_empty() {
                status.clear();
            }
            match args.json {
                true => io::stderr().write_all(&text)?,
                false => io::stdout().write_all(&text)?,
            }
        }
        times.push(time?);
    }
    drop(status);

    let (printed, saved): (Vec<_>, Vec<_>) = launch
        .results
        .into_iter()
        .partition(ResultBuffer::is_printed);
    let files: Vec<_> = saved
        .into_iter()
        .map(ResultBuffer::write)
        .collect::<Result<_>>()?;
    files.into_iter().flatten().try_for_each(Output::commit)?;

    let mut out = io::BufWriter::new(io::stdout().lock());
    if args.json {
        let report = json!({
            "kernel": launch.dispatch.kernel().name(),
            "target": launch.agent.info().target.to_string(),
            "device": launch.agent.info().name,
            "compile_ns": queue.translation_time().as_nanos() as u64,
            "instructions": NonZeroU64::new(queue.instructions() / u64::from(args.repeat.get())),
            "kernel_ns": times.iter().map(|time| time.as_nanos() as u64).collect::<Vec<_>>(),
            "outputs": printed.iter().map(to_json).collect::<Result<Vec<_>>>()?,
        });
        writeln!(out, "{report}")?;
    } else {
        for result in &printed {
            for (index, number) in result
                .element
                .decode(&result.buffer.try_to_vec()?)
                .enumerate()
            {
                write!(out, "{}{number}", if index == 0 { "" } else { " " })?;
            }
            writeln!(out)?;
        }
    }
    out.flush()?;
    if !args.json && times.len() > 1 {
        times.sort();
        eprintln!(
            "{} runs: best {:.2?}, median {:.2?}",
            times.len(),
            times[0],
            times[times.len() / 2]
        );
    }
    Ok(())
}

/// Ctrl-C fails the run, which says where the kernel was and leaves no temporary file. A second one
/// ends the process, whatever it is waiting for.
fn stop_on_interrupt(queue: Queue) -> Result<()> {
    let mut interrupted = false;
    Ok(ctrlc::set_handler(move || {
        match std::mem::replace(&mut interrupted, true) {
            false => queue.stop(),
            true => std::process::exit(1),
        }
    })?)
}

fn progress(run: u32, runs: u32, groups_taken: u64, groups: u64) -> String {
    let runs = (runs > 1).then(|| format!("run {run} of {runs}, "));
    let groups = match groups_taken.min(groups) {
        0 => "running".to_owned(),
        taken => {
            let percent = 100 * u128::from(taken) / u128::from(groups);
            format!("{taken} of {groups} work-groups started ({percent}%)")
        }
    };
    runs.unwrap_or_default() + &groups
}

/// Returns the time from doorbell to completion, less what went into translation.
fn run_once(
    launch: &Launch,
    queue: &Queue,
    timeout: Option<Duration>,
    mut show_progress: impl FnMut(),
) -> Result<Duration> {
    let translated = queue.translation_time();
    let start = Instant::now();
    let completion = queue.submit(&launch.dispatch).context("interrupted")?;
    let time_left = || {
        timeout
            .unwrap_or(Duration::MAX)
            .saturating_sub(start.elapsed())
    };
    loop {
        match completion.wait_with(Some(time_left().min(REFRESH_TIME)), Waiting::Sleep) {
            Ok(true) => break,
            Ok(false) if !time_left().is_zero() => show_progress(),
            Ok(false) => {
                queue.stop();
                let timed_out = || format!("timed out after {:?}", timeout.unwrap_or_default());
                completion.wait().with_context(timed_out)?;
                anyhow::bail!(timed_out());
            }
            Err(error) if error.is_stop() => return Err(error).context("interrupted"),
            Err(error) => return Err(error.into()),
        }
    }
    let time = start.elapsed();
    show_progress();
    Ok(time.saturating_sub(queue.translation_time() - translated))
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
