//! Runs a launch until it ends, its time is up, or the user interrupts it.

use super::Launch;
use crate::status_line::REFRESH_TIME;
use anyhow::{Context, Result};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use wavesmith::{Queue, Waiting};

#[derive(clap::Args)]
pub struct TimeLimit {
    /// Stop a run that takes longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?).ok();
    duration
        .filter(|duration| !duration.is_zero())
        .context("expected a number of seconds above zero")
}

/// Ctrl-C fails the run, which says where the kernel was and leaves no temporary file. A second one
/// ends the process, whatever it is waiting for.
pub fn stop_on_interrupt(queue: Queue) -> Result<()> {
    static NEWEST: Mutex<Option<Queue>> = Mutex::new(None);
    let newest = || NEWEST.lock().unwrap_or_else(PoisonError::into_inner);
    if newest().replace(queue).is_some() {
        return Ok(());
    }
    let mut interrupted = false;
    Ok(ctrlc::set_handler(move || {
        match std::mem::replace(&mut interrupted, true) {
            false => newest().iter().for_each(Queue::stop),
            true => std::process::exit(1),
        }
    })?)
}

impl TimeLimit {
    /// Returns the time from doorbell to completion, less what went into translation.
    pub fn run(
        &self,
        launch: &Launch,
        queue: &Queue,
        mut show_progress: impl FnMut(),
    ) -> Result<Duration> {
        let (timeout, translated) = (self.timeout, queue.translation_time());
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
}

pub fn progress(run: u32, runs: u32, groups_taken: u64, groups: u64) -> String {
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
