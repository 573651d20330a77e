use crate::{
    Reported,
    input::Built,
    launch::{LaunchArgs, TimeLimit},
};
use anyhow::Result;
use serde_json::json;
use std::collections::HashSet;
use std::io::{self, Write};
use std::{sync::mpsc, time::Duration};
use wavesmith::inspect::check::{self, Checker, Finding, MOST_FINDINGS, Report};
use wavesmith::{
    Agent,
    runtime::{FaultKind, QueueError},
};

/// Find missing waits, hazards and other faults in the code; with --grid or a capture, also in a run
#[derive(clap::Args)]
#[command(mut_args(LaunchArgs::optional))]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    limit: TimeLimit,
    /// Print one JSON object, with the findings
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let built = args.launch.build(&args.launch.input.with_line_tables())?;
    crate::input::require_gcn(built.target)?;
    let program = built.program()?;
    let kernel = built.kernel.as_deref();
    let warnings = check::warnings(&program, kernel);
    let (findings, outcome) = match args.launch.has_launch(&built) {
        true => check_launch(&args, &built),
        false => (check::check(&program, kernel), Ok(None)),
    };
    let time = match outcome {
        Err(error) if findings.is_empty() => return Err(error),
        Err(ref error) => {
            tell!("error: {error:#}");
            None
        }
        Ok(time) => time.map(|time| [time.as_nanos() as u64]),
    };
    let mut out = io::BufWriter::new(io::stdout().lock());
    let to_json = |all: &[Finding]| Vec::from_iter(all.iter().map(Finding::to_json));
    match args.json {
        true => writeln!(
            out,
            "{}",
            json!({"findings": to_json(&findings), "warnings": to_json(&warnings), "kernel_ns": time})
        )?,
        false => {
            first_of_each_kind(&warnings)
                .try_for_each(|warning| writeln!(out, "warning: {warning}\n"))?;
            (findings.iter()).try_for_each(|finding| writeln!(out, "{finding}\n"))?
        }
    }
    out.flush()?;
    match findings.len() {
        0 => return Ok(()),
        1 => tell!("1 finding"),
        count @ MOST_FINDINGS.. => tell!("{count} findings, and there may be more"),
        count => tell!("{count} findings"),
    }
    Err(Reported.into())
}

/// For each function. Messages of one kind differ only in the registers that they start with.
fn first_of_each_kind(warnings: &[Finding]) -> impl Iterator<Item = &Finding> {
    let mut seen = HashSet::new();
    warnings.iter().filter(move |warning| {
        let kind = warning.message.split_once(' ').map(|(_, rest)| rest);
        seen.insert((&warning.function, kind))
    })
}

/// The findings, and the time of a run that has finished. A kernel's fault is a finding.
fn check_launch(args: &Args, built: &Built) -> (Vec<Finding>, Result<Option<Duration>>) {
    let (sender, reports) = mpsc::channel();
    let device = Checker::device_for(built.maps.clone(), built.target, false, move |report| {
        _ = sender.send(report)
    });
    let outcome = args.launch.run_on(Agent::new(device), built, &args.limit);
    let mut report = reports.try_recv().unwrap_or_default();
    if report.has_forgotten {
        tell!("note: {}", Report::FORGOTTEN);
    }
    match outcome
        .as_ref()
        .err()
        .and_then(|error| error.downcast_ref())
    {
        Some(QueueError::Kernel(fault)) if fault.fault.kind != FaultKind::Stopped => {
            report.findings.extend(Finding::of_fault(fault));
            (report.findings, Ok(None))
        }
        _ => (report.findings, outcome.map(|(_, time)| Some(time))),
    }
}
