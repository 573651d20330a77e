//! `--check`: tells the program's processes what to check, and prints what they find.

use super::tuning::TuningArgs;
use crate::findings::{FindingsArgs, ReportFile, tell_of_suppressed};
use anyhow::{Context, Result, bail, ensure};
use std::{
    env,
    process::{Child, Command, ExitStatus},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};
use tempfile::TempDir;
use wavesmith::hsaco::names;
use wavesmith::inspect::check::{
    Policy,
    report::{Channel, Receiver, Tally},
};
use wavesmith_devices::CHECK_VARIABLE;

const POLL: Duration = Duration::from_millis(50);

/// HIP puts all its streams on four queues unless this allows more. Those that share a queue run
/// in order, which would hide their races.
const HIP_QUEUES: (&str, &str) = ("GPU_MAX_HW_QUEUES", "32");

#[derive(clap::Args)]
#[command(
    mut_arg("report", |report| report.requires("check")),
    mut_arg("suppressions", |suppressions| suppressions.requires("check"))
)]
pub struct CheckArgs {
    /// Check each kernel and each launch as `check` does; any finding fails the run
    #[arg(long, conflicts_with = "device")]
    pub check: bool,
    /// Do not check the kernels with this in their names; may be repeated
    #[arg(long, value_name = "NAME", requires = "check")]
    skip: Vec<String>,
    #[command(flatten)]
    findings: FindingsArgs,
}

pub struct Checking {
    folder: TempDir,
    policy: Policy,
    receiver: Receiver,
    tally: Tally,
    report: Option<ReportFile>,
}

impl CheckArgs {
    /// `None` without `--check`.
    pub fn prepare(&self, tuning: &TuningArgs) -> Result<Option<Checking>> {
        if !self.check {
            return Ok(None);
        }
        let policy = Policy {
            kernels: tuning.kernel.clone(),
            skipped: self.skip.clone(),
            launches: tuning.launch.clone(),
            suppressions: self.findings.suppressions()?,
        };
        let folder = tempfile::Builder::new().prefix(".wavesmith").tempdir()?;
        Ok(Some(Checking {
            receiver: Channel(folder.path().into()).open(&policy)?,
            report: self.findings.report_file()?,
            folder,
            policy,
            tally: Tally::default(),
        }))
    }
}

impl Checking {
    pub fn apply_to(&self, command: &mut Command) {
        command.env(CHECK_VARIABLE, self.folder.path());
        if env::var_os(HIP_QUEUES.0).is_none() {
            command.env(HIP_QUEUES.0, HIP_QUEUES.1);
        }
    }

    /// Prints findings as they come, since a program that hangs is often killed together with us.
    pub fn follow(&mut self, mut program: Child) -> Result<ExitStatus> {
        let (sender, ending) = mpsc::channel();
        thread::spawn(move || sender.send(program.wait()));
        loop {
            let ended = ending.recv_timeout(POLL);
            while let Some(record) = self
                .receiver
                .receive()
                .context("cannot read the findings")?
            {
                if let Some(news) = self.tally.add(record) {
                    tell!("wavesmith: {news}\n");
                }
            }
            if !matches!(ended, Err(RecvTimeoutError::Timeout)) {
                return Ok(ended??);
            }
        }
    }

    /// Fails if there was a finding, or if `--kernel` has named one that never ran.
    pub fn conclude(self) -> Result<()> {
        let tally = &self.tally;
        tally.recurrences().for_each(|line| tell!("{line}"));
        tell_of_suppressed(tally);
        self.report.map_or(Ok(()), |file| file.write(tally))?;
        match tally.findings() {
            0 => {}
            1 => bail!("1 finding"),
            count => bail!("{count} findings"),
        }
        for name in &self.policy.kernels {
            ensure!(
                (tally.kernels.iter()).any(|symbol| names::fit(name, symbol).is_some()),
                "no launch used a kernel `{name}`; {}",
                super::tuning::launched(&Vec::from_iter(&tally.kernels))
            );
        }
        Ok(())
    }
}
