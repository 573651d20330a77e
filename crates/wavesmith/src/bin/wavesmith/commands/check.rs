use crate::{
    Reported,
    findings::{FindingsArgs, tell_of_suppressed},
    input::Built,
    launch::{LaunchArgs, TimeLimit},
};
use anyhow::Result;
use serde_json::json;
use std::collections::HashSet;
use std::io::{self, Write};
use std::{sync::mpsc, time::Duration};
use wavesmith::inspect::Program;
use wavesmith::inspect::check::{
    self, Checker, Client, Finding, MOST_FINDINGS, Options, Policy, Report, Suppressions,
    report::Tally,
};
use wavesmith::{
    Agent,
    runtime::{FaultKind, QueueError},
};

/// Find missing waits, hazards and other faults in the code; with --grid or a capture, also in a run
#[derive(clap::Args)]
#[command(mut_args(LaunchArgs::optional), mut_arg("threads", |threads| threads.hide(false)))]
pub struct Args {
    #[command(flatten)]
    launch: LaunchArgs,
    #[command(flatten)]
    limit: TimeLimit,
    /// Print one JSON object, with the findings
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    findings: FindingsArgs,
}

pub fn run(args: Args) -> Result<()> {
    let built = args.launch.build(&args.launch.input.with_line_tables())?;
    crate::input::require_gcn(built.target)?;
    let program = built.program()?;
    let kernel = built.kernel.as_deref();
    let (suppressions, file) = (args.findings.suppressions()?, args.findings.report_file()?);
    let mut warnings = check::warnings(&program, kernel);
    warnings.retain(|warning| !suppressions.cover(warning));
    let (report, outcome) = match args.launch.has_launch(&built) {
        true => check_launch(&args, &built, suppressions),
        false => (check_code(&program, kernel, &suppressions), Ok(None)),
    };
    let findings = &report.findings;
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
            json!({"findings": to_json(findings), "warnings": to_json(&warnings), "kernel_ns": time})
        )?,
        false => {
            first_of_each_kind(&warnings)
                .try_for_each(|warning| writeln!(out, "warning: {warning}\n"))?;
            (findings.iter()).try_for_each(|finding| writeln!(out, "{finding}\n"))?
        }
    }
    out.flush()?;
    let mut tally = Tally::default();
    (report.records(None).into_iter()).for_each(|record| _ = tally.add(record));
    tell_of_suppressed(&tally);
    file.map_or(Ok(()), |file| file.write(&tally))?;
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
fn check_launch(
    args: &Args,
    built: &Built,
    suppressions: Suppressions,
) -> (Report, Result<Option<Duration>>) {
    let options = Options {
        client: Client::Command,
        host_may_write: false,
        maps: built.maps.clone(),
        threads: args.launch.device.options().threads,
        policy: Policy {
            suppressions,
            ..Policy::default()
        },
    };
    let (sender, reports) = mpsc::channel();
    let device = Checker::device_with(built.target, options, move |report| _ = sender.send(report));
    let outcome = args.launch.run_on(Agent::new(device), built, &args.limit);
    let report = reports.try_recv().unwrap_or_default();
    if report.has_forgotten {
        tell!("note: {}", Report::FORGOTTEN);
    }
    let error = outcome.as_ref().err().and_then(|it| it.downcast_ref());
    match error {
        Some(QueueError::Kernel(fault)) if fault.fault.kind != FaultKind::Stopped => {
            (report, Ok(None))
        }
        _ => (report, outcome.map(|(_, time)| Some(time))),
    }
}

fn check_code(program: &Program, kernel: Option<&str>, suppressions: &Suppressions) -> Report {
    let mut report = Report::default();
    report.findings = check::check(program, kernel);
    let suppressed = report.findings.extract_if(.., |it| suppressions.cover(it));
    report.suppressed = suppressed.count() as u64;
    report
}
